"""The keeper's slow chores: light ones on a thread of their own, heavy ones on a schedule."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from palate.bundle import shelf
from palate.config import Settings
from palate.config.upkeep import UpkeepSettings
from palate.errors import PalateError
from palate.records import HOUR, SECOND, wall_clock
from palate.state.chores import Chore
from palate.state.compaction import COMPACTED_AT, SWEPT_AT
from palate.state.writes import finish_interrupted_import
from palate.storage.locks import FolderBusyError
from palate.storage.room import fill_ballast
from palate.storage.served import forget_served
from palate.storage.sqlite import Database
from palate.storage.store import Store

_LOOK_INTERVAL = 60 * SECOND
_RETRY_INTERVAL = HOUR
_log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, data: Path, store: Store) -> None:
        self._data, self._store = data, store
        self._forgot_time = self._looked_time = self._warned_time = 0
        self._chore: Chore | None = None
        self._starting, self._closed = threading.Lock(), False

    def run(self, settings: Settings, now: int) -> None:
        """Called twice a second, once the last call has returned."""
        if abs(now - self._forgot_time) >= HOUR:
            self._forgot_time = now
            forget_served(self._data, settings.upkeep.served_days, now)
        self._store.local.checkpoint()
        self._follow_schedule(settings.upkeep, wall_clock())  # a simulation's days do not count
        finish_interrupted_import(self._data, self._store)

    def close(self) -> None:
        """The server is stopping."""
        with self._starting:
            self._closed = True
            if self._chore:
                self._chore.stop()

    def _follow_schedule(self, settings: UpkeepSettings, now: int) -> None:
        """One chore at a time."""
        compacting, training = int(settings.compact_hours * HOUR), int(settings.train_hours * HOUR)
        if abs(now - self._looked_time) < min(_LOOK_INTERVAL, compacting, training or HOUR):
            return
        self._looked_time, store = now, self._store
        fill_ballast(self._data)
        if self._chore and self._chore.running:
            return
        waiting = [
            (facts.fact(f"{name}_tried_at") or 0, name, facts, interval)
            for name, facts, interval, is_due in (
                ("compact", store, compacting, _is_due(store, COMPACTED_AT, compacting, now)),
                ("sweep", store.local, compacting, _is_due(store.local, SWEPT_AT, compacting, now)),
                ("train", store, training, training and self._should_train(training, now)),
            )
            if is_due
        ]
        for _, name, facts, interval in sorted(waiting):  # the longest untried first
            if self._claim(name, facts, min(interval, _RETRY_INTERVAL), now):
                self._start(name, settings)
                return

    def _should_train(self, interval: int, now: int) -> bool:
        manifests = []
        for name in shelf.all_bundle_names(self._data):
            with suppress(PalateError):
                manifests.append(shelf.manifest_of(self._data, name))
        if any(abs(now - manifest.created) < interval for manifest in manifests):
            return False
        if self._store.last_position() <= max((m.log_position for m in manifests), default=0):
            return False
        if (paused := shelf.is_rolled_back(self._data)) and now - self._warned_time >= HOUR:
            self._warned_time = now
            _log.warning("scheduled training is paused by a rollback; `palate train` resumes it")
        return not paused

    def _claim(self, name: str, facts: Store | Database, retry: int, now: int) -> bool:
        """Whether this machine is the one to try the chore now."""

        def may_try() -> bool:
            return abs(now - (facts.fact(f"{name}_tried_at") or 0)) >= retry

        if may_try():
            with suppress(FolderBusyError), self._store.exclusively(name):
                if may_try():
                    facts.set_fact(f"{name}_tried_at", now)
                    return True
        return False

    def _start(self, name: str, settings: UpkeepSettings) -> None:
        minutes = settings.train_budget_minutes if name == "train" else 0
        options = ["--budget", f"{minutes}m"] if minutes else []
        with self._starting:
            if not self._closed:
                self._chore = Chore(name, self._data, options, settings.train_threads)


def _is_due(facts: Store | Database, fact: str, interval: int, now: int) -> bool:
    """The first time is one interval after the first look."""
    if not (done := facts.fact(fact)):
        facts.set_fact(fact, done := now)
    return abs(now - done) >= interval
