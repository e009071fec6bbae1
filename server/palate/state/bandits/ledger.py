"""What a bandit has learned: each item's hits and impressions, by state of traffic and cohort."""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.records import DAY, SECOND, Keys, Table
from palate.state.feed_ids import KNOWN_USER, NEWCOMERS

Counts = NDArray[np.float64]  # a row for each item: hits, impressions
# An event, with the occasion on which its item was served.
CREDIT = np.dtype([(name, "<i8") for name in ("user", "item", "time", "burst", "cohort", "hit")])
EVERYONE = KNOWN_USER  # as a cohort to read from, it takes in the newcomers too
CALM = 0
_HALF_LIFE = 7 * DAY
_MOST_ITEMS = 200_000
_MOST_BURSTS = 8
_FORGOTTEN = 1e-4


class Tally:
    def __init__(self, keys: Keys | None = None, counts: Counts | None = None) -> None:
        self._places = {} if keys is None else {key: n for n, key in enumerate(keys.tolist())}
        # The last row is never used, and so answers for unknown items.
        self._keys, self._counts = np.zeros(1, np.int64), np.zeros((1, 2))
        if keys is not None and counts is not None:
            self._keys, self._counts = np.append(keys, 0), np.vstack([counts, self._counts])

    @property
    def keys(self) -> Keys:
        return self._keys[: len(self._places)]

    @property
    def counts(self) -> Counts:
        return self._counts[: len(self._places)]

    def add(self, keys: Keys, hits: Table, weights: Counts) -> None:
        keys, inverse = np.unique(keys, return_inverse=True)
        known = self._places
        places = np.array([known.setdefault(key, len(known)) for key in keys.tolist()])
        if (short := len(known) + 1 - len(self._keys)) > 0:
            more = short + len(known) // 2
            self._keys = np.pad(self._keys, (0, more))
            self._counts = np.pad(self._counts, ((0, more), (0, 0)))
        self._keys[places] = keys
        np.add.at(self._counts, (places[inverse], 1 - hits), weights)

    def of(self, keys: Keys) -> Counts:
        return self._counts[list(map(self._places.get, keys.tolist(), repeat(-1)))]

    def heaviest(self, count: int) -> "Tally":
        kept = np.argsort(-self.counts @ (20, 1), kind="stable")[:count]
        return Tally(self.keys[kept], self.counts[kept])


class Ledger:
    """Calm periods share their counts, and each burst has its own. Order makes no difference."""

    def __init__(self) -> None:
        self._tallies: dict[tuple[int, int], Tally] = {}  # by burst and cohort
        self._ends: dict[int, int] = {}  # when each burst last served something
        # Later events count for more, in place of earlier ones fading.
        self._epoch = self._latest = 0

    def add(self, credits: Table) -> None:
        if not len(credits):
            return
        self._latest = max(self._latest, int(credits["time"].max()))
        if self._latest - self._epoch > 10 * _HALF_LIFE:
            for tally in self._tallies.values():
                tally.counts[:] *= self._scale
            self._epoch = self._latest
        for burst in np.unique(credits["burst"]).tolist():
            own = credits[credits["burst"] == burst]
            self._ends[burst] = max(self._ends.get(burst, 0), int(own["time"].max()))
            for cohort in {EVERYONE, NEWCOMERS, *np.unique(own["cohort"]).tolist()}:
                members = (
                    own["cohort"] >= cohort if cohort <= NEWCOMERS else own["cohort"] == cohort
                )
                self._count(burst, cohort, own[members])
        if len(self._ends) > _MOST_BURSTS + 1:
            kept = {CALM, *sorted(self._ends)[-_MOST_BURSTS:]}
            self._ends = {burst: end for burst, end in self._ends.items() if burst in kept}
            self._tallies = {key: tally for key, tally in self._tallies.items() if key[0] in kept}

    def _count(self, burst: int, cohort: int, credits: Table) -> None:
        if len(credits):
            tally = self._tallies.get((burst, cohort)) or Tally()
            weights = np.exp2((credits["time"] - self._epoch) / _HALF_LIFE)
            tally.add(credits["item"], credits["hit"], weights)
            most = _MOST_ITEMS if (burst, cohort) == (CALM, EVERYONE) else _MOST_ITEMS // 10
            self._tallies[burst, cohort] = (
                tally.heaviest(most // 2) if len(tally.keys) > most else tally
            )

    @property
    def _scale(self) -> float:
        return 2 ** ((self._epoch - self._latest) / _HALF_LIFE)

    def tallies(self, burst: int, cohort: int) -> list[tuple[Tally, float]]:
        """Those that count in a state, each with its weight."""
        weights = self._fading(burst) if burst else [(CALM, 1.0)]
        return [
            (self._tallies[earlier, cohort], weight * self._scale)
            for earlier, weight in weights
            if (earlier, cohort) in self._tallies
        ]

    def all_tallies(self) -> list[tuple[Tally, float]]:
        """Everyone's, in any state."""
        return [(t, self._scale) for (_, cohort), t in self._tallies.items() if cohort == EVERYONE]

    def _fading(self, burst: int) -> Iterator[tuple[int, float]]:
        """In the calm after a burst, its counts halve in a quarter of the time that it lasted."""
        weight, later = 1.0, burst
        for start in sorted((start for start in self._ends if CALM < start <= burst), reverse=True):
            end = self._ends[start] / SECOND
            weight *= 0.5 ** (max(later - end, 0) / max((end - start) / 4, 2))
            if weight < _FORGOTTEN:
                return
            yield start, weight
            later = start

    def arrays(self) -> dict[str, NDArray[Any]]:
        tallies = [Tally(), *self._tallies.values()]
        return {
            "times": np.array([self._epoch, self._latest]),
            "ends": np.array(list(self._ends.items()), np.int64),
            "tallies": np.array(
                [(*key, len(t.keys)) for key, t in self._tallies.items()], np.int64
            ),
            "keys": np.concatenate([tally.keys for tally in tallies]),
            "counts": np.concatenate([tally.counts for tally in tallies]),
        }

    @classmethod
    def restored(cls, arrays: Mapping[str, NDArray[Any]]) -> "Ledger":
        ledger, first = cls(), 0
        ledger._epoch, ledger._latest = arrays["times"].tolist()
        ledger._ends = dict(arrays["ends"].tolist())
        for burst, cohort, size in arrays["tallies"].tolist():
            own, first = slice(first, first + size), first + size
            ledger._tallies[burst, cohort] = Tally(arrays["keys"][own], arrays["counts"][own])
        return ledger
