"""How often the off-policy intervals cover the simulator's truth. The results are simulated.

python -m bench.off_policy [--world library] [--pages 6000] [--repeats 50] [--seed 100]

One log is served, and `gather` weighs its slots once for each target. The truth is what the
behaviour model expects of the pages that the target really serves for the same requests. Each
repeat then draws users from that log with replacement, with their pages, and draws how far they
scroll and what they like afresh. The log's own luck stays in every repeat, as an added error.
"""

import shutil
import time
from argparse import ArgumentParser
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from palate.bundle import shelf
from palate.evaluation.off_policy.estimate import Estimate, estimates_of, support_of
from palate.evaluation.off_policy.estimators import ESTIMATORS
from palate.evaluation.off_policy.slots import Slots
from palate.evaluation.off_policy.weighing import Evidence, Target, gather
from palate.evaluation.simulation.installation import Event, Installation, Shown
from palate.evaluation.world.behaviour import Behaviour
from palate.evaluation.world.generate import user_id
from palate.evaluation.world.scenarios import SCENARIOS
from palate.evaluation.world.stage import Stage, item_rows
from palate.records import SECOND, Reals
from palate.training.train import train

SIZE = 20
GAP = 60 * SECOND  # between visits, so that every page is sampled
VISITS_PER_TICK = 20
WARM_UP = 2000  # pages, on which the second bundle is trained
SAMPLE_SIZES = (0.06, 0.15, 0.4, 1)  # as shares of the log's users
FEEDS = {
    "home": "temperature = 0.5",
    "greedy": "",
    "cooler": "temperature = 0.3",
    "hotter": "temperature = 1.0",
    "narrow": "temperature = 0.5\ncandidates = 150\nauthor_spacing = 5\nexplore_every = 12",
}
TARGETS = {name: Target(feed=name) for name in FEEDS if name != "home"}
TARGETS["held bundle"] = Target(bundle="held")
# Asking for the truth must not hold items back from the next logged page.
SETTINGS = "[ranker]\ntrees = 60\n" + "".join(
    f"[feeds.{name}]\nserved_hold_back_hours = 0\n{own}\n" for name, own in FEEDS.items()
)


@dataclass
class Truth:
    chances: dict[str, Reals] = field(default_factory=dict)  # of a like once on screen, by feed_id
    gains: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # on home


class Visitors:
    def __init__(self, stage: Stage) -> None:
        self.now, self.truth = stage.start, Truth()
        self._stage, self._random = stage, np.random.default_rng(stage.seed)

    def visit(self, count: int, palate: Installation, twin: Installation | None = None) -> None:
        """The twin has the second bundle, and hears the same events."""
        behaviour, random = self._stage.behaviour, self._random
        activity = self._stage.world.users.activity
        users = random.choice(len(activity), count, p=activity / activity.sum())
        for number, user in enumerate(users.tolist()):
            now, name = self.now, user_id(user)
            page = palate.feed(name, now, SIZE)
            if twin:
                self._note_truth(user, page, palate, twin)
            shown = page.item_ids[: behaviour.depth(random)]
            engaged = behaviour.react(user, item_rows(shown), now, random).engaged
            events = [Event(name, item, "impression", now, page.feed_id) for item in shown]
            events += [
                Event(name, shown[slot], "click", now + SECOND, page.feed_id)
                for slot in np.flatnonzero(engaged)
            ]
            self.now += GAP
            for each in filter(None, (palate, twin)):
                each.record(events, self.now)
                if number % VISITS_PER_TICK == 0:
                    each.tick(self.now)

    def _note_truth(self, user: int, page: Shown, palate: Installation, twin: Installation) -> None:
        behaviour, now, rows = self._stage.behaviour, self.now, item_rows(page.item_ids)
        attention = behaviour.attention(np.arange(len(rows)))
        self.truth.chances[page.feed_id] = attention * behaviour.engagement(user, rows, now)
        logged = behaviour.expected(user, rows, now).sum()
        for name, target in TARGETS.items():
            server = twin if target.bundle else palate
            rows = item_rows(server.feed(user_id(user), now, SIZE, target.feed or "home").item_ids)
            self.truth.gains[name].append(behaviour.expected(user, rows, now).sum() - logged)


def serve(stage: Stage, data: Path, pages: int) -> Truth:
    """Leaves a log whose latest pages neither bundle was trained on."""
    stage.import_history(data, SETTINGS)
    visitors = Visitors(stage)
    with Installation(data, visitors.now, stage.seed) as palate:
        palate.train(visitors.now)
        visitors.visit(WARM_UP, palate)
    held = train(data, lambda line: None, hold=True, now=visitors.now)
    copy = shutil.copytree(data, data.with_name("twin"), ignore=shutil.ignore_patterns("live"))
    shelf.make_current(copy, held)
    with (
        Installation(data, visitors.now, stage.seed + 1) as palate,
        Installation(copy, visitors.now, stage.seed + 2) as twin,
    ):
        visitors.visit(pages, palate, twin)
    return visitors.truth


class Pool:
    """The pages whose truth is known, to draw other logs from."""

    def __init__(self, evidence: Evidence, truth: Truth, behaviour: Behaviour) -> None:
        known = np.array([page.feed_id in truth.chances for page in evidence.pages])
        self.slots, self._behaviour = evidence.slots.where(np.repeat(known, SIZE)), behaviour
        self._chances = np.concatenate(list(truth.chances.values()))
        assert len(self._chances) == len(self.slots.users), "a page was short, or not sampled"
        order = np.argsort(self.slots.users, kind="stable")
        self._by_user = np.split(order, np.flatnonzero(np.diff(self.slots.users[order])) + 1)

    def draw(self, size: float, random: np.random.Generator) -> Slots:
        count = len(self._by_user)
        chosen = [self._by_user[user] for user in random.integers(count, size=int(size * count))]
        places = np.concatenate(chosen)
        slots = self.slots.where(places)
        luck = np.repeat(random.random(len(places) // SIZE), SIZE)
        on_screen = luck < self._behaviour.reach(slots.positions)
        liked = on_screen & (random.random(len(places)) < self._chances[places])
        users = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
        return slots._replace(users=users, liked=1.0 * liked)


def score(pool: Pool, gain: float, size: float, repeats: int, seed: int) -> list[list[bool]]:
    """Prints a row, and returns whether each estimator's intervals covered."""
    random, found = np.random.default_rng(seed), list[dict[str, Estimate]]()
    for repeat in range(repeats):
        if (support := support_of(slots := pool.draw(size, random))).is_enough:
            found.append(estimates_of(slots, repeat))
    row = f"{support.pages:9,}{support.effective_likes:7.0f}{repeats - len(found):8}"
    covered = [[one[name].low <= gain <= one[name].high for one in found] for name in ESTIMATORS]
    for name, hits in zip(ESTIMATORS, covered, strict=True):
        if found:
            _, difference, low, high = np.mean([one[name] for one in found], axis=0)
            row += f"{np.mean(hits):10.0%}{difference - gain:+8.3f}{high - low:7.3f}"
    print(row, flush=True)
    return covered


def main() -> None:
    parser = ArgumentParser(description="Measure the coverage of off-policy intervals.")
    parser.add_argument("--world", choices=list(SCENARIOS), default="library")
    parser.add_argument("--pages", type=int, default=6000)
    parser.add_argument("--repeats", type=int, default=50, help="for each target and size")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the log stays")
    arguments = parser.parse_args()
    stage, covered = Stage(SCENARIOS[arguments.world], arguments.seed), []
    with TemporaryDirectory() as scratch:
        data = (arguments.keep or Path(scratch)) / "data"
        truth = serve(stage, data, arguments.pages)
        print(f"    pages  likes refused  then covered, bias and width of {', '.join(ESTIMATORS)}")
        for number, (name, target) in enumerate(TARGETS.items()):
            began = time.process_time()
            evidence, gain = gather(data, target), float(np.mean(truth.gains[name]))
            seconds, pool = time.process_time() - began, Pool(evidence, truth, stage.behaviour)
            support = support_of(pool.slots)
            logged = pool.slots.liked.sum() / support.pages
            print(
                f"{name}: {gain:+.3f} likes a page on {logged:.3f}; "
                f"mean weight {support.mean_weight:.2f}, {support.unsupported:.1%} unsupported; "
                f"{len(evidence.pages):,} pages weighed in {seconds:.0f} s"
            )
            covered += [score(pool, gain, s, arguments.repeats, number) for s in SAMPLE_SIZES]
    for name, hits in zip(ESTIMATORS, map(np.concatenate, zip(*covered, strict=True)), strict=True):
        print(f"{name}: {hits.sum():.0f} of {len(hits)} intervals cover the truth (target 90%)")


if __name__ == "__main__":
    main()
