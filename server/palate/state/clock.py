"""The activity clock: days, on which a gap with no events counts as one day at most."""

import numpy as np
from numpy.typing import NDArray

from palate.records import DAY
from palate.state.columns import Columns

Times = NDArray[np.int64]
Days = NDArray[np.float64]


class ActivityClock:
    """Straight lines through (time, day) knots. The first stored row holds their number."""

    def __init__(self, columns: Columns) -> None:
        self._stored, self._totals = columns.knots, columns.totals

    @property
    def _knots(self) -> Days:
        return self._stored[1 : 1 + int(self._stored[0, 0])]

    def days(self, times: Times) -> Days:
        knots = self._knots
        if not len(knots):
            return times / DAY
        before = np.minimum((times - knots[0, 0]) / DAY, 0)
        after = np.minimum(np.maximum((times - knots[-1, 0]) / DAY, 0), 1)
        return np.interp(times, knots[:, 0], knots[:, 1]) + before + after

    def observe(self, times: Times) -> None:
        """Stretch the clock over these events. Days that it has given out never change."""
        knots = self._knots
        if not len(knots):
            knots = np.array([[times.min(), times.min() / DAY]])
        if len(later := times[times > knots[-1, 0]]):
            knots = _extended(knots, later)
        if len(earlier := times[times < knots[0, 0]]):
            knots = -_extended(-knots[::-1], -earlier)[::-1]
        knots = knots[1 - len(self._stored) :]
        self._stored[1 : 1 + len(knots)] = knots
        self._stored[0, 0] = len(knots)
        self._totals["last_time"], self._totals["last_day"] = knots[-1]


def _extended(knots: Days, later: Times) -> Days:
    tail = knots[-2:]
    times = np.concatenate([tail[:, 0], np.sort(later)])
    steps = np.diff(times) / DAY
    days = tail[-1, 1] + np.cumsum(np.minimum(steps[len(tail) - 1 :], 1))
    points = np.column_stack([times, np.concatenate([tail[:, 1], days])])
    # The line bends only at the ends of a shortened gap.
    shortened = steps - np.diff(points[:, 1]) > 1e-6
    bends = np.concatenate([[True], shortened[:-1] | shortened[1:], [True]])
    return np.concatenate([knots[:-2], points[bends]])
