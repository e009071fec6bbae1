"""Another feed's or bundle's likes, estimated from the served log."""

import re
import shutil
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from palate.bundle.bundle import Bundle
from palate.cli import main
from palate.config import SOURCES, FeedSettings
from palate.evaluation.off_policy import weighing as off_policy
from palate.evaluation.off_policy.estimate import estimates_of, support_of
from palate.evaluation.off_policy.estimators import doubly_robust, ips, snips, terms_of
from palate.evaluation.off_policy.marginals import FREE, blank_row, marginals
from palate.evaluation.off_policy.model import GRADES, RewardModel
from palate.evaluation.off_policy.weighing import Target, gather
from palate.evaluation.simulation.installation import Event, Installation
from palate.evaluation.world.files import write_files
from palate.evaluation.world.generate import generate
from palate.feed.ranking import Ranking
from palate.ingest.importer import import_files
from palate.records import DAY, SECOND, Erasure, Item, key_of
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.storage.served_records import Choice, Trace
from palate.training.train import train
from tests.conftest import END, SHAPE
from tests.random_state import WEIGHTS, RandomState

SIZE, GAP = 12, 60 * SECOND
START = END * SECOND + DAY
FEEDS = {
    "home": "temperature = 0.5",
    "twin": "temperature = 0.5\npinned = ['no-such-item']",  # the same, but it must be replayed
    "boosted": "temperature = 0.5\nboosts = [{filter = {attribute = {name = 'format', "
    "equals = 'video'}}, times = 1.6}]",
    "unexplored": "temperature = 0.5\nexplore_every = 0\nnewcomer_every = 0",
    "plain": "",
    "spaced": "author_spacing = 6",
    "pins": "pinned = ['item-1', 'item-2', 'item-3', 'item-4', 'item-5']",
}


def settings(**changed):
    # The trending source reads a deck, which a replay lacks.
    shared = "candidates = 60\nserved_hold_back_hours = 0\nsources = {trending = 0}"
    feeds = (f"[feeds.{name}]\n{shared}\n{own}\n" for name, own in (FEEDS | changed).items())
    return "[ranker]\ntrees = 10\n" + "".join(feeds)


def visit(palate, feed, count, now, eagerness=0.3):
    """Some users are new, some scroll on, and their clocks are slow. Returns the time after."""
    random = np.random.default_rng(now)
    for number in range(count):
        user, token = f"user-{number % 150}" if number % 10 else f"new-{now}", ""
        for _ in range(1 + (number % 7 == 0)):
            page = palate.feed(user, now, SIZE, feed, token)
            liked = [item for item in page.item_ids if random.random() < eagerness]
            events = [
                Event(user, item, action, now - SECOND, page.feed_id)
                for action, items in (("impression", page.item_ids), ("click", liked))
                for item in items
            ]
            now, token = now + GAP, page.next_page_token
            palate.record(events, now)
            palate.tick(now)
    return now


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A log of feed home, which has a temperature, and of feed plain, which has none."""
    root = tmp_path_factory.mktemp("logged")
    data, world = root / "data", generate(replace(SHAPE, items=500, users=150, events=1500), 0, END)
    import_files(data, **write_files(world, root / "files")._asdict())
    (data / "palate.toml").write_text(settings())
    train(data, now=START - SECOND)
    with Installation(data, START, seed=0) as palate:
        late = [Item(f"late-{n}", vector=world.vectors[n].tobytes()) for n in range(20)]
        palate.upsert(late, START - SECOND)
        palate.tick(START)
        visit(palate, "plain", 130, visit(palate, "home", 200, START))
    shutil.rmtree(data / "live")
    return data


@pytest.fixture
def copied(logged, tmp_path):
    return shutil.copytree(logged, tmp_path / "data")


@pytest.fixture
def evaluate(capsys):
    def run(data, options):
        capsys.readouterr()
        return main(["evaluate", "--data", str(data), *options.split()]), *capsys.readouterr()

    return run


def candidates(scores, **feed):
    state = next(state for state in map(RandomState, range(50)) if state.count == 90)
    keys = state.columns.items["key"][: len(scores)].tobytes()
    choice = Choice(keys, np.asarray(scores, np.float32).tobytes(), 0, (0, 0))
    trace = Trace(FeedSettings(**feed), min(len(scores), 6), None, b"", b"", b"", choice)
    return Ranking(state.columns, Bundle(), WEIGHTS), trace


def test_marginals_follow_the_plackett_luce_law():
    ranking, trace = candidates(np.log([3, 2, 1]), temperature=1.0, author_spacing=0)
    found = marginals(ranking, trace, 0, np.full(3, FREE, np.int32), 20_000, Random(0))
    expected = [(1 / 2, 0.35, 0.15), (1 / 3, 0.4, 4 / 15), (1 / 6, 0.25, 7 / 12)]
    np.testing.assert_allclose(found.T, expected, atol=0.01)


@pytest.mark.parametrize("noise", [{"temperature": 0.7}, {"swap_rate": 0.3}])
def test_marginals_equal_frequencies_under_spacing_and_around_a_drawn_slot(noise):
    scores = np.random.default_rng(0).standard_normal(31).astype(np.float32)
    ranking, trace = candidates(scores[:30], author_spacing=3, category_spacing=1, **noise)
    drawn = np.array([FREE, FREE, FREE, 41, FREE, FREE], np.int32)
    found = marginals(ranking, trace, 0, drawn, 4000, Random(0))
    ranking.merger.rows[:31] = [*range(30), 41]
    ranking.rules.start(31, scores, 0, 3, 1, 0, b"")
    counts, feed, forced = np.zeros((6, 31)), trace.feed, np.minimum(drawn, 30)
    for seed in range(20_000):
        ranking.picker.pick(
            scores, 30, 6, feed.temperature, seed, ranking.rules, 0, feed.swap_rate, None, forced
        )
        counts[range(6), ranking.picker.places[:6]] += 1 / 20_000
    np.testing.assert_allclose(found, counts[:, :30], atol=0.02)
    ranking, unspaced = candidates(scores[:30], author_spacing=0, **noise)
    assert np.abs(marginals(ranking, unspaced, 0, drawn, 1000, Random(0)) - found).max() > 0.05


def test_the_estimators_reduce_to_simpler_ones():
    weights, rewards = np.random.default_rng(0).random((2, 100))
    same, unmodelled = (terms_of(w, rewards, 0, 0).total() for w in (np.ones(100), weights))
    assert ips(same) == snips(same) == pytest.approx(rewards.mean())
    assert doubly_robust(unmodelled) == ips(unmodelled) == pytest.approx(weights @ rewards / 100)
    assert snips(unmodelled) == pytest.approx(np.average(rewards, weights=weights))


@pytest.mark.parametrize("model_is_right", [True, False])
@pytest.mark.parametrize("propensities_are_right", [True, False])
def test_doubly_robust_needs_one_of_its_two_parts(model_is_right, propensities_are_right):
    logging, target, rates = np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7], [0.1, 0.3, 0.8]])
    random = np.random.default_rng(0)
    actions = random.choice(3, 200_000, p=logging)
    model = rates if model_is_right else np.full(3, 0.2)
    weights = (target / (logging if propensities_are_right else 1 / 3))[actions]
    rewards = random.random(len(actions)) < rates[actions]
    found = doubly_robust(terms_of(weights, rewards, model[actions], model @ target).total())
    assert (abs(found - rates @ target) < 0.01) == (model_is_right or propensities_are_right)


def test_the_reward_model_tells_position_from_score():
    random = np.random.default_rng(0)
    positions = random.integers(10, size=200_000)
    grades = positions + random.integers(4, size=len(positions))
    chances = 0.6 * np.exp(-0.15 * grades) / np.sqrt(1 + positions)
    model = RewardModel(positions, grades, 1.0 * (random.random(len(grades)) < chances))
    np.testing.assert_allclose(model.predicted(positions, grades), chances, 0.15)
    unseen = model.expected(np.array([0]), np.eye(GRADES, dtype=np.float32)[[12]])
    assert unseen == pytest.approx(0.6 * np.exp(-0.15 * 12), rel=0.2)


def test_the_logged_policy_gets_its_own_mean(logged):
    slots = gather(logged, Target(bundle="current")).slots
    for estimate in estimates_of(slots).values():
        mean = slots.liked.sum() / slots.opens_page.sum()
        assert estimate == pytest.approx((mean, 0, 0, 0), abs=1e-2)


def test_a_replay_gives_the_logged_candidates_and_scores(logged):
    evidence = gather(logged, Target("twin"))
    matches, found = [], set()
    for trial in evidence.trials:
        served, replayed = (
            dict(zip(np.frombuffer(c.keys, "i8"), np.frombuffer(c.scores, "f4"), strict=True))
            for c in (trial.logged.choice, trial.target.choice)
        )
        matches += [abs(replayed.get(key, np.inf) - score) < 0.01 for key, score in served.items()]
        found |= replayed.keys()
    ranking = evidence.trials[0].ranking
    assert blank_row(ranking) >= ranking.columns.count
    assert np.mean(matches) > 0.97 and found & {key_of(f"late-{n}") for n in range(20)}
    support = support_of(evidence.slots)
    assert support.mean_weight == pytest.approx(1, abs=0.03) and support.unsupported < 0.02


def test_a_drawn_slot_counts_only_if_the_target_draws_it_in_the_same_way(logged):
    for feed, weight in ("plain", 1), ("unexplored", 0), ("boosted", 0):
        evidence = gather(logged, Target(feed))
        sources = np.array(SOURCES)[list(b"".join(page.sources for page in evidence.pages))]
        drawn = evidence.slots.where(np.isin(sources, ("explore", "bandit")))
        assert {"explore", "bandit"} <= set(sources) and (drawn.weights == weight).all()
        np.testing.assert_allclose(drawn.unsupported, 1 - weight, atol=1e-4)


def test_an_estimate_is_printed_with_its_diagnostics(logged, evaluate):
    code, out, _ = evaluate(logged, "--feed plain")
    assert code == 0 and "229 sampled pages of feed home, from 155 users" in out
    assert all(name in out for name in ("effective sample size", "mean weight", "unsupported"))
    rows = re.findall(r"(\S+) +(\S+) +(\S+) to (\S+)\n", out)
    assert len(rows) == 3
    for value, difference, low, high in np.array(rows, float):  # likes ignore the item here
        assert low < 0 < high and low < difference < high and low < value - 0.3 * SIZE < high
    assert not list(logged.glob("evaluate-*")) and not (logged / "live").exists()


def test_a_log_without_exploration_is_refused_and_the_advice_works(copied, evaluate):
    code, out, error = evaluate(copied, "--feed spaced --on plain")
    assert code == 1 and "could not have shown" in error and "doubly robust" not in out
    advice = (
        r"With (temperature = \S+) in \[feeds.plain\] it would take about (\d+) sampled .* cost"
    )
    temperature, pages = re.search(advice, error).groups()
    (copied / "palate.toml").write_text(settings(plain=temperature))
    with Installation(copied, START + DAY, seed=1) as palate:
        visit(palate, "plain", int(pages), START + DAY)
    code, out, _ = evaluate(copied, "--feed spaced --on plain")
    assert code == 0 and "Left out 149 pages that lack the latest temperature" in out


def test_no_temperature_is_offered_for_items_that_were_never_candidates(logged, evaluate):
    code, _, error = evaluate(logged, "--feed pins")
    assert code == 1 and "No temperature would do" in error


def test_a_short_log_is_refused_with_the_pages_that_would_do(logged, evaluate, monkeypatch):
    monkeypatch.setattr(off_policy, "MOST_PAGES", 20)
    code, out, error = evaluate(logged, "--feed plain")
    assert code == 1 and "Left out 209 pages that are older" in out
    assert re.search(r"from \d+ users, and 100 are needed; .* likes, and 25 are needed", error)
    assert re.search(r"present settings it would take about \d+ sampled pages", error)


def test_a_bundle_is_scored_only_on_pages_that_it_did_not_learn_from(copied, evaluate):
    train(copied, hold=True, now=START + DAY)
    code, _, error = evaluate(copied, "--bundle held")
    assert code == 1 and "Left out 229 pages that came before" in error and "--hold" in error
    with Installation(copied, START + DAY, seed=1) as palate:
        visit(palate, "home", 7, START + DAY)
    _, out, _ = evaluate(copied, "--bundle held")
    assert "Log: 8 sampled pages" in out and "Left out 229 pages" in out


def test_deleted_users_and_pruned_bundles_are_left_out(copied, evaluate):
    write(open_store(copied), Erasure(key_of("user-1"), START + DAY))
    assert "Left out 2 pages that belong to deleted users" in evaluate(copied, "--feed plain")[1]
    shutil.rmtree(copied / "bundles")
    code, _, error = evaluate(copied, "--feed plain")
    assert code == 1 and "served by a bundle that is no longer kept" in error


def test_a_log_without_likes_is_refused_even_with_no_bundle(tmp_path, evaluate):
    with Installation(data := tmp_path, START, seed=0) as palate:
        palate.upsert([Item(f"item-{n}") for n in range(8)], START - SECOND)
        palate.tick(START)
        visit(palate, "home", 5, START, eagerness=0)
    code, _, error = evaluate(data, "--feed recommendations")
    assert code == 1 and "No page has a like" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--feed plan", "did you mean plain?"),
        ("--feed plain --on hom", "did you mean home?"),
        ("--feed plain --on twin", "no usable sampled page of feed twin"),
        ("--bundle held", "run `palate train --hold`"),
        ("--on home", "add --feed or --bundle"),
    ],
)
def test_mistakes_are_named(logged, evaluate, options, message):
    code, _, error = evaluate(logged, options)
    assert code == 1 and message in error
