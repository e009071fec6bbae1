"""A user's history, and how events merge into it."""

from collections.abc import Iterator

import numpy as np
from msgspec import msgpack

from palate.config import IMPRESSION
from palate.records import NO_ITEM, Table, User, code_of
from palate.storage.store import Profile

# Oldest first. Mirrors Entry in ext/palate/_ext/layout.pxd.
ENTRY = np.dtype(
    [("item", "<i8"), ("time", "<i8"), ("arrival", "<i8"), ("action", "<u4"), ("value", "<f4")]
)
MAX_HISTORY = 10_000
MAX_SEEN = 2_000
IMPRESSION_CODE = code_of(IMPRESSION)
_ARRIVALS_PER_RECORD = 1 << 20

encode_declared = msgpack.Encoder().encode
decode_declared = msgpack.Decoder(User).decode


def entries_of(events: Table, position: int = 0) -> Table:
    """Entries for the events of the record at a log position, which orders equal times."""
    entries = np.empty(len(events), ENTRY)
    for name in ("item", "time", "action", "value"):
        entries[name] = events[name]
    entries["arrival"] = position * _ARRIVALS_PER_RECORD + np.arange(len(events))
    return entries


def entries_by_user(events: Table, position: int) -> Iterator[tuple[int, bytes, bytes]]:
    """Each user's new (history, seen) entries, packed and in order."""
    entries = entries_of(events, position)
    with_item = np.flatnonzero(events["item"] != NO_ITEM)
    shown = events["action"] == IMPRESSION_CODE
    order = with_item[np.lexsort([c[with_item] for c in (events["time"], shown, events["user"])])]
    users, starts, counts = np.unique(events["user"][order], return_index=True, return_counts=True)
    if not len(users):
        return
    ends = starts + counts
    splits = ends - np.add.reduceat(shown[order].astype(np.intp), starts)
    packed = entries[order].tobytes()
    bounds = (np.stack([starts, splits, ends], axis=1) * ENTRY.itemsize).tolist()
    for user, (start, split, end) in zip(users.tolist(), bounds, strict=True):
        yield user, packed[start:split], packed[split:end]


def merged(profile: Profile, history: bytes, seen: bytes) -> Profile:
    """The profile with more entries. Repeating or reordering merges changes nothing."""
    return Profile(
        0 if history else profile.tastes_stamp,
        profile.tastes,
        profile.learned,
        profile.inferred,
        profile.declared,
        profile.relations,
        profile.searches,
        profile.queries,
        profile.reviews,
        _union(profile.seen, seen, MAX_SEEN),
        _union(profile.history, history, MAX_HISTORY),
    )


def _union(old: bytes, new: bytes, limit: int) -> bytes:
    packed = old + new
    if old and new and _time_at(old, len(old) - ENTRY.itemsize) >= _time_at(new, 0):
        entries = np.frombuffer(packed, ENTRY)
        entries = entries[np.unique(entries["arrival"], return_index=True)[1]]
        packed = entries[np.argsort(entries["time"], kind="stable")].tobytes()
    return packed[-limit * ENTRY.itemsize :]


def _time_at(packed: bytes, entry_offset: int) -> int:
    return int.from_bytes(packed[entry_offset + 8 : entry_offset + 16], "little", signed=True)
