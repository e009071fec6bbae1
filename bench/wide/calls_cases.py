"""Every RPC as an application would make it, with ids and entries that fit an input."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from random import Random
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from bench.wide.inputs import Input
from palate.ingest.rules import MAX_BATCH
from palate.v1 import insight_pb2
from palate_client import Client, Event, Item, Relation, User, attribute

EXPERIMENT = "wide"
_INSIGHT = insight_pb2.DESCRIPTOR.services_by_name["InsightService"]
Call = Callable[[], object]


class Case(NamedTuple):
    what: str
    prepare: Callable[[], Call]  # makes the arguments, which is not timed
    durable: bool = False
    most_calls: int = 200


class Caller(Client):
    """It keeps its last request and response, for the floor, and it can call InsightService."""

    exchange: tuple[Message, Message]

    def __init__(self, address: str) -> None:
        super().__init__(address, timeout=120, connections=1)
        self._insight = grpc.insecure_channel(address)

    def close(self) -> None:
        self._insight.close()
        super().close()

    def insight(self, name: str, /, **fields: Any) -> Any:
        """A report is asked for until it has been made."""
        method = _INSIGHT.methods_by_name[name]
        request = GetMessageClass(method.input_type)(**fields)
        send: Any = self._insight.unary_unary(f"/{_INSIGHT.full_name}/{name}")
        while True:
            reply = GetMessageClass(method.output_type).FromString(
                send(request.SerializeToString())
            )
            freshness = getattr(reply, "freshness", insight_pb2.Freshness())
            if freshness.problem:
                raise RuntimeError(f"{name}: {freshness.problem}")
            if not freshness.computing:
                self.exchange = request, reply
                return reply

    def _send(self, request: Message, timeout: float | None) -> Any:
        self.exchange = request, super()._send(request, timeout)
        return self.exchange[1]


class Entries:
    """Users and items are drawn evenly."""

    def __init__(self, source: Input) -> None:
        self._source, self._shape = source, source.shape
        self._random, self._numbers = Random(1), count(10**8)

    def user_id(self) -> str:
        return self._source.user_id(self._random.randrange(self._shape.users))

    def item_id(self) -> str:
        return self._source.item_id(self._random.randrange(self._shape.items))

    def author_id(self) -> str:
        number = self._random.randrange(self._shape.authors)
        return self._source.author_id(number * (number % 2 if self._source.one_author else 1))

    def new_user_id(self) -> str:
        return self._source.user_id(next(self._numbers))

    def event(self) -> Event:
        return {"user_id": self.user_id(), "item_id": self.item_id(), "action": "click"}

    def user(self) -> User:
        return {"user_id": self.user_id(), "age": self._random.randint(18, 80), "gender": "f"}

    def follow(self) -> Relation:
        return {"user_id": self.user_id(), "author_id": self.author_id(), "kind": "follow"}

    def new_item(self) -> Item:
        draw = self._random.randrange
        further = {f"attribute_{n}": draw(3 * n) for n in range(2, self._source.attributes)}
        return {
            "item_id": self._source.item_id(next(self._numbers)),
            "title": f"Notes on harbour {draw(10**6)}, part {draw(10)}",
            "categories": ["Notes"],
            "author_id": self.author_id(),
            "attributes": {"format": "article", "minutes": draw(60), **further},
        }


def cases(client: Caller, source: Input) -> Iterator[Case]:
    """Those that leave the most behind come last."""
    entries = Entries(source)
    for group in _feeds, _admin, _insight, _writes:
        yield from group(client, entries)


def _calling(method: Callable[..., object], *makers: Call, **fixed: Any) -> Callable[[], Call]:
    return lambda: partial(method, *(make() for make in makers), **fixed)


def _several(make: Call, size: int) -> Call:
    return lambda: [make() for _ in range(size)]


def _feeds(client: Caller, entries: Entries) -> Iterator[Case]:
    user, item = entries.user_id, entries.item_id

    def second_page() -> Call:
        token = client.get_feed(user_id := user()).next_page_token
        return partial(client.get_feed, user_id, page_token=token)

    yield Case("GetFeed", _calling(client.get_feed, user))
    yield Case("GetFeed, page 2", second_page)
    yield Case("GetFeed, page of 500", _calling(client.get_feed, user, page_size=500))
    yield Case("GetFeed, explained", _calling(client.get_feed, user, explain=True))
    short = attribute("minutes", max=10)
    yield Case("GetFeed, filtered", _calling(client.get_feed, user, filter=short))
    yield Case("GetRows", _calling(client.get_rows, user))
    for size in 10, 200, 2000:
        yield Case(f"RankItems, {size:,}", _calling(client.rank_items, user, _several(item, size)))
    for size in 20, 500:
        similar = _calling(client.get_similar_items, item, page_size=size)
        yield Case(f"GetSimilarItems, {size}", similar)
    yield Case("ExplainItem", _calling(client.explain_item, user, item))


def _admin(client: Caller, entries: Entries) -> Iterator[Case]:
    yield Case("GetStatus", _calling(client.get_status))
    yield Case("ListBundles", _calling(client.list_bundles))
    yield Case("ListMarkedItems", _calling(client.list_marked_items))
    yield Case("GetUser", _calling(client.get_user, entries.user_id))


def _insight(client: Caller, entries: Entries) -> Iterator[Case]:
    def asking(method: str, most_calls: int = 200, **makers: Call) -> Case:
        def prepare() -> Call:
            return partial(client.insight, method, **{key: make() for key, make in makers.items()})

        return Case(method, prepare, most_calls=most_calls)

    def preview() -> dict[str, str]:
        return {"user_id": entries.user_id()}

    yield asking("PreviewFeed", preview=preview)
    yield asking("ExplainPreview", preview=preview, item_id=entries.item_id)
    yield asking("ListActiveUsers")
    yield asking("SearchItems", query=lambda: entries.item_id()[-6:])
    yield asking("GetThumbnails", item_ids=_several(entries.item_id, 20))
    yield asking("GetFigures")
    yield asking("GetBanditHistory")
    yield asking("ListExperiments")
    # Only the first call makes a report.
    yield asking("GetExposure", most_calls=1)
    yield asking("GetExperimentReport", most_calls=1, name=lambda: EXPERIMENT)


def _writes(client: Caller, entries: Entries) -> Iterator[Case]:
    def batches(name: str, method: Callable[..., object], make: Call, usual: int) -> Iterator[Case]:
        for size, most_calls in (1, 50), (usual, 3), (MAX_BATCH, 1):
            prepare = _calling(method, _several(make, size))
            yield Case(f"{name}, {size:,}", prepare, True, most_calls)

    def merge() -> Call:
        visitor = entries.new_user_id()
        client.record_events([{**entries.event(), "user_id": visitor} for _ in range(10)])
        return partial(client.merge_users, from_user_id=visitor, into_user_id=entries.user_id())

    yield from batches("RecordEvents", client.record_events, entries.event, 500)
    yield from batches("UpsertUsers", client.upsert_users, entries.user, 500)
    yield from batches("UpdateRelations", client.update_relations, entries.follow, 500)
    yield Case("MergeUsers", merge, True, 20)
    yield Case("DeleteUser", _calling(client.delete_user, entries.user_id), True, 10)
    yield from batches("DeleteItems", client.delete_items, entries.item_id, 100)
    yield from batches("UpsertItems", client.upsert_items, entries.new_item, 100)
