# Read chosen rows of a float32 or float64 matrix with any strides, in place.

from cython cimport floating


cdef struct View:
    const char* data
    bint single  # float32
    Py_ssize_t row_step, column_step  # in bytes


cdef inline object aligned(array):
    """An array that came from another process may start at any byte of the message."""
    return array if array.flags.aligned else array.copy("K")


cdef inline View view_of(matrix) except *:
    """The caller keeps `matrix`, an aligned 2-D array, alive."""
    cdef const double[:, :] wide
    cdef const float[:, :] narrow
    if matrix.size == 0:
        return View(NULL, False, 0, 0)
    if matrix.itemsize == 4:
        narrow = matrix
        return View(<const char*>&narrow[0, 0], True, narrow.strides[0], narrow.strides[1])
    wide = matrix
    return View(<const char*>&wide[0, 0], False, wide.strides[0], wide.strides[1])


cdef inline double entry(const View* view, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef const char* address = view.data + row * view.row_step + column * view.column_step
    return (<const float*>address)[0] if view.single else (<const double*>address)[0]


cdef inline object as_indices(indices):
    """None, or any array of integers as contiguous intp."""
    if indices is None:
        return None
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    return indices.astype("intp", order="C", copy=not indices.flags.aligned)


cdef inline const Py_ssize_t* indices_of(indices) except? NULL:
    """NULL for None, which stands for 0, 1, 2... The caller keeps `as_indices`' result alive."""
    cdef const Py_ssize_t[::1] view = indices
    if indices is None or view.shape[0] == 0:
        return NULL
    return &view[0]


cdef inline double* doubles_of(array) except? NULL:
    """NULL for None or no entries. The caller keeps `array`, which is C-ordered, alive."""
    if array is None or array.size == 0:
        return NULL
    if not array.flags.c_contiguous:
        raise ValueError("compiled code was given an array that is not C-ordered")
    cdef const double[::1] view = array.reshape(-1)
    return <double*>&view[0]


cdef inline Py_ssize_t pick(const Py_ssize_t* indices, Py_ssize_t position) noexcept nogil:
    return position if indices == NULL else indices[position]


cdef inline void mirror(const floating* source, Py_ssize_t rows, Py_ssize_t columns,
                        floating* target, Py_ssize_t stride) noexcept nogil:
    """Write the transpose of source. If they coincide, copy its upper triangle down."""
    cdef Py_ssize_t band, i, j, stop
    for band in range(0, rows, 32):
        for j in range(columns):
            stop = min(band + 32, j if source == target else rows)
            for i in range(band, stop):
                target[j * stride + i] = source[i * stride + j]
