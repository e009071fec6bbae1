"""The burst detector: is the latest traffic too dense for the calm rate?"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.records import SECOND, Reals

Integers = NDArray[np.int64]

# Spans are in seconds. A busy second is one with a visit.
QUARTER = 900
KEPT_SECONDS = 16_384  # three hours behind and one ahead
KEPT_QUARTERS = 1024
TESTED = 1800
REFRESH = 5
BLOCK = 20  # busy seconds in one measurement of the rate
# The calm rate follows a morning's ramp, but neither a jump nor a dip.
DOUBLING, HALVING = 900, 1800
OUTAGE = 600
# Each test weighs the calm rate against this multiple of it. They break even at 2.2 and 1.6.
ONSET_RATIO, ENDING_RATIO = 4.0, 2.5
# Log likelihood ratios.
ONSET_EVIDENCE, ENDING_EVIDENCE = 18.0, 7.0
SHORTEST_ENDING = 4.5  # so that events still on their way do not end a burst


class _Calm(NamedTuple):
    start: int
    rates: Reals  # for each second from the start
    dispersion: float  # variance over mean of a second's visits


class Traffic:
    """Visits by second and by quarter of an hour. The calm rate is scaled by `margin`."""

    def __init__(self, margin: float = 1.0) -> None:
        self.margin = margin
        # Sorted buckets in the first row, and their visits in the second.
        self._seconds = self._quarters = np.zeros((2, 0), np.int64)
        self._calm: _Calm | None = None
        self._calm_until: int | None = None

    def count(self, times: Integers) -> None:
        if not len(times):
            return
        seconds = np.sort(times) // SECOND
        self._seconds = _added(self._seconds, seconds, KEPT_SECONDS)
        self._quarters = _added(self._quarters, seconds // QUARTER, KEPT_QUARTERS)
        if self._calm_until is not None and seconds[0] < self._calm_until:
            self._calm_until = None

    def bursting(self, now: int) -> bool:
        second = now // SECOND
        # The estimate trails and moves in steps, so that most calls can reuse it.
        until = (second - REFRESH + 1) // REFRESH * REFRESH
        if until != self._calm_until:
            self._calm, self._calm_until = _calm(self._seconds, self._quarters, until), until
        if self._calm is None:
            return False
        visits = _dense(self._seconds, self._calm.start, second + 1) / self._calm.dispersion
        expected = self._calm.rates[: len(visits)] * (self.margin / self._calm.dispersion)
        return _ends_in_burst(visits, expected)

    def rate(self, now: int, seconds: int) -> float:
        """Visits a second, over so many whole seconds."""
        return float(_dense(self._seconds, now // SECOND - seconds, now // SECOND).mean())

    def calm_rate(self, now: int) -> float:
        """What `bursting` has just expected of a second, or NaN."""
        if self._calm is None:
            return math.nan
        return float(self._calm.rates.take(now // SECOND - self._calm.start, mode="clip"))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"seconds": self._seconds.copy(), "quarters": self._quarters.copy()}

    @classmethod
    def restored(cls, arrays: Mapping[str, NDArray[Any]]) -> "Traffic":
        traffic = cls()
        traffic._seconds = np.array(arrays["seconds"], np.int64)
        traffic._quarters = np.array(arrays["quarters"], np.int64)
        return traffic


def _added(tally: Integers, buckets: Integers, limit: int) -> Integers:
    """Count these sorted buckets. Keeping the latest `limit` makes the order of calls moot."""
    places = tally[0].searchsorted(buckets)
    if places[-1] == tally.shape[1] or (tally[0, places] != buckets).any():
        kept, moved = tally[:, : places[0]], tally[:, places[0] :]
        merged = np.sort(np.concatenate([moved[0], buckets]), kind="stable")
        distinct = merged[np.concatenate([[True], merged[1:] > merged[:-1]])]
        tail = np.array([distinct, np.zeros_like(distinct)])
        tail[1, distinct.searchsorted(moved[0])] = moved[1]
        tally = np.concatenate([kept, tail], axis=1)
        places = tally[0].searchsorted(buckets)
    np.add.at(tally[1], places, 1)
    return tally[:, -limit:].copy() if tally.shape[1] > limit else tally


def _dense(tally: Integers, start: int, stop: int) -> Reals:
    first, last = tally[0].searchsorted([start, stop])
    visits = np.zeros(stop - start)
    visits[tally[0, first:last] - start] = tally[1, first:last]
    return visits


def _ends_in_burst(visits: Reals, expected: Reals) -> bool:
    """Two sequential likelihood-ratio tests take turns: one for an onset, one for its end."""
    onset = visits * math.log(ONSET_RATIO) - expected * (ONSET_RATIO - 1)
    if (at := _first_rise(onset, 0, ONSET_EVIDENCE)) is None:
        return False
    ending = expected * (ENDING_RATIO - 1) - visits * math.log(ENDING_RATIO)
    # The unfinished second may start a burst, but it is too soon to call it thin.
    ending = np.minimum(ending[:-1], ENDING_EVIDENCE / SHORTEST_ENDING)
    while (at := _first_rise(ending, at, ENDING_EVIDENCE)) is not None:
        if (at := _first_rise(onset, at, ONSET_EVIDENCE)) is None:
            return False
    return True


def _first_rise(steps: Reals, start: int, height: float) -> int | None:
    """Where the first run of steps from `start` that sums to over `height` stops."""
    walk = steps[start:].cumsum()
    (risen,) = (walk - np.minimum(np.minimum.accumulate(walk), 0) > height).nonzero()
    return start + int(risen[0]) + 1 if len(risen) else None


def _calm(seconds: Integers, quarters: Integers, until: int) -> _Calm | None:
    """What the visits before `until` say about calm traffic, if there are enough."""
    busy, visits = _history(seconds, until)
    blocks = (len(busy) - 1) // BLOCK
    if blocks < 1:
        return None
    edges = busy[: blocks * BLOCK + 1 : BLOCK]
    counts = visits[1 : blocks * BLOCK + 1].reshape(blocks, BLOCK).astype(float)
    totals, spans = counts.sum(axis=1), edges[1:] - edges[:-1]
    # A launch has no calm rate until a block's second half is no denser than its first.
    for first in range(blocks):
        start, middle, stop = busy[first * BLOCK :: BLOCK // 2][:3].tolist()
        late, share = counts[first, BLOCK // 2 :].sum(), (stop - middle) / (stop - start)
        even = totals[first] * share
        if late < 1.1 * even + 2.5 * math.sqrt(even * (1 - share)):
            break
    else:
        return None
    rates = totals / spans
    # The upper quartile includes regular batches, but not the edges of a burst.
    dispersions = np.sort(((counts**2).sum(axis=1) / totals - rates)[first:][-48:])
    dispersion = max(1.0, float(dispersions[(len(dispersions) - 1) * 3 // 4]))

    # A second is judged by the blocks that ended before it, and the first block by none.
    ends = edges[first + 1 :] + 1
    start, stop = max(until - TESTED, int(ends[0])), until + 2 * REFRESH
    bounds = np.concatenate([np.maximum(ends, start), [stop]])
    recent = np.repeat(_followed(rates[first:], spans[first:]), bounds[1:] - bounds[:-1])
    return _Calm(start, np.maximum(recent, _usual(quarters, start, stop)), dispersion)


def _history(seconds: Integers, until: int) -> Integers:
    """Two or three hours since the last outage, or longer if traffic is sparse."""
    last = seconds[0].searchsorted(until)
    if not last:
        return seconds[:, :0]
    # Starting on the hour keeps the blocks still from one call to the next.
    start = min(until - 7200, seconds[0, max(last - 10 * BLOCK, 0)]) // 3600 * 3600
    history = seconds[:, seconds[0].searchsorted(start) : last]
    busy = np.concatenate([history[0], [until]])
    gaps = busy[BLOCK + 1 :] - busy[BLOCK:-1]
    (outages,) = ((gaps > OUTAGE) & (gaps > busy[BLOCK:-1] - busy[: -BLOCK - 1])).nonzero()
    return history[:, outages[-1] + BLOCK + 1 :] if len(outages) else history


def _followed(rates: Reals, spans: Integers) -> list[float]:
    """The rates, with a limit on how fast they may rise and fall."""
    capped = np.minimum(spans, 10 * DOUBLING)
    rises, falls = np.exp2(capped / DOUBLING), np.exp2(capped / -HALVING)
    level, levels = float(rates[0]), []
    for rate, rise, fall in zip(rates.tolist(), rises.tolist(), falls.tolist(), strict=True):
        level = min(rate, level * rise) if rate > level else max(rate, level * fall)
        levels.append(level)
    return levels


def _usual(quarters: Integers, start: int, stop: int) -> Reals:
    """For each second, the rate that two of the last seven days reached around that time."""
    first, last = start // QUARTER, stop // QUARTER
    days = _dense(quarters, first - 1 - 7 * 96, first - 1).reshape(7, 96)[:, : last - first + 3]
    peaks = np.maximum(np.maximum(days[:, :-2], days[:, 1:-1]), days[:, 2:])
    rates = np.sort(peaks, axis=0)[-2] / QUARTER
    return rates.repeat(QUARTER)[start - first * QUARTER : stop - first * QUARTER]
