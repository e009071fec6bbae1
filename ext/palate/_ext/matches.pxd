from libc.stdint cimport int8_t, int32_t, uint64_t

from palate._ext.tables cimport Tables

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t bits)


cdef class Pool:
    cdef int32_t[::1] rows
    cdef int8_t[:, ::1] vectors
    cdef float[::1] scales
    cdef Py_ssize_t count


cdef inline bint has_bit(const uint64_t *bits, int32_t row) noexcept nogil:
    return bits[row >> 6] >> (row & 63) & 1


cdef const uint64_t *bits_of(Tables tables, const uint64_t[::1] bits) except NULL
