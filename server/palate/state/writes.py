"""The one way into the log: calls, topics and imports all end here."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from palate.errors import InputError
from palate.records import Items, Record
from palate.state.folding import VECTOR_LENGTH, common_length, fold
from palate.storage.locks import FolderBusyError, folder_lock
from palate.storage.opening import open_store
from palate.storage.staging import IMPORT_COMMITTED, first_staged, stage, unstage
from palate.storage.store import Receipt, Store


def vector_length(store: Store) -> int | None:
    """The length that the first item vector fixed."""
    return store.fact(VECTOR_LENGTH)


def check_vector_lengths(store: Store, record: Items) -> None:
    common_length(record, vector_length(store))


def write(store: Store, record: Record) -> Receipt:
    """Log a validated record and update the profiles that it touches, durably."""
    return store.write(record, fold)


def write_all_or_nothing(
    data: Path, records: Iterable[Record], on_written: Callable[[Record, Receipt], None]
) -> None:
    """Stage every record, commit to them once, then move them to the log in short transactions.

    Live writers are never locked out for long. An error or a crash before the commit leaves
    nothing; after it, the next command or the keeper finishes the move.
    """
    # The move repeats safely, so only the commit and the last step wait for the disk.
    store, durable = open_store(data, durable=False), open_store(data)
    with folder_lock(data, "import", wait=True):
        _settle_staged(store, lambda record, receipt: None)
        try:
            length = None
            for record in records:
                if isinstance(record, Items):
                    length = common_length(record, length or vector_length(store))
                stage(store.local, record)
            with durable.local.transaction():
                if length and vector_length(durable) not in (None, length):
                    raise InputError("a live write set another vector length during the import")
                if length:
                    durable.set_fact(VECTOR_LENGTH, length)
                durable.local.set_fact(IMPORT_COMMITTED, 1)
        except BaseException:
            _settle_staged(store, on_written)
            raise
        _settle_staged(store, on_written)
        store.local.sql.wal_checkpoint()


def finish_interrupted_import(data: Path, store: Store) -> None:
    if store.local.fact(IMPORT_COMMITTED):
        with suppress(FolderBusyError), folder_lock(data, "import"):
            _settle_staged(store, lambda record, receipt: None)


def _settle_staged(store: Store, on_written: Callable[[Record, Receipt], None]) -> None:
    local = store.local
    while local.fact(IMPORT_COMMITTED) and (staged := first_staged(local)):
        staged_id, record = staged
        with local.transaction():
            receipt = write(store, record)
            unstage(local, staged_id)
        on_written(record, receipt)
    with local.transaction():
        unstage(local)
        local.set_fact(IMPORT_COMMITTED, 0)
