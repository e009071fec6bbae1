"""What a cluster's machines have in common besides the store. On one machine it does nothing."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from palate.config import cluster_of
from palate.storage.cluster.shared import shared_of

MEDIA_FOLDER = "media"
_GRACE_SECONDS = 7 * 86_400  # another machine's import may be that long in naming a file


def sync(data: Path) -> None:
    """Exchange bundles and experiments with the shared folder."""
    if (cluster := cluster_of(data)).shared:
        from palate.storage.cluster import mirror
        from palate.storage.cluster.services import services_of

        mirror.sync(data, services_of(cluster))


def media_name(digest: str) -> str:
    """In the data folder, and in the shared one."""
    return f"{MEDIA_FOLDER}/{digest[:2]}/{digest}"


def share_media(data: Path, digests: list[str]) -> None:
    if shared := shared_of(data):
        for name in map(media_name, digests):
            shared.put(data / name, name)


def fetch_media(data: Path, digests: list[str]) -> None:
    """Bring files that this machine lacks. One that nobody has stays missing."""
    if shared := shared_of(data):
        for name in map(media_name, digests):
            if not (data / name).exists():
                with suppress(FileNotFoundError):
                    shared.get(name, part := data / f"{name}.{os.urandom(4).hex()}")
                    part.replace(data / name)


def remove_shared_media(data: Path, is_held: Callable[[str], bool]) -> None:
    if shared := shared_of(data):
        for digest in (name.rpartition("/")[2] for name in shared.files(MEDIA_FOLDER)):
            name = media_name(digest)
            with suppress(FileNotFoundError):  # every replica sweeps
                if not is_held(digest) and shared.modified(name) < time.time() - _GRACE_SECONDS:
                    shared.remove(name)
