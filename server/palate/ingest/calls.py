"""Write requests into records. This runs in the serving workers, and for the topics."""

from collections.abc import Mapping
from math import nan
from struct import Struct

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from palate.errors import InputError
from palate.ingest import rules
from palate.records import (
    NO_ITEM,
    RELATION,
    SECOND,
    Deletions,
    Erasure,
    Events,
    Item,
    Items,
    Merge,
    Relations,
    Users,
    code_of,
    digest_of,
    key_of,
)
from palate.v1 import data_pb2

_pack_event = Struct("<qqqqIff?").pack  # one row of records.EVENT
_RELATION_KINDS = {
    data_pb2.RelationKind.Value(f"RELATION_KIND_{name.upper()}"): kind
    for name, kind in rules.RELATION_KINDS.items()
}


class EntryError(InputError):
    """One entry of a request is wrong. `reason` leaves out which."""

    reason: str


def items_record(request: data_pb2.UpsertItemsRequest, now: int) -> Items:
    rules.check_batch(len(request.items), "items")
    items = []
    length = None
    for index, entry in enumerate(request.items):
        try:
            item = checked_item(entry, now)
            length = rules.check_vector_length(item.vector, length)
        except InputError as error:
            raise _placed(error, f"items[{index}]", item_id=entry.item_id) from None
        items.append(item)
    return Items(items)


def deletions_record(request: data_pb2.DeleteItemsRequest) -> Deletions:
    rules.check_batch(len(request.item_ids), "item_ids")
    return Deletions(
        [rules.check_id(name, f"item_ids[{index}]") for index, name in enumerate(request.item_ids)]
    )


def users_record(request: data_pb2.UpsertUsersRequest) -> Users:
    rules.check_batch(len(request.users), "users")
    users = []
    for index, entry in enumerate(request.users):
        try:
            users.append(
                rules.checked_user(entry.user_id, entry.age, entry.gender, dict(entry.attributes))
            )
        except InputError as error:
            raise _placed(error, f"users[{index}]", user_id=entry.user_id) from None
    return Users(users)


def events_record(
    request: data_pb2.RecordEventsRequest, actions: Mapping[str, float], now: int, burst: int = 0
) -> Events:
    rules.check_batch(len(request.events), "events")
    user_keys: dict[str, int] = {}
    item_keys: dict[str, int] = {}
    kinds: dict[str, tuple[str, int]] = {}  # by an action as it is spelled: its name and code
    rows, queries, feed_ids, teaser_ids = [], [], [], []
    for index, event in enumerate(request.events):
        user_id, item_id, event_id = event.user_id, event.item_id, event.event_id
        query, feed_id, teaser_id = event.query, event.feed_id, event.teaser_id
        try:
            if user_id not in user_keys:
                user_keys[user_id] = _key(user_id, "user_id")
            if (spelled := event.action) not in kinds:
                action = rules.known_action(spelled, actions)
                kinds[spelled] = action, code_of(action)
            action, code = kinds[spelled]
            if item_id not in item_keys and (item_id or action != rules.SEARCH):
                item_keys[item_id] = _key(item_id, "item_id")
            time = now
            if event.HasField("event_time"):
                time = rules.check_time(_time(event.event_time, "event_time"), "event_time", now)
            value = rules.check_number(event.value, "value") if event.HasField("value") else nan
            key = _key(event_id, "event_id") if event_id else 0
            queries.append(query and rules.check_size(query, "query", rules.MAX_QUERY_BYTES))
            feed_ids.append(feed_id and rules.check_size(feed_id, "feed_id", rules.MAX_ID_BYTES))
            teaser_ids.append(teaser_id and rules.check_id(teaser_id, "teaser_id"))
        except InputError as error:
            place = f"events[{index}]"
            raise _placed(
                error, place, event_id=event_id, user_id=user_id, item_id=item_id
            ) from None
        item = item_keys.get(item_id, NO_ITEM)
        rows.append(_pack_event(user_keys[user_id], item, time, key, code, value, nan, query))
    return Events(
        b"".join(rows),
        list(user_keys),
        list(item_keys),
        list(dict(kinds.values())),
        queries if any(queries) else [],
        feed_ids if any(feed_ids) else [],
        now,
        burst,
        teaser_ids if any(teaser_ids) else [],
    )


def relations_record(request: data_pb2.UpdateRelationsRequest) -> Relations:
    rules.check_batch(len(request.relations), "relations")
    rows = []
    for index, entry in enumerate(request.relations):
        try:
            rows.append(_relation(entry))
        except InputError as error:
            place = f"relations[{index}]"
            raise _placed(error, place, user_id=entry.user_id, author_id=entry.author_id) from None
    return Relations(np.array(rows, RELATION).tobytes())


def merge_record(request: data_pb2.MergeUsersRequest, now: int) -> Merge:
    visitor = rules.check_id(request.from_user_id, "from_user_id")
    account = rules.check_id(request.into_user_id, "into_user_id")
    if visitor == account:
        raise InputError(
            f"from_user_id and into_user_id are both {rules.quoted(account)}; "
            "give the visitor's id and the account's"
        )
    return Merge(key_of(visitor), key_of(account), now)


def erasure_record(request: data_pb2.DeleteUserRequest, now: int) -> Erasure:
    return Erasure(_key(request.user_id, "user_id"), now)


def _key(text: str, field: str) -> int:
    if not 0 < len(packed := text.encode()) <= rules.MAX_ID_BYTES:
        rules.check_id(text, field)  # which says what is wrong
    return digest_of(packed)


def _relation(entry: data_pb2.Relation) -> tuple[int, int, int, bool]:
    user, author = _key(entry.user_id, "user_id"), _key(entry.author_id, "author_id")
    if user == author:
        raise InputError("user_id and author_id are the same; relate a user to someone else")
    if entry.kind not in _RELATION_KINDS:
        found = f"{entry.kind} is unknown" if entry.kind else "is unspecified"
        names = ", ".join(map(data_pb2.RelationKind.Name, _RELATION_KINDS))
        raise InputError(f"kind {found}; use one of {names}")
    return user, author, _RELATION_KINDS[entry.kind], entry.remove


def checked_item(entry: data_pb2.Item, now: int) -> Item:
    return rules.check_item(_item(entry), now)


def _item(entry: data_pb2.Item) -> Item:
    return Item(
        entry.item_id,
        entry.title,
        entry.text,
        rules.distinct_categories(entry.categories),
        entry.author_id,
        _time(entry.created, "created") if entry.HasField("created") else None,
        _time(entry.expires, "expires") if entry.HasField("expires") else None,
        entry.hidden,
        rules.packed_vector(np.array(entry.vector[:], np.float32)) if entry.vector else b"",
        dict(entry.attributes),
    )


def _time(stamp: Timestamp, field: str) -> int:
    nanos = stamp.nanos
    if not 0 <= nanos < 1_000_000_000:
        raise InputError(f"{field}.nanos is {nanos}; give 0 to 999,999,999")
    return stamp.seconds * SECOND + nanos // 1000


def _placed(error: InputError, place: str, **ids: str) -> EntryError:
    named = ", ".join(f"{field} {rules.quoted(value)}" for field, value in ids.items() if value)
    placed = EntryError(f"{place} ({named}): {error}" if named else f"{place}: {error}")
    placed.reason = str(error)
    return placed
