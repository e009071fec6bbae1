"""Reads an experiment's pages, and finds the events that they caused."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate.records import (
    EVENT,
    NO_ITEM,
    Erasure,
    Events,
    Keys,
    Merge,
    Table,
    keys_of,
    pair_keys,
)
from palate.state.identities import NOBODY, Identities
from palate.storage.experiments import LOOK_BACK, Experiment
from palate.storage.latest import records_since
from palate.storage.opening import existing_store
from palate.storage.served import read_served
from palate.storage.served_records import ServedPage
from palate.training.sequels import Sequels

_BATCH = 20_000
# `asked` is the id that was randomised, and `user` is whose the page is now.
PAGE = np.dtype([(name, "<i8") for name in ("asked", "user", "time", "name", "size", "arm")])
_KEPT = [(name, EVENT[name]) for name in ("user", "item", "time", "action", "value")]
ACT = np.dtype([*_KEPT, ("page", "<i8"), ("position", "<i8")])


class Logs(NamedTuple):
    pages: Table  # PAGE
    caused: Table  # ACT, by those pages
    earlier: Table  # ACT, anywhere in LOOK_BACK, by whose they were at the start


def read_logs(data: Path, experiment: Experiment, end: int) -> Logs:
    events, changes = _read_events(data, experiment.started - LOOK_BACK, end)
    now, at_start = Identities(), Identities()
    for position, change in changes:
        now.add(position, change)
        if change.time < experiment.started:
            at_start.add(position, change)
    changed = np.array([change.user for _, change in changes], np.int64)
    owners, moved = events["user"].copy(), np.isin(events["user"], changed)
    owners[moved] = [now.owner(*row) for row in events[["user", "position"]][moved].tolist()]
    # An arm can sway who logs in, so a later merge must not change what CUPED knows of a user.
    is_earlier = (events["time"] < experiment.started) & (owners != NOBODY)
    earlier, moved = events[is_earlier], moved[is_earlier]
    rows = earlier[["user", "position"]][moved].tolist()
    earlier["user"][moved] = [at_start.owner(*row) for row in rows]
    events["user"] = owners
    events = events[owners != NOBODY]
    unnamed = _Unnamed(events[(events["page"] == 0) & (events["time"] >= experiment.started)])
    tables = [np.zeros(0, PAGE)]
    for batch in _batches(data, experiment, end):
        table = _page_table(batch)
        moved = np.isin(table["user"], changed)
        rows = table[["user", "time"]][moved].tolist()
        table["user"][moved] = [now.owner_at(*row) for row in rows]
        unnamed.claim(table, batch)
        tables.append(table[table["user"] != NOBODY])
    pages = np.concatenate(tables)
    named = _named(events[events["page"] != 0], pages)
    return Logs(pages, np.concatenate([named, unnamed.claimed()]), earlier)


def _read_events(
    data: Path, start: int, end: int
) -> tuple[Table, list[tuple[int, Merge | Erasure]]]:
    tables, changes = [], []
    waiting: list[tuple[int, Events]] = []
    size = 0
    for position, record in records_since(existing_store(data), start):
        if isinstance(record, Merge | Erasure):
            changes.append((position, record))
        elif isinstance(record, Events):
            waiting.append((position, record))
            if (size := size + len(record.packed)) > _BATCH * EVENT.itemsize:
                tables.append(_event_table(waiting, start, end))
                waiting, size = [], 0
    return np.concatenate([*tables, _event_table(waiting, start, end)]), changes[::-1]


def _event_table(records: list[tuple[int, Events]], start: int, end: int) -> Table:
    events = np.frombuffer(b"".join(record.packed for _, record in records), EVENT)
    kept = (events["time"] >= start) & (events["time"] <= end) & (events["item"] != NO_ITEM)
    if not kept.any():  # as of an imported history
        return np.zeros(0, ACT)
    table = np.zeros(len(events), ACT)
    for name, _ in _KEPT:
        table[name] = events[name]
    origins: list[str] = []
    positions: list[int] = []
    for position, record in records:
        count = len(record.packed) // EVENT.itemsize
        named = record.feed_ids or [""] * count
        if record.queries:  # what a search led to is no page's doing
            named = [page or query for page, query in zip(named, record.queries, strict=True)]
        origins += named
        positions += [position] * count
    # These hashes never leave the process, and that of "" is 0.
    table["page"], table["position"] = list(map(hash, origins)), positions
    return table[kept]


def _batches(data: Path, experiment: Experiment, end: int) -> Iterator[list[ServedPage]]:
    name, start = experiment.name, experiment.started
    pages = (p for p in read_served(data, start) if p.experiment == name and p.time <= end)
    while batch := list(islice(pages, _BATCH)):
        yield batch


def _page_table(pages: list[ServedPage]) -> Table:
    table = np.zeros(len(pages), PAGE)
    table["asked"] = table["user"] = keys_of(page.user_id for page in pages)
    table["time"], table["arm"] = [page.time for page in pages], [page.arm for page in pages]
    table["name"] = [hash(page.feed_id) for page in pages]
    table["size"] = [len(page.items) // 8 for page in pages]
    return table


def _named(events: Table, pages: Table) -> Table:
    """Those that name one of their own user's pages."""
    if not len(pages):
        return events[:0]
    keys, wanted = (
        pair_keys(pages["user"], pages["name"]),
        pair_keys(events["user"], events["page"]),
    )
    order = np.argsort(keys)
    places = order[places_in(keys[order], wanted)]
    found = keys[places] == wanted
    events = events[found]
    # A client's clock may be behind.
    events["time"] = np.maximum(events["time"], pages["time"][places[found]])
    return events


def places_in(ordered: Keys, wanted: Keys) -> Keys:
    """Where each wanted key is, if it is there at all. Searching in order spares the cache."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ordered[:-1], wanted[order])
    return places


class _Unnamed:
    """Events with no feed_id. A page claims those on its items that soon follow it."""

    def __init__(self, events: Table) -> None:
        self._events = events
        self._sequels = Sequels(pair_keys(events["user"], events["item"]), events["time"])
        self._run_edges = np.zeros(len(events) + 1, np.int64)

    def claim(self, table: Table, pages: list[ServedPage]) -> None:
        items = np.frombuffer(b"".join(page.items for page in pages), "<i8")
        users, times = (np.repeat(table[name], table["size"]) for name in ("user", "time"))
        _, starts, ends = self._sequels.runs(pair_keys(users, items), times)
        np.add.at(self._run_edges, starts, 1)
        np.add.at(self._run_edges, ends, -1)

    def claimed(self) -> Table:
        return self._events[self._sequels.order[np.cumsum(self._run_edges[:-1]) > 0]]
