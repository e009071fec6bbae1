"""The burst detector, on generated traffic. Times here are seconds from `EPOCH`."""

import io

import numpy as np
import pytest

from palate.records import SECOND
from palate.state.bandits.bursts import Traffic

EPOCH = 1_700_000_000 * SECOND
HOUR, DAY = 3600, 86_400


def stretches(*parts):
    """A rate for each second, from (seconds, rate) pairs."""
    return np.concatenate([np.full(seconds, float(rate)) for seconds, rate in parts])


def visits(rates, seed=0):
    rng = np.random.default_rng(seed)
    seconds = np.repeat(np.arange(len(rates)), rng.poisson(rates))
    return np.sort(EPOCH + seconds * SECOND + rng.integers(0, SECOND, len(seconds)))


def switches(times, start, stop, step):
    """When the answer changes, as the visits arrive live."""
    traffic, counted, found = Traffic(), 0, []
    for second in np.arange(start, stop, step):
        now = EPOCH + round(second * SECOND)
        due = times.searchsorted(now, "right")
        traffic.count(times[counted:due])
        counted = due
        if traffic.bursting(now) != len(found) % 2:
            found.append(second)
    return found


def daily_cycle(days, night, ramp_hours):
    seconds = np.arange(days * DAY)
    shape = np.interp(seconds % DAY / HOUR, [0, 3, 3 + ramp_hours, 19, 24], [1, 1, 5, 5, 1])
    return night * shape * np.where(seconds // DAY % 7 < 5, 1, 0.6)


@pytest.mark.parametrize("seed", range(3))
def test_bursts_start_and_end_promptly_and_once(seed):
    rates = stretches((300, 3.15), (50, 18), (300, 3.15), (50, 18), (100, 3.15))
    delays = np.array(switches(visits(rates, seed), 0, 800, 0.25)) - [300, 350, 650, 700]
    assert (delays > 0).all() and (delays <= [3, 9, 3, 9]).all()


@pytest.mark.parametrize("calm", [30, 41, 60])
def test_a_jump_is_seen_within_its_first_second(calm):
    (onset,) = switches(visits(stretches((calm, 5), (5, 100)), calm), 0, calm + 5, 0.25)
    assert calm < onset <= calm + 0.5


@pytest.mark.parametrize(
    ("rate", "calm", "burst"), [(0.05, 6 * HOUR, 600), (1, HOUR, 60), (5000, 60, 10)]
)
def test_one_default_serves_every_scale(rate, calm, burst):
    times = visits(stretches((calm, rate), (burst, 6 * rate), (burst, rate)))
    onset, end = switches(times, 0, calm + 2 * burst, burst / 20)
    assert calm < onset < calm + burst / 3
    assert calm + burst < end


def test_a_wobble_in_heavy_traffic_is_not_a_burst():
    wobble = np.random.default_rng(1).normal(1, 0.03, 60).repeat(5)
    assert not switches(visits(5000 * wobble), 0, 300, 0.25)


@pytest.mark.parametrize(("rate", "period"), [(1, 10), (50, 3), (50, 15), (2000, 5)])
def test_flushed_batches_are_not_a_burst_and_do_not_hide_one(rate, period):
    calm = 60 * period
    times = visits(stretches((calm, rate), (15 * period, 6 * rate)))
    flushed = EPOCH + ((times - EPOCH) // (period * SECOND) + 1) * period * SECOND
    (onset,) = switches(flushed, 0, calm + 15 * period, 1)
    assert onset > calm


def test_events_that_come_three_seconds_late_do_not_end_a_burst():
    times, traffic = visits(stretches((60, 200), (30, 2000))), Traffic()
    traffic.count(times[times < EPOCH + 87 * SECOND])
    assert traffic.bursting(EPOCH + 90 * SECOND)


@pytest.mark.parametrize("night", [0.05, 1, 20])
def test_the_first_morning_is_not_a_burst(night):
    rates = daily_cycle(1, night, ramp_hours=1)[: 5 * HOUR]
    assert not switches(visits(rates), 0, 5 * HOUR, 30)


def test_a_week_is_calm_until_a_real_burst():
    rates = daily_cycle(8, 0.1, ramp_hours=1)
    noon = 7 * DAY + 12 * HOUR
    rates[noon : noon + 900] *= 6
    onset, end = switches(visits(rates), 0, 8 * DAY, 300)
    assert (onset, end) == (noon + 300, noon + 1200)


def test_a_step_at_the_same_time_each_day_is_learnt():
    day = stretches((8 * HOUR, 0.1), (8 * HOUR, 0.6), (8 * HOUR, 0.1))
    onsets = switches(visits(np.tile(day, 4)), 0, 4 * DAY, 300)[::2]
    assert onsets == [8 * HOUR + 300, DAY + 8 * HOUR + 300]


@pytest.mark.parametrize("calm", [40, 2 * HOUR])
def test_a_new_level_becomes_the_baseline_but_not_at_once(calm):
    times = visits(stretches((calm, 5), (HOUR, 30)))
    onset, end = switches(times, 0, calm + HOUR, 5)
    assert calm < onset <= calm + 5
    assert 15 * 60 < end - onset < 40 * 60


@pytest.mark.parametrize(
    "parts",
    [
        [(600, 0), (300, 200)],
        [(HOUR, 0.002), (300, 200)],
        [(1, rate) for rate in range(0, 200, 3)] + [(300, 200)],
        [(600, 20), (120, 0), (300, 20)],
        [(600, 20), (900, 1), (300, 20)],
        [(600, 4), (2 * HOUR, 0), (300, 20)],
    ],
    ids=["launch", "strays", "phased launch", "short outage", "partial outage", "night outage"],
)
def test_first_and_resumed_traffic_are_not_bursts(parts):
    rates = stretches(*parts)
    assert not switches(visits(rates), len(rates) - 400, len(rates), 1)


def test_answers_depend_only_on_the_times_counted():
    rng = np.random.default_rng(2)
    times = visits(stretches((5 * HOUR, 3), (50, 18), (HOUR - 50, 3)))
    nows = (EPOCH + (5 * HOUR + np.arange(-10, 80)) * SECOND).tolist()
    whole, shuffled, saved = Traffic(), Traffic(), io.BytesIO()
    whole.count(times)
    for batch in np.array_split(rng.permutation(times), 100):
        shuffled.bursting(nows[0])
        shuffled.count(batch)
    np.savez(saved, **shuffled.arrays())
    restored = Traffic.restored(np.load(io.BytesIO(saved.getvalue())))

    answers = [whole.bursting(now) for now in nows]
    assert not any(answers[:10]) and all(answers[15:60]) and not answers[-1]
    assert [shuffled.bursting(now) for now in nows] == answers
    assert [restored.bursting(now) for now in reversed(nows)] == answers[::-1]
    for name, array in whole.arrays().items():
        np.testing.assert_array_equal(restored.arrays()[name], array)


def test_late_visits_revise_the_calm_rate():
    traffic, now = Traffic(), EPOCH + 310 * SECOND
    traffic.count(visits(stretches((300, 5), (10, 50))))
    assert traffic.bursting(now)
    traffic.count(visits(stretches((300, 45)), seed=1))
    assert not traffic.bursting(now)


def test_no_traffic_is_calm():
    traffic = Traffic.restored(Traffic().arrays())
    traffic.count(np.zeros(0, np.int64))
    assert not traffic.bursting(EPOCH)


def test_memory_is_bounded():
    traffic = Traffic()
    traffic.count(EPOCH + np.arange(0, 30 * DAY, 7) * SECOND)
    assert sum(array.nbytes for array in traffic.arrays().values()) < 300_000
