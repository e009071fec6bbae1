"""FeedService: translate, call the feeds, translate back."""

import struct
from functools import partial
from operator import add

from palate._ext.pages import encode_field, encode_items
from palate.api.explanations import described, explained, feed_of, row_of, served_page
from palate.api.filters import filter_of
from palate.api.transport import Call
from palate.config import MAX_CANDIDATES, SOURCES
from palate.errors import InputError
from palate.feed.given import rank_given
from palate.feed.live import Route
from palate.feed.ranking import Ask, Page, Ranking
from palate.feed.reasons import reasons
from palate.feed.serving import Feeds, Request, user_key
from palate.feed.similar import similar_items
from palate.feed.teasers import TeaserPicker
from palate.feed.wording import Wording
from palate.ingest.rules import check_id
from palate.records import wall_clock
from palate.v1 import feed_pb2

_PAGE_SIZES = 20, 500  # the default and the most
_ROW_SIZES = 10, 100
_ROW_COUNTS = 5, 20
_SOURCE_NAMES = tuple(name.encode() for name in SOURCES)
_CERTAIN = struct.pack("f", 1)  # a propensity
_Reply = feed_pb2.GetFeedResponse
_DEGRADED = _Reply(degraded=True).SerializeToString()
_Filtered = feed_pb2.GetFeedRequest | feed_pb2.GetRowsRequest | feed_pb2.ExplainItemRequest
_Worded = _Filtered | feed_pb2.GetSimilarItemsRequest


class FeedService:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds, self._teasers = feeds, TeaserPicker(feeds.live.data)

    def GetFeed(self, request: feed_pb2.GetFeedRequest, call: Call) -> bytes:
        asked = _translated(request, _within(request.page_size, "page_size", *_PAGE_SIZES), call)
        show = partial(self._shown, asked, self._wording(request) if request.explain else None)
        answer = self._feeds.page(asked, request.page_token, show)
        # Encoded fields, end to end, are a message.
        token = encode_field(_Reply.NEXT_PAGE_TOKEN_FIELD_NUMBER, answer.next_page_token.encode())
        feed_id = encode_field(_Reply.FEED_ID_FIELD_NUMBER, answer.feed_id.encode())
        return answer.items + token + feed_id + _DEGRADED * answer.degraded

    def GetRows(self, request: feed_pb2.GetRowsRequest, call: Call) -> feed_pb2.GetRowsResponse:
        asked = _translated(request, _within(request.row_size, "row_size", *_ROW_SIZES), call)
        count = _within(request.row_count, "row_count", *_ROW_COUNTS)
        response, wording = feed_pb2.GetRowsResponse(), self._wording(request)
        show = partial(self._shown, asked, wording if request.explain else None)
        for row, answer in self._feeds.rows(asked, count, show):
            response.rows.add(
                kind=f"ROW_KIND_{row.kind.upper()}",
                title=wording.say(f"row_{row.kind}", item=row.name, category=row.name),
                subject=row.subject,
                feed_id=answer.feed_id,
            ).MergeFromString(answer.items)
            response.degraded = answer.degraded
        return response

    def RankItems(self, request: feed_pb2.RankItemsRequest, call: Call) -> bytes:
        _within(len(request.item_ids), "the number of item_ids", 0, MAX_CANDIDATES)
        feed, now, user = request.feed or "home", wall_clock(), user_key(request.user_id)
        asked = Request(request.user_id, feed, now, seconds_left=call.time_remaining)
        route = self._feeds.live.current().route(feed, user)
        with route.generation.lend() as ranking:
            self._feeds.load(ranking, user, route, asked)
            rows, scores, unknown = rank_given(
                ranking, Ask(route.plan, 0, now, 0), request.item_ids
            )
            ranked = encode_items(
                ranking.tables, rows.tobytes(), scores.tobytes(), bytes(len(rows)),
                _CERTAIN * len(rows), (b"given",),
            )  # fmt: skip
        rest, lowest = feed_pb2.RankItemsResponse(), scores[-1] - 1 if len(rows) else 0
        for item_id in unknown:
            rest.items.add(item_id=item_id, score=lowest, source="unknown", propensity=1)
        return ranked + rest.SerializeToString()

    def GetSimilarItems(self, request: feed_pb2.GetSimilarItemsRequest, call: Call) -> bytes:
        item_id = check_id(request.item_id, "item_id")
        size = _within(request.page_size, "page_size", *_PAGE_SIZES)
        generation, now = self._feeds.live.current().generation, wall_clock()
        with generation.lend() as ranking:
            row = row_of(ranking, item_id)
            ranking.viewer.read(b"")  # forget the last user
            page = similar_items(ranking, row, size, now)
            why = reasons(ranking, page, now, self._wording(request)) if request.explain else None
            return _encoded(ranking, page, why, request.explain)

    def ExplainItem(
        self, request: feed_pb2.ExplainItemRequest, call: Call
    ) -> feed_pb2.ExplainItemResponse:
        feeds, response, past = self._feeds, feed_pb2.ExplainItemResponse(), None
        asked = _translated(request, _within(request.page_size, "page_size", *_PAGE_SIZES), call)
        if request.feed_id:
            past = served_page(feeds.live.data, feeds.store, request.feed_id, request.user_id)
            asked.user_id = past[0].user_id
            asked.feed = request.feed or feed_of(past[0], feeds.live.current())
        route, case = feeds.case(asked, request.page_token)
        with route.generation.lend() as ranking:
            if request.item_id or not past:
                item_id = check_id(request.item_id, "item_id")
                response = explained(ranking, case, item_id, self._wording(request), feeds.store)
            if past:
                response.past_page.CopyFrom(described(ranking, *past, request.item_id))
        return response

    def _wording(self, request: _Worded) -> Wording:
        return self._feeds.live.current().languages.of(request.language)

    def _shown(
        self, asked: Request, wording: Wording | None, ranking: Ranking, route: Route, page: Page
    ) -> bytes:
        more = reasons(ranking, page, asked.now, wording) if wording else None
        if route.plan.feed.teasers:
            teasers = self._teasers.pick(page.keys, user_key(asked.user_id))
            fields = [
                teaser and encode_field(feed_pb2.FeedItem.TEASER_FIELD_NUMBER, teaser)
                for teaser in teasers
            ]
            more = list(map(add, more, fields)) if more else fields
        return _encoded(ranking, page, more, bool(wording))


def _translated(
    request: _Filtered,
    size: int,
    call: Call,
) -> Request:
    return Request(
        request.user_id, request.feed or "home", wall_clock(), size, filter_of(request),
        request.exclude_item_ids, call.time_remaining,
    )  # fmt: skip


def _within(number: int, field: str, default: int, most: int) -> int:
    if not 0 <= number <= most:
        raise InputError(f"{field} is {number:,}; it must be from 1 to {most:,}")
    return number or default


def _encoded(ranking: Ranking, page: Page, more: list[bytes] | None, titled: bool) -> bytes:
    return encode_items(
        ranking.tables, page.packed_rows, page.scores, page.sources, page.propensities,
        _SOURCE_NAMES, more, titled,
    )  # fmt: skip
