"""FeedService: translate, rank, log, translate back."""

from random import Random

import grpc

from palate.config import SOURCES, Settings, nearest
from palate.errors import InputError, NotFoundError
from palate.feed.live import MAX_PAGE_SIZE, Live
from palate.feed.ranking import Page, Ranking
from palate.feed.reasons import reasons
from palate.feed.similar import similar_items
from palate.ingest.rules import check_batch, check_id, quoted
from palate.records import ServedPage, key_of, keys_of, wall_clock
from palate.storage.served import ServedLog
from palate.storage.store import Profile, Store
from palate.v1 import feed_pb2

DEFAULT_PAGE_SIZE = 20
_HURRY_SECONDS = 0.005
_STRANGER = Profile()


class FeedService:
    def __init__(self, live: Live, store: Store, served: ServedLog, settings: Settings) -> None:
        self._live, self._store, self._served, self._feeds = live, store, served, settings.feeds
        self._random_bits = Random().getrandbits

    def GetFeed(
        self, request: feed_pb2.GetFeedRequest, context: grpc.ServicerContext
    ) -> feed_pb2.GetFeedResponse:
        user_id, name, size = request.user_id, request.feed or "home", _page_size(request.page_size)
        if (feed := self._feeds.get(name)) is None:
            hint = nearest(name[:100], self._feeds)
            raise InputError(f"feed: the settings have no {quoted(name)}; did you mean {hint!r}?")
        excluded = b""
        if item_ids := request.exclude_item_ids:
            check_batch(len(item_ids), "exclude_item_ids")
            excluded = keys_of(item_ids).tobytes()
        profile = (
            self._store.profile(key_of(check_id(user_id, "user_id"))) if user_id else _STRANGER
        )
        now, seed = wall_clock(), self._random_bits(64)
        response = feed_pb2.GetFeedResponse(feed_id=f"{now:014x}{seed:016x}")
        generation = self._live.current()
        ranking = generation.borrow()
        hurried = context.time_remaining() < _HURRY_SECONDS
        page = ranking.page(profile, feed, size, now, seed, excluded, hurried)
        _add_items(response, ranking, page, request.explain, now)
        generation.give_back(ranking)
        response.degraded = page.degraded
        self._served.append(
            ServedPage(
                response.feed_id,
                now,
                user_id,
                name,
                generation.bundle.name,
                seed,
                generation.columns.items["key"][page.rows].tobytes(),
                page.sources.tobytes(),
                page.propensities.tobytes(),
            )
        )
        return response

    def GetSimilarItems(
        self, request: feed_pb2.GetSimilarItemsRequest, context: grpc.ServicerContext
    ) -> feed_pb2.GetSimilarItemsResponse:
        item_id, size = check_id(request.item_id, "item_id"), _page_size(request.page_size)
        generation, now = self._live.current(), wall_clock()
        ranking, response = generation.borrow(), feed_pb2.GetSimilarItemsResponse()
        try:
            if (row := int(ranking.tables.find(keys_of([item_id]))[0])) < 0:
                raise NotFoundError(f"item_id: there is no item {quoted(item_id)}; upsert it first")
            page = similar_items(ranking, row, size, now)
            _add_items(response, ranking, page, request.explain, now)
        finally:
            generation.give_back(ranking)
        return response


def _page_size(size: int) -> int:
    if not 0 <= size <= MAX_PAGE_SIZE:
        raise InputError(f"page_size is {size}; ask for 1 to {MAX_PAGE_SIZE} items")
    return size or DEFAULT_PAGE_SIZE


def _add_items(
    response: feed_pb2.GetFeedResponse | feed_pb2.GetSimilarItemsResponse,
    ranking: Ranking,
    page: Page,
    explain: bool,
    now: int,
) -> None:
    add = response.items.add
    columns = page.scores.tolist(), page.sources.tolist(), page.propensities.tolist()
    for item_id, score, source, propensity in zip(
        ranking.tables.labels(page.rows), *columns, strict=True
    ):
        add(item_id=item_id, score=score, source=SOURCES[source], propensity=propensity)
    if explain:
        titles = ranking.tables.labels(page.rows, True)
        for item, title, text in zip(
            response.items, titles, reasons(ranking, page, now), strict=True
        ):
            item.title, item.reason.text = title, text
