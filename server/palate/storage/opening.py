"""Gives a data folder the back end that its settings name."""

from pathlib import Path

from palate.config import STORE_FILE, cluster_of
from palate.errors import InputError
from palate.storage.embedded import EmbeddedStore
from palate.storage.store import LOCAL_FILE, Store


def open_store(data: Path, durable: bool = True) -> Store:
    if not (cluster := cluster_of(data)).kafka:
        if (data / LOCAL_FILE).exists():
            raise InputError(f"{data} belongs to a cluster, but its settings have no [cluster]")
        return EmbeddedStore(data, durable)
    if (data / STORE_FILE).exists():
        raise InputError(
            f"{data} holds an embedded installation, and its settings name a cluster; "
            "move it with `palate backup`, and `palate restore` into a new folder"
        )
    from palate.storage.cluster.store import ClusterStore

    return ClusterStore(data, cluster, durable)


def holds_data(data: Path) -> bool:
    if cluster_of(data).kafka:
        return bool(open_store(data).last_position())
    return (data / STORE_FILE).exists()


def existing_store(data: Path) -> Store:
    """For commands that only read, where a mistyped folder should not become an empty store."""
    if not holds_data(data):
        raise InputError(f"{data} holds no Palate data; run `palate import` first")
    return open_store(data)
