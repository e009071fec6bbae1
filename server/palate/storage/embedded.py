"""The log and the profiles in one SQLite file, so that a write changes both or neither."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import json

from palate._ext.events import first_keyed
from palate.config import STORE_FILE
from palate.errors import InputError
from palate.records import Events, Record, decode_if_events, decode_record, encode_record
from palate.storage import marks, staging
from palate.storage.locks import folder_lock
from palate.storage.sqlite import Database
from palate.storage.store import (
    NO_PROFILE,
    Change,
    Fold,
    Profile,
    Receipt,
    Store,
    dropped_keys,
    without_repeats,
)

_BLOBS = ", ".join(f"{name} BLOB NOT NULL" for name in Profile._fields[1:])
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS log (position INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS event_keys (
    user INTEGER, key INTEGER, PRIMARY KEY (user, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS profiles (
    user INTEGER PRIMARY KEY, tastes_stamp INTEGER NOT NULL, {_BLOBS}
);
{staging.SCHEMA}{marks.SCHEMA}
"""
_CLAIM_ROWS = 256
_RUN_BYTES = 256 << 10  # a process keeps the memory that its longest run took
_STAMPS_AT_ONCE = 512
_PROFILE_COLUMNS = ", ".join(Profile._fields)
_READ_PROFILE = f"SELECT {_PROFILE_COLUMNS} FROM profiles WHERE user = ?"
_READ_PROFILES = (
    f"SELECT user, {_PROFILE_COLUMNS} FROM json_each(?) CROSS JOIN profiles ON user = value"
)
_PLACES = ", ".join(f"?{place + 2}" for place in range(len(Profile._fields)))
_PUT_PROFILE = (
    f"INSERT INTO profiles (user, {_PROFILE_COLUMNS}) VALUES (?1, {_PLACES}) "
    f"ON CONFLICT DO UPDATE SET ({_PROFILE_COLUMNS}) = ({_PLACES})"
)


@cache
def _claiming(count: int) -> str:
    values = ", ".join(["(?, ?)"] * count)
    return f"INSERT OR IGNORE INTO event_keys VALUES {values} RETURNING user, key"


class EmbeddedStore(Database, Store):
    def __init__(self, data: Path, durable: bool = True) -> None:
        super().__init__(data / STORE_FILE, _SCHEMA, durable)
        self._data, self.local = data, self

    def write(self, record: Record, fold: Fold) -> Receipt:
        with self.transaction():
            return self._write(None, record, fold)

    def _write(self, position: int | None, record: Record, fold: Fold) -> Receipt:
        repeats: list[int] = []
        if isinstance(record, Events):
            rows, pairs, repeats = first_keyed(record.packed)
            repeats += (rows[place] for place in self._claim(pairs))
            if not (fresh := without_repeats(record, repeats)):
                return Receipt(self.last_position(), len(repeats))
            record = fresh
        self.sql.execute("INSERT INTO log VALUES (?, ?)", (position, encode_record(record)))
        position = self.sql.last_insert_rowid()
        fold(self, position, record)
        marks.note(self, record)
        return Receipt(position, len(repeats))

    def last_position(self) -> int:
        return self.sql.execute("SELECT seq FROM sqlite_sequence WHERE name = 'log'").get or 0

    def runs(self, after: int, end: int) -> Iterator[tuple[int, list[tuple[int, Record]]]]:
        for reached, run in self._packed_runs(after, end):
            yield reached, [(position, decode_record(packed)) for position, packed in run]

    def event_runs(self, after: int, end: int) -> Iterator[tuple[int, list[Events]]]:
        for reached, run in self._packed_runs(after, end):
            yield reached, [events for _, packed in run if (events := decode_if_events(packed))]

    def _packed_runs(self, after: int, end: int) -> Iterator[tuple[int, list[tuple[int, bytes]]]]:
        # Short reads keep the WAL small.
        while after < end:
            run, size = [], 0
            cursor: Any = self.sql.execute(
                "SELECT position, record FROM log WHERE position > ? AND position <= ?",
                (after, end),
            )
            after = end
            for position, packed in cursor:
                run.append((position, packed))
                if (size := size + len(packed)) > _RUN_BYTES:
                    after = position
                    break
            cursor.close()
            yield after, run

    def rewrite(self, end: int, change: Change) -> None:
        self.sql.pragma("secure_delete", True)
        for _, run in self.runs(0, end):
            changes = [(position, old, change(position, old)) for position, old in run]
            changes = [(position, old, new) for position, old, new in changes if new is not old]
            while changes:
                with self.transaction():  # short, as live writers wait for it
                    size = 0
                    while changes and size < 1 << 20:
                        size += self._replace(*changes.pop())

    def _replace(self, position: int, old: Record, new: Record | None) -> int:
        """Returns about how many bytes of work it was."""
        keys = dropped_keys(old, new) if isinstance(old, Events) else []
        self.sql.executemany("DELETE FROM event_keys WHERE user = ? AND key = ?", keys)
        packed = b"" if new is None else encode_record(new)
        if packed:
            self.sql.execute("UPDATE log SET record = ? WHERE position = ?", (packed, position))
        else:
            self.sql.execute("DELETE FROM log WHERE position = ?", (position,))
        return 4096 + len(packed) + 256 * len(keys)

    def load(self, records: Iterable[tuple[int, Record]], end: int, fold: Fold) -> None:
        if self.last_position():
            raise InputError(f"{self._data} already holds data")
        with self.transaction():
            for position, record in records:
                self._write(position, record, fold)
            self.sql.execute("DELETE FROM sqlite_sequence WHERE name = 'log'")
            self.sql.execute("INSERT INTO sqlite_sequence VALUES ('log', ?)", (end,))

    def _claim(self, pairs: list[int]) -> list[int]:
        """Remember distinct (user, key) pairs, given end to end. Returns the known ones' places."""
        known: list[int] = []
        first = 0
        while left := len(pairs) // 2 - first:
            # Many rows a statement halve the cost; powers of two keep the statements few.
            count = min(_CLAIM_ROWS, 1 << left.bit_length() - 1)
            run = pairs[2 * first : 2 * (first + count)]
            inserted = self.sql.execute(_claiming(count), run).fetchall()
            if len(inserted) < count:
                new, asked = set(inserted), zip(run[::2], run[1::2], strict=True)
                known += (place for place, pair in enumerate(asked, first) if pair not in new)
            first += count
        return known

    def profile(self, user: int) -> Profile:
        row = self.sql.execute(_READ_PROFILE, (user,)).get
        return Profile(*row) if row else NO_PROFILE

    def profiles(self, users: Sequence[int]) -> dict[int, Profile]:
        rows: Any = self.sql.execute(
            _READ_PROFILES,
            (json.encode(users).decode(),),
        )
        return {row[0]: Profile._make(row[1:]) for row in rows}

    def put_profiles(self, profiles: Iterable[tuple[int, Profile]]) -> None:
        self.sql.executemany(_PUT_PROFILE, [(user, *profile) for user, profile in profiles])

    def delete_profile(self, user: int) -> None:
        self.sql.execute("DELETE FROM profiles WHERE user = ?", (user,))

    def put_tastes(self, profiles: Mapping[int, Profile]) -> None:
        with self.transaction():
            self.sql.executemany(
                "UPDATE profiles SET (tastes_stamp, tastes, learned, inferred) = (?, ?, ?, ?) "
                "WHERE (user, history, searches, queries, reviews) = (?, ?, ?, ?, ?)",
                [(*made.stamped, user, *made.origins) for user, made in profiles.items()],
            )

    def stamps(self) -> Iterator[tuple[int, int]]:
        first = -(2**63)
        query = "SELECT user, tastes_stamp FROM profiles WHERE user >= ? LIMIT ?"
        while first < 2**63:
            page: Any = self.sql.execute(query, (first, _STAMPS_AT_ONCE)).fetchall()
            yield from page
            first = page[-1][0] + 1 if page else 2**63

    def media_index(self) -> Database:
        return self

    def exclusively(self, command: str, wait: bool = False) -> AbstractContextManager[None]:
        return folder_lock(self._data, command, wait)
