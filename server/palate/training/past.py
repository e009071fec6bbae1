"""The requests that the ranker learns from and is judged on, replayed for any bundle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from palate.bundle.bundle import Bundle
from palate.config import FeedSettings
from palate.feed.plan import Plan
from palate.feed.ranking import Ranking
from palate.records import Rows, Table
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.training.dataset import Histories, Likes, Mask
from palate.training.examples import Examples, make_examples, replayed
from palate.training.replay import Replay


@dataclass
class Past:
    """It holds while the columns' sources have not seen the held-out likes."""

    columns: Columns
    events: Table
    rows: Rows  # of the events
    histories: Histories
    weights: ActionWeights
    home: FeedSettings
    asked: Likes
    presented: Mask  # of those

    def start(self, bundle: Bundle) -> tuple[Replay, Ranking]:
        replay = Replay(self.columns, self.events, self.rows, self.weights)
        return replay, Ranking(replay.columns, bundle, self.weights)

    @property
    def usual_plan(self) -> Plan:
        """Not `home`, since a change to that would bear on an old bundle just as much."""
        return Plan(FeedSettings(engaged_hold_back_hours=self.home.engaged_hold_back_hours))

    def examples(self, bundle: Bundle) -> Examples:
        random = np.random.default_rng(0)
        return make_examples(
            *self.start(bundle), self.home, self.histories, self.asked, self.presented, random
        )

    def ranks(self, bundle: Bundle, likes: Likes) -> NDArray[np.float64]:
        """From 1, of each like in a feed asked for just before it. A tie goes against it."""
        (replay, ranking), ranks = self.start(bundle), np.full(len(likes.rows), np.inf)
        for number, ask, count, liked in replayed(
            replay, ranking, self.usual_plan, self.histories, likes
        ):
            scores = ranking.score(ask, count)[:count]
            ranks[number] = np.count_nonzero(scores >= scores[liked])
        return ranks
