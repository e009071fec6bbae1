import json
import time
from collections import Counter
from concurrent.futures import wait
from contextlib import ExitStack

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

from palate.errors import InputError, UnavailableError
from palate.ingest.topics import writes as topic_writes
from palate.ingest.topics.progress import read_progress
from palate.records import SECOND, Deletions, Item, Items, key_of, wall_clock
from palate.state.writes import write
from palate.storage.media import media_path
from palate.v1 import data_pb2
from tests.cluster.conftest import cluster_table
from tests.cluster.intake import Topics
from tests.fuzz.inputs import Inputs
from tests.server import Server, eventually

QUICK = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 100}


@pytest.fixture
def topics(kafka, valkey, tmp_path):
    settings = cluster_table(kafka, valkey, tmp_path, kafka_options=QUICK)
    yield (topics := Topics(tmp_path / "data", settings))
    # Every partition slows the broker's next start.
    names = [f"{topics.name}.{topic}" for topic in ("items", "events", "dead-letters")]
    wait(topics.admin.delete_topics(names).values())


def click(user, item="a", **fields):
    return {"user_id": user, "item_id": item, "action": "click", **fields}


def clicks(first, end):
    return [click(f"u{user}") for user in range(first, end)]


def assert_each_once(topics, count):
    users = sorted(key_of(event["user_id"]) for event in clicks(0, count))
    assert sorted(topics.events()["user"]) == users


def test_items_come_as_protobuf_or_json_and_in_order(topics):
    like_json = "x" * ord("{")
    with topics.intake():
        topics.send(
            "items",
            data_pb2.Item(item_id="proto", title="One", image=b"\x89PNG\r\n"),
            data_pb2.Item(item_id=like_json, title="}"),
            {"itemId": "camel", "created": "2020-01-01T00:00:00Z"},
            b'\n {"item_id": "spaced", "categories": ["a", "a"]}\n',
            b'\xef\xbb\xbf{"item_id": "marked"}',
            {"item_id": "gone"},
            {"item_id": "back"},
        )
        for name in ("gone", "back"):
            topics.send("items", None, key=name)
        topics.send("items", {"item_id": "back", "hidden": True})
        topics.settle()
    items = topics.catalogue()
    assert set(items) == {"proto", like_json, "camel", "spaced", "marked", "back"}
    assert media_path(topics.data, items["proto"].image.digest).read_bytes() == b"\x89PNG\r\n"
    assert items["camel"].created == 1577836800 * SECOND
    assert items["spaced"].categories == ("a",) and items["back"].hidden
    assert not topics.dead_letters() and not topics.members()


def test_an_event_lacking_an_id_or_a_time_gets_its_records(topics):
    with topics.intake():
        topics.send("events", click("twice"), click("twice"), timestamp=5000)
        topics.send("events", *[click("once", event_id="e", event_time="1970-01-01T00:00:07Z")] * 2)
        topics.send(
            "events", data_pb2.Event(**click("ahead")), timestamp=wall_clock() // 1000 + 10**6
        )
        topics.settle()
    events = topics.events()
    assert list(events["user"]) == list(map(key_of, ["twice", "twice", "once", "ahead"]))
    assert list(events["time"][:3] // SECOND) == [5, 5, 7]
    assert 0 < wall_clock() - events["time"][3] < 600 * SECOND


BAD = [
    ("items", b"k", b"\xff\xff", "not a palate.v1.Item"),
    ("items", None, b"", "item_id is empty"),
    ("items", None, None, "key is empty"),
    ("items", b"\xff", None, "not UTF-8"),
    ("items", None, b'{"item_id": "a", "hiden\\u001b": true}', 'no field named "hiden\\x1b"'),
    ("items", None, b'{"item_id": "a", "vector": [1, 2, 3]}', "earlier ones have 2"),
    ("items", None, b"\0\0\0\0\1\0\n\1a", "schema registry"),
    ("items", None, json.dumps({"item_id": "a", "text": "x" * (3 << 20)}).encode(), "shorten"),
    ("events", b"u", None, "DeleteUser"),
    ("events", None, b"[]", "one whole object"),
    ("events", None, json.dumps(click("u", action="wink")).encode(), "action 'wink' is unknown"),
]


def test_bad_records_become_dead_letters_and_hold_nothing_up(topics):
    with topics.intake():
        for number, (topic, key, value, _) in enumerate(BAD):
            topics.send("items", {"item_id": str(number), "vector": [1, 2]})
            topics.send("events", click(f"u{number}"))
            topics.send(topic, value, key=key, timestamp=1000 + number)
        topics.settle()
        eventually(lambda: read_progress(topics.data).taken == 2 * len(BAD))
    assert read_progress(topics.data).dead_letters == len(topics.catalogue()) == len(BAD)
    assert_each_once(topics, len(BAD))
    letters = sorted(topics.dead_letters(), key=lambda letter: letter["timestamp"])
    for letter, (topic, key, value, reason) in zip(letters, BAD, strict=True):
        assert letter["topic"] == f"{topics.name}.{topic}" and letter["partition"] == "0"
        assert (letter["key"], letter["value"]) == (key, value)
        assert reason in letter["reason"] and letter["reason"].isprintable()
    assert [letter["offset"] for letter in letters[:2]] == ["1", "3"]


def test_a_dead_letter_too_large_for_its_topic_is_cut(topics):
    (made,) = topics.admin.create_topics([NewTopic(f"{topics.name}.dead-letters", 1)]).values()
    made.result()
    with topics.intake():
        topics.send("items", b"\xff" * (2 << 20), b"\xff" * 2000, {"item_id": "a"})
        topics.settle()
    sizes = {(len(one["value"]), one.get("cut_from")) for one in topics.dead_letters()}
    assert sizes == {(1024, str(2 << 20)), (2000, None)} and set(topics.catalogue()) == {"a"}


def test_a_record_that_the_store_refuses_is_singled_out(topics, monkeypatch):
    def choosy(store, record):
        if any(item.item_id == "3" for item in record.items):
            raise InputError("not that one")
        return write(store, record)

    monkeypatch.setattr(topic_writes, "write", choosy)
    with topics.intake():
        topics.send("items", *({"item_id": name} for name in "012345"))
        topics.settle()
    assert list(topics.catalogue()) == list("01245")
    assert [(one["offset"], one["reason"]) for one in topics.dead_letters()] == [
        ("3", "not that one")
    ]


def test_unconfirmed_writes_are_tried_again_and_show_as_lag(topics, monkeypatch):
    tries = []

    def unconfirmed(store, record):
        tries.append(write(store, record))
        raise UnavailableError("no answer")

    with topics.intake():
        with monkeypatch.context() as patch:
            patch.setattr(topic_writes, "write", unconfirmed)
            topics.send("events", b"\xff", *clicks(0, 30), timestamp=wall_clock() // 1000 - 90_000)
            eventually(lambda: len(tries) > 1 and read_progress(topics.data).lag_records == 31)
            assert 90 < read_progress(topics.data).lag_seconds < 900
            assert not topics.committed() and topics.members() == [12]
        topics.settle()
        eventually(lambda: read_progress(topics.data).lag_records == 0)
    assert_each_once(topics, 30)
    assert len(topics.dead_letters()) == 1


def test_a_kill_between_the_effect_and_the_commit_repeats_nothing(topics):
    with topics.intake():
        pass
    topics.send("events", *clicks(0, 20))
    topics.die_after_a_write()
    assert len(topics.events()) and not topics.committed()
    topics.send("items", {"item_id": "a"})
    topics.die_after_a_write()
    assert not topics.catalogue()["a"].hidden
    write(topics.store, Items([Item("a", hidden=True)]))
    topics.send("items", {"item_id": "b"})
    with topics.intake():
        topics.settle()
    assert_each_once(topics, 20)
    assert {name: item.hidden for name, item in topics.catalogue().items()} == {
        "a": True,
        "b": False,
    }


def test_rebalances_under_load_lose_and_double_nothing(topics):
    sent = 0

    def send_until(members):
        nonlocal sent
        while True:
            partition = sent // 10 % 6
            topics.send("events", *clicks(sent, sent := sent + 10), partition=partition)
            topics.send(
                "items", {"item_id": str(partition), "title": str(sent)}, partition=partition
            )
            if topics.members() == members:
                return
            assert sent < 100_000
            time.sleep(0.01)

    with ExitStack() as first:
        first.enter_context(topics.intake())
        send_until([12])
        with topics.intake():
            send_until([6, 6])
            first.close()
            send_until([12])
            topics.settle()
    assert_each_once(topics, sent)
    titles = [int(item.title) for record in topics.logged(Items) for item in record.items]
    assert sorted(titles) == list(range(10, sent + 1, 10))
    assert all(int(item.title) > sent - 60 for item in topics.catalogue().values())


def test_a_topic_that_is_made_again_is_read_from_its_start(topics):
    names = [f"{topics.name}.{topic}" for topic in ("items", "events")]
    with topics.intake():
        for item in "ab":
            topics.send("items", {"item_id": item})
            topics.send("events", click("u", item), timestamp=5000)
            topics.settle()
            if item == "a":
                wait(topics.admin.delete_topics(names).values())
                eventually(lambda: not topics.committed())
                eventually(lambda: set(names) <= set(topics.admin.list_topics().topics))
                topics.producer = Producer(topics.settings)
    assert set(topics.catalogue()) == {"a", "b"} and len(topics.events()) == 2


def test_an_aborted_transaction_counts_for_nothing(topics):
    with topics.intake():
        topics.producer = Producer(topics.settings | {"transactional.id": topics.name})
        topics.producer.init_transactions()
        for first, end in (
            (5, topics.producer.abort_transaction),
            (0, topics.producer.commit_transaction),
        ):
            topics.producer.begin_transaction()
            topics.send("events", *clicks(first, first + 5))
            end()
        topics.settle()
        eventually(lambda: (now := read_progress(topics.data)).taken and not now.lag_records)
    assert_each_once(topics, 5)


def test_it_goes_on_after_the_broker_is_killed(topics, kafka):
    with topics.intake():
        topics.send("events", *clicks(0, 10))
        topics.settle()
        topics.send("events", *clicks(10, 3000))
        kafka.kill()
        kafka.start()
        topics.send("events", *clicks(3000, 3010))
        topics.settle()
    assert_each_once(topics, 3010)


def test_every_fuzzed_record_is_taken_or_a_dead_letter(topics):
    inputs = Inputs(seed=0)
    with topics.intake():
        for topic, kind in ("items", data_pb2.Item), ("events", data_pb2.Event):
            for _ in range(300):
                key, value = inputs.record(kind.DESCRIPTOR)
                topics.producer.produce(f"{topics.name}.{topic}", value, key, partition=0)
            topics.send(topic, b"")
        topics.settle()
    refused = Counter(letter["topic"].split(".")[1] for letter in topics.dead_letters())
    taken = sum(len(record.items) for record in topics.logged(Items))
    taken += sum(len(record.item_ids) for record in topics.logged(Deletions))
    assert 50 < taken == 301 - refused["items"]
    assert 50 < len(topics.events()) <= 301 - refused["events"]  # some share an event_id


def test_a_server_feeds_what_was_produced(topics):
    with Server(topics.data) as server:
        topics.send("items", *({"item_id": name} for name in "abc"))
        topics.send("items", None, key="b")
        topics.send("events", click("ana", "a"))
        eventually(lambda: server.feed("ana") == ["c"])
        server.configure((topics.data / "palate.toml").read_text() + "[actions]\nwink = 1\n")
        topics.send("events", click("bo", "c", action="wink"))
        eventually(lambda: server.feed("bo") == ["a"])
    assert topics.committed() == topics.ends and not topics.members()
