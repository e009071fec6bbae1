"""The runs of a comparison, and their statistics over seeds."""

from math import nan
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy import stats

from palate.evaluation.simulation.measures import Measures
from palate.evaluation.simulation.policies import PLAIN, Policy
from palate.evaluation.world.scenarios import Scenario
from palate.records import Reals

NOTICE = (
    "Simulated results: generated users, not real ones. They show how settings behave under "
    "these worlds' assumptions, and do not forecast any real audience."
)


class Run(Struct):
    world: str
    policy: str
    seed: int
    seconds: float
    measures: Measures


class Ratio(NamedTuple):
    """With a 95% interval, which is NaN for a single seed."""

    value: float
    low: float
    high: float


class Results(Struct, kw_only=True):
    notice: str = NOTICE
    worlds: list[Scenario]
    policies: list[Policy]
    seeds: list[int]
    runs: list[Run]  # in order of seed, within a world and policy

    def runs_of(self, world: str, policy: str) -> list[Run]:
        return [run for run in self.runs if (run.world, run.policy) == (world, policy)]

    def totals(self, world: str, policy: str, measure: str) -> Reals:
        return np.array(
            [run.measures.totals[measure] for run in self.runs_of(world, policy)], float
        )

    def ratio(self, world: str, policy: str, measure: str) -> Ratio:
        """Of the policy's mean to plain's."""
        return paired_ratio(
            self.totals(world, policy, measure), self.totals(world, PLAIN.name, measure)
        )


def paired_ratio(values: Reals, baselines: Reals) -> Ratio:
    """A ratio of means, with the delta method's t interval. Pairs share a seed, and so its luck."""
    known = np.isfinite(values + baselines)
    values, baselines = values[known], baselines[known]
    if not baselines.any():
        return Ratio(nan, nan, nan)
    ratio, count = float(values.sum() / baselines.sum()), len(values)
    if count < 2:
        return Ratio(ratio, nan, nan)
    error = np.std(values - ratio * baselines, ddof=1) / np.sqrt(count) / baselines.mean()
    margin = float(stats.t.ppf(0.975, count - 1) * error)
    return Ratio(ratio, max(ratio - margin, 0), ratio + margin)
