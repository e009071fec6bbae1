"""Gives items rows, and folds upserts and deletions into them."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np
from msgspec import msgpack

from palate._ext.tables import ITEM, Tables, quantised
from palate.bundle.schema import Schema, category_bits
from palate.records import NO_ITEM, SECOND, Deletions, Events, Floats, Item, Items, Rows, keys_of
from palate.state.clock import ActivityClock
from palate.state.columns import DECLARED, Columns, copied_columns

FOREVER = 2**32 - 1
UNDATED = -(2**62)
TITLE_CHARACTERS = 200

_BLANK = np.zeros(1, ITEM)
_BLANK["trend"] = -np.inf
for _name in ("born", "audience_age", "audience_gender", "numbers"):
    _BLANK[_name] = np.nan


class Catalogue:
    """The one writer of its columns. It moves them to a new folder when they run out of room."""

    def __init__(
        self, columns: Columns, schema: Schema, new_folder: Callable[[], Path | None] = lambda: None
    ) -> None:
        self.columns, self.tables = columns, Tables(columns)
        self._schema, self._new_folder = schema, new_folder

    def rows_for(self, item_ids: Sequence[str]) -> Rows:
        """The rows of distinct ids. New ones get a row that is not shown."""
        keys = keys_of(item_ids)
        rows = self.tables.find(keys)
        if len(new := np.flatnonzero(rows < 0)):
            self._make_room(rows=len(new))
            first, end = self.columns.count, self.columns.count + len(new)
            rows[new] = np.arange(first, end)
            self.columns.items[first:end].view(np.uint8).reshape(len(new), -1)[:] = _BLANK.view(
                np.uint8
            )
            self.columns.items["key"][first:end] = keys[new]
            self.columns.listings["created"][first:end] = UNDATED
            self.columns.totals["rows"] = end
            self._label(rows[new], [(item_ids[place], "") for place in new.tolist()])
            self.tables.enter(first, end)
        return rows

    def rows_of_events(self, events: Events) -> Rows:
        """Each event's row, or -1. Until items are declared, the events' items are shown."""
        keys = events.table["item"]
        rows = self.tables.find(keys)
        if len(unknown := keys[(rows < 0) & (keys != NO_ITEM)]):
            places = np.flatnonzero(np.isin(keys_of(events.item_ids), unknown))
            self.rows_for([events.item_ids[place] for place in places.tolist()])
            rows = self.tables.find(keys)
        if not self.columns.total("declared"):
            named = rows[rows >= 0]
            self.columns.until[named[self.columns.listings["flags"][named] & DECLARED == 0]] = (
                FOREVER
            )
        return rows

    def upsert(self, record: Items) -> tuple[Rows, dict[int, Item]]:
        """Returns the record's rows, and the items that changed, by row."""
        items = list({item.item_id: item for item in record.items}.values())
        rows = self.rows_for([item.item_id for item in items])
        digests = np.fromiter(map(_digest, items), np.int64)
        places = np.flatnonzero(digests != self.columns.listings["digest"][rows])
        changed = dict(zip(rows[places].tolist(), (items[p] for p in places.tolist()), strict=True))
        if changed:
            self._describe(rows[places], list(changed.values()), record.received)
        columns = self.columns
        columns.listings["digest"][rows] = digests
        columns.listings["flags"][rows] |= DECLARED
        columns.until[rows] = [_until(item) for item in items]
        if not all(item.hidden for item in items):
            self._declare_catalogue(record.from_file)
        return rows, changed

    def delete(self, record: Deletions) -> Rows:
        rows = self.rows_for(list(dict.fromkeys(record.item_ids)))
        self.columns.until[rows] = 0
        self.columns.listings["flags"][rows] |= DECLARED
        return rows

    def set_content(self, rows: Rows, vectors: Floats) -> None:
        values, scales = quantised(vectors)
        self.columns.items["content"][rows] = values
        self.columns.items["content_scale"][rows] = scales

    def _declare_catalogue(self, from_file: bool) -> None:
        # A file is the whole catalogue, and replaces one that events implied. A call only adds.
        level = 2 if from_file else 1
        if level > self.columns.total("declared"):
            self.columns.totals["declared"] = level
            if from_file:
                flags = self.columns.listings["flags"][: self.columns.count]
                self.columns.until[np.flatnonzero(flags & DECLARED == 0)] = 0

    def _describe(self, rows: Rows, items: list[Item], received: int) -> None:
        self._label(rows, [(item.item_id, item.title[:TITLE_CHARACTERS]) for item in items])
        stored, listings = self.columns.items, self.columns.listings
        stored["categories"][rows] = np.fromiter(map(category_bits, items), np.uint64)
        stored["tags"][rows] = [self._schema.tags(item) for item in items]
        stored["numbers"][rows] = [self._schema.numbers(item) for item in items]
        created = np.array([UNDATED if i.created is None else i.created for i in items])
        if received:
            is_new = (listings["flags"][rows] & DECLARED == 0) & np.isnan(stored["born"][rows])
            created[is_new & (created == UNDATED)] = received
        dated = (created != UNDATED) & (created != listings["created"][rows])
        listings["created"][rows[dated]] = created[dated]
        stored["born"][rows[dated]] = ActivityClock(self.columns).days(created[dated])

    def _label(self, rows: Rows, labels: list[tuple[str, str]]) -> None:
        texts = [text.encode() for label in labels for text in label]
        lengths = np.fromiter(map(len, texts), np.int64).reshape(-1, 2)
        packed = np.frombuffer(b"".join(texts), np.uint8)
        self._make_room(label_bytes=len(packed))
        first = self.columns.total("label_bytes")
        self.columns.labels[first : first + len(packed)] = packed
        self.columns.totals["label_bytes"] += len(packed)
        starts = first + np.cumsum(lengths.sum(axis=1)) - lengths.sum(axis=1)
        self.columns.items["label"][rows] = starts << 20 | lengths[:, 0] << 10 | lengths[:, 1]

    def _make_room(self, rows: int = 0, label_bytes: int = 0) -> None:
        columns = self.columns
        spare_bytes = len(columns.labels) - columns.total("label_bytes")
        if columns.count + rows > len(columns.items) or label_bytes > spare_bytes:
            self.columns = copied_columns(columns, self._new_folder(), rows, label_bytes)
            self.tables = Tables(self.columns)


def showable(columns: Columns, rows: Rows, now: int) -> Rows:
    return rows[columns.until[rows] > now // SECOND]


def _until(item: Item) -> int:
    if item.hidden:
        return 0
    return FOREVER if item.expires is None else min(max(item.expires // SECOND, 0), FOREVER)


def _digest(item: Item) -> int:
    packed = msgpack.encode(item, order="deterministic")
    return int.from_bytes(blake2b(packed, digest_size=8).digest(), "little", signed=True)
