"""The scores that the explainer explains: a finished bundle's, for histories from the log."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.bundle.explainer.reader import LIKES_READ
from palate.config import FeedSettings
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Ranking
from palate.records import Floats, Rows
from palate.storage.store import NO_PROFILE
from palate.training.histories import Histories

_CANDIDATES = 24
_TOP = 40  # the best so many candidates are drawn about twice as often as the next so many
_PLAN = Plan(FeedSettings())


class Scored(NamedTuple):
    user: int  # a key
    reviews: bytes  # as a profile has them
    liked: list[int]  # the latest row first
    rows: Rows
    scores: Floats  # over the mean candidate's, since a request's own level means nothing


class Scorer:
    """Asks at one time, as the bundle is served with the counts that it was saved with."""

    def __init__(self, ranking: Ranking, histories: Histories, now: int) -> None:
        self._ranking, self._histories, self._now = ranking, histories, now
        self._ask, self._random = Ask(_PLAN, 1, now, 0), np.random.default_rng(0)

    def some(self, most: int) -> Iterator[Scored]:
        """For histories cut at any length, with every user as likely as any other."""
        starts = self._histories.starts
        cuts = np.diff(starts) + 1
        users = np.repeat(np.arange(len(cuts)), cuts)
        drawn = np.argsort(self._random.exponential(cuts[users]))[:most]
        return self.of(users[drawn], drawn - users[drawn])

    def of(self, users: NDArray[np.intp], ends: NDArray[np.intp]) -> Iterator[Scored]:
        """For each user's history before a place in the histories."""
        ranking, histories = self._ranking, self._histories
        for user, end in zip(users.tolist(), ends.tolist(), strict=True):
            whole = end == histories.starts[user + 1]
            then = self._now if whole else int(histories.entries["time"][end])
            key, profile = int(histories.user_keys[user]), histories.profile(user, end, then)
            ranking.load(key, profile, _PLAN, self._now)
            if (count := ranking.propose(self._ask)) < 2:
                continue
            scores = ranking.score(self._ask, count)[:count]
            draws = self._random.exponential(np.arange(count) + _TOP)
            drawn = np.argsort(-scores)[np.argsort(draws)[:_CANDIDATES]]
            liked, rows = ranking.viewer.latest(LIKES_READ), ranking.merger.rows[drawn]
            yield Scored(key, profile.reviews, liked, rows, scores[drawn] - scores.mean())

    def for_newcomer(self, count: int) -> Floats:
        """Of the first rows."""
        ranking, scores, size = self._ranking, np.zeros(count, np.float32), _PLAN.feed.candidates
        ranking.load(0, NO_PROFILE, _PLAN, self._now)
        for first in range(0, count, size):
            rows = np.arange(first, min(first + size, count))
            ranking.merger.rows[: len(rows)] = rows
            scores[rows] = ranking.score(self._ask, len(rows))[: len(rows)]
        return scores
