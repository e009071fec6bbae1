"""Credits impressions and clicks to the sources that served their items.

Workers keep a share of their pages in a ring, so that those last half an hour at any load. The
supervisor reads the log, and looks its events' feed_ids up there. In a cluster it reads every
replica's events, and finds only this replica's pages.
"""

import numpy as np

from palate._ext.meters import Meter
from palate.records import END_OF_TIME, HOUR, Events, key_of
from palate.state.counters import ActionWeights
from palate.state.meters import TRACKED_BYTES, Meters
from palate.state.profiles import IMPRESSION_CODE
from palate.storage.served_records import ServedPage

_KEPT_TIME = HOUR // 2
# A quarter of the ring is for bursts. The rest fills no sooner than the time is up.
_TIME_A_BYTE = _KEPT_TIME / (0.7 * TRACKED_BYTES)
_BURST_TIME = _KEPT_TIME // 3
_RING_PAGE_BYTES = 56  # besides its items
_MOST_WORDS = 1024
_MARKS = 1 << 20


class PageTracker:
    """One worker's side."""

    def __init__(self, meters: Meters, place: int) -> None:
        self.meter, self._ring = Meter(meters.boards[place]), meters.tracked
        self._time_a_byte, self._due = _TIME_A_BYTE * len(meters.boards), 0.0

    def add(self, page: ServedPage) -> None:
        sources = page.sources
        if tracked := page.time >= self._due:
            packed = page.items + sources + bytes(-len(sources) % 8)
            cost = (len(packed) + _RING_PAGE_BYTES) * self._time_a_byte
            self._due = max(self._due, page.time - _BURST_TIME) + cost
            self._ring.append(key_of(page.feed_id), page.time, 0, packed)
        self.meter.page(sources, tracked)


class ClickCounter:
    """The supervisor's side. An item of a page counts once as shown, and once as clicked."""

    def __init__(self, meters: Meters) -> None:
        self._ring, self._marks = meters.tracked, np.zeros(_MARKS, np.uint32).data
        self._counts = meters.watch["impressions"], meters.watch["clicks"]

    def count(self, record: Events, weights: ActionWeights) -> None:
        if not record.feed_ids:
            return
        events = record.table
        clicked = weights.of(events["action"], events["value"]) > 0
        rows = np.flatnonzero(clicked | (events["action"] == IMPRESSION_CODE))
        pages: dict[str, dict[int, int]] = {"": {}}
        for row, item, click in zip(
            rows.tolist(), events["item"][rows].tolist(), clicked[rows].tolist(), strict=True
        ):
            if (feed_id := record.feed_ids[row]) not in pages:
                pages[feed_id] = self._sources(feed_id)
            source = pages[feed_id].get(item)
            if source is not None and self._is_first(hash((feed_id, item, click))):
                self._counts[click][source] += 1

    def _sources(self, feed_id: str) -> dict[int, int]:
        """By item key. Empty for a page that is not in the ring."""
        packed = self._ring.served(key_of(feed_id), 0, END_OF_TIME, _MOST_WORDS)
        count = len(packed) // 9
        return dict(zip(memoryview(packed).cast("q")[:count], packed[8 * count :], strict=False))

    def _is_first(self, fingerprint: int) -> bool:
        place, mark = fingerprint % _MARKS, fingerprint >> 32 & 0xFFFFFFFF
        is_first, self._marks[place] = self._marks[place] != mark, mark
        return is_first
