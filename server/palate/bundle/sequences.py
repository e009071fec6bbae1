"""A user's events and searches as the user model reads them, in training and in service."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate._ext.tables import SEARCH
from palate.records import SECOND, Rows, Table

LENGTH = 100  # the latest steps that the model reads
GAPS = 32


class Vocabulary(Struct, frozen=True):
    """Tokens are the first rows, then one for any other item, then search terms."""

    items: int
    actions: list[int]  # codes, in order. After them come any other action, and a search
    terms: list[int]  # keys, in order

    @property
    def token_count(self) -> int:
        return self.items + 1 + len(self.terms)

    @property
    def action_count(self) -> int:
        return len(self.actions) + 2


class Steps(NamedTuple):
    steps: NDArray[np.int32]  # a token, an action and the time since the step before
    entries: NDArray[np.intp]  # each step's place in the history, or past its end for a term


class StepReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._items = vocabulary.items
        self._actions, self._terms = np.array(vocabulary.actions), np.array(vocabulary.terms)

    def read(self, history: Table, rows: Rows, searches: bytes) -> Steps:
        tokens = np.where((rows < 0) | (rows > self._items), self._items, rows)
        actions, times = _places(self._actions, history["action"]), history["time"]
        order = np.arange(len(rows))
        if searches and len(self._terms):
            found = np.frombuffer(searches, SEARCH)
            terms = _places(self._terms, found["key"])
            terms, found = terms[known := terms < len(self._terms)], found[known]
            tokens = np.append(tokens, self._items + 1 + terms)
            actions = np.append(actions, np.full(len(terms), len(self._actions) + 1))
            times = np.append(times, found["time"] - 1)  # a query comes before what it led to
            order = np.argsort(times, kind="stable")
        steps = np.full((len(order), 3), GAPS - 1, np.int32)
        steps[:, 0], steps[:, 1] = tokens[order], actions[order]
        steps[1:, 2] = np.minimum(np.log2(1 + np.diff(times[order]) / SECOND) + 0.5, GAPS - 2)
        return Steps(steps, order)


def _places(ordered: NDArray[np.int64], values: NDArray[np.integer]) -> NDArray[np.intp]:
    """The length of `ordered` for a value that is not in it."""
    if not len(ordered):
        return np.zeros(len(values), np.intp)
    places = np.searchsorted(ordered[:-1], values)
    return np.where(ordered[places] == values, places, len(ordered))
