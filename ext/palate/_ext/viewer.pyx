"""One user's profile in terms of rows: what the other kernels start from."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from palate._ext.layout cimport NEIGHBOURS, PICKS, TRAITS, Entry, Tastes
from palate._ext.tables cimport Tables, check_rows, row_of
from palate._ext.vectors cimport prefetch

import numpy as np

cdef enum:
    LOOK_AHEAD = 16


cdef class Viewer:
    """Reused from user to user, by one thread at a time: read, then adopt, then supply."""

    def __init__(self, Tables tables not None, dict weight_by_action):
        self.tables = tables
        self.action_codes = np.array(list(weight_by_action), np.uint32)
        self.action_weights = np.array(list(weight_by_action.values()), np.float32)
        self.marks = np.zeros(tables.capacity, np.uint16)
        self.blocked = np.empty(1024, np.int32)
        self.read(b"")

    def read(self, bytes history not None, bytes seen not None=b"", int64_t seen_since=0,
             bytes excluded not None=b""):
        """Start on a user, from their packed entries and the packed keys to leave out."""
        cdef Py_ssize_t i, engaged = len(history) // sizeof(Entry)
        cdef Py_ssize_t shown = len(seen) // sizeof(Entry), named = len(excluded) // 8
        cdef const Entry *history_entries = <const Entry *><const char *>history
        cdef const Entry *seen_entries = <const Entry *><const char *>seen
        cdef const int64_t *keys = <const int64_t *><const char *>excluded
        if engaged + shown + named > self.blocked.shape[0]:
            self.blocked = np.empty(2 * (engaged + shown + named), np.int32)
        with nogil:
            self._read_history(history_entries, engaged)
            for i in range(shown - 1, -1, -1):
                if seen_entries[i].time <= seen_since:
                    break
                self._block(seen_entries[i].item)
            for i in range(named):
                self._block(keys[i])
            memset(&self.tastes, 0, sizeof(Tastes))
            self.pick_count = self.anchor_count = 0
            for i in range(ANCHORS):
                self.anchors[i] = -1
            for i in range(TRAITS):
                self.traits[i] = NAN

    cdef void _read_history(self, const Entry *entries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, action
        cdef int32_t row
        cdef float weight
        self.liked_count = self.disliked_count = self.blocked_count = 0
        for i in range(count - 1, -1 - LOOK_AHEAD, -1):
            if i >= 0:
                prefetch(self.tables.slots + (entries[i].item & self.tables.slot_mask))
            if i + LOOK_AHEAD >= count:
                continue
            weight = 0
            for action in range(self.action_codes.shape[0]):
                if self.action_codes[action] == entries[i + LOOK_AHEAD].action:
                    weight = self.action_weights[action]
            row = row_of(self.tables.slots, self.tables.slot_mask, entries[i + LOOK_AHEAD].item)
            # Only the latest action on an item counts, so a dislike takes back a click.
            if row < 0 or weight == 0 or self.marks[row]:
                continue
            self.marks[row] = 1
            self.blocked[self.blocked_count] = row
            self.blocked_count += 1
            if weight > 0 and self.liked_count < MAX_LIKED:
                self.liked[self.liked_count] = row
                self.weights[self.liked_count] = weight
                self.times[self.liked_count] = entries[i + LOOK_AHEAD].time
                self.liked_count += 1
            elif weight < 0 and self.disliked_count < MAX_DISLIKED:
                self.disliked[self.disliked_count] = row
                self.disliked_count += 1
        self.history_length = self.blocked_count
        for i in range(self.blocked_count):
            self.marks[self.blocked[i]] = 0
        for i in range(min(self.liked_count, RECENT)):
            if self.liked[i] < self.tables.linked_rows:
                prefetch(self.tables.link_starts + self.liked[i])
            for action in range(4):
                prefetch(<char *>(self.tables.items + self.liked[i]) + 64 * action)

    cdef void _block(self, int64_t key) noexcept nogil:
        cdef int32_t row = row_of(self.tables.slots, self.tables.slot_mask, key)
        if row >= 0:
            self.blocked[self.blocked_count] = row
            self.blocked_count += 1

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

    def supply(self, int32_t anchor, const int32_t[::1] neighbours):
        """Give an anchor the neighbours that the cache lacked."""
        cdef Py_ssize_t i, j
        check_rows(self.tables, neighbours, neighbours.shape[0])
        for i in range(ANCHORS):
            if self.anchors[i] == anchor:
                for j in range(NEIGHBOURS):
                    self.neighbours[i][j] = neighbours[j] + 1 if j < neighbours.shape[0] else 0
