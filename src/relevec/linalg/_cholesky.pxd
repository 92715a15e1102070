cdef enum Method:
    GMW81
    SE99

cdef int factorise(Method method, Py_ssize_t n, double* a, double delta, Py_ssize_t* perm,
                   double* e, double* work) except -1 nogil
cdef int factorise_definite(Py_ssize_t n, double* a) except -1 nogil
