"""Blocked, pivoted modified Cholesky: P(A + E)P' = U'U, with E diagonal and at least zero.

At step j, a is the leading entry of the Schur complement after the swap, c the rest of its
row, and the pivot is d = a + e. γ is the largest |diagonal| of A, ξ the largest other entry.

Rows of U are made a panel at a time. Inside a panel only the diagonal of the Schur
complement is kept current, and a row is brought up to date when it is chosen; the rest
waits for one threaded level-3 update. The two methods differ in how they pick j and d.
"""

import numpy as np

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport cbrt, fabs, hypot, sqrt
from libc.string cimport memcpy, memset

from relevec.linalg._blas cimport (
    cholesky,
    gemm,
    gemv,
    largest_magnitude,
    solve_columns,
    sum_magnitudes,
    syrk,
)
from relevec.linalg._view cimport View, doubles_of, entry, indices_of, view_of
from relevec.runtime._team cimport run_tasks

cdef enum:
    PANEL = 48
    PLAIN_PANEL = 128
    STRIP = 96
    BAND = 32

cdef struct State:
    Py_ssize_t n
    Py_ssize_t panel, step  # rows panel to step - 1 are final but not yet subtracted
    double* a  # upper triangle, row-major
    double* diagonal
    double* row  # c, at positions step + 1 onwards
    double* bound  # Gerschgorin lower bounds, for se99
    double* partner  # the position swapped with each step
    double* subtracted  # for each row, the step at which its panel closed
    double* e
    Py_ssize_t* perm


cdef inline void exchange(double* x, double* y) noexcept nogil:
    x[0], y[0] = y[0], x[0]


cdef void swap_forward(State* s, Py_ssize_t p) noexcept nogil:
    """Exchange positions `step` and p. Closed panels catch up in `finish_swaps`."""
    cdef Py_ssize_t i, n = s.n, j = s.step
    cdef double* a = s.a
    s.partner[j] = p
    if p == j:
        return
    for i in range(s.panel, j):
        exchange(a + i * n + j, a + i * n + p)
    for i in range(j + 1, p):
        exchange(a + j * n + i, a + i * n + p)
    for i in range(p + 1, n):
        exchange(a + j * n + i, a + p * n + i)
    exchange(s.diagonal + j, s.diagonal + p)
    exchange(s.bound + j, s.bound + p)
    s.perm[j], s.perm[p] = s.perm[p], s.perm[j]


cdef double* current_row(State* s) noexcept nogil:
    cdef Py_ssize_t n = s.n, j = s.step
    cdef double* c = s.row + j + 1
    memcpy(c, s.a + j * n + j + 1, 8 * (n - j - 1))
    if s.panel < j < n - 1:
        gemv(True, j - s.panel, n - j - 1, -1.0, s.a + s.panel * n + j + 1, n,
             s.a + s.panel * n + j, n, 1.0, c)
    return c


cdef int update_strip(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef State* s = <State*>context
    cdef Py_ssize_t n = s.n, first = s.step + index * STRIP, depth = s.step - s.panel
    cdef Py_ssize_t width = min(STRIP, n - first)
    cdef double* panel = s.a + s.panel * n + first
    cdef double* corner = s.a + first * n + first
    syrk(True, width, depth, -1.0, panel, n, 1.0, corner, n)
    gemm(True, False, width, n - first - width, depth, -1.0, panel, n, panel + width, n, 1.0,
         corner + width, n)
    return 0


cdef int subtract_panel(State* s) except -1 nogil:
    cdef Py_ssize_t left = s.n - s.step
    return run_tasks(update_strip, s, (left + STRIP - 1) // STRIP,
                     <double>left * left * (s.step - s.panel))


cdef int solve_strip(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef State* s = <State*>context
    cdef Py_ssize_t first = s.step + index * STRIP
    cdef double* rows = s.a + s.panel * s.n
    solve_columns(s.step - s.panel, rows + s.panel, min(STRIP, s.n - first), rows + first, s.n)
    return 0


cdef int factorise_definite(Py_ssize_t n, double* a) except -1 nogil:
    """Overwrite a's upper triangle with U, with no pivoting. Return 0 if a is not definite."""
    cdef State s = State(n, 0, 0, a, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    cdef Py_ssize_t depth
    while s.step < n:
        depth = PLAIN_PANEL if n - s.step > 2 * PLAIN_PANEL else n - s.step
        s.panel, s.step = s.step, s.step + depth
        if not cholesky(depth, a + s.panel * (n + 1), n):
            return 0
        run_tasks(solve_strip, &s, (n - s.step + STRIP - 1) // STRIP,
                  2.0 * depth * depth * (n - s.step))
        subtract_panel(&s)
    return 1


cdef int close_panel(State* s) except -1 nogil:
    cdef Py_ssize_t i
    if s.step > s.panel:
        subtract_panel(s)
    for i in range(s.panel, s.step):
        s.subtracted[i] = s.step
    s.panel = s.step
    return 0


cdef int eliminate(State* s, double pivot) except -1 nogil:
    """Turn `current_row` into a row of U."""
    cdef Py_ssize_t i, j = s.step
    cdef double root = sqrt(pivot), inverse = 1 / root, value
    cdef double* u = s.a + j * s.n
    s.e[s.perm[j]] = max(0.0, pivot - s.diagonal[j])
    u[j] = root
    for i in range(j + 1, s.n):
        value = s.row[i] * inverse
        u[i] = value
        s.diagonal[i] -= value * value
    s.step += 1
    return close_panel(s) if s.step - s.panel == PANEL else 0


cdef void finish_swaps(State* s, Py_ssize_t i, Py_ssize_t stop) noexcept nogil:
    """Give row i of U the swaps made since its panel closed, up to step `stop`."""
    cdef Py_ssize_t j
    cdef double* u = s.a + i * s.n
    for j in range(<Py_ssize_t>s.subtracted[i], stop):
        exchange(u + j, u + <Py_ssize_t>s.partner[j])


cdef int finish_band(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef State* s = <State*>context
    cdef Py_ssize_t i
    for i in range(index * BAND, min((index + 1) * BAND, s.n)):
        memset(s.a + i * s.n, 0, 8 * i)
        finish_swaps(s, i, s.n)
    return 0


cdef int gill_murray(State* s, double gamma, double xi, double delta) except -1 nogil:
    """d = max(δ, |a|, ‖c‖∞² / β²), after swapping the largest |diagonal| forward."""
    cdef Py_ssize_t j, n = s.n
    cdef double beta = sqrt(max(gamma, xi / max(1.0, sqrt(<double>n * n - 1)), DBL_MIN))
    cdef double* c
    cdef double theta
    for j in range(n):
        swap_forward(s, j + largest_magnitude(n - j, s.diagonal + j))
        c = current_row(s)
        theta = fabs(c[largest_magnitude(n - j - 1, c)]) / beta if j < n - 1 else 0
        eliminate(s, max(delta, fabs(s.diagonal[j]), theta * theta))
    return 0


cdef Py_ssize_t highest(const double* x, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, best = start
    cdef double top = x[start]
    for i in range(start + 1, stop):
        if x[i] > top:
            best, top = i, x[i]
    return best


cdef int plain_phase(State* s, double gamma, double floor) except -1 nogil:
    """Schnabel and Eskow's phase 1: e = 0 while the matrix still looks definite."""
    cdef Py_ssize_t i, j, p
    cdef double top, inverse, mu = 0.1
    cdef bint leave
    for j in range(s.n):
        p = highest(s.diagonal, j, s.n)
        top = s.diagonal[p]
        leave = top < floor
        for i in range(j, s.n):
            leave |= s.diagonal[i] < -mu * top
        if leave:
            return 0
        swap_forward(s, p)
        current_row(s)
        inverse = 1 / top
        for i in range(j + 1, s.n):
            leave |= s.diagonal[i] - s.row[i] * (s.row[i] * inverse) < -mu * gamma
        if leave:
            return 0
        eliminate(s, top)
    return 0


cdef int gerschgorin_phase(State* s, double floor) except -1 nogil:
    """Phase 2: e never falls, and is just enough for each row to dominate its diagonal."""
    cdef Py_ssize_t i, j, n = s.n
    cdef double tau = cbrt(DBL_EPSILON), e = 0, norm, pivot, shrink, gap, lowest
    cdef double* c
    if s.step == n - 1:
        return eliminate(s, max(-tau * s.diagonal[n - 1] / (1 - tau), floor))
    for i in range(s.step, n):
        s.bound[i] = s.diagonal[i]
    for j in range(s.step, n):
        s.bound[j] -= sum_magnitudes(n - j - 1, s.a + j * n + j + 1)
        for i in range(j + 1, n):
            s.bound[i] -= fabs(s.a[j * n + i])
    for j in range(s.step, n - 2):
        swap_forward(s, highest(s.bound, j, n))
        norm = sum_magnitudes(n - j - 1, current_row(s))
        pivot = max(s.diagonal[j] + e, norm, floor)
        e = max(e, pivot - s.diagonal[j])
        shrink = 1 - norm / pivot
        for i in range(j + 1, n):
            s.bound[i] += fabs(s.row[i]) * shrink
        eliminate(s, pivot)
    c = current_row(s)
    gap = hypot(s.diagonal[n - 2] - s.diagonal[n - 1], 2 * c[0])
    lowest = (s.diagonal[n - 2] + s.diagonal[n - 1] - gap) / 2
    e = max(e, max(tau * gap / (1 - tau), floor) - lowest)
    # Both pivots exceed the floor in exact arithmetic; the max only undoes rounding.
    eliminate(s, max(s.diagonal[n - 2] + e, floor))
    return eliminate(s, max(s.diagonal[n - 1] + e, floor))


cdef int factorise(Method method, Py_ssize_t n, double* a, double delta, Py_ssize_t* perm,
                   double* e, double* work) except -1 nogil:
    """Overwrite a's upper triangle with U and its lower with zeros. `work` holds 5n doubles.

    `delta` is the smallest pivot, or 0 for a default in proportion to the matrix.
    """
    cdef State s = State(n, 0, 0, a, work, work + n, work + 2 * n, work + 3 * n, work + 4 * n,
                         e, perm)
    cdef Py_ssize_t j
    cdef double gamma = 0, xi = 0, size
    cdef double* c
    for j in range(n):
        c = a + j * n + j + 1
        perm[j], s.partner[j], s.diagonal[j], s.bound[j] = j, j, a[j * n + j], 0
        gamma = max(gamma, fabs(s.diagonal[j]))
        if j < n - 1:
            xi = max(xi, fabs(c[largest_magnitude(n - j - 1, c)]))
    size = max(gamma, xi) if gamma or xi else 1
    if method == GMW81:
        # The textbook δ = ε lets rounding noise in a singular matrix grow into a large E.
        gill_murray(&s, gamma, xi, delta if delta else max(n * DBL_EPSILON * size, DBL_MIN))
    else:
        if not delta:
            delta = max(cbrt(DBL_EPSILON * DBL_EPSILON) * gamma, DBL_EPSILON * size, DBL_MIN)
        plain_phase(&s, gamma, delta)
        if s.step < n:
            # Phase 1 may have swapped and then left, and phase 2 swaps at that step again.
            for j in range(s.panel):
                finish_swaps(&s, j, s.step + 1)
                s.subtracted[j] = s.step
            s.partner[s.step] = s.step
            close_panel(&s)
            gerschgorin_phase(&s, delta)
    close_panel(&s)
    return run_tasks(finish_band, &s, (n + BAND - 1) // BAND, 16.0 * n * n)


cdef struct Copy:
    View source
    Py_ssize_t n
    double* target
    double* sizes  # for each band: the largest entry, NaN if one is not finite
    double* gaps  # and the largest |a[i, j] - a[j, i]|, or NULL to skip the lower triangle


cdef int copy_band(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Copy* job = <Copy*>context
    cdef View source = job.source
    cdef Py_ssize_t i, j, n = job.n, first = index * BAND, stop = min(first + BAND, n)
    cdef double size = 0, gap = 0, poison = 0, difference
    cdef double* row
    for i in range(first, stop):
        row = job.target + i * n
        for j in range(i, n):
            row[j] = entry(&source, i, j)
        size = max(size, fabs(row[i + largest_magnitude(n - i, row + i)]))
        poison += sum_magnitudes(n - i, row + i)
    if job.gaps != NULL:
        for j in range(first, n):
            for i in range(first, min(stop, j)):
                difference = fabs(entry(&source, j, i) - job.target[i * n + j])
                if not difference <= gap:
                    gap = difference
                    poison += difference
        job.gaps[index] = gap
    job.sizes[index] = size + 0 * poison
    return 0


def copy_upper(matrix, bint compare):
    """Return a copy of the upper triangle, its largest entry, and the largest asymmetry."""
    cdef Py_ssize_t n = len(matrix), n_bands = (n + BAND - 1) // BAND
    target, sizes, gaps = np.empty((n, n)), np.zeros(n_bands + 1), np.zeros(n_bands + 1)
    cdef Copy job = Copy(view_of(matrix), n, doubles_of(target), doubles_of(sizes),
                         doubles_of(gaps if compare else None))
    with nogil:
        run_tasks(copy_band, &job, n_bands, 30.0 * n * n)
    return target, sizes.max(), gaps.max()


def factorise_upper(upper, bint gerschgorin, double delta):
    """Overwrite `upper` with U, and return the permutation and e."""
    cdef Py_ssize_t n = len(upper)
    perm, e, work = np.empty(n, np.intp), np.empty(n), np.empty(5 * n + 1)
    cdef double* a = doubles_of(upper)
    cdef double* e_data = doubles_of(e)
    cdef double* work_data = doubles_of(work)
    cdef Py_ssize_t* perm_data = <Py_ssize_t*>indices_of(perm)
    with nogil:
        factorise(SE99 if gerschgorin else GMW81, n, a, delta, perm_data, e_data, work_data)
    return perm, e
