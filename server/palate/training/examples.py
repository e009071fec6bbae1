"""Makes the ranker's training rows, by serving past moments that the sources have not seen."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from palate._ext.features import FEATURES
from palate.bundle.second_pass import HISTORY
from palate.config import FeedSettings
from palate.feed.plan import Plan
from palate.feed.untrained import UntrainedScorer
from palate.records import Floats, Keys, Mask, Rows
from palate.training.histories import Likes
from palate.training.stretches import Stage, Stretch

GROUP_SIZE = 48  # the liked item, then a sample of the other candidates
_REQUESTS = 48_000
_SMALL_LOG = 8_000  # likes; a tenth of fewer would be too few to train on
_USER_BITS = 2**31 - 1
_HIDING_SHARE = 0.25
_EXPOSURE_POWER = 0.5
_EXPOSURE_PRIOR = 20  # impressions
_COVISITS = [
    place for place, name in enumerate(FEATURES) if name.startswith(("covisit_", "thumbs_"))
]
_FITTED = [
    place
    for place, name in enumerate(FEATURES)
    if name.startswith(("als_", "audience_", "sequence", "graph", "aspects"))
]
_AGE = FEATURES.index("age")


class Examples(NamedTuple):
    features: Floats  # (requests, GROUP_SIZE, features)
    # Added to each row's score: the log of the candidates that it stands for, and of any head
    # start that it had. -inf where a request had too few.
    offsets: Floats
    users: Rows  # the low bits of their keys
    asked: int  # requests, with those whose item no source proposed
    rows: Rows  # (requests, GROUP_SIZE); -1 where there is no candidate, and on served pages
    histories: Rows  # (requests, HISTORY): the latest liked rows, latest first, then -1

    def joined(self, *others: "Examples") -> "Examples":
        parts = [self, *(other for other in others if other.asked)]
        if len(parts) == 1:  # the features are too large to copy for nothing
            return self
        return Examples(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.offsets for part in parts]),
            np.concatenate([part.users for part in parts]),
            sum(part.asked for part in parts),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.histories for part in parts]),
        )


def hold_out(likes: Likes, random: np.random.Generator) -> tuple[Mask, NDArray[np.intp]]:
    """Which likes the sources may not see, and which of those to ask the feed for."""
    _, firsts, user, counts = np.unique(
        likes.users, return_index=True, return_inverse=True, return_counts=True
    )
    place = np.arange(len(user)) - firsts[user]
    # Users' latest likes, for the usual request.
    one_in = 10 if len(user) >= _SMALL_LOG else 4
    latest = np.where(counts > 1, np.clip(counts // one_in, 1, 10), 0)
    budget = _REQUESTS * 2 // 3
    while latest.max(initial=0) > 1 and latest.sum() > budget:
        latest = np.minimum(latest, latest.max() - 1)
    latest *= random.random(len(latest)) * latest.sum() <= budget
    usual = place >= (counts - latest)[user]
    # Whole users, for newcomers.
    newcomers = random.random(len(counts)) < min(0.04, _REQUESTS / 40 / max(len(counts), 1))
    early = newcomers[user] & (place < 5)
    # The last stretch of time, when the sources are as stale as they will be in service.
    stretch = len(user) - min(len(user) // 25, _REQUESTS * 2) - 1
    late = likes.times > (np.partition(likes.times, stretch)[stretch] if len(user) else 0)
    asked_late = late & (random.random(len(user)) * late.sum() <= _REQUESTS // 4)
    return usual | newcomers[user] | late, np.flatnonzero(usual | early | asked_late)


def is_checked(user_keys: Keys | Rows) -> Mask:
    """A twelfth of users, on whom the ranker is judged and not trained."""
    return (user_keys & _USER_BITS) % 12 == 0


def make_examples(
    feed: FeedSettings, presented: Mask, stage: Stage, shard: Iterable[Stretch]
) -> Examples:
    """A like that was `presented` owes something to how much its item was shown. An offset takes
    that part, so that the trees do not learn to show again what was shown before."""
    # One ranker serves every feed, so it learns from all authors and no filter.
    plan = Plan(
        structs.replace(feed, authors="everyone", filter=None, pinned=(), fill=True, draw="ranked")
    )
    ranking, requests, asked = stage.ranking, len(presented), 0
    impressions = ranking.columns.items["impressions"]
    features = np.zeros((requests, GROUP_SIZE, len(FEATURES)), np.float32)
    offsets = np.full((requests, GROUP_SIZE), -np.inf, np.float32)
    rows, latest = no_rows(requests)
    users: list[int] = []
    for stretch in shard:
        random = np.random.default_rng(stretch.step)  # so that the sharding changes no row
        asked += len(stretch.requests)
        for request, ask, count, liked in stage.play(stretch, plan):
            ranking.gatherer.gather(ranking.merger.rows, count, ask.now)
            chosen, offset = _sample(ranking.gatherer.features, count, liked, random)
            group = features[len(users), : len(chosen)]
            group[:] = ranking.gatherer.features[:, chosen].T
            if presented[request.number]:
                exposure = impressions[ranking.merger.rows[chosen]] + _EXPOSURE_PRIOR
                offset += _EXPOSURE_POWER * np.log(exposure, dtype=np.float32)
            offsets[len(users), : len(chosen)] = offset
            rows[len(users), : len(chosen)] = ranking.merger.rows[chosen]
            history = ranking.viewer.latest(HISTORY)
            latest[len(users), : len(history)] = history
            _hide_history(group, random)
            users.append(request.user & _USER_BITS)
    kept = len(users)
    return Examples(
        features[:kept],
        offsets[:kept],
        np.array(users, np.int32),
        asked,
        rows[:kept],
        latest[:kept],
    )


def no_rows(requests: int) -> tuple[Rows, Rows]:
    return np.full((requests, GROUP_SIZE), -1, np.int32), np.full((requests, HISTORY), -1, np.int32)


def _sample(
    features: Floats, count: int, liked: int, random: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """The liked candidate and some others, mostly the plausible ones, which teach the most."""
    scores = np.empty(count, np.float32)
    UntrainedScorer().score(features, count, scores)
    others = np.argsort(-scores)
    others = others[others != liked]
    edges, offsets = _chances(len(others))
    drawn = np.searchsorted(edges[:-1], random.random() + np.arange(round(edges[-1])), "right")
    return np.append(liked, others[drawn]), np.append(np.float32(0), offsets[drawn])


@cache
def _chances(count: int) -> tuple[NDArray[np.float64], Floats]:
    """By rank: running sums of the chance to be drawn, and the offsets that undo those chances."""
    chances = 1 / (np.arange(count) + 40.0)
    for _ in range(50):
        chances = np.minimum(chances * (GROUP_SIZE - 1) / chances.sum(), 1)
    return np.cumsum(chances), -np.log(chances).astype(np.float32)


def _hide_history(group: Floats, random: np.random.Generator) -> None:
    """In service, items newer than the bundle have no co-visits or learned vectors. Practise."""
    if random.random() < _HIDING_SHARE:
        young = group[:, _AGE] < random.exponential(2)
        hidden = np.flatnonzero(young | (random.random(len(group)) < 0.1))[:, None]
        group[hidden, _COVISITS] *= 0
        group[hidden, _FITTED] = np.nan
