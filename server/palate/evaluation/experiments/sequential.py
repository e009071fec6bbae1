"""Statistics that may be looked at after every user."""

from collections.abc import Sequence
from math import lgamma, log, log1p, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]

_PRIOR_USERS = 100  # how closely a faulty split is expected to resemble the planned one
_MOST_GROWTH = 100


def multiplier(users: float, planned_users: float, alpha: float) -> float:
    """Standard errors in half of an asymptotic confidence sequence (Waudby-Smith et al.)."""
    tuned = (-2 * log(alpha) + log1p(-2 * log(alpha))) * users / planned_users
    return sqrt((1 + 1 / tuned) * (log1p(tuned) - 2 * log(alpha)))


def growth_to_settle(z: float, users: float, planned_users: float, alpha: float) -> float | None:
    """By what factor users must grow for an unchanged difference to leave zero out, if any can."""
    growth = 1.0
    while abs(z) * sqrt(growth) <= multiplier(users * growth, planned_users, alpha):
        if (growth := growth * 1.02) > _MOST_GROWTH:
            return None
    return growth


def split_evidence(counts: Sequence[int], shares: Sequence[float]) -> float:
    """The log Bayes factor against the planned split (Lindon and Malek).

    Under that split, the chance that it ever passes log(1 / alpha) is at most alpha.
    """
    evidence = lgamma(_PRIOR_USERS) - lgamma(_PRIOR_USERS + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = _PRIOR_USERS * share
        evidence += lgamma(prior + count) - lgamma(prior) - count * log(share)
    return evidence


def linearised(tops: Numbers, bottoms: Numbers) -> Numbers:
    """The delta method: values with the mean of sum(tops) / sum(bottoms), and its variance."""
    if not (total := bottoms.sum()):
        return np.zeros(len(tops))
    ratio = tops.sum() / total
    return ratio + (tops - ratio * bottoms) * (len(tops) / total)


def explained(outcomes: Numbers, covariates: Sequence[Numbers]) -> Numbers:
    """What CUPED takes from each outcome. Pass all arms together, or it cancels out."""
    centred = np.array(covariates)
    centred -= centred.mean(axis=1, keepdims=True)
    spreads = np.einsum("in,jn->ij", centred, centred)
    slopes = np.linalg.lstsq(spreads, np.einsum("in,n->i", centred, outcomes), rcond=None)[0]
    return np.einsum("i,in->n", slopes, centred)


def difference_variance(users: tuple[int, int], variances: tuple[float, float]) -> float:
    """Of two means: the larger of Welch's and the pooled estimate.

    Welch's alone raises false alarms when a small arm has yet to meet a rare or heavy user.
    """
    (first, second), (of_first, of_second) = users, variances
    pooled = (first * of_first + second * of_second) / (first + second)
    return max(of_first / first + of_second / second, pooled * (1 / first + 1 / second))
