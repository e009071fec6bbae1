"""Python values as protobuf fields."""

from collections.abc import Iterable
from datetime import datetime

from google.protobuf.timestamp_pb2 import Timestamp

Scalar = str | int | float | bool


def text_of(value: Scalar) -> str:
    """One spelling for attributes and for the filters that are compared with them."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def names_of(names: Iterable[str], field: str) -> list[str]:
    # A lone string would otherwise be sent as one name for each of its letters.
    if isinstance(names, str):
        raise TypeError(f"{field} is one string; give a list, as in [{names!r}]")
    return list(names)


def timestamp_of(time: datetime, field: str) -> Timestamp:
    if not isinstance(time, datetime):
        raise TypeError(f"{field} is {time!r}; give a datetime")
    # Python takes a naive time as local, and protobuf takes it as UTC.
    if time.utcoffset() is None:
        raise ValueError(f"{field} has no time zone; give it one, as datetime.now(UTC) does")
    timestamp = Timestamp()
    timestamp.FromDatetime(time)
    return timestamp
