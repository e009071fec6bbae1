"""Ratios of noisy figures."""

from collections.abc import Callable
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from palate.records import Reals


def in_turns(
    own: Callable[[], float], other: Callable[[], float], rounds: int
) -> tuple[float, float, float]:
    """The median of each measure and of their ratio, after a round to warm up."""
    pairs = [(own(), other()) for _ in range(rounds + 1)][1:]
    first, second = map(median, zip(*pairs, strict=True))
    return first, second, median(a / b for a, b in pairs)


def ratio_of_sums(tops: ArrayLike, bottoms: ArrayLike = 1) -> Reals:
    """And the ends of its 95% interval, by resampling the pairs."""
    above, below = np.broadcast_arrays(tops, bottoms)
    draws = np.random.default_rng(0).integers(len(above), size=(2000, len(above)))
    ends = np.percentile(above[draws].sum(1) / below[draws].sum(1), (2.5, 97.5))
    return np.array([above.sum() / below.sum(), *ends])
