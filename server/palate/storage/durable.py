"""Files that outlast a power cut."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from stat import S_IMODE

_MOST_SINGLE_SYNCS = 32
_syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)


def replace_file(path: Path, content: bytes) -> None:
    """Readers, and a restart after a power cut, see the old content or the new."""
    path = path.resolve()
    unfinished = path.with_name(f"{path.name}.tmp")
    with unfinished.open("wb") as file:
        if path.exists():
            os.fchmod(file.fileno(), S_IMODE(path.stat().st_mode))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    sync_paths([path.parent])


def sync_paths(paths: Sequence[Path]) -> None:
    """Make files and folders of one disk durable."""
    if _syncfs and len(paths) > _MOST_SINGLE_SYNCS:
        with opened(paths[0]) as descriptor:
            if _syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return
    for path in paths:
        with opened(path) as descriptor:
            os.fsync(descriptor)


@contextmanager
def opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
