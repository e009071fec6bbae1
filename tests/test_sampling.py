import numpy as np
import pytest
from scipy import stats

from palate._ext.betas import beta_draws
from palate._ext.sampling import Picker
from tests.reference.sampling import conditional_probabilities, top_k


def draw(scores, slots, temperature, seed):
    picker = Picker(len(scores))
    filled = picker.pick(np.asarray(scores, np.float32), len(scores), slots, temperature, seed)
    return picker.places[:filled], picker.propensities[:filled]


@pytest.mark.parametrize("seed", range(40))
def test_temperature_zero_is_the_plain_order(seed):
    rng = np.random.default_rng(seed)
    count, slots = rng.choice([0, 1, 5, 64, 2000]), rng.choice([1, 20, 500])
    scores = np.round(rng.standard_normal(count), rng.choice([0, 1, 7])).astype(np.float32)
    places, propensities = draw(scores, slots, 0, seed)
    assert places.tolist() == top_k(scores, slots).tolist()
    assert (propensities == 1).all()


@pytest.mark.parametrize("seed", range(20))
def test_propensities_are_conditional_on_the_slots_above(seed):
    rng = np.random.default_rng(seed)
    scores = (rng.standard_normal(rng.choice([1, 6, 300])) * rng.choice([1, 500])).astype("f4")
    temperature = rng.choice([0.01, 1, 50])
    places, propensities = draw(scores, 20, temperature, seed)
    assert len(set(places)) == min(20, len(scores))
    expected = conditional_probabilities(scores, places, temperature)
    np.testing.assert_allclose(propensities, expected, 1e-4)


@pytest.mark.parametrize("shift", [0, -1000, 1000])
def test_slots_follow_the_plackett_luce_law(shift):
    counts = np.zeros((3, 3))
    for seed in range(8000):
        counts[draw(np.log([3, 2, 1]) + shift, 3, 1, seed)[0], range(3)] += 1
    marginals = [[1 / 2, 0.35, 0.15], [1 / 3, 0.4, 4 / 15], [1 / 6, 0.25, 7 / 12]]
    np.testing.assert_allclose(counts / 8000, marginals, atol=0.02)


def test_huge_scores_keep_their_order_and_equal_ones_are_even():
    scores = [-3e38, 3e38, -3e38, 1e30, np.nan]
    pages = np.array([draw(scores, 5, 0.5, seed)[0] for seed in range(2000)])
    assert (pages[:, [0, 1, 4]] == [1, 3, 4]).all()
    assert (pages[:, 2] == 0).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 1), (0.3, 0.5), (7.5, 300), (4e4, 9e5)])
def test_beta_draws_follow_their_distribution(shape):
    draws = beta_draws(*(np.full(200_000, value, float) for value in shape), seed=7)
    assert stats.kstest(draws, stats.beta(*shape).cdf).pvalue > 0.001


def test_one_more_success_wins_two_times_in_three():
    better, plain = (beta_draws(np.full(50_000, a), np.ones(50_000), int(a)) for a in (2.0, 1.0))
    assert (better > plain).mean() == pytest.approx(2 / 3, abs=0.01)
