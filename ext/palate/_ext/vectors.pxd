# Arithmetic on byte vectors.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int8_t, int32_t

from palate._ext.layout cimport DIMENSIONS, Vector

cdef extern from "vectors.h" nogil:
    ctypedef void wide_void "WIDE_VOID"
    void dots(const int8_t *base, size_t stride, const int32_t *rows, Py_ssize_t count,
              const int8_t *query, float *out)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *address)


cdef inline void add_scaled(float *total, const int8_t *values, float scale) noexcept nogil:
    cdef int d
    for d in range(DIMENSIONS):
        total[d] += scale * values[d]


cdef inline float quantise(const float *values, int8_t *out) noexcept nogil:
    """Round to bytes, and return the scale that makes them a unit vector, or 0."""
    cdef float largest = 0, step
    cdef int d, squares = 0
    for d in range(DIMENSIONS):
        largest = max(largest, fabsf(values[d]))
    step = 127 / largest if largest > 1e-30 else 0
    for d in range(DIMENSIONS):
        out[d] = <int>(values[d] * step + <float>128.5) - 128
        squares += out[d] * out[d]
    return 1 / sqrtf(squares) if squares else 0


cdef inline void set_direction(Vector *vector, const float *values) noexcept nogil:
    vector.scale = quantise(values, vector.values)
