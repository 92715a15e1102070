# Branch-free exp and log, which the compiler vectorises wherever they are inlined.
#
# exp(x) = 2^k (1 + tail), where k = round(x / ln 2) and the tail is the Taylor series of
# expm1 at r = x - k ln 2. As |r| <= ln(2) / 2, 12 terms reach double precision and 7 single.

from cython cimport floating
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline floating exp_parts(floating x, floating* power) noexcept nogil:
    """Return the tail and set power = 2^k, for x <= 0. Below the normal range, power is 0."""
    cdef floating shifted, k, r, square, series, lowest
    cdef uint64_t wide
    cdef uint32_t narrow
    # Adding 1.5 × 2^(mantissa bits) rounds to an integer, which the low bits then hold.
    # ln 2 comes in two parts, the first short enough for an exact product with k.
    if floating is double:
        lowest = -708.0
        r = lowest if x < lowest else x
        shifted = r * 1.4426950408889634 + 6755399441055744.0
        k = shifted - 6755399441055744.0
        r = (r - k * 0.6931471803691238) - k * 1.9082149292705877e-10
        memcpy(&wide, &shifted, 8)
        wide = (wide + 1023) << 52
        memcpy(power, &wide, 8)
        square = r * r
        series = ((1.0 / 5040 + r * (1.0 / 40320)) + square * (1.0 / 362880 + r * (1.0 / 3628800))
                  + square * square * (1.0 / 39916800 + r * (1.0 / 479001600)))
    else:
        lowest = -87.0
        r = lowest if x < lowest else x
        shifted = r * <float>1.4426950408889634 + <float>12582912.0
        k = shifted - <float>12582912.0
        r = (r - k * <float>0.693359375) + k * <float>2.1219444005469057e-4
        memcpy(&narrow, &shifted, 4)
        narrow = (narrow + 127) << 23
        memcpy(power, &narrow, 4)
        series = <float>(1.0 / 5040)
    power[0] = 0 if x < lowest else power[0]
    # Terms are paired, as in Estrin's scheme, since one long chain leaves the CPU waiting.
    square = r * r
    series = (<floating>(1.0 / 6) + r * <floating>(1.0 / 24)
              + square * (<floating>(1.0 / 120) + r * <floating>(1.0 / 720))
              + square * square * series)
    return r + square * (<floating>0.5 + r * series)


cdef inline floating exp_nonpositive(floating x) noexcept nogil:
    cdef floating power = 0
    cdef floating tail = exp_parts(x, &power)
    return power + power * tail


cdef inline floating expm1_nonpositive(floating x) noexcept nogil:
    cdef floating power = 0
    cdef floating tail = exp_parts(x, &power)
    return (power - <floating>1) + power * tail


cdef inline double log1p_unit(double x) noexcept nogil:
    """log(1 + x) on [0, 1], by the series of 2 atanh z with |z| <= 0.172."""
    cdef bint halve = x > 0.41421356237309503
    cdef double z = (x - 1 if halve else x) / (x + 3 if halve else x + 2)
    cdef double s = z * z
    cdef double series = 1.0 / 13 + s * (1.0 / 15 + s * (1.0 / 17 + s * (1.0 / 19)))
    series = 1.0 / 11 + s * series
    series = 1 + s * (1.0 / 3 + s * (1.0 / 5 + s * (1.0 / 7 + s * (1.0 / 9 + s * series))))
    return 2 * z * series + (0.6931471805599453 if halve else 0.0)
