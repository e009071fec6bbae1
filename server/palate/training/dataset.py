"""What the log says, in the shapes that training reads."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from sys import intern
from typing import cast

import numpy as np
from msgspec import structs

from palate.records import (
    EVENT,
    Deletions,
    Erasure,
    Events,
    Item,
    Items,
    Keys,
    Mask,
    Merge,
    Record,
    Relations,
    Review,
    Reviews,
    Table,
    Triple,
    Triples,
    User,
    Users,
    key_of,
)
from palate.state.identities import NOBODY, Identities
from palate.state.relations import applied
from palate.state.searches import searches_in
from palate.storage.store import Store

_USERS_SEARCH = np.dtype([("user", "<i8"), ("key", "<i8"), ("time", "<i8")])


@dataclass
class Dataset:
    """The log with merges and erasures applied."""

    position: int = 0
    records: list[Items | Deletions | Events] = field(default_factory=list)
    items: dict[str, Item] = field(default_factory=dict)
    users: dict[int, User] = field(default_factory=dict)
    relations: dict[int, bytes] = field(default_factory=dict)
    identities: Identities = field(default_factory=Identities)
    positions: list[int] = field(default_factory=list)  # of the records
    triples: dict[Triple, None] = field(default_factory=dict)  # distinct, in order of arrival
    reviews: dict[int, list[Review]] = field(default_factory=dict)  # by user, oldest first
    _joined: Table | None = field(default=None, init=False, repr=False, compare=False)

    def events_until(self, position: int) -> int:
        records = self.records[: bisect_right(self.positions, position)]
        return sum(len(record.table) for record in records if isinstance(record, Events))

    def items_until(self, position: int) -> int:
        """So many of the first items."""
        records = self.records[: bisect_right(self.positions, position)]
        return len({item.item_id for r in records if isinstance(r, Items) for item in r.items})

    def events(self) -> Table:
        """Every event, in order of arrival. The records then hold views of it, not copies."""
        if self._joined is None:
            records = [record for record in self.records if isinstance(record, Events)]
            rest = memoryview(b"".join(record.packed for record in records))
            self._joined = np.frombuffer(rest, EVENT)
            for record in records:
                size = len(record.packed)
                record.packed, rest = cast(bytes, rest[:size]), rest[size:]
        return self._joined

    def feed_ids(self) -> Keys:
        """For each event, the key of the page that it names, or 0."""
        keys = [np.zeros(0, np.int64)]
        for record in self.records:
            if isinstance(record, Events):
                named = [key_of(feed_id) if feed_id else 0 for feed_id in record.feed_ids]
                keys.append(np.array(named) if named else np.zeros(len(record.table), np.int64))
        return np.concatenate(keys)

    def searches(self) -> Table:
        """Search terms and the items that they led to, by user and time."""
        records = (r for r in self.records if isinstance(r, Events) and r.queries)
        found = np.fromiter((entry for r in records for entry in searches_in(r)), _USERS_SEARCH)
        return found[np.lexsort((found["time"], found["user"]))]

    def keeping(self, kept: Mask) -> "Dataset":
        """The same, with only some of the events."""
        records, first = [], 0
        for record in self.records:
            if isinstance(record, Events):
                end = first + len(record.table)
                record, first = record.select(np.flatnonzero(kept[first:end])), end
            records.append(record)
        return replace(self, records=records)


def read_dataset(store: Store) -> Dataset:
    end = store.last_position()
    return dataset_of(store.records(end), end)


def dataset_of(records: Iterable[tuple[int, Record]], end: int = 0) -> Dataset:
    """From some of the log's records, each with its position."""
    dataset = Dataset(end)
    users, relations = dataset.users, dataset.relations
    kept: list[tuple[int, Items | Deletions | Events]] = []
    reviews: list[tuple[int, Reviews]] = []
    for position, record in records:
        if isinstance(record, Users):
            users.update((key_of(user.user_id), user) for user in record.users)
        elif isinstance(record, Relations | Merge | Erasure):
            relations.update(applied(record, lambda user: relations.get(user, b"")))
            if not isinstance(record, Relations):
                dataset.identities.add(position, record)
                if (declared := users.pop(record.user, None)) and isinstance(record, Merge):
                    users.setdefault(record.into, declared)
        elif isinstance(record, Triples):
            if record.replaces:
                dataset.triples.clear()
            for head, relation, tail in record.triples:
                dataset.triples[intern(head), intern(relation), intern(tail)] = None
        elif isinstance(record, Events):
            item_ids = list(map(intern, record.item_ids))
            kept.append((position, structs.replace(record, user_ids=[], item_ids=item_ids)))
        elif isinstance(record, Reviews):
            reviews.append((position, record))
        elif isinstance(record, Items | Deletions):
            kept.append((position, record))
            if isinstance(record, Items):
                dataset.items.update((item.item_id, item) for item in map(_lean, record.items))
    dataset.reviews = _latest_reviews(reviews, dataset.identities)
    dataset.positions = [position for position, _ in kept]
    while kept:
        position, record = kept.pop()
        if isinstance(record, Events):
            table = record.table.copy()
            table["user"] = dataset.identities.owners(table["user"], position)
            record.packed = table.tobytes()
            if not (owned := table["user"] != NOBODY).all():
                record = record.select(np.flatnonzero(owned))
        dataset.records.append(record)
    dataset.records.reverse()
    return dataset


def _lean(item: Item) -> Item:
    """Equal values become one object, as a large catalogue repeats most of them."""
    item.item_id, item.author_id = intern(item.item_id), intern(item.author_id)
    item.categories = _shared_categories(item.categories)
    item.attributes = _shared_attributes(tuple(item.attributes.items()))
    return item


@lru_cache(maxsize=4096)
def _shared_categories(categories: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(intern, categories))


@lru_cache(maxsize=1024)
def _shared_attributes(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {name: intern(value) for name, value in pairs}


def _latest_reviews(
    records: list[tuple[int, Reviews]], identities: Identities
) -> dict[int, list[Review]]:
    owned = [
        structs.replace(review, user=owner)
        for position, record in records
        for review in record.reviews
        if (owner := identities.owner(review.user, position)) != NOBODY
    ]
    latest = {(r.user, r.item): r for r in sorted(owned, key=lambda review: review.time)}
    by_user: dict[int, list[Review]] = {}
    for review in sorted(latest.values(), key=lambda review: review.time):
        by_user.setdefault(review.user, []).append(review)
    return by_user
