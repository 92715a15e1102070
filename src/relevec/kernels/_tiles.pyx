"""Kernel values, one cache-sized tile at a time: products or distances, then the formula.

Points are read where they lie, whatever their type and strides, so no input is copied whole.
"""

import numpy as np

from relevec.linalg._design import require_indices
from relevec.runtime import simd

from cpython.pycapsule cimport PyCapsule_GetPointer
from cython cimport floating
from libc.math cimport sqrt

from relevec.kernels._dense cimport (
    dense_distance,
    dense_products,
    dense_scratch,
    direct_distances,
    is_direct,
)
from relevec.kernels._loops cimport Kind, Loops, Output
from relevec.kernels._pair cimport (
    DOT,
    MANHATTAN_DISTANCE,
    SQUARED_DISTANCE,
    Block,
    Pair,
    Points,
)
from relevec.kernels._sparse cimport sparse_distance, sparse_products, sparse_scratch
from relevec.linalg._design cimport Design, Tile
from relevec.linalg._view cimport (
    View,
    aligned,
    as_indices,
    doubles_of,
    entry,
    indices_of,
    mirror,
    pick,
    view_of,
)
from relevec.runtime._team cimport run_tasks, team_size

cdef const Loops* loops = <const Loops*>PyCapsule_GetPointer(
    simd.load("relevec.kernels._formulas").LOOPS, "loops")

cdef struct Fill:
    Pair* pair
    View out
    bint symmetric
    Py_ssize_t height, width, down  # of a tile, and tiles in a column of them
    double* scratch
    Py_ssize_t scratch_size

cdef struct Finish:
    Pair* pair
    const double* measures
    double factor
    double* out


cdef void kernel_tile(Pair* pair, Block block, bint symmetric, floating* out,
                      floating* scratch) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef bint single = floating is float, sparse = pair.left.indptr != NULL
    cdef bint expanded = pair.measure != DOT
    cdef floating* row
    if sparse:
        sparse_products(pair, block, out, scratch)
    elif is_direct(pair):
        direct_distances(pair, block, out, scratch)
        expanded = False
    else:
        dense_products(pair, block, symmetric, out, scratch)
    for i in range(block.height):
        row = out + i * block.stride
        if expanded and loops.add_norms(single, row, block.width, scratch[i],
                                        scratch + block.height):
            for j in range(block.width):
                if row[j] < 0:
                    row[j] = <floating>(
                        sparse_distance(pair, block.top + i, block.first + j) if sparse
                        else dense_distance(pair, block.top + i, block.first + j))
        if loops.apply(single, &pair.formula, row, block.width):
            pair.faulty = True


cdef void fill_tile(Fill* job, Block block, floating* out, floating* scratch) noexcept nogil:
    cdef floating* corner = out + block.top * block.stride + block.first
    kernel_tile(job.pair, block, job.symmetric and block.top == block.first, corner, scratch)
    if job.symmetric:
        mirror(corner, block.height, block.width, out + block.first * block.stride + block.top,
               block.stride)


cdef int run_tile(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Fill* job = <Fill*>context
    # Going down the columns, threads take their first touch of different pages of the result.
    cdef Py_ssize_t top = index % job.down * job.height, first = index // job.down * job.width
    cdef Block block = Block(top, min(job.height, job.pair.left.count - top), first,
                             min(job.width, job.pair.right.count - first), job.pair.right.count)
    cdef double* scratch = job.scratch + worker * job.scratch_size
    if job.symmetric and first < top:
        return 0
    if job.out.single:
        fill_tile(job, block, <float*>job.out.data, <float*>scratch)
    else:
        fill_tile(job, block, <double*>job.out.data, scratch)
    return 0


cdef int run_row(void* context, Py_ssize_t index, int worker) except -1 nogil:
    cdef Finish* job = <Finish*>context
    cdef Py_ssize_t i, width = job.pair.right.count
    cdef const double* measures = job.measures + index * width
    cdef double* row = job.out + index * width
    cdef double factor = job.factor
    for i in range(width):
        row[i] = factor * measures[i]
    if loops.apply(False, &job.pair.formula, row, width):
        job.pair.faulty = True
    return 0


cdef Points points_of(matrix, rows, list owners) except *:
    cdef Points points
    rows = as_indices(rows)
    points.count, points.rows = require_indices(rows, matrix.shape[0]), indices_of(rows)
    points.indptr = points.indices = NULL
    cdef bint dense = isinstance(matrix, np.ndarray)
    values = aligned(matrix if dense else matrix.data[None])
    owners += values, rows
    points.values = view_of(values)
    if dense:
        return points
    indptr, indices = as_indices(matrix.indptr), as_indices(matrix.indices)
    owners += indptr, indices
    points.indptr, points.indices = indices_of(indptr), indices_of(indices)
    return points


cdef void find_centre(const Points* points, Py_ssize_t n_features, double* centre) noexcept nogil:
    """The middle of three points, feature by feature: near the data, and proof to an outlier."""
    cdef Py_ssize_t f
    cdef double a, b, c
    for f in range(n_features):
        a = entry(&points.values, pick(points.rows, 0), f)
        b = entry(&points.values, pick(points.rows, points.count // 2), f)
        c = entry(&points.values, pick(points.rows, points.count - 1), f)
        centre[f] = max(min(a, b), min(max(a, b), c))


cdef Py_ssize_t equal_part(Py_ssize_t total, Py_ssize_t most) noexcept:
    """Return the size that cuts `total` into an even number of equal parts of at most `most`."""
    cdef Py_ssize_t n_parts = 2 * ((total + 2 * most - 1) // (2 * most))
    return (total + n_parts - 1) // n_parts


cdef class KernelDesign(Design):
    """The design whose column j is k(left[j], ·), on the rows of `right`.

    Both are float arrays, or both are canonical CSR matrices.
    """

    cdef Pair pair
    cdef list owners

    def __init__(self, kernel, left, right, left_rows=None, right_rows=None):
        cdef Pair* pair = &self.pair
        self.owners = []
        pair.left = points_of(left, left_rows, self.owners)
        pair.right = points_of(right, right_rows, self.owners)
        cdef bint sparse = pair.left.indptr != NULL
        if left.shape[1] != right.shape[1] or sparse != (pair.right.indptr != NULL):
            raise ValueError("the two sets of points differ in their features or their format")
        pair.n_features, pair.loops = left.shape[1], loops
        self.take_formula(kernel, sparse)
        self.shape(pair.left.count, pair.right.count)
        self.scratch_size = (
            self.n_columns * self.tile_rows + self.working_space(self.n_columns, self.tile_rows))
        self.entry_flops = 40 + 2.0 * (left.nnz / max(1, left.shape[0]) if sparse
                                       else pair.n_features)

    cdef int take_formula(self, kernel, bint sparse) except -1:
        cdef Pair* pair = &self.pair
        cdef Kind kind = kernel.index
        pair.formula.kind, pair.formula.degree = kind, kernel.degree
        pair.formula.coef0 = kernel.coef0
        for i, sigma in enumerate(kernel.sigmas):
            pair.formula.rates[i] = 1 / sigma if sigma else 1
            pair.formula.signs[i] = 0 if not sigma else -1 if i == 2 else 1
        pair.measure = (DOT if kind <= Kind.SIGMOID else
                        MANHATTAN_DISTANCE if kind == Kind.LAPLACIAN else SQUARED_DISTANCE)
        gamma = 1.0 if kind == Kind.LINEAR else kernel.gamma
        cdef bint per_feature = isinstance(gamma, np.ndarray)
        pair.scaled, pair.factor = pair.measure != DOT or per_feature, 1
        if not pair.scaled:
            pair.factor, gamma = gamma, 1.0
        elif pair.measure != DOT:
            pair.factor = -2
        # Sparse input may have far more features than entries, so keep nothing per feature.
        pair.scale_step = per_feature or not sparse
        cdef Py_ssize_t f, n_scales = pair.n_features if pair.scale_step else 1
        vectors = np.zeros((2, n_scales))
        vectors[0] = gamma
        self.owners.append(vectors)
        cdef double* data = doubles_of(vectors)
        if pair.measure != MANHATTAN_DISTANCE:
            for f in range(n_scales):
                data[f] = sqrt(data[f])
        pair.scale, pair.centre = data, data + n_scales
        if pair.measure != DOT and not sparse and pair.left.count:
            find_centre(&pair.left, pair.n_features, data + pair.n_features)
        return 0

    cdef Py_ssize_t working_space(self, Py_ssize_t height, Py_ssize_t width) noexcept:
        if self.pair.left.indptr != NULL:
            return sparse_scratch(&self.pair, height, width)
        return dense_scratch(&self.pair, height, width)

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        kernel_tile(&self.pair, Block(0, self.n_columns, tile.start, tile.count, tile.count),
                    False, scratch, scratch + self.n_columns * tile.count)
        tile.data, tile.stride = scratch, tile.count
        return 0

    cdef int check(self) except -1 nogil:
        if self.pair.faulty:
            with gil:
                raise ValueError(
                    "The kernel gave NaN or infinity: its values overflow, or it raises a "
                    "negative number to a fractional degree. Scale X, or change gamma or degree.")
        return 0

    def skip_formula(self):
        """Give the scaled products or distances from now on, for `apply_formula` to finish."""
        self.pair.formula.kind = Kind.LINEAR
        return self

    def differentiate(self, bint in_log):
        """Give dk/du from now on, or u dk/du if `in_log`."""
        self.pair.formula.output = Output.LOG_SLOPE if in_log else Output.SLOPE
        return self

    def apply_formula(self, measures, double factor):
        """Return the kernel's values at factor × measures."""
        if measures.shape != (self.n_columns, self.n_rows):
            raise ValueError("the measures do not match the Gram matrix")
        result = np.empty(measures.shape)
        cdef Finish job = Finish(&self.pair, doubles_of(measures), factor, doubles_of(result))
        with nogil:
            run_tasks(run_row, &job, self.n_columns, 20.0 * self.n_columns * self.n_rows)
        self.check()
        return result

    cdef (Py_ssize_t, Py_ssize_t) tile_shape(self, bint symmetric) noexcept:
        """Small tiles stay in cache. Large ones pack, or sort, each point less often."""
        cdef Py_ssize_t side = 256 if self.n_columns * self.n_rows > 2e6 else 128
        cdef bint sparse = self.pair.left.indptr != NULL
        cdef bint deep = self.entry_flops > 200  # so that products dominate
        if deep and min(self.n_columns, self.n_rows) >= 2000:
            side = 672 if self.pair.scaled else 1008
        elif sparse and self.n_columns >= 512:
            side = 256
        if symmetric or self.n_columns < 512:
            return side, side
        # Whole rows fill each fresh page of the result while it is still in cache.
        side = 512 if sparse else 1024 if deep else 128
        return equal_part(self.n_columns, side), min(max(self.n_rows, 1), 4096)

    def fill(self, out, bint symmetric):
        """Write the Gram matrix into a C-ordered array, in that array's precision."""
        if out.shape != (self.n_columns, self.n_rows) or not out.flags.c_contiguous:
            raise ValueError("out does not match the Gram matrix")
        cdef Fill job
        job.pair, job.out = &self.pair, view_of(out)
        job.symmetric = symmetric and self.n_columns == self.n_rows
        job.height, job.width = self.tile_shape(job.symmetric)
        job.down = (self.n_columns + job.height - 1) // job.height
        job.scratch_size = self.working_space(min(job.height, self.n_columns), job.width)
        scratch = np.empty(team_size() * job.scratch_size)
        job.scratch = doubles_of(scratch)
        with nogil:
            run_tasks(run_tile, &job, (self.n_rows + job.width - 1) // job.width * job.down,
                      self.entry_flops * self.n_columns * self.n_rows)
        self.check()
        return out
