"""The lists that all users share: what is trending, what is fresh, and items' standings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.records import Rows
from palate.state.catalogue import showable
from palate.state.columns import FRESH_LENGTH, TRENDING_LENGTH, Columns
from palate.state.facts import UNDATED
from palate.state.standing import Standings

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
            rows = np.sort(np.concatenate([rows, touched]))  # np.union1d is several times slower
            rows = rows[np.diff(rows, prepend=-1) != 0]
        own = values[rows]
        if len(rows) > 2 * _KEPT:
            leading = own >= np.partition(own, -_KEPT)[-_KEPT]
            rows, own = rows[leading], own[leading]
        # Ties go to the later row, which is the newer item.
        self.rows = rows[np.argsort(own, kind="stable")[: -_KEPT - 1 : -1]]


class Shortlists:
    def __init__(self) -> None:
        self._trending = {scale: _Leaders() for scale in _SCALE_ORDER}
        self._newest, self._standings = _Leaders(), Standings()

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
        columns.fresh[:] = _fresh(columns, self._newest.rows)
        self._standings.refresh(columns)


def _fresh(columns: Columns, newest: Rows) -> Rows:
    """The newest that have been little shown, by their click rate at its most hopeful."""
    newest = newest[columns.listings["created"][newest] != UNDATED]
    rows = newest[columns.items["impressions"][newest] < _FRESH_IMPRESSIONS][:FRESH_LENGTH]
    shown = columns.items["impressions"][rows]
    hits = 1.0 + np.minimum(columns.items["engagements"][rows], shown)
    tries_per_hit = (columns.total("impressions") + 1) / (columns.total("engagements") + 1)
    hopes = (hits + np.sqrt(hits)) / (shown + max(tries_per_hit, 2))
    rows = rows[np.argsort(-hopes, kind="stable")]
    return np.pad(rows, (0, FRESH_LENGTH - len(rows)), constant_values=-1)
