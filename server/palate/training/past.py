"""The requests that the ranker learns from and is judged on, replayed for any bundle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from palate.bundle.bundle import Bundle
from palate.config import FeedSettings
from palate.feed.plan import Plan
from palate.feed.ranking import Ranking
from palate.progress import progress_bar
from palate.records import Rows, Table
from palate.state.columns import Columns
from palate.state.counters import ActionWeights
from palate.training.batch.runner import Result, current_batch
from palate.training.corpus import Corpus
from palate.training.examples import Examples, make_examples
from palate.training.histories import Likes
from palate.training.replay import Replay, in_order
from palate.training.stretches import Stage, Stretch, sharded


@dataclass
class Past:
    """It holds while the columns' sources have not seen the held-out likes."""

    corpus: Corpus
    home: FeedSettings
    asked: Likes

    def start(self, bundle: Bundle) -> tuple[Replay, Ranking]:
        corpus = self.corpus
        replay = Replay(corpus.columns, corpus.events, corpus.rows, corpus.weights)
        return replay, Ranking(replay.columns, bundle, corpus.weights)

    @property
    def usual_plan(self) -> Plan:
        """Not `home`, since a change to that would bear on an old bundle just as much."""
        return Plan(FeedSettings(engaged_hold_back_hours=self.home.engaged_hold_back_hours))

    def examples(self, bundle: Bundle) -> Examples:
        presented = self.corpus.presented[self.corpus.histories.arrivals[self.asked.places]]
        work = partial(make_examples, self.home, presented)
        first, *others = self._replayed("making training rows", work, bundle, self.asked)
        return first.joined(*others)

    def ranks(self, bundle: Bundle, likes: Likes) -> NDArray[np.float64]:
        """From 1, of each like in a feed asked for just before it. A tie goes against it."""
        ranks = np.full(len(likes.rows), np.inf)
        for found in self._replayed("validating", partial(_ranks, self.usual_plan), bundle, likes):
            ranks[list(found)] = list(found.values())
        return ranks

    def _replayed(
        self,
        label: str,
        work: Callable[[Stage, Iterable[Stretch]], Result],
        bundle: Bundle,
        likes: Likes,
    ) -> Iterator[Result]:
        batch, corpus = current_batch(), self.corpus
        events, rows = in_order(corpus.events, corpus.rows)
        state = corpus.columns, bundle, events, rows, corpus.weights, corpus.histories.entries
        shards = sharded(corpus.histories, likes, batch.slots)
        return batch.map(label, partial(_replay, work, len(likes.rows)), state, shards)


def _replay(
    work: Callable[[Stage, Iterable[Stretch]], Result],
    total: int,
    columns: Columns,
    bundle: Bundle,
    events: Table,
    rows: Rows,
    weights: ActionWeights,
    entries: Table,
    shard: Iterable[Stretch],
) -> Result:
    replay = Replay(columns, events, rows, weights)
    stage = Stage(replay, Ranking(replay.columns, bundle, weights), entries)
    with progress_bar("replaying", total, " feeds") as bar:

        def shown() -> Iterator[Stretch]:
            for stretch in shard:
                yield stretch
                bar.update(len(stretch.requests))

        return work(stage, shown())


def _ranks(plan: Plan, stage: Stage, shard: Iterable[Stretch]) -> dict[int, int]:
    ranks = {}
    for stretch in shard:
        for request, ask, count, liked in stage.play(stretch, plan):
            scores = stage.ranking.score(ask, count)[:count]
            ranks[request.number] = int(np.count_nonzero(scores >= scores[liked]))
    return ranks
