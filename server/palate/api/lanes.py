"""Each kind of call has its own threads and its own backlog, so none can crowd another out."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from palate._ext.meters import nanoseconds
from palate.api.pool import LeanPool

_MILLISECOND = 1_000_000
_NEVER = 2**63
_BURST_TIME = 50 * _MILLISECOND  # for which a backlog may be too long
_BURST_BACKLOGS = 16
_CALM_TIME = 250 * _MILLISECOND  # with no refusal, after which an overload is over
# Callers that try again at once can keep up an overload that a full backlog would absorb.
_LONGEST_OVERLOAD = 60_000 * _MILLISECOND
_LISTENING_INTERVALS = 25 * _MILLISECOND, 3 * _MILLISECOND  # usually, and in an overload
_LONGEST_LISTENING = 20 * _MILLISECOND
_LONGEST_SETTLING = 2 * _MILLISECOND  # for the other threads to finish their calls
_QUIET_SECONDS = 50e-6
_SWITCH_SECONDS = sys.getswitchinterval(), 50e-6  # usually, and beside a large call
_large_calls: list[None] = []
_log = logging.getLogger(__name__)


class Lane(LeanPool):
    """Takes any burst, and a steady backlog. One that outgrows it is kept short for a while.

    A long queue serves no more calls than a short one, and makes all of them slow.
    """

    large_bytes = 4 << 10  # a request of this size may take milliseconds

    def __init__(self, name: str, threads: int, backlog: int, upload_seconds: float) -> None:
        super().__init__(threads)
        self.name, self.closed = name, False
        self.receiving: dict[grpc.ServicerContext, int] = {}  # calls whose request is on its way
        self.pause_at = _NEVER
        self._backlog, self._short_backlog = backlog, max(backlog // 8, threads)
        self._upload_time = int(upload_seconds * 1000 * _MILLISECOND)
        self._refused = self._reported = 0
        self._fitted_at = self._refused_at = self._overload_end = 0

    def admits(self, now: int) -> bool:
        """Only gRPC's one polling thread calls this."""
        load, overloaded = self.load(), self._is_overloaded(now)
        if load < (self._short_backlog if overloaded else self._backlog):
            self._fitted_at = now
            return True
        if not overloaded:
            if now - self._fitted_at < _BURST_TIME and load < _BURST_BACKLOGS * self._backlog:
                return True
            self._begin_overload(now, load)
        self._refused_at = now
        self._refused += 1
        return False

    def pause(self) -> bool:
        """Before a call, once `pause_at` has passed. False if the call is to be shed after all."""
        return True

    def tend(self) -> None:
        """Free the threads that wait for a stalled caller, and report an overload that is over."""
        now = nanoseconds()
        for context, since in self.receiving.copy().items():
            if now - since > self._upload_time:
                context.cancel()
        if (refused := self._refused - self._reported) and not self._is_overloaded(now):
            self._reported += refused
            fields = {"lane": self.name, "shed": refused}
            _log.warning("shed %d calls (%s) in an overload", refused, self.name, extra=fields)

    def _begin_overload(self, now: int, load: int) -> None:
        self._overload_end = now + _LONGEST_OVERLOAD

    def _is_overloaded(self, now: int) -> bool:
        return now - self._refused_at < _CALM_TIME and now < self._overload_end


class QuickLane(Lane):
    """For calls that keep the processor busy, and are worth little once they are late.

    grpcio hands calls over one at a time, from a thread that needs the GIL. Busy handlers slow it
    to their own pace, and the queue then grows inside gRPC, where it cannot be seen or shed. So a
    lane that is never empty pauses now and then, until that thread has nothing left to do.
    """

    large_bytes = 64 << 10

    def __init__(self, name: str, threads: int, backlog: int, upload_seconds: float) -> None:
        super().__init__(name, threads, backlog, upload_seconds)
        self._arrivals = self._excess = self._poller = 0
        self._listening, self._paused = threading.Lock(), list[None]()

    def admits(self, now: int) -> bool:
        self._arrivals += 1
        if not self.load() or not self._poller:
            self.pause_at, self._excess = now + _LISTENING_INTERVALS[0], 0
            self._poller = threading.get_ident()
        return Lane.admits(self, now)

    def pause(self) -> bool:
        self._paused.append(None)
        try:
            with self._listening:
                if not self._excess and nanoseconds() > self.pause_at:
                    self._listen()
                if not self._excess:
                    return True
                self._excess -= 1
                self._refused += 1
                self.pause_at = 0
                return False
        finally:
            self._paused.pop()

    def _begin_overload(self, now: int, load: int) -> None:
        """The calls that have waited longest go too."""
        super()._begin_overload(now, load)
        self._excess, self.pause_at = max(load - self._short_backlog - self.running(), 0), 0

    def _listen(self) -> None:
        start, heard = nanoseconds(), None
        while (spent := nanoseconds() - start) < _LONGEST_LISTENING:
            earlier, heard = heard, self._progress()
            if heard == earlier and (
                spent > _LONGEST_SETTLING or self.running() <= len(self._paused)
            ):
                break
            time.sleep(_QUIET_SECONDS)
        now = nanoseconds()
        self.pause_at = now + _LISTENING_INTERVALS[self._is_overloaded(now)]

    def _progress(self) -> int:
        """Of the polling thread. Its processor time shows it sooner than its next call does."""
        if sys.platform == "linux":
            return time.clock_gettime_ns(time.pthread_getcpuclockid(self._poller))
        return self._arrivals


@contextmanager
def sharing_the_gil() -> Iterator[None]:
    """For a large call. A feed takes the GIL some thirty times, and would wait 5 ms for each."""
    _large_calls.append(None)
    sys.setswitchinterval(_SWITCH_SECONDS[True])
    try:
        yield
    finally:
        _large_calls.pop()
        sys.setswitchinterval(_SWITCH_SECONDS[bool(_large_calls)])
