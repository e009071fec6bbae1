"""Reviews as DEAML's inputs. A review is never an input to its own prediction."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack
from torch import Tensor

from palate.bundle.projection import unit
from palate.records import Floats, Keys, Mask, Review
from palate.storage.reviews import MAX_REVIEWS
from palate.training.models.aspects.features import Mentions
from palate.training.models.aspects.network import (
    ITEM_SHRINKAGE,
    TOPICS,
    USER_SHRINKAGE,
    rating_terms,
)

Places = NDArray[np.intp]
_LIKED_FROM = 3
_SWEEPS = 6


class Reviewed(NamedTuple):
    """One entry for each review, oldest first."""

    users: Places
    rows: Places  # of items. Those that the model does not know share the one after the last
    ratings: Floats  # 0 when absent
    named: csr_array
    moods: csr_array  # 1 for praise, and -1 for a complaint

    @staticmethod
    def of(
        reviews: Sequence[Review], mentions: Iterable[Mentions], features: int, keys: Keys
    ) -> "Reviewed":
        row_of = {key: row for row, key in enumerate(keys.tolist())}
        said = ((at, *each) for at, own in enumerate(mentions) for each in own.items())
        places, nodes, signs = np.fromiter(said, np.dtype((np.int32, 3))).T
        marks = [
            csr_array((values, (places, nodes)), (len(reviews), features), np.float32)
            for values in (np.ones(len(signs)), signs)
        ]
        return Reviewed(
            np.unique([review.user for review in reviews], return_inverse=True)[1],
            np.array([row_of.get(review.item, len(keys)) for review in reviews]),
            np.nan_to_num(np.array([review.rating for review in reviews], np.float32)),
            *marks,
        )

    def reordered(self, order: Places) -> "Reviewed":
        return Reviewed(*self[:3], *(marks[:, order] for marks in self[3:]))

    def targets(self) -> Floats:
        """A review with no rating is given the one that its words suggest."""
        suggested = (3.5 + 1.5 * np.tanh(self.moods.sum(axis=1))).astype(np.float32)
        return np.where(self.ratings > 0, self.ratings, suggested)


class Evidence:
    """What some of the reviews say of each user and item."""

    def __init__(self, reviewed: Reviewed, counted: Mask, items: int, mean: float) -> None:
        self._reviewed, self._counted, self._items = reviewed, counted, items
        self.targets, self.nodes = reviewed.targets(), reviewed.named.shape[1]
        self.biases, user_biases = self._fit_biases(mean)
        expected = torch.from_numpy(mean + user_biases[reviewed.users])
        terms = rating_terms(torch.from_numpy(self.targets), expected, mean).numpy()
        counts, ones = diags_array(counted.astype(np.float32)), np.ones_like(terms[:, :1])
        self._for_items = counts @ hstack([reviewed.named, reviewed.moods, ones, terms], "csr")
        self._for_users = counts @ hstack([reviewed.named, csr_array(ones)], "csr")
        self._spells, self._written = _spells(reviewed.users)
        self._by_item = _summed(self._for_items, reviewed.rows, items + 1)
        self._by_spell = _summed(self._for_users, self._spells, len(self._written))

    def of_items(self, rows: Places, less: Places | None = None) -> list[Tensor]:
        sums = self._by_item[rows] if less is None else self._by_item[rows] - self._for_items[less]
        named, moods, rest = _dense(sums).tensor_split([self.nodes, 2 * self.nodes], 1)
        return [torch.from_numpy(rows), named, moods, rest[:, :1], rest[:, 1:]]

    def of_writers(self, places: Places, muted: Mask) -> list[Tensor]:
        """As UserSide reads them, but with rows for traits and a mask for the liked.

        The `muted` have only their likes.
        """
        others = self._written[self._spells[places]]
        present = (others >= 0) & (others != places[:, None]) & self._counted[others]
        rows, ratings = self._reviewed.rows[others], self._reviewed.ratings[others]
        liked = present & ((ratings >= _LIKED_FROM) | (ratings == 0))
        sums = _dense(self._by_spell[self._spells[places]] - self._for_users[places])
        sums[torch.from_numpy(muted)] = 0
        arrays = ratings * (present & ~muted[:, None]), rows, liked.astype(np.float32)
        return [sums[:, :-1], sums[:, -1:], *map(torch.from_numpy, arrays)]

    def tallies(self, marks: csr_array) -> csr_array:
        """For each item, the sum of its reviews' rows."""
        counts = diags_array(self._counted.astype(np.float32))
        return _summed(counts @ marks, self._reviewed.rows, self._items + 1)[: self._items]

    def topic_axes(self) -> Floats:
        named = self._weighted_mentions()
        axes = np.linalg.eigh((named.T @ named).toarray())[1][:, ::-1][:, :TOPICS]
        return np.pad(axes, ((0, 0), (0, TOPICS - axes.shape[1]))).astype(np.float32)

    def fixed_traits(self, axes: Floats) -> Tensor:
        """Those that are not learned, with a last row of zeros."""
        known = self._by_item[:, [2 * self.nodes]].toarray()[:-1] > 0
        topics = unit(self._weighted_mentions() @ axes)
        traits = np.hstack([known, self.biases[:-1, None], 2 * topics], dtype=np.float32)
        return torch.from_numpy(np.pad(traits, ((0, 1), (0, 0))))

    def _weighted_mentions(self) -> csr_array:
        named = self.tallies(self._reviewed.named).log1p()
        return named @ diags_array((named.sum(axis=0) + 1) ** -0.5)

    def _fit_biases(self, mean: float) -> tuple[Floats, Floats]:
        users, rows, weights = self._reviewed.users, self._reviewed.rows, self._counted

        def shrunk(owners: Places, rest: Floats, shrinkage: float, size: int) -> Floats:
            sums = np.bincount(owners, (self.targets - mean - rest) * weights, size)
            return (sums / (np.bincount(owners, weights, size) + shrinkage)).astype(np.float32)

        of_users = np.zeros(users.max() + 1, np.float32)
        for _ in range(_SWEEPS):
            of_items = shrunk(rows, of_users[users], ITEM_SHRINKAGE, self._items + 1)
            of_items[-1] = 0
            of_users = shrunk(users, of_items[rows], USER_SHRINKAGE, len(of_users))
        return of_items, of_users


def _spells(users: Places) -> tuple[Places, Places]:
    """Cuts users' reviews, from the latest, into what a profile keeps and one more.

    Returns each review's spell, and each spell's reviews, padded with -1.
    """
    order = np.lexsort((-np.arange(len(users)), users))
    slots = (np.arange(len(users)) - np.searchsorted(users[order], users[order])) % (
        MAX_REVIEWS + 1
    )
    spells = np.empty(len(users), np.intp)
    spells[order] = np.cumsum(slots == 0) - 1
    written = np.full((spells.max() + 1, slots.max() + 1), -1)
    written[spells[order], slots] = order
    return spells, written


def _summed(rows: csr_array, owners: Places, size: int) -> csr_array:
    ones, places = np.ones(len(owners), np.float32), np.arange(len(owners))
    return csr_array((ones, (owners, places)), (size, len(owners))) @ rows


def _dense(rows: csr_array) -> Tensor:
    return torch.from_numpy(rows.toarray().astype(np.float32, copy=False))
