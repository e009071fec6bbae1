"""A feed's rules over its candidates: boosts, dislikes, spacing, duplicates and new items."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memmove, memset

from palate._ext.layout cimport Item, bit_count
from palate._ext.matches cimport bits_of, has_bit
from palate._ext.tables cimport check_rows, row_of
from palate._ext.vectors cimport dots
from palate._ext.viewer cimport Viewer

import numpy as np

cdef enum:
    DISLIKES = 8
    # When every candidate breaks a rule, the cheapest breach is made.
    TRIED_COST = 1  # in a slot for new items, those that nobody has liked yet go first
    OLD_COST = 2
    CATEGORY_COST = 4
    AUTHOR_COST = 1 << 12
    DUPLICATE_COST = 1 << 20
    # An item is new until it is this old, or has had this much attention.
    NEW_DAYS = 3
    NEW_ENGAGEMENTS = 20
    NEW_IMPRESSIONS = 500

cdef float UNLIKE = 0.5  # the cosine below which a dislike has no effect


cdef class Rules:
    """Start, then adjust the scores, then hand the rules to a Picker."""

    def __init__(self, Viewer viewer not None, const int32_t[::1] rows):
        self.viewer, self.items, self.rows = viewer, viewer.tables.items, rows
        self.likeness = np.zeros(rows.shape[0], np.float32)
        self.products = np.zeros(rows.shape[0], np.float32)

    def start(self, Py_ssize_t count, float[::1] scores, float dislike_penalty, int author_spacing,
              int category_spacing, float duplicate, bytes earlier not None, Py_ssize_t slot=0,
              Py_ssize_t new_item_every=0):
        """Take the first count rows, the keys of the scroll's latest items, and its length."""
        cdef const int64_t *keys = <const int64_t *><const char *>earlier
        cdef Py_ssize_t i, shown = len(earlier) // 8
        cdef int32_t row
        cdef float likeness
        check_rows(self.viewer.tables, self.rows, count)
        if count > scores.shape[0] or not 0 <= max(author_spacing, category_spacing) <= MAX_SPACING:
            raise ValueError("the scores or the spacing do not fit")
        self.count, self.breaches, self.duplicate = count, 0, duplicate
        self.author_spacing, self.category_spacing = author_spacing, category_spacing
        self.slot, self.new_item_every = slot, new_item_every
        memset(self.authors, 0, sizeof(self.authors))
        memset(self.categories, 0, sizeof(self.categories))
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

    def boost(self, float[::1] scores, const uint64_t[::1] bits, float amount):
        cdef const uint64_t *matching = bits_of(self.viewer.tables, bits)
        cdef Py_ssize_t i
        for i in range(min(self.count, scores.shape[0])):
            scores[i] += amount * has_bit(matching, self.rows[i])

    cdef int cost(self, Py_ssize_t place) noexcept nogil:
        """Of putting a candidate in the next slot: 0 when it breaks no rule."""
        cdef const Item *item = self.items + self.rows[place]
        cdef int i, cost = 0
        if self.duplicate and self.likeness[place] >= self.duplicate:
            cost = DUPLICATE_COST
        for i in range(self.author_spacing if item.author else 0):
            cost += AUTHOR_COST * (self.authors[i] == item.author)
        for i in range(self.category_spacing):
            cost += CATEGORY_COST * bit_count(self.categories[i] & item.categories)
        if self.new_item_every and (self.slot + 1) % self.new_item_every == 0:
            if (item.born > self.viewer.tables.totals.last_day - NEW_DAYS
                    and item.engagements < NEW_ENGAGEMENTS and item.impressions < NEW_IMPRESSIONS):
                cost += TRIED_COST * (item.engagements + item.dislikes > 0)
            else:
                cost += OLD_COST
        return cost

    cdef void put(self, Py_ssize_t place) noexcept nogil:
        self.breaches += self.cost(place) % DUPLICATE_COST > OLD_COST
        self.slot += 1
        self._follow(self.items + self.rows[place])

    cdef void _follow(self, const Item *item) noexcept nogil:
        memmove(&self.authors[1], self.authors, (MAX_SPACING - 1) * 8)
        memmove(&self.categories[1], self.categories, (MAX_SPACING - 1) * 8)
        self.authors[0], self.categories[0] = item.author, item.categories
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
