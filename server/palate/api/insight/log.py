"""The log from its end, for an aide."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from palate.records import Record
from palate.storage.opening import open_store
from palate.storage.store import Store

_LONGEST_SPAN = 4096
_MOST_RUNS = 4  # a store bounds a run's bytes

shared_store = cache(open_store)


def latest_records(store: Store) -> Iterator[tuple[int, Record]]:
    """With their positions. It reads few at a time where they are large, as an import's are."""
    end, span = store.last_position(), 2
    while end > 0:
        start = max(end - span, 0)
        runs = list(islice(store.runs(start, end), _MOST_RUNS + 1))
        if len(runs) > _MOST_RUNS:
            span = max(span // 8, 1)
            continue
        for _, run in reversed(runs):
            yield from reversed(run)
        end, span = start, min(2 * span, _LONGEST_SPAN) if 2 * len(runs) <= _MOST_RUNS else span
