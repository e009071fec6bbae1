"""The files that let any worker continue a scroll: the ring of served pages, and the token key."""

import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from palate._ext.recent import OVERHEAD, Ring
from palate.config import TOKEN_KEY, cluster_of
from palate.storage.room import allocate
from palate.storage.scroll_memory import RingMemory, ScrollMemory
from palate.storage.store import Store

_KEY_BYTES = 32


def prepare_scrolls(data: Path, megabytes: int) -> None:
    """Before the workers start. Both files outlast a restart."""
    ring, key = data / "live" / "recent", data / TOKEN_KEY
    size = OVERHEAD + (megabytes << 20)
    if not ring.exists() or ring.stat().st_size != size:
        ring.unlink(missing_ok=True)
    if not cluster_of(data).valkey:
        allocate(ring, size)
    if not key.exists() or key.stat().st_size != _KEY_BYTES:
        key.touch(0o600)
        key.write_bytes(os.urandom(_KEY_BYTES))


def open_memory(data: Path, store: Store, applied: Callable[[], int] = int) -> ScrollMemory:
    """`applied` gives the keeper's position, which a cluster's profiles must have reached."""
    if (cluster := cluster_of(data)).valkey:
        from palate.storage.cluster.memory import ValkeyMemory
        from palate.storage.cluster.store import ClusterStore

        return ValkeyMemory(ClusterStore(data, cluster, durable=True), applied)
    with (data / "live" / "recent").open("r+b") as file:
        return RingMemory(store, mapped_ring(file))


def mapped_ring(file: BinaryIO, size: int = 0) -> Ring:
    """Resident from the start, so that no feed waits for a page, and memory does not creep."""
    flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
    return Ring(mmap.mmap(file.fileno(), size, flags))


def token_key(data: Path) -> bytes:
    return (data / TOKEN_KEY).read_bytes()
