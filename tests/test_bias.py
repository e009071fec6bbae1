"""Position bias, popularity per presentation, and what training makes of them."""

import re

import numpy as np
import pytest

from palate._ext.features import FEATURES
from palate._ext.sampling import Picker
from palate.evaluation.simulation.installation import Event, Installation
from palate.records import DAY, SECOND, Item
from palate.state.standing import standings
from palate.storage.served import read_samples
from palate.storage.served_records import ServedPage
from palate.training.outcomes import Outcomes
from palate.training.positions import estimate_attention
from palate.training.train import train
from tests.conftest import END

SLOTS = 10


def simulated_log(pages, attention, seed):
    """A good ranker, with the real swaps."""
    rng, picker, served, appeal = np.random.default_rng(seed), Picker(SLOTS), [], []
    for number in range(pages):
        appeals = (0.6 * rng.random(SLOTS) ** 2).astype(np.float32)
        picker.pick(appeals, SLOTS, SLOTS, 0, seed << 32 | number, swap_rate=0.05)
        swaps = picker.swaps[:SLOTS].tobytes()
        served.append(ServedPage("", 0, "", "", "", 0, b"", bytes(SLOTS), b"", 0, swaps))
        appeal.append(appeals[picker.places[:SLOTS]])
    liked = rng.random((pages, SLOTS)) < attention * np.array(appeal)
    starts = np.arange(pages + 1) * SLOTS
    return served, Outcomes(starts, np.ones(pages), np.ones(liked.size, bool), liked.ravel()), liked


@pytest.mark.parametrize("exponent", [0, 0.5, 1])
def test_swaps_recover_attention_where_raw_click_rates_fall_too_steeply(exponent):
    truth = np.arange(1.0, SLOTS + 1) ** -exponent
    pages, outcomes, liked = simulated_log(60_000, truth, 1)
    np.testing.assert_allclose(estimate_attention(pages, outcomes).shares[:SLOTS], truth, 0.2)
    assert liked[:, 7].mean() / liked[:, 0].mean() < 0.3 * truth[7]


def test_a_short_log_corrects_nothing():
    pages, outcomes, _ = simulated_log(150, 1 / np.arange(1, SLOTS + 1), 0)
    assert (estimate_attention(pages, outcomes).shares == 1).all()


def test_buckets_hold_equal_plays_and_order_by_rate():
    plays, shown = np.array([50, 30, 10, 10]), np.array([1000, 100, 20, 200])
    bucket, share = standings(plays, shown, np.arange(4), buckets=2)
    assert bucket.tolist() == [0, 1, 1, 1] and share[1:].tolist() == [0.5, 1, 0]


def test_only_plays_that_an_impression_can_have_caused_count(tmp_path):
    now = 20_000 * DAY
    events = [
        *(Event(f"u{n}", item, "impression", now) for n in range(50) for item in "abcd"),
        *(Event(f"u{n}", "a", "click", now + 1) for n in range(10)),
        *(Event(f"u{n}", "b", "click", now - DAY) for n in range(40)),
        *(Event(f"u{n}", "c", "click", now + 1, query="c") for n in range(40)),
        Event("u1", "d", "click", now + 1),
    ]
    with Installation(tmp_path, now, 0) as palate:
        palate.upsert([Item(name) for name in "abcde"], now)
        palate.record(events, now + 1)
        palate.tick(now + SECOND)
        shown = palate.feed("reader", now + SECOND).item_ids
    features = np.frombuffer(next(read_samples(tmp_path))[0].features, "f4").reshape(5, -1)
    place = FEATURES.index("popularity_bucket")
    found = features[np.argsort(shown), place : place + 2]
    np.testing.assert_array_equal(found, [[0, 0], [9, 0], [9, 0], [9, 100], [np.nan] * 2])


def test_training_measures_attention_and_checks_itself_on_uniform_draws(data):
    (data / "palate.toml").write_text("[ranker]\ntrees = 20\n[feeds.home]\nswap_rate = 0.3")
    rng, now, said = np.random.default_rng(0), END * SECOND, []
    with Installation(data, now, 0) as palate:
        for number in range(2400):
            user, now = f"user-{number % 600}", now + 10 * SECOND
            page = palate.feed(user, now, SLOTS, "home" if number % 7 else "different")
            clicked = np.array(page.item_ids)[rng.random(SLOTS) < 0.5 / np.arange(1, SLOTS + 1)]
            palate.record(
                [Event(user, item, "impression", now, page.feed_id) for item in page.item_ids]
                + [Event(user, str(item), "click", now, page.feed_id) for item in clicked],
                now,
            )
    train(data, said.append, now=now)
    second, tenth = re.search(r"second slot gets (\d+)%.*tenth (\d+)%", "\n".join(said)).groups()
    assert 40 < int(second) < 62 and 5 < int(tenth) < 20
    # These clicks ignore what the item is, so no ranker can beat a coin.
    assert 40 < int(re.search(r"drawn at random.* (\d+)% of pairs", "\n".join(said))[1]) < 60
