"""Counts and times on the request path. Each method keeps the GIL, so threads may share a meter."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef enum:
    BOUND_COUNT = 21
    MAX_STAGES = 8
    MAX_SOURCES = 32

# A histogram is a count for each of these upper bounds, one for the rest, and the sum.
BOUND_NANOSECONDS = tuple(step * 10**power for power in range(3, 10) for step in (10, 25, 50))
HISTOGRAM_WORDS = BOUND_COUNT + 2
cdef int64_t bounds[BOUND_COUNT]
bounds[:] = BOUND_NANOSECONDS


cdef inline int64_t _nanoseconds() noexcept:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * <int64_t>1_000_000_000 + time.tv_nsec


cdef inline void _observe(int64_t *histogram, int64_t nanoseconds) noexcept:
    cdef int bucket = 0
    while bucket < BOUND_COUNT and nanoseconds > bounds[bucket]:
        bucket += 1
    histogram[bucket] += 1
    histogram[BOUND_COUNT + 1] += nanoseconds


def nanoseconds():
    """The clock that stopwatches and meters go by."""
    return _nanoseconds()


cdef class Stopwatch:
    """One request's time in each stage, and its candidates by source."""

    cdef int64_t last
    cdef int64_t times[MAX_STAGES]
    cdef int64_t proposed[MAX_SOURCES]
    cdef const uint8_t[::1] sources

    def __init__(self, sources):
        """`sources` is the merger's column."""
        self.sources = sources

    def start(self, int64_t began):
        memset(self.times, 0, sizeof(self.times))
        memset(self.proposed, 0, sizeof(self.proposed))
        self.last = began

    def lap(self, size_t stage):
        """Give a stage the time since the last lap."""
        cdef int64_t now = _nanoseconds()
        if stage >= MAX_STAGES:
            raise ValueError("no such stage")
        self.times[stage] += now - self.last
        self.last = now

    def count(self, Py_ssize_t candidates):
        cdef Py_ssize_t first = 0, end
        if candidates > self.sources.shape[0]:
            raise ValueError("there are not that many candidates")
        while first < candidates:  # a source's candidates lie together
            end = first + 1
            while end < candidates and self.sources[end] == self.sources[first]:
                end += 1
            self.proposed[self.sources[first] % MAX_SOURCES] += end - first
            first = end


cdef class Meter:
    """Writes one worker's record of state.meters.BOARD."""

    cdef int64_t[:, :, ::1] calls
    cdef int64_t[:, ::1] shed_calls, stages
    cdef int64_t[::1] proposed, served, tracked, degraded

    def __init__(self, board):
        self.calls, self.shed_calls, self.stages = board["calls"], board["shed"], board["stages"]
        self.proposed, self.served = board["proposed"], board["served"]
        self.tracked, self.degraded = board["tracked"], board["degraded"]
        if (
            not self.calls.shape[2] == self.stages.shape[1] == HISTOGRAM_WORDS
            or not self.proposed.shape[0] == self.served.shape[0] == self.tracked.shape[0]
            or self.stages.shape[0] > MAX_STAGES or self.served.shape[0] > MAX_SOURCES
            or self.degraded.shape[0] != 1
        ):
            raise ValueError("this is not a board")

    def call(self, size_t method, size_t code, int64_t arrived):
        if method >= <size_t>self.calls.shape[0] or code >= <size_t>self.calls.shape[1]:
            raise ValueError("no such method or code")
        _observe(&self.calls[method, code, 0], _nanoseconds() - arrived)

    def shed(self, size_t method, size_t cause):
        if method >= <size_t>self.shed_calls.shape[0] or cause >= <size_t>self.shed_calls.shape[1]:
            raise ValueError("no such method or cause")
        self.shed_calls[method, cause] += 1

    def ranked(self, Stopwatch watch not None, bint degraded):
        """The end of a request. The time since the last lap goes to the last stage."""
        cdef Py_ssize_t i, last = self.stages.shape[0] - 1
        watch.times[last] += _nanoseconds() - watch.last
        for i in range(last + 1):
            _observe(&self.stages[i, 0], watch.times[i])
        for i in range(self.proposed.shape[0]):
            self.proposed[i] += watch.proposed[i]
        self.degraded[0] += degraded

    def page(self, bytes sources not None, bint tracked):
        cdef uint8_t source
        for source in sources:
            if source >= self.served.shape[0]:
                raise ValueError("no such source")
            self.served[source] += 1
            self.tracked[source] += tracked
