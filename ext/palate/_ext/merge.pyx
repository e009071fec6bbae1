"""The candidate merge: each source adds its best items that may be shown and aren't in yet."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from palate._ext.explore cimport Explorer
from palate._ext.gate cimport EVERYONE, FOLLOWED, HELD, TAKEN, Gate, passes
from palate._ext.layout cimport (
    AGAIN, ALS, CATALOGUE, COVISITATION, DIMENSIONS, FOLLOWING, FOLLOWS, FRESH, GRAPH, GROUP,
    LEARNED_PICKS, LONG_TERM_TASTES, MATCHING, NEIGHBOURS, PINNED, SEARCH, SEARCHED, SEQUENCE,
    SHORT_TERM_TASTES, SOURCE_COUNT, THUMB_UP, THUMBS, TRENDING, Deck, Item, Vector,
)
from palate._ext.matches cimport Pool, bits_of, has_bit, lowest_bit
from palate._ext.selection cimport keep_best, place_of, ranked, score_of, sift_down, sort_best
from palate._ext.tables cimport Tables, check_rows, links_of, row_of
from palate._ext.vectors cimport add_scaled, dots, prefetch, set_direction
from palate._ext.viewer cimport ANCHORS, RECENT, SHORT_TERM, Cue, Viewer, link_limit, relation_to

import numpy as np

cdef enum:
    RISING = 16  # the trending bandit's best arms, which go before decayed popularity
    POOL = 16384
    SAMPLE_STEP = 16
    KINDS = 4096
    VARIED_SCAN = 20000


cdef class Merger:
    """Candidates as columns. A merit orders one source's items; an anchor is the item behind it."""

    cdef readonly object rows, sources, merits, anchors
    cdef readonly Py_ssize_t pinned  # the first so many candidates
    cdef readonly bint more  # whether items would be left after a page of `least`
    cdef int32_t[::1] _rows, _anchors, in_order
    cdef uint8_t[::1] _sources
    cdef float[::1] _merits
    cdef Viewer viewer
    cdef Tables tables
    cdef uint16_t *marks
    cdef Gate gate
    cdef Py_ssize_t search_first, search_end
    cdef Py_ssize_t count, focus, per_author, per_category
    cdef uint16_t by_author[KINDS]
    cdef uint16_t by_category[KINDS]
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
        self.in_order = np.arange(POOL, dtype=np.int32)

    @property
    def searched(self):
        """The span of the candidates that the search source added."""
        return self.search_first, self.search_end

    def merge(self, tuple quotas, Py_ssize_t limit, Py_ssize_t least, const int32_t[::1] group,
              int64_t now, int authors=EVERYONE, bytes pins not None=b"",
              match=None, Py_ssize_t focus=-1, Py_ssize_t per_author=0, Py_ssize_t per_category=0,
              bint fill=True, Explorer explorer=None):
        """Gather up to limit candidates, and least if the catalogue has them. Returns how many.

        With a focus, only that one of the short-term tastes proposes.
        """
        cdef Py_ssize_t quota[SOURCE_COUNT]
        cdef Py_ssize_t i, reserved
        cdef Viewer viewer = self.viewer
        cdef const int64_t *pin_keys = <const int64_t *><const char *>pins
        cdef Py_ssize_t pin_count = len(pins) // 8, enough = least + (least > 0)
        cdef Pool pool
        if max(limit, enough) > self._rows.shape[0] or len(quotas) != SOURCE_COUNT - FOLLOWING:
            raise ValueError("the limit or the quotas do not fit")
        for i in range(FOLLOWING, SOURCE_COUNT):
            quota[i] = quotas[i - FOLLOWING]
        check_rows(self.tables, group, group.shape[0])
        bits = match.bits if match else None
        self.gate.matching = NULL
        if bits is not None:
            self.gate.matching = bits_of(self.tables, bits)
        self.count, self.gate.second = 0, min(max(now // 1000000, 0), 0xFFFFFFFE)
        self.gate.authors, self.focus, self.search_first, self.search_end = authors, focus, 0, 0
        self.per_author, self.per_category = per_author, per_category
        if per_author or per_category:
            memset(self.by_author, 0, sizeof(self.by_author))
            memset(self.by_category, 0, sizeof(self.by_category))
        reserved = quota[FRESH] + quota[GROUP] + quota[TRENDING]
        try:
            with nogil:
                for i in range(viewer.blocked_count):
                    self.marks[viewer.blocked[i]] = TAKEN
                for i in range(pin_count):
                    if self.count < least:
                        self._offer(PINNED, self._row(pin_keys[i]), -i, -1)
                self.pinned = self.count
                for i in range(viewer.held_count):
                    self.marks[viewer.held[i]] = max(self.marks[viewer.held[i]], HELD)
                if explorer is not None:
                    explorer.admit(&self.gate)
                if authors == FOLLOWED:
                    self._add_followed(max(limit, enough))
                else:
                    self._add_personal(quota, limit)
            if match and quota[MATCHING] and authors != FOLLOWED and self.count + reserved < limit:
                pool = match.pool(now) if viewer.anchor_count else None
                if pool is not None:
                    with nogil:
                        self._add_matching(pool, self._end(quota[MATCHING], limit - reserved))
            if authors != FOLLOWED:
                self._add_list(FRESH, self.tables.fresh, self.tables.fresh_count,
                               self._end(quota[FRESH], limit))
                if group.shape[0]:
                    self._add_list(GROUP, &group[0], group.shape[0], self._end(quota[GROUP], limit))
                if quota[TRENDING]:  # it also takes the room that the others left
                    self._add_trending(<Deck *>explorer.trending if explorer else NULL, limit)
                if fill and least:
                    self._add_catalogue(max(enough, limit if quota[TRENDING] else 0))
            self._take_back(least)
        finally:
            for i in range(viewer.blocked_count):
                self.marks[viewer.blocked[i]] = 0
            for i in range(viewer.held_count):
                self.marks[viewer.held[i]] = 0
            for i in range(self.count):
                self.marks[self._rows[i]] = 0
        return self.count

    cdef inline Py_ssize_t _end(self, Py_ssize_t quota, Py_ssize_t limit) noexcept nogil:
        return min(self.count + quota, limit)

    cdef inline int32_t _row(self, int64_t key) noexcept nogil:
        return row_of(self.tables.slots, self.tables.slot_mask, key)

    cdef inline bint _may_show(self, int32_t row) noexcept nogil:
        cdef const Item *item = self.tables.items + row
        return passes(&self.gate, self.viewer, row) and not (
            self.per_author and item.author
            and self.by_author[_kind(item.author)] >= self.per_author
            or self.per_category and item.categories
            and self.by_category[_kind(item.categories)] >= self.per_category)

    cdef inline void _offer(self, int source, int32_t row, float merit,
                            int32_t anchor) noexcept nogil:
        cdef int line
        if row < 0 or not self._may_show(row):
            return
        for line in range(4):  # the feature gather reads these next
            prefetch(<char *>(self.tables.items + row) + 64 * line)
        if self.per_author or self.per_category:
            self.by_author[_kind(self.tables.items[row].author)] += 1
            self.by_category[_kind(self.tables.items[row].categories)] += 1
        self.marks[row] = TAKEN
        self._rows[self.count] = row
        self._sources[self.count] = source
        self._merits[self.count] = merit
        self._anchors[self.count] = anchor
        self.count += 1

    cdef void _add_personal(self, const Py_ssize_t *quota, Py_ssize_t limit) noexcept nogil:
        cdef int source
        if self.gate.authors == EVERYONE:
            self._add_followed(self._end(quota[FOLLOWING], limit))
        self._add_list(
            AGAIN, self.viewer.liked, self.viewer.liked_count, self._end(quota[AGAIN], limit))
        self.search_first = self.count
        self._add_cued(SEARCH, SEARCHED, self._end(quota[SEARCH], limit))
        self.search_end = self.count
        self._add_cued(THUMBS, THUMB_UP, self._end(quota[THUMBS], limit))
        for source in range(SEQUENCE, GRAPH + 1 if self.viewer.has_learned else 0):
            self._add_list(source, self.viewer.learned.picks[source - SEQUENCE], LEARNED_PICKS,
                           self._end(quota[source], limit))
        # Many users get nothing from those above, so their room comes out of the largest quota.
        self._add_covisited(min(quota[COVISITATION], limit) - self.count)
        self._add_neighbours(
            SHORT_TERM_TASTES, max(self.focus, 0), self.focus + 1 or SHORT_TERM,
            self._end(quota[SHORT_TERM_TASTES], limit))
        self._add_neighbours(
            LONG_TERM_TASTES, SHORT_TERM, ANCHORS, self._end(quota[LONG_TERM_TASTES], limit))
        self._add_list(ALS, self.viewer.picks, self.viewer.pick_count, self._end(quota[ALS], limit))

    cdef void _add_list(self, int source, const int32_t *rows, Py_ssize_t count,
                        Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            if self.count >= end:
                break
            self._offer(source, rows[i], -i, -1)

    cdef void _add_followed(self, Py_ssize_t end) noexcept nogil:
        """Newest first, through a heap of each author's next post."""
        cdef uint64_t *heap = &self.viewer.next_posts[0]
        cdef Py_ssize_t i, size = self.viewer.find_posts() if self.count < end else 0
        for i in range(size // 2, -1, -1):
            sift_down(heap, size, i)
        while size and self.count < end:
            post = self.tables.posts[place_of(heap[0])]
            if self.marks[post.row] < HELD and self.tables.until[post.row] > self.gate.second and (
                    relation_to(self.viewer, self.tables.items[post.row].author) == FOLLOWS):
                self._offer(FOLLOWING, post.row, -self.count, -1)
            if post.older >= 0 and not (self.per_author and self.per_author <= self.by_author[
                    _kind(self.tables.items[post.row].author)]):
                heap[0] = self.viewer.post_key(post.older)
            else:
                size -= 1
                heap[0] = heap[size]
            sift_down(heap, size, 0)

    cdef void _add_neighbours(self, int source, int first, int last, Py_ssize_t end) noexcept nogil:
        cdef int rank, taste
        cdef int32_t row
        for taste in range(first, min(last, ANCHORS)):
            for rank in range(NEIGHBOURS // 2 if self.viewer.anchors[taste] >= 0 else 0):
                row = max(self.viewer.neighbours[taste][rank] - 1, 0)
                prefetch(self.marks + row)
                prefetch(self.tables.until + row)
        for rank in range(NEIGHBOURS):
            for taste in range(first, min(last, ANCHORS)):
                if self.count >= end:
                    return
                if self.viewer.anchors[taste] >= 0:
                    self._offer(source, self.viewer.neighbours[taste][rank] - 1,
                                -(rank * ANCHORS + taste), self.viewer.anchors[taste])

    cdef void _add_covisited(self, Py_ssize_t quota) noexcept nogil:
        cdef Cue cues[RECENT]
        cdef Cue *cue = cues
        cdef Py_ssize_t place, i, last = min(self.viewer.liked_count, self.focus + 1 or RECENT)
        for place in range(max(self.focus, 0), min(last, RECENT) if quota > 0 else 0):
            cue.weight, cue.anchor = self.viewer.emphasis[place], self.viewer.liked[place]
            cue.length = links_of(self.tables, cue.anchor, link_limit(place), &cue.links)
            for i in range(0, cue.length, 8):
                prefetch(cue.links + i)
            cue += 1
        self._add_linked(COVISITATION, cues, cue - cues, quota)

    cdef void _add_cued(self, int source, int kind, Py_ssize_t end) noexcept nogil:
        self._add_linked(
            source, self.viewer.cues[kind], self.viewer.cue_counts[kind], end - self.count)

    cdef void _add_linked(self, int source, const Cue *cues, Py_ssize_t count,
                          Py_ssize_t quota) noexcept nogil:
        cdef const float *strengths = self.tables.strengths
        cdef uint16_t *marks = self.marks
        cdef Py_ssize_t place, i, size = 1
        cdef Cue cue
        cdef int32_t row
        cdef uint16_t mark
        cdef bint new
        if quota <= 0:
            return
        for place in range(count):
            for i in range(cues[place].length):
                prefetch(marks + cues[place].links[i].row)
        # Pool place 0 soaks up what is taken, so that the loop needs no branch.
        for place in range(count):
            cue = cues[place]
            for i in range(cue.length):
                row = cue.links[i].row
                mark = marks[row]
                new = mark == 0
                self.pool_rows[size] = row
                self.pool_anchors[size] = cue.anchor
                self.pool_merits[size] = 0
                mark |= size & -<Py_ssize_t>new
                marks[row] = mark
                size += new
                self.pool_merits[mark & -<int>(mark < HELD)] += (
                    cue.weight * strengths[cue.links[i].merit])
        for i in range(1, size):
            marks[self.pool_rows[i]] = 0
        self._add_best(source, 1, size, quota)

    cdef void _add_matching(self, Pool pool, Py_ssize_t end) noexcept nogil:
        """An exact scan of a filter's matches, against the mean of the user's tastes."""
        cdef float total[DIMENSIONS]
        cdef Vector taste
        cdef float weight, merit, bar = -INFINITY
        cdef const Item *item
        cdef Py_ssize_t i, sampled, passing, kept = 0, size = min(pool.count, POOL)
        memset(total, 0, sizeof(total))
        for i in range(ANCHORS):
            if self.viewer.anchors[i] >= 0:
                item = self.tables.items + self.viewer.anchors[i]
                weight = self.viewer.emphasis[i] if i < SHORT_TERM else 0.5
                add_scaled(total, item.content, item.content_scale * weight)
        set_direction(&taste, total)
        dots(&pool.vectors[0, 0], DIMENSIONS, &self.in_order[0], size, taste.values,
             self.pool_merits)
        for i in range(size):
            self.pool_merits[i] *= pool.scales[i]
        # A sample sets a bar that well more than enough matches pass, which spares sorting all.
        sampled = size // SAMPLE_STEP
        for i in range(sampled):
            self.keys[i] = ranked(self.pool_merits[i * SAMPLE_STEP], i)
        passing = 8 + (2 * (end - self.count) + self.viewer.blocked_count
                       + self.viewer.held_count) // SAMPLE_STEP
        if passing < sampled and not (self.gate.authors or self.per_author or self.per_category):
            bar = score_of(self.keys[sort_best(self.keys, sampled, passing) - 1])
        for i in range(size):
            self.pool_rows[kept], self.pool_anchors[kept] = pool.rows[i], -1
            merit = self.pool_merits[i]
            self.pool_merits[kept] = merit
            kept += merit >= bar
        self._add_best(MATCHING, 0, kept, end - self.count)

    cdef void _add_trending(self, const Deck *deck, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(min(deck.count, RISING) if deck else 0):
            if self.count < end:
                self._offer(TRENDING, self._row(deck.keys[i]), RISING - i, -1)
        self._add_list(TRENDING, self.tables.trending, self.tables.trending_count, end)

    cdef void _add_best(self, int source, Py_ssize_t first, Py_ssize_t size,
                        Py_ssize_t quota) noexcept nogil:
        """The best first and the checks after, since checking means a cache miss for each row."""
        cdef uint64_t *keys = self.keys
        cdef Py_ssize_t i, place, best, count = 0, end = self.count + quota
        for i in range(first, size):
            keys[count] = ranked(self.pool_merits[i], i)
            count += not self.gate.matching or has_bit(self.gate.matching, self.pool_rows[i])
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

    cdef void _add_catalogue(self, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i, row, rows = min(self.tables.totals.rows, self.tables.capacity)
        cdef Py_ssize_t tried = 0
        cdef Py_ssize_t patience = VARIED_SCAN if self.per_author or self.per_category else rows
        cdef uint64_t word
        for i in range((rows + 63) // 64):
            if self.count >= end or tried > patience:
                return
            word = self.gate.matching[i] if self.gate.matching else ~<uint64_t>0
            while word and self.count < end:
                row = 64 * i + lowest_bit(word)
                word &= word - 1
                if row < rows and self.tables.until[row] > self.gate.second:
                    self._offer(CATALOGUE, row, -row, -1)
                    tried += 1

    cdef void _take_back(self, Py_ssize_t least) noexcept nogil:
        """Fill the page with what was served longest ago."""
        cdef Py_ssize_t i
        cdef int32_t row
        cdef int source = FOLLOWING if self.gate.authors == FOLLOWED else CATALOGUE
        self.more = self.count > least
        for i in range(self.viewer.held_count - 1, -1, -1):
            row = self.viewer.held[i]
            if self.more:
                return
            if self.marks[row] == HELD:
                self.marks[row] = 0
                if self.count < least:
                    self._offer(source, row, -i, -1)
                else:
                    self.more = self._may_show(row)


cdef inline Py_ssize_t _kind(uint64_t key) noexcept nogil:
    return key * 0x9E3779B97F4A7C15ULL >> 52
