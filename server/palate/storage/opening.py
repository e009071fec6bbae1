"""Gives a data folder the back end that its settings name."""

import os
from pathlib import Path

from msgspec import json

from palate.config import load_settings
from palate.config.cluster import ClusterSettings
from palate.errors import InputError
from palate.storage.embedded import STORE_FILE, EmbeddedStore
from palate.storage.store import Store

# A server's processes keep the back end that it started with, whatever the file comes to say.
PINNED_CLUSTER = "PALATE_PINNED_CLUSTER"


def cluster_of(data: Path) -> ClusterSettings:
    if pinned := os.environ.get(PINNED_CLUSTER):
        return json.decode(pinned, type=ClusterSettings).expanded()
    return load_settings(data).cluster.expanded()


def open_store(data: Path, durable: bool = True) -> Store:
    return EmbeddedStore(data, durable)


def holds_data(data: Path) -> bool:
    if cluster_of(data).kafka:
        return bool(open_store(data).last_position())
    return (data / STORE_FILE).exists()


def existing_store(data: Path) -> Store:
    """For commands that only read, where a mistyped folder should not become an empty store."""
    if not holds_data(data):
        raise InputError(f"{data} holds no Palate data; run `palate import` first")
    return open_store(data)
