"""The contract on Kafka and Valkey, and what only they can do wrong."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import redis

from palate.bundle.shelf import all_bundle_names
from palate.config import cluster_of
from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.records import Deletions, Erasure, Item, Items, Media, key_of
from palate.state import clerk
from palate.state.compaction import compact, sweep
from palate.state.folding import fold
from palate.state.recent import open_memory
from palate.state.writes import write
from palate.storage.cluster.kafka import deliver, ensure_topic, new_producer
from palate.storage.cluster.services import Services
from palate.storage.cluster.shared import Shared
from palate.storage.opening import open_store
from palate.storage.scroll_memory import Scroll
from palate.storage.sharing import media_name, sync
from tests.cluster.conftest import cluster_table
from tests.cluster.servers import HOST, Valkey
from tests.store_contract import (
    NOW,
    USERS,
    StoreContract,
    assert_is_a_fold_of_its_log,
    events,
    logged,
    random_record,
)


def new_folder(kafka, valkey, root):
    (data := root / "data").mkdir()
    (data / "palate.toml").write_text(cluster_table(kafka, valkey, root))
    return data


class TestOneValkey(StoreContract):
    @pytest.fixture
    def store(self, kafka, valkey, tmp_path):
        return open_store(new_folder(kafka, valkey, tmp_path))


class TestValkeyInClusterMode(StoreContract):
    @pytest.fixture
    def store(self, kafka, valkey_cluster, tmp_path):
        return open_store(new_folder(kafka, valkey_cluster, tmp_path))


def dumped(node, pattern):
    return {key: node.dump(key) for key in node.scan_iter(pattern, 1000)}


def set_back(node, pattern, earlier):
    """As a restart from an older file does, or a replica that takes over."""
    for key in node.scan_iter(pattern, 1000):
        node.delete(key)
    for key, value in earlier.items():
        if value:
            node.restore(key, 0, value)


@pytest.mark.parametrize("expired", [False, True])
def test_what_any_node_loses_is_folded_again(kafka, valkey_cluster, tmp_path, expired):
    data, random = new_folder(kafka, valkey_cluster, tmp_path), np.random.default_rng(expired)
    store, pattern = open_store(data), f"{cluster_of(data).name}:*"
    nodes = [redis.Redis(HOST, port) for port in valkey_cluster.ports]
    for lost in ([0], [1], [2, 0], [1, 2]):
        earlier = {}
        for node in lost:
            earlier[node] = dumped(nodes[node], pattern)
            for step in range(15):
                write(store, random_record(random, NOW + step))
        if lost == [1]:
            store.rewrite(store.last_position() - 5, lambda position, record: record)
        expected = logged(store), store.profiles(USERS)
        for node in lost:
            set_back(nodes[node], pattern, earlier[node])
        for node in nodes if expired else ():
            set_back(node, f"{pattern}}}:b*", {})
        with pytest.raises(UnavailableError, match="catching up"):
            store.profiles([*USERS, *range(64)])
        store.catch_up(fold)
        assert (logged(store), store.profiles(USERS)) == expected
    assert_is_a_fold_of_its_log(store, tmp_path / "reference")


def test_projectors_that_race_do_no_harm(kafka, valkey_cluster, tmp_path):
    data, random = new_folder(kafka, valkey_cluster, tmp_path), np.random.default_rng(2)
    store, writing = open_store(data), [True]
    store.last_position()

    def project():
        projector = Services(cluster_of(data)).projector(fold)
        while writing:
            projector.step(0.05)

    with ThreadPoolExecutor(2) as threads:
        racers = [threads.submit(project) for _ in range(2)]
        try:
            for step in range(40):
                write(store, random_record(random, NOW + step))
        finally:
            writing.clear()
    assert [racer.exception() for racer in racers] == [None, None]
    assert_is_a_fold_of_its_log(store, tmp_path / "reference")


def test_an_emptied_valkey_is_rebuilt_from_the_archive_and_the_topic(kafka, tmp_path):
    with Valkey(tmp_path / "valkey", persistent=False) as valkey:
        store, random = open_store(new_folder(kafka, valkey, tmp_path)), np.random.default_rng(3)
        for step in range(60):
            write(store, random_record(random, NOW + step))
        store.rewrite(30, lambda position, record: record)
        expected = logged(store), store.profiles(USERS)
        valkey.kill()
        with pytest.raises(UnavailableError, match="Valkey failed"):
            write(store, Deletions(["a"]))
        valkey.start()
        store.catch_up(fold)
        assert (logged(store), store.profiles(USERS)) == expected


def test_a_stray_message_in_the_log_is_passed_over(kafka, valkey, tmp_path):
    store, cluster = open_store(data := new_folder(kafka, valkey, tmp_path)), cluster_of(data)
    write(store, events(("ann", "1")))
    deliver(new_producer(cluster), f"{cluster.name}.log", [{"value": b"{}"}, {"value": None}])
    write(store, events(("ann", "2")))
    assert [position for position, _ in logged(store)] == [1, 4]
    assert store.profile(key_of("ann")).history


def test_a_setup_that_would_lose_data_is_refused(kafka, valkey, tmp_path):
    cluster = cluster_of(data := new_folder(kafka, valkey, tmp_path))
    ensure_topic(cluster, f"{cluster.name}.log", 1)
    with pytest.raises(InputError, match=r"retention\.ms=-1"):
        Services(cluster).reach(0)
    shutil.rmtree(data)
    write(open_store(data := new_folder(kafka, valkey, tmp_path)), Deletions(["a"]))
    cluster, server = cluster_of(data), redis.Redis.from_url(valkey.url)
    server.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(InputError, match="noeviction"):
            Services(cluster).reach(0)
    finally:
        server.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")
    shutil.rmtree(cluster.shared)
    with pytest.raises(InputError, match="lacks this cluster's files"):
        Services(cluster).reach(0)
    (data / "palate.toml").unlink()
    with pytest.raises(InputError, match="belongs to a cluster"):
        open_store(data)


def shared_root(data):
    return Path(cluster_of(data).shared, cluster_of(data).name)


def fail(*arguments):
    raise UnavailableError("it failed")


def test_a_lost_segment_is_not_taken_for_a_gap(kafka, valkey, tmp_path):
    store = open_store(data := new_folder(kafka, valkey, tmp_path))
    for name in "ab":
        store.rewrite(write(store, Deletions([name])).position, lambda position, record: record)
    min((shared_root(data) / "log").iterdir()).unlink()
    with pytest.raises(UnavailableError, match="lacks the log after position 0"):
        list(Services(cluster_of(data)).archive.read(0))


def test_without_the_mount_writes_go_on_and_nothing_is_put_in_its_place(kafka, valkey, tmp_path):
    store = open_store(data := new_folder(kafka, valkey, tmp_path))
    write(store, Deletions(["a"]))
    away = shared_root(data).rename(tmp_path / "away")
    assert write(store, Deletions(["b"])).position == 2
    with pytest.raises(UnavailableError, match="mount it"):
        store.rewrite(2, lambda position, record: record)
    with pytest.raises(UnavailableError, match="mount it"):
        store.services.shared.write("media/a", b"a")
    assert not shared_root(data).exists()
    away.rename(shared_root(data))
    assert len(logged(store)) == 2
    (shared_root(data) / "log").touch()  # any error in a listing will do
    with pytest.raises(UnavailableError, match="shared folder failed"):
        store.services.archive.end()


def test_a_download_that_was_cut_short_goes_on_and_shares_nothing_old(
    kafka, valkey, tmp_path, monkeypatch
):
    trainer, replica = new_folder(kafka, valkey, tmp_path), tmp_path / "replica"
    shutil.copytree(trainer, replica)

    def publish(*names):
        sync(trainer)
        shutil.rmtree(trainer / "bundles", ignore_errors=True)
        for name in names:
            (trainer / "bundles" / name).mkdir(parents=True)
            (trainer / "bundles" / name / "manifest.json").write_text(name)
        sync(trainer)

    def cut_short_at(bundle):
        get = Shared.get
        with monkeypatch.context() as patch, pytest.raises(UnavailableError):
            patch.setattr(Shared, "get", lambda *a: (fail if bundle in a[1] else get)(*a))
            sync(replica)

    for whole, cut in (("1-a", "2-b"), ("3-c", "4-d")):
        publish(whole, cut)
        cut_short_at(cut)
        assert whole in all_bundle_names(replica)
    publish("5-e")
    sync(replica)
    sync(trainer)
    assert all_bundle_names(replica) == all_bundle_names(trainer) == ["5-e"]


def test_a_clerk_that_keeps_its_turn_and_folds_nothing_is_relieved(
    kafka, valkey, tmp_path, monkeypatch
):
    monkeypatch.setattr(clerk, "_STUCK_SECONDS", 0.1)
    store, stopping = open_store(data := new_folder(kafka, valkey, tmp_path)), threading.Event()
    write(store, Deletions(["a"]))
    store.services.in_server = True
    stuck = store.services.projector_lease()
    assert stuck.take()
    with stuck.kept(), ThreadPoolExecutor(1) as thread:
        thread.submit(clerk.run_clerk, data, stopping, lambda: None)
        try:
            assert write(store, Deletions(["b"])).position == 2
        finally:
            stopping.set()


def test_a_sweep_on_a_replica_whose_clerk_lags_keeps_the_shared_media(kafka, valkey, tmp_path):
    store, digests = open_store(data := new_folder(kafka, valkey, tmp_path)), ["a" * 64, "b" * 64]
    write(store, Items([Item("held", image=Media(digests[0]))]))
    for name in map(media_name, digests):
        store.services.shared.write(name, b"picture")
        os.utime(shared_root(data) / name, (0, 0))
    store.services.in_server = True
    sweep(data)
    assert [path.name for path in shared_root(data).glob("media/*/*")] == digests[:1]


def test_no_key_or_stray_file_outlasts_a_deleted_user(kafka, valkey, tmp_path, monkeypatch):
    store, ann = open_store(data := new_folder(kafka, valkey, tmp_path)), key_of("ann")
    write(store, events(("ann", "1")))
    open_memory(data, store).remember(ann, Scroll(NOW, NOW), 0, NOW, bytes(8))
    write(store, Erasure(ann, NOW))
    (stray := shared_root(data) / "incoming" / "cut-short").write_text("ann")
    os.utime(stray, (0, 0))
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(type(store), "_release", fail)
        compact(data)
    compact(data)
    keys = redis.Redis.from_url(valkey.url).keys(f"{cluster_of(data).name}:*")
    assert keys and not [
        key for key in keys if key.endswith(ann.to_bytes(8, "little", signed=True))
    ]
    assert not stray.exists()


@pytest.mark.parametrize("password", ["1234/secret", "secret#1", "12?secret"])
def test_a_password_that_breaks_the_url_is_refused_and_not_shown(tmp_path, password):
    cluster = ClusterSettings("unused", f"valkey://:{password}@{HOST}:1", str(tmp_path))
    with pytest.raises(InputError, match="percent-encoded") as refusal:
        Services(cluster)
    assert "secret" not in str(refusal.value)
