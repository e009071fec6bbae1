"""IPS, SNIPS and doubly robust, as functions of a few sums, so that a bootstrap only adds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from palate.records import Reals


class Terms(NamedTuple):
    """Of each decision, or summed over some."""

    decisions: Reals
    weight: Reals
    weighted_reward: Reals
    corrected_reward: Reals

    def total(self) -> "Terms":
        return Terms(*(column.sum() for column in self))


def terms_of(weights: Reals, rewards: Reals, predicted: Reals, expected: Reals) -> Terms:
    """`predicted` is a model's reward for the logged action, and `expected` for the target's."""
    corrected = expected + weights * (rewards - predicted)
    return Terms(np.ones(len(weights)), weights, weights * rewards, corrected)


def ips(sums: Terms) -> Reals:
    return share(sums.weighted_reward, sums.decisions)


def snips(sums: Terms) -> Reals:
    return share(sums.weighted_reward, sums.weight)


def doubly_robust(sums: Terms) -> Reals:
    return share(sums.corrected_reward, sums.decisions)


def share(part: Reals, whole: Reals) -> Reals:
    """0 where the whole is."""
    return part / np.where(whole > 0, whole, np.inf)


ESTIMATORS: dict[str, Callable[[Terms], Reals]] = {
    "IPS": ips,
    "SNIPS": snips,
    "doubly robust": doubly_robust,
}
