"""Who comes when. None of it depends on what a feed shows, so every policy meets the same."""

from typing import NamedTuple

import numpy as np

from palate.evaluation.world.behaviour import STRANGER
from palate.evaluation.world.generate import user_id
from palate.evaluation.world.shape import Ints
from palate.evaluation.world.stage import Stage
from palate.records import DAY, HOUR, SECOND

PEAK_HOUR = 19
OBSCURE_SHARE = 0.5  # a crowd's item is from this share of the catalogue, the least appealing
_GAMMA_NINTH_DECILE = 3.89  # of the shape 2, which rises fast and tails off


class Visit(NamedTuple):
    time: int  # microseconds since 1970
    user: int  # a row, or STRANGER
    user_id: str
    wanted: int = -1  # the item that a stranger came for
    place_in_crowd: int = -1
    from_outside: bool = False  # the stranger has found the item already


def schedule(stage: Stage) -> list[Visit]:
    """All visits, in order of time."""
    rng = np.random.default_rng([stage.seed, *b"visits"])
    visits = _regular_visits(stage, rng)
    for number in range(stage.scenario.crowds.count):
        visits += _crowd(stage, number, rng)
    return sorted(visit for visit in visits if visit.time < stage.end)


def _regular_visits(stage: Stage, rng: np.random.Generator) -> list[Visit]:
    """A newcomer comes on the day that they join. After that anyone comes by their activity."""
    newcomers = np.flatnonzero(stage.joined >= stage.start)
    first_visit = np.full(len(stage.joined), stage.start)
    first_visit[newcomers] = _bent_by_day(stage, stage.joined[newcomers])
    count = max(stage.scenario.visits - len(newcomers), 0)
    times = _bent_by_day(stage, rng.integers(stage.start, stage.end, count))

    order = np.argsort(first_visit, kind="stable")
    activity_so_far = np.cumsum(stage.world.users.activity[order])
    present = np.searchsorted(first_visit[order], times, "right")
    users = order[
        np.searchsorted(activity_so_far, rng.random(count) * activity_so_far[present - 1])
    ]
    times, users = np.append(times, first_visit[newcomers]), np.append(users, newcomers)
    return [
        Visit(time, user, user_id(user))
        for time, user in zip(times.tolist(), users.tolist(), strict=True)
    ]


def _bent_by_day(stage: Stage, even_times: Ints) -> Ints:
    """Moves each time within its day, so that an even flow takes on the daily cycle."""
    clock = np.linspace(0, DAY, 24 * 12 + 1)
    angle = 2 * np.pi * (clock - PEAK_HOUR * HOUR) / DAY
    swing = stage.scenario.habits.daily_swing * DAY / (2 * np.pi)
    traffic_so_far = clock + swing * (np.sin(angle) - np.sin(angle[0]))
    time_of_day = (even_times - stage.start) % DAY
    bent = np.interp(time_of_day, traffic_so_far, clock).astype(np.int64)
    return even_times - time_of_day + bent


def _crowd(stage: Stage, number: int, rng: np.random.Generator) -> list[Visit]:
    """Each crowd comes somewhere in the latter half of its own share of the days."""
    crowds, appeal = stage.scenario.crowds, stage.world.items.appeal
    passed = (number + rng.uniform(0.5, 0.9)) / crowds.count
    begins = stage.start + int(passed * (stage.end - stage.start))
    existing = np.flatnonzero(stage.created < begins - DAY)
    is_obscure = appeal[existing] <= np.quantile(appeal[existing], OBSCURE_SHARE)
    wanted = int(rng.choice(existing[is_obscure]))
    scale = crowds.minutes * 60 * SECOND / _GAMMA_NINTH_DECILE
    times = begins + np.sort(rng.gamma(2, scale, crowds.strangers)).astype(np.int64)
    from_outside = (rng.random(crowds.strangers) < crowds.outside_share).tolist()
    return [
        Visit(time, STRANGER, f"stranger-{number}-{place}", wanted, place, from_outside[place])
        for place, time in enumerate(times.tolist())
    ]
