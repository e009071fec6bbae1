from libc.stdint cimport int16_t, int32_t, uint8_t, uint64_t

from palate._ext.gate cimport Gate
from palate._ext.layout cimport ARMS, Deck
from palate._ext.rules cimport Rules
from palate._ext.viewer cimport Viewer

cdef enum:
    HANDS = 2

# One request's view of a deck.
cdef struct Hand:
    const Deck *deck  # NULL when no slot of the page draws from it
    int source
    Py_ssize_t after, every  # which of the scroll's slots it fills
    Py_ssize_t count
    Py_ssize_t first  # the place of its first arm, behind the candidates
    bint weighed
    int32_t found[ARMS]  # each arm's row, or 0 if it has none
    int32_t rows[ARMS]  # the same, but -1 once an arm may not be shown
    int16_t leans[ARMS]


cdef class Explorer:
    cdef Viewer viewer
    cdef int32_t[::1] rows
    cdef uint8_t[::1] sources
    cdef int32_t[::1] anchors
    cdef const uint8_t[::1] decks
    cdef const Deck *trending
    cdef Hand hands[HANDS]
    cdef Py_ssize_t slot
    cdef bint exclusive

    cdef void _take(self, Hand *hand, const Deck *deck, int source, Py_ssize_t after,
                    Py_ssize_t every, Py_ssize_t size) noexcept
    cdef void admit(self, const Gate *gate) noexcept nogil
    cdef bint is_dealt(self) noexcept nogil
    cdef bint reserves(self, Py_ssize_t slot) noexcept nogil
    cdef void close(self, int32_t row) noexcept nogil
    cdef Py_ssize_t draw(self, Py_ssize_t slot, const float *scores, Rules rules, uint64_t *state,
                         float *propensity) noexcept nogil
    cdef void _weigh(self, Hand *hand, const float *scores) noexcept nogil
    cdef void _affinities(self, const Hand *hand, float *out) noexcept nogil
