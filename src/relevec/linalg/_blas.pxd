# Row-major BLAS for both float types. This is the one place that narrows to the BLAS
# integer; callers have checked every axis with `require_blas_size`.

from cython cimport floating
from libc.math cimport fabs
from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack
from scipy.linalg.cython_blas cimport blas_int


cdef inline void gemv(bint transpose, Py_ssize_t rows, Py_ssize_t columns, floating alpha,
                      const floating* a, Py_ssize_t lda, const floating* x, Py_ssize_t x_step,
                      floating beta, floating* y) noexcept nogil:
    """y = alpha op(a) x + beta y, for a of shape (rows, columns), neither of them zero."""
    cdef blas_int m = <blas_int>columns, n = <blas_int>rows, ld = <blas_int>lda
    cdef blas_int step = <blas_int>x_step, one = 1
    cdef char op = b"N" if transpose else b"T"
    if floating is double:
        blas.dgemv(&op, &m, &n, &alpha, <double*>a, &ld, <double*>x, &step, &beta, y, &one)
    else:
        blas.sgemv(&op, &m, &n, &alpha, <float*>a, &ld, <float*>x, &step, &beta, y, &one)


cdef inline void gemm(bint transpose_a, bint transpose_b, Py_ssize_t rows, Py_ssize_t columns,
                      Py_ssize_t inner, floating alpha, const floating* a, Py_ssize_t lda,
                      const floating* b, Py_ssize_t ldb, floating beta, floating* c,
                      Py_ssize_t ldc) noexcept nogil:
    """c = alpha op(a) op(b) + beta c, for c of shape (rows, columns)."""
    cdef blas_int m = <blas_int>columns, n = <blas_int>rows, k = <blas_int>inner
    cdef blas_int la = <blas_int>max(lda, 1), lb = <blas_int>max(ldb, 1)
    cdef blas_int lc = <blas_int>max(ldc, 1)
    cdef char op_a = b"T" if transpose_a else b"N"
    cdef char op_b = b"T" if transpose_b else b"N"
    if rows == 0 or columns == 0:
        return
    # With a single row or column, GEMM's packing costs more than the product.
    if inner and rows == 1:
        gemv(not transpose_b, columns if transpose_b else inner,
             inner if transpose_b else columns, alpha, b, lb, a, la if transpose_a else 1, beta, c)
    elif inner and columns == 1 and ldc == 1 and not transpose_a:
        gemv(False, rows, inner, alpha, a, la, b, 1 if transpose_b else lb, beta, c)
    elif floating is double:
        blas.dgemm(&op_b, &op_a, &m, &n, &k, &alpha, <double*>b, &lb, <double*>a, &la, &beta,
                   c, &lc)
    else:
        blas.sgemm(&op_b, &op_a, &m, &n, &k, &alpha, <float*>b, &lb, <float*>a, &la, &beta,
                   c, &lc)


cdef inline void syrk(bint transpose, Py_ssize_t size, Py_ssize_t inner, floating alpha,
                      const floating* a, Py_ssize_t lda, floating beta, floating* c,
                      Py_ssize_t ldc) noexcept nogil:
    """The upper triangle of c = alpha op(a) op(a)' + beta c."""
    cdef blas_int n = <blas_int>size, k = <blas_int>inner
    cdef blas_int la = <blas_int>max(lda, 1), lc = <blas_int>max(ldc, 1)
    cdef char op = b"N" if transpose else b"T"
    if floating is double:
        blas.dsyrk(b"L", &op, &n, &k, &alpha, <double*>a, &la, &beta, c, &lc)
    else:
        blas.ssyrk(b"L", &op, &n, &k, &alpha, <float*>a, &la, &beta, c, &lc)


cdef inline floating dot(Py_ssize_t size, const floating* x, const floating* y) noexcept nogil:
    # Four running sums, which the compiler may keep in one vector.
    cdef Py_ssize_t i
    cdef floating a = 0, b = 0, c = 0, d = 0
    for i in range(0, size - 3, 4):
        a, b = a + x[i] * y[i], b + x[i + 1] * y[i + 1]
        c, d = c + x[i + 2] * y[i + 2], d + x[i + 3] * y[i + 3]
    for i in range(size - size % 4, size):
        a += x[i] * y[i]
    return (a + b) + (c + d)


cdef inline Py_ssize_t largest_magnitude(Py_ssize_t size, const double* x) noexcept nogil:
    """The first position of the largest |x|."""
    cdef blas_int n = <blas_int>size, one = 1
    return max(blas.idamax(&n, <double*>x, &one), 1) - 1


cdef inline double sum_magnitudes(Py_ssize_t size, const double* x) noexcept nogil:
    # Not dasum, whose rounding depends on where in memory x lies.
    cdef Py_ssize_t i
    cdef double a = 0, b = 0, c = 0, d = 0
    for i in range(0, size - 3, 4):
        a, b, c, d = a + fabs(x[i]), b + fabs(x[i + 1]), c + fabs(x[i + 2]), d + fabs(x[i + 3])
    for i in range(size - size % 4, size):
        a += fabs(x[i])
    return (a + b) + (c + d)


cdef inline bint cholesky(Py_ssize_t size, double* a, Py_ssize_t lda) noexcept nogil:
    """Overwrite a's upper triangle with U, where a = U'U; False if a is not definite."""
    cdef blas_int n = <blas_int>size, ld = <blas_int>max(lda, 1), info = 0
    lapack.dpotrf(b"L", &n, a, &ld, &info)
    return info == 0


cdef inline void solve_triangular(bint transpose, Py_ssize_t size, const double* u,
                                  Py_ssize_t ldu, Py_ssize_t count, double* x,
                                  Py_ssize_t ldx) noexcept nogil:
    """Replace each of the `count` rows of x by op(U)⁻¹ times it."""
    cdef blas_int n = <blas_int>size, k = <blas_int>count
    cdef blas_int lu = <blas_int>max(ldu, 1), lx = <blas_int>max(ldx, 1), one = 1
    cdef char op = b"N" if transpose else b"T"
    cdef double unit = 1
    if count == 1:
        blas.dtrsv(b"L", &op, b"N", &n, <double*>u, &lu, x, &one)
    else:
        blas.dtrsm(b"L", b"L", &op, b"N", &n, &k, &unit, <double*>u, &lu, x, &lx)


cdef inline void solve_columns(Py_ssize_t size, const double* u, Py_ssize_t count, double* x,
                               Py_ssize_t stride) noexcept nogil:
    """Replace each of the `count` columns of x by U⁻ᵀ times it. Both have this row stride."""
    cdef blas_int n = <blas_int>size, k = <blas_int>count, ld = <blas_int>stride
    cdef double unit = 1
    blas.dtrsm(b"R", b"L", b"T", b"N", &k, &n, &unit, <double*>u, &ld, x, &ld)
