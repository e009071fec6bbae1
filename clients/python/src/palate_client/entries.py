"""What the writes take: plain dicts with the fields of data.proto. None means absent."""

from collections.abc import Iterable, Mapping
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
    now = datetime.now(UTC)
    return [
        {
            **event,
            "event_id": event.get("event_id") or uuid4().hex,
            "event_time": event.get("event_time") or now,
        }
        for event in events
    ]


def message_fields(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _field(name, value) for name, value in entry.items() if value is not None}


def _field(name: str, value: Any) -> Any:
    match name:
        case "created" | "expires" | "event_time":
            return timestamp_of(value, name)
        case "categories":
            return names_of(value, name)
        case "attributes":
            return {key: text_of(each) for key, each in value.items() if each is not None}
        case "image" | "video":
            return content_of(value, name)
        case "kind":
            return f"RELATION_KIND_{value}".upper()
    return value
