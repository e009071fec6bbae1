"""Every user's queries, for training on them and for replaying a profile's."""

import numpy as np

from palate.bundle.inference import QUERY
from palate.records import Events
from palate.state.queries import MAX_QUERIES, queries_by_user, with_queries
from palate.training.dataset import Dataset

LEAST_TYPISTS = 5  # of any word in a bundle: a rarer one could give away who typed it


class QueryLog:
    def __init__(self, dataset: Dataset) -> None:
        records = (r for r in dataset.records if isinstance(r, Events) and r.queries)
        self._by_user = queries_by_user(records)

    def at(self, user_key: int, now: int, limit: int = MAX_QUERIES) -> bytes:
        """`Profile.queries` as it was just before a time."""
        if user_key not in self._by_user:
            return b""
        own = np.frombuffer(self._by_user[user_key], QUERY)
        return with_queries(b"", own[own["time"] < now].tobytes(), limit)
