"""An experiment's metrics, and each arm's difference from the control."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from palate.evaluation.experiments.sequential import (
    Numbers,
    difference_variance,
    explained,
    growth_to_settle,
    linearised,
    multiplier,
)
from palate.evaluation.experiments.users import Observations, Totals
from palate.storage.experiments import Experiment

ALPHA = 0.05  # the chance that any interval of an experiment ever misses
LEAST_USERS = 300  # in each arm, since the intervals lean on the central limit theorem
GUARD = "dislikes"
_MANY_POSTS = 40
_CAP_QUANTILE = 0.999


class Metric(NamedTuple):
    label: str
    is_share: bool
    top: Callable[[Totals], Numbers]
    per_item_seen: bool = False


METRICS = {
    "positive": Metric("positive feedback per user", False, lambda totals: totals.positive),
    "ctr": Metric("CTR", True, lambda totals: totals.engaged, per_item_seen=True),
    "time": Metric("minutes in feed per user", False, lambda totals: totals.minutes),
    "readers": Metric(
        f"users who read over {_MANY_POSTS} posts", True, lambda t: 1.0 * (t.seen > _MANY_POSTS)
    ),
    GUARD: Metric("dislikes per item seen", True, lambda totals: totals.disliked, True),
}


class Difference(Struct, frozen=True):
    """An arm less the control, after CUPED."""

    estimate: float
    low: float
    high: float
    standard_error: float
    variance_removed: float  # by CUPED, as a share
    growth_to_settle: float | None  # for the primary metric: see sequential.growth_to_settle

    @property
    def sign(self) -> int:
        """0 while the interval holds zero."""
        return (self.low > 0) - (self.high < 0)


class Comparison(Struct, frozen=True):
    """One entry for each arm. The control has no difference, nor has an arm without the data."""

    metric: str
    values: list[float | None]
    differences: list[Difference | None]


def compare(experiment: Experiment, observed: Observations) -> list[Comparison]:
    """The primary metric first."""
    members = [np.flatnonzero(observed.arms == arm) for arm in range(len(experiment.arms))]
    names = sorted(METRICS, key=lambda name: name != experiment.metric)
    return [_compare(experiment, name, observed, members) for name in names]


def _compare(
    experiment: Experiment, name: str, observed: Observations, members: list[NDArray[np.intp]]
) -> Comparison:
    tops, bottoms = _capped(METRICS[name], observed.during)
    plain = [linearised(tops[users], bottoms[users]) for users in members]
    values = [
        float(each.mean()) if bottoms[users].any() else None
        for each, users in zip(plain, members, strict=True)
    ]
    differences: list[Difference | None] = [None] * len(members)
    if len(members[0]) < LEAST_USERS or values[0] is None:
        return Comparison(name, values, differences)
    earlier = linearised(*_capped(METRICS[name], observed.before))
    taken = explained(linearised(tops, bottoms), [earlier, 1.0 * (observed.before.seen > 0)])
    adjusted = [each - taken[users] for each, users in zip(plain, members, strict=True)]
    # Bonferroni: half for the primary metric and half for the others, each split among the arms.
    alpha = ALPHA / 2 / (len(members) - 1) / (1 if name == experiment.metric else len(METRICS) - 1)
    for arm in range(1, len(members)):
        if len(members[arm]) < LEAST_USERS or values[arm] is None:
            continue
        variance, unadjusted = (
            _variance(adjusted[0], adjusted[arm]),
            _variance(plain[0], plain[arm]),
        )
        if min(variance, unadjusted) < 1e-24:  # all users are alike, but for rounding
            continue
        estimate, error = float(adjusted[arm].mean() - adjusted[0].mean()), sqrt(variance)
        users = len(members[0]) + len(members[arm])
        planned = experiment.planned_users * (experiment.arms[0].share + experiment.arms[arm].share)
        reach = error * multiplier(users, planned, alpha)
        decides = name == experiment.metric
        differences[arm] = Difference(
            estimate,
            estimate - reach,
            estimate + reach,
            error,
            1 - variance / unadjusted,
            growth_to_settle(estimate / error, users, planned, alpha) if decides else None,
        )
    return Comparison(name, values, differences)


def _variance(control: Numbers, other: Numbers) -> float:
    variances = float(control.var(ddof=1)), float(other.var(ddof=1))
    return difference_variance((len(control), len(other)), variances)


def _capped(metric: Metric, totals: Totals) -> tuple[Numbers, Numbers]:
    """A ratio's two sides, scaled down for the heaviest users: one crawler would drown an arm."""
    tops = metric.top(totals)
    sizes = totals.seen if metric.per_item_seen else tops
    scales, active = np.ones(len(tops)), sizes[sizes > 0]
    if len(active) >= LEAST_USERS:
        place = int(_CAP_QUANTILE * (len(active) - 1))
        cap = np.partition(active, place)[place]
        scales = cap / np.maximum(sizes, cap)
    return tops * scales, totals.seen * scales if metric.per_item_seen else np.ones(len(tops))
