"""From weighted slots to estimates with intervals, and whether the log can carry them."""

from typing import NamedTuple

import numpy as np

from palate.evaluation.off_policy.estimators import (
    ESTIMATORS,
    Terms,
    doubly_robust,
    ips,
    share,
    snips,
    terms_of,
)
from palate.evaluation.off_policy.model import RewardModel
from palate.evaluation.off_policy.slots import Slots
from palate.records import Keys, Reals

LEAST_USERS = 100
LEAST_EFFECTIVE_LIKES = 25
MOST_UNSUPPORTED = 0.15
_FOLDS = 5
_RESAMPLES = 1000
_Z = 1.96


class Support(NamedTuple):
    """From the two policies' probabilities, so a large weight counts before it is ever drawn."""

    pages: int
    users: int
    slots: float  # that the target fills
    effective_slots: float
    effective_likes: float
    mean_weight: float  # of those that were drawn
    unsupported: float  # as a share of the target's probability

    @property
    def is_enough(self) -> bool:
        return (
            self.users >= LEAST_USERS
            and self.unsupported <= MOST_UNSUPPORTED
            and self.effective_likes >= LEAST_EFFECTIVE_LIKES
        )


class Estimate(NamedTuple):
    """In likes a page. The 95% interval is of the difference from the logged policy."""

    value: float
    difference: float
    low: float
    high: float


def support_of(slots: Slots) -> Support:
    offered, unsupported = slots.offered.sum(dtype=float), slots.unsupported.sum()
    effective = float(share((offered - unsupported) ** 2, slots.squares.sum()))
    return Support(
        pages=int(slots.opens_page.sum()),
        users=len(np.unique(slots.users)),
        slots=float(offered),
        effective_slots=effective,
        effective_likes=effective * float(slots.liked.mean()),
        mean_weight=float(share(slots.weights.sum(), offered)),
        unsupported=float(share(unsupported, offered)),
    )


def estimates_of(slots: Slots, seed: int = 0) -> dict[str, Estimate]:
    users = np.unique(slots.users, return_inverse=True)[1]
    predicted, expected = _cross_fitted(slots, users % _FOLDS)
    offered, pages = slots.offered.sum(axis=1, dtype=float), slots.opens_page.sum()
    terms = terms_of(slots.weights, slots.liked, predicted, expected)._replace(decisions=offered)
    by_user = np.column_stack(
        [np.bincount(users, column) for column in (slots.opens_page, slots.liked, *terms)]
    ).astype(float)
    page_sums, like_sums, *term_sums = _whole_then_resampled(by_user, seed).T
    sums = Terms(*term_sums)
    # Most samples lack the rare large weights, and so the bootstrap does. Their spread is known.
    rates = share(expected, offered)
    spreads = slots.squares - 2 * (offered - slots.unsupported) + 1
    least_reach = _Z * np.sqrt(max(rates * (1 - rates) @ spreads, 0)) / pages
    # What the log could not show may earn from nothing to twice what the model says.
    unknown = rates @ slots.unsupported / pages
    # Each estimator makes its own guess at it.
    guesses: dict[object, float] = {
        ips: 0,
        snips: snips(sums)[0] * slots.unsupported.sum() / pages,
        doubly_robust: unknown,
    }
    estimates = {}
    for name, estimator in ESTIMATORS.items():
        values = estimator(sums) * sums.decisions / page_sums
        difference, *resampled = values - like_sums / page_sums
        low, high = np.quantile(resampled, (0.025, 0.975))
        estimates[name] = Estimate(
            values[0],
            difference,
            min(low, difference - least_reach) - guesses[estimator],
            max(high, difference + least_reach) - guesses[estimator] + 2 * unknown,
        )
    return estimates


def _cross_fitted(slots: Slots, folds: Keys) -> tuple[Reals, Reals]:
    """The reward of the logged item and of the target's, by a model of other users."""
    predicted, expected = np.zeros((2, len(folds)))
    positions, grades = slots.positions, slots.grades
    for fold in range(_FOLDS):
        own = folds == fold
        model = RewardModel(positions[~own], grades[~own], slots.liked[~own])
        predicted[own] = model.predicted(positions[own], grades[own])
        expected[own] = model.expected(positions[own], slots.offered[own])
    return predicted, expected


def _whole_then_resampled(by_user: Reals, seed: int) -> Reals:
    random, users = np.random.default_rng(seed), len(by_user)
    counts = (
        np.bincount(random.integers(users, size=users), None, users) for _ in range(_RESAMPLES)
    )
    return np.array([by_user.sum(axis=0), *(count @ by_user for count in counts)])
