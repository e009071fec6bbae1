"""Schedules, rollbacks and a full disk."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from shutil import copytree

import grpc
import psutil
import pytest

from bench.faults import swap_bundle
from palate.bundle import shelf
from palate.config import Settings
from palate.config.upkeep import UpkeepSettings
from palate.records import Erasure, Item, Items, key_of, wall_clock
from palate.state import columns, upkeep
from palate.state.compaction import COMPACTED_AT, SWEPT_AT
from palate.state.counters import ActionWeights
from palate.state.lineup import Lineup
from palate.state.writes import write
from palate.storage.opening import open_store
from palate.storage.room import DiskFullError
from palate.v1 import admin_pb2, data_pb2
from tests.conftest import SETTINGS
from tests.server import Server, eventually
from tests.test_backup import palate
from tests.test_compaction import events, republish

AT_ONCE = 1e-9  # hours


def bundles(server):
    return server.admin.ListBundles(admin_pb2.ListBundlesRequest())


def test_a_rollback_works_while_serving_and_a_damaged_bundle_is_refused(data, capsys):
    (first,) = shelf.bundle_names(data)
    assert palate("bundle", data, "rollback") == 1
    with Server(data) as server:
        swap_bundle(data, server)
        newer, older = bundles(server).bundles
        assert (newer.role, newer.served) == (admin_pb2.BUNDLE_ROLE_CURRENT, True)
        assert (older.name, older.served) == (first, False)
        assert 0 <= newer.age_seconds <= older.age_seconds < 86_400
        assert all(0 < score.error < score.mean < 1 for score in older.quality) and older.quality
        gone = server.feed("user-1")[0]
        server.delete(gone)
        assert palate("bundle", data, "rollback") == 0
        eventually(lambda: server.status().bundle == first)
        assert gone not in server.feed("user-1") and bundles(server).rolled_back
        assert palate("bundle", data, "rollback", newer.name) == 0
    (shelf.bundle_folder(data, newer.name) / "index.faiss").write_bytes(b"rubbish")
    with Server(data) as server:
        assert server.status().bundle == first and len(server.feed("user-1")) == 20
    capsys.readouterr()
    assert palate("bundle", data, "list", "--json") == 0
    damaged, whole = json.loads(capsys.readouterr().out)
    assert "index.faiss is damaged" in damaged["problem"] and not whole["problem"]
    assert palate("bundle", data, "rollback") == 0
    assert palate("bundle", data, "rollback", newer.name) == 1


def test_a_server_trains_and_compacts_by_itself(tmp_path, capfd):
    store = open_store(tmp_path)
    write(store, events(*((f"u{n}", f"i{n % 7}", "like", n) for n in range(40))))
    write(store, Erasure(key_of("u1"), 50))
    store.set_fact(COMPACTED_AT, 1), store.set_fact(SWEPT_AT, 1)
    (tmp_path / "palate.toml").write_text(f"[upkeep]\ntrain_hours = {AT_ONCE}\n")
    with Server(tmp_path) as server:
        eventually(lambda: server.status().bundle, 180)
        assert min(store.fact(COMPACTED_AT), store.fact(SWEPT_AT)) > 1
        assert len(next(store.records(1))[1].table) == 39
        keeper = server.child("keeper")
        eventually(lambda: not keeper.children())
        server.act("u2", "like", "i5")
        (training,) = eventually(keeper.children)
        assert training.nice() == keeper.nice() >= 10
        server.configure("")
        keeper.kill()
        eventually(lambda: not training.is_running() or training.status() == psutil.STATUS_ZOMBIE)
    assert len(shelf.all_bundle_names(tmp_path)) == 1
    assert "Wrote bundle" in capfd.readouterr().err


def test_the_schedule_waits_for_news_a_free_lock_and_the_end_of_a_rollback(data, monkeypatch):
    started, store = [], open_store(data)
    monkeypatch.setattr(upkeep, "Chore", lambda name, *rest: started.append(name))

    def chores(hours=AT_ONCE):
        """Those that a machine starts at its first look."""
        started.clear()
        upkeep.Upkeep(data, store).run(Settings(upkeep=UpkeepSettings(hours)), wall_clock())
        return started

    (data / "live").mkdir()
    assert chores() == []
    republish(data)
    write(store, events(("u", "item-1", "like", 1)))
    assert chores(0) == chores(1) == []
    with store.exclusively("train"):
        assert chores() == []
    assert chores() == ["train"]
    assert palate("bundle", data, "rollback") == 0
    assert chores() == []
    republish(data)
    write(store, events(("u", "item-2", "like", 1)))
    monkeypatch.setattr(upkeep, "wall_clock", lambda: wall_clock() + 3 * upkeep.HOUR)
    assert chores(2) == ["train"]
    assert chores(2) == []  # it failed, or another machine is at it
    monkeypatch.setattr(upkeep, "wall_clock", lambda: wall_clock() + 4 * upkeep.HOUR)
    assert chores(2) == ["train"]


def test_a_scheduled_training_without_its_libraries_says_what_to_install(
    data, tmp_path, monkeypatch, caplog
):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    chore = upkeep.Chore("train", data, [])
    eventually(lambda: not chore.running)
    assert "will be tried again" in caplog.text and '".[train]"' in caplog.text


def test_a_start_that_runs_out_of_room_in_the_log_ends(tmp_path, monkeypatch):
    write(store := open_store(tmp_path), Items([Item(f"i{n}") for n in range(5000)]))
    (tmp_path / "live").mkdir()
    room = iter([1 << 30, 0])  # for the first arrays, but not for larger ones
    monkeypatch.setattr(columns, "free_bytes", lambda folder: next(room))
    with pytest.raises(DiskFullError, match="the catalogue needs"):
        Lineup(tmp_path, store, ActionWeights(Settings()), wall_clock(), print)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "palate-test", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small tmpfs cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving=0):
    with (disk / "filler").open("ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(1 << 20))
        file.truncate(os.fstat(file.fileno()).st_size - leaving)


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments)
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE
    return raised.value.details()


def test_a_full_disk_fails_writes_clearly_while_feeds_go_on(trained, small_disk, world, capfd):
    data = copytree(trained, small_disk / "data")
    settings = f"recent_megabytes = 4\n{SETTINGS}\n[upkeep]\nreserve_megabytes = 16\n"
    (data / "palate.toml").write_text(settings)
    with Server(data) as server:
        eventually((data / "live" / "ballast").exists)
        processes, first = [server.child("keeper"), server.child("worker")], server.status().bundle
        fill(small_disk, leaving=8 << 20)
        assert "disk is full" in refusal(server.act, "user-1", "like", "item-1")
        republish(data)
        fill(small_disk)
        assert "disk is full" in refusal(server.upsert, "new")
        for user in range(40):
            assert len(server.feed(f"user-{user}")) == 20
        server.delete(gone := server.feed("user-1")[0])
        server.erase("user-2")
        assert gone not in server.feed("user-1") and all(one.is_running() for one in processes)
        fill(small_disk)
    fill(small_disk)
    with Server(data) as server:
        assert gone not in server.feed("user-1")
        (small_disk / "filler").unlink()
        eventually(lambda: server.status().bundle != first)
        assert server.act("user-1", "like", "item-1").recorded == 1

        # With no reserve, SQLite and the keeper meet the end of the disk themselves.
        server.configure(settings.replace("= 16", "= 0"))
        keeper, served = server.child("keeper"), server.status().bundle
        fill(small_disk, leaving=2 << 20)
        items = [{"item_id": f"more-{n}"} for n in range(3000)]
        with pytest.raises(grpc.RpcError):
            server.writes.UpsertItems(data_pb2.UpsertItemsRequest(items=items), timeout=1)
        eventually(lambda: "changes to items wait" in capfd.readouterr().err)
        users = [{"user_id": f"u{n}", "item_id": "item-1", "action": "like"} for n in range(9000)]

        def write_until_refused():
            for _ in range(30):  # SQLite first uses up the room that its files already have
                fill(small_disk)
                server.record(*users)

        assert "disk" in refusal(write_until_refused)
        assert len(server.feed("user-1")) == 20
        (small_disk / "filler").unlink()
        assert server.record(*users).recorded == 9000
        server.delete("more-1")
        assert server.status().items >= 5000 and keeper.is_running()
        assert server.status().bundle == served
