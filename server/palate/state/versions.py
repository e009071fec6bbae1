"""Which versions of items, users, teasers and triples in the log still count for something."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec import structs

from palate.records import (
    Deletions,
    Events,
    Item,
    Items,
    Merge,
    Record,
    Reviews,
    Teasers,
    Triples,
    Users,
    key_of,
)
from palate.state.profiles import IMPRESSION_CODE

Listing = TypeVar("Listing", Items, Deletions, Users, Teasers)


@dataclass(slots=True)
class _Story:
    """The positions of the records that the catalogue takes something from, for one item."""

    named: int  # first, by an upsert or a deletion
    listed: int = 0  # first upserted: this gives its place among the items, and its age
    latest: int = 0
    dated: int = 0  # last given a time of creation
    hider: int = 0  # last hidden, shown or deleted
    hidden: bool = False
    deleted: bool = False


class Versions:
    """Note every record in order. Then `thinned` gives each one's lasting part."""

    def __init__(self) -> None:
        self._stories: dict[int, _Story] = {}
        self._users: dict[int, int] = {}  # by key, the position of the latest, as is the next
        self._teasers: dict[int, int] = {}
        self._pinned_items: set[tuple[int, int]] = set()  # positions and keys, as is the next
        self._pinned_users: set[tuple[int, int]] = set()
        self._engaged: set[int] = set()
        self._teased: set[int] = set()
        self._offsets: dict[str, int] = {}  # by partition, the position of the latest
        self._graph_start = 0
        self._has_file = self._lead_moved = False
        # For each item that an event brought into the catalogue, that event's position.
        self.implied: dict[int, int] = {}

    def note(self, position: int, record: Record) -> None:
        if isinstance(record, Items | Deletions):
            self._offsets.update(dict.fromkeys(record.offsets, position))
        if isinstance(record, Events):
            self._note_events(position, record)
        elif isinstance(record, Items):
            self._note_items(position, record)
        elif isinstance(record, Deletions):
            for item_id in record.item_ids:
                story = self._story(key_of(item_id), position)
                story.hider, story.hidden, story.deleted = position, True, True
        elif isinstance(record, Users):
            self._users.update((key_of(user.user_id), position) for user in record.users)
        elif isinstance(record, Merge):  # what it makes of the two depends on both
            for user in {record.user, record.into} & self._users.keys():
                self._pinned_users.add((self._users[user], user))
        elif isinstance(record, Teasers):
            self._teasers.update((key_of(entry.item_id), position) for entry in record.items)
        elif isinstance(record, Reviews):
            self._engaged.update(review.item for review in record.reviews)
        elif isinstance(record, Triples) and record.replaces:
            self._graph_start = position

    def thinned(self, position: int, record: Record) -> Record | None:
        if isinstance(record, Items):
            items = {item.item_id: item for item in record.items}.values()
            kept = [lasting for item in items if (lasting := self._lasting(position, item))]
            return _with(record, "items", kept) or self._marker(position, record)
        if isinstance(record, Deletions):
            item_ids = [i for i in record.item_ids if self._counts(position, key_of(i))]
            return _with(record, "item_ids", item_ids) or self._marker(position, record)
        if isinstance(record, Users):
            users = [u for u in record.users if self._declares(position, key_of(u.user_id))]
            return _with(record, "users", users)
        if isinstance(record, Teasers):
            teasers = [t for t in record.items if self._teases(position, key_of(t.item_id))]
            return _with(record, "items", teasers)
        return None if isinstance(record, Triples) and position < self._graph_start else record

    def _story(self, key: int, position: int) -> _Story:
        if key not in self._stories:
            self._stories[key], self._lead_moved = _Story(position), True
        return self._stories[key]

    def _note_events(self, position: int, record: Events) -> None:
        table = record.table
        self._engaged.update(table["item"][table["action"] != IMPRESSION_CODE].tolist())
        if record.teaser_ids:
            self._teased.update(table["item"][list(map(bool, record.teaser_ids))].tolist())
        if not self._has_file:
            for key in table["item"].tolist():
                if key not in self._stories:
                    self.implied.setdefault(key, position)

    def _note_items(self, position: int, record: Items) -> None:
        shown = None
        for key, item in {key_of(item.item_id): item for item in record.items}.items():
            story = self._story(key, position)
            story.listed, story.latest, story.deleted = story.listed or position, position, False
            if item.created is not None:
                story.dated = position
            if not record.keeps_hides:
                story.hider, story.hidden = position, item.hidden
            elif story.hider and not self._has_file:
                self._pinned_items.add((story.hider, key))
            if not story.hidden and (shown is None or story.listed == position):
                shown = key
        # Any record that shows an item can be the one that declares the catalogue.
        if shown is not None and not self._has_file and (self._lead_moved or record.from_file):
            self._pinned_items.add((position, shown))
            self._has_file, self._lead_moved = record.from_file, False

    def _marker(self, position: int, record: Items | Deletions) -> Record | None:
        """How far a topic has been read must outlast what was read from it."""
        is_latest = any(self._offsets[name] == position for name in record.offsets)
        marker = Deletions([], record.offsets) if is_latest else None
        return record if marker == record else marker

    def _counts(self, position: int, key: int) -> bool:
        story = self._stories[key]
        roles = story.named, story.listed, story.dated, story.hider
        return position in roles or (position, key) in self._pinned_items

    def _is_gone(self, key: int) -> bool:
        """A deleted item's content still shapes the tastes of those who engaged with it."""
        story = self._stories.get(key)
        return bool(story and story.deleted and key not in self._engaged)

    def _lasting(self, position: int, item: Item) -> Item | None:
        key = key_of(item.item_id)
        if position == self._stories[key].latest and not self._is_gone(key):
            return item
        if self._counts(position, key):
            return Item(
                item.item_id, author_id=item.author_id, created=item.created, hidden=item.hidden
            )
        return None

    def _declares(self, position: int, user: int) -> bool:
        return self._users[user] == position or (position, user) in self._pinned_users

    def _teases(self, position: int, item: int) -> bool:
        """Events that name a teaser are of no use without its words."""
        return item in self._teased or (self._teasers[item] == position and not self._is_gone(item))


def _with(record: Listing, name: str, entries: Sequence[object]) -> Listing | None:
    if not entries:
        return None
    same = entries == getattr(record, name)
    return record if same else structs.replace(record, **{name: entries})
