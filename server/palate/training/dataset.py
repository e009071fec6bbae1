"""What the log says, in the shapes that training reads."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from sys import intern
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from palate._ext.tables import SEARCH
from palate.bundle.schema import Schema
from palate.records import (
    EVENT,
    NO_ITEM,
    Deletions,
    Erasure,
    Events,
    Item,
    Items,
    Keys,
    Mask,
    Merge,
    Relations,
    Review,
    Reviews,
    Rows,
    Table,
    Triple,
    Triples,
    User,
    Users,
    key_of,
    keys_of,
)
from palate.state.catalogue import Catalogue
from palate.state.clock import ActivityClock, Times
from palate.state.columns import empty_columns
from palate.state.counters import ActionWeights
from palate.state.facts import order_facts
from palate.state.identities import NOBODY, Identities
from palate.state.profiles import IMPRESSION_CODE, MAX_HISTORY, encode_declared, entries_of
from palate.state.relations import applied, as_of
from palate.state.searches import MAX_SEARCHES, searches_in, with_searches
from palate.storage.reviews import with_reviews
from palate.storage.store import Profile, Store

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

    def events_until(self, position: int) -> int:
        records = self.records[: bisect_right(self.positions, position)]
        return sum(len(record.table) for record in records if isinstance(record, Events))

    def items_until(self, position: int) -> int:
        """So many of the first items."""
        records = self.records[: bisect_right(self.positions, position)]
        return len({item.item_id for r in records if isinstance(r, Items) for item in r.items})

    def events(self) -> Table:
        """Every event, in order of arrival."""
        packed = b"".join(record.packed for record in self.records if isinstance(record, Events))
        return np.frombuffer(packed, EVENT)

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
    dataset = Dataset(store.last_position())
    users, relations = dataset.users, dataset.relations
    kept: list[tuple[int, Items | Deletions | Events]] = []
    reviews: list[tuple[int, Reviews]] = []
    for position, record in store.records(dataset.position):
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
            kept.append((position, structs.replace(record, user_ids=[])))
        elif isinstance(record, Reviews):
            reviews.append((position, record))
        elif isinstance(record, Items | Deletions):
            kept.append((position, record))
            if isinstance(record, Items):
                dataset.items.update((item.item_id, item) for item in record.items)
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


def build_catalogue(dataset: Dataset, events: Table, schema: Schema) -> Catalogue:
    """Rows go by popularity, so that the ones that requests read sit together in memory."""
    item_ids = dict.fromkeys(dataset.items)
    for record in dataset.records:
        if isinstance(record, Events):
            item_ids.update(dict.fromkeys(record.item_ids))
    names = list(item_ids)
    keys = keys_of(names)
    engaged = np.sort(events["item"][events["action"] != IMPRESSION_CODE])
    counts = np.searchsorted(engaged, keys, "right") - np.searchsorted(engaged, keys)
    catalogue = Catalogue(empty_columns(None, rows=len(names)), schema)
    catalogue.rows_for([names[place] for place in np.argsort(-counts, kind="stable").tolist()])
    if len(events):
        ActivityClock(catalogue.columns).observe(events["time"])
    for record in dataset.records:
        if isinstance(record, Items):
            catalogue.upsert(record)
        elif isinstance(record, Deletions):
            catalogue.delete(record)
        elif not catalogue.columns.total("declared"):
            catalogue.rows_of_events(record)
    order_facts(catalogue.columns)
    catalogue.order_posts()
    catalogue.columns.totals["position"] = dataset.position
    return catalogue


class Likes(NamedTuple):
    """A user's first engagement with each item not disliked since, by user and time."""

    users: Rows
    rows: Rows
    times: Times
    places: NDArray[np.intp]  # in Histories

    def where(self, kept: Mask | NDArray[np.intp]) -> "Likes":
        return Likes(self.users[kept], self.rows[kept], self.times[kept], self.places[kept])

    def renumbered(self, numbers: Rows) -> "Likes":
        """With each row's number in its place, less the rows that have -1."""
        kept = self.where(numbers[self.rows] >= 0)
        return kept._replace(rows=numbers[kept.rows])


class Histories:
    """Every event on an item, less impressions, by user and then in the order of their profile."""

    def __init__(self, events: Table, dataset: Dataset) -> None:
        acted = np.flatnonzero((events["item"] != NO_ITEM) & (events["action"] != IMPRESSION_CODE))
        self.arrivals = acted[np.lexsort((events["time"][acted], events["user"][acted]))]
        ordered = events[self.arrivals]
        self.entries, self.searched = entries_of(ordered), ordered["searched"].copy()
        self.user_keys: Keys
        self.user_keys, firsts, users = np.unique(
            ordered["user"], return_index=True, return_inverse=True
        )
        self.users, self.starts = users.astype(np.int32), np.append(firsts, len(ordered))
        self._dataset, self.searches = dataset, dataset.searches()
        self._searchers = self.searches["user"].copy()
        self.queries_of: Callable[[int, int], bytes] = lambda key, now: b""  # if a model reads them

    def numbers(self, keys: Keys) -> Rows:
        """Each user's place in user_keys, or -1."""
        places = np.searchsorted(self.user_keys, keys)
        found = np.append(self.user_keys, NOBODY)[places] == keys
        return np.where(found & (keys != NOBODY), places, -1).astype(np.int32)

    def likes(self, rows: NDArray[np.int32] | Keys, weights: ActionWeights, repeats: bool) -> Likes:
        """`rows` numbers each entry's item. With `repeats`, every engagement counts."""
        pairs = self.users.astype(np.int64) << 32 | rows
        liked = np.flatnonzero(weights.liked(self.entries, pairs))
        places = liked if repeats else np.sort(liked[np.unique(pairs[liked], return_index=True)[1]])
        times = self.entries["time"][places]
        return Likes(self.users[places], rows[places].astype(np.int32), times, places)

    def profile(self, user: int, end: int, now: int, unsearched: int = 0) -> Profile:
        """As it was at a time, before the entry at a place, less its last stretch of searching."""
        key = int(self.user_keys[user])
        declared, relations = self._dataset.users.get(key), self._dataset.relations.get(key, b"")
        written = [review for review in self._dataset.reviews.get(key, ()) if review.time < now]
        history = self.entries[max(self.starts[user], end - MAX_HISTORY) : end].tobytes()
        return Profile(
            declared=encode_declared(declared) if declared else b"",
            relations=relations and as_of(relations, now),
            searches=self.searches_of(key, now - unsearched),
            queries=self.queries_of(key, now - unsearched),
            reviews=with_reviews(b"", written) if written else b"",
            history=history,
        )

    def searches_of(self, key: int, now: int) -> bytes:
        """Packed, as they were at a time."""
        first, end = (np.searchsorted(self._searchers, key, side) for side in ("left", "right"))
        if first == end:
            return b""
        own = self.searches[first:end]
        own = own[own["time"] < now][-8 * MAX_SEARCHES :]
        return with_searches(b"", own[["key", "time"]].astype(SEARCH).tobytes())
