# Arithmetic on one feature's values for all candidates.

from libc.math cimport INFINITY


cdef inline float *fill(float *out, Py_ssize_t count, float value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = value
    return out


cdef inline void minus(const float *values, float *out, Py_ssize_t count,
                       float amount) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = values[i] - amount


cdef inline float largest(const float *values, Py_ssize_t count) noexcept nogil:
    # Separate maxima, so that each comparison need not wait for the last.
    cdef float best[8]
    cdef Py_ssize_t i, lane
    fill(best, 8, -INFINITY)
    for i in range(count // 8):
        for lane in range(8):
            best[lane] = values[8 * i + lane] if values[8 * i + lane] > best[lane] else best[lane]
    for i in range(count // 8 * 8, count):
        best[0] = values[i] if values[i] > best[0] else best[0]
    for lane in range(8):
        best[0] = max(best[0], best[lane])
    return best[0]


cdef inline void over_best(const float *values, float *out, Py_ssize_t count) noexcept nogil:
    cdef float scale = 1 / max(largest(values, count), <float>1e-30)
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = values[i] * scale
