"""What a run's visits add up to. A measure with nothing to count is NaN."""

from collections import Counter
from math import nan
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from palate.evaluation.metrics import gini
from palate.evaluation.world.behaviour import STRANGER
from palate.evaluation.world.shape import Ints
from palate.evaluation.world.stage import Stage
from palate.evaluation.world.visits import Visit
from palate.records import DAY, HOUR

NO_TOPIC = -1
ENOUGH_USERS = 5
NEWCOMER_VISITS = 3
VISITS_AFTER_SEARCH = 4
NEW_ITEM_HOURS = range(0, 73, 6)
CROWD_PARTS = 12


class Outcome(NamedTuple):
    """Of one visit. Items are the world's rows."""

    visit: Visit
    first_page: Ints
    shown: Ints
    engaged: Ints  # from feeds; a user engages with an item at most once
    examined: int
    expected: float  # engagements, under the true model
    searched_topic: int


class Curve(Struct):
    x: list[float]
    y: list[float]


class Measures(Struct):
    totals: dict[str, float] = {}
    curves: dict[str, Curve] = {}


def measure(stage: Stage, outcomes: list[Outcome]) -> Measures:
    """Crowds count only in their own measures, or their one item would swamp the rest."""
    measures = Measures()
    regular = [outcome for outcome in outcomes if outcome.visit.user != STRANGER]
    for add in (_engagement, _spread, _new_items, _newcomers, _searches):
        add(measures, stage, regular)
    _crowds(measures, stage, [outcome for outcome in outcomes if outcome.visit.user == STRANGER])
    return measures


def _engagement(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    days, retrainings = _days(stage, outcomes), stage.scenario.retrainings
    is_late = days >= stage.scenario.days * retrainings / (retrainings + 1)
    realised = np.array([len(outcome.engaged) for outcome in outcomes])
    expected = np.array([outcome.expected for outcome in outcomes])
    for name, values in (("engagement", realised), ("expected_engagement", expected)):
        measures.totals |= {name: _mean(values), f"last_{name}": _mean(values[is_late])}
        measures.curves[name] = _by_day(stage, days, values)
    examined = sum(outcome.examined for outcome in outcomes)
    measures.totals["click_rate"] = float(realised.sum() / examined) if examined else nan


def _spread(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    days = _days(stage, outcomes)
    users, exposure = np.zeros((2, len(stage.created)), np.int64)
    well_liked, concentration = Curve([], []), Curve([], [])
    for day in range(1, stage.scenario.days + 1):
        for number in np.flatnonzero(days == day - 1):
            np.add.at(users, outcomes[number].engaged, 1)
            np.add.at(exposure, outcomes[number].shown, 1)
        existing = np.sort(exposure[stage.created < stage.start + day * DAY])
        top = existing[-max(len(existing) // 100, 1) :].sum()
        well_liked.x.append(day)
        well_liked.y.append(int(np.count_nonzero(users >= ENOUGH_USERS)))
        concentration.x.append(day)
        concentration.y.append(float(top / existing.sum()) if top else nan)
    measures.curves |= {"items_with_five": well_liked, "top_exposure": concentration}
    measures.totals |= {
        "items_with_five": well_liked.y[-1],
        "items_engaged": int(np.count_nonzero(users)),
        "top_exposure": concentration.y[-1],
        "exposure_gini": gini(existing),
    }


def _new_items(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    first_engaged = np.full(len(stage.created), np.inf)
    for outcome in reversed(outcomes):
        first_engaged[outcome.engaged] = outcome.visit.time
    # Only items that had the whole wait before the end, or the late ones would look neglected.
    items = stage.new_items()
    items = items[stage.created[items] <= stage.end - NEW_ITEM_HOURS[-1] * HOUR]
    waits = (first_engaged[items] - stage.created[items]) / HOUR
    shares = {hours: _mean(waits <= hours) for hours in NEW_ITEM_HOURS}
    measures.curves["new_items"] = Curve(list(shares), list(shares.values()))
    measures.totals |= {"new_in_one_day": shares[24], "new_in_three_days": shares[72]}


def _newcomers(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    visits: Counter[int] = Counter()
    early = []
    for outcome in outcomes:
        user = outcome.visit.user
        visits[user] += 1
        if stage.joined[user] >= stage.start and visits[user] <= NEWCOMER_VISITS:
            early.append(outcome)
    expected = [outcome.expected for outcome in early]
    measures.totals["newcomers"] = _mean(expected)
    measures.curves["newcomers"] = _by_day(stage, _days(stage, early), expected)


def _searches(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    """Step 0 is the first page that came just before the search."""
    latest: dict[int, tuple[int, int]] = {}
    steps, shares = [], []
    for outcome in outcomes:
        user = outcome.visit.user
        topic, step = latest.pop(user, (NO_TOPIC, 0))
        followed = [(topic, step + 1), (outcome.searched_topic, 0)]
        for topic, step in followed:
            if topic != NO_TOPIC and step <= VISITS_AFTER_SEARCH and len(outcome.first_page):
                latest[user] = topic, step
                steps.append(step)
                shares.append(_mean(stage.world.items.topic[outcome.first_page] == topic))
    count = VISITS_AFTER_SEARCH + 1
    measures.curves["searched"] = Curve(list(range(count)), _means(steps, shares, count))
    measures.totals["searched"] = _mean(np.array(shares)[np.array(steps) > 0])


def _crowds(measures: Measures, stage: Stage, outcomes: list[Outcome]) -> None:
    size = stage.scenario.crowds.strangers
    looking = [outcome for outcome in outcomes if not outcome.visit.from_outside]
    served = [outcome.visit.wanted in outcome.first_page for outcome in looking]
    count = min(CROWD_PARTS, size)
    parts = [outcome.visit.place_in_crowd * count // size for outcome in looking]
    ends = [size * (part + 1) / count for part in range(count)]
    measures.curves["burst"] = Curve(ends, _means(parts, served, count))
    measures.totals["burst"] = _mean(served)


def _days(stage: Stage, outcomes: list[Outcome]) -> Ints:
    return (np.array([outcome.visit.time for outcome in outcomes], np.int64) - stage.start) // DAY


def _by_day(stage: Stage, days: Ints, values: ArrayLike) -> Curve:
    count = stage.scenario.days
    return Curve(list(range(1, count + 1)), _means(days, values, count))


def _means(groups: ArrayLike, values: ArrayLike, count: int) -> list[float]:
    return [_mean(np.asarray(values)[np.asarray(groups) == group]) for group in range(count)]


def _mean(values: ArrayLike) -> float:
    array = np.asarray(values, float)
    return float(array.mean()) if array.size else nan
