"""Each item's teasers with their clicks, folded from the log for the workers to read."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic

import apsw
from msgspec import msgpack

from palate.config import Settings
from palate.errors import InputError, PalateError, UnavailableError
from palate.records import (
    Deletions,
    Events,
    Item,
    Items,
    ItemTeasers,
    Record,
    Teasers,
    digest_of,
    key_of,
)
from palate.state.counters import ActionWeights
from palate.storage.sqlite import Database
from palate.storage.store import Store
from palate.v1.feed_pb2 import Teaser

_FILE = "teasers.db"
# A teaser stands while its source is its item's. That is checked on reading, since a compacted log
# may give the words after the teasers. The title's row has no message but the item's.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS items (item INTEGER PRIMARY KEY, source INTEGER, message BLOB);
CREATE TABLE IF NOT EXISTS teasers (
    item INTEGER, teaser INTEGER, source INTEGER, message BLOB, shown INTEGER, clicks INTEGER,
    PRIMARY KEY (item, teaser)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS viewers (place INTEGER PRIMARY KEY, mark INTEGER, clicked INTEGER);
"""
_READ_VIEWER = "SELECT clicked FROM viewers WHERE place = ? AND mark = ?"
_COUNT = "UPDATE teasers SET shown = shown + ?, clicks = clicks + ? WHERE item = ? AND teaser = ?"
CURRENT, _POSITION = "current", "position"
_REMEMBERED_VIEWERS = 1 << 21
_SLICE_SECONDS = 0.01
_LAG_SECONDS = 1.0  # further behind the log, the board may hold void teasers, and is not served
_POSITIONS_AT_ONCE = 64
_log = logging.getLogger(__name__)

_Change = Callable[[apsw.Connection], None]


def source_of(item: Item) -> int:
    """The digest of the words that teasers are written from, and checked against."""
    return digest_of(msgpack.encode((item.title, item.text)))


def teaser_id_of(text: str) -> str:
    """The same words keep their id, and so their clicks, when an item's teasers are replaced."""
    return _short(key_of(text))


def title_id_of(source: int) -> str:
    return _short(source)


def _short(key: int) -> str:
    return f"{key & (1 << 48) - 1:012x}"


def reactions(record: Events, weights: ActionWeights) -> Iterator[tuple[int, int, str, bool]]:
    """For each event that names a teaser: the user, the item, the id, and whether it is a click."""
    if record.teaser_ids:
        events = record.table
        clicked = (weights.of(events["action"], events["value"]) > 0).tolist()
        columns = events["user"].tolist(), events["item"].tolist(), record.teaser_ids, clicked
        yield from (row for row in zip(*columns, strict=True) if row[2])


def open_board(data: Path) -> Database:
    return Database(data / "live" / _FILE, _SCHEMA, durable=False)


class TeaserBoard:
    """Until a feed has teasers on, it reads nothing and makes no file."""

    def __init__(self, data: Path, store: Store) -> None:
        self._data, self._store = data, store
        self._board: Database | None = None
        self._work: Iterator[_Change] | None = None
        self._position, self._current = 0, False
        self._work_time = self._level_time = self._checkpoint_time = -inf
        self._checkpoints = ThreadPoolExecutor(1)  # they wait for the disk, and a hide must not
        if (data / "live" / _FILE).exists():
            try:
                self._open()
            except (apsw.Error, InputError) as error:
                _log.warning("counting the teasers' clicks again from the log: %s", error)
                self._board = None
                for path in (data / "live").glob(f"{_FILE}*"):
                    path.unlink()

    def fold(self, settings: Settings, weights: ActionWeights) -> bool:
        """A short stretch of the log. Says whether more waits."""
        if not any(feed.teasers for feed in settings.feeds.values()):
            self._set_current(False)
            return False
        try:
            board, started = self._board or self._open(), monotonic()
            self._work_time = self._work_time if self._work else started
            if self._work or self._position < self._store.last_position():
                self._advance(board, weights, started + _SLICE_SECONDS)
            if not self._work:
                self._level_time = self._work_time
            self._set_current(started - self._level_time <= _LAG_SECONDS)
        except (apsw.Error, PalateError) as error:
            self._board = self._work = None  # the next try starts from what was committed
            raise UnavailableError(f"teasers are not being updated: {error}") from error
        return self._level_time != started

    def _open(self) -> Database:
        board = open_board(self._data)
        with board.transaction():
            board.set_fact(CURRENT, 0)
            if (board.fact(_POSITION) or 0) > self._store.last_position():  # another log's
                for table in ("items", "teasers", "viewers", "facts"):
                    board.sql.execute(f"DELETE FROM {table}")
        self._board, self._position, self._current = board, board.fact(_POSITION) or 0, False
        return board

    def _set_current(self, current: bool) -> None:
        if self._board and current != self._current:
            self._board.set_fact(CURRENT, current)
            self._current = current

    def _advance(self, board: Database, weights: ActionWeights, deadline: float) -> None:
        """A record may take several commits. After a crash, folding it again changes nothing."""
        work, self._work = self._work or self._backlog(weights), None
        with board.transaction():
            for change in work:
                change(board.sql)
                if monotonic() > deadline:
                    self._work = work
                    break
            board.set_fact(_POSITION, self._position)
        if deadline - self._checkpoint_time > _LAG_SECONDS:
            self._checkpoint_time = deadline
            self._checkpoints.submit(board.checkpoint)

    def _backlog(self, weights: ActionWeights) -> Iterator[_Change]:
        last, span = self._store.last_position(), _POSITIONS_AT_ONCE
        while self._position < last:
            end = min(self._position + span, last)
            reached, run = next(self._store.runs(self._position, end), (end, []))
            span = _POSITIONS_AT_ONCE if run else 2 * span  # positions have gaps
            for position, record in run:
                yield from _changes(record, weights)
                self._position = position
            self._position = reached
            if reached < last:
                yield _nothing


def _changes(record: Record, weights: ActionWeights) -> Iterable[_Change]:
    if isinstance(record, Items):
        return (partial(_note_item, item) for item in record.items)
    if isinstance(record, Deletions):
        return (partial(_forget_item, key_of(item_id)) for item_id in record.item_ids)
    if isinstance(record, Teasers):
        return (partial(_put_teasers, entry) for entry in record.items)
    if isinstance(record, Events):
        return (partial(_count, *reaction) for reaction in reactions(record, weights))
    return ()


def _nothing(sql: apsw.Connection) -> None:
    """Lets the clock be read between runs that change nothing."""


def _note_item(item: Item, sql: apsw.Connection) -> None:
    source = source_of(item)
    message = Teaser(text=item.title, teaser_id=title_id_of(source)).SerializeToString()
    row = key_of(item.item_id), source, message
    sql.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", row)


def _forget_item(key: int, sql: apsw.Connection) -> None:
    sql.execute("DELETE FROM items WHERE item = ?", (key,))
    sql.execute("DELETE FROM teasers WHERE item = ?", (key,))


def _put_teasers(entry: ItemTeasers, sql: apsw.Connection) -> None:
    item = key_of(entry.item_id)
    earlier = sql.execute("SELECT teaser, shown, clicks FROM teasers WHERE item = ?", (item,))
    counts = {teaser: (shown, clicks) for teaser, shown, clicks in earlier}
    sql.execute("DELETE FROM teasers WHERE item = ?", (item,))
    messages: dict[str, bytes | None] = {title_id_of(entry.source): None} if entry.texts else {}
    for text in entry.texts:
        teaser = Teaser(text=text, teaser_id=teaser_id_of(text), generated=True)
        messages[teaser.teaser_id] = teaser.SerializeToString()
    for key, message in zip(map(key_of, messages), messages.values(), strict=True):
        row = item, key, entry.source, message, *counts.get(key, (0, 0))
        sql.execute("INSERT INTO teasers VALUES (?, ?, ?, ?, ?, ?)", row)


def _count(user: int, item: int, teaser_id: str, clicked: bool, sql: apsw.Connection) -> None:
    """A user sees a teaser once and clicks it once, however often they say so."""
    mark, place = divmod(key_of(f"{user} {item} {teaser_id}") >> 11, _REMEMBERED_VIEWERS)
    before = sql.execute(_READ_VIEWER, (place, mark)).get
    if before is None or clicked > before:
        sql.execute(_COUNT, (before is None, clicked, item, key_of(teaser_id)))
        if sql.changes():
            sql.execute("INSERT OR REPLACE INTO viewers VALUES (?, ?, ?)", (place, mark, clicked))
