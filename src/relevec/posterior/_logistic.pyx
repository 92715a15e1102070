"""The logistic likelihood, row by row. This source is built once per instruction set.

With e = exp(−|f|), the likelier class has probability 1 / (1 + e) and the other e / (1 + e).
Everything is written in those two, so confident rows keep their relative accuracy.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport fabs

from relevec.linalg._elementary cimport exp_nonpositive, log1p_unit
from relevec.posterior._rows cimport RowTerms


cdef void logistic_terms(Py_ssize_t n, const double* latent, const double* targets,
                         const double* weights, double* residual, double* curvature,
                         double* loss) noexcept nogil:
    cdef Py_ssize_t i
    cdef double e, likelier, against, slope
    # Separate loops, since one with six arrays has too many possible overlaps to vectorise.
    for i in range(n):
        # The cap, which moves no term by more than 1e-43, keeps products of curvatures normal.
        curvature[i] = exp_nonpositive(-min(fabs(latent[i]), 100.0))
    for i in range(n if loss else 0):
        against = 1 - targets[i] if latent[i] > 0 else targets[i]
        loss[i] = weights[i] * (log1p_unit(curvature[i]) + against * fabs(latent[i]))
    for i in range(n):
        e = curvature[i]
        likelier = 1 / (1 + e)
        slope = e * likelier - (1 - targets[i] if latent[i] > 0 else targets[i])
        residual[i] = weights[i] * (slope if latent[i] > 0 else -slope)
        curvature[i] = weights[i] * e * likelier * likelier


cdef RowTerms terms = logistic_terms
TERMS = PyCapsule_New(&terms, "terms", NULL)
