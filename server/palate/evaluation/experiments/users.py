"""One observation for each user of an experiment, as of any time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.evaluation.experiments.logs import Logs, places_in
from palate.evaluation.experiments.sequential import Numbers
from palate.records import SECOND, Keys, Table, pair_keys
from palate.state.counters import ActionWeights
from palate.state.profiles import IMPRESSION_CODE
from palate.storage.experiments import Experiment

_MINUTE = 60 * SECOND
_LONGEST_PAUSE = 5 * _MINUTE


class Totals(NamedTuple):
    """One entry for each user."""

    seen: Numbers  # items
    engaged: Numbers  # items
    positive: Numbers  # actions
    disliked: Numbers  # items
    minutes: Numbers


class Observations(NamedTuple):
    arms: NDArray[np.intp]
    during: Totals
    before: Totals
    crossed: int = 0  # users whom a merge has shown more than one arm
    has_impressions: bool = True  # if not, `seen` counts what was served


class _Tally(NamedTuple):
    """Amounts that users gained at times."""

    users: Keys
    times: Keys
    amounts: Numbers | None = None  # 1 each

    def totals(self, users: int, as_of: int) -> Numbers:
        due = self.times <= as_of
        amounts = None if self.amounts is None else self.amounts[due]
        return np.bincount(self.users[due], amounts, users).astype(np.float64)


class Population:
    """A user stays in the arm of their first page, whatever a merge shows them later.

    Leaving out those who cross would leave out the ones who log in, which an arm can sway.
    """

    def __init__(self, logs: Logs, experiment: Experiment, weights: ActionWeights) -> None:
        pages = logs.pages[np.argsort(logs.pages["time"], kind="stable")]
        keys, firsts, readers = np.unique(pages["user"], return_index=True, return_inverse=True)
        self._arms, self._entered = pages["arm"][firsts], pages["time"][firsts]
        ends = self._entered + experiment.window
        self._before = _history(logs.earlier, pages["asked"][firsts], weights, experiment.started)
        counted = pages["time"] < ends[readers]
        pages, readers = pages[counted], readers[counted]
        events = logs.caused[np.argsort(logs.caused["time"], kind="stable")]
        actors = places_in(keys, events["user"])
        counted = events["time"] < ends[actors]
        events, actors = events[counted], actors[counted]
        served = _Tally(readers, pages["time"], pages["size"].astype(np.float64))
        self._tallies = _tallies(events, actors, weights, served)
        # A stray impression must not make everything that was seen look clicked.
        impressions = np.count_nonzero(events["action"] == IMPRESSION_CODE)
        self._has_impressions = bool(impressions >= max(len(self._tallies["engaged"].users), 1))
        if not self._has_impressions:
            self._tallies["seen"] = served
        astray = pages["arm"] != self._arms[readers]
        self._astray = _Tally(readers[astray], pages["time"][astray])

    def observe(self, as_of: int) -> Observations:
        entered, count = self._entered <= as_of, len(self._arms)
        during = {
            name: tally.totals(count, as_of)[entered] for name, tally in self._tallies.items()
        }
        return Observations(
            self._arms[entered],
            Totals(**during),
            Totals(*(column[entered] for column in self._before)),
            int(np.count_nonzero(self._astray.totals(count, as_of))),
            self._has_impressions,
        )


def _history(events: Table, users: Keys, weights: ActionWeights, start: int) -> Totals:
    if not len(users):
        return Totals(*np.zeros((len(Totals._fields), 0)))
    keys, places = np.unique(users, return_inverse=True)
    events = events[np.argsort(events["time"], kind="stable")]
    actors = places_in(keys, events["user"])
    known = keys[actors] == events["user"]
    tallies = _tallies(events[known], actors[known], weights, _Tally(keys[:0], keys[:0]))
    return Totals(**{name: each.totals(len(keys), start)[places] for name, each in tallies.items()})


def _tallies(
    events: Table, users: Keys, weights: ActionWeights, pages: _Tally
) -> dict[str, _Tally]:
    """By the fields of Totals, for events in order of time."""
    times, weight = events["time"], weights.of(events["action"], events["value"])
    pairs = pair_keys(events["user"], events["item"])

    def once_each(keys: Keys, counted: NDArray[np.bool_]) -> _Tally:
        firsts = np.flatnonzero(counted)[np.unique(keys[counted], return_index=True)[1]]
        return _Tally(users[firsts], times[firsts])

    return {
        "seen": once_each(pairs, np.ones(len(events), bool)),
        "engaged": once_each(pairs, weight > 0),
        "positive": once_each(pair_keys(pairs, events["action"].astype(np.int64)), weight > 0),
        "disliked": once_each(pairs, weight < 0),
        "minutes": _minutes(np.append(users, pages.users), np.append(times, pages.times)),
    }


def _minutes(users: Keys, times: Keys) -> _Tally:
    order = np.lexsort((times, users))
    users, times = users[order], times[order]
    gaps = np.diff(times)
    counted = (np.diff(users) == 0) & (gaps > 0) & (gaps <= _LONGEST_PAUSE)
    return _Tally(users[1:][counted], times[1:][counted], gaps[counted] / _MINUTE)
