"""A design matrix Φ read one tile of rows at a time, and the sums that solvers take over it.

Φ has N rows and M columns. Arrays hold its transpose, so that a column is contiguous.
Tiles are summed in a fixed number of lanes, and the lanes in order, so a total does not
depend on the number of threads.
"""

import numpy as np

from relevec.runtime.memory import require_blas_size

from cython cimport floating
from libc.math cimport sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from relevec.linalg._blas cimport gemm, syrk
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

cdef enum:
    TILE_ROWS = 256  # 200 columns of it fit in a 512 KiB cache
    MAX_LANES = 16
    LANE_ENTRIES = 2097152  # fewer lanes when their totals would pass 16 MiB

cdef struct Wave:
    void* design
    Scan* job
    Py_ssize_t first, stop, n_lanes  # tiles
    double* totals  # of every lane but the first
    double* scratch
    Py_ssize_t scratch_size

cdef struct Product:
    const double* operand
    void* out
    Py_ssize_t n_operands, n_columns, n_rows

cdef struct Forms:
    # Form k is |root_k φ[columns_k]|²; the roots and column lists lie end to end.
    Product product
    const Py_ssize_t* columns
    const Py_ssize_t* widths
    const Py_ssize_t* heights
    const double* roots
    double* out
    Py_ssize_t n_forms


cdef int run_lane(void* context, Py_ssize_t lane, int worker) except -1 nogil:
    cdef Wave* wave = <Wave*>context
    cdef double* scratch = wave.scratch + worker * wave.scratch_size
    cdef Py_ssize_t rows = (<Design>wave.design).tile_rows, index = wave.first + lane
    cdef Py_ssize_t size = wave.job.total_size
    cdef double* total = wave.totals + (lane - 1) * size if lane else wave.job.total
    cdef Tile tile
    if wave.first == 0 and size:
        memset(total, 0, 8 * size)
    while index < wave.stop:
        tile.start = index * rows
        tile.count = min(rows, (<Design>wave.design).n_rows - tile.start)
        (<Design>wave.design).read(&tile, scratch)
        wave.job.visit(wave.job.context, &tile, scratch + (<Design>wave.design).scratch_size, total)
        index += wave.n_lanes
    return 0


cdef int out_of_memory() except -1 with gil:
    raise MemoryError("no memory left for tiles")


cdef void copy_tile(Product* job, const Tile* tile, floating* out) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(job.n_columns):
        for i in range(tile.count):
            out[j * job.n_rows + tile.start + i] = <floating>tile.data[j * tile.stride + i]


cdef void visit_copy64(void* job, const Tile* tile, double* scratch, double* total) noexcept nogil:
    copy_tile(<Product*>job, tile, <double*>(<Product*>job).out)


cdef void visit_copy32(void* job, const Tile* tile, double* scratch, double* total) noexcept nogil:
    copy_tile(<Product*>job, tile, <float*>(<Product*>job).out)


cdef void visit_combine(void* context, const Tile* tile, double* scratch,
                        double* total) noexcept nogil:
    cdef Product* job = <Product*>context
    gemm(False, False, job.n_operands, tile.count, job.n_columns, 1.0, job.operand, job.n_columns,
         tile.data, tile.stride, 0.0, <double*>job.out + tile.start, job.n_rows)


cdef void visit_correlate(void* context, const Tile* tile, double* scratch,
                          double* total) noexcept nogil:
    cdef Product* job = <Product*>context
    gemm(False, True, job.n_operands, job.n_columns, tile.count, 1.0, job.operand + tile.start,
         job.n_rows, tile.data, tile.stride, 1.0, total, job.n_columns)


cdef void visit_cross(void* context, const Tile* tile, double* scratch,
                      double* total) noexcept nogil:
    cdef Product* job = <Product*>context
    cdef Py_ssize_t i, j, count = tile.count
    cdef double* scaled = scratch + count
    for i in range(count):
        scratch[i] = sqrt(job.operand[tile.start + i])
    for j in range(job.n_columns):
        for i in range(count):
            scaled[j * count + i] = tile.data[j * tile.stride + i] * scratch[i]
    syrk(False, job.n_columns, count, 1.0, scaled, count, 1.0, total, job.n_columns)


cdef void visit_moments(void* context, const Tile* tile, double* scratch,
                        double* total) noexcept nogil:
    cdef Forms* job = <Forms*>context
    cdef Py_ssize_t i, j, k, count = tile.count
    cdef const Py_ssize_t* columns = job.columns
    cdef const double* root = job.roots
    cdef double* image = scratch + job.product.n_columns * count
    cdef double* out
    visit_combine(&job.product, tile, scratch, total)
    for k in range(job.n_forms):
        for j in range(job.widths[k]):
            memcpy(scratch + j * count, tile.data + columns[j] * tile.stride, count * 8)
        gemm(False, False, job.heights[k], count, job.widths[k], 1.0, root, job.widths[k],
             scratch, count, 0.0, image, count)
        out = job.out + k * job.product.n_rows + tile.start
        for j in range(job.heights[k]):
            for i in range(count):
                out[i] += image[j * count + i] * image[j * count + i]
        columns += job.widths[k]
        root += job.heights[k] * job.widths[k]


cdef object operand_of(array, Py_ssize_t width):
    operand = np.ascontiguousarray(array, np.float64)
    if operand.ndim not in (1, 2) or operand.shape[operand.ndim - 1] != width:
        raise ValueError(f"expected rows of {width} numbers, got shape {operand.shape}")
    return aligned(operand)


cdef object end_to_end(arrays, dtype):
    if len(arrays) == 1:
        return aligned(np.ascontiguousarray(arrays[0], dtype))
    return np.concatenate(arrays, axis=None, dtype=dtype)


cdef class Design:
    """A subclass says how to read a tile; everything else is here."""

    cdef int shape(self, Py_ssize_t n_columns, Py_ssize_t n_rows) except -1:
        require_blas_size("The design matrix", n_rows, n_columns)
        self.n_columns, self.n_rows = n_columns, n_rows
        self.tile_rows = max(1, min(TILE_ROWS, n_rows))
        return 0

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        """Set tile.data and tile.stride, given tile.start and tile.count."""
        with gil:
            raise NotImplementedError

    cdef int check(self) except -1 nogil:
        """Raise what `read` could not raise from a worker thread."""
        return 0

    cdef int scan(self, Scan* job) except -1 nogil:
        cdef Py_ssize_t i, lane, size = job.total_size
        cdef Py_ssize_t n_tiles = (self.n_rows + self.tile_rows - 1) // self.tile_rows
        cdef double flops = self.tile_rows * (
            1 + job.row_flops + self.n_columns * max(0.0, self.entry_flops))
        cdef Wave wave
        wave.design, wave.job, wave.stop = <void*>self, job, 0
        # Adding up a large total costs a fair share of a tile, so each lane takes two or more.
        wave.n_lanes = max(1, min(n_tiles, MAX_LANES, max(2, LANE_ENTRIES // (size + 1)),
                                  max(2, n_tiles // 2) if size > 1024 else MAX_LANES))
        wave.scratch_size = self.scratch_size + job.scratch_per_row * self.tile_rows
        wave.totals = <double*>malloc(8 * (
            1 + (wave.n_lanes - 1) * size + min(team_size(), wave.n_lanes) * wave.scratch_size))
        if wave.totals == NULL:
            out_of_memory()
        wave.scratch = wave.totals + (wave.n_lanes - 1) * size
        try:
            while True:
                # A lane stops after a few milliseconds, so that Ctrl-C is seen.
                wave.first = wave.stop
                wave.stop = min(n_tiles, wave.first + wave.n_lanes * <Py_ssize_t>(1 + 2e8 / flops))
                run_tasks(run_lane, &wave, wave.n_lanes,
                          0 if self.entry_flops < 0 else flops * (wave.stop - wave.first))
                if wave.stop == n_tiles:
                    break
            for lane in range(wave.n_lanes - 1):
                for i in range(size):
                    job.total[i] += wave.totals[lane * size + i]
        finally:
            free(wave.totals)
        return self.check()

    cdef int cross_into(self, const double* weights, double* out) except -1 nogil:
        cdef Py_ssize_t m = self.n_columns
        cdef Product product = Product(weights, NULL, 1, m, self.n_rows)
        cdef Scan job = Scan(visit_cross, &product, m * (m + 16.0), m + 1, m * m, out)
        self.scan(&job)
        mirror(out, m, m, out, m)
        return 0

    def cross(self, weights):
        """Return Φ' diag(weights) Φ, for weights of at least zero."""
        weights = operand_of(weights, self.n_rows)
        result = np.empty((self.n_columns, self.n_columns))
        cdef const double* operand = doubles_of(weights)
        cdef double* out = doubles_of(result)
        with nogil:
            self.cross_into(operand, out)
        return result

    def combine(self, coefficients):
        """Return Φc for a vector c, or for each row of a matrix."""
        coefficients = operand_of(coefficients, self.n_columns)
        cdef Py_ssize_t k = len(coefficients) if coefficients.ndim == 2 else 1
        result = np.empty(coefficients.shape[:coefficients.ndim - 1] + (self.n_rows,))
        cdef Product product = Product(
            doubles_of(coefficients), doubles_of(result), k, self.n_columns, self.n_rows)
        cdef Scan job = Scan(visit_combine, &product, (2.0 * k + 6) * self.n_columns, 0, 0, NULL)
        with nogil:
            self.scan(&job)
        return result

    def correlate(self, values):
        """Return Φ'v for a vector v, or for each row of a matrix."""
        values = operand_of(values, self.n_rows)
        cdef Py_ssize_t k = len(values) if values.ndim == 2 else 1, m = self.n_columns
        result = np.empty(values.shape[:values.ndim - 1] + (m,))
        cdef Product product = Product(doubles_of(values), NULL, k, m, self.n_rows)
        cdef Scan job = Scan(
            visit_correlate, &product, (2.0 * k + 6) * m, 0, k * m, doubles_of(result))
        with nogil:
            self.scan(&job)
        return result

    def moments(self, coefficients, roots, columns):
        """Return `combine(coefficients)`, and each row's |root φ[chosen]|², in one pass.

        `roots` and `columns` are lists, with an entry for each row of the second result.
        """
        coefficients = operand_of(coefficients, self.n_columns)
        cdef Py_ssize_t n_forms = len(roots), n_entries = 0, tallest = 0, k
        shapes = np.empty(2 * n_forms, np.intp)
        cdef Py_ssize_t* heights = <Py_ssize_t*>indices_of(shapes)
        cdef Py_ssize_t* widths = heights + n_forms
        for k in range(n_forms):
            heights[k], widths[k] = roots[k].shape
            if not widths[k] == len(columns[k]) <= self.n_columns:
                raise ValueError("the roots do not match their columns")
            n_entries, tallest = n_entries + heights[k] * widths[k], max(tallest, heights[k])
        chosen, packed = end_to_end(columns, np.intp), end_to_end(roots, np.float64)
        require_indices(chosen, self.n_columns)
        means = np.empty((len(coefficients), self.n_rows))
        squares = np.zeros((len(roots), self.n_rows))
        cdef Forms forms = Forms(
            Product(doubles_of(coefficients), doubles_of(means), len(means), self.n_columns,
                    self.n_rows),
            indices_of(chosen), widths, heights, doubles_of(packed),
            doubles_of(squares), len(roots))
        cdef Scan job = Scan(
            visit_moments, &forms, 2.0 * (n_entries + coefficients.size) + 8 * chosen.size,
            self.n_columns + tallest, 0, NULL)
        with nogil:
            self.scan(&job)
        return means, squares

    def squared_norms(self, root):
        """Return each row's |root φ|²."""
        return self.moments(root[:0], [root], [np.arange(self.n_columns)])[1][0]

    def to_array(self):
        """Return the transpose of Φ."""
        return self.write(np.empty((self.n_columns, self.n_rows)))

    def write(self, result):
        """Fill a C-ordered float array with the transpose of Φ, and return it."""
        if result.shape != (self.n_columns, self.n_rows) or not result.flags.c_contiguous:
            raise ValueError("the array does not match the design")
        cdef View view = view_of(result)
        cdef Product product = Product(NULL, <void*>view.data, 0, self.n_columns, self.n_rows)
        cdef Scan job = Scan(visit_copy64, &product, 16.0 * self.n_columns, 0, 0, NULL)
        if view.single:
            job.visit = visit_copy32
        with nogil:
            self.scan(&job)
        return result


def require_indices(indices, Py_ssize_t size):
    """Return how many items `indices` picks out of `size`; None picks them all."""
    if indices is None:
        return size
    indices = as_indices(indices)
    cdef const Py_ssize_t* chosen = indices_of(indices)
    cdef Py_ssize_t i
    for i in range(len(indices)):
        if not 0 <= chosen[i] < size:
            raise IndexError(f"index {chosen[i]} is not between 0 and {size - 1}")
    return len(indices)


cdef class StoredDesign(Design):
    """Chosen columns and rows of Φ, from an array that holds its transpose."""

    cdef object owners
    cdef View view
    cdef const Py_ssize_t* columns
    cdef const Py_ssize_t* rows
    cdef bint contiguous

    def __init__(self, matrix, columns=None, rows=None):
        matrix, columns, rows = aligned(matrix), as_indices(columns), as_indices(rows)
        self.owners = matrix, columns, rows
        self.view, self.columns, self.rows = view_of(matrix), indices_of(columns), indices_of(rows)
        self.shape(require_indices(columns, matrix.shape[0]),
                   require_indices(rows, matrix.shape[1]))
        self.contiguous = rows is None and not self.view.single and self.view.column_step == 8
        if not (self.contiguous and columns is None and self.view.row_step >= 8 * self.n_rows):
            self.scratch_size = self.n_columns * self.tile_rows
            self.entry_flops = 8 if self.contiguous else 30

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        cdef Py_ssize_t i, j, band, column, start = tile.start, count = tile.count
        cdef View view = self.view
        cdef const Py_ssize_t* rows = self.rows
        if self.n_columns and not self.scratch_size:
            tile.data, tile.stride = <const double*>view.data + start, view.row_step // 8
            return 0
        tile.data, tile.stride = scratch, count
        if self.contiguous:
            for j in range(self.n_columns):
                memcpy(scratch + j * count,
                       view.data + pick(self.columns, j) * view.row_step + 8 * start, 8 * count)
            return 0
        # Bands keep the cache lines of a transposed array alive from one column to the next.
        for band in range(0, count, 64):
            for j in range(self.n_columns):
                column = pick(self.columns, j)
                for i in range(band, min(band + 64, count)):
                    scratch[j * count + i] = entry(&view, column, pick(rows, start + i))
        return 0


cdef class CallbackDesign(Design):
    """Φ from a Python function, which maps a slice of rows to a (columns, rows) array."""

    cdef object function

    def __init__(self, function, Py_ssize_t n_columns, Py_ssize_t n_rows):
        self.function = function
        self.shape(n_columns, n_rows)
        # Large tiles spread the cost of the call.
        self.tile_rows = max(1, min(n_rows, max(64, 131072 // max(1, n_columns))))
        self.scratch_size = n_columns * self.tile_rows
        self.entry_flops = -1

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        tile.data, tile.stride = scratch, tile.count
        if self.n_columns:
            with gil:
                np.asarray(<double[:self.n_columns, :tile.count]>scratch)[...] = self.function(
                    slice(tile.start, tile.start + tile.count))
        return 0


cdef class AffineDesign(Design):
    """Another design's columns as (φ - shift) × scale, after a column of ones if asked.

    `flush` is for results of about unit size. It rounds them to multiples of 2⁻⁶¹, so that
    products of a narrow kernel's tails are never denormal, which is slow.
    """

    cdef Design inner
    cdef object owners
    cdef const double* shift
    cdef const double* scale
    cdef bint ones
    cdef double pad

    def __init__(self, Design inner not None, shift, scale, bint ones, bint flush):
        self.inner, self.ones, self.pad = inner, ones, 2.0 ** -8 if flush else 0
        shift, scale = operand_of(shift, inner.n_columns), operand_of(scale, inner.n_columns)
        self.owners, self.shift, self.scale = (shift, scale), doubles_of(shift), doubles_of(scale)
        self.shape(inner.n_columns + ones, inner.n_rows)
        self.tile_rows = inner.tile_rows
        self.scratch_size = self.tile_rows + max(
            inner.scratch_size, inner.n_columns * self.tile_rows)
        self.entry_flops = -1 if inner.entry_flops < 0 else inner.entry_flops + 8

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        cdef Py_ssize_t i, j, count = tile.count
        cdef double shift, scale, pad = self.pad
        cdef const double* source
        cdef double* target
        self.inner.read(tile, scratch + count)
        for j in range(self.inner.n_columns):
            source, target = tile.data + j * tile.stride, scratch + (j + 1) * count
            shift, scale = self.shift[j], self.scale[j]
            for i in range(count):
                target[i] = ((source[i] - shift) * scale + pad) - pad
        for i in range(count):
            scratch[i] = 1
        tile.data, tile.stride = scratch + (0 if self.ones else count), count
        return 0

    cdef int check(self) except -1 nogil:
        return self.inner.check()
