"""The bundles that the keeper has live: the current one, and those that an experiment compares."""

import gc
import logging
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec import DecodeError, Struct, json

from palate.bundle import shelf
from palate.errors import UnavailableError
from palate.records import SECOND
from palate.state.control import generation_folder, remove_generations
from palate.state.counters import ActionWeights
from palate.state.follower import Follower
from palate.storage.durable import replace_file, sync_paths
from palate.storage.room import scrape_room
from palate.storage.store import Store

_LAYOUT_VERSION = 2
_LONGEST_PAUSE = 60 * SECOND
_log = logging.getLogger(__name__)


class _Parked(Struct):
    """Live columns that a clean stop flushed, from which the next start can go on."""

    layout_version: int
    bundle: str
    generation: int
    position: int


class Lineup:
    def __init__(
        self, data: Path, store: Store, weights: ActionWeights, now: int, wake: Callable[[], None]
    ) -> None:
        self._data, self._store, self._weights, self._wake = data, store, weights, wake
        self._parked_file = data / "live" / "parked.json"
        self._background = ThreadPoolExecutor(1)
        self._building: tuple[str, Future[Follower]] | None = None
        self._refused: set[str] = set()
        self._retry_time, self._pause = 0, SECOND
        self._retired: list[Follower] = []
        self.current = self._first_follower(now)
        self.followers = {self.current.bundle.name: self.current}

    @property
    def busy(self) -> bool:
        """Another thread has work under way."""
        return bool(self._building) or any(one.arrivals for one in self.followers.values())

    def weigh(self, weights: ActionWeights) -> None:
        self._weights = weights
        for follower in self.followers.values():
            follower.weigh(weights)

    def arrange(self, newest: str, compared: set[str], now: int) -> None:
        """Take a step toward following these bundles and no other. One is built at a time."""
        if self._building and self._building[1].done():
            self._take_built(*self._building, now)
        if self.current is not (current := self.followers.get(newest, self.current)):
            self.current = current
            _log.info("serving bundle %s", newest)
        for name in self.followers.keys() - {self.current.bundle.name, *compared}:
            self._retired.append(self.followers.pop(name))
        missing = [name for name in (newest, *compared) if name and name not in self.followers]
        name = next((name for name in missing if name not in self._refused), "")
        if name and not self._building and now >= self._retry_time:
            self._building = name, self._background.submit(self._follow, name, now)

    def tidy(self) -> None:
        """Once the workers have been told what to serve."""
        for follower in self.followers.values():
            follower.remove_old_folders()
        if self._retired:
            while self._retired:
                _remove(self._retired.pop())
            # A follower refers to itself, and its maps hold memory and disk until it is freed.
            gc.collect()

    def _take_built(self, name: str, built: Future[Follower], now: int) -> None:
        self._building = None
        if error := built.exception():
            _log.error("keeping the current bundle: %s", error)
            if isinstance(error, UnavailableError | OSError):  # no fault of the bundle's
                self._retry_time = now + self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            else:
                self._refused.add(name)
            in_use = (*self.followers.values(), *self._retired)
            remove_generations(self._data, [path for one in in_use for path in one.folders])
        else:
            self.followers[name], self._pause = built.result(), SECOND
            self.followers[name].weigh(self._weights)
            self.followers[name].serve(lambda user: False)

    def _first_follower(self, now: int) -> Follower:
        names = shelf.bundle_names(self._data)
        resumed = self._unpark(names[0] if names else "")
        remove_generations(self._data, [resumed] if resumed else [])
        scrape_room(self._data)
        for name in names:
            try:
                return self._follow(name, now, resumed)
            except UnavailableError:
                raise
            except Exception as error:  # whatever a bundle's files make their libraries raise
                _log.error("passing over bundle %s: %s", name, error)
                self._refused.add(name)
                remove_generations(self._data, [])
                resumed = None
        return self._follow("", now, resumed)

    def _follow(self, name: str, now: int, resumed: Path | None = None) -> Follower:
        follower = Follower(self._data, self._store, self._weights, name, resumed)
        follower.fold(now)
        follower.catalogue.waits_for_room = True  # from here on, it cannot just be dropped
        follower.arrivals.start(self._wake)
        return follower

    def close(self) -> None:
        for follower in self.followers.values():
            follower.arrivals.close()

    def park(self) -> None:
        self.close()
        follower = self.current
        if follower.arrivals:
            return
        folder = follower.folders[-1]
        sync_paths([*folder.iterdir(), folder])
        parked = _Parked(_LAYOUT_VERSION, follower.bundle.name, int(folder.name), follower.position)
        scrape_room(self._data)
        try:
            replace_file(self._parked_file, json.encode(parked))
        except OSError as error:
            _log.warning("the next start will rebuild the catalogue: %s", error)

    def _unpark(self, bundle: str) -> Path | None:
        try:
            parked = json.decode(self._parked_file.read_bytes(), type=_Parked)
        except (FileNotFoundError, DecodeError):
            return None
        # From here on, a crash may leave the columns half written.
        self._parked_file.unlink()
        sync_paths([self._parked_file.parent])
        folder = generation_folder(self._data, parked.generation)
        same = (parked.layout_version, parked.bundle) == (_LAYOUT_VERSION, bundle)
        usable = same and parked.position <= self._store.last_position() and folder.exists()
        return folder if usable else None


def _remove(retired: Follower) -> None:
    retired.arrivals.close()
    for folder in retired.folders:
        shutil.rmtree(folder, ignore_errors=True)
