"""Reports that take a while: made one at a time in the background, and kept with their time."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from palate.api.insight.aide import Aide
from palate.errors import PalateError, UnavailableError
from palate.records import wall_clock
from palate.v1 import insight_pb2 as api

_CPU_SECONDS = 600
_KEPT = 32
_PATIENCE_SECONDS = 1  # a call waits so long for a report that is being made
# A report is kept for so many times what it took, so an open page costs little of a core.
_LIFE_FACTOR, _LEAST_LIFE_SECONDS = 10, 10


@dataclass
class _Entry:
    content: bytes = b""
    time: int = 0
    problem: str = ""
    stale_at: float = 0
    making: Future[None] | None = None


class Reports:
    def __init__(self, data: Path) -> None:
        self._aide, self._queue = Aide(data, _CPU_SECONDS), ThreadPoolExecutor(1)
        self._entries: dict[object, _Entry] = {}  # the last to be asked for comes last
        self._lock = threading.Lock()

    def latest(
        self, errand: str, subject: object, version: object = None
    ) -> tuple[bytes, api.Freshness]:
        """The encoded report, which is empty until one has been made."""
        with self._lock:
            entry = self._entry((errand, subject, version))
            if not entry.making or (entry.making.done() and time.monotonic() > entry.stale_at):
                entry.making = self._queue.submit(self._make, entry, errand, subject)
            making = entry.making
        computing = bool(wait([making], _PATIENCE_SECONDS).not_done)
        with self._lock:
            freshness = api.Freshness(computing=computing, problem=entry.problem)
            if entry.time:
                freshness.compute_time.FromMicroseconds(entry.time)
            return entry.content, freshness

    def _entry(self, key: object) -> _Entry:
        entries = self._entries
        if key not in entries and len(entries) >= _KEPT:
            idle = [old for old, entry in entries.items() if entry.making and entry.making.done()]
            if not idle:
                raise UnavailableError("too many reports are waiting to be made; try again later")
            del entries[idle[0]]
        entries[key] = entries.pop(key, _Entry())
        return entries[key]

    def _make(self, entry: _Entry, errand: str, subject: object) -> None:
        began, now = time.monotonic(), wall_clock()
        try:
            content = self._aide.ask(errand, subject)
            with self._lock:
                entry.content, entry.time, entry.problem = content, now, ""
        except (PalateError, OSError) as error:
            entry.problem = str(error)
        ended = time.monotonic()
        entry.stale_at = ended + max(_LIFE_FACTOR * (ended - began), _LEAST_LIFE_SECONDS)
