# relevec's three routines for other Cython code:  from relevec.cython_api cimport gram
#
# Arrays are C-ordered float64, owned by the caller. Each function may be called with or
# without the GIL. It holds the GIL only to check its arguments, and raises what the Python
# function of the same name raises. n_threads = 0 means the default.

# out[i, j] = k(X[i], Y[j]), shape (n_x, n_y). With Y = NULL, X is used and n_y is ignored.
cdef int gram(const char* kernel, const double* X, Py_ssize_t n_x, const double* Y,
              Py_ssize_t n_y, Py_ssize_t n_features, double gamma, double degree, double coef0,
              double* out, int n_threads) except -1 nogil

# method is "gmw81" or "se99". A and L are (n, n), and may be the same array. Only A's lower
# triangle is read. delta = 0 means the default.
cdef int modified_cholesky(const char* method, const double* A, Py_ssize_t n, double delta,
                           double* L, Py_ssize_t* perm, double* e, int n_threads) except -1 nogil

# design is (n, m). weights holds the start and receives the mode. sample_weight, offset,
# covariance (m, m) and log_evidence may be NULL. Returns 1 if it converged, and 0 if not.
cdef int irls(const double* design, Py_ssize_t n, Py_ssize_t m, const double* y,
              const double* alpha, const double* sample_weight, const double* offset,
              double* weights, double* covariance, double* log_evidence,
              int n_threads) except -1 nogil
