cdef struct Tile:
    # Entry (column j, row start + i) of the design is data[j * stride + i].
    const double* data
    Py_ssize_t stride, start, count


cdef class Design:
    cdef readonly Py_ssize_t n_columns, n_rows
    cdef Py_ssize_t tile_rows  # the most rows in a tile
    cdef Py_ssize_t scratch_size  # doubles that `read` may use
    cdef double entry_flops  # the cost of one entry; negative if reading needs the GIL

    cdef int shape(self, Py_ssize_t n_columns, Py_ssize_t n_rows) except -1
    cdef int read(self, Tile* tile, double* scratch) except -1 nogil
    cdef int check(self) except -1 nogil
    cdef int scan(self, Scan* job) except -1 nogil
    cdef int cross_into(self, const double* weights, double* out) except -1 nogil


ctypedef void (*Visit)(void* context, const Tile* tile, double* scratch,
                       double* total) noexcept nogil

cdef struct Scan:
    # One pass over the rows: `visit` sees each tile once, and may add to a running total.
    Visit visit
    void* context
    double row_flops
    Py_ssize_t scratch_per_row
    Py_ssize_t total_size
    double* total
