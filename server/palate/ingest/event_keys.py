"""Keys for events that have no event_id. They are stored, so the recipe must never change."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.records import Keys


def content_keys(columns: Iterable[NDArray[Any]]) -> Keys:
    """A nonzero 64-bit hash of each row of some integer columns."""
    mixed: NDArray[np.uint64] = np.zeros(1, np.uint64)
    for column in columns:
        # The SplitMix64 finaliser, in which every input bit changes every output bit.
        mixed = (mixed ^ column.astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed ^= mixed >> np.uint64(31)
    return np.maximum(mixed, np.uint64(1)).view(np.int64)
