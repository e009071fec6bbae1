"""The one process that writes the live state: it tails the log, and swaps bundles in."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct, json

from palate.bundle import shelf
from palate.errors import PalateError, UnavailableError
from palate.records import DAY, wall_clock
from palate.state.compaction import ERASED_AT, compact
from palate.state.control import (
    APPLIED,
    GENERATION,
    SETTINGS,
    SETTLED,
    Control,
    generation_folder,
    remove_generations,
)
from palate.state.counters import ActionWeights
from palate.state.follower import Follower
from palate.state.settings_watch import SettingsWatch, accepted_settings
from palate.state.writes import finish_interrupted_import
from palate.storage.locks import folder_lock
from palate.storage.served import forget_served
from palate.storage.store import Store

_TICK_SECONDS = 0.1
_CHORES_SECONDS = 0.5
_LAYOUT_VERSION = 1
_log = logging.getLogger(__name__)


class _Parked(Struct):
    """Live columns that a clean stop flushed, from which the next start can go on."""

    layout_version: int
    bundle: str
    generation: int
    position: int


class Keeper:
    def __init__(self, data: Path) -> None:
        self._data, self._settings, self._watch = data, accepted_settings(data), SettingsWatch(data)
        # Tastes can be made again, so their commits need not wait for the disk.
        self._store = Store(data, durable=False)
        self._weights = ActionWeights(self._settings)
        self._control = Control(data)
        self._parked_file = data / "live" / "parked.json"
        self._background = ThreadPoolExecutor(2)
        self._next: Future[Follower] | None = None
        self._upkeep: Future[None] = self._background.submit(lambda: None)
        self._tried = self._forgot_hour = ""

    def run(self, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
        with folder_lock(self._data, "keeper", wait=True):
            finish_interrupted_import(self._data, self._store)
            follower = self._first_follower()
            self._publish(follower)
            on_ready()
            chores_due = 0.0
            while not stopping.is_set():
                if time.monotonic() > chores_due:
                    self._do_chores(follower)
                    chores_due = time.monotonic() + _CHORES_SECONDS
                if self._next and self._next.done():
                    follower = self._swap(follower, self._next)
                follower.fold(wall_clock())
                self._publish(follower)
                if not self._work(follower):
                    settled = follower.settled and not self._next
                    self._control.words[SETTLED] = follower.position if settled else -1
                    self._control.rest(_TICK_SECONDS)
            self._park(follower)

    def _work(self, follower: Follower) -> bool:
        try:
            return follower.work()
        except UnavailableError as error:  # feeds make the tastes that could not be stored
            _log.warning("%s", error)
            return False

    def _first_follower(self) -> Follower:
        names = shelf.bundle_names(self._data)
        self._tried = names[0] if names else ""
        resumed = self._unpark(self._tried)
        remove_generations(self._data, resumed)
        for name in names:
            try:
                return self._follow(name, resumed)
            except PalateError as error:
                _log.error("%s", error)
                resumed = None
        return self._follow("", resumed)

    def _follow(self, name: str, resumed: Path | None = None) -> Follower:
        follower = Follower(self._data, self._store, self._weights, name, resumed)
        follower.fold(wall_clock())
        return follower

    def _publish(self, follower: Follower) -> None:
        words = self._control.words
        if words[GENERATION] != (generation := int(follower.folders[-1].name)):
            words[SETTLED], words[GENERATION] = -1, generation
            follower.remove_old_folders()
        words[APPLIED] = follower.position

    def _do_chores(self, follower: Follower) -> None:
        if settings := self._watch.poll():
            self._settings, self._weights = settings, ActionWeights(settings)
            follower.weigh(self._weights)
            self._control.words[SETTINGS] += 1
            _log.info("using the new settings")
        names = shelf.bundle_names(self._data)
        if names and names[0] != self._tried and not self._next:
            self._tried = names[0]
            self._next = self._background.submit(self._follow, names[0])
        if self._upkeep.done():
            if error := self._upkeep.exception():
                _log.warning("%s", error)
            self._upkeep = self._background.submit(self._keep_store)
        if (hour := time.strftime("%F %H")) != self._forgot_hour:
            self._forgot_hour = hour
            forget_served(self._data, self._settings.served_days, wall_clock())

    def _keep_store(self) -> None:
        finish_interrupted_import(self._data, self._store)
        self._store.checkpoint()
        if 0 < (self._store.fact(ERASED_AT) or 0) < wall_clock() - DAY:
            compact(self._data, vacuum=False)

    def _swap(self, follower: Follower, built: Future[Follower]) -> Follower:
        self._next = None
        if error := built.exception():
            _log.error("keeping the current bundle: %s", error)
        else:
            follower = built.result()
            follower.weigh(self._weights)
            follower.fold(wall_clock())
            self._publish(follower)
            _log.info("serving bundle %s", follower.bundle.name)
        remove_generations(self._data, follower.folders[-1])
        return follower

    def _park(self, follower: Follower) -> None:
        if follower.unread_items:
            return
        folder = follower.folders[-1]
        for path in (*folder.iterdir(), folder):
            shelf.flush(path)
        parked = _Parked(_LAYOUT_VERSION, follower.bundle.name, int(folder.name), follower.position)
        unfinished = self._parked_file.with_suffix(".tmp")
        unfinished.write_bytes(json.encode(parked))
        shelf.flush(unfinished)
        unfinished.replace(self._parked_file)

    def _unpark(self, bundle: str) -> Path | None:
        if not self._parked_file.exists():
            return None
        parked = json.decode(self._parked_file.read_bytes(), type=_Parked)
        # From here on, a crash may leave the columns half written.
        self._parked_file.unlink()
        shelf.flush(self._parked_file.parent)
        folder = generation_folder(self._data, parked.generation)
        same = (parked.layout_version, parked.bundle) == (_LAYOUT_VERSION, bundle)
        usable = same and parked.position <= self._store.last_position() and folder.exists()
        return folder if usable else None
