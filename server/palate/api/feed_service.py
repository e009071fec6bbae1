"""FeedService: translate, rank, log, translate back."""

from collections.abc import Sequence
from random import Random

import grpc

from palate._ext.pages import encode_items
from palate.api.filters import filter_of
from palate.config import MAX_CANDIDATES, SOURCES, nearest
from palate.errors import InputError, NotFoundError
from palate.feed.given import rank_given
from palate.feed.live import Generation, Live
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Page, Ranking
from palate.feed.reasons import reasons
from palate.feed.rows import home_rows
from palate.feed.scrolls import Scrolls
from palate.feed.similar import similar_items
from palate.ingest.rules import check_batch, check_id, quoted
from palate.records import ServedPage, key_of, keys_of, wall_clock
from palate.storage.served import ServedLog
from palate.storage.store import Profile, Store
from palate.v1 import feed_pb2

_PAGE_SIZES = 20, 500  # the default and the most
_ROW_SIZES = 10, 100
_ROW_COUNTS = 5, 20
_SOURCE_NAMES = tuple(name.encode() for name in SOURCES)
_STRANGER = Profile()


class FeedService:
    def __init__(self, live: Live, store: Store, served: ServedLog, scrolls: Scrolls) -> None:
        self._live, self._store, self._served, self._scrolls = live, store, served, scrolls
        self._random_bits = Random().getrandbits

    def GetFeed(self, request: feed_pb2.GetFeedRequest, context: grpc.ServicerContext) -> bytes:
        user_id, name, scrolls = request.user_id, request.feed or "home", self._scrolls
        size = _within(request.page_size, "page_size", *_PAGE_SIZES)
        generation, now, user = self._live.current(), wall_clock(), _user_key(user_id)
        plan, logged = _plan(generation, name), self._served.wants_features(now, user_id, size)
        scroll, shown = scrolls.shown(scrolls.open(request.page_token, user, name, now), user, now)
        seed = self._random_bits(64)
        ask = Ask(
            plan, size, now, seed, filter_of(request), scroll.latest, scroll.length, logged=logged
        )
        ranking = generation.borrow()
        try:
            self._load(ranking, user, ask, request.exclude_item_ids, context)
            ranking.viewer.block(shown)
            ranking.viewer.hold(scrolls.held(scroll, user, plan.served_time))
            page = ranking.page(ask)
            items = _encoded_items(ranking, page, request.explain, now)
            degraded = ranking.degraded or len(shown) < 8 * scroll.length
        finally:
            generation.give_back(ranking)
        token = scrolls.advance(scroll, user, name, now, page.keys)
        rest = feed_pb2.GetFeedResponse(
            next_page_token=token if page.more else "",
            feed_id=self._log(generation, user_id, name, ask, page),
            degraded=degraded,
        )
        # Two encoded messages, end to end, are the message with the fields of both.
        return items + rest.SerializeToString()

    def GetRows(
        self, request: feed_pb2.GetRowsRequest, context: grpc.ServicerContext
    ) -> feed_pb2.GetRowsResponse:
        user_id, name = request.user_id, request.feed or "home"
        size = _within(request.row_size, "row_size", *_ROW_SIZES)
        count = _within(request.row_count, "row_count", *_ROW_COUNTS)
        generation, now = self._live.current(), wall_clock()
        ask = Ask(_plan(generation, name), size, now, self._random_bits(64), filter_of(request))
        ranking, response = generation.borrow(), feed_pb2.GetRowsResponse()
        try:
            self._load(ranking, _user_key(user_id), ask, request.exclude_item_ids, context)
            for number, (row, page) in enumerate(home_rows(ranking, ask, count)):
                response.rows.add(
                    kind=f"ROW_KIND_{row.kind.upper()}",
                    title=row.title,
                    subject=row.subject,
                    feed_id=self._log(generation, user_id, f"{name}/{row.kind}", ask, page, number),
                ).MergeFromString(_encoded_items(ranking, page, request.explain, now))
            response.degraded = ranking.degraded
        finally:
            generation.give_back(ranking)
        return response

    def RankItems(
        self, request: feed_pb2.RankItemsRequest, context: grpc.ServicerContext
    ) -> feed_pb2.RankItemsResponse:
        _within(len(request.item_ids), "the number of item_ids", 0, MAX_CANDIDATES)
        generation = self._live.current()
        ask = Ask(_plan(generation, request.feed or "home"), 0, wall_clock(), 0)
        ranking, response = generation.borrow(), feed_pb2.RankItemsResponse()
        try:
            self._load(ranking, _user_key(request.user_id), ask, (), context)
            ranked, unknown = rank_given(ranking, ask, request.item_ids)
        finally:
            generation.give_back(ranking)
        for item_id, score in ranked:
            response.items.add(item_id=item_id, score=score, source="given", propensity=1)
        lowest = ranked[-1][1] - 1 if ranked else 0
        for item_id in unknown:
            response.items.add(item_id=item_id, score=lowest, source="unknown", propensity=1)
        return response

    def GetSimilarItems(
        self, request: feed_pb2.GetSimilarItemsRequest, context: grpc.ServicerContext
    ) -> bytes:
        item_id = check_id(request.item_id, "item_id")
        size = _within(request.page_size, "page_size", *_PAGE_SIZES)
        generation, now = self._live.current(), wall_clock()
        ranking = generation.borrow()
        try:
            if (row := int(ranking.tables.find(keys_of([item_id]))[0])) < 0:
                raise NotFoundError(f"item_id: there is no item {quoted(item_id)}; upsert it first")
            ranking.viewer.read(b"")  # forget the last user
            page = similar_items(ranking, row, size, now)
            return _encoded_items(ranking, page, request.explain, now)
        finally:
            generation.give_back(ranking)

    def _load(
        self,
        ranking: Ranking,
        user: int,
        ask: Ask,
        excluded: Sequence[str],
        context: grpc.ServicerContext,
    ) -> None:
        profile = self._store.profile(user) if user else _STRANGER
        ranking.load(user, profile, ask.plan, ask.now, context.time_remaining)
        if excluded:
            check_batch(len(excluded), "exclude_item_ids")
            ranking.viewer.block(keys_of(excluded).tobytes())

    def _log(
        self, generation: Generation, user_id: str, feed: str, ask: Ask, page: Page, number: int = 0
    ) -> str:
        feed_id = f"{ask.now:014x}{ask.seed ^ number:016x}"
        self._served.append(
            ServedPage(
                feed_id, ask.now, user_id, feed, generation.bundle.name, ask.seed,
                page.keys, page.sources, page.propensities,
            ),
            page.features,
        )  # fmt: skip
        return feed_id


def _user_key(user_id: str) -> int:
    return key_of(check_id(user_id, "user_id")) if user_id else 0


def _plan(generation: Generation, name: str) -> Plan:
    if plan := generation.plans.get(name):
        return plan
    hint = nearest(name[:100], generation.plans)
    raise InputError(f"feed: the settings have no {quoted(name)}; did you mean {hint!r}?")


def _within(number: int, field: str, default: int, most: int) -> int:
    if not 0 <= number <= most:
        raise InputError(f"{field} is {number:,}; it must be from 1 to {most:,}")
    return number or default


def _encoded_items(ranking: Ranking, page: Page, explain: bool, now: int) -> bytes:
    encoded = encode_items(
        ranking.tables,
        page.packed_rows,
        page.scores,
        page.sources,
        page.propensities,
        _SOURCE_NAMES,
    )
    if not explain:
        return encoded
    message = feed_pb2.GetFeedResponse.FromString(encoded)
    titles, texts = ranking.tables.labels(page.rows, True), reasons(ranking, page, now)
    for item, title, text in zip(message.items, titles, texts, strict=True):
        item.title, item.reason.text = title, text
    return message.SerializeToString()
