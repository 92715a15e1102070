# Dot products and distances between two blocks of dense points.

from cython cimport floating
from libc.math cimport fabs
from libc.string cimport memset

from relevec.kernels._pair cimport DOT, MANHATTAN_DISTANCE, Block, Pair, Points
from relevec.linalg._blas cimport dot, gemm, syrk
from relevec.linalg._view cimport View, entry, mirror, pick

cdef enum:
    GEMM_FEATURES = 512  # packed at a time
    DIRECT_FEATURES = 48
    FEW_FEATURES = 4  # up to here, differences beat the expansion


cdef inline Py_ssize_t dense_scratch(const Pair* pair, Py_ssize_t height,
                                     Py_ssize_t width) noexcept nogil:
    return (height + width) * (1 + min(pair.n_features, GEMM_FEATURES))


cdef inline void pack(const Pair* pair, const Points* points, Py_ssize_t top, Py_ssize_t count,
                      Py_ssize_t first, Py_ssize_t depth, floating* out, Py_ssize_t row_step,
                      Py_ssize_t feature_step) noexcept nogil:
    """Copy `depth` features of `count` points, centred and scaled."""
    cdef Py_ssize_t i, f, row
    cdef View view = points.values
    cdef const double* centre = pair.centre + first
    cdef const double* scale = pair.scale + first
    cdef const char* source
    cdef floating* target
    for i in range(count):
        row, target = pick(points.rows, top + i), out + i * row_step
        source = view.data + row * view.row_step + first * view.column_step
        # The first two cases are the third, in a form that vectorises.
        if feature_step == 1 and view.column_step == 8 and not view.single:
            for f in range(depth):
                target[f] = <floating>(((<const double*>source)[f] - centre[f]) * scale[f])
        elif feature_step == 1 and view.column_step == 4 and view.single:
            for f in range(depth):
                target[f] = <floating>(((<const float*>source)[f] - centre[f]) * scale[f])
        else:
            for f in range(depth):
                target[f * feature_step] = <floating>(
                    (entry(&view, row, first + f) - centre[f]) * scale[f])


cdef inline double dense_distance(const Pair* pair, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t f
    cdef double total = 0, gap
    i, j = pick(pair.left.rows, i), pick(pair.right.rows, j)
    for f in range(pair.n_features):
        gap = (entry(&pair.left.values, i, f) - entry(&pair.right.values, j, f)) * pair.scale[f]
        total += fabs(gap) if pair.measure == MANHATTAN_DISTANCE else gap * gap
    return total


cdef inline bint is_direct(const Pair* pair) noexcept nogil:
    return pair.measure == MANHATTAN_DISTANCE or (
        pair.measure != DOT and pair.n_features <= FEW_FEATURES)


cdef inline void direct_distances(const Pair* pair, Block block, floating* out,
                                  floating* scratch) noexcept nogil:
    cdef Py_ssize_t i, part, first, depth
    cdef floating* right
    for part in range((pair.n_features + DIRECT_FEATURES - 1) // DIRECT_FEATURES):
        first = part * DIRECT_FEATURES
        depth = min(DIRECT_FEATURES, pair.n_features - first)
        right = scratch + block.height * depth
        pack(pair, &pair.left, block.top, block.height, first, depth, scratch, depth, 1)
        pack(pair, &pair.right, block.first, block.width, first, depth, right, 1, block.width)
        for i in range(block.height):
            if first == 0:
                memset(out + i * block.stride, 0, block.width * sizeof(floating))
            pair.loops.add_differences(
                floating is float, pair.measure != MANHATTAN_DISTANCE, out + i * block.stride,
                block.width, scratch + i * depth, right, depth)


cdef inline const floating* operand(const Pair* pair, const Points* points, Py_ssize_t top,
                                    Py_ssize_t count, Py_ssize_t first, Py_ssize_t depth,
                                    floating* packed, floating* norms,
                                    Py_ssize_t* stride) noexcept nogil:
    """Return points that GEMM can read, packing them only if need be, and add to their norms."""
    cdef Py_ssize_t i, size = sizeof(floating)
    cdef View view = points.values
    if (pair.measure == DOT and not pair.scaled and points.rows == NULL
            and view.single == (size == 4) and view.column_step == size
            and pair.n_features * size <= view.row_step < 2147483647):
        stride[0] = view.row_step // size
        return <const floating*>(view.data + top * view.row_step) + first
    stride[0] = depth
    pack(pair, points, top, count, first, depth, packed, depth, 1)
    if pair.measure != DOT:
        for i in range(count):
            norms[i] += dot(depth, packed + i * depth, packed + i * depth)
    return packed


cdef inline void dense_products(const Pair* pair, Block block, bint symmetric, floating* out,
                                floating* norms) noexcept nogil:
    """Write factor × the dot products. `norms` gets the left's and then the right's."""
    cdef Py_ssize_t part, first, depth, left_stride = 0, right_stride = 0
    cdef floating* packed = norms + block.height + block.width
    cdef floating factor = <floating>pair.factor, keep
    cdef const floating* left
    cdef const floating* right
    memset(norms, 0, (block.height + block.width) * sizeof(floating))
    # Equal parts, since a thin last one would run far below GEMM's best speed.
    cdef Py_ssize_t n_parts = (pair.n_features + GEMM_FEATURES - 1) // GEMM_FEATURES
    for part in range(n_parts):
        first, keep = pair.n_features * part // n_parts, part > 0
        depth = pair.n_features * (part + 1) // n_parts - first
        left = operand(pair, &pair.left, block.top, block.height, first, depth, packed, norms,
                       &left_stride)
        right = operand(pair, &pair.right, block.first, block.width, first, depth,
                        packed + block.height * depth, norms + block.height, &right_stride)
        if symmetric:
            syrk(False, block.height, depth, factor, left, left_stride, keep, out, block.stride)
        else:
            gemm(False, True, block.height, block.width, depth, factor, left, left_stride, right,
                 right_stride, keep, out, block.stride)
    if symmetric:
        mirror(out, block.height, block.width, out, block.stride)
