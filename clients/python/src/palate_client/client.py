"""The blocking client."""

from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, Self

import grpc

from palate_client import calls
from palate_client.base import BaseClient, described_as
from palate_client.calls import Call, Page, Result
from palate_client.v1.feed_pb2 import FeedItem

P = ParamSpec("P")


def _method(build: Callable[P, Call[Result]]) -> Callable[Concatenate["Client", P], Result]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Result:
        return self._run(build(*args, **kwargs))

    return described_as(build, method)


def _pages(build: Callable[P, Call[Page]]) -> Callable[Concatenate["Client", P], Iterator[Page]]:
    def iter_pages(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Page]:
        """The pages of one scroll, each fetched when it is asked for."""
        return self._scroll(build(*args, **kwargs))

    return described_as(build, iter_pages)


def _items(
    build: Callable[P, Call[Page]],
) -> Callable[Concatenate["Client", P], Iterator[tuple[FeedItem, str]]]:
    def iter_items(
        self: "Client", /, *args: P.args, **kwargs: P.kwargs
    ) -> Iterator[tuple[FeedItem, str]]:
        """The items of one scroll, each with the feed_id to send back with its events."""
        pages = self._scroll(build(*args, **kwargs))
        return ((item, page.feed_id) for page in pages for item in page.items)

    return described_as(build, iter_items)


class Client(BaseClient):
    """Make one for each process, and share it between threads."""

    _grpc = grpc

    get_feed = _method(calls.get_feed)
    iter_pages = _pages(calls.get_feed)
    iter_items = _items(calls.get_feed)
    get_rows = _method(calls.get_rows)
    rank_items = _method(calls.rank_items)
    get_similar_items = _method(calls.get_similar_items)
    explain_item = _method(calls.explain_item)
    upsert_items = _method(calls.upsert_items)
    delete_items = _method(calls.delete_items)
    upsert_users = _method(calls.upsert_users)
    record_events = _method(calls.record_events)
    update_relations = _method(calls.update_relations)
    merge_users = _method(calls.merge_users)
    delete_user = _method(calls.delete_user)
    get_user = _method(calls.get_user)
    get_status = _method(calls.get_status)
    list_bundles = _method(calls.list_bundles)
    list_marked_items = _method(calls.list_marked_items)

    def close(self) -> None:
        for channel in self._release_channels():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _run(self, call: Call[Result]) -> Result:
        with call.collecting() as responses:
            for request in call.requests:
                responses.append(self._send(request, call.timeout))
        return call.result_of(responses)

    def _scroll(self, call: Call[Page] | None) -> Iterator[Page]:
        while call:
            page = self._run(call)
            call = calls.next_page(call, page)
            yield page
