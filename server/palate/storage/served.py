"""Served pages: append-only files for each worker and period, so that no feed waits for another."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, msgpack

from palate.config import cluster_of
from palate.records import DAY, HOUR, SECOND
from palate.storage.experiments import all_experiments
from palate.storage.served_files import (
    FOLDER,
    PAGES,
    SAMPLES,
    SHARED_PERIOD,
    ServedFile,
    served_at,
    served_in,
)
from palate.storage.served_records import Sample, ServedPage

Found = TypeVar("Found")
# A sample is logged for a burst of pages, and then for one page at this interval.
_SAMPLE_BURST = 2000
_SAMPLE_INTERVAL = 10 * SECOND
_LARGEST_SAMPLE = 50
_encode = msgpack.Encoder().encode
_decode_page = msgpack.Decoder(ServedPage).decode
_decode_sample = msgpack.Decoder(Sample).decode
_log = logging.getLogger(__name__)


class _PeriodicFile:
    """Records, each after its length in four bytes."""

    def __init__(self, folder: Path, suffix: str, first_record: bytes, period: int) -> None:
        self._folder, self._suffix, self._first_record = folder, suffix, first_record
        self._period, self._lock = period, threading.Lock()
        self._file = self._number = -1
        self._failing, self._started = False, 0

    def append(self, record: bytes, now: int) -> None:
        """Hand a record to the kernel. A full disk loses the record, not the feed."""
        with self._lock:
            try:
                if now // self._period > self._number:
                    self._start(now)
                self._write(record)
                self._failing = False
            except OSError as error:
                if not self._failing:
                    _log.error("served pages are not being logged: %s", error)
                self._failing, self._number = True, -1  # nothing may follow a torn record

    def close(self) -> None:
        with self._lock:
            if self._file >= 0:
                os.fsync(self._file)
                os.close(self._file)
                self._file = self._number = -1

    def _write(self, record: bytes) -> None:
        if os.write(self._file, len(record).to_bytes(4, "little") + record) < 4 + len(record):
            raise OSError("the disk is full")

    def _start(self, now: int) -> None:
        # On a full disk, the empty file of the last try serves again.
        is_current = self._file >= 0 and self._started // self._period == now // self._period
        if not is_current or os.fstat(self._file).st_size:
            path = self._folder / f"{now // HOUR}-{now}-{os.urandom(8).hex()}{self._suffix}"
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if self._file >= 0:
                os.close(self._file)
            self._file, self._started = file, now
        self._write(self._first_record)
        self._number = now // self._period


class ServedLog:
    """Each file starts with the names that its records' numbers stand for."""

    def __init__(self, data: Path, sources: Sequence[str], features: Sequence[str]) -> None:
        folder = data / FOLDER
        period = SHARED_PERIOD if cluster_of(data).shared else HOUR
        folder.mkdir(mode=0o700, exist_ok=True)
        self._pages = _PeriodicFile(folder, PAGES, _encode(sources), period)
        self._samples = _PeriodicFile(folder, SAMPLES, _encode(features), period)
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


def read_served(data: Path, since: int = 0) -> Iterator[ServedPage]:
    for file in served_in(data, PAGES):
        yield from _pages(file, since)


def read_latest(data: Path, since: int = 0) -> Iterator[ServedPage]:
    """The latest file first."""
    for file in reversed(served_in(data, PAGES)):
        yield from _pages(file, since)


def read_samples(data: Path) -> Iterator[tuple[Sample, list[str]]]:
    """Each with the names of its features, the latest file first."""
    for file in reversed(served_in(data, SAMPLES)):
        names: list[str] = []
        for place, record in file.records():
            if place:
                yield _decode_sample(record), names
            else:
                names = msgpack.decode(record)


def find_page(data: Path, feed_id: str, time: int) -> ServedPage | None:
    for file in served_at(data, PAGES, time):
        if page := _found(file, feed_id, _decode_page, 1):
            return page
    return None


def find_sample(data: Path, feed_id: str, time: int) -> tuple[Sample, list[str]] | None:
    for file in served_at(data, SAMPLES, time):
        if sample := _found(file, feed_id, _decode_sample, 2):
            return sample, msgpack.decode(next(file.records())[1])
    return None


def erase_served(data: Path, is_erased: Callable[[ServedPage], bool]) -> None:
    """Zero records where they lie."""
    for file in served_in(data, (PAGES, SAMPLES)):
        is_page = file.name.endswith(PAGES)
        erased = [
            (place, len(record))
            for place, record in file.records()
            if place and is_erased(_decode_page(record) if is_page else _decode_sample(record).page)
        ]
        if erased:
            with file.editing() as content:
                for place, size in erased:
                    content.seek(place + 4)
                    content.write(bytes(size))


def forget_served(data: Path, days: int, now: int) -> None:
    """An experiment keeps its pages, from which its report knows who is in which arm."""
    before = now - days * DAY
    starts = [one.started for one in all_experiments(data) if one.keeps_pages(now)]
    pages_before = min([before, *starts])
    for file in served_in(data, (PAGES, SAMPLES)):
        if (file.hour + 1) * HOUR < (pages_before if file.name.endswith(PAGES) else before):
            file.remove()


def _pages(file: ServedFile, since: int) -> Iterator[ServedPage]:
    records = file.records() if file.hour >= since // HOUR else ()
    pages = (_decode_page(record) for place, record in records if place)
    return (page for page in pages if page.time >= since)


def _found(
    file: ServedFile, feed_id: str, decode: Callable[[bytes], Found], depth: int
) -> Found | None:
    """The id opens a record, after one byte for each list that it is in."""
    record = file.record_with(_encode(feed_id), depth)
    with suppress(DecodeError):
        return decode(record) if record else None
    return None
