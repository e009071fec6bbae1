"""Each kind of call has its own threads and its own backlog, so none can crowd another out."""

import logging
import threading
import time

import grpc

from palate._ext.meters import nanoseconds
from palate.api.pool import LeanPool

_MILLISECOND = 1_000_000
_BURST_TIME = 50 * _MILLISECOND  # for which a backlog may be too long
_BURST_BACKLOGS = 16
_CALM_TIME = 250 * _MILLISECOND  # with no refusal, after which an overload is over
# Callers that try again at once can keep up an overload that a full backlog would absorb.
_LONGEST_OVERLOAD = 30_000 * _MILLISECOND
_LISTENING_INTERVALS = 20 * _MILLISECOND, 2 * _MILLISECOND  # usually, and in an overload
_LONGEST_LISTENING = 20 * _MILLISECOND
_QUIET_SECONDS = 50e-6
_log = logging.getLogger(__name__)


class Lane(LeanPool):
    """Takes any burst, and a steady backlog. One that outgrows it is cut to a fifth for a while.

    A long queue serves no more calls than a short one, and makes all of them slow.
    """

    def __init__(self, name: str, threads: int, backlog: int, upload_seconds: float) -> None:
        super().__init__(threads)
        self.name, self.closed = name, False
        self.receiving: dict[grpc.ServicerContext, int] = {}  # calls whose request is on its way
        self.listen_at = 0
        self._backlog, self._short_backlog = backlog, max(backlog // 5, threads)
        self._upload_time = int(upload_seconds * 1000 * _MILLISECOND)
        self._arrivals = self._refused = self._reported = 0
        self._fitted_at = self._refused_at = self._overload_end = 0
        self._listening = threading.Lock()

    def admits(self, now: int) -> bool:
        """Only gRPC's one polling thread calls this."""
        self._arrivals += 1
        if not (load := self.load()):
            self.listen_at = now + _LISTENING_INTERVALS[0]
        if self._is_overloaded(now):
            if load < self._short_backlog:
                self._fitted_at = now
                return True
        elif load < self._backlog:
            self._fitted_at = now
            return True
        elif now - self._fitted_at < _BURST_TIME and load < _BURST_BACKLOGS * self._backlog:
            return True
        else:
            self._overload_end = now + _LONGEST_OVERLOAD
        self._refused_at = now
        self._refused += 1
        return False

    def listen(self) -> None:
        """Hold work up until calls stop arriving.

        grpcio hands calls over one at a time, from a thread that needs the GIL. Busy handlers slow
        it to their own pace, and the queue then grows inside gRPC, where it cannot be seen or shed.
        """
        with self._listening:
            if (start := nanoseconds()) < self.listen_at:
                return
            heard = -1
            while heard != self._arrivals and nanoseconds() - start < _LONGEST_LISTENING:
                heard = self._arrivals
                time.sleep(_QUIET_SECONDS)
            now = nanoseconds()
            self.listen_at = now + _LISTENING_INTERVALS[self._is_overloaded(now)]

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

    def _is_overloaded(self, now: int) -> bool:
        return now - self._refused_at < _CALM_TIME and now < self._overload_end
