"""One user's profile in terms of rows: what the other kernels start from."""

from libc.math cimport NAN, log2f
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from palate._ext.layout cimport (
    FOLLOWS, FRIENDS, LEARNED_PICKS, MUTES, NEIGHBOURS, PICKS, RELATION_BITS, SEARCHED, THUMB_DOWN,
    THUMB_UP, TRAITS, Entry, Learned, Linked, Search, Slot, Tastes,
)
from palate._ext.tables cimport Tables, check_rows, row_of, slot_of
from palate._ext.vectors cimport prefetch

import numpy as np

# A scaled action's weight is multiplied by log2(1 + value / scale), within these bounds.
# Below the least, it was a skip: it holds the item back, and says nothing of taste.
cdef float least_factor = 0.2, greatest_factor = 3
LEAST_FACTOR, GREATEST_FACTOR = least_factor, greatest_factor
SHORT_TERM_LENGTH = SHORT_TERM
cdef int64_t SEARCH_LIFE = 14 * 86400000000  # counted back from the user's latest like or search

cdef enum:
    LOOK_AHEAD = 16
    # What a row's mark says while a history is read.
    PLACE = 0x1FF  # in the liked list, plus one
    MARKED = 0x1000
    PRAISED = 0x2000
    DISLIKED = 0x4000
    REPORTING_DELAY = 1800000000  # an impression this soon after a like is the one that led to it


cdef class Viewer:
    """Reused from user to user, by one thread at a time. Each user starts with read."""

    def __init__(self, Tables tables not None, weights):
        self.tables = tables
        self.action_codes, self.action_weights = weights.codes, weights.weights
        self.action_scales = weights.scales
        self.marks = np.zeros(tables.capacity, np.uint16)
        self.engaged, self.entry_rows, self.blocked, self.held = np.empty((4, 1024), np.int32)
        self.entry_weights = np.empty(1024, np.float32)
        self.relations, self.followed = np.zeros((2, 1024), np.int64)
        self.next_posts = np.empty(1024, np.uint64)
        self.read(b"")

    def read(self, bytes history not None, bytes seen not None=b"", int64_t seen_since=0,
             int64_t engaged_since=INT64_MIN):
        """Start on a user. What they saw or engaged with since those times is blocked."""
        cdef Py_ssize_t i, engaged = len(history) // sizeof(Entry)
        cdef Py_ssize_t shown = len(seen) // sizeof(Entry)
        cdef const Entry *history_entries = <const Entry *><const char *>history
        cdef const Entry *seen_entries = <const Entry *><const char *>seen
        if engaged + shown >= self.engaged.shape[0]:
            self.engaged, self.entry_rows = np.empty((2, 2 * (engaged + shown)), np.int32)
            self.entry_weights = np.empty(2 * (engaged + shown), np.float32)
        if engaged + shown >= self.blocked.shape[0]:
            self.blocked = np.empty(2 * (engaged + shown), np.int32)
        # With the GIL: this usually takes less time than handing it over would.
        self._weigh(history_entries, engaged)
        self._read_history(history_entries, engaged, engaged_since)
        while shown and seen_entries.time <= seen_since:
            seen_entries, shown = seen_entries + 1, shown - 1
        self._read_seen(seen_entries, shown)
        for i in range(self.history_length):
            self.marks[self.engaged[i]] = 0
        memset(&self.tastes, 0, sizeof(Tastes))
        memset(self.cue_counts, 0, sizeof(self.cue_counts))
        self.pick_count = self.anchor_count = self.held_count = self.followed_count = 0
        self.relations[0] = self.relation_mask = self.bans = self.has_learned = 0
        for i in range(ANCHORS):
            self.anchors[i] = -1
        for i in range(TRAITS):
            self.traits[i] = NAN

    cdef void _weigh(self, const Entry *entries, Py_ssize_t count) noexcept nogil:
        """Find each entry's row and weight, and mark the dislikes that still stand.

        Only an action that weighs more than a click takes one back: players report a watch last.
        """
        cdef Py_ssize_t i, j, action = -1
        cdef int32_t row
        cdef float weight, factor
        self._find(&entries.item, sizeof(Entry) // 8, count, &self.entry_rows[0])
        for i in range(count - 1, -1, -1):
            row = self.entry_rows[i]
            if action < 0 or self.action_codes[action] != entries[i].action:
                action = -1
                for j in range(self.action_codes.shape[0]):
                    action = j if self.action_codes[j] == entries[i].action else action
            weight = self.action_weights[action] if action >= 0 and row >= 0 else 0
            if weight and self.action_scales[action] and entries[i].value == entries[i].value:
                factor = log2f(1 + max(entries[i].value, 0) / self.action_scales[action])
                weight *= NAN if factor < least_factor else min(factor, greatest_factor)
            self.entry_weights[i] = weight
            if weight < 0 and not self.marks[row]:
                self.marks[row] = DISLIKED
            elif weight > 0 and self.action_weights[action] > 1 and not self.marks[row]:
                self.marks[row] = PRAISED

    cdef void _read_seen(self, const Entry *entries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, place
        self._find(&entries.item, sizeof(Entry) // 8, count, &self.entry_rows[0])
        for i in range(count):
            if self.entry_rows[i] >= 0:
                place = self.marks[self.entry_rows[i]] & PLACE
                self.blocked[self.blocked_count] = self.entry_rows[i]
                self.blocked_count += (
                    not place or entries[i].time > self.times[place - 1] + REPORTING_DELAY)

    cdef void _read_history(self, const Entry *entries, Py_ssize_t count,
                            int64_t engaged_since) noexcept nogil:
        cdef Py_ssize_t i, line, place
        cdef int32_t row
        cdef float weight
        cdef bint disliked
        self.liked_count = self.disliked_count = self.blocked_count = self.history_length = 0
        self.praised_count = 0
        for i in range(count - 1, -1, -1):
            prefetch(&self.marks[max(self.entry_rows[max(i - LOOK_AHEAD, 0)], 0)])
            row, weight = self.entry_rows[i], self.entry_weights[i]
            if weight == 0:
                continue
            disliked = self.marks[row] & DISLIKED != 0
            if not self.marks[row] & MARKED:
                self.marks[row] |= MARKED
                self.engaged[self.history_length] = self.blocked[self.blocked_count] = row
                self.history_length += 1
                self.blocked_count += disliked or entries[i].time > engaged_since
                if disliked and self.disliked_count < MAX_DISLIKED:
                    self.disliked[self.disliked_count] = row
                    self.disliked_count += 1
                if self.marks[row] & PRAISED and self.praised_count < THUMBS_READ:
                    self.praised[self.praised_count] = row
                    self.praised_count += 1
            if disliked or not weight > 0:  # a skip is NaN
                continue
            place = (self.marks[row] & PLACE) - 1
            if place >= 0:
                self.weights[place] = max(self.weights[place], weight)
                self.repeats[place] += 1
            elif self.liked_count < MAX_LIKED:
                place = self.liked_count
                self.liked[place], self.weights[place] = row, weight
                self.times[place], self.repeats[place] = entries[i].time, 1
                self.liked_count += 1
                self.marks[row] |= self.liked_count
        for i in range(self.liked_count):
            self.emphasis[i] = recency(i) * self.weights[i]
        for i in range(min(self.liked_count, RECENT)):
            if self.liked[i] < self.tables.linked_rows:
                prefetch(self.tables.link_starts + self.liked[i])
            for line in range(4):
                prefetch(<char *>(self.tables.items + self.liked[i]) + 64 * line)

    cdef void _find(self, const int64_t *keys, Py_ssize_t stride, Py_ssize_t count,
                    int32_t *rows) noexcept nogil:
        """Each key's row, or -1."""
        cdef Slot *slots = self.tables.slots
        cdef uint64_t mask = self.tables.slot_mask
        cdef Py_ssize_t i
        for i in range(-LOOK_AHEAD, count):
            if i + LOOK_AHEAD < count:
                prefetch(slots + (keys[stride * (i + LOOK_AHEAD)] & mask))
            if i >= 0:
                rows[i] = row_of(slots, mask, keys[stride * i])

    def heed(self, bytes searches not None):
        """Find what the user's packed searches and their latest thumbs lead to."""
        cdef const Search *entries = <const Search *><const char *>searches
        cdef Py_ssize_t i, place, count = len(searches) // sizeof(Search)
        cdef int64_t latest = self.times[0] if self.liked_count else INT64_MIN
        cdef int32_t row
        cdef bint liked
        if not self.tables.cues:
            return
        for i in range(self.praised_count):
            row = self.praised[i]
            self._cue(THUMB_UP, self.tables.items[row].key, recency(i), row)
        for i in range(min(self.disliked_count, THUMBS_READ)):
            row = self.disliked[i]
            self._cue(THUMB_DOWN, self.tables.items[row].key, recency(i), row)
        for i in range(count - 1, -1, -1):
            latest = max(latest, entries[i].time)
            if entries[i].time < latest - SEARCH_LIFE or self.cue_counts[SEARCHED] == SEARCHES_READ:
                break
            row, liked = row_of(self.tables.slots, self.tables.slot_mask, entries[i].key), False
            for place in range(self.liked_count if row >= 0 else 0):
                liked |= self.liked[place] == row
            if liked or row < 0:
                self._cue(SEARCHED, entries[i].key, recency(self.cue_counts[SEARCHED] // 3), row)

    cdef void _cue(self, int kind, int64_t key, float weight, int32_t anchor) noexcept nogil:
        cdef int64_t run = slot_of(
            self.tables.cues, self.tables.cue_mask, <uint64_t>key + kind).row_after
        cdef Cue *cue = &self.cues[kind][self.cue_counts[kind]]
        cdef Py_ssize_t i
        cue[0] = Cue(self.tables.cue_links + (run >> 8), run & 255, weight, anchor)
        self.cue_counts[kind] += run != 0
        for i in range(0, cue.length, 8):
            prefetch(cue.links + i)

    def block(self, bytes keys not None):
        cdef Py_ssize_t i, first = self.blocked_count, count = len(keys) // 8
        if first + count >= self.blocked.shape[0]:
            self.blocked = np.resize(self.blocked, 2 * (first + count))
        self._find(<const int64_t *><const char *>keys, 1, count, &self.blocked[first])
        for i in range(first, first + count):
            self.blocked[self.blocked_count] = self.blocked[i]
            self.blocked_count += self.blocked[i] >= 0

    def hold(self, bytes keys not None):
        """Take the keys of what was lately served, latest first."""
        cdef Py_ssize_t i, count = len(keys) // 8
        if count >= self.held.shape[0]:
            self.held = np.empty(2 * count, np.int32)
        self._find(<const int64_t *><const char *>keys, 1, count, &self.held[0])
        self.held_count = 0
        for i in range(count):
            if self.held[i] >= 0 and not self.marks[self.held[i]]:
                self.marks[self.held[i]] = MARKED
                self.held[self.held_count] = self.held[i]
                self.held_count += 1
        for i in range(self.held_count):
            self.marks[self.held[i]] = 0

    def relate(self, bytes relations not None, int64_t user):
        """Take the user's packed relations, and their own key, whose posts they aren't shown."""
        cdef const Linked *links = <const Linked *><const char *>relations
        cdef Py_ssize_t i, count = len(relations) // sizeof(Linked), size = 4
        cdef bint banned
        while size < 3 * count + 3:
            size *= 2
        if size > self.relations.shape[0]:
            self.relations, self.followed = np.zeros((2, size), np.int64)
            self.next_posts = np.empty(size, np.uint64)
        memset(&self.relations[0], 0, 8 * size)
        self.relation_mask, self.followed_count, self.bans = size - 1, 0, False
        if user and row_of(self.tables.authors, self.tables.author_mask, user >> 4) >= 0:
            self._note(user & ~RELATION_BITS | MUTES)
        for i in range(count):
            banned = links[i].flags & ~(FOLLOWS | FRIENDS) != 0
            self._note(links[i].other & ~RELATION_BITS | (MUTES if banned else FOLLOWS))

    cdef void _note(self, int64_t relation) noexcept nogil:
        cdef uint64_t at = <uint64_t>relation >> 4 & self.relation_mask
        while self.relations[at]:
            at = (at + 1) & self.relation_mask
        self.relations[at] = relation
        self.followed[self.followed_count] = relation >> 4
        self.followed_count += relation & RELATION_BITS == FOLLOWS
        self.bans |= relation & RELATION_BITS > FOLLOWS

    cdef Py_ssize_t find_posts(self) noexcept nogil:
        """Put each followed author's newest post in next_posts, and return how many there are."""
        cdef Py_ssize_t i, count = 0
        cdef int32_t post
        for i in range(self.followed_count):
            prefetch(self.tables.authors + (self.followed[i] & self.tables.author_mask))
        for i in range(self.followed_count):
            post = row_of(self.tables.authors, self.tables.author_mask, self.followed[i])
            prefetch(self.tables.posts + post)
            self.next_posts[count] = post
            count += post >= 0
        for i in range(count):
            self.next_posts[i] = self.post_key(self.next_posts[i])
        return count

    cdef uint64_t post_key(self, int32_t post) noexcept nogil:
        """Larger for a newer post. place_of gives the post back."""
        cdef int64_t second = self.tables.posts[post].created // 1000000
        return <uint64_t>min(max(second, 0), 0xFFFFFFFFLL) << 32 | <uint32_t>~post

    def latest(self, Py_ssize_t count):
        """The rows of the latest liked items."""
        return [self.liked[i] for i in range(min(count, self.liked_count))]

    def allows(self, int32_t row):
        """Whether the item's author is one whose posts the user may be shown."""
        if not 0 <= row < self.tables.capacity:
            raise ValueError("no such row")
        return relation_to(self, self.tables.items[row].author) <= FOLLOWS

    def names(self, int32_t row, int64_t second):
        """Whether a reason may name the item: not if it is taken down or its author is blocked."""
        return self.allows(row) and self.tables.until[row] > second

    def blocks(self, int32_t row):
        return any(self.blocked[i] == row for i in range(self.blocked_count))

    def adopt(self, bytes tastes not None, traits=()):
        """Take the user's tastes and traits. Returns the anchors whose neighbours aren't cached."""
        cdef Tables tables = self.tables
        cdef Py_ssize_t i
        cdef int32_t row
        if len(tastes) == sizeof(Tastes):
            memcpy(&self.tastes, <const char *>tastes, sizeof(Tastes))
        elif tastes:
            raise ValueError("these are not tastes")
        for i in range(min(len(traits), TRAITS)):
            self.traits[i] = traits[i]
        for i in range(PICKS):
            prefetch(tables.slots + (self.tastes.picks[i] & tables.slot_mask))
        uncached = []
        self.anchor_count = self.pick_count = 0
        for i in range(ANCHORS):
            if i < SHORT_TERM:
                row = self.liked[i] if i < self.liked_count else -1
            else:
                row = row_of(tables.slots, tables.slot_mask, self.tastes.medoids[i - SHORT_TERM])
            self.anchors[i] = -1
            if row >= 0 and tables.items[row].content_scale:
                self.anchors[i] = row
                self.anchor_count += 1
                memcpy(self.neighbours[i], tables.neighbours + <Py_ssize_t>row * NEIGHBOURS,
                       NEIGHBOURS * sizeof(int32_t))
        for i in range(ANCHORS):
            if self.anchors[i] >= 0 and not self.neighbours[i][0]:
                uncached.append(self.anchors[i])
        for i in range(PICKS):
            row = row_of(tables.slots, tables.slot_mask, self.tastes.picks[i])
            self.picks[self.pick_count] = row
            self.pick_count += row >= 0
        return uncached

    def learn(self, bytes learned not None):
        """Take what the optional models made of the user."""
        cdef Py_ssize_t source, i
        if len(learned) != sizeof(Learned):
            raise ValueError("this is not what models learn")
        memcpy(&self.learned, <const char *>learned, sizeof(Learned))
        for source in range(2):
            for i in range(LEARNED_PICKS):
                if self.learned.picks[source][i] >= self.tables.capacity:
                    raise ValueError("a pick is outside the catalogue")
        self.has_learned = True

    def supply(self, int32_t anchor, const int32_t[::1] neighbours):
        """Give an anchor the neighbours that the cache lacked."""
        cdef Py_ssize_t i, j
        check_rows(self.tables, neighbours, neighbours.shape[0])
        for i in range(ANCHORS):
            if self.anchors[i] == anchor:
                for j in range(NEIGHBOURS):
                    self.neighbours[i][j] = neighbours[j] + 1 if j < neighbours.shape[0] else 0
