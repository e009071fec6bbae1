"""The log from its end, for an aide."""

from collections.abc import Iterator
from functools import cache

from palate.records import Record
from palate.storage.opening import open_store
from palate.storage.store import Store

_LONGEST_SPAN = 4096

shared_store = cache(open_store)


def latest_records(store: Store) -> Iterator[tuple[int, Record]]:
    """With their positions. It reads few at a time where they are an import's, which are large."""
    end, span = store.last_position(), 2
    while end > 0:
        start = max(end - span, 0)
        records = list(store.records(end, start))
        yield from reversed(records)
        from_calls = all(getattr(record, "received", True) for _, record in records)
        end, span = start, min(2 * span, _LONGEST_SPAN) if from_calls else 8
