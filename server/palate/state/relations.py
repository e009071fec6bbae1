"""Whom a user follows, blocks and mutes: for each other person, a key and a word of flags."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import starmap
from struct import Struct

import numpy as np

from palate._ext.tables import BLOCKED_BY, BLOCKS, FOLLOWS, FRIENDS, MUTES
from palate.records import BLOCK, FOLLOW, FRIEND, MUTE, SECOND, Erasure, Merge, Relations

# `since` is the second at which the first flag was set, or 0 if that was in a file.
LINKED = np.dtype([("other", "<i8"), ("flags", "<u4"), ("since", "<u4")])
_FLAG_OF_KIND = {FOLLOW: FOLLOWS, FRIEND: FRIENDS, BLOCK: BLOCKS, MUTE: MUTES}
_MIRRORS = {FRIENDS: FRIENDS, BLOCKS: BLOCKED_BY, BLOCKED_BY: BLOCKS}
_LINK = Struct("<qII")  # one row of LINKED

Change = tuple[int, int, int, bool]  # the other, flags, since, and whether the flags are removed
_Read = Callable[[int], bytes]  # gives a user's relations


def changes_by_user(record: Relations | Merge | Erasure, read: _Read) -> dict[int, list[Change]]:
    """For each user that a record bears on, on either side."""
    by_user: dict[int, list[Change]] = defaultdict(list)
    for user, other, flags, since, remove in _changes(record, read):
        if user != other:
            by_user[user].append((other, flags, since, remove))
            if mirrored := _mirrored(flags):
                by_user[other].append((user, mirrored, since, remove))
    return by_user


def with_changes(packed: bytes, changes: list[Change]) -> bytes:
    """Links are unpacked only if one of them changes. Those that do move to the end."""
    links = {}
    if not {change[0] for change in changes}.isdisjoint(memoryview(packed).cast("q")[::2]):
        packed, links = b"", {link[0]: link for link in _LINK.iter_unpack(packed)}
    for other, flags, since, remove in changes:
        _, had, first = links.pop(other, (other, 0, since))
        if flags := had & ~flags if remove else had | flags:
            links[other] = other, flags, first
    return packed + b"".join(starmap(_LINK.pack, links.values()))


def applied(record: Relations | Merge | Erasure, read: _Read) -> Iterator[tuple[int, bytes]]:
    """Each user that a record bears on, with their relations after it."""
    for user, changes in changes_by_user(record, read).items():
        yield user, with_changes(read(user), changes)


def as_of(packed: bytes, time: int) -> bytes:
    links = np.frombuffer(packed, LINKED)
    return links[links["since"] <= max(time // SECOND, 0)].tobytes()


@cache
def _mirrored(flags: int) -> int:
    return sum(mirror for flag, mirror in _MIRRORS.items() if flags & flag)


def _changes(
    record: Relations | Merge | Erasure, read: _Read
) -> Iterator[tuple[int, int, int, int, bool]]:
    if isinstance(record, Relations):
        for user, other, kind, remove in record.table.tolist():
            yield user, other, _FLAG_OF_KIND[kind], record.received // SECOND, remove
        return
    for other, flags, since in np.frombuffer(read(record.user), LINKED).tolist():
        if isinstance(record, Merge):
            yield record.into, other, flags, since, False
        else:
            flags &= ~BLOCKED_BY  # that block is the other's to end
        yield record.user, other, flags, since, True
