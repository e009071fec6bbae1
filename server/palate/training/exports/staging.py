"""Everything in the store as JSON lines with known types, for DuckDB to sort out on the disk."""

from collections.abc import Iterable, Sequence
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from msgspec import defstruct, json

from palate._ext.tables import BLOCKS, FOLLOWS, FRIENDS, MUTES
from palate.config import SOURCES
from palate.records import (
    Deletions,
    Events,
    Items,
    Media,
    Record,
    Reviews,
    Teasers,
    Triples,
    Users,
    code_of,
    key_of,
    pair_keys,
)
from palate.state.erasing import Eraser
from palate.state.identities import NOBODY
from palate.state.profiles import decode_declared
from palate.state.relations import LINKED
from palate.storage.media import media_path
from palate.storage.served_records import ServedPage
from palate.storage.store import Profile

_ATTRIBUTES = "attributes MAP(VARCHAR,VARCHAR)"
# Every row also has `n`, which rises in the order of the log. A name without a type is text.
_TABLES = {
    "names": "key BIGINT, name",
    "erased": "key BIGINT",
    "changes": "item_id, deleted BOOL, hidden BOOL, created BIGINT, received BIGINT, "
    "version BIGINT",
    "versions": "version BIGINT, item_id, title, text, categories VARCHAR[], author_id, "
    f"expires BIGINT, vector FLOAT[], image, video, {_ATTRIBUTES}",
    "events": "user_id, merged_into BIGINT, item_id, time BIGINT, action, value FLOAT, "
    "rating FLOAT, event_id, query, feed_id, teaser_id",
    "triples": "head, relation, tail",
    "reviews": "user_key BIGINT, item_key BIGINT, time BIGINT, rating FLOAT, text",
    "teasers": "item_id, texts VARCHAR[]",
    "users": f"user_key BIGINT, user_id, age INTEGER, gender, {_ATTRIBUTES}",
    "relations": "user_key BIGINT, author_key BIGINT, kind, since BIGINT",
    "slots": "feed_id, time BIGINT, user_id, merged_into BIGINT, feed, bundle, experiment, "
    "arm INTEGER, slot INTEGER, item_key BIGINT, source, propensity FLOAT",
}
_COLUMNS = {
    table: {
        name: kind or "VARCHAR"
        for name, _, kind in (column.partition(" ") for column in f"n BIGINT, {listed}".split(", "))
    }
    for table, listed in _TABLES.items()
}
_ROWS = {
    table: defstruct(table, [(name, Any, None) for name in columns], omit_defaults=True, gc=False)
    for table, columns in _COLUMNS.items()
}
_KINDS = {"follow": FOLLOWS, "friend": FRIENDS, "block": BLOCKS, "mute": MUTES}
_ROWS_AT_ONCE = 256
_encode_lines = json.Encoder().encode_lines


class Staging:
    def __init__(self, scratch: Path, eraser: Eraser) -> None:
        self._eraser, self._numbers, self._versions = eraser, count(), count()
        self._longest = 1 << 20  # no line is longer
        self._files = {table: (scratch / f"{table}.jsonl").open("wb") for table in _TABLES}
        self._add("erased", ((entry.user,) for entry in eraser.entries if not entry.into))

    def add_record(self, position: int, record: Record) -> None:
        if isinstance(record, Events):
            self._add_events(position, record)
        elif isinstance(record, Items):
            self._add_items(record)
        elif isinstance(record, Deletions):
            self._add_names(record.item_ids)
            self._add("changes", ((i, True, True, None, 0, None) for i in record.item_ids))
        elif isinstance(record, Users):
            self._add_names(user.user_id for user in record.users)
        elif isinstance(record, Triples):
            if record.replaces:
                self._files["triples"].seek(0)
                self._files["triples"].truncate()
            self._add("triples", record.triples)
        elif isinstance(record, Reviews):
            owner = self._eraser.identities.owner
            rows = [
                (owner(r.user, position), r.item, r.time, r.rating, r.text) for r in record.reviews
            ]
            self._add("reviews", rows)
        elif isinstance(record, Teasers):
            self._add("teasers", ((entry.item_id, entry.texts) for entry in record.items))

    def add_profile(self, user: int, profile: Profile) -> None:
        """Merges and erasures are already in it."""
        if profile.declared:
            own = decode_declared(profile.declared)
            self._add("users", [(user, own.user_id, own.age, own.gender, own.attributes)])
        links = np.frombuffer(profile.relations, LINKED).tolist()
        rows = [
            (user, other, kind, since or None)
            for other, flags, since in links
            for kind, flag in _KINDS.items()
            if flags & flag
        ]
        self._add("relations", rows)

    def add_page(self, page: ServedPage) -> None:
        if page.user_id and self._eraser.is_erased(page):
            return
        owner = self._eraser.identities.owner_at(user := key_of(page.user_id), page.time)
        merged_into = NOBODY if owner == user else owner
        head = page.feed_id, page.time, page.user_id, merged_into, page.feed, page.bundle
        arm = (page.experiment, page.arm) if page.experiment else (None, None)
        slots = zip(
            count(page.slot),
            np.frombuffer(page.items, "<i8").tolist(),
            (SOURCES[source] for source in page.sources),
            np.frombuffer(page.propensities, "<f4").tolist(),
        )
        self._add("slots", ((*head, *arm, *slot) for slot in slots))

    def open_in(self, sql: DuckDBPyConnection) -> None:
        """As tables whose names start with `staged_`."""
        for table, file in self._files.items():
            file.close()
            sql.execute(
                f"CREATE TABLE staged_{table} AS FROM read_json(?, format = 'newline_delimited', "
                "columns = ?, hive_partitioning = false, maximum_object_size = ?)",
                [file.name, _COLUMNS[table], self._longest],
            )
            Path(file.name).unlink()

    def _add(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        rows = iter(rows)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            lines = list(map(_ROWS[table], self._numbers, *zip(*some, strict=True)))
            self._longest = max(self._longest, self._files[table].write(_encode_lines(lines)))

    def _add_names(self, names: Iterable[str]) -> dict[int, str]:
        named = {key_of(name): name for name in names if name}
        self._add("names", named.items())
        return named

    def _add_items(self, record: Items) -> None:
        items = {item.item_id: item for item in record.items}.values()
        self._add_names(name for item in items for name in (item.item_id, item.author_id))
        changes, versions = [], []
        for item, version in zip(items, self._versions, strict=False):
            hidden = None if record.keeps_hides else item.hidden
            change = item.item_id, False, hidden, item.created, record.received, version
            vector = np.frombuffer(item.vector, "<f4").tolist() or None
            words = item.item_id, item.title, item.text, item.categories, item.author_id
            rest = item.expires, vector, _path(item.image), _path(item.video), item.attributes
            changes.append(change)
            versions.append((version, *words, *rest))
        self._add("changes", changes)
        self._add("versions", versions)

    def _add_events(self, position: int, record: Events) -> None:
        table, names = record.table, self._add_names((*record.user_ids, *record.item_ids))
        actions = {code_of(action): action for action in record.actions}
        owners = self._eraser.identities.owners(table["user"], position)
        # The log has only a key of each event's id, and 0 if it had none.
        keys = np.where(table["key"], table["key"], (position << 20) + np.arange(len(table)))
        columns: list[Iterable[Any]] = [
            map(names.get, table["user"].tolist()),
            np.where(owners == table["user"], NOBODY, owners).tolist(),
            map(names.get, table["item"].tolist()),
            table["time"].tolist(),
            map(actions.get, table["action"].tolist()),
            table["value"].tolist(),
            table["rating"].tolist(),
            pair_keys(table["user"], keys).astype(">i8").tobytes().hex(" ", 8).split(),
        ]
        for texts in (record.queries, record.feed_ids, record.teaser_ids):
            columns.append([text or None for text in texts] or repeat(None))
        self._add("events", zip(*columns, strict=False))


def _path(media: Media | None) -> str | None:
    return media_path(Path(), media.digest).as_posix() if media and media.digest else None
