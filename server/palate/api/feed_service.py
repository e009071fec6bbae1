"""FeedService: translate, call the feeds, translate back."""

from functools import partial

import grpc

from palate._ext.pages import encode_items
from palate.api.filters import filter_of
from palate.config import MAX_CANDIDATES, SOURCES
from palate.errors import InputError, NotFoundError
from palate.feed.given import rank_given
from palate.feed.ranking import Ask, Page, Ranking
from palate.feed.reasons import reasons
from palate.feed.serving import Feeds, Request, user_key
from palate.feed.similar import similar_items
from palate.ingest.rules import check_id, quoted
from palate.records import keys_of, wall_clock
from palate.v1 import feed_pb2

_PAGE_SIZES = 20, 500  # the default and the most
_ROW_SIZES = 10, 100
_ROW_COUNTS = 5, 20
_SOURCE_NAMES = tuple(name.encode() for name in SOURCES)


class FeedService:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = feeds

    def GetFeed(self, request: feed_pb2.GetFeedRequest, context: grpc.ServicerContext) -> bytes:
        asked = _translated(request, _within(request.page_size, "page_size", *_PAGE_SIZES), context)
        show = partial(_explained, asked.now) if request.explain else _encoded
        items, feed_id, degraded, token = self._feeds.page(asked, request.page_token, show)
        rest = feed_pb2.GetFeedResponse(next_page_token=token, feed_id=feed_id, degraded=degraded)
        # Two encoded messages, end to end, are the message with the fields of both.
        return items + rest.SerializeToString()

    def GetRows(
        self, request: feed_pb2.GetRowsRequest, context: grpc.ServicerContext
    ) -> feed_pb2.GetRowsResponse:
        asked = _translated(request, _within(request.row_size, "row_size", *_ROW_SIZES), context)
        count = _within(request.row_count, "row_count", *_ROW_COUNTS)
        show = partial(_explained, asked.now) if request.explain else _encoded
        response = feed_pb2.GetRowsResponse()
        for row, answer in self._feeds.rows(asked, count, show):
            response.rows.add(
                kind=f"ROW_KIND_{row.kind.upper()}",
                title=row.title,
                subject=row.subject,
                feed_id=answer.feed_id,
            ).MergeFromString(answer.items)
            response.degraded = answer.degraded
        return response

    def RankItems(
        self, request: feed_pb2.RankItemsRequest, context: grpc.ServicerContext
    ) -> feed_pb2.RankItemsResponse:
        _within(len(request.item_ids), "the number of item_ids", 0, MAX_CANDIDATES)
        asked = Request(
            request.user_id,
            request.feed or "home",
            wall_clock(),
            seconds_left=context.time_remaining,
        )
        user, response = user_key(request.user_id), feed_pb2.RankItemsResponse()
        route = self._feeds.live.current().route(asked.feed, user)
        ranking = route.generation.borrow()
        try:
            self._feeds.load(ranking, user, route, asked)
            ranked, unknown = rank_given(
                ranking, Ask(route.plan, 0, asked.now, 0), request.item_ids
            )
        finally:
            route.generation.give_back(ranking)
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
        generation, now = self._feeds.live.current().generation, wall_clock()
        ranking = generation.borrow()
        try:
            if (row := int(ranking.tables.find(keys_of([item_id]))[0])) < 0:
                raise NotFoundError(f"item_id: there is no item {quoted(item_id)}; upsert it first")
            ranking.viewer.read(b"")  # forget the last user
            page = similar_items(ranking, row, size, now)
            return _explained(now, ranking, page) if request.explain else _encoded(ranking, page)
        finally:
            generation.give_back(ranking)


def _translated(
    request: feed_pb2.GetFeedRequest | feed_pb2.GetRowsRequest,
    size: int,
    context: grpc.ServicerContext,
) -> Request:
    return Request(
        request.user_id, request.feed or "home", wall_clock(), size, filter_of(request),
        request.exclude_item_ids, context.time_remaining,
    )  # fmt: skip


def _within(number: int, field: str, default: int, most: int) -> int:
    if not 0 <= number <= most:
        raise InputError(f"{field} is {number:,}; it must be from 1 to {most:,}")
    return number or default


def _encoded(ranking: Ranking, page: Page) -> bytes:
    return encode_items(
        ranking.tables,
        page.packed_rows,
        page.scores,
        page.sources,
        page.propensities,
        _SOURCE_NAMES,
    )


def _explained(now: int, ranking: Ranking, page: Page) -> bytes:
    message = feed_pb2.GetFeedResponse.FromString(_encoded(ranking, page))
    titles, texts = ranking.tables.labels(page.rows, True), reasons(ranking, page, now)
    for item, title, text in zip(message.items, titles, texts, strict=True):
        item.title, item.reason.text = title, text
    return message.SerializeToString()
