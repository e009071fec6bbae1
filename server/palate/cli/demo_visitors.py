"""Simulated visitors, who read the demo's feeds by real calls so that the console has traffic."""

import threading
import time
from contextlib import suppress
from uuid import uuid4

import grpc
import numpy as np

from palate.evaluation.world.behaviour import Behaviour
from palate.evaluation.world.generate import World, item_id
from palate.evaluation.world.scenarios import Habits
from palate.records import wall_clock
from palate.v1.data_pb2 import Event, RecordEventsRequest
from palate.v1.data_pb2_grpc import DataServiceStub
from palate.v1.feed_pb2 import GetFeedRequest
from palate.v1.feed_pb2_grpc import FeedServiceStub

FEEDS = "recommendations", "trending"  # visitors ask for the first, and an experiment splits them
_HABITS = Habits(
    eagerness=0.8,
    stray_match=0.08,
    quality_spread=0.5,
    quality_known=0.5,
    attention_decay=0.4,
    scroll_on=0.6,
)
_CALM_RATE, _CROWD_RATE = 5, 35  # visitors a second
_CYCLE_SECONDS, _CROWD_SECONDS = 90, 15
_PAGE_SIZE = 20


class Visitors:
    """Each has a new id and the tastes of one of the world's users, and comes by a link."""

    def __init__(self, world: World, channel: grpc.Channel) -> None:
        self._feeds, self._writes = FeedServiceStub(channel), DataServiceStub(channel)
        self._behaviour, self._random = Behaviour(world, _HABITS, 0), np.random.default_rng()
        self._world = world

    def come(self, count: int, stopping: threading.Event) -> None:
        """Steadily, with a crowd at the end of each cycle."""
        began, due = time.monotonic(), 0.0
        for _ in range(count):
            is_crowded = due % _CYCLE_SECONDS > _CYCLE_SECONDS - _CROWD_SECONDS
            due += self._random.exponential(1 / (_CROWD_RATE if is_crowded else _CALM_RATE))
            if stopping.wait(max(began + due - time.monotonic(), 0)):
                return
            with suppress(grpc.RpcError):  # a visitor who is turned away does not come back
                self.visit()

    def visit(self) -> None:
        behaviour, random, now = self._behaviour, self._random, wall_clock()
        name, user = f"visitor-{uuid4().hex[:8]}", int(random.integers(self._world.shape.users))
        appeal = self._world.items.appeal
        pull = appeal * behaviour.match(user, np.arange(len(appeal)), now) ** 2
        linked = item_id(random.choice(len(pull), p=pull / pull.sum()))
        self._record([Event(user_id=name, item_id=linked, action="click")])
        request = GetFeedRequest(user_id=name, feed=FEEDS[0], page_size=_PAGE_SIZE)
        page = self._feeds.GetFeed(request, timeout=10)
        seen = [item.item_id for item in page.items[: behaviour.depth(random)]]
        seen = [item for item in seen if item.removeprefix("item-").isdecimal()]
        rows = np.array([int(item.removeprefix("item-")) % len(appeal) for item in seen], np.int64)
        reaction = behaviour.react(user, rows, now, random)
        done = {"impression": rows >= 0, "click": reaction.engaged}
        done |= {"like": reaction.liked, "dislike": reaction.disliked}
        self._record(
            [
                Event(user_id=name, item_id=seen[place], action=action, feed_id=page.feed_id)
                for action, flags in done.items()
                for place in np.flatnonzero(flags)
            ]
        )

    def _record(self, events: list[Event]) -> None:
        self._writes.RecordEvents(RecordEventsRequest(events=events), timeout=10)
