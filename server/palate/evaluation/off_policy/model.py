"""The reward model: a like's chance is its position's rate times a power of its item's odds."""

import numpy as np

from palate.evaluation.off_policy.estimators import share
from palate.records import Floats, Keys, Reals
from palate.training.positions import POSITIONS

# A candidate's grade counts steps down from the log of the sum of all candidates' odds.
_STEP = 0.5
DRAWN_GRADE = 24  # of an item from a deck, which has no score
GRADES = DRAWN_GRADE + 1
NO_GRADE = -1
_POWERS = np.linspace(0, 2, 41)
_PRIOR_LIKES = 2


def grades_of(scores: Floats) -> Keys:
    finite = np.nan_to_num(scores, nan=-1e30).astype(float)
    gaps = finite.max(initial=-np.inf) - finite
    gaps += np.log(max(np.exp(-gaps).sum(), 1))
    return np.minimum(gaps / _STEP, DRAWN_GRADE - 1).astype(np.int64)


class RewardModel:
    def __init__(self, positions: Keys, grades: Keys, liked: Reals) -> None:
        served = grades != NO_GRADE
        cells = (np.minimum(positions, POSITIONS - 1) * GRADES + grades)[served]
        shown, likes = (
            np.bincount(cells, counted, POSITIONS * GRADES).reshape(POSITIONS, GRADES).astype(float)
            for counted in (np.ones(len(cells)), liked[served])
        )
        fits = [_rates(shown, likes, power) for power in _POWERS]
        # Poisson likelihood. Scores are trained as log-odds, so the prior on the power is N(1, 1).
        merits = [(likes * np.log(rates + 1e-12) - shown * rates).sum() for rates in fits]
        self._rates = np.minimum(fits[np.argmax(merits - (_POWERS - 1) ** 2 / 2)], 1)

    def predicted(self, positions: Keys, grades: Keys) -> Reals:
        return self._rates[np.minimum(positions, POSITIONS - 1), grades] * (grades != NO_GRADE)

    def expected(self, positions: Keys, offered: Floats) -> Reals:
        """Of a policy with these chances, by slot and grade."""
        return np.einsum("sg,sg->s", self._rates[np.minimum(positions, POSITIONS - 1)], offered)


def _rates(shown: Reals, likes: Reals, power: float) -> Reals:
    """By position and grade. Each position is pulled toward the mean, and so are drawn items."""
    appeal = np.exp(-power * _STEP * np.arange(GRADES))
    ranked = shown[:, :DRAWN_GRADE].sum(axis=0)
    appeal[DRAWN_GRADE] = ranked @ appeal[:DRAWN_GRADE] / ranked.sum() if ranked.any() else 1
    appeal *= share(likes.sum(), (shown @ appeal).sum())
    attention = np.ones(POSITIONS)
    for _ in range(3):
        expected = attention @ shown[:, DRAWN_GRADE] * appeal[DRAWN_GRADE]
        appeal[DRAWN_GRADE] *= _pulled(likes[:, DRAWN_GRADE].sum(), expected)
        attention = _pulled(likes.sum(axis=1), shown @ appeal)
    return np.outer(attention, appeal)


def _pulled(likes: Reals, expected: Reals) -> Reals:
    return (likes + _PRIOR_LIKES) / (expected + _PRIOR_LIKES)
