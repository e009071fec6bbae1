"""The log and the profiles, in one SQLite file so that a write changes both or neither."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from palate.errors import InputError
from palate.records import Record, Table, decode_record, encode_record
from palate.storage.sqlite import Database

STORE_FILE = "palate.db"
IMPORT_COMMITTED = "import_committed"  # a fact: the staged records are on their way to the log
_SCHEMA = """
CREATE TABLE IF NOT EXISTS log (position INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS staged (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS event_keys (
    user INTEGER, key INTEGER, PRIMARY KEY (user, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS profiles (
    user INTEGER PRIMARY KEY,
    tastes_stamp INTEGER NOT NULL DEFAULT 0,
    tastes BLOB NOT NULL DEFAULT x'',
    learned BLOB NOT NULL DEFAULT x'',
    inferred BLOB NOT NULL DEFAULT x'',
    declared BLOB NOT NULL DEFAULT x'',
    relations BLOB NOT NULL DEFAULT x'',
    searches BLOB NOT NULL DEFAULT x'',
    queries BLOB NOT NULL DEFAULT x'',
    seen BLOB NOT NULL DEFAULT x'',
    history BLOB NOT NULL DEFAULT x''
);
CREATE TABLE IF NOT EXISTS item_media (
    item_id TEXT, kind TEXT, digest TEXT NOT NULL, PRIMARY KEY (item_id, kind)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS item_media_by_digest ON item_media (digest, kind);
CREATE TABLE IF NOT EXISTS media_problems (
    digest TEXT, kind TEXT, reason TEXT NOT NULL, PRIMARY KEY (digest, kind)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS marks (
    item_id TEXT, kind TEXT, reason TEXT NOT NULL, PRIMARY KEY (item_id, kind)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS first_mark BEFORE INSERT ON marks
WHEN NOT EXISTS (SELECT 1 FROM marks WHERE item_id = new.item_id) BEGIN
    INSERT INTO facts VALUES ('marked_items', 1) ON CONFLICT DO UPDATE SET value = value + 1;
END;
CREATE TRIGGER IF NOT EXISTS last_mark AFTER DELETE ON marks
WHEN NOT EXISTS (SELECT 1 FROM marks WHERE item_id = old.item_id) BEGIN
    UPDATE facts SET value = value - 1 WHERE name = 'marked_items';
END;
"""
_READ_BYTES = 32 << 20
_CLAIM_ROWS = 256


class Profile(NamedTuple):
    """What is kept for one user. state.profiles and state.tastes give the blobs their meaning."""

    tastes_stamp: int = 0  # names what the tastes were made with; 0 once they are stale
    tastes: bytes = b""
    learned: bytes = b""  # the user's vectors in the optional models, under the same stamp
    inferred: bytes = b""  # likewise, what their queries suggest about them
    declared: bytes = b""
    relations: bytes = b""
    searches: bytes = b""
    queries: bytes = b""
    seen: bytes = b""
    history: bytes = b""


_PROFILE_COLUMNS = ", ".join(Profile._fields)
_READ_PROFILE = f"SELECT {_PROFILE_COLUMNS} FROM profiles WHERE user = ?"
_PLACES = ", ".join(f"?{place + 2}" for place in range(len(Profile._fields)))
_PUT_PROFILE = (
    f"INSERT INTO profiles (user, {_PROFILE_COLUMNS}) VALUES (?1, {_PLACES}) "
    f"ON CONFLICT DO UPDATE SET ({_PROFILE_COLUMNS}) = ({_PLACES})"
)


class Store(Database):
    def __init__(self, data: Path, durable: bool = True) -> None:
        super().__init__(data / STORE_FILE, _SCHEMA, durable)

    def append(self, record: Record) -> int:
        self.sql.execute("INSERT INTO log (record) VALUES (?)", (encode_record(record),))
        return self.sql.last_insert_rowid()

    def last_position(self) -> int:
        return self.sql.execute("SELECT max(position) FROM log").get or 0

    def replace(self, position: int, record: Record) -> None:
        packed = encode_record(record)
        self.sql.execute("UPDATE log SET record = ? WHERE position = ?", (packed, position))

    def read(self, after: int) -> Iterator[tuple[int, list[Record]]]:
        """Runs of records, each with its last position."""
        for run in self._runs(after, self.last_position()):
            yield run[-1][0], [record for _, record in run]

    def records(self, end: int) -> Iterator[tuple[int, Record]]:
        """From the start, each with its position."""
        for run in self._runs(0, end):
            yield from run

    def _runs(self, after: int, end: int) -> Iterator[list[tuple[int, Record]]]:
        # Short reads keep the WAL small.
        while after < end:
            run, size = [], 0
            cursor: Any = self.sql.execute(
                "SELECT position, record FROM log WHERE position > ? AND position <= ?",
                (after, end),
            )
            for position, packed in cursor:
                run.append((position, decode_record(packed)))
                after, size = position, size + len(packed)
                if size > _READ_BYTES:
                    break
            cursor.close()
            yield run

    def claim_events(self, events: Table) -> NDArray[np.intp]:
        """Remember the events' keys, and return the rows that are not repeats."""
        keyed = np.flatnonzero(events["key"])
        keyed = keyed[np.lexsort((events["key"][keyed], events["user"][keyed]))]
        pairs = np.stack([events["user"][keyed], events["key"][keyed]], axis=1)
        is_first = np.ones(len(keyed), bool)
        is_first[1:] = (pairs[1:] != pairs[:-1]).any(axis=1)
        is_new = events["key"] == 0
        is_new[keyed[is_first]] = self._claim(pairs[is_first].ravel().tolist())
        return np.flatnonzero(is_new)

    def _claim(self, numbers: list[int]) -> list[bool]:
        """Whether each distinct (user, key) pair, given end to end, was unknown."""
        claimed: list[bool] = []
        while left := len(numbers) // 2 - len(claimed):
            # Many rows a statement halve the cost; powers of two keep the statements few.
            count = min(_CLAIM_ROWS, 1 << left.bit_length() - 1)
            run = numbers[2 * len(claimed) : 2 * (len(claimed) + count)]
            values = ", ".join(["(?, ?)"] * count)
            inserted = self.sql.execute(
                f"INSERT OR IGNORE INTO event_keys VALUES {values} RETURNING user, key", run
            ).fetchall()
            if len(inserted) in (0, count):
                claimed += [bool(inserted)] * count
            else:
                claimed += map(set(inserted).__contains__, zip(run[::2], run[1::2], strict=True))
        return claimed

    def release_events(self, events: Table) -> None:
        pairs = zip(events["user"].tolist(), events["key"].tolist(), strict=True)
        self.sql.executemany("DELETE FROM event_keys WHERE user = ? AND key = ?", pairs)

    def fact(self, name: str) -> int | None:
        return self.sql.execute("SELECT value FROM facts WHERE name = ?", (name,)).get

    def set_fact(self, name: str, value: int) -> None:
        self.sql.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def profile(self, user: int) -> Profile:
        row = self.sql.execute(
            _READ_PROFILE,
            (user,),
        ).get
        return Profile(*row) if row else Profile()

    def profiles(self, users: Sequence[int]) -> dict[int, Profile]:
        """Those that exist."""
        rows: Any = self.sql.execute(
            f"SELECT user, {_PROFILE_COLUMNS} FROM profiles "
            "WHERE user IN (SELECT value FROM json_each(?))",
            (json.encode(users).decode(),),
        )
        return {row[0]: Profile._make(row[1:]) for row in rows}

    def put_profiles(self, profiles: Iterable[tuple[int, Profile]]) -> None:
        self.sql.executemany(
            _PUT_PROFILE,
            [(user, *profile) for user, profile in profiles],
        )

    def delete_profile(self, user: int) -> None:
        self.sql.execute("DELETE FROM profiles WHERE user = ?", (user,))

    def put_tastes(self, profiles: Mapping[int, Profile]) -> None:
        """Store what is under each stamp, unless what it was made of has changed meanwhile."""
        self.sql.executemany(
            "UPDATE profiles SET (tastes_stamp, tastes, learned, inferred) = (?, ?, ?, ?) "
            "WHERE (user, history, searches, queries) = (?, ?, ?, ?)",
            [
                (*made[:4], user, made.history, made.searches, made.queries)
                for user, made in profiles.items()
            ],
        )

    def tastes_stamps(self, first_user: int, count: int) -> list[tuple[int, int]]:
        """The next (user, tastes_stamp) pairs, in order of user key."""
        return self.sql.execute(
            "SELECT user, tastes_stamp FROM profiles WHERE user >= ? LIMIT ?", (first_user, count)
        ).fetchall()  # type: ignore[return-value]

    def stage(self, record: Record) -> None:
        with self.transaction():
            self.sql.execute("INSERT INTO staged (record) VALUES (?)", (encode_record(record),))

    def first_staged(self) -> tuple[int, Record] | None:
        row = self.sql.execute("SELECT id, record FROM staged ORDER BY id LIMIT 1").get
        return row and (row[0], decode_record(row[1]))

    def unstage(self, last_id: int) -> None:
        self.sql.execute("DELETE FROM staged WHERE id <= ?", (last_id,))


def existing_store(data: Path) -> Store:
    """For commands that only read, where a mistyped folder should not become an empty store."""
    if not (data / STORE_FILE).exists():
        raise InputError(f"{data} holds no Palate data; run `palate import` first")
    return Store(data)
