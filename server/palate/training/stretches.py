"""The feeds that would have been asked for just before some likes, in shards that replay alike."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Ranking
from palate.records import HOUR, Table
from palate.state.profiles import ENTRY
from palate.storage.store import Profile
from palate.training.histories import Histories, Likes
from palate.training.replay import Replay

_STRETCHES = 400
_LEAST_A_SHARD = 100  # requests; each shard must first count all the events before it
_SEARCH_TIME = HOUR // 2


class Request(NamedTuple):
    number: int  # its like's place among those asked for
    user: int  # a key
    row: int  # that was liked
    time: int
    profile: Profile  # less the history, of which one user's requests would each hold a copy
    history: slice  # of Histories.entries


class Stretch(NamedTuple):
    """Requests that see the same catalogue."""

    time: int
    step: int  # how many requests came before
    requests: list[Request]


def sharded(histories: Histories, likes: Likes, most: int) -> Iterator[Iterator[Stretch]]:
    """Each shard stops at the earlier shards' stretches too, as a Replay depends on its stops."""
    order = np.argsort(likes.times, kind="stable")
    length = len(order) // _STRETCHES + 1
    steps = range(0, len(order), length)

    def request(number: int, user: int, row: int, time: int, place: int) -> Request:
        # The query that found an item would foretell it, and no feed was asked in between.
        unsearched = _SEARCH_TIME * bool(histories.searched[place])
        profile = histories.profile(user, place, time, unsearched)
        history = slice(place - len(profile.history) // ENTRY.itemsize, place)
        key = int(histories.user_keys[user])
        return Request(number, key, row, time, profile._replace(history=b""), history)

    def shard(first: int, end: int) -> Iterator[Stretch]:
        for place, step in enumerate(steps[:end]):
            own = order[step : step + length * (place >= first)]
            requests = map(request, own.tolist(), *(column[own].tolist() for column in likes))
            yield Stretch(int(likes.times[order[step]]), step, list(requests))

    count = max(min(most, len(order) // _LEAST_A_SHARD, len(steps)), 1)
    bounds = (len(steps) * place // count for place in range(count + 1))
    return (shard(first, end) for first, end in pairwise(bounds))


class Stage(NamedTuple):
    replay: Replay
    ranking: Ranking
    entries: Table  # of Histories

    def play(self, stretch: Stretch, plan: Plan) -> Iterator[tuple[Request, Ask, int, int]]:
        """For each like that a source proposed: its request, its ask, the number of candidates
        that the ranking then holds, and its own place among them."""
        self.replay.advance(stretch.time)
        ranking = self.ranking
        for step, request in enumerate(stretch.requests, stretch.step):
            profile = request.profile._replace(history=self.entries[request.history].tobytes())
            ranking.load(request.user, profile, plan, request.time)
            count = ranking.propose(ask := Ask(plan, 1, request.time, step))
            liked = np.flatnonzero(ranking.merger.rows[:count] == request.row)
            if count > 1 and len(liked):
                yield request, ask, count, liked[0]
