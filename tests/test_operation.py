"""Crashes, restarts and bundle swaps."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import grpc
import pytest

import palate_client
from palate.bundle.shelf import bundle_folder, bundle_names
from palate.storage.served import read_served
from palate.training.train import train
from palate.v1 import data_pb2
from tests.server import PALATE, STEADY, Client, Server, eventually, outcome
from tests.watched import Watched


def like(number):
    return {"event_id": "e", "user_id": f"u{number}", "item_id": "item-9", "action": "like"}


def test_acknowledged_writes_survive_kill_9(data):
    acknowledged = []

    def write(server, first):
        with suppress(grpc.RpcError):
            for number in count(first, 4):
                server.record(like(number))
                acknowledged.append(number)

    with Server(data) as server, ThreadPoolExecutor(4) as pool:
        gone = server.feed("user-1")[0]
        server.delete(gone)
        server.upsert("added")
        page = server.page("user-2")
        for first in range(4):
            pool.submit(write, server, first)
        eventually(lambda: len(acknowledged) > 200)
        server.kill()
    with Server(data) as server:
        assert server.record(*map(like, acknowledged)).recorded == 0
        assert "item-9" not in server.feed(f"u{acknowledged[-1]}", 500)
        feed = server.feed("user-1", 500)
        assert gone not in feed
        assert server.status().items == 2001
    assert page.feed_id in {served.feed_id for served in read_served(data)}


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_serves_the_same(data, world, ending):
    (data / "palate.toml").write_text(f"[feeds.home]\n{STEADY}served_hold_back_hours = 0")
    with Server(data) as server:
        server.upsert({"item_id": "added", "vector": world.vectors[3]})
        server.act("user-1", "like", "added", event_time={"seconds": 1_500_200_000})
        server.settle()
        before = server.feed("user-1"), server.similar("added")
        getattr(server, ending)()
    with Server(data) as server:
        server.settle()
        assert (server.feed("user-1"), server.similar("added")) == before


def test_a_new_bundle_is_swapped_in_without_a_failed_call(data):
    with Server(data, workers=2) as server, ThreadPoolExecutor(2) as pool:
        first, gone = server.status().bundle, server.feed("user-1")[0]

        def read_until_swapped(client):
            while client.status().bundle == first:
                assert len(client.feed("user-1")) == 20

        readers = [pool.submit(read_until_swapped, client) for client in server.clients()]
        # After training has read the log, so that only the catch-up can know of it.
        second = train(data, lambda line: line.startswith("Read") and server.delete(gone))
        for reader in readers:
            reader.result(60)
        for client in server.clients():
            assert client.status().bundle == second and gone not in client.feed("user-1", 500)
    assert bundle_names(data) == [second, first]


def test_a_damaged_bundle_is_refused(data, capfd):
    (good,) = bundle_names(data)
    with Server(data) as server:
        copy = bundle_folder(data, "unfinished")
        subprocess.run(["cp", "-r", bundle_folder(data, good), copy], check=True)
        (copy / "links.npy").write_bytes(b"rubbish")
        copy.rename(bundle_folder(data, "000002-bad"))
        eventually(lambda: "links.npy is damaged" in capfd.readouterr().err)
        assert server.status().bundle == good and len(server.feed("user-1")) == 20
    with Server(data) as server:
        assert server.status().bundle == good


def test_dead_processes_are_replaced(data):
    with Server(data) as server:
        item = server.feed("user-1")[0]
        server.child("keeper").kill()
        assert item in server.feed("user-1")
        server.delete(item)
        worker = server.child("worker")
        worker.kill()
        eventually(lambda: not worker.is_running())
        client = Client(server.address)
        assert client.status().worker_pid != worker.pid and item not in client.feed("user-1")


def test_a_worker_that_keeps_dying_is_replaced_ever_later(tmp_path):
    with Watched(tmp_path / "data") as server:
        (key := server.data / "token.key").rename(key.with_suffix(".away"))
        server.child("worker").kill()
        eventually(lambda: len(server.entries("pause_seconds")) > 2)
        pauses = [pause for pause in server.entries("pause_seconds") if pause]
        assert pauses[:2] == [0.5, 1] and server.get("/health")[0] == 503
        key.with_suffix(".away").rename(key)
        eventually(lambda: server.get("/health")[0] == 200)
        client = Client(server.address)
        assert client.health() == "SERVING" and client.status().feeds == 0


def test_a_stopping_server_finishes_its_calls_and_says_that_it_is_stopping(tmp_path):
    with Watched(tmp_path / "data") as server:
        call, finish = server.stall("/palate.v1.DataService/UpsertItems")
        server.upsert("first")  # by now the server has the earlier call
        server.process.terminate()
        eventually(lambda: outcome(server.upsert, "first")[0] == "UNAVAILABLE")
        assert server.health() == "NOT_SERVING" and server.get("/health")[0] == 503
        assert server.feed() == ["first"]
        finish(data_pb2.UpsertItemsRequest(items=[{"item_id": "last"}]).SerializeToString())
        assert call.code().name == "OK" and server.process.wait(60) == 0


def test_no_call_fails_while_one_of_two_replicas_stops(tmp_path):
    done, calls = threading.Event(), []

    def call_on(client):
        while not done.is_set():
            client.get_feed("ann")
            calls.append(client.record_events([like(len(calls))]))

    with (
        Watched(tmp_path / "first", "drain_seconds = 0.2") as first,
        Server(tmp_path / "second") as second,
        palate_client.Client(f"ipv4:{first.address},{second.address}", timeout=60) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        callers = [pool.submit(call_on, client) for _ in range(8)]
        try:
            eventually(lambda: first.status().feeds > 20 and second.status().feeds > 20)
            first.stop()
            count = len(calls)
            eventually(lambda: len(calls) > count + 20)
        finally:
            done.set()
        assert [caller.exception() for caller in callers] == [None] * 8


def test_children_end_with_their_supervisor(empty):
    children = [empty.child("keeper"), empty.child("worker")]
    empty.process.kill()
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))


def test_a_second_server_cannot_share_the_port_or_the_folder(empty, tmp_path):
    for data, address, words in (
        (tmp_path / "other", empty.address, "choose another --listen"),
        (empty.data, "127.0.0.1:0", "another `palate serve`"),
    ):
        command = [*PALATE, "serve", "--data", data, "--listen", address]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        assert result.returncode == 1 and words in result.stderr
