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
    cdef int invert(self, double* root, double* diagonal) except -1 nogil
