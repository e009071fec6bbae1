"""Served pages: one append-only file for each worker and hour, so that no feed waits for a lock."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import msgpack

from palate.records import DAY, HOUR, ServedPage

_FOLDER = "served"
_SUFFIX = ".v1"
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(ServedPage).decode
_log = logging.getLogger(__name__)


class ServedLog:
    def __init__(self, data: Path) -> None:
        self._folder = data / _FOLDER
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = threading.Lock()
        self._file = self._hour = -1
        self._failing = False

    def append(self, page: ServedPage) -> None:
        """Hand the page to the kernel. A full disk loses the record, not the feed."""
        packed = _encode(page)
        framed = len(packed).to_bytes(4, "little") + packed
        with self._lock:
            try:
                if page.time // HOUR > self._hour:
                    self._start_file(page.time // HOUR)
                if os.write(self._file, framed) < len(framed):
                    raise OSError("the disk is full")
                self._failing = False
            except OSError as error:
                if not self._failing:
                    _log.error("served pages are not being logged: %s", error)
                self._failing = True
                if self._file >= 0 and os.fstat(self._file).st_size:
                    self._hour = -1  # nothing may follow a torn record

    def close(self) -> None:
        with self._lock:
            if self._file >= 0:
                os.fsync(self._file)
                os.close(self._file)
                self._file = self._hour = -1

    def _start_file(self, hour: int) -> None:
        path = self._folder / f"{hour}-{time.time_ns()}-{os.getpid()}{_SUFFIX}"
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if self._file >= 0:
            os.close(self._file)
        self._file, self._hour = file, hour


def read_served(data: Path) -> Iterator[ServedPage]:
    """Every whole record, file by file."""
    for path in sorted((data / _FOLDER).glob(f"*{_SUFFIX}")):
        with path.open("rb") as file:
            while size := int.from_bytes(file.read(4), "little"):
                if len(packed := file.read(size)) == size:
                    yield _decode(packed)


def forget_served(data: Path, days: int, now: int) -> None:
    for path in (data / _FOLDER).glob(f"*{_SUFFIX}"):
        if (int(path.name.partition("-")[0]) + 1) * HOUR < now - days * DAY:
            path.unlink()
