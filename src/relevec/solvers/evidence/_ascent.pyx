"""Climb the evidence over a working set, one basis at a time, with the curvature frozen.

The log-likelihood is the quadratic b'w − ½ w'Gw over P columns. The active ones, A, have finite
precision α, and over them Σ = (G + diag α)⁻¹ and w = Σb. With basis i left out, s is its
curvature and q its slope after the others have adapted; with x = q² / s it is worth
½ (x − 1 − log x) at its best precision s / (x − 1), and belongs only if x > 1.

With I the inactive columns, every move is a rank-one change to the symmetric table

    T[A, A] = −Σ,   T[A, I] = Σ G[A, I],   T[I, I] = G[I, I] − G[I, A] Σ G[A, I].

Choosing a move needs only T's diagonal, and making it only one row, so T is never formed. It is
G over the columns that were never active, plus a term c u u' for each basis that was active at
the start and for each move since. `value` holds w for an active basis and q for the others.

Summing one row reads every term. So in a large model the rows of a shortlist, the bases with most
to gain, are summed in one matrix product, and moves are made among those while they gain enough.
"""

import numpy as np

from libc.math cimport INFINITY, log
from libc.string cimport memcpy, memset

from relevec.linalg._blas cimport dot, gemm
from relevec.linalg._factor cimport Factor, Vectors
from relevec.linalg._view cimport doubles_of, indices_of
from relevec.runtime._team cimport check_interrupt, run_tasks

# A basis with less of its curvature left than this is, to rounding, in the active span.
cdef double INDEPENDENCE = 1e-11
# A move may gain this share of what the last listed basis offered, and still be made.
cdef double NEARLY = 0.1

cdef enum:
    SHORTLIST = 64  # bases at most
    ACTIVE_PER_LISTED = 16
    LARGE = 128  # active bases, below which a row is cheap and the best move is always made
    STRIP = 256  # columns in a task

cdef struct Product:
    # out += left right
    Py_ssize_t height, depth, width
    const double* left
    const double* right
    double* out

cdef enum Action:
    ADD
    REESTIMATE
    DELETE

cdef struct Move:
    double gain
    Action action
    Py_ssize_t basis
    double alpha


cdef inline double worth(double x) noexcept nogil:
    return 0.5 * (x - 1 - log(x)) if x > 1 else 0


cdef inline double urgency(Move move) noexcept nogil:
    return INFINITY if move.action == DELETE else move.gain


cdef inline Py_ssize_t shortlist_size(Py_ssize_t n_active) noexcept nogil:
    return 1 if n_active < LARGE else min(n_active // ACTIVE_PER_LISTED, SHORTLIST)


cdef int multiply_strip(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Product* job = <Product*>context
    cdef Py_ssize_t first = index * STRIP
    gemm(False, False, job.height, min(STRIP, job.width - first), job.depth, 1.0, job.left,
         job.depth, job.right + first, job.width, 1.0, job.out + first, job.width)
    return 0


cdef class Ascent:
    """`alpha` is infinite where inactive. The first `n_fixed` bases keep theirs.

    Each active basis is charged its `price`, in nats. G is `scale` × `cross`, which is never
    formed: the work is done on the weights times √scale.
    """

    cdef readonly double gain
    cdef readonly Py_ssize_t n_moves

    cdef list owners
    cdef object scaled_alpha
    cdef double scale
    cdef Py_ssize_t size, n_active, n_fixed, n_terms
    cdef const double* cross
    cdef const double* linear
    cdef const double* price
    cdef double* precision
    cdef double* value
    cdef double* diagonal
    cdef double* floor  # the least s that counts
    cdef double* untouched  # 1 for a column that was never active, else 0
    cdef double* scales  # c
    cdef double* terms  # u, a row each; there is room for 2P
    cdef double* work
    cdef double* gains
    cdef Py_ssize_t n_listed, n_summed
    cdef Py_ssize_t listed[SHORTLIST]
    cdef double* rows  # of the table for the listed bases, over its first `n_summed` terms
    cdef Py_ssize_t* order  # at the start: the active bases, then the others

    def __init__(self, cross, linear, alpha, price, Py_ssize_t n_fixed, double scale):
        cdef Py_ssize_t p = len(alpha)
        if cross.shape != (p, p) or not len(linear) == len(price) == p:
            raise ValueError("the vectors do not match the cross product")
        self.scale, self.scaled_alpha, linear = scale, alpha / scale, linear / scale**0.5
        cdef Py_ssize_t most_listed = shortlist_size(p)
        numbers, order = np.empty((2 * p + 7 + 3 * most_listed) * p + 1), np.empty(p + 1, np.intp)
        self.owners = [cross, linear, price, numbers, order]
        self.size, self.n_fixed = p, n_fixed
        self.cross, self.linear = doubles_of(cross), doubles_of(linear)
        self.price, self.precision = doubles_of(price), doubles_of(self.scaled_alpha)
        self.order, self.value = <Py_ssize_t*>indices_of(order), doubles_of(numbers)
        self.diagonal, self.floor = self.value + p, self.value + 2 * p
        self.untouched, self.scales = self.value + 3 * p, self.value + 4 * p
        self.gains, self.rows = self.value + 6 * p, self.value + 7 * p
        self.work, self.terms = self.rows + most_listed * p, self.rows + 3 * most_listed * p
        self.start()

    cdef int start(self) except -1:
        """Factorise at the present precisions, and forget the moves that led to them."""
        cdef Py_ssize_t i, m = 0, p = self.size
        for i in range(p):
            self.untouched[i] = not self.precision[i] < INFINITY
            self.order[p - 1 - (i - m) if self.untouched[i] else m] = i
            m += not self.untouched[i]
        self.n_active = self.n_terms = m
        cdef Factor factor = Factor(m)
        with nogil:
            # With Σ = R'R, the first terms are the rows of [−R, R G[A, I]], with c = −1.
            factor.update(self.cross, p, self.order, self.precision)
            factor.whiten(Vectors(-1, p - m, p, self.cross, self.order, self.terms, NULL))
            for i in range(p):
                self.value[i] = self.linear[i] if self.untouched[i] else 0
                self.diagonal[i] = self.cross[i * p + i] if self.untouched[i] else 0
                self.floor[i] = max(INDEPENDENCE * self.cross[i * p + i], 1e-300)
                self.work[i] = 0 if self.untouched[i] else -self.linear[i]
            for i in range(m):
                self.apply(i, -1, dot(p, self.terms + i * p, self.work))
        return 0

    cdef void apply(self, Py_ssize_t k, double scale, double value) noexcept nogil:
        """Add term k to the table. `value` is its entry for b, as if that were a column of G."""
        cdef Py_ssize_t i
        cdef const double* term = self.terms + k * self.size
        cdef double* diagonal = self.diagonal
        cdef double* values = self.value
        self.scales[k] = scale
        for i in range(self.size):
            diagonal[i] += scale * term[i] * term[i]
            values[i] += scale * value * term[i]

    cdef double shortlist(self, bint may_add, double tol) except -1 nogil:
        """List the bases with most to gain, and sum their rows. Return the least gain listed."""
        cdef Py_ssize_t i, j, k, p = self.size, n = self.n_terms
        cdef Py_ssize_t size = shortlist_size(self.n_active), count = 0
        cdef double least = tol
        for j in range(self.n_fixed, p):
            self.gains[j] = urgency(self.move_for(j, may_add, least))
            if not self.gains[j] > least:
                continue
            count = min(count + 1, size)
            i = count - 1
            while i and self.gains[self.listed[i - 1]] < self.gains[j]:
                self.listed[i], i = self.listed[i - 1], i - 1
            self.listed[i] = j
            if count == size:
                least = self.gains[self.listed[count - 1]]
        self.n_listed, self.n_summed = count, n
        for k in range(count):
            j = self.listed[k]
            for i in range(p):
                self.rows[k * p + i] = self.untouched[j] * self.untouched[i] * self.cross[j * p + i]
        for i in range(n):
            for k in range(count):
                self.work[k * n + i] = self.scales[i] * self.terms[i * p + self.listed[k]]
        cdef Product job = Product(count, n, p, self.work, self.terms, self.rows)
        run_tasks(multiply_strip, &job, (p + STRIP - 1) // STRIP, 2.0 * count * n * p)
        return least if least < INFINITY else tol

    cdef void make(self, Move move, Py_ssize_t place) noexcept nogil:
        """The move's basis has this place in the shortlist."""
        cdef Py_ssize_t k, p = self.size, n = self.n_terms, j = move.basis, first = self.n_summed
        cdef double* term = self.terms + n * p
        cdef double change, scale, value = self.value[j], own = self.diagonal[j]
        memcpy(term, self.rows + place * p, 8 * p)
        for k in range(first, n):
            self.work[k - first] = self.scales[k] * self.terms[k * p + j]
        if first < n:
            gemm(False, False, 1, p, n - first, 1.0, self.work, n - first, self.terms + first * p,
                 p, 1.0, term, p)
        if move.action == REESTIMATE:
            change = move.alpha - self.precision[j]
            term[j], scale = own, change / (1 - change * own)
        else:
            # The basis changes sides, and the new term alone gives its row of the table.
            for k in range(n):
                self.terms[k * p + j] = 0
            for k in range(self.n_listed):
                self.rows[k * p + j] = 0
            memset(self.rows + place * p, 0, 8 * p)
            self.untouched[j] = self.value[j] = 0
            if move.action == ADD:
                term[j], scale, self.diagonal[j] = -1, -1 / (own + move.alpha), 0
            else:
                term[j], scale, self.diagonal[j] = 1, -1 / own, -self.precision[j]
            self.n_active -= <Py_ssize_t>term[j]
        self.apply(n, scale, value)
        self.precision[j] = move.alpha
        self.n_terms += 1

    cdef inline Move move_for(self, Py_ssize_t j, bint may_add, double least) noexcept nogil:
        """The best move of one basis. If that cannot gain `least`, its gain may be given as 0."""
        cdef Move nothing = Move(0, ADD, j, 0)
        cdef double gain, held, variance, s, q, alpha
        if self.precision[j] < INFINITY:
            variance = -self.diagonal[j]
            s, q = 1 / variance - self.precision[j], self.value[j] / variance
            held = 0.5 * (log(self.precision[j] * variance) + q * self.value[j])
            gain = worth(q * q / s) if s > 0 else 0
            if gain <= self.price[j]:
                return Move(self.price[j] - held, DELETE, j, INFINITY)
        else:
            s, q, held = self.diagonal[j], self.value[j], self.price[j]
            # worth(x) < (x − 1) / 2 spares most candidates their logarithm.
            if not (may_add and s > self.floor[j] and q * q > (1 + 2 * (least + held)) * s):
                return nothing
            gain = worth(q * q / s)
        alpha = s / (q * q / s - 1)
        if not 0 < alpha < INFINITY:
            return nothing
        return Move(gain - held, REESTIMATE if self.precision[j] < INFINITY else ADD, j, alpha)

    cdef bint move_listed(self, bint may_add, double least) noexcept nogil:
        """Make the best move within the shortlist, if it gains more than `least`."""
        cdef Py_ssize_t k, place = -1
        cdef Move move, best = Move(0, ADD, 0, 0)
        for k in range(self.n_listed):
            move = self.move_for(self.listed[k], may_add, least)
            if urgency(move) > least:
                best, place, least = move, k, urgency(move)
        if place >= 0:
            self.make(best, place)
            self.gain += best.gain
            self.n_moves += 1
        return place >= 0

    def run(self, double tol, Py_ssize_t max_active, Py_ssize_t max_moves):
        """Make moves while any gains more than `tol`. Idle bases are always deleted."""
        cdef double least
        cdef Py_ssize_t before = -1
        with nogil:
            while before < self.n_moves < max_moves:
                check_interrupt()
                # Every move reads all terms, so spent ones soon cost more than a fresh start.
                if self.n_terms >= min(2 * self.size, 1.75 * self.n_active + 128):
                    with gil:
                        self.start()
                before = self.n_moves
                least = max(tol, NEARLY * self.shortlist(self.n_active < max_active, tol))
                for _ in range(min(2 * self.n_listed - 1, 2 * self.size - self.n_terms,
                                   max_moves - before)):
                    if not self.move_listed(self.n_active < max_active, least):
                        break

    @property
    def alpha(self):
        return self.scaled_alpha * self.scale

    def weights(self):
        """Return w, with zeros for the inactive bases."""
        cdef Py_ssize_t j
        result = np.zeros(self.size)
        cdef double[::1] view = result
        for j in range(self.size):
            if self.precision[j] < INFINITY:
                view[j] = self.value[j]
        return result / self.scale**0.5
