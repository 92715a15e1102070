# Read chosen rows of a float32 or float64 matrix with any strides, in place.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating


cdef struct View:
    const char* data
    bint single  # float32
    Py_ssize_t row_step, column_step  # in bytes


cdef inline object aligned(array):
    """An array that came from another process may start at any byte of the message."""
    return array if array.flags.aligned else array.copy("K")


cdef inline View layout_of(array) except *:
    """The steps are those of the first and last axes.

    A typed memoryview is slower to make, which shows in a prediction for one row.
    """
    cdef Py_buffer buffer
    cdef View view = View(NULL, False, 0, 0)
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    if buffer.len:
        view.data, view.single = <const char*>buffer.buf, buffer.itemsize == 4
        if buffer.ndim:
            view.row_step, view.column_step = buffer.strides[0], buffer.strides[buffer.ndim - 1]
    PyBuffer_Release(&buffer)
    return view


cdef inline View view_of(array) except *:
    """The caller keeps `array`, which is aligned, alive."""
    dtype = array.dtype
    if dtype.char not in ("d", "f") or not dtype.isnative:
        raise ValueError(f"compiled code was given an array of {dtype}")
    return layout_of(array)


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
    if indices is None:
        return NULL
    dtype = indices.dtype
    if not (dtype.kind == "i" and dtype.itemsize == sizeof(Py_ssize_t) and dtype.isnative
            and indices.ndim == 1 and indices.flags.c_contiguous):
        raise ValueError("compiled code was given indices that are not a vector of intp")
    return <const Py_ssize_t*>layout_of(indices).data


cdef inline double* doubles_of(array) except? NULL:
    """NULL for None or no entries. The caller keeps `array`, which is C-ordered, alive."""
    if array is None:
        return NULL
    cdef View view = view_of(array)
    if view.single or not array.flags.c_contiguous:
        raise ValueError("compiled code was given an array that is not C-ordered float64")
    return <double*>view.data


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
