"""Requests that are too large, malformed or too many."""

import random
import time
from collections import Counter

import pytest

from bench.load import on_schedule, poisson_arrivals
from palate._ext.wire import count_fields
from palate.api.methods import MAX_MESSAGE_BYTES, MAX_READ_BYTES, METHODS
from palate.v1 import data_pb2, feed_pb2
from tests.server import eventually, outcome
from tests.watched import Watched

PATHS = {method.name: method.path for method in METHODS}
BACKLOG = 16


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Watched(tmp_path_factory.mktemp("limits") / "data", f"backlog = {BACKLOG}") as server:
        server.upsert("a", "b")
        yield server
    assert not server.entries("exception")


def field(number, content):
    """As protobuf writes one of bytes."""
    return (
        bytes([number << 3 | 2])
        + data_pb2.Item(title="x" * len(content)).SerializeToString()[1 : -len(content)]
        + content
    )


def nested(depth):
    packed = field(4, field(2, b"drama"))
    for _ in range(depth):
        packed = field(1, field(1, packed))
    return field(5, packed)


def feed(**fields):
    return feed_pb2.GetFeedRequest(**fields).SerializeToString()


REFUSED = {
    "has 513 bytes": ("GetFeed", lambda: feed(user_id="x" * 513)),
    "from 1 to 500": ("GetFeed", lambda: feed(page_size=501)),
    "page_size is -1": ("GetSimilarItems", lambda: field(1, b"a") + feed(page_size=-1)),
    "from 1 to 20": ("GetRows", lambda: b"\x18\x15"),
    "from 1 to 2,000": ("RankItems", lambda: field(2, b"a") * 2001),
    "exclude_item_ids has 10,001": ("GetFeed", lambda: field(6, b"a") * 10_001),
    "the settings have no": ("GetFeed", lambda: feed(feed="😀" * 100_000)),
    "page_token was altered": ("GetFeed", lambda: feed(page_token="é" * 100_000)),
    "page_token is damaged": ("ListMarkedItems", lambda: field(3, b"W1tb" * 10_000)),
    "at most 100 nodes": ("GetFeed", lambda: field(5, field(1, field(1, nested(0)[2:]) * 100))),
    "10,000 values": ("GetFeed", lambda: field(5, field(4, field(3, b"a") * 10_001))),
    "nests too deeply": ("GetFeed", lambda: nested(60)),
    "or nests too deeply": ("GetFeed", lambda: nested(5000) + feed(feed="x" * 70_000)),
    "not UTF-8": ("GetFeed", lambda: field(1, b"\xff")),
    "cut short": ("UpsertItems", lambda: field(1, b"x" * 100_000)[:-1]),
    "GetFeed takes 16,777,216": ("GetFeed", lambda: feed(user_id="x" * MAX_READ_BYTES)),
    "Check takes 4,096": ("Check", lambda: field(1, b"x" * 5000)),
    "events has 10,001": ("RecordEvents", lambda: b"\n\0" * 10_001),
    "has 5,000,000 entries": ("UpsertItems", lambda: b"\n\0" * 5_000_000),
    "5,000,001 fields": ("UpsertItems", lambda: field(1, b"\x22\0" * 5_000_000)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_request_past_a_limit_is_told_which(server, words):
    method, request = REFUSED[words]
    status, message = outcome(server.channel.unary_unary(PATHS[method]), request())
    assert status == "INVALID_ARGUMENT" and words in message


def test_the_transport_has_limits_too(server):
    call = server.channel.unary_unary(PATHS["UpsertItems"])
    assert outcome(call, bytes(MAX_MESSAGE_BYTES + 1))[0] == "RESOURCE_EXHAUSTED"
    assert outcome(call, b"", metadata=[("baggage", "x" * 17_000)])[0] == "RESOURCE_EXHAUSTED"
    assert outcome(call, b"", metadata=[("baggage", "x" * 15_000)])[0] == "OK"
    assert outcome(server.channel.unary_unary(PATHS["GetFeed"]), nested(48))[0] == "OK"
    assert outcome(server.channel.stream_unary(PATHS["GetFeed"]), iter([]))[0] == "CANCELLED"
    assert (
        outcome(server.channel.unary_unary("/palate.v1.FeedService/No"), b"")[0] == "UNIMPLEMENTED"
    )


def test_fields_are_counted_as_protobuf_reads_them():
    rng, shape = random.Random(0), {1: {7: {}, 10: {}}}
    for _ in range(200):
        items = [
            {
                "item_id": "x" * rng.randint(1, 300),
                "categories": ["c"] * rng.randrange(5),
                "created": {"seconds": -1},
                "vector": [0.5] * rng.randint(1, 40),
                "attributes": {f"k{n}": "v" for n in range(rng.randrange(4))},
            }
            for _ in range(rng.randint(1, 5))
        ]
        packed = data_pb2.UpsertItemsRequest(items=items).SerializeToString()
        total = sum(5 + len(item["categories"]) + 3 * len(item["attributes"]) for item in items)
        assert count_fields(packed, shape) == (len(items), total)
        assert count_fields(packed[:-1], shape) is None
        noise = rng.randbytes(rng.randrange(30))
        assert (count_fields(noise, shape) or (0, 0))[1] <= len(noise)


def test_stuck_writes_are_shed_and_dropped_while_feeds_go_on(server):
    def send(user, timeout):
        event = {"user_id": user, "item_id": "a", "action": "like"}
        request = data_pb2.RecordEventsRequest(events=[event])
        return server.writes.RecordEvents.future(request, timeout=timeout)

    stalled = [server.stall(PATHS["RecordEvents"]) for _ in range(8)]  # one for each thread
    late = eventually(lambda: (call := send("late", 0.5)).exception() and call)
    assert late.code().name == "DEADLINE_EXCEEDED"
    position, before = server.status().log_position, server.metrics()
    patient = []
    while not any(call.done() for call in patient):
        patient.append(send("patient", 60))
        time.sleep(0.01)
    assert len(patient) > BACKLOG - 9
    assert server.health() == "SERVING" and len(server.feed()) == 2

    for call, finish in stalled:
        finish(b"")
        call.result()
    codes = [call.code().name for call in patient]
    assert set(codes) == {"OK", "RESOURCE_EXHAUSTED"}
    assert server.status().log_position == position + codes.count("OK")
    after = server.metrics()
    for cause, count in (("overload", codes.count("RESOURCE_EXHAUSTED")), ("deadline", 1)):
        assert (
            after("shed_calls_total", cause=cause) - before("shed_calls_total", cause=cause)
            == count
        )
    assert server.act("patient", "like", "b").recorded == 1
    eventually(lambda: "writes" in server.entries("lane"))


def test_a_write_that_is_cancelled_while_it_waits_is_not_made(server):
    stalled = [server.stall(PATHS["UpsertUsers"]) for _ in range(8)]
    request = data_pb2.UpsertUsersRequest(users=[{"user_id": "impatient"}])
    eventually(lambda: server.writes.UpsertUsers.future(request, timeout=0.3).exception())
    position, call = server.status().log_position, server.writes.UpsertUsers.future(request)
    server.health()  # on the same connection, so the write is there by now
    call.cancel()
    eventually(lambda: server.writes.UpsertUsers.future(request, timeout=0.3).exception())
    for held, finish in stalled:
        finish(b"")
        held.result()
    eventually(lambda: server.metric("calls_total", method="UpsertUsers", code="CANCELLED"))
    assert server.status().log_position == position


def test_feeds_that_keep_coming_too_fast_are_shed_cleanly(server):
    before, statuses = server.metric("shed_calls_total", method="GetFeed"), Counter()

    def is_shed():
        arrivals = poisson_arrivals(0.2, 15_000, seed=0)
        timeline = on_schedule(server.address, PATHS["GetFeed"], [b""], arrivals, statuses=True)
        statuses.update(timeline.statuses.tolist())
        return statuses[8]  # RESOURCE_EXHAUSTED

    eventually(is_shed)
    assert set(statuses) == {0, 8}
    assert eventually(
        lambda: server.metric("shed_calls_total", method="GetFeed") - before >= statuses[8]
    )
    assert eventually(lambda: outcome(server.feed)[0] == "OK")


def test_a_caller_that_stalls_loses_its_thread(server):
    call, _ = server.stall(PATHS["Check"])
    assert call.exception(60).code().name == "CANCELLED"
