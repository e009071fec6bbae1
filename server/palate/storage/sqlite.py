"""Connections to one SQLite file that several threads and processes share."""

import fcntl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from palate.errors import InputError, UnavailableError
from palate.storage.room import DiskFullError

FORMAT_VERSION = 1
RESTORING_FILE = "restoring"  # in a data folder, while a restore swaps its files
_CHECKPOINT_PAGES = 2048
_CHECKPOINT_PASSES, _LAST_PAGES = 4, 256
_CHECKPOINT_TRIES = 600
_FACTS = "CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL);"


class _ThreadConnection(threading.local):
    def __init__(self, path: Path, durable: bool) -> None:
        # Writers queue on a file lock, which wakes them at once; SQLite's own wait sleeps.
        self.turn = path.with_suffix(".lock").open("ab")
        self.sql = apsw.Connection(str(path))
        self.sql.set_busy_timeout(30_000)
        self.sql.pragma("synchronous", "full" if durable else "normal")
        self.sql.pragma("fullfsync", True)
        # No mmap_size: SQLite drops its whole map whenever another connection commits.
        self.sql.pragma("cache_size", -8192)
        # A backstop. In a server, the keeper checkpoints sooner, and gives way to feeds.
        self.sql.pragma("wal_autocheckpoint", 49_152)
        self.sql.pragma("journal_size_limit", 256 << 20)


class Database:
    """Creates the schema on first use, and refuses a file of a newer format."""

    def __init__(self, path: Path, schema: str, durable: bool) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.with_name(RESTORING_FILE).exists():
            raise InputError(f"a restore into {path.parent} has not ended; run it again")
        try:
            self._thread = _ThreadConnection(path, durable)
            version = self.sql.pragma("user_version")
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise InputError(f"{path} is damaged ({error}); restore a backup") from error
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            raise UnavailableError(f"{path} cannot be opened ({error}); check the disk") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this Palate reads up to {FORMAT_VERSION}; "
                "upgrade Palate"
            )
        if version == 0:
            with self._turn():
                self.sql.pragma("journal_mode", "wal")
            with self.transaction():
                self.sql.execute(_FACTS + schema)
                self.sql.pragma("user_version", FORMAT_VERSION)

    @property
    def sql(self) -> apsw.Connection:
        return self._thread.sql

    def close(self) -> None:
        """This thread's connection. When the last one closes, the file holds everything."""
        self.sql.close()
        self._thread.turn.close()

    def fact(self, name: str) -> int | None:
        return self.sql.execute("SELECT value FROM facts WHERE name = ?", (name,)).get

    def set_fact(self, name: str, value: int) -> None:
        with self.transaction():
            self.sql.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def remove_fact(self, name: str) -> None:
        with self.transaction():
            self.sql.execute("DELETE FROM facts WHERE name = ?", (name,))

    def checkpoint(self) -> None:
        """Copy a long WAL into the file. Writers wait only for the last few pages."""
        with suppress(apsw.BusyError, apsw.FullError):
            if self._uncopied_pages() <= _CHECKPOINT_PAGES:
                return
            for _ in range(_CHECKPOINT_PASSES):
                self.sql.wal_checkpoint()
                self._sync_file()  # which SQLite leaves to the pass that copies the last page
                if self._uncopied_pages() <= _LAST_PAGES:
                    break
            with self._turn():  # the WAL starts over only when all of it is copied
                self.sql.wal_checkpoint()

    def _uncopied_pages(self) -> int:
        pages, copied = self.sql.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_NOOP)
        return pages - copied

    def _sync_file(self) -> None:
        """Through SQLite, since closing a plain file would drop this process's locks on it."""
        flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE
        file = apsw.VFSFile("", self.sql.filename, [flags, 0])
        try:
            file.xSync(apsw.SQLITE_SYNC_NORMAL)
        finally:
            file.xClose()

    def vacuum(self) -> None:
        """Rewrite the file and empty the WAL, so that no deleted byte is left in either."""
        with self._turn():
            try:
                self.sql.execute("VACUUM")
            except apsw.FullError as error:
                raise DiskFullError(
                    "the disk has no room for the vacuum's copy of the database; make room"
                ) from error
            for _ in range(_CHECKPOINT_TRIES):
                with suppress(apsw.BusyError):  # another process is checkpointing
                    self.sql.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                    return
                time.sleep(0.1)
        raise UnavailableError("a long read keeps the WAL in use; compact again")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        fcntl.flock(self._thread.turn, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._thread.turn, fcntl.LOCK_UN)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. A transaction inside another is part of the outer one."""
        sql = self.sql
        if sql.in_transaction:
            yield
            return
        with self._turn():
            try:
                sql.execute("BEGIN IMMEDIATE")
                yield
                sql.execute("COMMIT")
            except apsw.FullError as error:
                raise DiskFullError("the disk is full; make room and try again") from error
            except (apsw.IOError, apsw.BusyError) as error:
                raise UnavailableError(f"the write failed ({error}); check the disk") from error
            finally:
                if sql.in_transaction:
                    sql.execute("ROLLBACK")
