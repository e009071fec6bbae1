"""The statistics against known values, and the verdicts on simulated users."""

from math import log

import numpy as np
import pytest

from bench.peeking import experiment_with, findings, looks_at
from palate.evaluation.experiments.sequential import (
    explained,
    growth_to_settle,
    linearised,
    multiplier,
    split_evidence,
)
from palate.evaluation.experiments.users import Observations, Totals
from palate.evaluation.experiments.verdict import judge


def observed(counts, likes=(), dislikes=(), seed=0):
    """Each user sees 30 items; the rates are by arm."""
    random, arms = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    liked = 1.0 * random.binomial(30, np.array(likes or [0.1] * len(counts))[arms])
    disliked = 1.0 * random.binomial(30, np.array(dislikes or [0.01] * len(counts))[arms])
    during = Totals(
        np.full(len(arms), 30.0), liked, liked.copy(), disliked, random.random(len(arms))
    )
    return Observations(arms, during, Totals(*np.zeros((5, len(arms)))))


def report(counts, *rates, shares=None):
    return judge(experiment_with(shares or [1] * len(counts), 2000), observed(counts, *rates), 0)


def test_the_multiplier_at_the_planned_size():
    assert multiplier(5000, 5000, 0.05) == pytest.approx(3.035, abs=0.001)
    assert multiplier(50, 5000, 0.05) > 3.035 < multiplier(500_000, 5000, 0.05)


def test_gaussian_looks_raise_few_alarms_where_z_tests_raise_many():
    looks = np.arange(1, 101)
    z = np.abs(np.random.default_rng(0).normal(size=(4000, 100)).cumsum(axis=1)) / np.sqrt(looks)
    bounds = [multiplier(look, 25, 0.05) for look in looks]
    assert (z > bounds).any(axis=1).mean() == pytest.approx(0.027, abs=0.008)
    assert (z > 1.96).any(axis=1).mean() == pytest.approx(0.376, abs=0.03)


def test_growth_reaches_the_boundary():
    growth = growth_to_settle(1.5, 1000, 5000, 0.05)
    assert 1.5 * growth**0.5 == pytest.approx(multiplier(1000 * growth, 5000, 0.05), rel=0.02)
    assert growth_to_settle(-9, 1000, 5000, 0.05) == 1 and not growth_to_settle(0, 1000, 5000, 0.05)


def test_the_delta_method_gives_the_spread_of_a_ratio():
    random = np.random.default_rng(0)
    seen = random.geometric(0.05, (2000, 500))
    clicks = random.binomial(seen, random.beta(1, 9, seen.shape))
    predicted = [linearised(*sample).var() / 500 for sample in zip(clicks, seen, strict=True)]
    assert np.mean(predicted) == pytest.approx((clicks.sum(1) / seen.sum(1)).var(), rel=0.1)


def test_cuped_leaves_half_the_variance_at_a_correlation_of_seven_tenths():
    before, after = (
        np.random.default_rng(0).multivariate_normal([3, 5], [[1, 0.7], [0.7, 1]], 10**5).T
    )
    adjusted = after - explained(after, [before, np.ones(len(after))])
    assert adjusted.var() == pytest.approx(0.51, abs=0.01)
    assert adjusted.mean() == pytest.approx(after.mean())


def test_cuped_removes_an_imbalance_from_before_the_start():
    seen = observed([1000, 1000])
    habit = np.random.default_rng(1).exponential(5, 2000) + seen.arms
    seen = seen._replace(
        during=seen.during._replace(positive=seen.during.positive + habit),
        before=seen.before._replace(positive=habit, seen=habit),
    )
    primary = judge(experiment_with([1, 1], 2000), seen, 0).comparisons[0]
    assert primary.values[1] - primary.values[0] > 0.6 > 0.25 > abs(primary.differences[1].estimate)
    assert primary.differences[1].variance_removed > 0.8


def test_the_split_check_is_safe_under_looks_and_finds_a_real_fault():
    totals = np.arange(1, 101) * 100
    firsts = np.random.default_rng(0).binomial(100, 0.9, (500, 100)).cumsum(axis=1).tolist()
    alarms = [
        any(
            split_evidence([k, n - k], [0.9, 0.1]) > log(20)
            for k, n in zip(run, totals, strict=True)
        )
        for run in firsts
    ]
    assert np.mean(alarms) <= 0.05
    # Chi-squared is 16 here, and the factor is about exp(16 / 2) / sqrt(10,000 / 100).
    assert split_evidence([5200, 4800], [0.5, 0.5]) == pytest.approx(5.6, abs=0.05)
    verdict = report([5300, 4700], [0.1, 0.2]).verdict
    assert verdict.outcome == "bad_split" and not verdict.winner and "53.0%" in verdict.words


@pytest.mark.parametrize(
    ("counts", "likes", "dislikes", "outcome", "winner"),
    [
        ([0, 0], (), (), "too_early", ""),
        ([299, 310], [0.1, 0.5], (), "too_early", ""),
        ([1000, 1000], (), (), "undecided", ""),
        ([1000, 1000], [0, 0], [0, 0], "undecided", ""),
        ([1000, 1000], [0.1, 0.12], (), "winner", "arm-1"),
        ([1000, 1000], [0.12, 0.1], (), "winner", "arm-0"),
        ([1000, 1000], [0.1, 0.1], [0.01, 0.03], "winner", "arm-0"),
        ([1000, 1000], [0.1, 0.12], [0.01, 0.03], "trade_off", ""),
        ([1000] * 3, [0.1, 0.12, 0.14], (), "winner", "arm-2"),
        ([1000] * 3, [0.1, 0.12, 0.14], [0.01, 0.01, 0.03], "winner", "arm-1"),
        ([1000] * 3, [0.1, 0.08, 0.1], (), "undecided", ""),
    ],
)
def test_verdicts(counts, likes, dislikes, outcome, winner):
    verdict = report(counts, likes, dislikes).verdict
    assert (verdict.outcome, verdict.winner) == (outcome, winner), verdict.words


def test_the_smallest_arm_sets_the_wait():
    assert report([900, 100], shares=[9, 1]).verdict.more_users == 2000


def test_one_crawler_does_not_hide_a_winner():
    seen = observed([1000, 1000], [0.1, 0.12])
    seen.during.positive[0] = 10**6
    assert judge(experiment_with([1, 1], 2000), seen, 0).verdict.winner == "arm-1"


def test_skewed_users_raise_few_alarms_and_show_a_planted_effect():
    experiment = experiment_with([1, 1], 2000)

    def ever(finding, lift, seed):
        looks = looks_at(experiment, 4000, 10, lift, np.random.default_rng(seed))
        return findings(experiment, [judge(experiment, look, 0) for look in looks])[finding]

    assert sum(ever("any interval of any metric leaves out zero", 0, s) for s in range(40)) <= 2
    assert all(ever("the second arm wins", 1.0, seed) for seed in range(3))
