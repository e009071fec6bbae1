from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from palate._ext.layout cimport Fact, Item, Link, Post, Slot, Standing, Totals


cdef class Tables:
    cdef list arrays
    cdef readonly Py_ssize_t capacity
    cdef Totals *totals
    cdef Item *items
    cdef uint32_t *until
    cdef Slot *slots
    cdef uint64_t slot_mask
    cdef char *label_bytes
    cdef int32_t *neighbours
    cdef int32_t *moved
    cdef int32_t *trending
    cdef Py_ssize_t trending_count
    cdef int32_t *fresh
    cdef Py_ssize_t fresh_count
    cdef Standing *standing
    cdef Fact *facts
    cdef Post *posts
    cdef Py_ssize_t post_capacity
    cdef Slot *authors
    cdef uint64_t author_mask
    cdef Link *links
    cdef int64_t *link_starts
    cdef Py_ssize_t linked_rows
    cdef Slot *cues
    cdef uint64_t cue_mask
    cdef Link *cue_links
    cdef float strengths[256]

    cdef void *_bind(self, array, dtype, Py_ssize_t least) except? NULL


cdef inline Slot *slot_of(Slot *slots, uint64_t mask, int64_t key) noexcept nogil:
    """The key's slot, or the empty one that it would take. Keys are hashes already."""
    cdef uint64_t at = <uint64_t>key & mask
    while slots[at].row_after and slots[at].key != key:
        at = (at + 1) & mask
    return slots + at


cdef inline int32_t row_of(Slot *slots, uint64_t mask, int64_t key) noexcept nogil:
    """The key's row, or -1."""
    cdef const Slot *slot = slot_of(slots, mask, key)
    cdef int32_t row = slot.row_after - 1
    return row if slot.key == key else -1  # the keeper may have filled the empty slot just now


cdef inline Py_ssize_t links_of(Tables tables, int32_t row, Py_ssize_t limit,
                                const Link **first) noexcept nogil:
    if row >= tables.linked_rows:
        return 0
    first[0] = tables.links + tables.link_starts[row]
    return min(limit, tables.link_starts[row + 1] - tables.link_starts[row])


cdef check_rows(Tables tables, const int32_t[::1] rows, Py_ssize_t count)
