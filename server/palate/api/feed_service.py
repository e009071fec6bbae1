"""FeedService: translate, rank, log, translate back."""

from random import Random

import grpc

from palate._ext.pages import encode_items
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
_SOURCE_NAMES = tuple(name.encode() for name in SOURCES)
_STRANGER = Profile()


class FeedService:
    def __init__(self, live: Live, store: Store, served: ServedLog, settings: Settings) -> None:
        self._live, self._store, self._served, self._feeds = live, store, served, settings.feeds
        self._random_bits = Random().getrandbits

    def GetFeed(self, request: feed_pb2.GetFeedRequest, context: grpc.ServicerContext) -> bytes:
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
        generation = self._live.current()
        ranking = generation.borrow()
        page = ranking.page(profile, feed, size, now, seed, excluded, context.time_remaining)
        items = _encoded_items(ranking, page, request.explain, now)
        generation.give_back(ranking)
        feed_id, bundle = f"{now:014x}{seed:016x}", generation.bundle.name
        self._served.append(
            ServedPage(
                feed_id,
                now,
                user_id,
                name,
                bundle,
                seed,
                page.keys,
                page.sources,
                page.propensities,
            )
        )
        # Two encoded messages, end to end, are the message with the fields of both.
        rest = feed_pb2.GetFeedResponse(feed_id=feed_id, degraded=page.degraded)
        return items + rest.SerializeToString()

    def GetSimilarItems(
        self, request: feed_pb2.GetSimilarItemsRequest, context: grpc.ServicerContext
    ) -> bytes:
        item_id, size = check_id(request.item_id, "item_id"), _page_size(request.page_size)
        generation, now = self._live.current(), wall_clock()
        ranking = generation.borrow()
        try:
            if (row := int(ranking.tables.find(keys_of([item_id]))[0])) < 0:
                raise NotFoundError(f"item_id: there is no item {quoted(item_id)}; upsert it first")
            page = similar_items(ranking, row, size, now)
            return _encoded_items(ranking, page, request.explain, now)
        finally:
            generation.give_back(ranking)


def _page_size(size: int) -> int:
    if not 0 <= size <= MAX_PAGE_SIZE:
        raise InputError(f"page_size is {size}; ask for 1 to {MAX_PAGE_SIZE} items")
    return size or DEFAULT_PAGE_SIZE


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
