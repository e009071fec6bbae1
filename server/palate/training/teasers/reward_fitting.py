"""Fits the reward model to how clicks were shared within each comparison."""

from collections.abc import Sequence

import numpy as np
import torch

from palate.records import Floats
from palate.training.loop import Schedule, device_of, fit
from palate.training.teasers.reward import BUCKETS, Comparison, features

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0)
_CHECKED_EVERY = 5
_MOST_CLICKS = 200  # that one comparison counts for, so that a hit does not drown the rest
_SCHEDULE = Schedule(steps=80, check_every=80, rate=0.005, anneal=True)


class _Arms(torch.nn.Module):
    """Given its total, a comparison's clicks are multinomial, so the item's appeal drops out."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        super().__init__()
        arms = [arm for comparison in comparisons for arm in comparison]
        found = [features(arm.text) for arm in arms]
        groups = np.repeat(np.arange(len(comparisons)), [len(each) for each in comparisons])
        clicks = np.array([arm.clicks for arm in arms])
        totals = np.bincount(groups, clicks)
        self._columns = (
            torch.tensor([feature for each in found for feature in each], dtype=torch.long),
            torch.tensor(np.repeat(np.arange(len(arms)), [len(each) for each in found])),
            torch.tensor(groups),
            torch.tensor([arm.shown for arm in arms]).float(),
            torch.tensor(clicks / np.maximum(totals / _MOST_CLICKS, 1)[groups]).float(),
        )
        self.weights = torch.nn.Parameter(torch.zeros(BUCKETS))

    def loss(self, weights: torch.Tensor) -> torch.Tensor:
        found, arms, groups, shown, clicks = (each.to(weights.device) for each in self._columns)
        scores = torch.zeros_like(shown).index_add(0, arms, weights.index_select(0, found))
        expected = shown * scores.exp()
        totals = torch.zeros_like(shown).index_add(0, groups, expected)
        return -(clicks * (expected / totals[groups]).log()).sum()

    def fitted(self, penalty: float) -> torch.Tensor:
        def loss() -> torch.Tensor:
            weights = self.weights.to(device_of(self))
            return self.loss(weights) + penalty / 2 * weights.square().sum()

        fit("Reward model", self, loss, lambda: float(loss()), _SCHEDULE)
        return self.weights.detach().clone()


def fit_reward(comparisons: Sequence[Comparison]) -> Floats:
    """Held-out comparisons choose the penalty. With nothing to compare, every weight is 0."""
    if not comparisons:
        return np.zeros(BUCKETS, np.float32)
    penalty = _PENALTIES[0]
    if len(comparisons) >= _CHECKED_EVERY:
        checked = _Arms(comparisons[::_CHECKED_EVERY])
        rest = _Arms([each for place, each in enumerate(comparisons) if place % _CHECKED_EVERY])
        penalty = min(_PENALTIES, key=lambda each: float(checked.loss(rest.fitted(each))))
    return _Arms(comparisons).fitted(penalty).numpy()
