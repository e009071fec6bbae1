"""The candidate merge: each source adds its best items that may be shown and aren't in yet."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from palate._ext.layout cimport NEIGHBOURS, Link
from palate._ext.randomness cimport beta_draw
from palate._ext.selection cimport keep_best, place_of, ranked
from palate._ext.tables cimport Tables, check_rows, links_of
from palate._ext.vectors cimport prefetch
from palate._ext.viewer cimport ANCHORS, RECENT, SHORT_TERM, Viewer, link_limit, recency

import numpy as np

# In the order of config.SOURCES.
cdef enum:
    CATALOGUE, COVISITATION, SHORT_TERM_TASTES, LONG_TERM_TASTES, ALS, FRESH, GROUP, TRENDING
    SOURCE_COUNT

cdef enum:
    TAKEN = 0xFFFF  # any other mark is a place in the pool, plus one
    POOL = 8192


cdef class Merger:
    """Candidates as columns. A merit orders one source's items; an anchor is the item behind it."""

    cdef readonly object rows, sources, merits, anchors
    cdef int32_t[::1] _rows, _anchors
    cdef uint8_t[::1] _sources
    cdef float[::1] _merits
    cdef Viewer viewer
    cdef Tables tables
    cdef uint16_t *marks
    cdef uint32_t second
    cdef Py_ssize_t count
    cdef int32_t pool_rows[POOL]
    cdef int32_t pool_anchors[POOL]
    cdef float pool_merits[POOL]
    cdef uint64_t keys[POOL]

    def __init__(self, Viewer viewer not None, Py_ssize_t capacity):
        self.viewer, self.tables, self.marks = viewer, viewer.tables, &viewer.marks[0]
        self._rows = self.rows = np.zeros(capacity, np.int32)
        self._anchors = self.anchors = np.zeros(capacity, np.int32)
        self._sources = self.sources = np.zeros(capacity, np.uint8)
        self._merits = self.merits = np.zeros(capacity, np.float32)

    def merge(self, tuple quotas, Py_ssize_t limit, Py_ssize_t least,
              const int32_t[::1] group, int64_t now, uint64_t seed):
        """Gather up to limit candidates, and least if the catalogue has them. Returns how many."""
        cdef Py_ssize_t quota[SOURCE_COUNT]
        cdef Py_ssize_t i
        cdef Viewer viewer = self.viewer
        if max(limit, least) > self._rows.shape[0] or len(quotas) != SOURCE_COUNT - 1:
            raise ValueError("the limit or the quotas do not fit")
        for i in range(1, SOURCE_COUNT):
            quota[i] = quotas[i - 1]
        check_rows(self.tables, group, group.shape[0])
        self.count, self.second = 0, min(max(now // 1000000, 0), 0xFFFFFFFE)
        with nogil:
            for i in range(viewer.blocked_count):
                self.marks[viewer.blocked[i]] = TAKEN
            self._add_covisited(min(quota[COVISITATION], limit))
            self._add_neighbours(
                SHORT_TERM_TASTES, 0, SHORT_TERM, self._end(quota[SHORT_TERM_TASTES], limit))
            self._add_neighbours(
                LONG_TERM_TASTES, SHORT_TERM, ANCHORS, self._end(quota[LONG_TERM_TASTES], limit))
            self._add_list(ALS, viewer.picks, viewer.pick_count, self._end(quota[ALS], limit))
            self._add_fresh(self._end(quota[FRESH], limit), seed)
            if group.shape[0]:
                self._add_list(GROUP, &group[0], group.shape[0], self._end(quota[GROUP], limit))
            if quota[TRENDING]:  # it also takes the room that the others left
                self._add_list(TRENDING, self.tables.trending, self.tables.trending_count, limit)
            for i in range(min(self.tables.totals.rows, self.tables.capacity)):
                if self.count >= least:
                    break
                self._offer(CATALOGUE, i, -i, -1)
            for i in range(viewer.blocked_count):
                self.marks[viewer.blocked[i]] = 0
            for i in range(self.count):
                self.marks[self._rows[i]] = 0
        return self.count

    cdef inline Py_ssize_t _end(self, Py_ssize_t quota, Py_ssize_t limit) noexcept nogil:
        return min(self.count + quota, limit)

    cdef inline bint _may_show(self, int32_t row) noexcept nogil:
        return (self.marks[row] != TAKEN) & (self.tables.until[row] > self.second)

    cdef inline void _offer(self, int source, int32_t row, float merit,
                            int32_t anchor) noexcept nogil:
        cdef int line
        if row < 0 or not self._may_show(row):
            return
        for line in range(4):  # the feature gather reads these next
            prefetch(<char *>(self.tables.items + row) + 64 * line)
        self.marks[row] = TAKEN
        self._rows[self.count] = row
        self._sources[self.count] = source
        self._merits[self.count] = merit
        self._anchors[self.count] = anchor
        self.count += 1

    cdef void _add_list(self, int source, const int32_t *rows, Py_ssize_t count,
                        Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            if self.count >= end:
                break
            self._offer(source, rows[i], -i, -1)

    cdef void _add_neighbours(self, int source, int first, int last, Py_ssize_t end) noexcept nogil:
        cdef int rank, taste
        cdef int32_t row
        for taste in range(first, last):
            for rank in range(NEIGHBOURS // 2 if self.viewer.anchors[taste] >= 0 else 0):
                row = max(self.viewer.neighbours[taste][rank] - 1, 0)
                prefetch(self.marks + row)
                prefetch(self.tables.until + row)
        for rank in range(NEIGHBOURS):
            for taste in range(first, last):
                if self.count >= end:
                    return
                if self.viewer.anchors[taste] >= 0:
                    self._offer(source, self.viewer.neighbours[taste][rank] - 1,
                                -(rank * ANCHORS + taste), self.viewer.anchors[taste])

    cdef void _add_covisited(self, Py_ssize_t quota) noexcept nogil:
        cdef const Link *links[RECENT]
        cdef Py_ssize_t lengths[RECENT]
        cdef const float *strengths = self.tables.strengths
        cdef uint16_t *marks = self.marks
        cdef Py_ssize_t place, i, size = 1, recent = min(self.viewer.liked_count, RECENT)
        cdef int32_t row, anchor
        cdef uint16_t mark
        cdef bint new
        cdef float weight
        if quota <= 0:
            return
        for place in range(recent):
            lengths[place] = links_of(
                self.tables, self.viewer.liked[place], link_limit(place), &links[place])
            for i in range(0, lengths[place], 8):
                prefetch(links[place] + i)
        for place in range(recent):
            for i in range(lengths[place]):
                prefetch(marks + links[place][i].row)
        # Pool place 0 soaks up what is taken, so that the loop needs no branch.
        for place in range(recent):
            weight, anchor = recency(place), self.viewer.liked[place]
            for i in range(lengths[place]):
                row = links[place][i].row
                mark = marks[row]
                new = mark == 0
                self.pool_rows[size] = row
                self.pool_anchors[size] = anchor
                self.pool_merits[size] = 0
                mark |= size & -<Py_ssize_t>new
                marks[row] = mark
                size += new
                self.pool_merits[mark & -<int>(mark != TAKEN)] += (
                    weight * strengths[links[place][i].merit])
        for i in range(1, size):
            marks[self.pool_rows[i]] = 0
        self._add_best(COVISITATION, 1, size, quota)

    cdef void _add_fresh(self, Py_ssize_t end, uint64_t state) noexcept nogil:
        cdef Py_ssize_t i, size = 0
        if self.count >= end:
            return
        for i in range(min(self.tables.fresh_count, POOL)):
            arm = self.tables.fresh[i]
            if arm.row >= 0 and arm.alpha > 0 and arm.beta > 0:
                self.pool_rows[size] = arm.row
                self.pool_anchors[size] = -1
                self.pool_merits[size] = beta_draw(&state, arm.alpha, arm.beta)
                size += 1
        self._add_best(FRESH, 0, size, end - self.count)

    cdef void _add_best(self, int source, Py_ssize_t first, Py_ssize_t size,
                        Py_ssize_t quota) noexcept nogil:
        """The best first and the checks after, since checking means a cache miss for each row."""
        cdef uint64_t *keys = self.keys
        cdef Py_ssize_t i, place, best, count = size - first, end = self.count + quota
        for i in range(count):
            keys[i] = ranked(self.pool_merits[first + i], first + i)
        best = keep_best(keys, count, quota)
        while best:
            for i in range(best):
                prefetch(self.tables.until + self.pool_rows[place_of(keys[i])])
            for i in range(best):
                place = place_of(keys[i])
                self._offer(source, self.pool_rows[place], self.pool_merits[place],
                            self.pool_anchors[place])
            if self.count == end:
                return
            place = 0
            for i in range(best, count):
                keys[place] = keys[i]
                place += self._may_show(self.pool_rows[place_of(keys[i])])
            count = place
            best = keep_best(keys, count, end - self.count)
