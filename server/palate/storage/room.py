"""Free room on the disk: writes leave a reserve, and a ballast file keeps a little for the end."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from palate.errors import UnavailableError

_BALLAST_BYTES = 8 << 20
_LEAST_BYTES = 1 << 20


class DiskFullError(UnavailableError):
    pass


def free_bytes(folder: Path) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


def require_reserve(data: Path, megabytes: int) -> None:
    if (free := free_bytes(data) >> 20) < megabytes:
        raise DiskFullError(
            f"the server's disk is full: {free:,} MiB are free, and writes leave {megabytes:,} "
            "(upkeep.reserve_megabytes); make room and try again"
        )


def allocate(path: Path, size: int) -> None:
    """For a file that will be mapped: touching a hole on a full disk kills the process."""
    with path.open("ab") as file:
        if os.fstat(file.fileno()).st_size < size:
            file.truncate(size)
        if not hasattr(os, "posix_fallocate"):
            return
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise DiskFullError(f"the disk is too full for {path}; make room") from error


def fill_ballast(data: Path) -> None:
    if free_bytes(data) > 4 * _BALLAST_BYTES:
        allocate(_ballast(data), _BALLAST_BYTES)


def scrape_room(data: Path) -> None:
    """Before a small write that must work on a full disk."""
    if free_bytes(data) < _LEAST_BYTES:
        with suppress(FileNotFoundError):
            os.truncate(path := _ballast(data), max(path.stat().st_size - _LEAST_BYTES, 0))


def _ballast(data: Path) -> Path:
    return data / "live" / "ballast"
