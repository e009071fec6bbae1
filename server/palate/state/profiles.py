"""A user's history, and how events merge into it."""

import numpy as np
from msgspec import msgpack

from palate._ext.events import merged_entries
from palate.config import IMPRESSION
from palate.records import Table, User, code_of
from palate.storage.store import Profile

# Oldest first. Mirrors Entry in ext/palate/_ext/layout.pxd.
ENTRY = np.dtype(
    [("item", "<i8"), ("time", "<i8"), ("arrival", "<i8"), ("action", "<u4"), ("value", "<f4")]
)
MAX_HISTORY = 10_000
MAX_SEEN = 2_000
IMPRESSION_CODE = code_of(IMPRESSION)

encode_declared = msgpack.Encoder().encode
decode_declared = msgpack.Decoder(User).decode


def entries_of(events: Table) -> Table:
    """In the order given, which stands for their arrival."""
    entries = np.empty(len(events), ENTRY)
    for name in ("item", "time", "action", "value"):
        entries[name] = events[name]
    entries["arrival"] = np.arange(len(events))
    return entries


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
        merged_entries(profile.seen, seen, MAX_SEEN),
        merged_entries(profile.history, history, MAX_HISTORY),
    )
