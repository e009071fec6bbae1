"""Compares a logged page with the target's for the same request, slot by slot."""

from collections.abc import Sequence
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import NEWCOMERS_DECK
from palate.config import SOURCES
from palate.evaluation.off_policy.marginals import FREE, blank_row, marginals, rows_of
from palate.evaluation.off_policy.model import DRAWN_GRADE, GRADES, NO_GRADE, grades_of
from palate.evaluation.off_policy.replay import plan_of
from palate.feed.ranking import Ranking
from palate.records import Floats, Keys, Reals, Rows
from palate.state.feed_ids import KNOWN_USER, occasion_of
from palate.storage.served_records import ServedPage, Trace

LARGEST_WEIGHT = 1000  # beyond it, the log is taken never to show the item there
_RUNS = 24
_SWAP_RUNS = 200  # enough to meet each rare swap
_IS_DRAWN = np.isin(SOURCES, ("explore", "bandit", "different"))
_IS_GRADE = np.eye(GRADES, dtype=np.float32)
# The settings that decide which arm of a deck may take a slot, and how likely it is to.
_drawing = attrgetter(
    "draw", "authors", "filter", "boosts", "dislike_penalty", "served_hold_back_hours",
    "seen_hold_back_hours", "engaged_hold_back_hours",
)  # fmt: skip


class Slots(NamedTuple):
    """An entry for each slot that was asked for. Only the first three depend on what was served."""

    weights: Reals
    grades: Keys  # of the item that was served, or NO_GRADE
    liked: Reals
    users: Keys
    opens_page: NDArray[np.bool_]
    positions: Keys  # in the scroll
    offered: Floats  # the target's probability, by slot and grade
    unsupported: Reals  # the part of it that the log could not have shown
    squares: Reals  # the expected square of the weight

    def where(self, kept: NDArray[Any]) -> "Slots":
        return Slots._make(column[kept] for column in self)


def joined(parts: Sequence[Slots]) -> Slots:
    return Slots._make(np.concatenate(columns) for columns in zip(*parts, strict=True))


class Comparison(NamedTuple):
    ranking: Ranking
    page: ServedPage
    user: int
    liked: NDArray[np.bool_]
    logged: Trace
    target: Trace

    def slots(self) -> Slots:
        page, size, served = self.page, self.logged.size, len(self.page.sources)
        items, grades = self._items()
        was_drawn = _IS_DRAWN[np.frombuffer(page.sources, np.uint8)]
        keys, runs = np.frombuffer(page.items, "<i8"), self._logging_runs()
        logged, target = self._chances(items, np.pad(was_drawn, (0, size - served)))
        shown = np.arange(served), np.where(was_drawn, len(items), np.searchsorted(items, keys))
        # The page itself is one more run, which keeps its chance positive and its weight unbiased.
        own = np.where(was_drawn, 1, np.frombuffer(page.propensities, "<f4"))
        weights = target[shown] / ((runs * logged[shown].astype(float) + own) / (runs + 1))
        supported = target * (target <= LARGEST_WEIGHT * logged)
        slots = Slots(
            np.zeros(size),
            np.full(size, NO_GRADE),
            np.zeros(size),
            np.full(size, self.user),
            np.arange(size) == 0,
            np.arange(size) + page.slot,
            target @ _IS_GRADE[grades],
            (target - supported).sum(axis=1, dtype=float),
            (supported * (supported / np.maximum(logged, 1e-30))).sum(axis=1, dtype=float),
        )
        slots.weights[:served] = 1 if target is logged else weights * (weights <= LARGEST_WEIGHT)
        slots.grades[:served], slots.liked[:served] = grades[shown[1]], self.liked
        return slots

    def _logging_runs(self) -> int:
        return _RUNS if self.logged.feed.temperature else _SWAP_RUNS

    def _items(self) -> tuple[Keys, Keys]:
        """The keys of both policies' candidates, and grades for these and for two drawn items."""
        choices = self.logged.choice, self.target.choice
        keys = np.frombuffer(b"".join(choice.keys for choice in choices), "<i8")
        grades = np.concatenate([grades_of(np.frombuffer(c.scores, "<f4")) for c in choices])
        items, firsts = np.unique(keys, return_index=True)
        return items, np.append(grades[firsts], [DRAWN_GRADE] * 2)

    def _chances(self, items: Keys, was_drawn: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """By slot and item. The last two items stand for the logged draw, and for any other."""
        ranking, random = self.ranking, Random(self.page.seed)
        drawn = np.full(len(was_drawn), FREE, np.int32)
        places = np.flatnonzero(was_drawn)
        drawn[places] = rows_of(ranking, np.frombuffer(self.page.items, "<i8")[places])

        def chances(trace: Trace, rows: Rows, runs: int) -> Floats:
            table = np.zeros((len(rows), len(items) + 2), np.float32)
            columns = np.searchsorted(items, np.frombuffer(trace.choice.keys, "<i8"))
            table[:, columns] = marginals(ranking, trace, self.page.slot, rows, runs, random)
            table[:, -2], table[:, -1] = (rows == drawn) & was_drawn, (rows != FREE)
            table[:, -1] -= table[:, -2]
            return table

        logged = chances(self.logged, drawn, self._logging_runs())
        if self.target == self.logged:
            return logged, logged
        return logged, chances(self.target, self._target_draws(drawn), _RUNS)

    def _target_draws(self, drawn: Rows) -> Rows:
        """The logged draws, where the target makes the same. An empty deck is empty for both."""
        decks = _decks(self.target, self.page)
        same = decks == _decks(self.logged, self.page)
        if _drawing(self.target.feed) != _drawing(self.logged.feed):
            same &= drawn == FREE
        return np.where(decks == 0, FREE, np.where(same, drawn, blank_row(self.ranking)))


def _decks(trace: Trace, page: ServedPage) -> Keys:
    """For each slot, a number for the decks that may fill it, or 0. Mirrors Explorer.deal."""
    plan, positions = plan_of(trace.feed), np.arange(trace.size) + page.slot
    decks = np.zeros(trace.size, np.int64)
    is_known = occasion_of(page.feed_id).cohort == KNOWN_USER
    if plan.lead_every and not (plan.lead == NEWCOMERS_DECK and is_known):
        decks[(positions + 1) % plan.lead_every == 0] = 2 + 2 * plan.lead
    if plan.explore_every:
        since = positions - trace.feed.explore_after
        decks += (since >= 0) & (since % plan.explore_every == 0)
    decks[: trace.choice.pinned] = 0
    return decks
