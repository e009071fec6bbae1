from libc.stdint cimport int32_t, uint32_t, uint64_t

from palate._ext.layout cimport Item
from palate._ext.viewer cimport Viewer

cdef enum:
    MAX_SPACING = 20
    SEARCH_COST = 1  # a wish, where every greater cost is a breach

# Of the latest items placed, latest first.
cdef struct Trail:
    uint32_t authors[MAX_SPACING]
    uint64_t categories[MAX_SPACING]
    Py_ssize_t unsearched  # slots since an item from the search source


cdef class Rules:
    cdef Viewer viewer
    cdef const Item *items
    cdef const int32_t[::1] rows
    cdef Py_ssize_t count
    cdef uint32_t[::1] authors
    cdef float[::1] likeness, first_likeness, products
    cdef int author_spacing, category_spacing
    cdef float duplicate
    cdef Py_ssize_t search_every, search_first, search_end
    cdef Trail trail, first_trail
    cdef int breaches  # of the spacing

    cdef void rewind(self) noexcept nogil
    cdef int cost(self, Py_ssize_t place) noexcept nogil
    cdef void costs(self, int32_t *out, Py_ssize_t first, Py_ssize_t count) noexcept nogil
    cdef bint may_swap(self, Py_ssize_t place, Py_ssize_t other) noexcept nogil
    cdef void put(self, Py_ssize_t place) noexcept nogil
    cdef void _follow(self, const Item *item) noexcept nogil
    cdef void _compare(self, const Item *item) noexcept nogil
