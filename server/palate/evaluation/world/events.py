"""Generated events: visits that start at one of a user's tastes and walk among similar items."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.evaluation.world.items import Items, move_within_topic
from palate.evaluation.world.shape import DAY_SECONDS, Ints, Shape
from palate.evaluation.world.users import NO_TASTE, Users
from palate.records import Reals

ACTIONS = ("impression", "click", "like", "share", "dislike")
IMPRESSION = ACTIONS.index("impression")
ON_TASTE_ACTION_SHARES = (0, 0.76, 0.18, 0.05, 0.01)
STRAY_ACTION_SHARES = (0, 0.82, 0.05, 0.01, 0.12)

MEAN_VISIT_LENGTH = 5
# A step picks among the nearest items, in the whole topic, or (a stray) in the whole catalogue.
NEAR, TOPIC, STRAY = range(3)
REACH_SHARES = (0.68, 0.2, 0.12)
# Steps drawn for each one kept, since a user's repeats of an item are dropped.
SURPLUS = 2.4


@dataclass(frozen=True)
class Events:
    """Columns, oldest event first."""

    user: Ints
    item: Ints
    time: Ints  # seconds
    action: Ints  # places in ACTIONS


class _Steps(NamedTuple):
    user: Ints
    visit_start: Ints
    time: Ints
    place: Reals


def generate_events(shape: Shape, items: Items, users: Users, seed: int) -> Events:
    """Times count from the start of the first day. A user engages with an item at most once."""
    rng = np.random.default_rng([seed, *b"events"])
    wanted = shape.events // (1 + shape.impressions)
    steps = _walk(shape, users, int(wanted * SURPLUS / MEAN_VISIT_LENGTH) + 1, rng)
    reach = rng.choice(len(REACH_SHARES), len(steps.user), p=REACH_SHARES)
    shelf = _Shelf(shape, items)
    item = shelf.draw(steps.visit_start, *_bounds(shape, steps.place, reach), rng)

    _, first_of_pair = np.unique(steps.user * shape.items + item, return_index=True)
    kept = np.sort(first_of_pair)[:wanted]
    user, item, time = steps.user[kept], item[kept], steps.time[kept]
    action = np.where(
        reach[kept] == STRAY,
        rng.choice(len(ACTIONS), len(kept), p=STRAY_ACTION_SHARES),
        rng.choice(len(ACTIONS), len(kept), p=ON_TASTE_ACTION_SHARES),
    )

    parts = [(user, item, time, action)]
    everywhere = np.zeros(len(kept)), np.full(len(kept), float(shape.topics))
    for slot in range(shape.impressions):
        shown = shelf.draw(steps.visit_start[kept], *everywhere, rng) if slot else item
        parts.append((user, shown, time - 2, np.full(len(kept), IMPRESSION)))
    user, item, time, action = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(time, kind="stable")
    return Events(user[order], item[order], time[order], action[order])


def _walk(shape: Shape, users: Users, visits: int, rng: np.random.Generator) -> _Steps:
    user = rng.choice(shape.users, visits, p=users.activity)
    # The surplus is cut from the end, so a visit at the front gives every user a history.
    user[: shape.users] = np.arange(min(shape.users, visits))
    start = rng.integers(users.joined[user], shape.seconds)
    taste_count = (users.tastes != NO_TASTE).sum(axis=1)[user]
    taste = (rng.random(visits) ** 1.4 * taste_count).astype(np.int64)
    drift = users.taste_drift[user, taste] * start / shape.seconds
    offset = drift + rng.normal(0, 0.4 / shape.subtopics, visits)

    lengths = rng.geometric(1 / MEAN_VISIT_LENGTH, visits)
    visit = np.repeat(np.arange(visits), lengths)
    gaps = np.clip(rng.lognormal(3.8, 1, len(visit)), 4, 900)
    # Strides lean one way, so the order of a visit says something about what comes next.
    strides = rng.normal(0.05, 0.1, len(visit)) / shape.subtopics
    distance = offset[visit] + _running_sums(strides, lengths)
    return _Steps(
        user=user[visit],
        visit_start=start[visit],
        time=start[visit] + _running_sums(gaps, lengths).astype(np.int64),
        place=move_within_topic(users.taste_place[user, taste][visit], distance),
    )


def _running_sums(values: Reals, lengths: Ints) -> Reals:
    """Cumulative sums that start again with each run."""
    totals = np.cumsum(values)
    before_run = (totals - values)[np.cumsum(lengths) - lengths]
    return totals - np.repeat(before_run, lengths)


def _bounds(shape: Shape, place: Reals, reach: NDArray[np.integer]) -> tuple[Reals, Reals]:
    topic = np.floor(place)
    radius = np.where(reach == NEAR, 0.25 / shape.subtopics, 1)
    low = np.where(reach == STRAY, 0, np.maximum(place - radius, topic))
    high = np.where(reach == STRAY, shape.topics, np.minimum(place + radius, topic + 1))
    return low, high


class _Shelf:
    """The catalogue in order of place, from which to draw by appeal as of a given time."""

    def __init__(self, shape: Shape, items: Items) -> None:
        self.rows = np.argsort(items.place)
        self.place = items.place[self.rows]
        self.appeal = items.appeal[self.rows]
        self.created = items.created[self.rows]
        self.half_life_days = shape.half_life_days
        # Each refresh is a pass over the catalogue, so a large one refreshes less often.
        self.refresh_seconds = 3600 * (1 + shape.items // 50_000)

    def draw(self, time: Ints, low: Reals, high: Reals, rng: np.random.Generator) -> Ints:
        """For each time, an item that exists by then, placed between low and high if any is."""
        drawn = np.empty(len(time), np.int64)
        period = time // self.refresh_seconds
        order = np.argsort(period, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(period[order])) + 1):
            appeal_before = self._cumulative_appeal(period[group[0]] * self.refresh_seconds)
            # Searches in sorted order stay in the cache.
            group = group[np.argsort(low[group], kind="stable")]
            floor = appeal_before[np.searchsorted(self.place, low[group])]
            ceiling = appeal_before[np.searchsorted(self.place, high[group])]
            is_empty = floor == ceiling
            floor[is_empty], ceiling[is_empty] = 0, appeal_before[-1]
            target = np.minimum(rng.uniform(floor, ceiling), np.nextafter(ceiling, 0))
            drawn[group] = self.rows[np.searchsorted(appeal_before, target, "right") - 1]
        return drawn

    def _cumulative_appeal(self, time: int) -> Reals:
        appeal = self.appeal * (self.created <= time)
        if self.half_life_days:
            age_days = np.maximum(time - self.created, 0) / DAY_SECONDS
            appeal *= np.exp2(-np.minimum(age_days / self.half_life_days, 40))
        return np.append(0, np.cumsum(appeal))
