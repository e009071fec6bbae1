"""A user's page or rows from start to end: route, load, rank, log."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from palate._ext.meters import nanoseconds
from palate.feed.inquiry import Case
from palate.feed.live import Live, Route
from palate.feed.ranking import Ask, Page, Ranking
from palate.feed.rows import Row, home_rows
from palate.feed.scrolls import Scrolls
from palate.filtering import Filter
from palate.ingest.rules import check_batch, check_id
from palate.records import key_of, keys_of, wall_clock
from palate.state.clicks import PageTracker
from palate.state.control import BURST
from palate.state.feed_ids import feed_id_of
from palate.state.meters import PROFILE, REPLY
from palate.storage.served import ServedLog
from palate.storage.served_records import Sample, ServedPage, Trace
from palate.storage.store import Profile, Store

Items = TypeVar("Items")
_STRANGER = Profile()
_MOST_TRACED_KEYS = 1000
_WARMING_SIZE = 20


class Request(Struct, gc=False):
    user_id: str
    feed: str
    now: int
    size: int = 0
    filter: Filter | None = None
    excluded: Sequence[str] = ()
    seconds_left: Callable[[], float] | None = None


class Answer(NamedTuple, Generic[Items]):
    items: Items
    feed_id: str
    degraded: bool
    next_page_token: str = ""


class Feeds:
    """`show` turns a page into what the caller wants, while its ranking is still at hand."""

    def __init__(
        self,
        live: Live,
        store: Store,
        served: ServedLog,
        scrolls: Scrolls,
        random: Random,
        tracker: PageTracker | None = None,
    ) -> None:
        self.live, self.store, self._served, self._scrolls = live, store, served, scrolls
        self._random_bits, self._words = random.getrandbits, live.control.words
        self._tracker = tracker

    def warm(self) -> None:
        """Reach the store, and rank a stranger's page that nobody is shown."""
        route, case = self.case(Request("", "home", wall_clock(), _WARMING_SIZE), "")
        ranking = route.generation.borrow()
        try:
            ranking.load(0, self.store.profile(0), route.plan, case.ask.now)
            ranking.page(case.ask)
        finally:
            route.generation.give_back(ranking)
        self.live.tally.feeds = 0

    def page(
        self, request: Request, token: str, show: Callable[[Ranking, Route, Page], Items]
    ) -> Answer[Items]:
        began = nanoseconds()
        now, scrolls, user = request.now, self._scrolls, user_key(request.user_id)
        route = self.live.current().route(request.feed, user)
        hold_back, scroll = route.plan.served_time, scrolls.open(token, user, request.feed, now)
        profile, scroll, shown, held = scrolls.memory.recall(user, scroll, hold_back, now)
        ask = Ask(
            route.plan, request.size, now, self._random_bits(64), request.filter, scroll.latest,
            scroll.length, -1, self._served.wants_sample(now, user, request.size), route.decks,
        )  # fmt: skip
        ranking = route.generation.borrow()
        try:
            ranking.watch.start(began)
            ranking.load(user, profile, route.plan, now, request.seconds_left)
            ranking.viewer.block(blocked := _excluded(request) + shown)
            ranking.viewer.hold(held)
            ranking.watch.lap(PROFILE)
            page = ranking.page(ask)
            items, cohort = show(ranking, route, page), ranking.cohort
            degraded = ranking.degraded or len(shown) < 8 * scroll.length
            trace = None
            if page.choice and len(blocked) <= 8 * _MOST_TRACED_KEYS:
                trace = Trace(
                    route.plan.feed, ask.size, ask.filter, ask.earlier, blocked, held, page.choice
                )
            token = scrolls.advance(scroll, user, request.feed, hold_back, now, page.keys)
            feed_id = self._log(request.user_id, route, route.feed, ask, page, cohort, trace)
            if self._tracker:
                self._tracker.meter.ranked(ranking.watch, degraded)
        finally:
            route.generation.give_back(ranking)
        return Answer(items, feed_id, degraded, token if page.more else "")

    def rows(
        self, request: Request, count: int, show: Callable[[Ranking, Route, Page], Items]
    ) -> list[tuple[Row, Answer[Items]]]:
        now, user, answers = request.now, user_key(request.user_id), []
        route = self.live.current().route(request.feed, user)
        ask = Ask(
            route.plan, request.size, now, self._random_bits(64), request.filter,
            logged=self._served.wants_sample(now, user, request.size), decks=route.decks,
        )  # fmt: skip
        ranking = route.generation.borrow()
        try:
            ranking.watch.start(nanoseconds())
            self.load(ranking, user, route, request)
            ranking.watch.lap(PROFILE)
            for row, page in home_rows(ranking, ask, count):
                name = f"{route.feed}/{row.kind}"
                feed_id = self._log(request.user_id, route, name, row.ask, page, ranking.cohort)
                answers.append((row, Answer(show(ranking, route, page), feed_id, ranking.degraded)))
                ranking.watch.lap(REPLY)
            if self._tracker:
                self._tracker.meter.ranked(ranking.watch, ranking.degraded)
        finally:
            route.generation.give_back(ranking)
        return answers

    def case(self, request: Request, token: str) -> tuple[Route, Case]:
        """All that `page` would start from."""
        now, scrolls, user = request.now, self._scrolls, user_key(request.user_id)
        route = self.live.current().route(request.feed, user)
        scroll = scrolls.open(token, user, request.feed, now)
        profile, scroll, shown, held = scrolls.memory.recall(
            user, scroll, route.plan.served_time, now
        )
        ask = Ask(
            route.plan, request.size, now, 0, request.filter, scroll.latest, scroll.length,
            decks=route.decks,
        )  # fmt: skip
        return route, Case(user, profile, ask, _excluded(request), shown, held)

    def load(self, ranking: Ranking, user: int, route: Route, request: Request) -> None:
        """Start the ranking on a user, outside any scroll."""
        profile = self.store.profile(user) if user else _STRANGER
        ranking.load(user, profile, route.plan, request.now, request.seconds_left)
        ranking.viewer.block(_excluded(request))

    def _log(
        self,
        user_id: str,
        route: Route,
        feed: str,
        ask: Ask,
        page: Page,
        cohort: int,
        trace: Trace | None = None,
    ) -> str:
        feed_id = feed_id_of(ask.now, ask.seed, self._words[BURST], cohort)
        served = ServedPage(
            feed_id, ask.now, user_id, feed, route.generation.bundle.name, ask.seed, page.keys,
            page.sources, page.propensities, ask.slot, page.swaps, route.experiment, route.arm,
        )  # fmt: skip
        self._served.append(served)
        if self._tracker:
            self._tracker.add(served)
        if page.features:
            self._served.append_sample(Sample(served, page.features, trace))
        return feed_id


def _excluded(request: Request) -> bytes:
    if not request.excluded:
        return b""
    check_batch(len(request.excluded), "exclude_item_ids")
    return keys_of(request.excluded).tobytes()


def user_key(user_id: str) -> int:
    return key_of(check_id(user_id, "user_id")) if user_id else 0
