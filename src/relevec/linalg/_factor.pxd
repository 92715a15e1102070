cdef struct Vectors:
    # For a factor of order n: the n unit vectors times `unit`, and then for each of the next
    # `n_others` of `places`, that row of `matrix` at the first n. NULL places are 0 to n − 1.
    double unit
    Py_ssize_t n_others, stride
    const double* matrix
    const Py_ssize_t* places
    double* out  # column places[j] gets the image of vector j; or if this is NULL,
    double* squares  # just its squared length


cdef class Factor:
    cdef Py_ssize_t n
    cdef object buffers
    cdef double* upper
    cdef double* scale
    cdef double* work
    cdef Py_ssize_t* perm
    cdef readonly double log_determinant

    cdef void load(self, const double* matrix, Py_ssize_t stride, const Py_ssize_t* chosen,
                   const double* diagonal) noexcept nogil
    cdef int update(self, const double* matrix, Py_ssize_t stride, const Py_ssize_t* chosen,
                    const double* diagonal) except -1 nogil
    cdef void solve_in_place(self, double* x) noexcept nogil
    cdef int whiten(self, Vectors vectors) except -1 nogil
