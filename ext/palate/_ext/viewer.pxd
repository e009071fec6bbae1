from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

from palate._ext.layout cimport MEDOIDS, NEIGHBOURS, PICKS, TRAITS, Entry, Tastes
from palate._ext.tables cimport Tables

cdef enum:
    MAX_LIKED = 256
    MAX_DISLIKED = 20
    SHORT_TERM = 5  # the latest items, which are the short-term tastes
    RECENT = 30  # the latest items, whose co-visits count
    ANCHORS = SHORT_TERM + MEDOIDS


cdef class Viewer:
    cdef readonly Tables tables
    cdef uint32_t[::1] action_codes
    cdef float[::1] action_weights
    # One for each row, for any kernel's bookkeeping. All zero between kernels.
    cdef uint16_t[::1] marks

    # Distinct items, latest first.
    cdef int32_t liked[MAX_LIKED]
    cdef float weights[MAX_LIKED]
    cdef int64_t times[MAX_LIKED]
    cdef readonly Py_ssize_t liked_count
    cdef int32_t disliked[MAX_DISLIKED]
    cdef Py_ssize_t disliked_count
    cdef Py_ssize_t history_length
    cdef int32_t[::1] blocked
    cdef Py_ssize_t blocked_count

    cdef Tastes tastes
    cdef int32_t picks[PICKS]
    cdef Py_ssize_t pick_count
    cdef float traits[TRAITS]
    # The short-term tastes and then the medoids, or -1; and the neighbours of each, plus one.
    cdef int32_t anchors[ANCHORS]
    cdef int32_t neighbours[ANCHORS][NEIGHBOURS]
    cdef readonly Py_ssize_t anchor_count

    cdef void _read_history(self, const Entry *entries, Py_ssize_t count) noexcept nogil
    cdef void _block(self, int64_t key) noexcept nogil


cdef inline float recency(Py_ssize_t place) noexcept nogil:
    """How much the item at a place in the liked list counts."""
    return <float>1 / (1 + <float>0.4 * place)


cdef inline Py_ssize_t link_limit(Py_ssize_t place) noexcept nogil:
    """How far down its co-visits to read."""
    return 200 if place < 2 else 128 if place < SHORT_TERM else 48
