"""Errands that find users and items to pick."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from palate.api.insight.items import live_catalogue, shared_store, summaries
from palate.records import Events, Rows, key_of, keys_of
from palate.state.columns import Columns
from palate.state.profiles import ENTRY
from palate.storage.latest import latest_records
from palate.v1 import insight_pb2 as api

_FOUND = 20
_MOST_RECORDS, _MOST_EVENTS = 20_000, 1_000_000
_ROWS_AT_ONCE = 4096
_STRETCH, _LONGEST_LABEL = 1 << 14, 2048  # bytes


def active_users(data: Path, query: str) -> bytes:
    """The log keeps an erased or merged id for a while, but that has no history."""
    store, wanted, events = shared_store(data), query.casefold(), 0
    response, tried = api.ListActiveUsersResponse(), set[str]()

    def consider(user_id: str) -> None:
        if user_id not in tried and len(response.users) < _FOUND:
            tried.add(user_id)
            if len(history := np.frombuffer(store.profile(key_of(user_id)).history, ENTRY)):
                user = response.users.add(user_id=user_id, history_length=len(history))
                user.last_event_time.FromMicroseconds(int(history["time"][-1]))

    consider(query)
    for _, record in islice(latest_records(store), _MOST_RECORDS):
        if isinstance(record, Events):
            named = {key_of(name): name for name in record.user_ids if wanted in name.casefold()}
            for user in record.table["user"][np.argsort(-record.table["time"])].tolist():
                if user in named:
                    consider(named.pop(user))
            events += len(record.table)
        if len(response.users) == _FOUND or events > _MOST_EVENTS:
            break
    return response.SerializeToString()


def matching_items(data: Path, query: str) -> bytes:
    columns, tables = live_catalogue(data)
    words = query.casefold().split()
    found = [row for row in tables.find(keys_of([query])).tolist() if row >= 0]
    for rows in _rows_near(columns, words):
        labels = map("{} {}".format, tables.labels(rows), tables.labels(rows, True))
        matches = list(zip(rows.tolist(), map(str.casefold, labels), strict=True))
        for word in words:
            matches = [match for match in matches if word in match[1]]
        found += [row for row, _ in matches[: _FOUND + 1]]
        if len(found) > _FOUND:
            break
    items = summaries(columns, tables, list(dict.fromkeys(found))[:_FOUND])
    return api.SearchItemsResponse(items=items).SerializeToString()


def _rows_near(columns: Columns, words: list[str]) -> Iterator[Rows]:
    """In order, those whose label lies in a stretch of all labels that has every word."""

    @cache
    def has_words(start: int) -> bool:
        text = str(columns.labels[start : start + _STRETCH + _LONGEST_LABEL].data, errors="ignore")
        return all(map(text.casefold().__contains__, words))

    labels = columns.items["label"][: columns.count]
    for first in range(0, len(labels), _ROWS_AT_ONCE):
        # Where a label starts: see Tables.labels.
        starts = (labels[first : first + _ROWS_AT_ONCE] >> 20) // _STRETCH * _STRETCH
        if hits := list(filter(has_words, np.unique(starts).tolist())):
            yield (first + np.flatnonzero(np.isin(starts, hits))).astype(np.int32)
