"""Gives items rows, and folds upserts and deletions into them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from palate._ext.posts import AUTHOR_MASK, add_posts
from palate._ext.tables import ITEM, Tables, quantised
from palate.bundle.schema import Schema, category_bits
from palate.records import (
    NO_ITEM,
    SECOND,
    Deletions,
    Events,
    Floats,
    Item,
    Items,
    Rows,
    digest_of,
    key_of,
    keys_of,
)
from palate.state.clock import ActivityClock
from palate.state.columns import (
    DECLARED,
    FINDABLE,
    TAKEN_DOWN,
    Columns,
    copied_columns,
    grown_columns,
)
from palate.state.facts import UNDATED, facts_of

FOREVER = 2**32 - 1
FROM_FILE = 2  # the total "declared", once a file has given the catalogue
TITLE_CHARACTERS = 200
_LABELLED_CATEGORIES = 8
_encode = msgpack.Encoder().encode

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
        self.waits_for_room = False  # or else a full disk raises, and leaves it half folded

    def rows_for(self, item_ids: Sequence[str]) -> Rows:
        """The rows of distinct ids. New ones get a row that is not shown."""
        keys = keys_of(item_ids)
        rows = self.tables.find(keys)
        if len(new := np.flatnonzero(rows < 0)):
            labels = _packed_labels((item_ids[place], "", ()) for place in new.tolist())
            self._make_room(rows=len(new), label_bytes=len(labels[0]))
            first, end = self.columns.count, self.columns.count + len(new)
            rows[new] = np.arange(first, end)
            added = self.columns.items[first:end]
            added.view(np.uint8).reshape(len(new), -1)[:] = _BLANK.view(np.uint8)
            added["key"] = keys[new]
            self.columns.listings["created"][first:end] = UNDATED
            self._label(rows[new], *labels)
            self.columns.totals["rows"] = end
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
            named = np.unique(rows[rows >= 0])
            named = named[self.columns.listings["flags"][named] & DECLARED == 0]
            self.columns.totals["lead"] += np.count_nonzero(self.columns.until[named] == 0)
            self.columns.until[named] = FOREVER
        return rows

    def upsert(self, record: Items) -> tuple[Rows, dict[int, Item]]:
        """Returns the record's rows and, by row, the items that changed or that no search finds."""
        items = list({item.item_id: item for item in record.items}.values())
        rows = self.rows_for([item.item_id for item in items])
        digests = np.fromiter(map(_digest, items), np.int64)
        changed = digests != self.columns.listings["digest"][rows]
        if changed.any():
            self._describe(rows[changed], list(compress(items, changed)), record.received)
        columns = self.columns
        flags, hidden = columns.listings["flags"][rows], np.array([item.hidden for item in items])
        if record.keeps_hides:
            hidden = flags & TAKEN_DOWN != 0
        was_implied = (flags & DECLARED == 0) & (columns.until[rows] > 0)
        columns.totals["lead"] -= np.count_nonzero(was_implied) + np.count_nonzero(
            (flags & DECLARED == 0) & ~hidden
        )
        columns.listings["digest"][rows] = digests
        columns.listings["flags"][rows] = (
            flags & ~np.uint32(TAKEN_DOWN) | DECLARED | TAKEN_DOWN * hidden
        )
        columns.until[rows] = np.array([_until(item) for item in items]) * ~hidden
        if not hidden.all():
            self._declare_catalogue(record.from_file)
        unread = changed | (flags & FINDABLE == 0)
        return rows, dict(zip(rows[unread].tolist(), compress(items, unread), strict=True))

    def delete(self, record: Deletions) -> None:
        rows = self.rows_for(list(dict.fromkeys(record.item_ids)))
        self.columns.until[rows] = 0
        self.columns.listings["flags"][rows] |= DECLARED | TAKEN_DOWN

    def set_content(self, rows: Rows, vectors: Floats) -> Rows:
        """Returns the rows whose vectors changed."""
        values, scales = quantised(vectors)
        # Rounding can differ by a step with the size of the batch.
        changed = (np.abs(self.columns.items["content"][rows] - values.astype(np.int16)) > 1).any(
            axis=1
        )
        self.columns.items["content"][rows] = values
        self.columns.items["content_scale"][rows] = scales
        return rows[changed]

    def _declare_catalogue(self, from_file: bool) -> None:
        # A file replaces the catalogue that events implied. Calls add to it, and events go on
        # adding until calls have named more items than they have.
        level = FROM_FILE if from_file else int(self.columns.total("lead") < 0)
        if level > self.columns.total("declared"):
            self.columns.totals["declared"] = level
            if from_file:
                flags = self.columns.listings["flags"][: self.columns.count]
                self.columns.until[np.flatnonzero(flags & DECLARED == 0)] = 0

    def order_posts(self) -> None:
        """Chain every author's items again, exactly by time and with nothing stale."""
        columns = self.columns
        columns.authors[:], columns.totals["posts"], columns.totals["authors"] = 0, 0, 0
        self._add_posts(np.arange(columns.count, dtype=np.int32))

    def _describe(self, rows: Rows, items: list[Item], received: int) -> None:
        labels = _packed_labels(
            (i.item_id, i.title[:TITLE_CHARACTERS], i.categories) for i in items
        )
        self._make_room(label_bytes=len(labels[0]))
        self._label(rows, *labels)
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
        authors = np.array([key_of(i.author_id) if i.author_id else 0 for i in items]) & AUTHOR_MASK
        posted = rows[dated | (authors != stored["author"][rows])]
        stored["author"][rows] = authors
        facts = facts_of(zip(rows.tolist(), items, listings["created"][rows].tolist(), strict=True))
        self._make_room(facts=len(facts), posts=len(posted), authors=len(set(authors.tolist())))
        first = self.columns.total("facts")
        self.columns.facts[first : first + len(facts)].view(np.uint8)[:] = facts.view(np.uint8)
        self.columns.totals["facts"] += len(facts)
        self._add_posts(posted)

    def _add_posts(self, rows: Rows) -> None:
        rows = rows[self.columns.items["author"][rows] != 0]
        created = self.columns.listings["created"][rows]
        order = np.argsort(created, kind="stable")
        add_posts(self.tables, rows[order], created[order])

    def _label(self, rows: Rows, packed: NDArray[np.uint8], lengths: NDArray[np.int64]) -> None:
        first = self.columns.total("label_bytes")
        self.columns.labels[first : first + len(packed)] = packed
        self.columns.totals["label_bytes"] += len(packed)
        starts = first + np.cumsum(lengths.sum(axis=1)) - lengths.sum(axis=1)
        self.columns.items["label"][rows] = starts << 20 | lengths[:, 0] << 10 | lengths[:, 1]

    def _make_room(self, **more: int) -> None:
        if not self.columns.has_room(more):
            grow = grown_columns if self.waits_for_room else copied_columns
            self.columns = grow(self.columns, self._new_folder(), **more)
            self.tables = Tables(self.columns)


def _packed_labels(
    labels: Iterable[tuple[str, str, tuple[str, ...]]],
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Each id, title and first few categories, end to end, and the lengths of those three."""
    texts = []
    for item_id, title, categories in labels:
        listed = _encode(categories[:_LABELLED_CATEGORIES])
        texts += [item_id.encode(), title.encode(), len(listed).to_bytes(4, "little") + listed]
    lengths = np.fromiter(map(len, texts), np.int64).reshape(-1, 3)
    return np.frombuffer(b"".join(texts), np.uint8), lengths


def categories_of(columns: Columns, rows: Sequence[int]) -> Iterator[str]:
    """Each row's first few, end to end."""
    labels = columns.labels.data
    for label in columns.items["label"][rows].tolist():
        start = (label >> 20) + (label >> 10 & 1023) + (label & 1023) + 4
        size = int.from_bytes(labels[start - 4 : start], "little")
        yield from msgpack.decode(labels[start : start + size])


def showable(columns: Columns, rows: Rows, now: int) -> Rows:
    return rows[columns.until[rows] > now // SECOND]


def _until(item: Item) -> int:
    return FOREVER if item.expires is None else min(max(item.expires // SECOND, 0), FOREVER)


def _digest(item: Item) -> int:
    return digest_of(msgpack.encode(item, order="deterministic"))
