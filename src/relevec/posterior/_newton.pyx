"""The IRLS loop: Newton's method for the mode of a linear model with a Gaussian prior.

It minimises J(w) = Σ loss(Φw + offset) + ½ Σ α w². With r the residuals and B the curvatures,
the descent gradient is g = Φ'r − αw and the Hessian H = Φ'BΦ + diag α. A step H⁻¹g is halved
until J falls, and the loop ends when the Newton decrement says that at most `tol` is left.

J and g are always exact. H may come from a weighted sample of rows, and serves for several
steps, corrected by the last few as in L-BFGS. That changes the path but not the mode.

`Newton` is the loop. Its subclasses say where the sums over rows come from.
"""

import numpy as np

from relevec.linalg._design import require_indices
from relevec.runtime import simd

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy

from relevec.linalg._blas cimport dot, gemm
from relevec.linalg._design cimport Design, Scan, Tile
from relevec.linalg._factor cimport Factor
from relevec.linalg._view cimport aligned, as_indices, doubles_of, indices_of
from relevec.posterior._rows cimport RowTerms, terms_in

LOGISTIC_TERMS = simd.load("relevec.posterior._logistic").TERMS

cdef enum:
    MAX_TRIALS = 60  # of a step length
    MEMORY = 8  # steps remembered

cdef struct Rows:
    RowTerms terms
    Py_ssize_t n_columns
    const double* coefficients
    const double* targets
    const double* weights
    const double* offset
    Py_ssize_t offset_step  # 0 if one offset serves all rows
    double* latent
    double* residual
    double* curvature


cdef void gaussian_terms(Py_ssize_t n, const double* latent, const double* targets,
                         const double* weights, double* residual, double* curvature,
                         double* loss) noexcept nogil:
    cdef Py_ssize_t i
    memcpy(curvature, weights, 8 * n)
    for i in range(n):
        residual[i] = weights[i] * (targets[i] - latent[i])
    for i in range(n if loss else 0):
        loss[i] = 0.5 * residual[i] * (targets[i] - latent[i])


cdef RowTerms gaussian = gaussian_terms
GAUSSIAN_TERMS = PyCapsule_New(&gaussian, "terms", NULL)


cdef void visit_rows(void* context, const Tile* tile, double* scratch,
                     double* total) noexcept nogil:
    """Add this tile's share of Φ'r, and then of the loss, to `total`."""
    cdef Rows* rows = <Rows*>context
    cdef Py_ssize_t i, m = rows.n_columns, n = tile.count, start = tile.start
    gemm(False, False, 1, n, m, 1.0, rows.coefficients, m, tile.data, tile.stride, 0.0,
         rows.latent + start, n)
    for i in range(n):
        scratch[n + i] = rows.latent[start + i] + rows.offset[(start + i) * rows.offset_step]
    rows.terms(n, scratch + n, rows.targets + start, rows.weights + start, rows.residual + start,
               rows.curvature + start, scratch)
    gemm(False, True, 1, m, n, 1.0, rows.residual + start, n, tile.data, tile.stride, 1.0,
         total, m)
    for i in range(n):
        scratch[n + i] = 1
    total[m] += dot(n, scratch, scratch + n)


cdef int sum_over(Design design, Rows* rows, double* total) except -1 nogil:
    cdef Scan job = Scan(
        visit_rows, rows, 12.0 * rows.n_columns + 150, 2, rows.n_columns + 1, total)
    return design.scan(&job)


cdef class Newton:
    """The loop's state. After `run`, the public fields all describe the final weights."""

    cdef readonly object weights, cross
    cdef readonly Factor factor
    cdef readonly double loss
    cdef readonly int n_iter
    cdef readonly bint converged

    cdef list owners
    cdef object work
    cdef double objective
    cdef Py_ssize_t m, n_remembered
    cdef bint cross_is_given
    cdef const double* alpha
    cdef double* w
    cdef double* cross_data
    cdef double* previous
    cdef double* step
    cdef double* gradient  # and after it, the loss
    cdef double* history  # pairs of a step taken and the fall in g along it

    def __init__(self, alpha, start):
        cdef Py_ssize_t m = len(alpha)
        if len(start) != m:
            raise ValueError("the start does not match the prior")
        self.m, self.factor, self.owners = m, Factor(m), [alpha]
        self.weights, self.cross = np.array(start, np.float64), np.empty((m, m))
        self.work = np.zeros((3 + 2 * MEMORY) * m + 1)
        self.alpha, self.w = doubles_of(alpha), doubles_of(self.weights)
        self.cross_data, self.previous = doubles_of(self.cross), doubles_of(self.work)
        self.step, self.gradient = self.previous + m, self.previous + 2 * m
        self.history = self.gradient + m + 1

    def use_cross(self, cross):
        """Take Φ'BΦ as given, for when it is constant or too dear to sum again."""
        self.cross[...] = cross
        self.cross_is_given = True

    cdef int sum_rows(self) except -1 nogil:
        """Write Φ'r and then the loss to `gradient`."""
        with gil:
            raise NotImplementedError

    cdef int sum_cross(self) except -1 nogil:
        """Write Φ'BΦ to `cross`."""
        with gil:
            raise NotImplementedError

    cdef int evaluate(self) except -1 nogil:
        cdef Py_ssize_t j, m = self.m
        self.sum_rows()
        self.loss = self.objective = self.gradient[m]
        for j in range(m):
            self.gradient[j] -= self.alpha[j] * self.w[j]
            self.objective += 0.5 * self.alpha[j] * self.w[j] * self.w[j]
        return 0

    cdef int factorise(self) except -1 nogil:
        if not self.cross_is_given:
            self.sum_cross()
        elif self.n_iter:
            return 0
        return self.factor.update(self.cross_data, self.m, NULL, self.alpha)

    cdef double choose_step(self) noexcept nogil:
        """Set the step, and return the decrement g'step."""
        cdef Py_ssize_t i, j, m = self.m, count = min(self.n_remembered, MEMORY)
        cdef double shares[MEMORY]
        cdef double bends[MEMORY]
        cdef double* taken
        cdef double share
        memcpy(self.step, self.gradient, 8 * m)
        for i in range(count):
            taken = self.history + (self.n_remembered - 1 - i) % MEMORY * 2 * m
            bends[i] = dot(m, taken, taken + m)
            shares[i] = dot(m, taken, self.step) / bends[i] if bends[i] > 0 else 0
            for j in range(m):
                self.step[j] -= shares[i] * taken[m + j]
        self.factor.solve_in_place(self.step)
        for i in range(count - 1, -1, -1):
            taken = self.history + (self.n_remembered - 1 - i) % MEMORY * 2 * m
            share = shares[i] - dot(m, taken + m, self.step) / bends[i] if bends[i] > 0 else 0
            for j in range(m):
                self.step[j] += share * taken[j]
        return dot(m, self.step, self.gradient)

    cdef int move(self, double length) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.m):
            self.w[j] = self.previous[j] + length * self.step[j]
        return self.evaluate()

    cdef int search_line(self, double slope) except -1 nogil:
        """Return 1 after a step that lowers J enough, or 0 with w as it was."""
        cdef double before = self.objective, length = 1, excess
        cdef double rounding = 8 * DBL_EPSILON * fabs(before)
        memcpy(self.previous, self.w, 8 * self.m)
        for _ in range(MAX_TRIALS):
            self.move(length)
            if self.objective <= before - 0.05 * length * slope + rounding:
                return 1
            # Go to the minimum of the parabola through what is known, within safe bounds.
            excess = self.objective - before + length * slope
            length *= max(0.1, min(0.5, 0.5 * length * slope / excess)) if excess > 0 else 0.1
            if length * slope < rounding:
                break
        self.move(0)
        return 0

    cdef int take_step(self, double decrement) except -1 nogil:
        """Search along the chosen step and remember the outcome. Return whether J fell."""
        cdef Py_ssize_t j, m = self.m
        cdef double* taken = self.history + self.n_remembered % MEMORY * 2 * m
        memcpy(taken + m, self.gradient, 8 * m)
        if not self.search_line(decrement):
            self.n_remembered = 0
            return False
        for j in range(m):
            taken[j] = self.w[j] - self.previous[j]
            taken[m + j] -= self.gradient[j]
        self.n_remembered += 1
        return True

    cdef int iterate(self, double tol, int max_iter) except -1 nogil:
        cdef double decrement, first
        self.evaluate()
        while True:
            self.factorise()
            first = self.choose_step()
            self.converged = 0.5 * first <= tol
            if self.converged or self.n_iter >= max_iter or not first < 1e300:
                return 0
            if not self.take_step(first):
                # No step helps: that is convergence if rounding in J hides what is left.
                self.converged = first <= 1e-9 * (1 + fabs(self.objective))
                return 0
            self.n_iter += 1
            # A Hessian costs about M / 16 gradients, so spend as much on reusing it.
            for _ in range(min(self.m // 16, MEMORY)):
                decrement = self.choose_step()
                if not tol < decrement < 4 * first or not self.take_step(decrement):
                    break

    def next_weights(self):
        """Return the weights after the step that `run` judged too small to take."""
        return self.weights + self.work[self.m:2 * self.m]

    def run(self, double tol, int max_iter):
        with nogil:
            self.iterate(tol, max_iter)


cdef class RowsNewton(Newton):
    """Sums over a design with compiled row terms, which it leaves in the arrays of `out`."""

    cdef Design design, sample
    cdef Rows rows
    cdef const Py_ssize_t* sample_rows
    cdef const double* sample_factors
    cdef double* sample_curvature

    def __init__(self, Design design not None, terms, targets, row_weights, offset, out, alpha,
                 start):
        cdef Py_ssize_t n = design.n_rows
        arrays = targets, row_weights, out.latent, out.residual, out.curvature
        if not (len(alpha) == design.n_columns and len(offset) in (1, n)
                and {len(array) for array in arrays} == {n}):
            raise ValueError("the vectors do not match the design")
        Newton.__init__(self, alpha, start)
        self.design = design
        self.owners += arrays, offset
        self.rows = Rows(
            terms_in(terms), self.m, self.w, doubles_of(targets), doubles_of(row_weights),
            doubles_of(offset), len(offset) > 1, doubles_of(out.latent), doubles_of(out.residual),
            doubles_of(out.curvature))

    def use_sample(self, Design sample not None, rows, factors):
        """Estimate Φ'BΦ from these rows, whose design is `sample`, reweighted by `factors`."""
        rows = as_indices(rows)
        if not (require_indices(rows, self.design.n_rows) == len(factors) == sample.n_rows
                and sample.n_columns == self.m):
            raise ValueError("the sample does not match the design")
        work = np.empty(len(rows))
        self.owners += rows, factors, work
        self.sample, self.sample_rows = sample, indices_of(rows)
        self.sample_factors, self.sample_curvature = doubles_of(factors), doubles_of(work)

    cdef int sum_rows(self) except -1 nogil:
        return sum_over(self.design, &self.rows, self.gradient)

    cdef int sum_cross(self) except -1 nogil:
        cdef Py_ssize_t i
        if self.sample is None:
            self.n_remembered = 0
            return self.design.cross_into(self.rows.curvature, self.cross_data)
        for i in range(self.sample.n_rows):
            self.sample_curvature[i] = (
                self.rows.curvature[self.sample_rows[i]] * self.sample_factors[i])
        return self.sample.cross_into(self.sample_curvature, self.cross_data)


cdef class CallbackNewton(Newton):
    """Sums from Python: `sums(w)` returns the loss and Φ'r, and then `cross()` Φ'BΦ there."""

    cdef object sums, cross_of

    def __init__(self, sums, cross, alpha, start):
        Newton.__init__(self, alpha, start)
        self.sums, self.cross_of = sums, cross

    cdef int sum_rows(self) except -1 nogil:
        with gil:
            self.work[3 * self.m], self.work[2 * self.m:3 * self.m] = self.sums(self.weights.copy())
        return 0

    cdef int sum_cross(self) except -1 nogil:
        with gil:
            self.cross[...] = self.cross_of()
        self.n_remembered = 0
        return 0


def row_terms(terms, latent, targets, row_weights):
    """Return each row's residual, curvature and loss under these compiled terms."""
    cdef Py_ssize_t n = len(latent)
    if not len(targets) == len(row_weights) == n:
        raise ValueError("the vectors differ in length")
    residual, curvature, loss = np.empty((3, n))
    terms_in(terms)(n, doubles_of(latent), doubles_of(targets), doubles_of(row_weights),
                    doubles_of(residual), doubles_of(curvature), doubles_of(loss))
    return residual, curvature, loss


def summed_terms(Design design not None, terms, coefficients, targets, row_weights):
    """Return the loss and Φ'r under these compiled terms, in one pass over the design."""
    cdef Py_ssize_t m = design.n_columns, n = design.n_rows
    if not (len(coefficients) == m and len(targets) == len(row_weights) == n):
        raise ValueError("the vectors do not match the design")
    latent, residual, curvature = np.empty((3, n))
    coefficients, total = aligned(coefficients), np.empty(m + 1)
    cdef double offset = 0
    cdef Rows rows = Rows(
        terms_in(terms), m, doubles_of(coefficients), doubles_of(targets), doubles_of(row_weights),
        &offset, 0, doubles_of(latent), doubles_of(residual), doubles_of(curvature))
    cdef double* out = doubles_of(total)
    with nogil:
        sum_over(design, &rows, out)
    return total[m], total[:m]
