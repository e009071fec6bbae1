"""GetFeed and GetSimilarItems, on a trained server with two workers."""

import time

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

from palate.cli import main
from palate.config import SOURCES
from palate.records import keys_of
from palate.storage.served import read_served
from tests.server import ids

USERS = [f"user-{number}" for number in range(40)]


def history(world, user):
    own = world.events.user == int(user.removeprefix("user-"))
    return {f"item-{item}" for item in world.events.item[own]}


def of_topic(world, topic):
    return [f"item-{item}" for item in np.flatnonzero(world.items.topic == topic)]


def share_in(items, wanted):
    return len(set(items) & set(wanted)) / len(items)


def share_in_tastes(client, world):
    pages = {user: client.feed(user, 10) for user in USERS}
    return np.mean([world.topic_of(i) in world.tastes_of(u) for u in USERS for i in pages[u]])


def test_feeds_follow_the_planted_tastes_also_once_live_events_arrive(served, world):
    before = share_in_tastes(served, world)
    served.act("visitor", "click", "item-5")
    served.settle()
    assert min(before, share_in_tastes(served, world)) > 0.75


def test_a_page_is_full_ordered_and_new_to_the_user(served, world):
    for user in USERS:
        page = served.page(user, 500)
        scores = [item.score for item in page.items]
        assert len(set(ids(page.items)) - history(world, user)) == 500
        assert scores == sorted(scores, reverse=True)
        assert {item.propensity for item in page.items} == {1} and not page.degraded


def test_every_source_contributes(served):
    sources = {item.source for user in USERS for item in served.page(user, 500).items}
    assert sources - {"catalogue"} == set(SOURCES) - {
        "catalogue",
        "pinned",
        "following",
        "again",
        "sequence",
        "graph",
        "matching",
        "search",
        "explore",
        "bandit",
        "different",
    }


def test_strangers_get_a_feed(served):
    assert len(served.feed("", 0)) == len(served.feed("never heard of", 0)) == 20


def test_one_like_moves_the_very_next_feed_on_any_worker(served, world):
    writer, reader = served.clients()
    before, after = [], []
    for topic in range(6):
        user, items = f"new-{topic}", of_topic(world, topic)
        before.append(share_in(reader.feed(user, 10), items))
        writer.act(user, "like", items[0])
        feed = reader.feed(user, 10)
        after.append(share_in(feed, items))
        assert items[0] not in feed
    assert np.mean(after) > np.mean(before) + 0.4


def test_stored_tastes_give_the_feed_that_fresh_ones_do(served, world):
    served.settle()
    served.child("keeper").suspend()
    try:
        served.act("eager", "like", *of_topic(world, 1)[:9], event_time={"seconds": 1_400_000_000})
        misses, first = served.status().taste_misses, served.feed("eager", 10)
        assert served.status().taste_misses == misses + 1
    finally:
        served.child("keeper").resume()
    served.settle()
    assert share_in(served.feed("eager", 12), first) > 0.7
    assert served.status().taste_misses == misses + 1


def test_cold_users_get_what_their_group_likes(served):
    served.declare("young", age=19, gender="F")
    served.declare("old", age=64, gender="male")
    lists = [
        {i.item_id for i in served.page(u, 500).items if i.source == "group"}
        for u in ("young", "old")
    ]
    assert len(lists[0]) == 30 and len(lists[0] & lists[1]) < 20


def test_seen_disliked_and_excluded_items_stay_out(served):
    first = served.feed("picky", 60)
    served.act("picky", "impression", *first[:20])
    served.act("picky", "dislike", *first[20:40])
    second = served.feed("picky", 500, exclude_item_ids=[*first[40:], "unknown"])
    assert len(second) == 500 and not set(first) & set(second)


def test_a_user_who_has_read_nearly_everything_gets_the_rest(served, world):
    everything = [f"item-{number}" for number in range(world.shape.items)]
    served.act("reader", "click", *everything[:1000], event_time={"seconds": 1_400_000_000})
    served.act("reader", "impression", *everything[1000:-7])
    assert {item for item in served.feed("reader", 500) if "item-" in item} == set(everything[-7:])


@pytest.mark.parametrize("how", ["hide", "delete", "expire"])
def test_an_item_taken_down_is_gone_from_every_worker_at_once(served, how):
    writer, reader = served.clients()
    item = reader.feed("user-3")[0]
    neighbour = reader.similar(item)[0]
    assert item in reader.similar(neighbour, 100)
    if how == "delete":
        writer.delete(item)
    else:
        change = {"hidden": True} if how == "hide" else {"expires": {"seconds": int(time.time())}}
        writer.upsert({"item_id": item, **change})
    feed, similar = reader.feed("user-3", 500), reader.similar(neighbour, 100)
    assert (len(feed), len(similar)) == (500, 100) and item not in feed + similar


def test_a_new_item_is_recommended_for_its_content(served, world):
    served.act("fan", "like", "item-77")
    labels = [world.topic_of("item-77"), world.subtopic_names[world.items.subtopic[77]]]
    served.upsert({"item_id": "twin", "vector": world.vectors[77], "categories": labels})
    served.settle()
    assert "twin" in served.similar("item-77") and "item-77" in served.similar("twin", 48)
    assert {i.item_id: i.source for i in served.page("fan", 500).items}["twin"] == "short_term"


def test_similar_items_share_a_topic(served, world):
    shares = []
    for item in (f"item-{number}" for number in range(100, 2000, 50)):
        similar = [other for other in served.similar(item, 10) if other != "twin"]
        assert item not in similar
        shares += [world.topic_of(other) == world.topic_of(item) for other in similar]
    assert np.mean(shares) > 0.8


def test_a_temperature_shuffles_and_is_logged(served):
    pages = [served.page("user-1", feed="shuffled") for _ in range(5)]
    assert len({tuple(ids(page.items)) for page in pages}) == 5
    logged = {page.feed_id: page for page in read_served(served.data)}
    for page in pages:
        record, propensities = logged[page.feed_id], [item.propensity for item in page.items]
        assert all(0 < propensity < 1 for propensity in propensities)
        assert np.frombuffer(record.propensities, "f4").tolist() == propensities
        assert record.items == keys_of(ids(page.items)).tobytes()
        assert [SOURCES[source] for source in record.sources] == [i.source for i in page.items]
        assert (record.user_id, record.bundle) == ("user-1", served.status().bundle)


def test_reasons_name_what_the_user_liked(served, capsys):
    served.act("curious", "like", "item-40")
    assert main(["feed", "curious", "--server", served.address]) == 0
    assert "“item-40”" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda c: c.feed("a", 501), "INVALID_ARGUMENT", "1 to 500"),
        (lambda c: c.feed("a", -1), "INVALID_ARGUMENT", "1 to 500"),
        (lambda c: c.feed("a", feed="hom"), "INVALID_ARGUMENT", "did you mean 'home'"),
        (lambda c: c.feed("a" * 513), "INVALID_ARGUMENT", "user_id"),
        (lambda c: c.feed(exclude_item_ids=["a"] * 10_001), "INVALID_ARGUMENT", "10,000"),
        (lambda c: c.similar("nothing"), "NOT_FOUND", "nothing"),
        (lambda c: c.act("a", "poke", "item-1"), "INVALID_ARGUMENT", "click"),
        (
            lambda c: c.act("a", "like", "b", event_time={"seconds": 4_070_908_800}),
            "INVALID_ARGUMENT",
            "2099",
        ),
        (lambda c: c.upsert({"item_id": "short", "vector": [1]}), "INVALID_ARGUMENT", "short"),
    ],
)
def test_bad_calls_name_the_cause_and_write_nothing(served, call, code, words):
    position = served.status().log_position
    with pytest.raises(grpc.RpcError) as raised:
        call(served)
    assert raised.value.code().name == code and words in raised.value.details()
    assert served.status().log_position == position


def test_health_and_reflection(served):
    for service in ("", "palate.v1.FeedService"):
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(served.channel).Check(request)
        assert reply.status == reply.SERVING
    database = ProtoReflectionDescriptorDatabase(served.channel)
    assert {"palate.v1.FeedService", "palate.v1.DataService"} < set(database.get_services())
    assert database.FindFileContainingSymbol("palate.v1.FeedService").name == "palate/v1/feed.proto"
    request = ServerReflectionRequest(file_containing_symbol="palate.v1.FeedService.GetFeed")
    (reply,) = ServerReflectionStub(served.channel).ServerReflectionInfo(iter([request]))
    assert reply.file_descriptor_response.file_descriptor_proto
