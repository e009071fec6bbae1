"""Folds events into each item's counts and its decayed popularity."""

import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import GREATEST_FACTOR, LEAST_FACTOR
from palate.config import Settings
from palate.records import Floats, Keys, Rows, Table, code_of, key_of
from palate.state.clock import ActivityClock
from palate.state.columns import Columns
from palate.state.profiles import IMPRESSION_CODE

HALF_LIVES = np.array([1 / 8, 1, 7, 90])  # in days


class ActionWeights:
    def __init__(self, settings: Settings) -> None:
        names = sorted(settings.actions, key=code_of)
        self.codes = np.array([code_of(name) for name in names], np.uint32)
        self.weights = np.array([settings.actions[name] for name in names], np.float32)
        self.scales = np.array([settings.value_scales.get(name, 0) for name in names], np.float32)
        self.fingerprint = key_of(f"{names} {self.weights.tolist()} {self.scales.tolist()}")

    def of(self, actions: NDArray[np.uint32], values: Floats) -> Floats:
        """As the viewer kernel weighs: 0 for an action not in the settings, NaN for a skip."""
        places = np.searchsorted(self.codes[:-1], actions)
        known = self.codes[places] == actions
        weights, scales = self.weights[places] * known, self.scales[places] * known
        if len(scaled := np.flatnonzero((scales > 0) & ~np.isnan(values))):
            factors = np.log2(1 + np.maximum(values[scaled], 0) / scales[scaled].astype(np.float64))
            factors[factors < LEAST_FACTOR] = np.nan
            weights[scaled] *= np.minimum(factors, GREATEST_FACTOR)
        return weights

    def unscaled(self, actions: NDArray[np.uint32]) -> Floats:
        return self.of(actions, np.full(len(actions), np.nan, np.float32))

    def disliked(self, events: Table, subjects: Keys) -> NDArray[np.bool_]:
        """For events in order of time: whether a dislike of the event's subject still stands."""
        weights = self.of(events["action"], events["value"])
        if not (weights < 0).any():
            return weights < 0
        praising = self.unscaled(events["action"]) > 1
        verdicts = np.flatnonzero((weights < 0) | praising & (weights > 0))[::-1]
        verdicts = verdicts[np.unique(subjects[verdicts], return_index=True)[1]]
        return np.isin(subjects, subjects[verdicts[weights[verdicts] < 0]])

    def liked(self, events: Table, subjects: Keys) -> NDArray[np.bool_]:
        return (self.of(events["action"], events["value"]) > 0) & ~self.disliked(events, subjects)


def count_events(columns: Columns, rows: Rows, events: Table, weights: ActionWeights) -> Rows:
    """Count events that have an item, and return the distinct rows that were engaged with."""
    if not len(rows):
        return rows
    items, totals = columns.items, columns.totals
    clock = ActivityClock(columns)
    clock.observe(events["time"])
    order = np.argsort(rows)
    rows, days, actions = rows[order], clock.days(events["time"])[order], events["action"][order]
    weight = weights.of(actions, events["value"][order])
    engaged, shown = weight > 0, actions == IMPRESSION_CODE
    firsts = _run_starts(rows)
    touched = rows[firsts]
    items["born"][touched] = np.fmin(items["born"][touched], np.minimum.reduceat(days, firsts))
    for name, counted in ("engagements", engaged), ("impressions", shown), ("dislikes", weight < 0):
        items[name][touched] += np.add.reduceat(counted, firsts, dtype=np.uint32)
    totals["engagements"] += np.count_nonzero(engaged)
    totals["impressions"] += np.count_nonzero(shown)
    if columns.total("impressions"):
        fed = ~events["searched"][order]
        _count_plays(columns.listings, rows, events["time"][order], shown & fed, engaged & fed)
    if not len(rows := rows[engaged]):
        return rows
    # Newer events count for more, in place of older ones decaying: no count ever needs a sweep.
    grown = days[engaged, None] / HALF_LIVES + np.log2(weight[engaged, None])
    firsts = _run_starts(rows)
    sums = np.logaddexp2.reduceat(grown, firsts)
    totals["trend"] = np.logaddexp2(totals["trend"], np.logaddexp2.reduce(sums))
    items["trend"][rows[firsts]] = np.logaddexp2(items["trend"][rows[firsts]], sums)
    return rows[firsts]


def _count_plays(
    listings: Table, rows: Rows, times: Keys, shown: NDArray[np.bool_], played: NDArray[np.bool_]
) -> None:
    """Only what an impression can have led to counts as a play. The rows are in order."""
    firsts, never = _run_starts(rows), np.iinfo(np.int64).max
    known = listings["first_shown"][rows]
    since = np.minimum(np.where(known, known, never), np.where(shown, times.clip(1), never))
    since = np.minimum.reduceat(since, firsts)
    listings["first_shown"][rows[firsts]] = np.where(since < never, since, 0)
    played = played & (times >= np.repeat(since, np.diff(firsts, append=len(rows))))
    listings["plays"][rows[firsts]] += np.add.reduceat(played, firsts, dtype=np.uint32)


def _run_starts(ordered: Rows) -> NDArray[np.intp]:
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
