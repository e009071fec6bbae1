"""How well content alone finds, among items with no events, the ones that a user will like."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.bundle.projection import Part, unit
from palate.records import Keys, Mask
from palate.training.histories import Likes

_MOST_ITEMS = 5000
_MOST_USERS = 2000
_HISTORY = 100


class Unseen(NamedTuple):
    """For each user, where their liked items came in an order of all the unseen ones."""

    ranks: list[NDArray[np.float64]]  # from 0; items that tie share the middle of their ranks
    items: int

    def recall(self, k: int) -> NDArray[np.float64]:
        return np.array([np.mean(ranks < k) for ranks in self.ranks])

    def auc(self) -> NDArray[np.float64]:
        return np.array([1 - ranks.mean() / max(self.items - 1, 1) for ranks in self.ranks])


def rank_unseen(part: Part, keys: Keys, unseen: Mask, likes: Likes) -> Unseen:
    """By the cosine with the mean of the user's other likes. Likes name places in the part."""
    pool = np.flatnonzero(unseen)
    pool = pool[np.argsort(keys[pool])[:_MOST_ITEMS]]
    pooled = np.full(len(unseen), -1)
    pooled[pool] = np.arange(len(pool))
    having, found = part.centred(pool, np.float32(0))
    vectors = np.zeros((len(pool), part.vectors.shape[1]), np.float32)
    vectors[having] = unit(found)
    wanted, known = likes.where(pooled[likes.rows] >= 0), likes.where(~unseen[likes.rows])
    users, ranks = np.intersect1d(wanted.users, known.users), []
    for user in users[:_MOST_USERS]:  # they are in the order of a hash
        history, liked = (
            some.rows[slice(*np.searchsorted(some.users, np.array([user, user + 1], np.int32)))]
            for some in (known, wanted)
        )
        scores = vectors @ part.centred(history[-_HISTORY:], np.float32(0))[1].sum(axis=0)
        own, ordered = -scores[pooled[np.unique(liked)]], np.sort(-scores)
        ranks.append((ordered.searchsorted(own) + ordered.searchsorted(own, "right") - 1) / 2)
    return Unseen(ranks, len(pool))
