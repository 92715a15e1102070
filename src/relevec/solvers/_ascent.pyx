"""Climb the evidence over a working set, one basis at a time, with the curvature frozen.

The log-likelihood is the quadratic b'w − ½ w'Gw over P columns, M of them active with finite
precision α. Then Σ = (G + diag α)⁻¹ and w = Σb over the active ones. With basis i left out,
s is its curvature and q its slope after the others have adapted; with x = q² / s it is worth
½ (x − 1 − log x) at its best precision s / (x − 1), and belongs only if x > 1.

Every move is a rank-one change to one M × P table, whose row k belongs to an active basis:
    table[k, i] = Σ[k, i]             if i is active,
    table[k, i] = (Σ G[active, i])[k]  if not.
Likewise `value` holds w for an active basis and q for the others, whose s is in `spare`.
"""

import numpy as np

from libc.math cimport INFINITY, log
from libc.string cimport memcpy

from relevec.linalg._blas cimport gemm, ger
from relevec.linalg._factor cimport Factor
from relevec.linalg._view cimport doubles_of, indices_of
from relevec.runtime._team cimport check_interrupt

# A basis with less of its curvature left than this is, to rounding, in the active span.
cdef double INDEPENDENCE = 1e-11

cdef enum Action:
    ADD
    REESTIMATE
    DELETE

cdef struct Move:
    double gain
    Action action
    Py_ssize_t position  # the basis to add, or the row to change


cdef inline double worth(double x) noexcept nogil:
    return 0.5 * (x - 1 - log(x)) if x > 1 else 0


cdef class Ascent:
    """`alpha` is infinite where inactive. The first `n_fixed` bases keep theirs.

    Each active basis is charged its `price`, in nats.
    """

    cdef readonly object alpha
    cdef readonly double gain
    cdef readonly Py_ssize_t n_moves

    cdef list owners
    cdef Py_ssize_t size, n_active, n_fixed
    cdef const double* cross
    cdef const double* price
    cdef double* precision
    cdef double* table
    cdef double* value
    cdef double* spare
    cdef double* floor  # the least s that counts; infinite for active bases
    cdef double* row
    cdef double* column
    cdef Py_ssize_t* active  # the basis of each row

    def __init__(self, cross, linear, alpha, price, Py_ssize_t n_fixed):
        cdef Py_ssize_t p = len(alpha)
        if cross.shape != (p, p) or not len(linear) == len(price) == p:
            raise ValueError("the vectors do not match the cross product")
        self.alpha = np.array(alpha, np.float64)
        numbers, active = np.empty((2 * p + 5) * p + 1), np.empty(p + 1, np.intp)
        self.owners = [cross, price, numbers, active]
        self.size, self.n_fixed = p, n_fixed
        self.cross, self.price = doubles_of(cross), doubles_of(price)
        self.precision, self.active = doubles_of(self.alpha), <Py_ssize_t*>indices_of(active)
        self.value = doubles_of(numbers)
        self.spare, self.floor = self.value + p, self.value + 2 * p
        self.row, self.column = self.value + 3 * p, self.value + 4 * p
        self.table = self.value + 5 * p
        cdef Py_ssize_t i
        for i in range(p):
            if self.precision[i] < INFINITY:
                self.active[self.n_active] = i
                self.n_active += 1
        cdef Factor factor = Factor(self.n_active)
        root = np.empty((self.n_active, self.n_active))
        cdef double* root_data = doubles_of(root)
        cdef const double* linear_data = doubles_of(linear)
        with nogil:
            factor.update(self.cross, p, self.active, self.precision)
            factor.invert(root_data, NULL)
            self.tabulate(root_data, linear_data)

    cdef void tabulate(self, const double* root, const double* linear) noexcept nogil:
        """Fill the table from R, where Σ = R'R."""
        cdef Py_ssize_t i, k, p = self.size, m = self.n_active
        cdef double* whitened = self.table + m * p
        for k in range(m):
            memcpy(self.table + k * p, self.cross + self.active[k] * p, 8 * p)
            self.column[k] = linear[self.active[k]]
        gemm(False, False, m, p, m, 1.0, root, m, self.table, p, 0.0, whitened, p)
        gemm(False, True, 1, m, m, 1.0, self.column, m, root, m, 0.0, self.row, m)
        for i in range(p):
            self.value[i], self.spare[i] = linear[i], self.cross[i * p + i]
            self.floor[i] = max(INDEPENDENCE * self.spare[i], 1e-300)
        gemm(False, False, 1, p, m, -1.0, self.row, m, whitened, p, 1.0, self.value, p)
        gemm(False, False, 1, m, m, 1.0, self.row, m, root, m, 0.0, self.column, m)
        for k in range(m):
            for i in range(p):
                self.spare[i] -= whitened[k * p + i] * whitened[k * p + i]
            for i in range(m):
                whitened[k * p + self.active[i]] = root[k * m + i]
        gemm(True, False, m, p, m, 1.0, root, m, whitened, p, 0.0, self.table, p)
        for k in range(m):
            self.value[self.active[k]], self.floor[self.active[k]] = self.column[k], INFINITY

    cdef void stiffen(self, Py_ssize_t k, double kappa) noexcept nogil:
        """Σ ← Σ − κ Σ[:, k] Σ[k, :], which is what raising row k's precision does."""
        cdef Py_ssize_t i, p = self.size, j = self.active[k]
        cdef double shift = kappa * self.value[j]
        memcpy(self.row, self.table + k * p, 8 * p)
        for i in range(p):
            self.spare[i] += kappa * self.row[i] * self.row[i]
            self.value[i] += shift * self.row[i]
        for i in range(self.n_active):
            self.column[i] = self.row[self.active[i]]
            self.value[self.active[i]] -= 2 * shift * self.column[i]
        ger(self.n_active, p, -kappa, self.column, self.row, self.table, p)

    cdef void delete(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t i, p = self.size, j = self.active[k]
        cdef double variance = self.table[k * p + j], weight = self.value[j]
        self.stiffen(k, 1 / variance)
        for i in range(self.n_active):
            self.table[i * p + j] = -self.column[i] / variance
        self.spare[j], self.value[j] = 1 / variance - self.precision[j], weight / variance
        self.precision[j], self.floor[j] = INFINITY, INDEPENDENCE * self.cross[j * p + j]
        self.n_active -= 1
        if k < self.n_active:
            self.active[k] = self.active[self.n_active]
            memcpy(self.table + k * p, self.table + self.n_active * p, 8 * p)

    cdef void add(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i, p = self.size, m = self.n_active
        cdef double s = self.spare[j], q = self.value[j], alpha = s / (q * q / s - 1)
        cdef double variance = 1 / (alpha + s), weight = variance * q
        cdef double* new = self.table + m * p
        if not 0 < alpha < INFINITY:
            return
        for i in range(m):
            self.row[i] = self.cross[j * p + self.active[i]]
        memcpy(new, self.cross + j * p, 8 * p)
        gemm(False, False, 1, p, m, -1.0, self.row, m, self.table, p, 1.0, new, p)
        for i in range(m):
            self.column[i], self.table[i * p + j] = self.table[i * p + j], 0
            new[self.active[i]] = self.column[i]
        for i in range(p):
            self.spare[i] -= variance * new[i] * new[i]
            self.value[i] -= weight * new[i]
            new[i] *= variance
        for i in range(m):
            new[self.active[i]] *= -1
        new[j] = variance
        ger(m, p, -1.0, self.column, new, self.table, p)
        self.value[j], self.precision[j], self.floor[j] = weight, alpha, INFINITY
        self.active[m] = j
        self.n_active += 1

    cdef void reestimate(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t j = self.active[k]
        cdef double variance = self.table[k * self.size + j]
        cdef double s = 1 / variance - self.precision[j], q = self.value[j] / variance
        cdef double alpha = s / (q * q / s - 1), change = alpha - self.precision[j]
        if s > 0 and 0 < alpha < INFINITY:
            self.stiffen(k, change / (1 + change * variance))
            self.precision[j] = alpha

    cdef inline double held(self, Py_ssize_t j, double variance, double weight) noexcept nogil:
        """What an active basis adds to the evidence at its present precision."""
        return 0.5 * (log(self.precision[j] * variance) + weight * weight / variance)

    cdef inline double best(self, Py_ssize_t j, double variance, double weight) noexcept nogil:
        """And what it would add at its best one."""
        cdef double share = 1 - self.precision[j] * variance
        return worth(weight * weight / (variance * share)) if share > 0 else 0

    cdef Move best_move(self, bint may_add) noexcept nogil:
        cdef Py_ssize_t i, j, k, p = self.size
        cdef Move move = Move(0, ADD, 0)
        cdef double gain, held, variance, q, bar
        for k in range(self.n_active):
            j = self.active[k]
            if j < self.n_fixed:
                continue
            variance = self.table[k * p + j]
            held = self.held(j, variance, self.value[j])
            gain = self.best(j, variance, self.value[j])
            if gain <= self.price[j]:
                return Move(self.price[j] - held, DELETE, k)
            if gain - held > move.gain:
                move = Move(gain - held, REESTIMATE, k)
        if may_add:
            for i in range(p):
                # worth(x) < (x − 1) / 2 spares most candidates their logarithm.
                q, bar = self.value[i], 1 + 2 * (move.gain + self.price[i])
                if self.spare[i] > self.floor[i] and q * q > bar * self.spare[i]:
                    gain = worth(q * q / self.spare[i]) - self.price[i]
                    if gain > move.gain:
                        move = Move(gain, ADD, i)
        return move

    cdef int climb(self, double tol, Py_ssize_t max_active, Py_ssize_t max_moves) except -1 nogil:
        cdef Move move
        while self.n_moves < max_moves:
            check_interrupt()
            move = self.best_move(self.n_active < max_active)
            if move.action == DELETE:
                self.delete(move.position)
            elif not move.gain > tol:
                break
            elif move.action == ADD:
                self.add(move.position)
            else:
                self.reestimate(move.position)
            self.gain += move.gain
            self.n_moves += 1
        return 0

    def run(self, double tol, Py_ssize_t max_active, Py_ssize_t max_moves):
        """Make the best move while it gains more than `tol`. Idle bases are always deleted."""
        with nogil:
            self.climb(tol, max_active, max_moves)

    def weights(self):
        """Return w, with zeros for the inactive bases."""
        cdef Py_ssize_t k
        result = np.zeros(self.size)
        cdef double[::1] view = result
        for k in range(self.n_active):
            view[self.active[k]] = self.value[self.active[k]]
        return result
