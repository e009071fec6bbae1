"""What the writes take: plain dicts with the fields of data.proto. None means absent."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Required, TypedDict
from uuid import uuid4

from palate_client.values import Scalar, content_of, names_of, text_of, timestamp_of


class Item(TypedDict, total=False):
    item_id: Required[str]
    title: str
    text: str
    categories: Iterable[str]
    author_id: str
    hidden: bool
    created: datetime | None
    expires: datetime | None
    vector: Iterable[float] | None
    attributes: Mapping[str, Scalar | None]
    image: bytes | Path | None
    video: bytes | Path | None


class User(TypedDict, total=False):
    user_id: Required[str]
    age: int | None
    gender: str
    attributes: Mapping[str, Scalar | None]


class Event(TypedDict, total=False):
    user_id: Required[str]
    item_id: str
    action: Required[str]
    event_id: str
    event_time: datetime | None
    feed_id: str
    value: float | None
    query: str
    teaser_id: str


class Relation(TypedDict, total=False):
    user_id: Required[str]
    author_id: Required[str]
    kind: Required[Literal["follow", "friend", "block", "mute"]]
    remove: bool


def stamp(events: Iterable[Event]) -> list[Event]:
    """Copies that all have an id and a time, and so count once however often they are sent."""
    now, prefix = datetime.now(UTC), uuid4().hex
    return [
        {
            **event,
            "event_id": event.get("event_id") or f"{prefix}{place:x}",
            "event_time": event.get("event_time") or now,
        }
        for place, event in enumerate(events)
    ]


def message_fields(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Protobuf takes None as absent."""
    fields = dict(entry)
    for name in _CONVERTERS.keys() & fields:
        if (value := fields[name]) is not None:
            fields[name] = _CONVERTERS[name](value, name)
    return fields


def _texts(attributes: Mapping[str, Scalar | None], field: str) -> dict[str, str]:
    return {name: text_of(value) for name, value in attributes.items() if value is not None}


_CONVERTERS: dict[str, Callable[[Any, str], Any]] = {
    "created": timestamp_of,
    "expires": timestamp_of,
    "event_time": timestamp_of,
    "categories": names_of,
    "attributes": _texts,
    "image": content_of,
    "video": content_of,
    "kind": lambda kind, field: f"RELATION_KIND_{kind}".upper(),
}
