"""Fits the reward model to how clicks were shared within each comparison."""

from collections.abc import Callable, Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np
import torch

from palate.records import Floats
from palate.training.loop import Schedule, device_of, fit
from palate.training.teasers.reward import Comparison

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0)
_CHECKED_EVERY = 5
_COMPARISONS_AT_ONCE, _MOST_COMPARISONS = 256, 20_000
_MOST_CLICKS = 200  # that one comparison counts for, so that a hit does not drown the rest
_SCHEDULE = Schedule(steps=80, check_every=80, rate=0.02, anneal=True)


class Reward(NamedTuple):
    weights: Floats
    comparisons: int  # that there was time to read


class _Arms(torch.nn.Module):
    """Given its total, a comparison's clicks are multinomial, so the item's appeal drops out."""

    def __init__(self, comparisons: Sequence[tuple[Comparison, Floats]]) -> None:
        super().__init__()
        arms = [arm for comparison, _ in comparisons for arm in comparison]
        groups = np.repeat(np.arange(len(comparisons)), [len(each) for each, _ in comparisons])
        clicks = np.array([arm.clicks for arm in arms])
        totals = np.bincount(groups, clicks)
        self._columns = (
            torch.tensor(np.concatenate([gists - gists.mean(0) for _, gists in comparisons])),
            torch.tensor(groups),
            torch.tensor([arm.shown for arm in arms]).float(),
            torch.tensor(clicks / np.maximum(totals / _MOST_CLICKS, 1)[groups]).float(),
        )
        self.weights = torch.nn.Parameter(torch.zeros(self._columns[0].shape[1]))

    def loss(self, weights: torch.Tensor) -> torch.Tensor:
        gists, groups, shown, clicks = (each.to(weights.device) for each in self._columns)
        expected = shown * (gists @ weights).exp()
        totals = torch.zeros_like(shown).index_add(0, groups, expected)
        return -(clicks * (expected / totals[groups]).log()).sum()

    def fitted(self, penalty: float) -> torch.Tensor:
        def loss() -> torch.Tensor:
            weights = self.weights.to(device_of(self))
            return self.loss(weights) + penalty / 2 * weights.square().sum()

        fit("Reward model", self, loss, lambda: float(loss()), _SCHEDULE)
        return self.weights.detach().clone()


def fit_reward(
    comparisons: Sequence[Comparison],
    gists: Callable[[Sequence[str]], Floats],
    seconds: float = inf,
) -> Reward:
    """Held-out comparisons choose the penalty. With nothing to compare, every weight is 0."""
    if not comparisons:
        return Reward(np.zeros_like(gists([""])[0]), 0)
    deadline, found = monotonic() + seconds, list[Floats]()
    comparisons = sorted(comparisons, key=lambda arms: -sum(arm.clicks for arm in arms))
    del comparisons[_MOST_COMPARISONS:]
    while len(found) < len(comparisons) and (not found or monotonic() < deadline):
        some = comparisons[len(found) : len(found) + _COMPARISONS_AT_ONCE]
        ends = np.cumsum([len(arms) for arms in some])
        found += np.split(gists([arm.text for arms in some for arm in arms]), ends[:-1])
    # So that the penalties mean the same for any encoder.
    spread = float(np.concatenate(found).var(0).sum()) ** 0.5 or 1.0
    read = [(arms, own / spread) for arms, own in zip(comparisons, found, strict=False)]
    penalty = _PENALTIES[0]
    if len(read) >= _CHECKED_EVERY:
        checked = _Arms(read[::_CHECKED_EVERY])
        rest = _Arms([each for place, each in enumerate(read) if place % _CHECKED_EVERY])
        penalty = min(_PENALTIES, key=lambda each: float(checked.loss(rest.fitted(each))))
    return Reward(_Arms(read).fitted(penalty).numpy() / spread, len(read))
