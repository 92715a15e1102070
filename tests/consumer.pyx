import numpy as np

from relevec.cython_api cimport gram, irls, modified_cholesky


def run(const double[:, ::1] X, const double[::1] y, const char* kernel):
    cdef Py_ssize_t n = X.shape[0]
    cdef double[:, ::1] K = np.empty((n, n)), L = np.empty((n, n))
    cdef double[::1] e = np.empty(n), alpha = np.ones(n), weights = np.zeros(n)
    cdef Py_ssize_t[::1] perm = np.empty(n, np.intp)
    cdef double evidence = 0
    with nogil:
        gram(kernel, &X[0, 0], n, NULL, 0, X.shape[1], 0.5, 3, 0, &K[0, 0], 0)
        modified_cholesky(b"gmw81", &K[0, 0], n, 0, &L[0, 0], &perm[0], &e[0], 0)
        irls(&K[0, 0], n, n, &y[0], &alpha[0], NULL, NULL, &weights[0], NULL, &evidence, 0)
    return np.asarray(K), np.asarray(L), np.asarray(perm), np.asarray(weights), evidence
