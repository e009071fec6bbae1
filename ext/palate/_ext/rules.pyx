"""A feed's rules over its candidates: boosts, dislikes, spacing, duplicates and searches."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from palate._ext.layout cimport Item, bit_count
from palate._ext.matches cimport bits_of, has_bit
from palate._ext.tables cimport check_rows, row_of
from palate._ext.vectors cimport dots
from palate._ext.viewer cimport Viewer

import numpy as np

cdef enum:
    DISLIKES = 8
    # When every candidate breaks a rule, the cheapest breach is made.
    CATEGORY_COST = 2
    AUTHOR_COST = 1 << 12
    DUPLICATE_COST = 1 << 20

cdef float UNLIKE = 0.5  # the cosine below which a dislike has no effect


cdef class Rules:
    """Start, then adjust the scores, then hand the rules to a Picker."""

    def __init__(self, Viewer viewer not None, const int32_t[::1] rows):
        self.viewer, self.items, self.rows = viewer, viewer.tables.items, rows
        self.likeness, self.first_likeness, self.products = np.zeros((3, len(rows)), np.float32)
        self.authors = np.zeros(len(rows) + 1, np.uint32)

    def start(self, Py_ssize_t count, float[::1] scores, float dislike_penalty, int author_spacing,
              int category_spacing, float duplicate, bytes earlier not None, Py_ssize_t slot=0,
              Py_ssize_t search_every=0, tuple searched=(0, 0)):
        """Take the first count rows, the keys of the scroll's latest items, and its length.

        `searched` is the span of the candidates that came from the search source.
        """
        cdef const int64_t *keys = <const int64_t *><const char *>earlier
        cdef Py_ssize_t i, shown = len(earlier) // 8
        cdef int32_t row
        cdef float likeness
        check_rows(self.viewer.tables, self.rows, count)
        if count > scores.shape[0] or not 0 <= max(author_spacing, category_spacing) <= MAX_SPACING:
            raise ValueError("the scores or the spacing do not fit")
        self.count, self.duplicate = count, duplicate
        self.author_spacing, self.category_spacing = author_spacing, category_spacing
        self.search_first, self.search_end = searched
        self.search_every = search_every if self.search_end > self.search_first else 0
        memset(&self.trail, 0, sizeof(Trail))
        self.trail.unsearched = slot % max(search_every, 1)
        for i in range(count):
            self.authors[i] = self.items[self.rows[i]].tags[0]
        if dislike_penalty and self.viewer.disliked_count:
            self.likeness[:count] = 0
            for i in range(min(self.viewer.disliked_count, DISLIKES)):
                self._compare(self.items + self.viewer.disliked[i])
            for i in range(count):
                likeness = max(self.likeness[i] - UNLIKE, 0) / (1 - UNLIKE)
                scores[i] -= dislike_penalty * likeness * likeness
        self.likeness[:count] = 0
        for i in range(0 if duplicate else max(shown - max(author_spacing, category_spacing), 0),
                       shown):
            row = row_of(self.viewer.tables.slots, self.viewer.tables.slot_mask, keys[i])
            if row >= 0:
                self._follow(self.items + row)
        self.first_trail = self.trail
        memcpy(&self.first_likeness[0], &self.likeness[0], 4 * count if duplicate else 0)

    def boost(self, float[::1] scores, const uint64_t[::1] bits, float amount):
        cdef const uint64_t *matching = bits_of(self.viewer.tables, bits)
        cdef Py_ssize_t i
        for i in range(min(self.count, scores.shape[0])):
            scores[i] += amount * has_bit(matching, self.rows[i])

    cdef void rewind(self) noexcept nogil:
        """Go back to the top of the page."""
        self.trail, self.breaches = self.first_trail, 0
        if self.duplicate:
            memcpy(&self.likeness[0], &self.first_likeness[0], 4 * self.count)

    cdef int cost(self, Py_ssize_t place) noexcept nogil:
        cdef int32_t cost
        self.costs(&cost, place, 1)
        return cost

    cdef void costs(self, int32_t *out, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """Of putting each of a run of candidates in the next slot: 0 when it breaks no rule."""
        cdef const uint32_t *authors = &self.authors[first]
        cdef Py_ssize_t i, back
        cdef uint32_t author
        for i in range(count):
            out[i] = 0
        for i in range(count if self.duplicate else 0):
            out[i] = DUPLICATE_COST * (self.likeness[first + i] >= self.duplicate)
        for back in range(self.author_spacing):
            author = self.trail.authors[back]
            for i in range(count if author else 0):
                out[i] += AUTHOR_COST * (authors[i] == author)
        for back in range(self.category_spacing):
            for i in range(count):
                out[i] += CATEGORY_COST * bit_count(
                    self.trail.categories[back] & self.items[self.rows[first + i]].categories)
        if 0 < self.search_every <= self.trail.unsearched + 1:
            for i in range(count):
                out[i] += SEARCH_COST * (not self.search_first <= first + i < self.search_end)

    cdef bint may_swap(self, Py_ssize_t place, Py_ssize_t other) noexcept nogil:
        """Whether either could follow the other."""
        cdef const Item *item = self.items + self.rows[place]
        return not (
            self.author_spacing and item.author and self.authors[place] == self.authors[other]
            or self.category_spacing and item.categories & self.items[self.rows[other]].categories
            or 0 < self.search_every <= self.trail.unsearched + 2)

    cdef void put(self, Py_ssize_t place) noexcept nogil:
        self.breaches += self.cost(place) % DUPLICATE_COST > SEARCH_COST
        self.trail.unsearched += 1
        if self.search_first <= place < self.search_end:
            self.trail.unsearched = 0
        self._follow(self.items + self.rows[place])

    cdef void _follow(self, const Item *item) noexcept nogil:
        cdef Trail *trail = &self.trail
        memmove(&trail.authors[1], trail.authors, (MAX_SPACING - 1) * 4)
        memmove(&trail.categories[1], trail.categories, (MAX_SPACING - 1) * 8)
        trail.authors[0], trail.categories[0] = item.tags[0], item.categories
        if self.duplicate and item.content_scale:
            self._compare(item)

    cdef void _compare(self, const Item *item) noexcept nogil:
        """Raise each candidate's likeness to that with the item: by content, else by categories."""
        cdef const Item *other
        cdef Py_ssize_t i
        cdef float likeness
        if item.content_scale:
            dots(self.items.content, sizeof(Item), &self.rows[0], self.count, item.content,
                 &self.products[0])
        elif not item.categories:
            return
        for i in range(self.count):
            other = self.items + self.rows[i]
            if item.content_scale:
                likeness = self.products[i] * item.content_scale * other.content_scale
            else:
                likeness = <float>bit_count(item.categories & other.categories) / bit_count(
                    item.categories | other.categories)
            self.likeness[i] = max(self.likeness[i], likeness)
