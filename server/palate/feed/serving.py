"""A user's page or rows from start to end: route, load, rank, log."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Generic, TypeVar

from msgspec import Struct

from palate._ext.meters import nanoseconds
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
from palate.storage.scroll_memory import Scroll
from palate.storage.served import ServedLog
from palate.storage.served_records import Sample, ServedPage, Trace
from palate.storage.store import NO_PROFILE, Profile, Store

Items = TypeVar("Items")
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


class Case(Struct, gc=False):
    """All that a page starts from, with the keys that it must leave out."""

    user: int
    profile: Profile
    ask: Ask
    scroll: Scroll
    excluded: bytes
    shown: bytes
    held: bytes

    def load(self, ranking: Ranking, seconds_left: Callable[[], float] | None = None) -> None:
        ranking.load(self.user, self.profile, self.ask.plan, self.ask.now, seconds_left)
        ranking.viewer.block(self.excluded + self.shown)
        ranking.viewer.hold(self.held)

    def trace(self, page: Page) -> Trace | None:
        if not page.choice or len(blocked := self.excluded + self.shown) > 8 * _MOST_TRACED_KEYS:
            return None
        ask, feed = self.ask, self.ask.plan.feed
        return Trace(feed, ask.size, ask.filter, ask.earlier, blocked, self.held, page.choice)


class Answer(Struct, Generic[Items], gc=False):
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
        """Reach the store, and score a stranger's candidates."""
        route, case = self.case(Request("", "home", wall_clock(), _WARMING_SIZE), "")
        self.store.profile(0)
        with route.generation.lend() as ranking:
            case.load(ranking)
            ranking.score(case.ask, ranking.propose(case.ask))

    def case(self, request: Request, token: str) -> tuple[Route, Case]:
        """Nothing is logged, or counts as served."""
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
        return route, Case(user, profile, ask, scroll, _excluded(request), shown, held)

    def page(
        self, request: Request, token: str, show: Callable[[Ranking, Route, Page], Items]
    ) -> Answer[Items]:
        began = nanoseconds()
        route, case = self.case(request, token)
        ask, user, scroll, now = case.ask, case.user, case.scroll, request.now
        ask.seed, ask.logged = self._random_bits(64), self._served.wants_sample(now, user, ask.size)
        with route.generation.lend() as ranking:
            ranking.watch.start(began)
            case.load(ranking, request.seconds_left)
            ranking.watch.lap(PROFILE)
            page = ranking.page(ask)
            items, cohort = show(ranking, route, page), ranking.cohort
            degraded = ranking.degraded or len(case.shown) < 8 * scroll.length
            hold_back = route.plan.served_time
            token = self._scrolls.advance(scroll, user, request.feed, hold_back, now, page.keys)
            trace = case.trace(page)
            feed_id = self._log(request.user_id, route, route.feed, ask, page, cohort, trace)
            if self._tracker:
                self._tracker.meter.ranked(ranking.watch, degraded)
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
        with route.generation.lend() as ranking:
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
        return answers

    def load(self, ranking: Ranking, user: int, route: Route, request: Request) -> None:
        """Start the ranking on a user, outside any scroll."""
        profile = self.store.profile(user) if user else NO_PROFILE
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
