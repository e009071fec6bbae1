"""Images and videos on the disk, named by their content."""

import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Self

from palate.errors import InputError, UnavailableError
from palate.records import MediaKind
from palate.storage.durable import opened, sync_paths
from palate.storage.locks import FolderBusyError, folder_lock
from palate.storage.marks import forget_unheld, is_held
from palate.storage.sharing import MEDIA_FOLDER, media_name, remove_shared_media, share_media
from palate.storage.staging import IMPORT_COMMITTED
from palate.storage.store import Store

MAX_BYTES: dict[MediaKind, int] = {"image": 32 << 20, "video": 1 << 30}
GRACE_SECONDS = 3600  # far longer than a call takes from storing a file to naming it in the log
_INCOMING_FOLDER = "incoming"


def media_path(data: Path, digest: str) -> Path:
    return data / media_name(digest)


def check_media_size(kind: MediaKind, size: int) -> None:
    if not size:
        raise InputError(f"the file is empty; export the {kind} again")
    if size > MAX_BYTES[kind]:
        raise InputError(
            f"the file has {size:,} bytes; shrink the {kind} to at most {MAX_BYTES[kind] >> 20} MiB"
        )


class Intake:
    """Takes files in. They are on the disk, whole, once the `with` block has ended well."""

    def __init__(self, data: Path) -> None:
        self._data, self._root = data, data / MEDIA_FOLDER
        self._digests: set[str] = set()
        self._copies: dict[str, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        try:
            if self._digests and error_type is None:
                with _disk_errors():
                    self._publish()
                share_media(self._data, list(self._digests))
        finally:
            for copy in self._copies.values():
                copy.unlink(missing_ok=True)

    def add(self, content: BufferedIOBase) -> str:
        """Returns the digest. An OSError is about `content`, not about the data folder."""
        digest = hashlib.file_digest(content, "sha256").hexdigest()
        if digest not in self._digests:
            with _disk_errors():
                if not self._renew(digest):
                    self._copy(content, digest)
            self._digests.add(digest)
        return digest

    def _renew(self, digest: str) -> bool:
        """Start a stored file's grace time again, if there is such a file."""
        with suppress(FileNotFoundError), _removal_lock(self._root, fcntl.LOCK_SH):
            os.utime(media_path(self._data, digest))
            return True
        return False

    def _copy(self, content: BufferedIOBase, digest: str) -> None:
        incoming = self._root / _INCOMING_FOLDER
        if not self._copies:
            self._root.mkdir(mode=0o700, exist_ok=True)
            incoming.mkdir(mode=0o700, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=incoming)
        self._copies[digest] = Path(name)
        with os.fdopen(descriptor, "wb") as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy)

    def _publish(self) -> None:
        # A file gets its name only once it is durable, as later uploads trust the name.
        sync_paths(list(self._copies.values()))
        folders = {media_path(self._data, digest).parent for digest in self._digests}
        for folder in folders:
            folder.mkdir(mode=0o700, exist_ok=True)
        for digest, copy in self._copies.items():
            copy.replace(media_path(self._data, digest))
        self._copies.clear()
        # Also for files that were there: whoever named them may not have synced yet.
        sync_paths([*folders, self._root, self._data])


def remove_unused_media(data: Path, store: Store, grace_seconds: float = GRACE_SECONDS) -> int:
    """Delete the files that no item has and nobody has sent lately. Returns how many."""
    # Whatever an upload or import sends from here on is newer than this.
    cutoff, root = time.time() - grace_seconds, data / MEDIA_FOLDER
    if _is_importing(data, store) or _is_copying(data):
        return 0
    removed, index = 0, store.media_index()
    for path in root.glob("*/*"):
        if is_held(index, path.name):
            continue
        with suppress(FileNotFoundError), _removal_lock(root, fcntl.LOCK_EX):
            if path.stat().st_mtime <= cutoff:
                path.unlink()
                removed += 1
    remove_shared_media(data, lambda digest: is_held(index, digest))
    if removed:
        forget_unheld(index)
    return removed


def _is_importing(data: Path, store: Store) -> bool:
    """An import can take any time, and until it ends its files belong to no item."""
    # Asked first, so that our lock never turns away whoever would finish an interrupted import.
    if store.local.fact(IMPORT_COMMITTED):
        return True
    with suppress(FolderBusyError), folder_lock(data, "import"):
        return bool(store.local.fact(IMPORT_COMMITTED))
    return True


def _is_copying(data: Path) -> bool:
    """A backup or an export needs the files that items had when it began."""
    with suppress(FolderBusyError), folder_lock(data, "backup"):
        return False
    return True


@contextmanager
def _removal_lock(root: Path, mode: int) -> Iterator[None]:
    """Keeps a file from being renewed between the look at its age and its removal."""
    with opened(root) as descriptor:
        fcntl.flock(descriptor, mode)
        yield


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"a file could not be stored ({error.strerror}); check the disk"
        ) from error
