from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from palate._ext.layout cimport (
    CUE_KINDS, MEDOIDS, NEIGHBOURS, PICKS, RELATION_BITS, TRAITS, Entry, Learned, Link, Tastes,
)
from palate._ext.tables cimport Tables

cdef enum:
    MAX_LIKED = 256
    MAX_DISLIKED = 20
    SHORT_TERM = 5  # the latest items, which are the short-term tastes
    RECENT = 30  # the latest items, whose co-visits count
    ANCHORS = SHORT_TERM + MEDOIDS
    THUMBS_READ = 4  # of each kind
    SEARCHES_READ = 12

# Something that the user did, with the items that it leads to.
cdef struct Cue:
    const Link *links
    Py_ssize_t length
    float weight
    int32_t anchor


cdef class Viewer:
    cdef readonly Tables tables
    cdef const uint32_t[::1] action_codes
    cdef const float[::1] action_weights
    cdef const float[::1] action_scales
    # One for each row, for any kernel's bookkeeping. All zero between kernels.
    cdef uint16_t[::1] marks
    cdef int32_t[::1] entry_rows
    cdef float[::1] entry_weights

    # Distinct items, latest first.
    cdef int32_t liked[MAX_LIKED]
    cdef float weights[MAX_LIKED]
    cdef float emphasis[MAX_LIKED]  # by weight and by recency
    cdef float repeats[MAX_LIKED]
    cdef int64_t times[MAX_LIKED]
    cdef readonly Py_ssize_t liked_count
    cdef int32_t disliked[MAX_DISLIKED]
    cdef Py_ssize_t disliked_count
    cdef int32_t praised[THUMBS_READ]
    cdef Py_ssize_t praised_count
    cdef Cue cues[CUE_KINDS][SEARCHES_READ]
    cdef Py_ssize_t cue_counts[CUE_KINDS]
    cdef int32_t[::1] engaged
    cdef Py_ssize_t history_length
    # Blocked rows are never shown. Held ones, latest first, only when nothing else is left.
    cdef int32_t[::1] blocked
    cdef Py_ssize_t blocked_count
    cdef int32_t[::1] held
    cdef Py_ssize_t held_count

    # A hash table of authors, each with its relation in the low bits.
    cdef int64_t[::1] relations
    cdef uint64_t relation_mask
    cdef bint bans
    cdef int64_t[::1] followed
    cdef Py_ssize_t followed_count
    cdef uint64_t[::1] next_posts

    cdef Tastes tastes
    cdef int32_t picks[PICKS]
    cdef Py_ssize_t pick_count
    cdef Learned learned
    cdef bint has_learned
    cdef float traits[TRAITS]
    # The short-term tastes and then the medoids, or -1; and the neighbours of each, plus one.
    cdef int32_t anchors[ANCHORS]
    cdef int32_t neighbours[ANCHORS][NEIGHBOURS]
    cdef readonly Py_ssize_t anchor_count

    cdef void _read_history(self, const Entry *entries, Py_ssize_t count,
                            int64_t engaged_since) noexcept nogil
    cdef void _weigh(self, const Entry *entries, Py_ssize_t count) noexcept nogil
    cdef void _read_seen(self, const Entry *entries, Py_ssize_t count) noexcept nogil
    cdef void _find(self, const int64_t *keys, Py_ssize_t stride, Py_ssize_t count,
                    int32_t *rows) noexcept nogil
    cdef void _cue(self, int kind, int64_t key, float weight, int32_t anchor) noexcept nogil
    cdef void _note(self, int64_t relation) noexcept nogil
    cdef Py_ssize_t find_posts(self) noexcept nogil
    cdef uint64_t post_key(self, int32_t post) noexcept nogil


cdef inline float recency(Py_ssize_t place) noexcept nogil:
    return <float>1 / (1 + <float>0.4 * place)


cdef inline Py_ssize_t link_limit(Py_ssize_t place) noexcept nogil:
    """How far down its co-visits to read."""
    return 200 if place < 2 else 128 if place < SHORT_TERM else 48


cdef inline int relation_to(Viewer viewer, int64_t author) noexcept nogil:
    """0, FOLLOWS, or something greater for an author whose posts may not be shown."""
    cdef uint64_t at = <uint64_t>author >> 4 & viewer.relation_mask
    while viewer.relations[at] and viewer.relations[at] & ~RELATION_BITS != author:
        at = (at + 1) & viewer.relation_mask
    return viewer.relations[at] & RELATION_BITS
