"""The catalogue's arrays as the kernels see them, with look-ups by key."""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from palate._ext cimport layout
from palate._ext.layout cimport (
    Deck, Fact, Item, Learned, Link, Post, Search, Slot, Standing, Tastes, Totals, Vector,
)
from palate._ext.vectors cimport prefetch, quantise

import numpy as np

cdef char _sample[65536]
ITEM = np.asarray(<Item[:1]><Item *>_sample).dtype
TOTALS = np.asarray(<Totals[:1]><Totals *>_sample).dtype
SLOT = np.asarray(<Slot[:1]><Slot *>_sample).dtype
LINK = np.asarray(<Link[:1]><Link *>_sample).dtype
DECK = np.asarray(<Deck[:1]><Deck *>_sample).dtype
STANDING = np.asarray(<Standing[:1]><Standing *>_sample).dtype
SEARCH = np.asarray(<Search[:1]><Search *>_sample).dtype
FACT = np.asarray(<Fact[:1]><Fact *>_sample).dtype
POST = np.asarray(<Post[:1]><Post *>_sample).dtype
TASTES = np.asarray(<Tastes[:1]><Tastes *>_sample).dtype
LEARNED = np.asarray(<Learned[:1]><Learned *>_sample).dtype
VECTOR = np.asarray(<Vector[:1]><Vector *>_sample).dtype
DIMENSIONS, TAGS, NUMBERS = layout.DIMENSIONS, layout.TAGS, layout.NUMBERS
NEIGHBOURS, TRAITS = layout.NEIGHBOURS, layout.TRAITS
FOLLOWS, FRIENDS, BLOCKS = layout.FOLLOWS, layout.FRIENDS, layout.BLOCKS
MUTES, BLOCKED_BY = layout.MUTES, layout.BLOCKED_BY
ARMS, DISCOVERY_DECK, DIFFERENT_DECK = layout.ARMS, layout.DISCOVERY_DECK, layout.DIFFERENT_DECK
TRENDING_DECK, NEWCOMERS_DECK = layout.TRENDING_DECK, layout.NEWCOMERS_DECK
SEARCHED, THUMB_UP, THUMB_DOWN = layout.SEARCHED, layout.THUMB_UP, layout.THUMB_DOWN
# What each code in a Link stands for: twelve steps to a doubling, up to 1.
STRENGTHS = np.append(0, np.exp2(np.arange(-254, 1) / 12)).astype(np.float32)


cdef class Tables:
    """Binds the arrays once, so that a request pays for no buffer look-ups."""

    def __init__(self, columns, link_starts=None, links=None, cues=None, cue_links=None):
        self.arrays = []
        self.capacity = len(columns.items)
        self.totals = <Totals *>self._bind(columns.totals, TOTALS, 1)
        self.items = <Item *>self._bind(columns.items, ITEM, 1)
        self.until = <uint32_t *>self._bind(columns.until, np.uint32, self.capacity)
        self.slots = <Slot *>self._bind(columns.slots, SLOT, self.capacity + 1)
        self.slot_mask = len(columns.slots) - 1
        self.authors = <Slot *>self._bind(columns.authors, SLOT, 2)
        self.author_mask = len(columns.authors) - 1
        self.facts = <Fact *>self._bind(columns.facts, FACT, 1)
        self.posts = <Post *>self._bind(columns.posts, POST, 1)
        self.post_capacity = len(columns.posts)
        if self.slot_mask & (self.slot_mask + 1) or self.author_mask & (self.author_mask + 1):
            raise ValueError("the number of slots must be a power of two")
        self.label_bytes = <char *>self._bind(columns.labels, np.uint8, 1)
        self.neighbours = <int32_t *>self._bind(
            columns.neighbours, np.int32, self.capacity * layout.NEIGHBOURS)
        self.moved = <int32_t *>self._bind(columns.moved, np.int32, self.capacity)
        self.trending = <int32_t *>self._bind(columns.trending, np.int32, 1)
        self.trending_count = len(columns.trending)
        self.fresh = <int32_t *>self._bind(columns.fresh, np.int32, 1)
        self.fresh_count = len(columns.fresh)
        self.standing = <Standing *>self._bind(columns.standing, STANDING, self.capacity)
        if cue_links is not None and len(cue_links):
            self.cues, self.cue_mask = <Slot *>self._bind(cues, SLOT, 2), len(cues) - 1
            self.cue_links = <Link *>self._bind(cue_links, LINK, 1)
        if links is not None and len(links):
            self.link_starts = <int64_t *>self._bind(link_starts, np.int64, 1)
            self.linked_rows = len(link_starts) - 1
            self.links = <Link *>self._bind(links, LINK, link_starts[self.linked_rows])
            if self.linked_rows > self.capacity:
                raise ValueError("the links belong to another catalogue")
        self.strengths = STRENGTHS.tolist()

    cdef void *_bind(self, array, dtype, Py_ssize_t least) except? NULL:
        if array.dtype != dtype or array.size < least or not array.flags.c_contiguous:
            raise ValueError(f"expected at least {least} contiguous values of {dtype}")
        cdef const uint8_t[::1] raw = array.reshape(-1).view(np.uint8)
        self.arrays.append(array)
        return <void *>&raw[0]

    def find(self, const int64_t[:] keys):
        """Each key's row, or -1."""
        rows = np.empty(keys.shape[0], np.int32)
        cdef int32_t[::1] out = rows
        cdef Py_ssize_t i
        cdef int64_t key
        with nogil:
            for i in range(keys.shape[0]):
                memcpy(&key, <const char *>&keys[i], 8)  # a column of packed events is unaligned
                out[i] = row_of(self.slots, self.slot_mask, key)
        return rows

    def enter(self, Py_ssize_t first, Py_ssize_t end):
        """Make a run of new rows findable. Only the catalogue's one writer may call this."""
        cdef Py_ssize_t row
        cdef Slot *slot
        if not 0 <= first <= end <= self.capacity:
            raise ValueError("no such rows")
        with nogil:
            for row in range(first, end):
                slot = slot_of(self.slots, self.slot_mask, self.items[row].key)
                slot.key = self.items[row].key
                slot.row_after = row + 1

    def labels(self, const int32_t[::1] rows, bint titles=False):
        """Ids or titles. A label packs an offset over two 10-bit lengths, so it changes whole."""
        cdef Py_ssize_t i, start, length
        cdef uint64_t label
        check_rows(self, rows, rows.shape[0])
        for i in range(rows.shape[0]):
            prefetch(self.label_bytes + (self.items[rows[i]].label >> 20))
        texts = []
        for i in range(rows.shape[0]):
            label = self.items[rows[i]].label
            start, length = label >> 20, label >> 10 & 1023
            if titles:
                start, length = start + length, label & 1023
            texts.append(self.label_bytes[start:start + length].decode("utf-8"))
        return texts


cdef check_rows(Tables tables, const int32_t[::1] rows, Py_ssize_t count):
    cdef Py_ssize_t i
    cdef bint outside = not 0 <= count <= rows.shape[0]
    for i in range(0 if outside else count):
        outside |= <uint32_t>rows[i] >= <uint32_t>tables.capacity
    if outside:
        raise ValueError("a row is outside the catalogue")


def cue_table(const int64_t[::1] keys, const int64_t[::1] starts, const int64_t[::1] lengths):
    """A hash table from each cue's key to its run of links, which holds from 1 to 255."""
    if not keys.shape[0] == starts.shape[0] == lengths.shape[0]:
        raise ValueError("the columns differ in length")
    table = np.zeros(2 << len(keys).bit_length(), SLOT)
    cdef Slot[::1] slots = table
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        slot_of(&slots[0], slots.shape[0] - 1, keys[i])[0] = Slot(
            keys[i], starts[i] << 8 | lengths[i])
    return table


def quantised(const float[:, ::1] vectors):
    """Each vector's direction as bytes, and the scales that make those unit vectors."""
    if vectors.shape[1] != layout.DIMENSIONS:
        raise ValueError(f"expected {DIMENSIONS} dimensions")
    values = np.empty((vectors.shape[0], layout.DIMENSIONS), np.int8)
    scales = np.empty(vectors.shape[0], np.float32)
    cdef int8_t[:, ::1] values_out = values
    cdef float[::1] scales_out = scales
    cdef Py_ssize_t i
    with nogil:
        for i in range(vectors.shape[0]):
            scales_out[i] = quantise(&vectors[i, 0], &values_out[i, 0])
    return values, scales
