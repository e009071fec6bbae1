"""The one way into the log: calls and imports both end here."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palate._ext.tables import SEARCH
from palate.errors import InputError
from palate.records import (
    Deletions,
    Erasure,
    Events,
    Items,
    Merge,
    Record,
    Relations,
    Users,
    key_of,
)
from palate.state.compaction import ERASED_AT
from palate.state.profiles import encode_declared, entries_by_user, merged
from palate.state.queries import queries_by_user, with_queries
from palate.state.relations import applied
from palate.state.searches import searches_in, with_searches
from palate.storage.locks import FolderBusyError, folder_lock
from palate.storage.media import forget_media, note_media
from palate.storage.store import IMPORT_COMMITTED, Profile, Store

_VECTOR_LENGTH = "vector_length"
_USERS_AT_ONCE = 128
_NEW_PROFILE = Profile()
_ALL_STAGED = 2**63 - 1


class Receipt(NamedTuple):
    position: int
    repeats: int = 0


def vector_length(store: Store) -> int | None:
    """The length that the folder's first item vector fixed."""
    return store.fact(_VECTOR_LENGTH)


def check_vector_lengths(store: Store, record: Items) -> int | None:
    """Returns the length that the folder's vectors have once the record is written."""
    return _common_length(record, vector_length(store))


def write(store: Store, record: Record) -> Receipt:
    """Append a validated record and update the profiles it touches, in one durable commit."""
    with store.transaction():
        if isinstance(record, Events):
            return _write_events(store, record)
        if isinstance(record, Items):
            _fix_vector_length(store, check_vector_lengths(store, record))
            note_media(store, record.items)
        if isinstance(record, Deletions):
            forget_media(store, record.item_ids)
        if isinstance(record, Users):
            for user in record.users:
                key = key_of(user.user_id)
                profile = store.profile(key)._replace(declared=encode_declared(user))
                store.put_profiles([(key, profile)])
        if isinstance(record, Relations | Merge | Erasure):
            for key, relations in applied(record, lambda user: store.profile(user).relations):
                store.put_profiles([(key, store.profile(key)._replace(relations=relations))])
        if isinstance(record, Merge):
            _merge_profiles(store, record)
        if isinstance(record, Erasure):
            blocked_by = store.profile(record.user).relations
            store.delete_profile(record.user)
            if blocked_by:
                store.put_profiles([(record.user, Profile(relations=blocked_by))])
            store.set_fact(ERASED_AT, store.fact(ERASED_AT) or record.time)
        return Receipt(store.append(record))


def write_all_or_nothing(
    data: Path, records: Iterable[Record], on_written: Callable[[Record, Receipt], None]
) -> None:
    """Stage every record, commit to them once, then move them to the log in short transactions.

    Live writers are never locked out for long. An error or a crash before the commit leaves
    nothing; after it, the next command or the keeper finishes the move.
    """
    # The move repeats safely, so only the commit and the last step wait for the disk.
    store, durable = Store(data, durable=False), Store(data)
    with folder_lock(data, "import", wait=True):
        _settle_staged(store, lambda record, receipt: None)
        try:
            length = None
            for record in records:
                if isinstance(record, Items):
                    length = _common_length(record, length or vector_length(store))
                store.stage(record)
            with durable.transaction():
                if length and vector_length(durable) not in (None, length):
                    raise InputError("a live write set another vector length during the import")
                _fix_vector_length(durable, length)
                durable.set_fact(IMPORT_COMMITTED, 1)
        except BaseException:
            _settle_staged(store, on_written)
            raise
        _settle_staged(store, on_written)
        store.sql.wal_checkpoint()


def finish_interrupted_import(data: Path, store: Store) -> None:
    if store.fact(IMPORT_COMMITTED):
        with suppress(FolderBusyError), folder_lock(data, "import"):
            _settle_staged(store, lambda record, receipt: None)


def _settle_staged(store: Store, on_written: Callable[[Record, Receipt], None]) -> None:
    while store.fact(IMPORT_COMMITTED) and (staged := store.first_staged()):
        staged_id, record = staged
        with store.transaction():
            receipt = write(store, record)
            store.unstage(staged_id)
        on_written(record, receipt)
    with store.transaction():
        store.unstage(_ALL_STAGED)
        store.set_fact(IMPORT_COMMITTED, 0)


def _write_events(store: Store, events: Events) -> Receipt:
    new = store.claim_events(events.table)
    repeats = len(events.table) - len(new)
    if not len(new):
        return Receipt(store.last_position(), repeats)
    if repeats:
        events = events.select(new)
    position = store.append(events)
    changes = entries_by_user(events.table, position)
    while some := list(islice(changes, _USERS_AT_ONCE)):
        known = store.profiles([user for user, _, _ in some])
        store.put_profiles(
            (user, merged(known.get(user, _NEW_PROFILE), history, seen))
            for user, history, seen in some
        )
    if events.queries:
        _add_searches(store, events)
    return Receipt(position, repeats)


def _add_searches(store: Store, events: Events) -> None:
    found = defaultdict(list)
    for user, key, time in searches_in(events):
        found[user].append((key, time))
    queries = queries_by_user([events])
    for user, entries in found.items():
        searches = np.array(entries, SEARCH).tobytes()
        profile = _searched(store.profile(user), searches, queries.get(user, b""))
        store.put_profiles([(user, profile)])


def _searched(profile: Profile, more_searches: bytes, more_queries: bytes) -> Profile:
    searches = with_searches(profile.searches, more_searches)
    queries = with_queries(profile.queries, more_queries)
    if (searches, queries) == (profile.searches, profile.queries):
        return profile
    return profile._replace(tastes_stamp=0, searches=searches, queries=queries)


def _merge_profiles(store: Store, merge: Merge) -> None:
    visitor, account = store.profile(merge.user), store.profile(merge.into)
    account = merged(account, visitor.history, visitor.seen)
    account = _searched(account, visitor.searches, visitor.queries)
    account = account._replace(declared=account.declared or visitor.declared)
    store.put_profiles([(merge.into, account)])
    store.delete_profile(merge.user)


def _common_length(record: Items, length: int | None) -> int | None:
    for item in record.items:
        if found := len(item.vector) // 4:
            length = length or found
            if found != length:
                raise InputError(
                    f"item {item.item_id!r}: its vector has {found} numbers and earlier ones "
                    f"have {length}; give every vector the same length"
                )
    return length


def _fix_vector_length(store: Store, length: int | None) -> None:
    if length:
        store.set_fact(_VECTOR_LENGTH, length)
