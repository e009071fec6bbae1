"""A user's latest queries, as hashed words, from which traits are inferred."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from palate.bundle.inference import QUERY, QUERY_WORDS
from palate.records import Events
from palate.state.searches import word_keys

MAX_QUERIES = 32
_TIME_BYTES = QUERY["time"].itemsize
_SORTABLE = np.dtype([("time", QUERY["time"]), ("words", f"V{QUERY['words'].itemsize}")])


def queries_by_user(records: Iterable[Events]) -> dict[int, bytes]:
    """Packed, with repeats, in order of arrival."""
    found: dict[int, list[bytes]] = defaultdict(list)
    for events in records:
        places = np.flatnonzero(events.table["searched"])
        columns = places, events.table["user"][places], events.table["time"][places]
        for place, user, time in zip(*(column.tolist() for column in columns), strict=True):
            if words := _packed_words(events.queries[place]):
                found[user].append(time.to_bytes(_TIME_BYTES, "little", signed=True) + words)
    return {user: b"".join(entries) for user, entries in found.items()}


def with_queries(packed: bytes, more: bytes, limit: int = MAX_QUERIES) -> bytes:
    """The latest time of each query, oldest first. Repeats and order change nothing."""
    entries = sorted(np.frombuffer(packed + more, _SORTABLE).tolist())
    latest = {words: time for time, words in entries}
    kept = sorted((time, words) for words, time in latest.items())[-limit:]
    return np.array(kept, _SORTABLE).tobytes()


@lru_cache(maxsize=1 << 16)
def _packed_words(query: str) -> bytes:
    words = [key & 0xFFFFFFFF or 1 for key in word_keys(query)[:QUERY_WORDS]]
    return np.array(words + [0] * (QUERY_WORDS - len(words)), "<u4").tobytes() if words else b""
