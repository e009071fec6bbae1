"""Takes deleted users' records off the disk."""

from pathlib import Path

import numpy as np
from msgspec import structs

from palate.records import (
    SECOND,
    Erasure,
    Events,
    Merge,
    Record,
    Relations,
    ServedPage,
    Users,
    key_of,
    keys_of,
)
from palate.state.identities import NOBODY, Identities
from palate.storage.locks import folder_lock
from palate.storage.served import erase_served
from palate.storage.store import Store

ERASED_AT = "erased_at"  # when the oldest erasure that waits for compaction was made, or 0
SKIPPED_FILE = "skipped-rows.txt"
# A feed that was under way at the erasure logs its page a little later.
_IN_FLIGHT = 10 * SECOND


def compact(data: Path, vacuum: bool) -> None:
    """Rewrite the log and the served pages without deleted users.

    Only a vacuum also clears the copies that SQLite leaves in unused parts of its pages.
    """
    store = Store(data)
    store.sql.pragma("secure_delete", True)
    with folder_lock(data, "compact", wait=True):
        identities, erased, end = Identities(), False, store.last_position()
        for position, record in store.records(end):
            if isinstance(record, Merge | Erasure):
                identities.add(position, record)
                erased |= isinstance(record, Erasure)
        if erased:
            for position, record in store.records(end):
                _scrub(store, identities, position, record)

            def is_erased(page: ServedPage) -> bool:
                user = key_of(page.user_id)
                return NOBODY in (identities.owner_at(user, page.time - t) for t in (0, _IN_FLIGHT))

            erase_served(data, is_erased)
            (data / SKIPPED_FILE).unlink(missing_ok=True)
        with store.transaction():
            later = (record for _, run in store.read(end) for record in run)
            store.set_fact(ERASED_AT, next((r.time for r in later if isinstance(r, Erasure)), 0))
        if vacuum:
            store.vacuum()


def _scrub(store: Store, identities: Identities, position: int, record: Record) -> None:
    if isinstance(record, Events | Relations):
        kept = identities.owners(record.table["user"], position) != NOBODY
        # A name can outlive its events, when those were repeats.
        names = record.user_ids if isinstance(record, Events) else []
        named = identities.owners(keys_of(names), position) != NOBODY
    elif isinstance(record, Users):
        kept = named = (
            identities.owners(keys_of(u.user_id for u in record.users), position) != NOBODY
        )
    else:
        return
    if kept.all() and named.all():
        return
    with store.transaction():
        if isinstance(record, Events):
            store.release_events(record.table[~kept])
            user_ids = [name for name, stays in zip(names, named, strict=True) if stays]
            record = structs.replace(record.select(np.flatnonzero(kept)), user_ids=user_ids)
        elif isinstance(record, Relations):
            record = Relations(record.table[kept].tobytes(), record.received)
        else:
            record = Users([user for user, stays in zip(record.users, kept, strict=True) if stays])
        store.replace(position, record)
