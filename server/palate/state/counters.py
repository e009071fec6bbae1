"""Folds events into each item's counts and its decayed popularity."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from palate.records import Floats, Rows, code_of
from palate.state.clock import ActivityClock, Times
from palate.state.columns import Columns
from palate.state.profiles import IMPRESSION_CODE

HALF_LIVES = np.array([1 / 8, 1, 7, 90])  # in days


class ActionWeights:
    def __init__(self, by_name: Mapping[str, float]) -> None:
        self.by_code = dict(sorted((code_of(name), weight) for name, weight in by_name.items()))
        self._codes = np.array(list(self.by_code), np.uint32)
        self._weights = np.array(list(self.by_code.values()), np.float32)

    def of(self, actions: NDArray[np.uint32]) -> Floats:
        """An action that has left the settings weighs nothing."""
        places = np.searchsorted(self._codes[:-1], actions)
        return self._weights[places] * (self._codes[places] == actions)


def count_events(
    columns: Columns, rows: Rows, times: Times, actions: NDArray[np.uint32], weights: ActionWeights
) -> Rows:
    """Count events that have an item, and return the distinct rows that were engaged with."""
    if not len(rows):
        return rows
    items, totals = columns.items, columns.totals
    clock = ActivityClock(columns)
    clock.observe(times)
    order = np.argsort(rows)
    rows, days, actions = rows[order], clock.days(times)[order], actions[order]
    weight = weights.of(actions)
    engaged, shown = weight > 0, actions == IMPRESSION_CODE
    firsts = _run_starts(rows)
    touched = rows[firsts]
    items["born"][touched] = np.fmin(items["born"][touched], np.minimum.reduceat(days, firsts))
    for name, counted in ("engagements", engaged), ("impressions", shown), ("dislikes", weight < 0):
        items[name][touched] += np.add.reduceat(counted, firsts, dtype=np.uint32)
    totals["engagements"] += np.count_nonzero(engaged)
    totals["impressions"] += np.count_nonzero(shown)
    if not len(rows := rows[engaged]):
        return rows
    # Newer events count for more, in place of older ones decaying: no count ever needs a sweep.
    grown = days[engaged, None] / HALF_LIVES + np.log2(weight[engaged, None])
    firsts = _run_starts(rows)
    sums = np.logaddexp2.reduceat(grown, firsts)
    totals["trend"] = np.logaddexp2(totals["trend"], np.logaddexp2.reduce(sums))
    items["trend"][rows[firsts]] = np.logaddexp2(items["trend"][rows[firsts]], sums)
    return rows[firsts]


def _run_starts(ordered: Rows) -> NDArray[np.intp]:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
