"""A whole Palate in one process, on its caller's clock."""

import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from typing import NamedTuple, Self

from palate._ext.features import FEATURES
from palate.config import SOURCES
from palate.feed.live import Live, Route
from palate.feed.ranking import Page, Ranking
from palate.feed.scrolls import Scrolls
from palate.feed.serving import Feeds, Request
from palate.ingest.calls import events_record
from palate.records import SECOND, Item, Items, User, Users
from palate.state.control import BURST, prepare_live
from palate.state.keeper import Keeper
from palate.state.recent import open_memory, token_key
from palate.state.writes import write
from palate.storage.locks import folder_lock
from palate.storage.opening import open_store
from palate.storage.served import ServedLog
from palate.training.train import WorseBundleError, train
from palate.v1.data_pb2 import RecordEventsRequest


class Event(NamedTuple):
    user_id: str
    item_id: str
    action: str
    time: int
    feed_id: str = ""
    query: str = ""


class Shown(NamedTuple):
    feed_id: str
    item_ids: list[str]
    sources: list[str]
    next_page_token: str


class Installation:
    def __init__(self, data: Path, now: int, seed: int) -> None:
        self._data, self._stack = data, ExitStack()
        self._stack.enter_context(folder_lock(data, "serve"))
        prepare_live(data, workers=1)
        self._keeper, self._store = Keeper(data, now), open_store(data, durable=False)
        self._live, served = Live(data, threading.Event()), ServedLog(data, SOURCES, FEATURES)
        self._stack.callback(served.close)
        self._stack.callback(self._keeper.lineup.close)
        scrolls = Scrolls(open_memory(data, self._store), token_key(data))
        self._feeds = Feeds(self._live, self._store, served, scrolls, Random(seed))
        self.tick(now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @property
    def bursting(self) -> bool:
        return bool(self._live.control.words[BURST])

    def feed(
        self, user_id: str, now: int, size: int = 20, feed: str = "home", page_token: str = ""
    ) -> Shown:
        answer = self._feeds.page(Request(user_id, feed, now, size), page_token, _named)
        return Shown(answer.feed_id, *answer.items, answer.next_page_token)

    def record(self, events: Iterable[Event], now: int) -> None:
        request = RecordEventsRequest()
        for user_id, item_id, action, event_time, feed_id, query in events:
            request.events.add(
                user_id=user_id, item_id=item_id, action=action, feed_id=feed_id, query=query
            ).event_time.FromMicroseconds(event_time)
        actions, burst = self._live.current().settings.actions, self._live.control.words[BURST]
        write(self._store, events_record(request, actions, now, burst))

    def upsert(self, items: list[Item], now: int) -> None:
        write(self._store, Items(items, received=now))

    def declare(self, users: list[User]) -> None:
        write(self._store, Users(users))

    def tick(self, now: int) -> None:
        """Let the keeper catch up."""
        while self._keeper.step(now) or self._keeper.lineup.busy:
            if self._keeper.lineup.busy:
                time.sleep(0.001)

    def train(self, now: int) -> None:
        with suppress(WorseBundleError):
            train(self._data, lambda line: None, now=now)
        for moment in now + SECOND, now:  # the keeper looks for a bundle when its clock has moved
            self.tick(moment)


def _named(ranking: Ranking, route: Route, page: Page) -> tuple[list[str], list[str]]:
    return ranking.tables.labels(page.rows), [SOURCES[source] for source in page.sources]
