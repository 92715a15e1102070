# Dot products and distances between two blocks of CSR rows, with sorted, distinct indices.
#
# The right block's entries are sorted into buckets by feature, so that each entry on the
# left meets only those that share its feature. There are about as many buckets as entries,
# however many features there are.

from cython cimport floating
from libc.math cimport fabs
from libc.string cimport memset

from relevec.kernels._pair cimport MANHATTAN_DISTANCE, Block, Pair, Points
from relevec.linalg._view cimport entry, pick

cdef struct Posting:
    double value
    Py_ssize_t feature, point


cdef inline Py_ssize_t stored_entries(const Points* points, Py_ssize_t first,
                                      Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, total = 0
    for i in range(first, min(first + count, points.count)):
        total += points.indptr[pick(points.rows, i) + 1] - points.indptr[pick(points.rows, i)]
    return total


cdef inline Py_ssize_t sparse_scratch(const Pair* pair, Py_ssize_t height,
                                      Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t index, most = 0
    for index in range((pair.right.count + width - 1) // width):
        most = max(most, stored_entries(&pair.right, index * width, width))
    return height + width + 7 * most + 4


cdef inline double scaled(const Pair* pair, const Points* points, Py_ssize_t k) noexcept nogil:
    return entry(&points.values, 0, k) * pair.scale[points.indices[k] * pair.scale_step]


cdef inline double size_of(const Pair* pair, double x) noexcept nogil:
    return fabs(x) if pair.measure == MANHATTAN_DISTANCE else x * x


cdef inline double sparse_distance(const Pair* pair, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef const Points* left = &pair.left
    cdef const Points* right = &pair.right
    i, j = pick(left.rows, i), pick(right.rows, j)
    cdef Py_ssize_t a = left.indptr[i], b = right.indptr[j], feature, on_left, on_right
    cdef double total = 0, gap
    while a < left.indptr[i + 1] or b < right.indptr[j + 1]:
        on_left = left.indices[a] if a < left.indptr[i + 1] else pair.n_features
        on_right = right.indices[b] if b < right.indptr[j + 1] else pair.n_features
        feature, gap = min(on_left, on_right), 0
        if on_left == feature:
            gap, a = entry(&left.values, 0, a), a + 1
        if on_right == feature:
            gap, b = gap - entry(&right.values, 0, b), b + 1
        total += size_of(pair, gap * pair.scale[feature * pair.scale_step])
    return total


cdef inline void sparse_products(const Pair* pair, Block block, floating* out,
                                 floating* norms) noexcept nogil:
    """As `dense_products`. For the Manhattan distance, |x − y| − |x| − |y| replaces −2xy."""
    cdef const Points* left = &pair.left
    cdef const Points* right = &pair.right
    cdef Py_ssize_t i, k, row, feature, slot, n_buckets = 1
    cdef Py_ssize_t n_entries = stored_entries(right, block.first, block.width)
    cdef Posting* postings = <Posting*>(<double*>norms + block.height + block.width)
    cdef Py_ssize_t* starts = <Py_ssize_t*>(postings + n_entries)
    cdef Posting posting
    cdef floating* target
    cdef double value, norm
    while n_buckets < min(2 * n_entries, pair.n_features):
        n_buckets *= 2
    memset(starts, 0, (n_buckets + 2) * sizeof(Py_ssize_t))
    for i in range(block.width):
        row = pick(right.rows, block.first + i)
        for k in range(right.indptr[row], right.indptr[row + 1]):
            starts[(right.indices[k] & (n_buckets - 1)) + 2] += 1
    for k in range(n_buckets):
        starts[k + 2] += starts[k + 1]
    for i in range(block.width):
        row, norm = pick(right.rows, block.first + i), 0
        for k in range(right.indptr[row], right.indptr[row + 1]):
            value, slot = scaled(pair, right, k), (right.indices[k] & (n_buckets - 1)) + 1
            postings[starts[slot]] = Posting(value, right.indices[k], i)
            starts[slot] += 1
            norm += size_of(pair, value)
        norms[block.height + i] = <floating>norm

    for i in range(block.height):
        row, norm, target = pick(left.rows, block.top + i), 0, out + i * block.stride
        memset(target, 0, block.width * sizeof(floating))
        for k in range(left.indptr[row], left.indptr[row + 1]):
            value, feature = scaled(pair, left, k), left.indices[k]
            norm += size_of(pair, value)
            for slot in range(starts[feature & (n_buckets - 1)],
                              starts[(feature & (n_buckets - 1)) + 1]):
                posting = postings[slot]
                if posting.feature != feature:
                    continue
                if pair.measure == MANHATTAN_DISTANCE:
                    target[posting.point] += <floating>(
                        fabs(value - posting.value) - fabs(value) - fabs(posting.value))
                else:
                    target[posting.point] += <floating>(pair.factor * value * posting.value)
        norms[i] = <floating>norm
