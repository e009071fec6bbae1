"""The Python client, blocking and asyncio, against a real server."""

import asyncio
import copy
import inspect
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from uuid import uuid4

import grpc
import numpy as np
import pytest

from palate.v1 import admin_pb2, data_pb2, feed_pb2
from palate_client import AsyncClient, Client, age_hours, attribute, author, calls, category, stamp
from palate_client.batches import MAX_REQUEST_BYTES, split
from tests.relay import Relay
from tests.server import ids

PROJECT = Path(__file__).parent.parent / "clients" / "python"


class Awaited:
    """An AsyncClient behind blocking methods, so that one test covers both clients."""

    def __init__(self, *args, **kwargs):
        self.client, self.runner = AsyncClient(*args, **kwargs), asyncio.Runner()

    def __enter__(self):
        self.runner.run(self.client.__aenter__())
        return self

    def __exit__(self, *error):
        with self.runner:
            self.runner.run(self.client.__aexit__(*error))

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self.client, name)(*args, **kwargs)
            if isinstance(result, AsyncIterator):
                return [each async for each in result]
            return await result

        return lambda *args, **kwargs: self.runner.run(call(*args, **kwargs))


@pytest.fixture(params=[Client, Awaited], ids=["blocking", "asyncio"])
def connect(request):
    return request.param


@pytest.fixture
def client(connect, served):
    with connect(served.address) as client:
        yield client


@pytest.fixture
def relay(served):
    with Relay(served.channel) as relay:
        yield relay


@pytest.fixture
def user():
    return uuid4().hex


@pytest.fixture
def shelf(client, served):
    """25 new items in a category of their own, by two authors, with prices from 0 to 24."""
    name = uuid4().hex
    client.upsert_items(
        {
            "item_id": f"{name}-{number}",
            "categories": [name],
            "author_id": f"{name}-author{number % 2}",
            "created": datetime.now(UTC) - timedelta(hours=number, minutes=30),
            "attributes": {"price": number, "boxed": number < 3},
        }
        for number in range(25)
    )
    served.settle()
    return name


def numbers(items):
    return sorted(int(item.item_id.rpartition("-")[2]) for item in items)


def clicks(user, count):
    return [{"user_id": user, "item_id": f"unknown{n}", "action": "click"} for n in range(count)]


def status_of(call, *args, **kwargs):
    with pytest.raises(grpc.RpcError) as caught:
        call(*args, **kwargs)
    return caught.value.code().name


def test_both_clients_have_every_rpc():
    for module in (admin_pb2, data_pb2, feed_pb2):
        (service,) = module.DESCRIPTOR.services_by_name.values()
        for method in service.methods:
            name = re.sub(r"\B(?=[A-Z])", "_", method.name).lower()
            fields = {"self", "timeout", *method.input_type.fields_by_name}
            for kind in (Client, AsyncClient):
                assert set(inspect.signature(getattr(kind, name)).parameters) == fields


def test_reads(client, user):
    page = client.get_feed(user, page_size=7, explain=True)
    assert len(page.items) == 7 and page.items[0].reason.text
    first, *others = ids(page.items)
    assert first not in ids(client.get_feed(exclude_item_ids={first}).items)
    assert len(client.get_similar_items(first, page_size=3).items) == 3
    assert sorted(ids(client.rank_items(user, others).items)) == sorted(others)
    assert [len(row.items) for row in client.get_rows(user, row_size=4, row_count=2).rows] == [4, 4]
    assert client.get_status().bundle == client.list_bundles().bundles[0].name
    assert client.explain_item(user, first, feed_id=page.feed_id).past_page.slot == 1


def test_a_scroll_is_followed_to_its_end(client, shelf, user):
    pages = list(client.iter_pages(user, page_size=10, filter=category(shelf)))
    assert [len(page.items) for page in pages] == [10, 10, 5]
    shown = list(client.iter_items(f"other-{user}", page_size=10, filter=category(shelf)))
    assert numbers(item for item, _ in shown) == list(range(25))
    assert len({feed_id for _, feed_id in shown}) == 3


def test_a_page_is_fetched_only_when_asked_for(relay):
    with Client(relay.address) as client:
        items = client.iter_items(page_size=2)
        assert [len(relay.requests) for _ in zip(range(3), items, strict=False)] == [1, 1, 2]


def test_filters_combine(client, shelf):
    def matches(condition):
        return numbers(client.get_feed(page_size=50, filter=category(shelf) & condition).items)

    assert matches(attribute("price", min=20) & ~author(f"{shelf}-author0")) == [21, 23]
    assert matches(age_hours(max=2) | attribute("price", 7, 9)) == [0, 1, 7, 9]
    assert matches(~(attribute("boxed", True) | attribute("price", min=5))) == [3, 4]


def test_a_chain_of_filters_stays_flat_and_refuses_and():
    chain = category("a") & category("b") & (author("c") & author("d"))
    assert len(chain.message.all_of.filters) == 4
    with pytest.raises(TypeError, match="combine filters with &"):
        _ = category("a") and category("b")


def test_writes_change_the_feed(client, shelf, user):
    def allowed():
        return numbers(client.get_feed(user, page_size=50, filter=category(shelf)).items)

    visitor = f"visitor-{user}"
    client.upsert_users([{"user_id": user, "age": 30, "attributes": {"plan": "free"}}])
    client.update_relations([{"user_id": user, "author_id": f"{shelf}-author1", "kind": "block"}])
    client.record_events([{"user_id": visitor, "item_id": f"{shelf}-0", "action": "like"}])
    client.merge_users(from_user_id=visitor, into_user_id=user)
    client.delete_items([f"{shelf}-24"])
    assert allowed() == list(range(2, 24, 2))
    client.delete_user(user)
    assert allowed() == list(range(24))


def test_a_deadline_has_a_default_that_a_call_overrides(connect, relay):
    relay.delay = 0.3
    with connect(relay.address, timeout=0.05) as client:
        assert status_of(client.get_status) == "DEADLINE_EXCEEDED"
        assert client.get_status(timeout=30).bundle
    with connect(relay.address) as client:
        assert status_of(client.get_feed, timeout=0.05) == "DEADLINE_EXCEEDED"


@pytest.mark.parametrize("count", [1, 5000])  # the second is above gRPC's usual retry buffer
def test_a_retry_after_a_lost_reply_counts_once(connect, relay, user, count):
    events = clicks(user, count)
    before = copy.deepcopy(events)
    relay.replies_to_lose = 1
    with connect(relay.address) as client:
        response = client.record_events(events)
    assert (response.recorded, response.repeats) == (0, count)
    first, second = relay.requests
    assert first == second
    assert data_pb2.RecordEventsRequest.FromString(first).events[0].HasField("event_time")
    assert events == before


def test_an_event_carries_its_teaser():
    (request,) = calls.record_events([clicks("ann", 1)[0] | {"teaser_id": "t"}]).requests
    assert request.events[0].teaser_id == "t"


def test_stamped_events_can_be_sent_again(client, user):
    events = stamp(clicks(user, 2))
    assert [client.record_events(events).recorded for _ in range(2)] == [2, 0]
    assert [client.record_events(clicks(user, 2)).recorded for _ in range(2)] == [2, 2]


def test_a_refusal_is_not_retried_and_nothing_is_for_ever(connect, relay):
    with connect(relay.address) as client:
        assert status_of(client.get_similar_items, "never heard of") == "NOT_FOUND"
        assert status_of(client.get_feed, page_size=501) == "INVALID_ARGUMENT"
        assert len(relay.requests) == 2
        relay.replies_to_lose = 100
        assert status_of(client.get_status) == "UNAVAILABLE"
        assert len(relay.requests) == 2 + 5


def test_a_large_write_is_split_and_says_how_far_it_came(client, user):
    events = stamp(clicks(user, 10_002))
    with pytest.raises(grpc.RpcError) as caught:
        client.record_events([*events, {"user_id": user, "item_id": "a", "action": "buy"}])
    assert "events[2]" in caught.value.details()
    assert "first 10,000 entries were written" in caught.value.__notes__[0]
    response = client.record_events(events)
    assert (response.recorded, response.repeats) == (2, 10_000)
    assert client.record_events([]).recorded == 0


def test_a_batch_also_ends_at_the_limit_in_bytes():
    third = MAX_REQUEST_BYTES // 3
    assert list(map(len, split([third] * 5, int))) == [2, 2, 1]


def test_plain_values_become_fields():
    created = datetime(1970, 1, 1, 2, 0, 1, 5, timezone(timedelta(hours=2)))
    item = {"item_id": "a", "created": created, "expires": None, "vector": np.float32([1, 0.5])}
    (request,) = calls.upsert_items([item | {"attributes": {"n": 2.5, "absent": None}}]).requests
    assert request.items[0] == data_pb2.Item(
        item_id="a", created={"seconds": 1, "nanos": 5000}, vector=[1, 0.5], attributes={"n": "2.5"}
    )


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("delete_items", "abc", "item_ids is one string"),
        ("upsert_items", [{"item_id": "a", "categories": "drama"}], "categories is one string"),
        ("upsert_items", [{"item_id": "a", "created": datetime(2024, 1, 1)}], "no time zone"),
        ("upsert_users", [{"user_id": "a"}] * 10_001 + [{"name": "b"}], '"name"'),
        ("update_relations", [{"user_id": "a", "author_id": "b", "kind": "fan"}], "KIND_FAN"),
    ],
    ids=["ids", "categories", "time", "field", "kind"],
)
def test_a_mistake_is_caught_before_anything_is_sent(relay, method, argument, message):
    with Client(relay.address) as client, pytest.raises((TypeError, ValueError), match=message):
        getattr(client, method)(argument)
    assert not relay.requests


def test_calls_spread_over_the_workers(connect, served):
    with connect(served.address, connections=32) as client:
        workers = [client.get_status().worker_pid for _ in range(64)]
    assert len(set(workers)) == 2
    assert workers[:32] == workers[32:]


def test_tasks_share_a_client_until_it_is_closed(served):
    async def main():
        async with AsyncClient(served.address) as client:
            pages = await asyncio.gather(*(client.get_feed(page_size=n) for n in range(1, 9)))
        with pytest.raises(ValueError, match="closed"):
            await client.get_status()
        return [len(page.items) for page in pages]

    assert asyncio.run(main()) == list(range(1, 9))


def test_credentials_secure_the_channel(connect, served):
    kind = grpc.LocalConnectionType.LOCAL_TCP
    with Relay(served.channel, grpc.local_server_credentials(kind)) as relay:
        with connect(relay.address, credentials=grpc.local_channel_credentials(kind)) as client:
            assert client.get_status().bundle
        with connect(relay.address, credentials=grpc.ssl_channel_credentials()) as client:
            assert status_of(client.get_status, timeout=0.2) in ("UNAVAILABLE", "DEADLINE_EXCEEDED")


def test_the_wheel_runs_the_readme_example_without_the_server_package(served, tmp_path):
    source = shutil.copytree(PROJECT, tmp_path / "source")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, cwd=tmp_path)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    metadata = next(installed.glob("*.dist-info/METADATA")).read_text()
    assert re.findall(r"^Requires-Dist: (\w+)", metadata, re.MULTILINE) == ["grpcio", "protobuf"]
    assert (installed / "palate_client" / "py.typed").exists()
    assert (installed / "palate_client" / "v1" / "feed_pb2.pyi").exists()

    example = re.search(r"```python\n(.*?)```", metadata, re.DOTALL)[1]
    assert "127.0.0.1:50051" in example
    script = example.replace("127.0.0.1:50051", served.address) + (
        "import importlib.util, pickle\n"
        "assert importlib.util.find_spec('palate') is None\n"
        "assert pickle.loads(pickle.dumps(page)) == page\n"
    )
    # Without `site`, the editable install of the server is out of reach.
    libraries = [path for path in sys.path if path.endswith("-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(installed), *libraries])}
    printed = subprocess.check_output([sys.executable, "-S", "-P", "-c", script], env=environment)
    assert len(printed.splitlines()) == 5
