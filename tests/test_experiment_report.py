"""Reports and commands, on logs that the tests write."""

import json
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from msgspec import structs

from palate.cli import main
from palate.config import SOURCES, Settings, load_settings
from palate.evaluation.experiments import lifecycle
from palate.evaluation.experiments.logs import read_logs
from palate.evaluation.experiments.report import find_experiment, history_of, report_of
from palate.evaluation.experiments.users import Population
from palate.records import (
    DAY,
    EVENT,
    SECOND,
    Erasure,
    Events,
    Merge,
    code_of,
    key_of,
    keys_of,
    wall_clock,
)
from palate.state.counters import ActionWeights
from palate.state.writes import write
from palate.storage.experiments import save_experiments
from palate.storage.opening import open_store
from palate.storage.served import ServedLog, forget_served, read_served
from palate.storage.served_records import ServedPage


class Scene:
    """An experiment that began ten days ago. Times are seconds from then."""

    def __init__(self, data):
        self.data, self.store, self.log = (
            data,
            open_store(data, False),
            ServedLog(data, SOURCES, []),
        )
        (data / "palate.toml").write_text("# Mine\n[feeds.bold]\nauthor_spacing = 4\n")
        started = lifecycle.start(data, "trial", feeds=["home", "bold"], planned_users=800)
        self.experiment = structs.replace(started, started=wall_clock() - 10 * DAY, salt=1)
        save_experiments(data, [self.experiment])

    def at(self, seconds):
        return self.experiment.started + int(seconds) * SECOND

    def serve(self, user, seconds, items, arm=0, name="trial"):
        packed, feed_id = keys_of(map(str, items)).tobytes(), f"{user}@{seconds}"
        page = ServedPage(feed_id, self.at(seconds), user, "home", "", 0, packed, b"", b"")
        self.log.append(structs.replace(page, experiment=name, arm=arm))
        return feed_id

    def act(self, user, seconds, action, items, feed_id="", query=""):
        table = np.zeros(count := len(items), EVENT)
        table["user"], table["item"] = key_of(user), keys_of(map(str, items))
        table["time"], table["action"], table["value"] = self.at(seconds), code_of(action), np.nan
        write(self.store, Events(table.tobytes(), [], [], [], [query] * count, [feed_id] * count))

    def observe(self, seconds=10**6):
        logs = read_logs(self.data, self.experiment, wall_clock())
        return Population(logs, self.experiment, ActionWeights(Settings())).observe(
            self.at(seconds)
        )

    def crowd(self, rates):
        random = np.random.default_rng(0)
        for number in range(800):
            arm = self.experiment.arm_of(key_of(user := f"user-{number}"))
            page = self.serve(user, number * 100, range(20), arm)
            self.act(user, number * 100, "impression", range(20), page)
            self.act(user, number * 100 + 9, "click", range(random.binomial(20, rates[arm])), page)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture
def command(scene, capsys):
    def run(line, status=0):
        assert main(["experiment", *line.split(), "--data", str(scene.data)]) == status
        return " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize("seed", range(4))
def test_totals_equal_those_of_plain_loops(scene, seed):
    random, pages, events = np.random.default_rng(seed), [], []
    scene.experiment = structs.replace(scene.experiment, window=6000 * SECOND)
    for seconds in random.choice(np.arange(0, 12_000, 30), 120, replace=False).tolist():
        user, items = f"u{random.integers(12)}", random.choice(15, 4, replace=False).tolist()
        name = "trial" if random.random() < 0.8 else "other"
        pages.append((user, seconds, items, scene.serve(user, seconds, items, name=name), name))
    for _ in range(1500):
        user, seconds, _, feed_id, _ = pages[random.integers(len(pages))]
        user = user if random.random() < 0.9 else f"u{random.integers(14)}"
        action = random.choice(["impression"] * 4 + ["click", "like", "dislike"])
        seconds, item = seconds + 30 * int(random.integers(-2, 70)), int(random.integers(15))
        events.append((user, seconds, action, item, feed_id * int(random.integers(2))))
        scene.act(user, seconds, action, [item], events[-1][-1])
    pages = [page for page in pages if page[-1] == "trial"]
    for as_of in 400, 5000, 20_000:
        expected = defaultdict(list)
        for user in sorted({page[0] for page in pages if page[1] <= as_of}, key=key_of):
            own = [page for page in pages if page[0] == user]
            last = min(min(page[1] for page in own) + 5999, as_of)
            caused = {
                (max(time, served), action, item)
                for actor, time, action, item, named in events
                for _, served, items, feed_id, _ in (own if actor == user else ())
                if named == feed_id or (not named and item in items and 0 <= time - served < 1800)
            }
            acts = {(action, item) for time, action, item in caused if time <= last}
            times = sorted(t for t in [p[1] for p in own] + [c[0] for c in caused] if t <= last)
            liked = [item for action, item in acts if action in ("click", "like")]
            expected["seen"].append(len({item for _, item in acts}))
            expected["engaged"].append(len(set(liked)))
            expected["positive"].append(len(liked))
            expected["disliked"].append(sum(action == "dislike" for action, _ in acts))
            expected["minutes"].append(sum(gap for gap in np.diff(times) if gap <= 300) / 60)
        for name, column in scene.observe(as_of).during._asdict().items():
            assert column.tolist() == pytest.approx(expected[name]), name


def test_a_merged_visitor_is_one_user_in_their_first_arm(scene):
    scene.act("account", -100, "like", [7, 8])
    scene.act("visitor", -100, "like", [9])
    scene.act("visitor", 11, "click", [1], scene.serve("visitor", 10, [1], arm=1))
    write(scene.store, Merge(key_of("visitor"), key_of("account"), scene.at(20)))
    scene.act("account", 31, "click", [2], scene.serve("account", 30, [2], arm=0))
    seen = scene.observe()
    assert (seen.arms.tolist(), seen.during.positive.tolist(), seen.crossed) == ([1], [2], 1)
    assert seen.before.positive.tolist() == [1]  # what was known of the id that was randomised
    scene.serve("visitor", 40, [1], arm=1)  # the next person on that device
    assert len(scene.observe().arms) == 2
    scene.act("account", 45, "like", [2])
    write(scene.store, Erasure(key_of("account"), scene.at(50)))
    assert scene.observe().during.positive.tolist() == [0]


def test_without_impressions_served_items_count_and_searches_never_do(scene):
    scene.serve("a", 0, range(50))
    scene.act("a", 5, "click", [1, 2])
    scene.act("a", 6, "click", [3], query="cats")
    report = report_of(scene.data, scene.experiment)
    values = {comparison.metric: comparison.values[0] for comparison in report.comparisons}
    assert (values["ctr"], values["readers"]) == (pytest.approx(2 / 50), 1)
    assert "counts as seen" in report.notes[0]


def test_a_report_reads_only_the_latest_stretch_of_a_long_log(scene, monkeypatch):
    def call(days, item):
        table, time = np.zeros(1, EVENT), scene.at(days * 86_400)
        table["user"], table["item"], table["action"] = key_of("a"), item, code_of("like")
        table["time"] = time
        write(scene.store, Events(table.tobytes(), [], [], [], received=time))

    for days in (*range(-200, -14), -13, -1):
        call(days, item=days)
    scene.act("a", -5, "like", [7])  # an import
    scene.act("a", 9, "like", [1], scene.serve("a", 0, [1]))
    runs, starts = type(scene.store).runs, []
    monkeypatch.setattr(
        type(scene.store), "runs", lambda s, after, end: starts.append(after) or runs(s, after, end)
    )
    seen = scene.observe()
    assert (seen.before.positive.tolist(), seen.during.positive.tolist()) == ([3], [1])
    assert min(starts) > 150


def test_a_winner_is_reported_frozen_and_promoted(scene, command):
    assert "Too early" in command("report trial")
    scene.crowd([0.1, 0.15])
    forget_served(scene.data, 1, wall_clock() + 99 * DAY)  # it is running, so its pages stay
    assert "bold wins" in command("report trial") and "running" in command("list")
    assert sum(report_of(scene.data, scene.experiment, scene.at(9950)).users) == 100
    assert "0 in bold" in command("report trial --as-of 2001-01-01")
    final = json.loads(command("stop trial --json"))
    forget_served(scene.data, 1, wall_clock() + 2 * DAY)
    assert not list(read_served(scene.data))
    assert json.loads(command("report trial --json")) == final and sum(final["users"]) == 800
    history = history_of(scene.data, find_experiment(scene.data, "trial"))
    assert [history[0].verdict.outcome, history[-1].verdict.outcome] == ["too_early", "winner"]
    assert "Feed home has the settings of bold" in command("promote trial")
    assert load_settings(scene.data).feeds["home"].author_spacing == 4
    assert "promoted bold" in command("list") and "changed" not in command("report trial")
    assert "has changed since trial started" in command("promote trial --arm home", 1)


def test_promotion_needs_a_winner_or_an_arm(scene, command):
    scene.crowd([0.1, 0.1])
    assert "--arm bold" in command("promote trial", 1)
    assert "did you mean bold?" in command("promote trial --arm blod", 1)
    command("start other --on subscriptions --feeds subscriptions home")
    assert "an arm of other" in command("promote trial --arm bold", 1)
    assert not find_experiment(scene.data, "trial").stopped
    assert "keeps its settings" in command("promote trial --arm home")
    assert find_experiment(scene.data, "trial").stopped


def test_the_report_warns_of_lost_pages_and_changed_arms(scene, command):
    (scene.data / "palate.toml").write_text("upkeep.served_days = 5\n[feeds.home]\nfill = false")
    printed = command("report trial")
    assert "home have changed" in printed and "bold has left" in printed
    assert "kept for" not in printed
    long_stopped = structs.replace(scene.experiment, stopped=wall_clock() - 2 * DAY)
    assert any("kept for 5 days" in note for note in report_of(scene.data, long_stopped).notes)
    (scene.data / "palate.toml").write_text("[")
    command("stop trial", 1)
    assert find_experiment(scene.data, "trial").stopped


def test_refusals(command):
    for line, words in {
        "report trail": "did you mean trial?",
        "start trial --feeds bold home": "is taken",
        "start ../up --feeds bold home": "a name is",
        "start new --feeds home bold": "trial is running on home",
        "start new --feeds bold": "two or more",
        "start new --feeds bold hom": "did you mean home?",
        "start new --feeds bold home --shares 1": "one share for each",
        "start new --feeds bold home --shares 1 nan": "each share",
        "start new --feeds bold home --shares 1 0": "each share",
        "start new --feeds bold home --metric tiem": "did you mean time?",
        "start new --feeds bold home --window-days nan": "window",
        "start new --on bold --bundles held current": "palate train --hold",
        "start new --on bold --bundles curent held": "did you mean current?",
    }.items():
        assert words in command(line, 1)
    assert "bold 90%, bold-2 10%" in command("start same --feeds bold bold --shares 9 1")


def test_data_may_come_first_and_no_training_library_is_loaded(scene):
    script = (
        "import sys; from palate.cli import main, _TRAINING_LIBRARIES as heavy;"
        "sys.exit(main(sys.argv[1:]) or len(heavy & sys.modules.keys()))"
    )
    arguments = ["experiment", "--data", scene.data, "report", "trial"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert main(["experiment", "list"]) == 1
