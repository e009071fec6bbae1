"""Each kind of call waits in a line of its own, so none can crowd another out."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from palate._ext.meters import nanoseconds
from palate.api.transport import Call

_MILLISECOND = 1_000_000
_BURST_TIME = 50 * _MILLISECOND  # for which a backlog may be too long
_BURST_BACKLOGS = 16
_CALM_TIME = 250 * _MILLISECOND  # with no refusal, after which an overload is over
# Callers that try again at once can keep up an overload that a full backlog would absorb.
_LONGEST_OVERLOAD = 60_000 * _MILLISECOND
_log = logging.getLogger(__name__)


class Kind(NamedTuple):
    room: int  # for calls that are being read or answered
    upload_seconds: int
    quick: bool = False  # they keep the processor busy, and are worth little once they are late


KINDS = {
    "feeds": Kind(4, upload_seconds=5, quick=True),
    "writes": Kind(8, upload_seconds=120),
    "admin": Kind(4, upload_seconds=10),
    "insight": Kind(8, upload_seconds=10),
    "health": Kind(4, upload_seconds=2),
}


class Lane:
    """Takes any burst, and a steady backlog. One that outgrows it is kept short for a while.

    A long queue serves no more calls than a short one, and makes all of them slow.
    """

    def __init__(self, name: str, backlog: int) -> None:
        self.name, self.kind, self.closed = name, KINDS[name], False
        self.reading: dict[Call, int] = {}  # since when
        self._waiting, self._in_hand, self._lock = deque[Call](), 0, threading.Lock()
        self._backlog, self._short_backlog = backlog, max(backlog // 8, self.kind.room)
        self._refused = self._reported = 0
        self._fitted_at = self._refused_at = self._overload_end = 0

    def load(self) -> int:
        return len(self._waiting) + self._in_hand

    def enter(self, call: Call) -> Sequence[Call]:
        """Returns the calls to shed: none, this one, or the quick ones that waited longest."""
        now, waiting = call.arrived, self._waiting
        with self._lock:
            load, overloaded = self.load(), self._is_overloaded(now)
            waiting.append(call)
            if load < (self._short_backlog if overloaded else self._backlog):
                self._fitted_at = now
                return ()
            if not overloaded:
                if now - self._fitted_at < _BURST_TIME and load < _BURST_BACKLOGS * self._backlog:
                    return ()
                self._overload_end = now + _LONGEST_OVERLOAD
            if self.kind.quick:
                shed = [waiting.popleft() for _ in range(self._short_backlog, load + 1)]
            else:
                shed = [waiting.pop()]
            self._refused_at = now
            self._refused += len(shed)
            return shed

    def take(self, ended: int) -> Call | None:
        """The next call, if there is room once so many that were taken have ended."""
        with self._lock:
            self._in_hand -= ended
            if not self._waiting or self._in_hand >= self.kind.room:
                return None
            self._in_hand += 1
            return self._waiting.popleft()

    def tend(self) -> None:
        """Take back the room that stalled callers hold, and report an overload that is over."""
        now = nanoseconds()
        for call, since in self.reading.copy().items():
            if now - since > self.kind.upload_seconds * 1000 * _MILLISECOND:
                call.cancel()
        if (refused := self._refused - self._reported) and not self._is_overloaded(now):
            self._reported += refused
            fields = {"lane": self.name, "shed": refused}
            _log.warning("shed %d calls (%s) in an overload", refused, self.name, extra=fields)

    def _is_overloaded(self, now: int) -> bool:
        return now - self._refused_at < _CALM_TIME and now < self._overload_end
