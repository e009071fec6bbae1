"""A Kafka record's bytes into the message that a call would carry."""

import re
from typing import NamedTuple, TypeVar
from zlib import crc32

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from palate.errors import InputError
from palate.ingest import rules
from palate.v1 import data_pb2

Entry = TypeVar("Entry", data_pb2.Item, data_pb2.Event)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[{\[]")


class Delivery(NamedTuple):
    """One record of a topic."""

    topic: str
    partition: int
    offset: int
    timestamp: int  # in milliseconds; not positive if there is none
    key: bytes | None
    value: bytes | None

    @property
    def place(self) -> tuple[str, int]:
        return self.topic, self.partition

    @property
    def size(self) -> int:
        return len(self.key or b"") + len(self.value or b"")


def item_in(value: bytes) -> data_pb2.Item:
    return _parsed(value, data_pb2.Item)


def deleted_id(key: bytes | None) -> str:
    try:
        return rules.check_id((key or b"").decode(), "a tombstone's key")
    except UnicodeDecodeError:
        raise InputError("a tombstone's key is not UTF-8; give the item's id as text") from None


def event_in(delivery: Delivery, now: int) -> data_pb2.Event:
    if delivery.value is None:
        raise InputError("a tombstone deletes only an item; to forget a user, call DeleteUser")
    event = _parsed(delivery.value, data_pb2.Event)
    if not event.event_id:
        # The time and the content tell it from what had its offset in an earlier topic.
        event.event_id = " ".join(map(str, (*delivery[:4], crc32(delivery.value))))
    if delivery.timestamp > 0 and not event.HasField("event_time"):
        event.event_time.FromMicroseconds(min(1000 * delivery.timestamp, now))
    return event


def _parsed(value: bytes, kind: type[Entry]) -> Entry:
    name = kind.DESCRIPTOR.full_name
    if value.startswith(b"\0"):
        raise InputError(f"a zero byte comes first, as from a schema registry; send a bare {name}")
    problem = f"this is not a {name}, as protobuf or as a JSON object"
    if _JSON_START.match(value):
        try:
            if not value.rstrip().endswith(b"}"):
                raise InputError("it must be one whole object")
            return json_format.Parse(value.decode("utf-8-sig"), kind())
        except (json_format.ParseError, UnicodeDecodeError, InputError) as error:
            problem = f"this is not the JSON of a {name}: {error}"
        # Protobuf starts with a newline, and then with "{" if the id has 123 bytes.
        if not value.startswith(b"\n"):
            raise InputError(problem)
    try:
        return kind.FromString(value)
    except DecodeError:
        raise InputError(problem) from None
