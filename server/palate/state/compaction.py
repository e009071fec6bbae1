"""Takes deleted users' records off the disk."""

from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from palate.records import (
    SECOND,
    Erasure,
    Events,
    Keys,
    Merge,
    Record,
    Relations,
    Reviews,
    ServedPage,
    Users,
    key_of,
    keys_of,
)
from palate.state.folding import ERASED_AT
from palate.state.identities import NOBODY, Identities
from palate.storage.opening import open_store
from palate.storage.served import erase_served

SKIPPED_FILE = "skipped-rows.txt"
# A feed that was under way at the erasure logs its page a little later.
_IN_FLIGHT = 10 * SECOND


def compact(data: Path, vacuum: bool) -> None:
    """Rewrite the log and the served pages without deleted users.

    Only a vacuum also clears the copies that SQLite leaves in unused parts of its pages.
    """
    store = open_store(data)
    with store.exclusively("compact", wait=True):
        identities, erased, end = Identities(), False, store.last_position()
        for position, record in store.records(end):
            if isinstance(record, Merge | Erasure):
                identities.add(position, record)
                erased |= isinstance(record, Erasure)
        if erased:
            store.rewrite(end, partial(_scrubbed, identities))

            def is_erased(page: ServedPage) -> bool:
                user = key_of(page.user_id)
                return NOBODY in (identities.owner_at(user, page.time - t) for t in (0, _IN_FLIGHT))

            erase_served(data, is_erased)
            (data / SKIPPED_FILE).unlink(missing_ok=True)
        with store.local.transaction():
            later = (record for _, run in store.read(end) for record in run)
            store.set_fact(ERASED_AT, next((r.time for r in later if isinstance(r, Erasure)), 0))
        if vacuum:
            store.local.vacuum()


def _scrubbed(identities: Identities, position: int, record: Record) -> Record:
    def stays(users: Keys) -> NDArray[np.bool_]:
        return identities.owners(users, position) != NOBODY

    if isinstance(record, Events):
        # A name can outlive its events, when those were repeats.
        kept, named = stays(record.table["user"]), stays(keys_of(record.user_ids))
        if not (kept.all() and named.all()):
            user_ids = list(compress(record.user_ids, named))
            return structs.replace(record.select(np.flatnonzero(kept)), user_ids=user_ids)
    elif isinstance(record, Relations):
        if not (kept := stays(record.table["user"])).all():
            return Relations(record.table[kept].tobytes(), record.received)
    elif isinstance(record, Users):
        if not (kept := stays(keys_of(user.user_id for user in record.users))).all():
            return Users(list(compress(record.users, kept)))
    elif isinstance(record, Reviews):
        kept = stays(np.array([review.user for review in record.reviews], np.int64))
        if not kept.all():
            return Reviews(list(compress(record.reviews, kept)))
    return record
