"""The simulation's truth, its measures and its report, and one tiny closed loop."""

import json
import re
import subprocess
import sys
from collections import Counter
from math import isnan
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from palate.cli import main
from palate.cli.simulate_command import WORLDS
from palate.evaluation.metrics import gini
from palate.evaluation.simulation import loop as simulation
from palate.evaluation.simulation.installation import Shown
from palate.evaluation.simulation.measures import NO_TOPIC, Outcome, measure
from palate.evaluation.simulation.policies import DEFAULT, PLAIN, Policy, policies_with
from palate.evaluation.simulation.report import write_report
from palate.evaluation.simulation.results import Results, Run, paired_ratio
from palate.evaluation.world.behaviour import STRANGER
from palate.evaluation.world.generate import item_id
from palate.evaluation.world.scenarios import LIBRARY, NEWS, SCENARIOS
from palate.evaluation.world.stage import Stage
from palate.evaluation.world.visits import Visit, schedule
from palate.records import DAY, HOUR, SECOND
from palate.storage.opening import existing_store
from palate.training.dataset import read_dataset


@pytest.fixture(scope="module")
def stage():
    return Stage(LIBRARY.scaled(0.2), seed=1)


class RandomFeed:
    """Stands in for an installation, and checks that it is never told of the future."""

    def __init__(self, stage, seed):
        self.stage, self.rng, self.now = stage, np.random.default_rng(seed), stage.start
        self.items = np.flatnonzero(stage.created < stage.start).tolist()
        self.pages, self.events, self.trainings, self.declared = {}, [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def tick(self, now):
        assert now >= self.now
        self.now = now

    def feed(self, user_id, now, size, feed, page_token):
        self.tick(now)
        ids = [item_id(self.items[n]) for n in self.rng.choice(len(self.items), size, False)]
        feed_id = str(len(self.pages))
        self.pages[feed_id] = SimpleNamespace(user_id=user_id, time=now, feed=feed, ids=ids)
        return Shown(feed_id, ids, ["catalogue"] * size, "more")

    def record(self, events, now):
        self.tick(now)
        assert all(event.time <= now for event in events)
        self.events += events

    def upsert(self, items, now):
        assert all(item.created <= now for item in items)
        self.items += [int(item.item_id.removeprefix("item-")) for item in items]

    def declare(self, users):
        self.declared += users

    def train(self, now):
        self.trainings.append(now)


@pytest.fixture(scope="module")
def random_runs(stage, tmp_path_factory):
    runs = []
    for seed, policy in enumerate((PLAIN, DEFAULT)):
        palate = RandomFeed(stage, seed)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(simulation, "Installation", lambda *_, palate=palate: palate)
            data = tmp_path_factory.mktemp("data")
            runs.append((palate, simulation.simulate(stage, policy, data, lambda share: None)))
    return runs


def test_reactions_happen_as_often_as_the_truth_says(stage):
    behaviour, rng = stage.behaviour, np.random.default_rng(0)
    items = np.flatnonzero(stage.world.items.topic == stage.world.users.tastes[0, 0])[:15]
    examined, engaged = np.zeros((2, len(items)))
    scrolls = 10_000
    for _ in range(scrolls):
        seen = items[: behaviour.depth(rng)]
        reaction = behaviour.react(0, seen, stage.start, rng)
        examined[: len(seen)] += reaction.examined
        engaged[: len(seen)] += reaction.engaged
    curve, expected = (
        behaviour.examination(np.arange(15)),
        behaviour.expected(0, items, stage.start),
    )
    assert np.all(np.diff(curve) < 0)
    for counts, chances in ((examined, curve), (engaged, expected)):
        errors = np.sqrt(chances * (1 - chances) / scrolls)
        assert np.all(np.abs(counts / scrolls - chances) <= 4 * errors)


def test_engagement_follows_taste_quality_and_age(stage):
    world, behaviour = stage.world, stage.behaviour
    chances = behaviour.engagement(0, np.arange(world.shape.items), stage.start)
    on_taste = np.isin(world.items.topic, world.users.tastes[0])
    assert chances[on_taste].mean() > 4 * chances[~on_taste].mean()
    assert 0.35 < np.corrcoef(np.log(behaviour.quality), np.log(world.items.appeal))[0, 1] < 0.6
    news = Stage(NEWS.scaled(0.05), seed=1)
    early, late = (news.behaviour.engagement(0, np.arange(9), news.end + n * DAY) for n in (0, 3))
    assert late == pytest.approx(early / 4, rel=0.25)


def test_visits_have_a_daily_cycle_newcomers_and_crowds(stage):
    visits = schedule(stage)
    assert visits == schedule(Stage(stage.scenario, stage.seed)) == sorted(visits)
    assert stage.start <= visits[0].time and visits[-1].time < stage.end
    regular = [visit for visit in visits if visit.user != STRANGER]
    hours = Counter((visit.time - stage.start) % DAY // HOUR for visit in regular)
    assert hours[18] + hours[19] > 3 * (hours[6] + hours[7])
    assert set(np.flatnonzero(stage.joined >= stage.start)) <= {visit.user for visit in regular}
    crowd = [visit for visit in visits if visit.user_id.startswith("stranger-0-")]
    (wanted,) = {visit.wanted for visit in crowd}
    assert crowd[-1].time - crowd[0].time < HOUR and stage.created[wanted] < crowd[0].time
    assert stage.world.items.appeal[wanted] < np.quantile(stage.world.items.appeal, 0.55)


def test_the_starting_log_is_the_past_and_matches_later_records(stage, tmp_path):
    stage.import_history(tmp_path)
    dataset = read_dataset(existing_store(tmp_path))
    assert dataset.events()["time"].max() < stage.start
    items, users = (np.flatnonzero(since < stage.start) for since in (stage.created, stage.joined))
    assert list(dataset.items.values()) == [stage.item_record(row) for row in items]
    assert list(dataset.users.values()) == [stage.user_record(row) for row in users]


def test_the_client_reports_what_happened(stage, random_runs):
    palate, outcomes = random_runs[1]
    assert [(time - stage.start) // DAY for time in palate.trainings] == [0, 3, 6, 9]
    assert len(palate.declared) == np.count_nonzero(stage.joined >= stage.start)
    assert len(palate.items) == len(set(palate.items)) > len(stage.created) - 5
    actions = Counter(event.action for event in palate.events)
    assert set(actions) == {"impression", "click", "like", "dislike", "search", "watch"}
    for event in palate.events:
        if event.feed_id:
            page = palate.pages[event.feed_id]
            assert event.item_id in page.ids and event.user_id == page.user_id
            assert 0 <= event.time - page.time < 120 * SECOND
        elif event.action != "click":
            assert event.query in stage.world.subtopic_names
    realised = sum(len(outcome.engaged) for outcome in outcomes)
    assert abs(realised - sum(outcome.expected for outcome in outcomes)) < 4 * realised**0.5


def test_policies_meet_the_same_visits_with_the_same_room(random_runs):
    (plain, plain_outcomes), (default, default_outcomes) = random_runs
    for one, other in zip(plain_outcomes, default_outcomes, strict=True):
        assert (one.visit, len(one.shown)) == (other.visit, len(other.shown))
        assert one.examined == other.examined
    assert {page.feed for page in plain.pages.values()} == {"home"}
    assert {page.feed for page in default.pages.values()} == {"home", "different"}


def test_the_measures_of_a_few_known_visits(stage):
    topics, new = stage.world.items.topic, stage.new_items()[0]
    inside, outside = np.flatnonzero(topics == 0)[0], np.flatnonzero(topics == 1)[0]

    def outcome(user, time, page, engaged=(), searched=NO_TOPIC, wanted=-1):
        page, visit = np.array(page), Visit(time, user, "", wanted, 0)
        return Outcome(visit, page, page, np.array(engaged, int), len(page), 0.5, searched)

    soon, late = stage.created[new] + 2 * HOUR, stage.end - 1
    outcomes = [outcome(user, soon, [new], [new]) for user in range(5)]
    outcomes += [outcome(user, soon, [inside], [inside]) for user in range(4)]
    outcomes += [outcome(9, late, [outside], searched=0), outcome(9, late, [inside, outside])]
    outcomes += [outcome(STRANGER, late, [n], [n], wanted=inside) for n in (inside, outside)]
    measures = measure(stage, outcomes)
    totals = measures.totals
    assert (totals["items_with_five"], totals["items_engaged"]) == (1, 2)
    assert (totals["engagement"], totals["last_engagement"]) == (9 / 11, 0)
    assert totals["burst"] == totals["searched"] == 0.5
    assert measures.curves["searched"].y[:2] == [0, 0.5]
    assert measures.curves["new_items"].y[0] == 0 < measures.curves["new_items"].y[1]
    assert gini(np.array([3, 3, 3])) == 0 and gini(np.array([0, 0, 0, 8])) == 0.75


def test_the_interval_of_a_ratio_covers_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        world = rng.normal(100, 15, 5)
        ratio = paired_ratio(2 * world + rng.normal(0, 10, 5), world + rng.normal(0, 5, 5))
        covered += ratio.low <= 2 <= ratio.high
    assert 925 <= covered <= 975
    assert isnan(paired_ratio(np.ones(1), np.ones(1)).low)
    assert isnan(paired_ratio(np.ones(3), np.zeros(3)).value)


def test_the_report_is_self_contained_and_escapes_settings(stage, random_runs, tmp_path):
    policies = [PLAIN, Policy("<b>$x^$", "# </pre><script>")]
    runs = [
        Run("library", policy.name, 0, 1.0, measure(stage, outcomes))
        for policy, (_, outcomes) in zip(policies, random_runs, strict=True)
    ]
    write_report(
        Results(worlds=[stage.scenario], policies=policies, seeds=[0], runs=runs), tmp_path
    )
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page and "<script>" not in page and "&lt;b&gt;$x^$" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]


def test_bad_arguments_are_refused_before_any_run(tmp_path, capsys):
    (tmp_path / "bad.toml").write_text("[feeds.home]\ntemprature = 1")
    for options, message in (
        (["--settings", str(tmp_path / "bad.toml")], "did you mean feeds.home.temperature"),
        (["--settings", str(tmp_path / "absent.toml")], "absent.toml"),
        (["--seeds", "0"], "--seeds"),
        (["--scale", "nan"], "--scale"),
    ):
        assert main(["simulate", "--out", str(tmp_path / "out"), *options]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_names_are_distinct_and_documented(tmp_path):
    (tmp_path / "plain.toml").touch()
    names = [policy.name for policy in policies_with([tmp_path / "plain.toml"] * 2)]
    assert names == ["plain", "default", "plain (2)", "plain (3)"]
    assert tuple(SCENARIOS) == WORLDS
    manual = (Path(__file__).parent.parent / "docs" / "simulation.md").read_text()
    assert PLAIN.settings in manual
    for name in ("items", "users"):
        counts = " | ".join(f"{getattr(world.shape, name):,}" for world in SCENARIOS.values())
        assert f"| {name.title()} | {counts} |" in manual


def test_a_tiny_closed_loop_through_the_command(tmp_path):
    options = ["--out", tmp_path, "--world", "library", "--seeds", "1", "--scale", "0.03"]
    command = [sys.executable, "-m", "palate", "simulate", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Simulated results" in done.stdout and "Items engaged with by 5+ users" in done.stdout
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["notice"].startswith("Simulated")
    assert [run["policy"] for run in results["runs"]] == ["plain", "default"]
    assert all(run["measures"]["totals"]["engagement"] > 0.1 for run in results["runs"])
    assert "<h1>Palate: simulated results</h1>" in (tmp_path / "report.html").read_text()
