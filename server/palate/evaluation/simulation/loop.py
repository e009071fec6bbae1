"""One closed loop: a world's visits meet the real pipeline, which learns from what they do."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from palate.evaluation.simulation.audience import Audience
from palate.evaluation.simulation.installation import Installation
from palate.evaluation.simulation.measures import Outcome
from palate.evaluation.simulation.policies import Policy
from palate.evaluation.world.behaviour import STRANGER
from palate.evaluation.world.stage import Stage
from palate.evaluation.world.visits import schedule
from palate.records import SECOND

VISITS_PER_TICK = 24
CROWD_TICK = 5 * SECOND
_UPSERT_BATCH = 1000


def simulate(
    stage: Stage, policy: Policy, data: Path, on_progress: Callable[[float], object]
) -> list[Outcome]:
    """`data` is a new folder. `on_progress` hears the share of the visits that is done."""
    stage.import_history(data, policy.settings)
    visits, stretches = schedule(stage), stage.scenario.retrainings + 1
    trainings = [stage.start + (stage.end - stage.start) * n // stretches for n in range(stretches)]
    undeclared = set(np.flatnonzero(stage.joined >= stage.start).tolist())
    outcomes = []
    with Installation(data, stage.start, stage.seed) as palate:
        audience, publisher = Audience(stage, palate, policy.row_feed), _Publisher(stage, palate)
        last_tick = stage.start
        for number, visit in enumerate(visits):
            now = visit.time
            audience.send_events(now)
            must_train = bool(trainings) and now >= trainings[0]
            is_crowded = visit.user == STRANGER and now - last_tick >= CROWD_TICK
            if must_train or is_crowded or number % VISITS_PER_TICK == 0:
                on_progress(number / len(visits))
                publisher.publish(now)
                palate.tick(now)
                last_tick = now
            if must_train:
                palate.train(now)
                del trainings[0]
            if visit.user in undeclared:
                undeclared.remove(visit.user)
                palate.declare([stage.user_record(visit.user)])
            outcomes.append(audience.visit(number, visit))
    on_progress(1)
    return outcomes


class _Publisher:
    """Adds each new item to the catalogue once its time has come."""

    def __init__(self, stage: Stage, palate: Installation) -> None:
        self._stage, self._palate = stage, palate
        self._waiting = stage.new_items()

    def publish(self, now: int) -> None:
        count = np.searchsorted(self._stage.created[self._waiting], now, "right")
        due, self._waiting = self._waiting[:count].tolist(), self._waiting[count:]
        for start in range(0, len(due), _UPSERT_BATCH):
            rows = due[start : start + _UPSERT_BATCH]
            self._palate.upsert([self._stage.item_record(row) for row in rows], now)
