"""Which events are too old to keep."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec import structs

from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER
from palate.config import Settings
from palate.errors import PalateError
from palate.records import DAY, HOUR, Events, keys_of
from palate.state.clock import ActivityClock
from palate.state.columns import open_columns
from palate.state.profiles import IMPRESSION_CODE
from palate.storage.experiments import LOOK_BACK, running_experiments


class Retention:
    """Only events that the served bundles have counted go, so that feeds do not change."""

    def __init__(
        self, data: Path, settings: Settings, end: int, now: int, implied: Mapping[int, int]
    ) -> None:
        upkeep, experiments = settings.upkeep, running_experiments(data)
        self._implied, self._counted = implied, 0
        self.dropped = self.waiting = 0
        # Times before which events of each kind are old.
        needed = min([now, *(experiment.started - LOOK_BACK for experiment in experiments)])
        self._any_before = self._shown_before = -np.inf
        if upkeep.event_days:
            self._any_before = min(needed, now - upkeep.event_days * DAY)
        if upkeep.impression_days:
            held_back = max(feed.seen_hold_back_hours for feed in settings.feeds.values()) * HOUR
            days = max(upkeep.impression_days, upkeep.served_days)
            self._shown_before = min(needed, now - held_back, now - days * DAY)
        self._days, self._clock = upkeep.impression_days, None
        served = [*shelf.bundle_names(data)[:1], *(n for e in experiments for n in e.bundles)]
        folders = [folder for name in served if (folder := shelf.bundle_folder(data, name))]
        try:
            self._counted = min((shelf.verify(folder, end) for folder in folders), default=0)
        except PalateError:  # an older one is served, which has counted fewer
            return
        if folders:
            self._clock = ActivityClock(open_columns(folders[0] / SNAPSHOT_FOLDER))
            self._today = self._clock.days(np.array([now]))[0]

    def kept(self, position: int, record: Events) -> Events | None:
        table = record.table
        stale = table["time"] < self._shown_before
        if self._clock and stale.any():  # a history that ended long ago is not old for that
            stale &= self._clock.days(table["time"]) < self._today - self._days
        old = (table["time"] < self._any_before) | stale & (table["action"] == IMPRESSION_CODE)
        if old.any():
            items, firsts = np.unique(table["item"], return_index=True)
            brings_item = [self._implied.get(item) == position for item in items.tolist() if item]
            old[firsts[items != 0][np.array(brings_item, bool)]] = False
        if position > self._counted:
            self.waiting += int(old.sum())
            return record
        if record.teaser_ids and any(compress(record.teaser_ids, stale)):
            # A teaser's clicks mean nothing without its impressions.
            named = [
                "" if gone else name for name, gone in zip(record.teaser_ids, stale, strict=True)
            ]
            record = structs.replace(record, teaser_ids=named if any(named) else [])
        if not old.any():
            return record
        self.dropped += int(old.sum())
        return None if old.all() else _without_spare_names(record.select(np.flatnonzero(~old)))


def _without_spare_names(record: Events) -> Events:
    def used(names: list[str], column: str) -> list[str]:
        return list(compress(names, np.isin(keys_of(names), record.table[column])))

    return structs.replace(
        record, user_ids=used(record.user_ids, "user"), item_ids=used(record.item_ids, "item")
    )
