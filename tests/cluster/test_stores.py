"""The contract on Kafka and Valkey, and what only they can do wrong."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis

from palate.config import cluster_of
from palate.errors import InputError, UnavailableError
from palate.records import Deletions, key_of
from palate.state.folding import fold
from palate.state.writes import write
from palate.storage.cluster.kafka import deliver, ensure_topic, new_producer
from palate.storage.cluster.services import Services
from palate.storage.opening import open_store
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
            for step in range(80):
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
