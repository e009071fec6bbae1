"""The rules that files and calls share. Messages name the field; callers add the place."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike

from palate.errors import InputError
from palate.records import BLOCK, FOLLOW, FRIEND, HOUR, MUTE, Item, User

MAX_ID_BYTES = 512
MAX_BATCH = 10_000
MAX_AHEAD = HOUR
MAX_TITLE_BYTES = 16 << 10
MAX_TEXT_BYTES = 1 << 20
MAX_QUERY_BYTES = 4 << 10
MAX_CATEGORIES = 1000
MAX_ATTRIBUTES = 1000
MAX_ATTRIBUTE_BYTES = 64 << 10
MAX_VECTOR_LENGTH = 16_384
MAX_AGE = 130
MAX_FLOAT = float(np.finfo(np.float32).max)
# The years 1 to 9999, which is all that a protobuf Timestamp can hold.
MIN_TIME = -62_135_596_800_000_000
MAX_TIME = 253_402_300_799_999_999
SEARCH = "search"
RELATION_KINDS = {"follow": FOLLOW, "friend": FRIEND, "block": BLOCK, "mute": MUTE}

_FLOAT32 = np.dtype("<f4")
_GENDERS = {"female": "f", "woman": "f", "male": "m", "man": "m"}


def quoted(text: str) -> str:
    """Outside text, short and on one line, for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_time(time: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(microseconds=time)).isoformat(" ", "seconds")


def check_size(value: str, field: str, limit: int) -> str:
    # A character takes at most four bytes, so short text need not be encoded.
    if len(value) * 4 > limit and (size := len(value.encode())) > limit:
        raise InputError(f"{field} has {size:,} bytes; shorten it to at most {limit:,}")
    return value


def check_id(value: str, field: str) -> str:
    if not value:
        raise InputError(f"{field} is empty; give it 1 to {MAX_ID_BYTES} bytes of text")
    return check_size(value, field, MAX_ID_BYTES)


def check_batch(count: int, field: str) -> None:
    if count > MAX_BATCH:
        raise InputError(f"{field} has {count:,} entries; send at most {MAX_BATCH:,} in one call")


def check_time(time: int, field: str, now: int | None) -> int:
    """Without `now`, the time may lie anywhere in the future."""
    if not MIN_TIME <= time <= MAX_TIME:
        raise InputError(f"{field} is outside the years 1 to 9999; check its unit")
    if now is not None and time > now + MAX_AHEAD:
        raise InputError(
            f"{field} is {format_time(time)} UTC, more than an hour in the future; "
            "check the date, its time zone and the clock that wrote it"
        )
    return time


def check_number(value: float, field: str) -> float:
    if not abs(value) <= MAX_FLOAT:
        raise InputError(f"{field} is {value}; give a finite 32-bit number, or leave it out")
    return value


def known_action(name: str, actions: Mapping[str, float]) -> str:
    action = name.strip().lower()
    if action not in actions:
        found = f"{quoted(name)} is unknown" if action else "is empty"
        raise InputError(
            f"action {found}; use one of {', '.join(sorted(actions))}, "
            "or give a new action a weight under [actions] in palate.toml"
        )
    return action


def packed_vector(numbers: ArrayLike) -> bytes:
    vector = np.asarray(numbers)
    if vector.dtype != _FLOAT32:
        with np.errstate(over="ignore"):
            vector = vector.astype(_FLOAT32)
    if len(vector) > MAX_VECTOR_LENGTH:
        raise InputError(f"vector has {len(vector):,} numbers; use at most {MAX_VECTOR_LENGTH:,}")
    finite = np.isfinite(vector)
    if np.count_nonzero(finite) < len(vector):
        place = int(finite.argmin())
        raise InputError(
            f"vector holds {vector[place]} at index {place}; give finite 32-bit numbers only"
        )
    return vector.tobytes()


def check_vector_length(vector: bytes, length: int | None) -> int | None:
    """Returns the length that later vectors must have."""
    found = len(vector) // 4
    if found and length and found != length:
        raise InputError(
            f"vector has {found} numbers and earlier ones have {length}; "
            "give every vector the same length"
        )
    return length or found or None


def distinct_categories(names: Iterable[str]) -> tuple[str, ...]:
    categories = tuple(dict.fromkeys(filter(None, map(str.strip, names))))
    if len(categories) > MAX_CATEGORIES:
        raise InputError(f"categories has {len(categories):,} names; keep {MAX_CATEGORIES:,}")
    for name in categories:
        check_size(name, "a name in categories", MAX_ID_BYTES)
    return categories


def check_item(item: Item, now: int) -> Item:
    check_id(item.item_id, "item_id")
    check_size(item.title, "title", MAX_TITLE_BYTES)
    check_size(item.text, "text", MAX_TEXT_BYTES)
    check_size(item.author_id, "author_id", MAX_ID_BYTES)
    if item.created is not None:
        check_time(item.created, "created", now)
    if item.expires is not None:
        check_time(item.expires, "expires", None)
    _check_attributes(item.attributes)
    return item


def checked_user(user_id: str, age: float, gender: str, attributes: dict[str, str]) -> User:
    """An age of 0 is unknown."""
    check_id(user_id, "user_id")
    if age and not 1 <= age <= MAX_AGE:
        raise InputError(f"age is {age:g}; give years from 1 to {MAX_AGE}, or 0 for unknown")
    word = check_size(gender, "gender", MAX_ID_BYTES).strip().lower()
    _check_attributes(attributes)
    return User(user_id, int(age) or None, _GENDERS.get(word, word), attributes)


def _check_attributes(attributes: dict[str, str]) -> None:
    if len(attributes) > MAX_ATTRIBUTES:
        raise InputError(f"attributes has {len(attributes):,} entries; keep {MAX_ATTRIBUTES:,}")
    for name, value in attributes.items():
        check_id(name, "a name in attributes")
        if len(value) * 4 > MAX_ATTRIBUTE_BYTES:
            check_size(value, f"attribute {quoted(name)}", MAX_ATTRIBUTE_BYTES)
