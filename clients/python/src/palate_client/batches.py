"""Splits a write that is too large for one request."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Entry = TypeVar("Entry")

MAX_ENTRIES = 10_000
MAX_REQUEST_BYTES = 64 << 20
_FRAMING_BYTES = 6  # the most that an entry's tag and length take


def split(entries: Iterable[Entry], size_of: Callable[[Entry], int]) -> Iterator[list[Entry]]:
    """As few batches as the server's limits allow, since only one batch is all or nothing."""
    batch: list[Entry] = []
    total = 0
    for entry in entries:
        size = size_of(entry) + _FRAMING_BYTES
        if batch and (len(batch) == MAX_ENTRIES or total + size > MAX_REQUEST_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(entry)
        total += size
    if batch:
        yield batch
