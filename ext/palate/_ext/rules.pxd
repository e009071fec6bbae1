from libc.stdint cimport int32_t, int64_t, uint64_t

from palate._ext.layout cimport Item
from palate._ext.viewer cimport Viewer

cdef enum:
    MAX_SPACING = 20


cdef class Rules:
    cdef Viewer viewer
    cdef const Item *items
    cdef const int32_t[::1] rows
    cdef Py_ssize_t count
    cdef float[::1] likeness
    cdef float[::1] products
    cdef int author_spacing, category_spacing
    cdef float duplicate
    cdef Py_ssize_t slot, new_item_every
    # Of the latest items placed, latest first.
    cdef int64_t authors[MAX_SPACING]
    cdef uint64_t categories[MAX_SPACING]
    cdef readonly int breaches  # of the spacing

    cdef int cost(self, Py_ssize_t place) noexcept nogil
    cdef void put(self, Py_ssize_t place) noexcept nogil
    cdef void _follow(self, const Item *item) noexcept nogil
    cdef void _compare(self, const Item *item) noexcept nogil
