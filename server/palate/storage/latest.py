"""The log from its end."""

from collections.abc import Iterator
from itertools import islice

from palate.records import HOUR, Record
from palate.storage.store import Store

_MOST_RUNS = 4  # a store bounds a run's bytes
_DISORDER = HOUR // 6  # between the times and the order of the log's records


def latest_records(store: Store, after: int = 0) -> Iterator[tuple[int, Record]]:
    """With their positions. It reads few at a time where they are large, as an import's are."""
    end, span = store.last_position(), 2
    while end > after:
        start = max(end - span, after)
        runs = list(islice(store.runs(start, end), _MOST_RUNS + 1))
        if len(runs) > _MOST_RUNS:
            span = max(span // 8, 1)
            continue
        for _, run in reversed(runs):
            yield from reversed(run)
        # Until it covers a run, since a cluster decodes a whole segment for any part of one.
        end, span = start, 2 * span if len(runs) == 1 else span


def records_since(store: Store, time: int, after: int = 0) -> Iterator[tuple[int, Record]]:
    """The latest first, back to a call from before the time. Imports have no time."""
    for position, record in latest_records(store, after):
        if 0 < getattr(record, "received", 0) < time - _DISORDER:
            return
        yield position, record
