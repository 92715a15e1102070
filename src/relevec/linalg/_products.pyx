"""Products of a design with matrices of the model's size, one tile of rows at a time."""

import numpy as np

from libc.string cimport memset

from relevec.linalg._blas cimport gemm
from relevec.linalg._design cimport Design, Scan, Tile
from relevec.linalg._view cimport doubles_of

cdef enum:
    BAND = 32  # rows of a triangle in one product
    BLOCK = 64  # columns that are read twice, the second time from cache

cdef struct Symmetric:
    const double* vectors
    Py_ssize_t n_vectors, size

cdef struct Sandwich:
    const double* matrices
    const double* partner
    const double* scales
    double* blend
    double* forms
    Py_ssize_t n_matrices, n_columns, n_rows


cdef class WhitenedDesign(Design):
    """The design whose rows are `lower` φ, for a lower triangular matrix."""

    cdef Design inner
    cdef object owner
    cdef const double* lower

    def __init__(self, Design inner not None, lower):
        self.inner, self.owner = inner, np.ascontiguousarray(lower, np.float64)
        if self.owner.shape != (inner.n_columns, inner.n_columns):
            raise ValueError("the triangle does not match the design")
        self.lower = doubles_of(self.owner)
        self.shape(inner.n_columns, inner.n_rows)
        self.tile_rows = inner.tile_rows
        self.scratch_size = inner.scratch_size + self.n_columns * self.tile_rows
        self.entry_flops = -1 if inner.entry_flops < 0 else inner.entry_flops + self.n_columns

    cdef int read(self, Tile* tile, double* scratch) except -1 nogil:
        cdef Py_ssize_t top = 0, stop, m = self.n_columns, count = tile.count
        self.inner.read(tile, scratch + m * count)
        while top < m:
            stop = min(top + max(BAND, m // 8), m)
            gemm(False, False, stop - top, count, stop, 1.0, self.lower + top * m, m, tile.data,
                 tile.stride, 0.0, scratch + top * count, count)
            top = stop
        tile.data, tile.stride = scratch, count
        return 0

    cdef int check(self) except -1 nogil:
        return self.inner.check()


cdef void visit_sandwich(void* context, const Tile* tile, double* image,
                         double* total) noexcept nogil:
    cdef Sandwich* job = <Sandwich*>context
    cdef Py_ssize_t i, j, k, m = job.n_columns, n = job.n_rows, count = tile.count
    cdef const double* scales
    cdef const double* partner
    cdef double* blend
    cdef double* forms
    cdef double* row
    for j in range(m):
        memset(job.blend + j * n + tile.start, 0, 8 * count)
    for k in range(job.n_matrices):
        gemm(False, False, m, count, m, 1.0, job.matrices + k * m * m, m, tile.data, tile.stride,
             0.0, image, count)
        scales, forms = job.scales + k * n + tile.start, job.forms + k * n + tile.start
        for j in range(m):
            row = image + j * count
            blend, partner = job.blend + j * n + tile.start, job.partner + j * n + tile.start
            for i in range(count):
                blend[i] += scales[i] * row[i]
            for i in range(count):
                forms[i] += partner[i] * row[i]


def sandwich(Design design not None, matrices, partner, scales, blend):
    """For each row φ, write Σ_k scales[k] A_k φ to `blend`, and return each partner' A_k φ.

    `partner` and `blend` have the shape of the design's transpose.
    """
    cdef Py_ssize_t k = len(matrices), m = design.n_columns, n = design.n_rows
    if not (matrices.shape == (k, m, m) and partner.shape == blend.shape == (m, n)
            and scales.shape == (k, n)):
        raise ValueError("the operands do not match the design")
    forms = np.zeros((k, n))
    cdef Sandwich operands = Sandwich(doubles_of(matrices), doubles_of(partner),
                                      doubles_of(scales), doubles_of(blend), doubles_of(forms),
                                      k, m, n)
    cdef Scan job = Scan(visit_sandwich, &operands, k * m * (2.0 * m + 16), m, 0, NULL)
    with nogil:
        design.scan(&job)
    return forms


cdef void visit_symmetric(void* context, const Tile* tile, double* scratch,
                          double* total) noexcept nogil:
    cdef Symmetric* job = <Symmetric*>context
    cdef Py_ssize_t k = job.n_vectors, n = job.size, start = tile.start, count = tile.count
    cdef Py_ssize_t top = 0, height
    cdef const double* block
    while top < start + count:
        height = min(BLOCK, start - top) if top < start else count
        block = tile.data + top * tile.stride
        gemm(False, False, k, count, height, 1.0, job.vectors + top, n, block, tile.stride, 1.0,
             total + start, n)
        if top < start:
            gemm(False, True, k, height, count, 1.0, job.vectors + start, n, block, tile.stride,
                 1.0, total + top, n)
        top += height


def symmetric_product(Design design not None, vectors):
    """Return `design.combine(vectors)` for a symmetric design, of which half is read."""
    vectors = np.ascontiguousarray(vectors, np.float64)
    cdef Py_ssize_t k = len(vectors), n = design.n_rows
    if not vectors.shape == (k, n) == (k, design.n_columns):
        raise ValueError("the vectors do not match the design")
    result = np.empty((k, n))
    cdef Symmetric operands = Symmetric(doubles_of(vectors), k, n)
    cdef Scan job = Scan(visit_symmetric, &operands, (2.0 * k + 6) * n, 0, k * n,
                         doubles_of(result))
    with nogil:
        design.scan(&job)
    return result
