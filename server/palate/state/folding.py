"""What each record does to the profiles."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np

from palate._ext.events import entries_by_user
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
    Review,
    Reviews,
    Users,
    key_of,
)
from palate.state.profiles import IMPRESSION_CODE, encode_declared, merged
from palate.state.queries import queries_by_user, with_queries
from palate.state.relations import Change, changes_by_user, with_changes
from palate.state.searches import searches_in, with_searches
from palate.storage.reviews import reviews_in, with_reviews
from palate.storage.store import NO_PROFILE, Draft, Profile, Store

VECTOR_LENGTH = "vector_length"
ERASED_AT = "erased_at"  # when the oldest erasure that waits for compaction was made, or 0
_USERS_AT_ONCE = 128
_T = TypeVar("_T")


def fold(draft: Draft, position: int, record: Record) -> None:
    """A user's new profile may depend on their old one and on that of `record.user`, no other."""
    if isinstance(record, Events):
        _add_events(draft, position, record)
    elif isinstance(record, Items | Deletions):
        if isinstance(record, Items) and (size := common_length(record, draft.fact(VECTOR_LENGTH))):
            draft.set_fact(VECTOR_LENGTH, size)
        for name, offset in record.offsets.items():
            draft.set_fact(name, max(offset, draft.fact(name) or 0))
    elif isinstance(record, Users):
        declared = {key_of(user.user_id): encode_declared(user) for user in record.users}
        _change(draft, declared, lambda profile, packed: profile._replace(declared=packed))
    elif isinstance(record, Reviews):
        _add_reviews(draft, record)
    elif isinstance(record, Relations | Merge | Erasure):
        _change(
            draft, changes_by_user(record, lambda user: draft.profile(user).relations), _related
        )
        if isinstance(record, Merge):
            _merge_profiles(draft, record)
        elif isinstance(record, Erasure):
            _erase(draft, record)


def common_length(record: Items, length: int | None) -> int | None:
    for item in record.items:
        if found := len(item.vector) // 4:
            length = length or found
            if found != length:
                raise InputError(
                    f"item {item.item_id!r}: its vector has {found} numbers and earlier ones "
                    f"have {length}; give every vector the same length"
                )
    return length


def _change(
    draft: Draft, changes: Mapping[int, _T], apply: Callable[[Profile, _T], Profile]
) -> None:
    """A few users at a time, as profiles can be large; and in the order in which they lie."""
    users = sorted(changes)
    for first in range(0, len(users), _USERS_AT_ONCE):
        known = draft.profiles(some := users[first : first + _USERS_AT_ONCE])
        draft.put_profiles([(u, apply(known.get(u, NO_PROFILE), changes[u])) for u in some])


def _add_events(draft: Draft, position: int, events: Events) -> None:
    entries = entries_by_user(events.packed, position, IMPRESSION_CODE)
    _change(draft, entries, lambda profile, own: merged(profile, *own))
    if events.queries:
        _add_searches(draft, events)


def _add_searches(draft: Draft, events: Events) -> None:
    found = defaultdict(list)
    for user, key, time in searches_in(events):
        found[user].append((key, time))
    queries = queries_by_user([events])
    more = {
        user: (np.array(entries, SEARCH).tobytes(), queries.get(user, b""))
        for user, entries in found.items()
    }
    _change(draft, more, lambda profile, own: _searched(profile, *own))


def _related(profile: Profile, changes: list[Change]) -> Profile:
    return profile._replace(relations=with_changes(profile.relations, changes))


def _searched(profile: Profile, more_searches: bytes, more_queries: bytes) -> Profile:
    searches = with_searches(profile.searches, more_searches)
    queries = with_queries(profile.queries, more_queries)
    if (searches, queries) == (profile.searches, profile.queries):
        return profile
    return profile._replace(tastes_stamp=0, searches=searches, queries=queries)


def _add_reviews(draft: Draft, record: Reviews) -> None:
    written = defaultdict(list)
    for review in record.reviews:
        written[review.user].append(review)
    _change(draft, written, _reviewed)


def _reviewed(profile: Profile, more: list[Review]) -> Profile:
    reviews = with_reviews(profile.reviews, more)
    if reviews == profile.reviews:
        return profile
    return profile._replace(tastes_stamp=0, reviews=reviews)


def _merge_profiles(draft: Draft, merge: Merge) -> None:
    visitor, account = draft.profile(merge.user), draft.profile(merge.into)
    account = merged(account, visitor.history, visitor.seen)
    account = _searched(account, visitor.searches, visitor.queries)
    account = _reviewed(account, reviews_in(visitor.reviews))
    account = account._replace(declared=account.declared or visitor.declared)
    draft.put_profiles([(merge.into, account)])
    draft.delete_profile(merge.user)


def _erase(draft: Draft, erasure: Erasure) -> None:
    blocked_by = draft.profile(erasure.user).relations
    draft.delete_profile(erasure.user)
    if blocked_by:
        draft.put_profiles([(erasure.user, Profile(relations=blocked_by))])
    draft.set_fact(ERASED_AT, draft.fact(ERASED_AT) or erasure.time)
    draft.set_fact(_erasure_fact(erasure.user), erasure.time)


def _erasure_fact(user: int) -> str:
    return f"erased {user}"


def forget_erasures(store: Store, users: Iterable[int], before: int) -> None:
    """After a compaction, for a time before which no replica can still bring a served page."""
    for fact in map(_erasure_fact, users):
        if (store.fact(fact) or before) < before:
            store.remove_fact(fact)


def was_erased(store: Store, user: int, time: int) -> bool:
    """Whether compaction may still have to remove what a user had at a time."""
    if (store.fact(_erasure_fact(user)) or 0) >= time:
        return True
    # A visitor has no profile after a merge, and the account may be the one that was deleted.
    return bool(store.fact(ERASED_AT)) and store.profile(user) == NO_PROFILE
