"""Ranking metrics over many users' pages."""

from collections.abc import Collection, Hashable, Sequence
from math import log2, nan

import numpy as np
from numpy.typing import NDArray


class Metrics:
    def __init__(self, k: int) -> None:
        self._gains = [1 / log2(slot + 2) for slot in range(k)]
        self._ndcg = self._recall = 0.0
        self.users = 0
        self.shown: set[Hashable] = set()

    def add(self, page: Sequence[Hashable], liked: Collection[Hashable]) -> None:
        page = page[: len(self._gains)]
        hits = [gain for item, gain in zip(page, self._gains, strict=False) if item in liked]
        self._ndcg += sum(hits) / sum(self._gains[: len(liked)])
        self._recall += len(hits) / len(liked)
        self.users += 1
        self.shown.update(page)

    @property
    def ndcg(self) -> float:
        return self._ndcg / self.users

    @property
    def recall(self) -> float:
        return self._recall / self.users


def gini(counts: NDArray[np.integer]) -> float:
    """0 if all are equal, and nearly 1 if one has everything."""
    if not counts.any():
        return nan
    weights = 2 * np.arange(len(counts)) + 1 - len(counts)
    return float(weights @ np.sort(counts) / (len(counts) * counts.sum()))
