"""Folds the events of calls into the burst detector and the ledgers, and keeps the decks dealt."""

import logging
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import DISCOVERY_DECK, TRENDING_DECK, Tables
from palate.records import SECOND, Table, pair_keys
from palate.state.bandits.bursts import Traffic
from palate.state.bandits.credits import visits_and_credits
from palate.state.bandits.dealer import Dealer
from palate.state.bandits.decks import writable_decks
from palate.state.bandits.history import BanditHistory, Posteriors
from palate.state.bandits.ledger import CALM, EVERYONE, Ledger
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.storage.experiments import Experiment
from palate.storage.store import Store

_QUICK_INTERVAL = SECOND // 5  # for the trending and newcomers' decks
_SLOW_INTERVAL = 2 * SECOND
_TIME_AN_ITEM = 5  # a deal reads every item's counts, so a large ledger is dealt less often
# A change to the catalogue brings the slow deal forward, but a stream of them only so often.
_EARLY_INTERVAL, _EARLY_DEALS = SECOND, 10
_IDLE_INTERVAL = 60 * SECOND  # items expire
_REMEMBERED_HITS = 1 << 18
_SAVED_VERSION = 1
_log = logging.getLogger(__name__)


class Bandits:
    def __init__(self, data: Path, store: Store) -> None:
        self._store, self._decks = store, writable_decks(data)
        self._file = data / "live" / "bandits.npz"
        self.position = self.burst = 0
        self._traffic, self._ledgers = Traffic(), {"": Ledger()}
        self._hit_marks = np.zeros(_REMEMBERED_HITS, np.uint32)
        self._arms: dict[str, tuple[Experiment, int]] = {}
        self._quick = self._slow = (-1, 0)  # the position and the time of the last deal
        self._relisted, self._early_time = False, 0
        self._history, self._posteriors = BanditHistory(data), dict[int, Posteriors]()
        try:
            self._restore()
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            _log.warning("learning the bandits again from the log: %s", error)

    @property
    def settled(self) -> bool:
        dealt = self._slow[0] == self.position and not self._relisted
        return dealt and self.position >= self._store.last_position()

    def split(self, experiments: list[Experiment]) -> None:
        """Give each arm a lane, in order. It starts with what everyone's has learned."""
        self._arms = {
            f"{experiment.started}-{arm}": (experiment, arm)
            for experiment in experiments
            for arm in range(len(experiment.arms))
        }
        known, shared = self._ledgers, self._ledgers[""]
        self._ledgers = {"": shared}
        for lane in self._arms:
            self._ledgers[lane] = known.get(lane) or Ledger.restored(shared.arrays())
        self.deal_soon()

    def deal_soon(self) -> None:
        self._quick = self._slow = (-1, 0)

    def note_relisting(self) -> None:
        """Items have come or gone."""
        self._relisted = True

    def fold(self, weights: ActionWeights) -> None:
        """One run of the log, so that a long one never holds a hide up."""
        runs = self._store.event_runs(self.position, self._store.last_position())
        position, records = next(runs, (self.position, []))
        if called := [record for record in records if record.received]:
            visits, credits = visits_and_credits(called, weights)
            self._traffic.count(visits)
            credits = self._first_hits(credits)
            self._ledgers[""].add(credits)
            for lane, (experiment, arm) in self._arms.items():
                own = experiment.arms_of(credits["user"]) == arm
                self._ledgers[lane].add(credits[own | (credits["time"] < experiment.started)])
        self.position = position

    def deal(self, columns: Columns, tables: Tables, now: int) -> None:
        if self._traffic.bursting(now) != bool(self.burst):
            self.burst = CALM if self.burst else now // SECOND
            self.deal_soon()
        self._deal(columns, tables, now)
        if self.burst:
            self._history.note_burst(now)
        if DISCOVERY_DECK in (known := self._posteriors) and self._history.is_due(now):
            self._history.add(now, self._traffic, known[TRENDING_DECK], known[DISCOVERY_DECK])

    def _deal(self, columns: Columns, tables: Tables, now: int) -> None:
        slow = self._is_due(self._slow, _SLOW_INTERVAL, now) or self._deals_early(now)
        counted = sum(
            len(tally.keys) for tally, _ in self._ledgers[""].tallies(self.burst, EVERYONE)
        )
        interval = max(_QUICK_INTERVAL, counted * _TIME_AN_ITEM)
        if not slow and not self._is_due(self._quick, interval, now):
            return
        self._relisted &= not slow
        for decks, ledger in zip(self._decks, self._ledgers.values(), strict=False):
            dealer = Dealer(ledger, columns, tables, now, self.position)
            dealer.deal_trending(decks, self.burst, with_groups=slow)
            if slow:
                dealer.deal_discovery(decks)
            if ledger is self._ledgers[""]:
                self._posteriors |= dealer.posteriors
        self._quick = self.position, now
        self._slow = self._quick if slow else self._slow

    def _deals_early(self, now: int) -> bool:
        spent = min(max(self._early_time, now - _EARLY_DEALS * _EARLY_INTERVAL), now)
        due = self._relisted and abs(now - self._slow[1]) >= _QUICK_INTERVAL
        if early := due and spent + _EARLY_INTERVAL <= now:
            self._early_time = spent + _EARLY_INTERVAL
        return early

    def _is_due(self, last: tuple[int, int], interval: int, now: int) -> bool:
        return abs(now - last[1]) >= (_IDLE_INTERVAL if last[0] == self.position else interval)

    def _first_hits(self, credits: Table) -> Table:
        """A reward is one user's yes to one item, however often they say it."""
        hits = np.flatnonzero(credits["hit"])
        pairs = pair_keys(credits["user"][hits], credits["item"][hits]).view(np.uint64)
        pairs, firsts = np.unique(pairs, return_index=True)
        places, marks = pairs % _REMEMBERED_HITS, (pairs >> 32).astype(np.uint32)
        kept = credits["hit"] == 0
        kept[hits[firsts[self._hit_marks[places] != marks]]] = True
        self._hit_marks[places] = marks
        return credits[kept]

    def save(self) -> None:
        arrays = {"head": np.array([_SAVED_VERSION, self.position, self.burst])}
        arrays |= {"marks": self._hit_marks} | _under("traffic", self._traffic.arrays())
        for lane, ledger in self._ledgers.items():
            arrays |= _under(f"lane {lane}", ledger.arrays())
        unfinished = self._file.with_name("unfinished.npz")
        np.savez(unfinished, allow_pickle=False, **arrays)
        unfinished.replace(self._file)

    def _restore(self) -> None:
        parts: dict[str, dict[str, NDArray[Any]]] = {}
        with np.load(self._file) as saved:
            for name in saved.files:
                part, _, key = name.rpartition("/")
                parts.setdefault(part, {})[key] = saved[name]
        own, traffic = parts.pop(""), Traffic.restored(parts.pop("traffic"))
        version, position, burst = own["head"].tolist()
        if version != _SAVED_VERSION or position > self._store.last_position():
            raise ValueError(f"{self._file} belongs to another version or another log")
        self._ledgers = {
            name[len("lane ") :]: Ledger.restored(part) for name, part in parts.items()
        }
        self._traffic, self._hit_marks = traffic, own["marks"]
        self.position, self.burst = position, burst


def _under(part: str, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {f"{part}/{name}": values for name, values in arrays.items()}
