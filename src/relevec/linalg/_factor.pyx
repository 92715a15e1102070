"""The factorisation of a Hessian H = G + diag(α), reusable from one Newton step to the next.

H is scaled to a unit diagonal first: precisions span many orders of magnitude, and the
modified Cholesky would otherwise take the small entries for noise. With D that scaling,
P D H D P' = U'U, and the "root" R = U⁻ᵀ P D has H⁻¹ = R'R.
"""

import numpy as np

from relevec.linalg._design import require_indices

from libc.float cimport DBL_EPSILON
from libc.math cimport log, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from relevec.linalg._blas cimport dot, solve_triangular
from relevec.linalg._cholesky cimport GMW81, factorise, factorise_definite
from relevec.linalg._view cimport as_indices, doubles_of, indices_of, pick
from relevec.runtime._team cimport run_tasks, team_size

cdef enum:
    STRIP = 64  # vectors in a task

cdef struct Whitening:
    Py_ssize_t n
    const double* upper
    const double* scale
    const Py_ssize_t* perm
    Vectors vectors
    double* scratch


cdef int whiten_strip(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Whitening* job = <Whitening*>context
    cdef Vectors* vectors = &job.vectors
    cdef Py_ssize_t i, j, n = job.n, first = index * STRIP
    cdef Py_ssize_t count = min(STRIP, n + vectors.n_others - first)
    cdef Py_ssize_t zeros = first if first + count <= n else 0  # that unit vectors begin with
    cdef Py_ssize_t places[STRIP]
    cdef double* strip = job.scratch + worker * STRIP * n
    cdef const double* row
    memset(strip, 0, 8 * count * n)
    for j in range(count):
        if first + j < n:
            places[j] = pick(vectors.places, job.perm[first + j])
            strip[j * n + first + j] = vectors.unit * job.scale[job.perm[first + j]]
            continue
        places[j] = vectors.places[first + j]
        row = vectors.matrix + places[j] * vectors.stride
        for i in range(n):
            strip[j * n + i] = row[vectors.places[job.perm[i]]] * job.scale[job.perm[i]]
    solve_triangular(True, n - zeros, job.upper + zeros * n + zeros, n, count, strip + zeros, n)
    if vectors.out == NULL:
        for j in range(count):
            vectors.squares[places[j]] = dot(n - zeros, strip + j * n + zeros,
                                             strip + j * n + zeros)
        return 0
    for i in range(n):
        for j in range(count):
            vectors.out[i * vectors.stride + places[j]] = strip[j * n + i]
    return 0


cdef class Factor:
    def __init__(self, Py_ssize_t n):
        numbers, order = np.empty(n * n + 7 * n + 1), np.arange(n, dtype=np.intp)
        self.n, self.buffers = n, (numbers, order)
        self.upper, self.perm = doubles_of(numbers), <Py_ssize_t*>indices_of(order)
        self.scale = self.upper + n * n
        self.work = self.scale + n

    cdef void load(self, const double* matrix, Py_ssize_t stride, const Py_ssize_t* chosen,
                   const double* diagonal) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.n
        cdef const double* row
        cdef double value
        for i in range(n):
            value = matrix[pick(chosen, i) * (stride + 1)] + diagonal[pick(chosen, i)]
            self.scale[i] = 1 / sqrt(value) if value > 0 else 1
            self.upper[i * n + i] = 1 if value > 0 else 0
            self.perm[i] = i
        for i in range(n):
            row = matrix + pick(chosen, i) * stride
            for j in range(i + 1, n):
                self.upper[i * n + j] = row[pick(chosen, j)] * self.scale[i] * self.scale[j]

    cdef int update(self, const double* matrix, Py_ssize_t stride, const Py_ssize_t* chosen,
                    const double* diagonal) except -1 nogil:
        """Factorise (matrix + diag(diagonal))[chosen][:, chosen]; NULL chooses everything."""
        cdef Py_ssize_t i, n = self.n
        self.load(matrix, stride, chosen, diagonal)
        cdef bint definite = factorise_definite(n, self.upper)
        for i in range(n):
            definite &= self.upper[i * n + i] * self.upper[i * n + i] > n * DBL_EPSILON
        if not definite:
            self.load(matrix, stride, chosen, diagonal)
            factorise(GMW81, n, self.upper, 0, self.perm, self.work, self.work + n)
        self.log_determinant = 0
        for i in range(n):
            self.log_determinant += 2 * log(self.upper[i * n + i] / self.scale[i])
        return 0

    cdef void solve_in_place(self, double* x) noexcept nogil:
        cdef Py_ssize_t i, n = self.n
        for i in range(n):
            self.work[i] = x[self.perm[i]] * self.scale[self.perm[i]]
        solve_triangular(True, n, self.upper, n, 1, self.work, n)
        solve_triangular(False, n, self.upper, n, 1, self.work, n)
        for i in range(n):
            x[self.perm[i]] = self.work[i] * self.scale[self.perm[i]]

    cdef int whiten(self, Vectors vectors) except -1 nogil:
        """Multiply the vectors by R."""
        cdef Py_ssize_t n = self.n, count = n + vectors.n_others
        cdef Whitening job = Whitening(n, self.upper, self.scale, self.perm, vectors,
                                       <double*>malloc(8 * (1 + team_size() * STRIP * n)))
        if job.scratch == NULL:
            with gil:
                raise MemoryError("no memory left for a triangular solve")
        try:
            return run_tasks(whiten_strip, &job, (count + STRIP - 1) // STRIP,
                             (0.7 * n + 2.0 * vectors.n_others) * n * n)
        finally:
            free(job.scratch)

    def solve(self, right_side):
        """Return H⁻¹ times a vector."""
        result = np.array(right_side, np.float64).reshape(self.n)
        self.solve_in_place(doubles_of(result))
        return result

    def root(self):
        """Return R with H⁻¹ = R'R."""
        result = np.empty((self.n, self.n))
        cdef double* out = doubles_of(result)
        with nogil:
            self.whiten(Vectors(1, 0, self.n, NULL, NULL, out, NULL))
        return result

    def inverse_diagonal(self):
        result = np.empty(self.n)
        cdef double* out = doubles_of(result)
        with nogil:
            self.whiten(Vectors(1, 0, self.n, NULL, NULL, NULL, out))
        return result


def factor_of(matrix, diagonal, chosen=None):
    """Factorise (matrix + diag(diagonal))[chosen][:, chosen] for a symmetric matrix."""
    cdef Py_ssize_t stride = len(diagonal)
    if matrix.shape != (stride, stride):
        raise ValueError("the matrix does not match its diagonal")
    chosen = as_indices(chosen)
    cdef Factor factor = Factor(require_indices(chosen, stride))
    cdef const double* matrix_data = doubles_of(matrix)
    cdef const double* diagonal_data = doubles_of(diagonal)
    cdef const Py_ssize_t* chosen_data = indices_of(chosen)
    with nogil:
        factor.update(matrix_data, stride, chosen_data, diagonal_data)
    return factor
