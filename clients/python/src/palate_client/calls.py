"""Every call, as the requests to send. Client and AsyncClient make methods of these functions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message

from palate_client.batches import split
from palate_client.entries import Event, Item, Relation, User, message_fields, stamp
from palate_client.filters import Filter
from palate_client.v1 import admin_pb2, data_pb2, feed_pb2
from palate_client.values import names_of

Result = TypeVar("Result")
Page = feed_pb2.GetFeedResponse


@dataclass(frozen=True)
class Call(Generic[Result]):
    """Requests to send in order. A request's type tells its RPC."""

    requests: Sequence[Any]
    timeout: float | None
    result_of: Callable[[list[Any]], Result] = itemgetter(0)

    @contextmanager
    def collecting(self) -> Iterator[list[Any]]:
        """A list for the responses. If a split write fails, the error says how far it came."""
        responses: list[Any] = []
        try:
            yield responses
        except grpc.RpcError as error:
            if sent := self.requests[: len(responses)]:
                written = sum(len(entries) for each in sent for _, entries in each.ListFields())
                error.add_note(f"The first {written:,} entries were written; indexes start after.")
            raise


def get_feed(
    user_id: str = "",
    *,
    page_size: int = 0,
    page_token: str = "",
    feed: str = "",
    filter: Filter | None = None,
    exclude_item_ids: Iterable[str] = (),
    explain: bool = False,
    language: str = "",
    timeout: float | None = None,
) -> Call[Page]:
    """A user's ranked feed. A page_size of 0 is 20, and an empty feed is "home"."""
    request = feed_pb2.GetFeedRequest(
        user_id=user_id,
        page_size=page_size,
        page_token=page_token,
        feed=feed,
        filter=None if filter is None else filter.message,
        exclude_item_ids=names_of(exclude_item_ids, "exclude_item_ids"),
        explain=explain,
        language=language,
    )
    return Call([request], timeout)


def next_page(call: Call[Page], page: Page) -> Call[Page] | None:
    if not page.next_page_token:
        return None
    request = copy(call.requests[0])
    request.page_token = page.next_page_token
    return replace(call, requests=[request])


def get_rows(
    user_id: str = "",
    *,
    row_size: int = 0,
    row_count: int = 0,
    feed: str = "",
    filter: Filter | None = None,
    exclude_item_ids: Iterable[str] = (),
    explain: bool = False,
    language: str = "",
    timeout: float | None = None,
) -> Call[feed_pb2.GetRowsResponse]:
    """A home page of rows, with no item twice. By default, 5 rows of 10."""
    request = feed_pb2.GetRowsRequest(
        user_id=user_id,
        row_size=row_size,
        row_count=row_count,
        feed=feed,
        filter=None if filter is None else filter.message,
        exclude_item_ids=names_of(exclude_item_ids, "exclude_item_ids"),
        explain=explain,
        language=language,
    )
    return Call([request], timeout)


def rank_items(
    user_id: str, item_ids: Iterable[str], *, feed: str = "", timeout: float | None = None
) -> Call[feed_pb2.RankItemsResponse]:
    """Orders at most 2,000 items for one user, best first."""
    item_ids = names_of(item_ids, "item_ids")
    return Call([feed_pb2.RankItemsRequest(user_id=user_id, item_ids=item_ids, feed=feed)], timeout)


def get_similar_items(
    item_id: str,
    *,
    page_size: int = 0,
    explain: bool = False,
    language: str = "",
    timeout: float | None = None,
) -> Call[feed_pb2.GetSimilarItemsResponse]:
    """The items nearest to one item. NOT_FOUND if the server has never heard of it."""
    request = feed_pb2.GetSimilarItemsRequest(
        item_id=item_id, page_size=page_size, explain=explain, language=language
    )
    return Call([request], timeout)


def explain_item(
    user_id: str = "",
    item_id: str = "",
    *,
    feed_id: str = "",
    page_size: int = 0,
    page_token: str = "",
    feed: str = "",
    filter: Filter | None = None,
    exclude_item_ids: Iterable[str] = (),
    language: str = "",
    timeout: float | None = None,
) -> Call[feed_pb2.ExplainItemResponse]:
    """Why a user's feed has an item, or why not. A feed_id adds that past page."""
    request = feed_pb2.ExplainItemRequest(
        user_id=user_id,
        item_id=item_id,
        feed_id=feed_id,
        page_size=page_size,
        page_token=page_token,
        feed=feed,
        filter=None if filter is None else filter.message,
        exclude_item_ids=names_of(exclude_item_ids, "exclude_item_ids"),
        language=language,
    )
    return Call([request], timeout)


def upsert_items(
    items: Iterable[Item], *, timeout: float | None = None
) -> Call[data_pb2.UpsertItemsResponse]:
    """Adds items, or replaces them whole. An image or a video is bytes or a pathlib.Path."""
    requests = [data_pb2.UpsertItemsRequest(items=each) for each in _batches(data_pb2.Item, items)]
    return Call(requests, timeout, _all_marks)


def delete_items(item_ids: Iterable[str], *, timeout: float | None = None) -> Call[None]:
    """Takes items out of every feed. Unknown ids are accepted."""
    batches = split(names_of(item_ids, "item_ids"), len)
    return Call([data_pb2.DeleteItemsRequest(item_ids=each) for each in batches], timeout, _nothing)


def upsert_users(users: Iterable[User], *, timeout: float | None = None) -> Call[None]:
    """Adds users, or replaces what was declared for them. Their history stays."""
    requests = [data_pb2.UpsertUsersRequest(users=each) for each in _batches(data_pb2.User, users)]
    return Call(requests, timeout, _nothing)


def record_events(
    events: Iterable[Event], *, timeout: float | None = None
) -> Call[data_pb2.RecordEventsResponse]:
    """Records what users did. Events without an id or a time get one, so retries count once."""
    batches = _batches(data_pb2.Event, stamp(events))
    return Call([data_pb2.RecordEventsRequest(events=each) for each in batches], timeout, _totals)


def update_relations(relations: Iterable[Relation], *, timeout: float | None = None) -> Call[None]:
    """Starts or ends follows, friendships, blocks and mutes, in order."""
    batches = _batches(data_pb2.Relation, relations)
    requests = [data_pb2.UpdateRelationsRequest(relations=each) for each in batches]
    return Call(requests, timeout, _nothing)


def merge_users(
    *, from_user_id: str, into_user_id: str, timeout: float | None = None
) -> Call[None]:
    """Moves a visitor's history and relations to an account."""
    request = data_pb2.MergeUsersRequest(from_user_id=from_user_id, into_user_id=into_user_id)
    return Call([request], timeout, _nothing)


def delete_user(user_id: str, *, timeout: float | None = None) -> Call[None]:
    """Forgets a user, with the visitors merged into them. Unknown ids are accepted."""
    return Call([data_pb2.DeleteUserRequest(user_id=user_id)], timeout, _nothing)


def get_user(user_id: str, *, timeout: float | None = None) -> Call[admin_pb2.GetUserResponse]:
    """A user's declared and inferred traits, and their vector in the user model."""
    return Call([admin_pb2.GetUserRequest(user_id=user_id)], timeout)


def get_status(*, timeout: float | None = None) -> Call[admin_pb2.GetStatusResponse]:
    """Facts about the server, and about the worker that answered."""
    return Call([admin_pb2.GetStatusRequest()], timeout)


def list_bundles(*, timeout: float | None = None) -> Call[admin_pb2.ListBundlesResponse]:
    """The trained bundles, each with its role and its scores in validation."""
    return Call([admin_pb2.ListBundlesRequest()], timeout)


def list_marked_items(
    item_ids: Iterable[str] = (),
    *,
    page_size: int = 0,
    page_token: str = "",
    timeout: float | None = None,
) -> Call[admin_pb2.ListMarkedItemsResponse]:
    """One page of the images and videos that cannot be used, of these items or else of all."""
    request = admin_pb2.ListMarkedItemsRequest(
        item_ids=names_of(item_ids, "item_ids"), page_size=page_size, page_token=page_token
    )
    return Call([request], timeout)


def _batches(kind: type[Message], entries: Iterable[Mapping[str, Any]]) -> Iterator[list[Any]]:
    return split((kind(**message_fields(entry)) for entry in entries), lambda each: each.ByteSize())


def _nothing(responses: list[Any]) -> None:
    return None


def _all_marks(responses: list[data_pb2.UpsertItemsResponse]) -> data_pb2.UpsertItemsResponse:
    marks = [mark for response in responses for mark in response.marked_items]
    return data_pb2.UpsertItemsResponse(marked_items=marks)


def _totals(responses: list[data_pb2.RecordEventsResponse]) -> data_pb2.RecordEventsResponse:
    return data_pb2.RecordEventsResponse(
        recorded=sum(response.recorded for response in responses),
        repeats=sum(response.repeats for response in responses),
    )
