"""Records and served pages without the users that were deleted."""

from collections.abc import Iterable, Iterator
from itertools import compress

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
    Users,
    key_of,
    keys_of,
)
from palate.state.identities import NOBODY, Identities
from palate.storage.erasures import Entry
from palate.storage.served_records import ServedPage

# A feed that was under way at the erasure logs its page a little later.
_IN_FLIGHT = 10 * SECOND


class Eraser:
    """Note the log's records in order, and then scrub them."""

    def __init__(self, records: Iterable[tuple[int, Record]] = ()) -> None:
        self.identities, self.has_erasures = Identities(), False
        self.entries: set[Entry] = set()
        for position, record in records:
            self.note(position, record)

    def note(self, position: int, record: Record) -> None:
        if isinstance(record, Merge | Erasure):
            self.identities.add(position, record)
            self.entries.add(Entry.of(record))
            self.has_erasures |= isinstance(record, Erasure)

    def is_erased(self, page: ServedPage) -> bool:
        user, owner_at = key_of(page.user_id), self.identities.owner_at
        return NOBODY in (owner_at(user, page.time), owner_at(user, page.time - _IN_FLIGHT))

    def all_scrubbed(self, records: Iterable[tuple[int, Record]]) -> Iterator[tuple[int, Record]]:
        for position, record in records:
            if kept := self.scrubbed(position, record):
                yield position, kept

    def scrubbed(self, position: int, record: Record) -> Record | None:
        def stays(users: Keys) -> NDArray[np.bool_]:
            return self.identities.owners(users, position) != NOBODY

        if not self.has_erasures:
            return record
        if isinstance(record, Events):
            # A name can outlive its events, when those were repeats.
            kept, named = stays(record.table["user"]), stays(keys_of(record.user_ids))
            user_ids = list(compress(record.user_ids, named))
            if kept.all():
                return record if named.all() else structs.replace(record, user_ids=user_ids)
            rest: Record = structs.replace(record.select(np.flatnonzero(kept)), user_ids=user_ids)
        elif isinstance(record, Relations):
            kept = stays(record.table["user"])
            rest = structs.replace(record, packed=record.table[kept].tobytes())
        elif isinstance(record, Users):
            kept = stays(keys_of(user.user_id for user in record.users))
            rest = structs.replace(record, users=list(compress(record.users, kept)))
        elif isinstance(record, Reviews):
            kept = stays(np.array([review.user for review in record.reviews], np.int64))
            rest = structs.replace(record, reviews=list(compress(record.reviews, kept)))
        else:
            return record
        return record if kept.all() else rest if kept.any() else None


def erasures_missed(known: set[Entry], logged: set[Entry]) -> list[Erasure]:
    """What a log needs so that those whom a journal knows to be deleted are so."""
    done = {(e.user, e.time) for e in (*logged, *(e for e in known if e.into == e.user))}
    missed = sorted(entry for entry in known if (entry.user, entry.time) not in done)
    history, later = sorted([*logged, *missed]), Identities()
    for place, (time, user, into) in enumerate(history):
        later.add(place, Merge(user, into, time) if into else Erasure(user, time))
    places = {entry: place for place, entry in enumerate(history)}
    return [
        Erasure(entry.user, entry.time)
        for entry in missed
        if later.owner(entry.user, places[entry] - 1) == NOBODY
    ]
