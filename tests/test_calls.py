"""Write requests into records."""

import math
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from palate.config import Settings
from palate.errors import InputError
from palate.ingest.calls import (
    deletions_record,
    erasure_record,
    events_record,
    items_record,
    merge_record,
    relations_record,
    users_record,
)
from palate.ingest.rules import MAX_BATCH
from palate.records import (
    BLOCK,
    FOLLOW,
    FRIEND,
    MUTE,
    NO_ITEM,
    SECOND,
    Erasure,
    Item,
    Merge,
    User,
    code_of,
    key_of,
)
from palate.v1 import data_pb2

NOW_SECONDS = 1_700_000_000
NOW = NOW_SECONDS * SECOND
CLICK = {"user_id": "ann", "item_id": "a", "action": "click"}
FOLLOWING = {"user_id": "ann", "author_id": "bob", "kind": "RELATION_KIND_FOLLOW"}


def events(*entries):
    return events_record(data_pb2.RecordEventsRequest(events=entries), Settings().actions, NOW)


def items(*entries):
    return items_record(data_pb2.UpsertItemsRequest(items=entries), NOW).items


def users(*entries):
    return users_record(data_pb2.UpsertUsersRequest(users=entries)).users


def relations(*entries):
    return relations_record(data_pb2.UpdateRelationsRequest(relations=entries)).table.tolist()


def merge(visitor, account):
    return merge_record(data_pb2.MergeUsersRequest(from_user_id=visitor, into_user_id=account), NOW)


def test_events_keep_every_field():
    soon = Timestamp(seconds=NOW_SECONDS + 3599, nanos=5000)
    record = events(
        CLICK,
        CLICK | {"action": "LIKE", "event_id": "e", "event_time": soon, "value": 0, "feed_id": "f"},
        {"user_id": "日本", "action": "Search", "query": "boots"},
    )
    table = record.table
    assert table["user"].tolist() == [key_of("ann"), key_of("ann"), key_of("日本")]
    assert table["item"].tolist() == [key_of("a"), key_of("a"), NO_ITEM]
    assert table["time"].tolist() == [NOW, NOW + 3599 * SECOND + 5, NOW]
    assert table["key"].tolist() == [0, key_of("e"), 0]
    assert table["action"].tolist() == [code_of(name) for name in ("click", "like", "search")]
    np.testing.assert_array_equal(table["value"], [math.nan, 0, math.nan])
    assert np.isnan(table["rating"]).all()
    assert (record.user_ids, record.item_ids) == (["ann", "日本"], ["a"])
    assert record.actions == ["click", "like", "search"]
    assert (record.queries, record.feed_ids) == (["", "", "boots"], ["", "f", ""])
    assert events(CLICK).queries == events(CLICK).feed_ids == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user_id": ""}, "user_id is empty"),
        ({"item_id": ""}, "item_id is empty"),
        ({"item_id": "é" * 257}, "item_id has 514 bytes"),
        ({"event_id": "x" * 513}, "event_id has 513 bytes"),
        ({"action": ""}, "action is empty"),
        ({"action": "buy"}, "'buy' is unknown; use one of click, comment, dislike"),
        ({"event_time": Timestamp(seconds=NOW_SECONDS + 3601)}, "in the future"),
        ({"event_time": Timestamp(seconds=2**62)}, "check its unit"),
        ({"event_time": Timestamp(seconds=-(2**62))}, "check its unit"),
        ({"event_time": Timestamp(seconds=1, nanos=-1)}, "event_time.nanos"),
        ({"value": math.nan}, "value is nan"),
        ({"query": "q" * 5000}, "query has 5,000 bytes"),
    ],
)
def test_a_bad_event_is_named(change, message):
    with pytest.raises(InputError, match=rf"events\[1\] \(.*_id .*{message}"):
        events(CLICK, CLICK | change)


def test_items_keep_every_field():
    far = Timestamp(seconds=4_000_000_000)
    full = {"title": "t", "categories": ["x", "y", "x"], "vector": [0, 1.5], "expires": far}
    assert items(
        {"item_id": "007"}, {"item_id": "b", "hidden": True, "attributes": {"k": "v"}} | full
    ) == [
        Item("007"),
        Item(
            "b",
            title="t",
            categories=("x", "y"),
            expires=far.seconds * SECOND,
            hidden=True,
            vector=np.float32([0, 1.5]).tobytes(),
            attributes={"k": "v"},
        ),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vector": [1, math.nan]}, "vector holds nan at index 1"),
        ({"vector": [1, 2, 3]}, "vector has 3 numbers and earlier ones have 2"),
        ({"created": Timestamp(seconds=NOW_SECONDS + 3601)}, "created is .* in the future"),
        ({"text": "x" * 2**21}, "text has"),
        ({"attributes": {"": "v"}}, "a name in attributes is empty"),
        ({"attributes": {"k": "v" * 70_000}}, "attribute 'k' has"),
    ],
)
def test_a_bad_item_is_named(change, message):
    with pytest.raises(InputError, match=rf"items\[1\] \(item_id 'b'\): {message}"):
        items({"item_id": "a", "vector": [1, 2]}, {"item_id": "b"} | change)


def test_users_are_normalised():
    assert users(
        {"user_id": "a", "age": 130, "gender": "Female"},
        {"user_id": "b", "gender": "M"},
        {"user_id": "c", "gender": " Non-Binary"},
    ) == [User("a", 130, "f"), User("b", None, "m"), User("c", None, "non-binary")]
    with pytest.raises(InputError, match=r"users\[0\] \(user_id 'a'\): age is -1"):
        users({"user_id": "a", "age": -1})


def test_deletions_and_batches_are_checked():
    assert deletions_record(data_pb2.DeleteItemsRequest(item_ids=["a"])).item_ids == ["a"]
    with pytest.raises(InputError, match=r"item_ids\[1\] is empty"):
        deletions_record(data_pb2.DeleteItemsRequest(item_ids=["a", ""]))
    assert len(events(*[CLICK] * MAX_BATCH).table) == MAX_BATCH
    with pytest.raises(InputError, match="send at most 10,000"):
        events(*[CLICK] * (MAX_BATCH + 1))


def test_relations_keep_their_order_and_kind():
    ann, bob = key_of("ann"), key_of("bob")
    assert relations(
        FOLLOWING | {"kind": "RELATION_KIND_MUTE"},
        FOLLOWING | {"kind": "RELATION_KIND_FRIEND"},
        FOLLOWING | {"kind": "RELATION_KIND_BLOCK", "remove": True},
        FOLLOWING,
    ) == [
        (ann, bob, MUTE, False),
        (ann, bob, FRIEND, False),
        (ann, bob, BLOCK, True),
        (ann, bob, FOLLOW, False),
    ]
    assert relations() == []
    with pytest.raises(InputError, match="send at most 10,000"):
        relations(*[FOLLOWING] * (MAX_BATCH + 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user_id": ""}, "user_id is empty"),
        ({"author_id": "x" * 513}, "author_id has 513 bytes"),
        ({"author_id": "ann"}, "user_id and author_id are the same"),
        ({"kind": 0}, "kind is unspecified; use one of RELATION_KIND_FOLLOW"),
        ({"kind": 257}, "kind 257 is unknown"),
    ],
)
def test_a_bad_relation_is_named(change, message):
    with pytest.raises(InputError, match=rf"relations\[1\] \(.*_id .*{message}"):
        relations(FOLLOWING, FOLLOWING | change)


def test_a_merge_needs_two_different_ids():
    assert merge("visitor", "ann") == Merge(key_of("visitor"), key_of("ann"), NOW)
    with pytest.raises(InputError, match="are both 'ann'"):
        merge("ann", "ann")
    with pytest.raises(InputError, match="from_user_id is empty"):
        merge("", "ann")
    with pytest.raises(InputError, match="into_user_id is empty"):
        merge("visitor", "")


def test_an_erasure_needs_an_id():
    request = data_pb2.DeleteUserRequest(user_id="ann")
    assert erasure_record(request, NOW) == Erasure(key_of("ann"), NOW)
    with pytest.raises(InputError, match="user_id is empty"):
        erasure_record(data_pb2.DeleteUserRequest(), NOW)


def test_calls_need_no_import_library():
    check = "import sys, palate.ingest.calls; assert not {'duckdb', 'tqdm'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
