"""Lately served pages, in a ring that every worker maps. Old pages are overwritten."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from * nogil:
    int ORDER "__ATOMIC_SEQ_CST"
    uint64_t fetch_add "__atomic_fetch_add"(uint64_t *word, uint64_t amount, int order)
    uint64_t exchange "__atomic_exchange_n"(uint64_t *word, uint64_t value, int order)

# Its item keys follow it. A position counts bytes ever written, and 0 is none.
cdef struct Page:
    uint64_t position
    uint64_t earlier  # the page before it in its bucket of users
    uint64_t parent  # the page before it in its scroll
    int64_t user
    int64_t time
    int32_t count
    int32_t carried  # a copy of older pages, which were not served again

cdef enum:
    BUCKETS = 1 << 20
    MAX_KEYS = 1 << 15
    MARGIN = 1 << 20  # more than any page, so that none wraps or is overwritten while read
    MAX_STEPS = 4096

OVERHEAD = 8 * (BUCKETS + 8) + MARGIN


cdef class Ring:
    cdef uint8_t[::1] memory
    cdef uint64_t *written
    cdef uint64_t *buckets
    cdef char *pages
    cdef uint64_t size

    def __init__(self, memory):
        self.memory = memory
        if self.memory.shape[0] < OVERHEAD + 4 * MARGIN or self.memory.shape[0] % 8:
            raise ValueError("the ring is too small")
        self.written = <uint64_t *>&self.memory[0]
        self.buckets = self.written + 8
        self.pages = <char *>(self.buckets + BUCKETS)
        self.size = self.memory.shape[0] - OVERHEAD

    cdef Page *_at(self, uint64_t position) noexcept:
        # Checked in full, because a power cut can leave any mix of old and new bytes.
        cdef Page *page = <Page *>(self.pages + position % self.size)
        if not position or position % 8 or self.written[0] + 8 - position > self.size - MARGIN:
            return NULL
        return page if page.position == position and 0 <= page.count <= MAX_KEYS else NULL

    def append(self, int64_t user, int64_t time, uint64_t parent, bytes keys not None,
               bint carried=False):
        """Store a page and return its position. User 0 is nobody."""
        if len(keys) > 8 * MAX_KEYS or len(keys) % 8:
            raise ValueError("these are not the keys of a page")
        cdef uint64_t position = fetch_add(self.written, sizeof(Page) + len(keys), ORDER) + 8
        cdef uint64_t *bucket = self.buckets + <uint64_t>user % BUCKETS
        cdef Page *page = <Page *>(self.pages + position % self.size)
        page[0] = Page(position, bucket[0], parent, user, time, len(keys) // 8, carried)
        memcpy(page + 1, <const char *>keys, len(keys))
        if user:
            page.earlier = exchange(bucket, position, ORDER)
        return position

    def served(self, int64_t user, int64_t since, int64_t before, Py_ssize_t limit):
        """The keys that a user was served between two times, latest page first."""
        cdef Page *page = self._at(self.buckets[<uint64_t>user % BUCKETS]) if user else NULL
        if not page:
            return b""
        cdef bytes keys = PyBytes_FromStringAndSize(NULL, 8 * limit)
        cdef Py_ssize_t _step, count, found = 0
        for _step in range(MAX_STEPS):
            if not page or found == limit or page.user == user and page.time <= since:
                break
            if page.user == user and page.time < before and not page.carried:
                count = min(page.count, limit - found)
                memcpy(<char *>keys + 8 * found, page + 1, 8 * count)
                found += count
            page = self._at(page.earlier)
        return keys[:8 * found]

    def scroll(self, int64_t user, int64_t time, uint64_t position, Py_ssize_t limit):
        """The keys of the page at a position and time, and of those before it in its scroll.

        Also says whether the oldest is halfway to being overwritten.
        """
        cdef bytes keys = PyBytes_FromStringAndSize(NULL, 8 * limit)
        cdef Page *page = self._at(position)
        cdef Py_ssize_t _step, found = 0
        cdef bint ageing = False
        if page and page.time != time:
            page = NULL
        for _step in range(MAX_KEYS):
            if not page or page.user != user or found + page.count > limit:
                break
            memcpy(<char *>keys + 8 * found, page + 1, 8 * page.count)
            found += page.count
            ageing = self.written[0] + 8 - page.position > self.size // 2
            page = self._at(page.parent)
        return keys[:8 * found], ageing

    def erase(self, int64_t user):
        cdef Page *page = self._at(self.buckets[<uint64_t>user % BUCKETS])
        cdef uint64_t _step
        for _step in range(self.size // sizeof(Page)):
            if not page:
                break
            if page.user == user:
                memset(page + 1, 0, 8 * page.count)
                page.user = page.time = page.count = 0
            page = self._at(page.earlier)
