"""Entry points for other Cython code. See cython_api.pxd."""

import numpy as np

import relevec

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory


cdef object array_at(const void* data, tuple shape, dtype=np.float64):
    if data == NULL:
        return None
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, PyMemoryView_FromMemory(<char*>data, size, PyBUF_WRITE))


cdef int gram(const char* kernel, const double* X, Py_ssize_t n_x, const double* Y,
              Py_ssize_t n_y, Py_ssize_t n_features, double gamma, double degree, double coef0,
              double* out, int n_threads) except -1 nogil:
    with gil:
        relevec.gram(
            array_at(X, (n_x, n_features)), array_at(Y, (n_y, n_features)),
            kernel=kernel.decode(), gamma=gamma, degree=degree, coef0=coef0,
            out=array_at(out, (n_x, n_y if Y else n_x)), n_threads=n_threads or None)
    return 0


cdef int modified_cholesky(const char* method, const double* A, Py_ssize_t n, double delta,
                           double* L, Py_ssize_t* perm, double* e, int n_threads) except -1 nogil:
    with gil:
        factor = relevec.modified_cholesky(
            array_at(A, (n, n)), method=method.decode(), delta=delta or None, triangle="lower",
            n_threads=n_threads or None)
        array_at(L, (n, n))[...] = factor.L
        array_at(perm, (n,), np.intp)[...] = factor.perm
        array_at(e, (n,))[...] = factor.e
    return 0


cdef int irls(const double* design, Py_ssize_t n, Py_ssize_t m, const double* y,
              const double* alpha, const double* sample_weight, const double* offset,
              double* weights, double* covariance, double* log_evidence,
              int n_threads) except -1 nogil:
    with gil:
        result = relevec.irls(
            array_at(design, (n, m)), array_at(y, (n,)), array_at(alpha, (m,)),
            sample_weight=array_at(sample_weight, (n,)), offset=array_at(offset, (n,)),
            start=array_at(weights, (m,)), n_threads=n_threads or None)
        array_at(weights, (m,))[...] = result.weights
        if covariance:
            array_at(covariance, (m, m))[...] = result.covariance
        if log_evidence:
            log_evidence[0] = result.log_evidence
        return result.converged
