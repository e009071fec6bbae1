"""Each user's events in order, their likes, and their profile at any past moment."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import SEARCH
from palate.records import NO_ITEM, Keys, Mask, Rows, Table
from palate.state.clock import Times
from palate.state.counters import ActionWeights
from palate.state.identities import NOBODY
from palate.state.profiles import IMPRESSION_CODE, MAX_HISTORY, encode_declared, entries_of
from palate.state.relations import as_of
from palate.state.searches import MAX_SEARCHES, with_searches
from palate.storage.reviews import with_reviews
from palate.storage.store import Profile
from palate.training.dataset import Dataset


class Likes(NamedTuple):
    """A user's first engagement with each item not disliked since, by user and time."""

    users: Rows
    rows: Rows
    times: Times
    places: NDArray[np.intp]  # in Histories

    def where(self, kept: Mask | NDArray[np.intp]) -> "Likes":
        return Likes(self.users[kept], self.rows[kept], self.times[kept], self.places[kept])

    def renumbered(self, numbers: Rows) -> "Likes":
        """With each row's number in its place, less the rows that have -1."""
        kept = self.where(numbers[self.rows] >= 0)
        return kept._replace(rows=numbers[kept.rows])


class Histories:
    """Every event on an item, less impressions, by user and then in the order of their profile."""

    def __init__(self, events: Table, dataset: Dataset) -> None:
        acted = np.flatnonzero((events["item"] != NO_ITEM) & (events["action"] != IMPRESSION_CODE))
        self.arrivals = acted[np.lexsort((events["time"][acted], events["user"][acted]))]
        ordered = events[self.arrivals]
        self.entries, self.searched = entries_of(ordered), ordered["searched"].copy()
        self.user_keys: Keys
        self.user_keys, firsts, users = np.unique(
            ordered["user"], return_index=True, return_inverse=True
        )
        self.users, self.starts = users.astype(np.int32), np.append(firsts, len(ordered))
        self._dataset, self.searches = dataset, dataset.searches()
        self._searchers = self.searches["user"].copy()
        self.queries_of: Callable[[int, int], bytes] = lambda key, now: b""  # if a model reads them

    def numbers(self, keys: Keys) -> Rows:
        """Each user's place in user_keys, or -1."""
        places = np.searchsorted(self.user_keys, keys)
        found = np.append(self.user_keys, NOBODY)[places] == keys
        return np.where(found & (keys != NOBODY), places, -1).astype(np.int32)

    def likes(self, rows: NDArray[np.int32] | Keys, weights: ActionWeights, repeats: bool) -> Likes:
        """`rows` numbers each entry's item. With `repeats`, every engagement counts."""
        pairs = self.users.astype(np.int64) << 32 | rows
        liked = np.flatnonzero(weights.liked(self.entries, pairs))
        places = liked if repeats else np.sort(liked[np.unique(pairs[liked], return_index=True)[1]])
        times = self.entries["time"][places]
        return Likes(self.users[places], rows[places].astype(np.int32), times, places)

    def profile(self, user: int, end: int, now: int, unsearched: int = 0) -> Profile:
        """As it was at a time, before the entry at a place, less its last stretch of searching."""
        key = int(self.user_keys[user])
        declared, relations = self._dataset.users.get(key), self._dataset.relations.get(key, b"")
        written = [review for review in self._dataset.reviews.get(key, ()) if review.time < now]
        history = self.entries[max(self.starts[user], end - MAX_HISTORY) : end].tobytes()
        return Profile(
            declared=encode_declared(declared) if declared else b"",
            relations=relations and as_of(relations, now),
            searches=self.searches_of(key, now - unsearched),
            queries=self.queries_of(key, now - unsearched),
            reviews=with_reviews(b"", written) if written else b"",
            history=history,
        )

    def searches_of(self, key: int, now: int) -> bytes:
        """Packed, as they were at a time."""
        first, end = (np.searchsorted(self._searchers, key, side) for side in ("left", "right"))
        if first == end:
            return b""
        own = self.searches[first:end]
        own = own[own["time"] < now][-8 * MAX_SEARCHES :]
        return with_searches(b"", own[["key", "time"]].astype(SEARCH).tobytes())
