"""Takes off the disk what no longer counts: deleted users, old versions and old events."""

from pathlib import Path
from typing import NamedTuple

from palate.config import load_settings
from palate.records import (
    DAY,
    SECOND,
    Deletions,
    Erasure,
    Events,
    Items,
    Problems,
    Record,
    wall_clock,
)
from palate.state.embeddings import remove_unused_embeddings
from palate.state.erasing import Eraser
from palate.state.folding import ERASED_AT, forget_erasures
from palate.state.retention import Retention
from palate.state.versions import Versions
from palate.state.writes import write
from palate.storage.erasures import complete_journal, journals_of
from palate.storage.marks import standing_problems
from palate.storage.media import remove_unused_media
from palate.storage.opening import open_store
from palate.storage.served import erase_served, forget_served
from palate.storage.store import Store

SKIPPED_FILE = "skipped-rows.txt"
COMPACTED_AT = "compacted_at"  # a fact of the store
SWEPT_AT = "swept_at"  # a fact of this machine
_UNSETTLED = 60 * SECOND  # after an erasure, pages of the user may still be on their way


class Compacted(NamedTuple):
    records: int  # that were shortened or removed
    events: int  # that were too old
    waiting_events: int  # too old, but no bundle has counted them


class Swept(NamedTuple):
    media: int
    embeddings: int


def compact(data: Path, vacuum: bool = False, now: int = 0) -> Compacted:
    """Rewrite the log and the served pages.

    Only a vacuum shrinks SQLite's file, and clears the copies in unused parts of its pages.
    """
    store, settings = open_store(data), load_settings(data)
    with store.exclusively("compact", wait=True):
        now, end, changed = now or wall_clock(), store.last_position(), 0
        eraser, versions, problems = Eraser(), Versions(), _ProblemRecords()
        for position, record in store.records(end):
            for reader in (eraser, versions, problems):
                reader.note(position, record)
        retention = Retention(data, settings, end, now, versions.implied)
        if problems.are_stale:
            for standing in standing_problems(store.media_index()):
                write(store, standing)

        def change(position: int, record: Record) -> Record | None:
            nonlocal changed
            kept = eraser.scrubbed(position, record)
            if isinstance(kept, Events):
                kept = retention.kept(position, kept)
            elif isinstance(kept, Problems):
                kept = None if problems.are_stale else kept
            elif kept:
                kept = versions.thinned(position, kept)
            changed += kept is not record
            return kept

        store.rewrite(end, change)
        forget_served(data, settings.upkeep.served_days, now)
        if store.fact(ERASED_AT):
            erase_served(data, eraser.is_erased)
            (data / SKIPPED_FILE).unlink(missing_ok=True)
            _note_waiting_erasures(store, eraser, end, now)
        erased = {entry.user for entry in eraser.entries if not entry.into}
        forget_erasures(store, erased, now - settings.upkeep.served_days * DAY - _UNSETTLED)
        for journal in journals_of(data, settings.upkeep):
            complete_journal(journal, eraser.entries)
        store.set_fact(COMPACTED_AT, now)
        if vacuum:
            store.local.vacuum()
    return Compacted(changed, retention.dropped, retention.waiting)


def sweep(data: Path, vacuum: bool = False) -> Swept:
    """Remove this machine's media and embeddings that no item has."""
    store = open_store(data)
    swept = Swept(remove_unused_media(data, store), remove_unused_embeddings(data, store, vacuum))
    store.local.set_fact(SWEPT_AT, wall_clock())
    return swept


def _note_waiting_erasures(store: Store, eraser: Eraser, end: int, now: int) -> None:
    times = [e.time for e in eraser.entries if not e.into and e.time > now - _UNSETTLED]
    store.set_fact(ERASED_AT, 0)  # first, so that no erasure falls between the look and the fact
    later = store.records(store.last_position(), end)
    if times := times + [record.time for _, record in later if isinstance(record, Erasure)]:
        store.set_fact(ERASED_AT, min(times))


class _ProblemRecords:
    """A problem counts only if an item has the file just then, so they are restated at the end."""

    def __init__(self) -> None:
        self._kinds: set[str] = set()
        self.are_stale = False

    def note(self, position: int, record: Record) -> None:
        if isinstance(record, Problems):
            self.are_stale |= record.kind in self._kinds
            self._kinds.add(record.kind)
        elif isinstance(record, Items | Deletions) and self._kinds:
            self.are_stale = True
