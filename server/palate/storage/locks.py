"""Locks on a data folder. The kernel frees them when their holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from palate.errors import PalateError


class FolderBusyError(PalateError):
    pass


@contextmanager
def folder_lock(data: Path, command: str, wait: bool = False) -> Iterator[None]:
    """Only one `palate <command>` at a time."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data / f"{command}.lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise FolderBusyError(
                f"another `palate {command}` is using {data}; stop it or let it finish"
            ) from None
        yield
