"""Served pages: append-only files for each worker and hour, so that no feed waits for another."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, msgpack

from palate.config import FeedSettings
from palate.filtering import Filter
from palate.records import DAY, HOUR, SECOND, ServedPage

_FOLDER = "served"
_PAGES, _SAMPLES = ".pages1", ".samples1"
# A sample is logged for a burst of pages, and then for one page at this interval.
_SAMPLE_BURST = 2000
_SAMPLE_INTERVAL = 10 * SECOND
_LARGEST_SAMPLE = 50


class Choice(Struct, array_like=True):
    """The candidates that a page was picked from."""

    keys: bytes
    scores: bytes  # float32, after dislikes and boosts
    pinned: int  # so many at the start
    searched: tuple[int, int]  # the span that came from the search source


class Trace(Struct):
    """What it takes to ask for a page again, and to work out how likely any other was."""

    feed: FeedSettings
    size: int
    filter: Filter | None
    earlier: bytes  # keys, as are the next two
    blocked: bytes  # by the request and by its scroll
    held: bytes
    choice: Choice


class Sample(Struct, array_like=True):
    page: ServedPage
    features: bytes  # a float32 row for each slot
    trace: Trace | None = None


_encode = msgpack.Encoder().encode
_decode_page = msgpack.Decoder(ServedPage).decode
_decode_sample = msgpack.Decoder(Sample).decode
_log = logging.getLogger(__name__)


class _HourlyFile:
    """Records, each after its length in four bytes."""

    def __init__(self, folder: Path, suffix: str, first_record: bytes) -> None:
        self._folder, self._suffix, self._first_record = folder, suffix, first_record
        self._lock = threading.Lock()
        self._file = self._hour = -1
        self._failing = False

    def append(self, record: bytes, now: int) -> None:
        """Hand a record to the kernel. A full disk loses the record, not the feed."""
        with self._lock:
            try:
                if now // HOUR > self._hour:
                    self._start(now // HOUR)
                self._write(record)
                self._failing = False
            except OSError as error:
                if not self._failing:
                    _log.error("served pages are not being logged: %s", error)
                self._failing, self._hour = True, -1  # nothing may follow a torn record

    def close(self) -> None:
        with self._lock:
            if self._file >= 0:
                os.fsync(self._file)
                os.close(self._file)
                self._file = self._hour = -1

    def _write(self, record: bytes) -> None:
        if os.write(self._file, len(record).to_bytes(4, "little") + record) < 4 + len(record):
            raise OSError("the disk is full")

    def _start(self, hour: int) -> None:
        if self._file < 0 or os.fstat(self._file).st_size:
            path = self._folder / f"{hour}-{time.time_ns()}-{os.getpid()}{self._suffix}"
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if self._file >= 0:
                os.close(self._file)
            self._file = file
        self._write(self._first_record)
        self._hour = hour


class ServedLog:
    """Each file starts with the names that its records' numbers stand for."""

    def __init__(self, data: Path, sources: Sequence[str], features: Sequence[str]) -> None:
        folder = data / _FOLDER
        folder.mkdir(mode=0o700, exist_ok=True)
        self._pages = _HourlyFile(folder, _PAGES, _encode(sources))
        self._samples = _HourlyFile(folder, _SAMPLES, _encode(features))
        self._sample_due = 0

    def wants_sample(self, now: int, user: int, size: int) -> bool:
        if now < self._sample_due or not user or size > _LARGEST_SAMPLE:
            return False
        earliest = now - _SAMPLE_BURST * _SAMPLE_INTERVAL
        self._sample_due = max(self._sample_due, earliest) + _SAMPLE_INTERVAL
        return True

    def append(self, page: ServedPage) -> None:
        self._pages.append(_encode(page), page.time)

    def append_sample(self, sample: Sample) -> None:
        self._samples.append(_encode(sample), sample.page.time)

    def close(self) -> None:
        self._pages.close()
        self._samples.close()


def read_served(data: Path) -> Iterator[ServedPage]:
    for path in _files(data, _PAGES):
        yield from _pages(path)


def read_latest(data: Path) -> Iterator[ServedPage]:
    """The latest file first."""
    for path in reversed(_files(data, _PAGES)):
        yield from _pages(path)


def read_samples(data: Path) -> Iterator[tuple[Sample, list[str]]]:
    """Each with the names of its features, the latest file first."""
    for path in reversed(_files(data, _SAMPLES)):
        names: list[str] = []
        for place, record in _records(path):
            if place:
                yield _decode_sample(record), names
            else:
                names = msgpack.decode(record)


def erase_served(data: Path, is_erased: Callable[[ServedPage], bool]) -> None:
    """Zero records where they lie, which is safe while workers append."""
    for path in (*_files(data, _PAGES), *_files(data, _SAMPLES)):
        decode = (
            _decode_page if path.suffix == _PAGES else lambda record: _decode_sample(record).page
        )
        with path.open("r+b") as file:
            for place, record in _records(path):
                if place and is_erased(decode(record)):
                    os.pwrite(file.fileno(), bytes(len(record)), place + 4)
            os.fsync(file.fileno())


def forget_served(data: Path, days: int, now: int) -> None:
    for path in (*_files(data, _PAGES), *_files(data, _SAMPLES)):
        if (int(path.name.partition("-")[0]) + 1) * HOUR < now - days * DAY:
            path.unlink()


def _files(data: Path, suffix: str) -> list[Path]:
    return sorted((data / _FOLDER).glob(f"*{suffix}"))


def _pages(path: Path) -> Iterator[ServedPage]:
    return (_decode_page(record) for place, record in _records(path) if place)


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Whole records that have not been erased, with their places."""
    place = 0
    with suppress(FileNotFoundError), path.open("rb") as file:
        while size := int.from_bytes(file.read(4), "little"):
            if len(record := file.read(size)) == size and record[0]:
                yield place, record
            place += 4 + size
