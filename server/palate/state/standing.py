"""Popularity per presentation, compared only among items of like popularity."""

import numpy as np
from numpy.typing import NDArray

from palate.records import Keys
from palate.state.columns import Columns

BUCKETS = 10
_ALWAYS_FRESH = 5_000  # in a larger catalogue, standings wait until impressions have grown
_GROWTH = 1.02


def standings(
    plays: Keys, impressions: Keys, keys: Keys, buckets: int = BUCKETS
) -> tuple[Keys, NDArray[np.float64]]:
    """Each item's bucket, the most played first, and the share of its bucket that it beats.

    Buckets hold equal shares of all plays, so the rates within one are about equally certain.
    """
    order = np.lexsort((keys, -plays))
    bucket = np.empty(len(plays), np.int64)
    earlier = np.cumsum(plays[order]) - plays[order]
    bucket[order] = np.minimum(buckets * earlier // max(plays.sum(), 1), buckets - 1)
    merit = bucket + plays / impressions / 2
    ordered, sizes = np.sort(merit), np.bincount(bucket, minlength=buckets)
    below = np.searchsorted(ordered, merit) - (np.cumsum(sizes) - sizes)[bucket]
    return bucket, below / np.maximum(sizes[bucket] - 1, 1)


class Standings:
    def __init__(self) -> None:
        self._counted = 0

    def refresh(self, columns: Columns) -> None:
        counted = columns.total("impressions") + columns.total("engagements")
        growth = 1 if columns.count <= _ALWAYS_FRESH else _GROWTH
        if not columns.total("impressions") or counted <= growth * self._counted:
            return
        self._counted, items = counted, columns.items[: columns.count]
        rows = np.flatnonzero(columns.listings["first_shown"][: columns.count])
        impressions = items["impressions"][rows].astype(np.int64)
        plays = np.minimum(columns.listings["plays"][rows], impressions)
        bucket, share = standings(plays, impressions, items["key"][rows])
        columns.standing["percentile"][rows] = 1 + np.round(100 * share)
        columns.standing["bucket"][rows] = 1 + bucket
