"""The lists that all users share: what is trending, and what is fresh."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import ARM
from palate.records import Rows
from palate.state.catalogue import showable
from palate.state.columns import FRESH_LENGTH, TRENDING_LENGTH, Columns
from palate.state.facts import UNDATED

_KEPT = 640
_SPARE = 128
_SCALE_ORDER = (2, 1, 3, 0)  # a week, a day, months, hours
_FRESH_IMPRESSIONS = 1000


class _Leaders:
    """The rows with the largest values. A value changes only when its row is touched."""

    def __init__(self) -> None:
        self.rows = np.zeros(0, np.int32)
        self._lost = _SPARE + 1

    def update(self, columns: Columns, values: NDArray[Any], touched: Rows, now: int) -> None:
        rows = showable(columns, self.rows, now)
        self._lost += len(self.rows) - len(rows)
        if self._lost > _SPARE:  # rows that were passed over may now belong
            self._lost = 0
            rows = showable(columns, np.arange(columns.count, dtype=np.int32), now)
        else:
            rows = np.union1d(rows, touched)
        own = values[rows]
        if len(rows) > 2 * _KEPT:
            leading = own >= np.partition(own, -_KEPT)[-_KEPT]
            rows, own = rows[leading], own[leading]
        # Ties go to the later row, which is the newer item.
        self.rows = rows[np.argsort(own, kind="stable")[: -_KEPT - 1 : -1]]


class Shortlists:
    def __init__(self) -> None:
        self._trending = {scale: _Leaders() for scale in _SCALE_ORDER}
        self._newest = _Leaders()

    def refresh(self, columns: Columns, touched: Rows, now: int) -> None:
        """Rewrite the lists, given the rows whose counts or listings changed since last time."""
        touched = showable(columns, touched, now)
        by_rank = np.full((_KEPT, len(_SCALE_ORDER)), -1, np.int32)
        for place, (scale, leaders) in enumerate(self._trending.items()):
            leaders.update(columns, columns.items["trend"][:, scale], touched, now)
            rows = leaders.rows[columns.items["engagements"][leaders.rows] > 0]
            by_rank[: len(rows), place] = rows
        rows = by_rank[by_rank >= 0]
        rows = rows[np.sort(np.unique(rows, return_index=True)[1])][:TRENDING_LENGTH]
        columns.trending[: len(rows)] = rows
        columns.trending[len(rows) :] = -1
        self._newest.update(columns, columns.listings["created"], touched, now)
        columns.fresh[:] = _arms(columns, self._newest.rows)


def _arms(columns: Columns, newest: Rows) -> NDArray[np.void]:
    """Beta posteriors on the click rate, with the catalogue's rate as the prior's mean."""
    newest = newest[columns.listings["created"][newest] != UNDATED]
    rows = newest[columns.items["impressions"][newest] < _FRESH_IMPRESSIONS][:FRESH_LENGTH]
    shown = columns.items["impressions"][rows].astype(np.float32)
    hits = np.minimum(columns.items["engagements"][rows], shown)
    misses_per_hit = (columns.total("impressions") + 1) / (columns.total("engagements") + 1) - 1
    arms = np.zeros(FRESH_LENGTH, ARM)
    arms["row"] = -1
    arms["row"][: len(rows)] = rows
    arms["alpha"][: len(rows)] = 1 + hits
    arms["beta"][: len(rows)] = max(misses_per_hit, 1) + shown - hits
    return arms
