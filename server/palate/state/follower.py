"""One bundle's live state: its snapshot, with the log after it folded in."""

import shutil
import time
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from palate._ext.viewer import Viewer
from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER, load_bundle, load_projection
from palate.errors import UnavailableError
from palate.records import SECOND, Deletions, Events, Floats, Items, Merge, Record, Reviews, Rows
from palate.state import neighbours
from palate.state.arrivals import Arrivals
from palate.state.catalogue import Catalogue
from palate.state.columns import FINDABLE, LENT, copied_columns, empty_columns, open_columns
from palate.state.control import generation_folder
from palate.state.counters import ActionWeights, count_events
from palate.state.profiles import IMPRESSION_CODE
from palate.state.shortlists import Shortlists
from palate.state.tastes import TasteMaker
from palate.storage.store import Store

_LISTS_INTERVAL = SECOND // 4
_IDLE_LISTS_INTERVAL = 10 * SECOND
# Slices of work are short, so that a hide never waits long behind one.
_ITEMS_A_SLICE = 32
_ROWS_A_SLICE = 32
_USERS_A_SLICE = 128
_MODELLED_USERS_A_SLICE = 16


class Follower:
    def __init__(
        self, data: Path, store: Store, weights: ActionWeights, name: str, resumed: Path | None
    ) -> None:
        self._data, self._store = data, store
        if source := shelf.bundle_folder(data, name):
            shelf.verify(source, store.last_position())
        self.bundle, projection = load_bundle(source), load_projection(source)
        self.folders = [resumed] if resumed else []  # the last one is in use
        if resumed:
            columns = open_columns(resumed, "r+")
        elif source:
            columns = copied_columns(open_columns(source / SNAPSHOT_FOLDER), self._new_folder())
        else:
            columns = empty_columns(self._new_folder())
        self.catalogue = Catalogue(columns, self.bundle.facts.schema, self._new_folder)
        self._unswept: Iterator[tuple[int, int]] | None
        self._start_tastes(weights)
        self.arrivals = Arrivals(data, source, projection)
        self._shortlists, self._lists_time = Shortlists(), 0
        # Work that waits. Dictionaries give the latest first, which is the most urgent.
        self._touched: list[Rows] = []
        engaged = np.flatnonzero(columns.items["engagements"][: columns.count]).astype(np.int32)
        self._uncached = dict.fromkeys(neighbours.uncached(columns, engaged).tolist())
        self._changed_users: dict[int, None] = {}
        self._serves: Callable[[int], bool] = lambda user: True

    def serve(self, users: Callable[[int], bool]) -> None:
        """A profile has room for one bundle's tastes: that of the user's arm in an experiment."""
        self._serves, self._unswept = users, self._store.stamps()

    def weigh(self, weights: ActionWeights) -> None:
        """Use these weights from now on, and remake the tastes that had others."""
        if weights.fingerprint != self._weights.fingerprint:
            self._start_tastes(weights)

    def _start_tastes(self, weights: ActionWeights) -> None:
        self._weights, self._viewer = weights, Viewer(self.catalogue.tables, weights)
        self.tastes = TasteMaker(self.catalogue.columns, self.bundle, weights)
        self._unswept = self._store.stamps()

    @property
    def position(self) -> int:
        return self.catalogue.columns.total("position")

    @property
    def settled(self) -> bool:
        waiting = self._touched or self.arrivals or self._uncached or self._changed_users
        return not waiting and not self._unswept

    def fold(self, now: int) -> bool:
        """Catch up with the log, and say whether items came or went."""
        relisted = False
        for position, records in self._store.read(self.position):
            for is_events, run in groupby(records, lambda record: isinstance(record, Events)):
                if is_events:
                    self._fold_events([record for record in run if isinstance(record, Events)])
                else:
                    for record in run:
                        relisted |= isinstance(record, Items | Deletions)
                        self._fold_other(record)
            self.catalogue.columns.totals["position"] = position
        interval = _LISTS_INTERVAL if self._touched else _IDLE_LISTS_INTERVAL
        if relisted or abs(now - self._lists_time) >= interval:
            touched = np.concatenate([np.zeros(0, np.int32), *self._touched])
            self._shortlists.refresh(self.catalogue.columns, touched, now)
            self._touched, self._lists_time = [], now
        return relisted

    def work(self) -> bool:
        """Do a slice of each kind of waiting work, and say whether more waits."""
        columns, tables = self.catalogue.columns, self.catalogue.tables
        if read := self.arrivals.take(_ITEMS_A_SLICE):
            self._place(*read)
        if self._uncached:
            rows = np.array(_take(self._uncached, _ROWS_A_SLICE), np.int32)
            neighbours.search_and_cache(columns, tables, self.bundle.index, rows)
        if self._viewer.tables is not tables:
            self._viewer = Viewer(tables, self._weights)
        modelled = self.bundle.learns_users or self.bundle.inference
        count = _MODELLED_USERS_A_SLICE if modelled else _USERS_A_SLICE
        users = _take(self._changed_users, count) or self._sweep(count)
        if users := list(filter(self._serves, users)):
            self.tastes.refresh(self._store, self._viewer, users)
        waiting = self.arrivals.ready or self._uncached or self._changed_users
        return bool(waiting or self._unswept)

    def remove_old_folders(self) -> None:
        while len(self.folders) > 1:
            shutil.rmtree(self.folders.pop(0))

    def _new_folder(self) -> Path:
        folder = generation_folder(self._data, time.time_ns())
        folder.mkdir()
        self.folders.append(folder)
        return folder

    def _fold_other(self, record: Record) -> None:
        if isinstance(record, Items):
            rows, unread = self.catalogue.upsert(record)
            self._touched.append(rows)
            self.arrivals.add(unread)
        elif isinstance(record, Deletions):
            self.catalogue.delete(record)
        elif isinstance(record, Merge):
            self._changed_users[record.into] = None
        elif isinstance(record, Reviews):
            self._changed_users |= dict.fromkeys(review.user for review in record.reviews)

    def _fold_events(self, records: list[Events]) -> None:
        item_ids = dict.fromkeys(name for record in records for name in record.item_ids)
        merged = Events(b"".join(record.packed for record in records), [], list(item_ids), [])
        self._changed_users |= dict.fromkeys(
            merged.table["user"][merged.table["searched"]].tolist()
        )
        rows = self.catalogue.rows_of_events(merged)
        columns, events, rows = self.catalogue.columns, merged.table[rows >= 0], rows[rows >= 0]
        engaged = count_events(columns, rows, events, self._weights)
        self._touched.append(rows)
        self._uncached |= dict.fromkeys(neighbours.uncached(columns, engaged).tolist())
        acted = events["action"] != IMPRESSION_CODE
        self._changed_users |= dict.fromkeys(events["user"][acted].tolist())

    def _place(self, rows: Rows, vectors: Floats, unread: Rows) -> None:
        catalogue, listings = self.catalogue, self.catalogue.columns.listings
        listings["digest"][unread] = 0  # so that sending the item again tries again
        # An item that still has nothing to read keeps what ALS lent it.
        read = vectors.any(axis=1) | (listings["flags"][rows] & LENT == 0)
        listings["flags"][rows[read]] &= ~np.uint32(LENT)
        unfindable = listings["flags"][rows] & FINDABLE == 0
        rows = np.union1d(catalogue.set_content(rows[read], vectors[read]), rows[unfindable])
        neighbours.link_moved(catalogue.columns, catalogue.tables, self.bundle.index, rows)

    def _sweep(self, count: int) -> list[int]:
        """The next users whose tastes were made with another bundle, or not at all."""
        try:
            stamps = list(islice(self._unswept or (), count))
        except UnavailableError:
            self._unswept = self._store.stamps()
            raise
        if not stamps:
            self._unswept = None
        return [user for user, stamp in stamps if stamp != self.tastes.stamp]


def _take(waiting: dict[int, None], count: int) -> list[int]:
    return [waiting.popitem()[0] for _ in range(min(count, len(waiting)))]
