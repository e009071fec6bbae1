"""Generated users, whose tastes lean with their age and gender."""

from dataclasses import dataclass

import numpy as np

from palate.evaluation.world.items import Items
from palate.evaluation.world.shape import Ints, Shape
from palate.records import Reals

GENDERS = ("f", "m")
MAX_TASTES = 3
NO_TASTE = -1


@dataclass(frozen=True)
class Users:
    """Columns. Row n is the user called user-n. Taste columns are (users, MAX_TASTES)."""

    age: Ints
    gender: Ints  # places in GENDERS
    joined: Ints  # seconds; no event of the user is earlier
    activity: Reals  # sums to 1
    tastes: Ints  # distinct topics, strongest first, then NO_TASTE
    taste_place: Reals  # where in its topic each taste starts
    taste_drift: Reals  # how far it has moved by the last day


def user_id(row: int) -> str:
    return f"user-{row}"


def generate_users(shape: Shape, items: Items, seed: int) -> Users:
    """Joining times count from the start of the first day."""
    rng = np.random.default_rng([seed, *b"users"])
    count = shape.users
    age = np.minimum(16 + rng.gamma(3, 7.5, count), 85).astype(np.int64)
    gender = rng.integers(len(GENDERS), size=count)
    is_newcomer = rng.random(count) < shape.newcomer_share
    late = rng.uniform(shape.newcomers_from, 0.995, count) * shape.seconds
    joined = np.where(is_newcomer, late, 0)
    activity = rng.lognormal(0, 1, count) * np.where(is_newcomer, 0.2, 1)

    topics = _favourite_topics(shape, items, age, gender, rng)
    taste_count = rng.choice([1, 2, 3], (count, 1), p=[0.3, 0.45, 0.25])
    taste_count = np.minimum(taste_count, len(np.unique(items.topic)))
    return Users(
        age=age,
        gender=gender,
        joined=joined.astype(np.int64),
        activity=activity / activity.sum(),
        tastes=np.where(np.arange(MAX_TASTES) < taste_count, topics, NO_TASTE),
        taste_place=_places_by_appeal(items, topics, rng),
        taste_drift=rng.normal(0, 0.5 / shape.subtopics, topics.shape),
    )


def _favourite_topics(
    shape: Shape, items: Items, age: Ints, gender: Ints, rng: np.random.Generator
) -> Ints:
    typical_age = rng.permutation(np.linspace(20, 62, shape.topics))
    gender_lean = rng.permutation(np.linspace(-0.8, 0.8, shape.topics))
    # Sorting log-weights plus Gumbel noise draws without replacement.
    liking = rng.gumbel(size=(len(age), shape.topics))
    liking += np.log(np.bincount(items.topic, items.appeal, shape.topics) + 1e-300)
    liking -= 0.5 * ((age[:, None] - typical_age) / 16) ** 2
    liking += (2 * gender[:, None] - 1) * gender_lean
    return np.argsort(-liking, axis=1)[:, np.arange(MAX_TASTES) % shape.topics]


def _places_by_appeal(items: Items, topics: Ints, rng: np.random.Generator) -> Reals:
    """Tastes gather round popular items. Spread evenly, they would flatten the Zipf curve."""
    order = np.argsort(items.place)
    places = items.place[order]
    appeal_before = np.append(0, np.cumsum(items.appeal[order]))
    low = appeal_before[np.searchsorted(places, topics)]
    high = appeal_before[np.searchsorted(places, topics + 1)]
    drawn = np.searchsorted(appeal_before, rng.uniform(low, high), "right") - 1
    return places[np.minimum(drawn, len(places) - 1)]
