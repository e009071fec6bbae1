"""Python values as protobuf fields."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from palate_client.batches import MAX_REQUEST_BYTES

Scalar = str | int | float | bool
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def text_of(value: Scalar) -> str:
    """One spelling for attributes and for the filters that are compared with them."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def names_of(names: Iterable[str], field: str) -> list[str]:
    # A lone string would otherwise be sent as one name for each of its letters.
    if isinstance(names, str):
        raise TypeError(f"{field} is one string; give a list, as in [{names!r}]")
    return list(names)


def content_of(file: bytes | Path, field: str) -> bytes:
    # A string could be a path, a URL or base64.
    if not isinstance(file, bytes | bytearray | memoryview | Path):
        raise TypeError(
            f"{field} is a {type(file).__name__}; give a file's bytes or a pathlib.Path"
        )
    size = file.stat().st_size if isinstance(file, Path) else len(file)
    if size >= MAX_REQUEST_BYTES:
        raise ValueError(
            f"{field} has {size:,} bytes and a call holds {MAX_REQUEST_BYTES >> 20} MiB; "
            "shrink the file, or give its path to `palate import`"
        )
    return file.read_bytes() if isinstance(file, Path) else bytes(file)


def timestamp_of(time: datetime, field: str) -> dict[str, int]:
    if not isinstance(time, datetime):
        raise TypeError(f"{field} is {time!r}; give a datetime")
    # Python takes a naive time as local, and protobuf takes it as UTC.
    if time.utcoffset() is None:
        raise ValueError(f"{field} has no time zone; give it one, as datetime.now(UTC) does")
    since = time - _EPOCH  # several times as quick as Timestamp.FromDatetime
    return {"seconds": since.days * 86_400 + since.seconds, "nanos": since.microseconds * 1000}
