"""The truth about what a world's users do with a list of items. It remembers nothing.

Users and items are rows of the world, positions count from 0 along a scroll, and times are
microseconds since 1970.
"""

from typing import NamedTuple

import numpy as np

from palate.evaluation.world.generate import World
from palate.evaluation.world.scenarios import Habits
from palate.evaluation.world.shape import DAY_SECONDS, Ints
from palate.evaluation.world.users import NO_TASTE
from palate.records import SECOND, Mask, Reals

STRANGER = -1  # in place of a user: someone with no tastes
TASTE_STRENGTHS = np.array([1, 0.8, 0.6])
TOPIC_MATCH = 0.35  # of an item at the far end of a liked topic
TASTE_WIDTH = 0.6  # in sub-topics
# Of engagements, at a match of 0 and of 1.
LIKE_SHARES = (0.05, 0.3)
DISLIKE_SHARE = 0.01  # of examined items with a match of 0


class Reaction(NamedTuple):
    """One entry for each item on the screen. A like is also an engagement."""

    examined: Mask
    engaged: Mask
    liked: Mask
    disliked: Mask
    expected: Reals  # the chance that each had of an engagement


class Behaviour:
    def __init__(self, world: World, habits: Habits, seed: int) -> None:
        self.world, self.habits = world, habits
        self.quality = _qualities(world.items.appeal, habits, seed)
        self._first_second = int(world.users.joined.min())

    def taste_places(self, user: int, now: int) -> Reals:
        """Where each of the user's tastes has drifted to."""
        users = self.world.users
        passed = (now / SECOND - self._first_second) / self.world.shape.seconds
        held = users.tastes[user] != NO_TASTE
        topics = users.tastes[user, held]
        moved = users.taste_place[user, held] - topics + users.taste_drift[user, held] * passed
        # The same bounce off a topic's ends as in the history.
        return topics + np.minimum(1 - np.abs(moved % 2 - 1), 1 - 1e-9)

    def match(self, user: int, items: Ints, now: int) -> Reals:
        """From the stray match up to 1, by the nearest of the user's tastes."""
        stray = self.habits.stray_match
        if user == STRANGER:
            return np.full(len(items), stray)
        catalogue, tastes = self.world.items, self.taste_places(user, now)[:, None]
        widths = (catalogue.place[items] - tastes) * (self.world.shape.subtopics / TASTE_WIDTH)
        near = TOPIC_MATCH + (1 - TOPIC_MATCH) * np.exp(-0.5 * widths**2)
        near *= (catalogue.topic[items] == np.floor(tastes)) * TASTE_STRENGTHS[: len(tastes), None]
        return stray + (1 - stray) * near.max(axis=0)

    def engagement(self, user: int, items: Ints, now: int) -> Reals:
        """The chance that the user engages with each item, if they examine it."""
        pull = self.habits.eagerness * self.match(user, items, now) * self.quality[items]
        if half_life_days := self.world.shape.half_life_days:
            age_days = np.maximum(now / SECOND - self.world.items.created[items], 0) / DAY_SECONDS
            pull *= np.exp2(-age_days / half_life_days)
        return -np.expm1(-pull)

    def reach(self, positions: Ints) -> Reals:
        """The chance that each position comes on screen, and so has an impression."""
        return np.power(self.habits.scroll_on, positions // self.habits.screenful, dtype=float)

    def attention(self, positions: Ints) -> Reals:
        """The chance that each position is examined, once it is on screen."""
        return (positions + 1.0) ** -self.habits.attention_decay

    def examination(self, positions: Ints) -> Reals:
        return self.reach(positions) * self.attention(positions)

    def expected(self, user: int, items: Ints, now: int) -> Reals:
        """The chance of an engagement in each slot of a scroll that has yet to be read."""
        return self.examination(np.arange(len(items))) * self.engagement(user, items, now)

    def depth(self, rng: np.random.Generator) -> int:
        """Draws how many positions of a scroll come on screen."""
        return int(rng.geometric(1 - self.habits.scroll_on)) * self.habits.screenful

    def react(
        self,
        user: int,
        items: Ints,
        now: int,
        rng: np.random.Generator,
        chances: Reals | None = None,
    ) -> Reaction:
        """To the part of a scroll that came on screen. `chances` overrides `engagement`."""
        if chances is None:
            chances = self.engagement(user, items, now)
        attention, match = self.attention(np.arange(len(items))), self.match(user, items, now)
        # Drawn position by position, so that a shorter list meets the same luck.
        to_examine, to_engage, to_rate = rng.random((len(items), 3)).T
        examined = to_examine < attention
        engaged = examined & (to_engage < chances)
        return Reaction(
            examined=examined,
            engaged=engaged,
            liked=engaged & (to_rate < np.interp(match, (0, 1), LIKE_SHARES)),
            disliked=examined & ~engaged & (to_rate < DISLIKE_SHARE * (1 - match)),
            expected=attention * chances,
        )

    def search(self, user: int, topic: int, now: int, rng: np.random.Generator) -> tuple[str, int]:
        """A query for one of the user's topics, and the result that they watch, or -1 for none."""
        world, tastes = self.world, self.taste_places(user, now)
        subtopic = int(tastes[np.floor(tastes) == topic][0] * world.shape.subtopics)
        query = world.subtopic_names[subtopic]
        exists = world.items.created * SECOND <= now
        results = np.flatnonzero((world.items.subtopic == subtopic) & exists)
        if not len(results):
            return query, -1
        # People look for what they have heard of, and then pick what suits them.
        weights = world.items.appeal[results] * self.engagement(user, results, now)
        return query, int(rng.choice(results, p=weights / weights.sum()))


def _qualities(appeal: Reals, habits: Habits, seed: int) -> Reals:
    """Log-normal with a median of 1, and only partly in the order of appeal."""
    known, hidden = np.random.default_rng([seed, *b"quality"]).standard_normal((2, len(appeal)))
    known[np.argsort(appeal)] = np.sort(known)
    mixed = habits.quality_known * known + np.sqrt(1 - habits.quality_known**2) * hidden
    return np.exp(habits.quality_spread * mixed)
