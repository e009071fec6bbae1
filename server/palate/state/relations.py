"""Whom a user follows, blocks and mutes: for each other person, a key and a word of flags."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from palate._ext.tables import BLOCKED_BY, BLOCKS, FOLLOWS, FRIENDS, MUTES
from palate.records import BLOCK, FOLLOW, FRIEND, MUTE, SECOND, Erasure, Merge, Relations

# `since` is the second at which the first flag was set, or 0 if that was in a file.
LINKED = np.dtype([("other", "<i8"), ("flags", "<u4"), ("since", "<u4")])
_FLAG_OF_KIND = {FOLLOW: FOLLOWS, FRIEND: FRIENDS, BLOCK: BLOCKS, MUTE: MUTES}
_MIRRORS = {FRIENDS: FRIENDS, BLOCKS: BLOCKED_BY, BLOCKED_BY: BLOCKS}


class _Change(NamedTuple):
    user: int
    other: int
    flags: int
    since: int
    remove: bool


def applied(
    record: Relations | Merge | Erasure, read: Callable[[int], bytes]
) -> Iterator[tuple[int, bytes]]:
    """Each user that a record bears on, on either side, with their relations after it."""
    by_user: dict[int, list[_Change]] = defaultdict(list)
    for change in _changes(record, read):
        if change.user != change.other:
            by_user[change.user].append(change)
            if mirrored := sum(mirror for flag, mirror in _MIRRORS.items() if change.flags & flag):
                by_user[change.other].append(change._replace(other=change.user, flags=mirrored))
    for user, changes in sorted(by_user.items()):
        links = {link[0]: link for link in np.frombuffer(read(user), LINKED).tolist()}
        for _, other, flags, since, remove in changes:
            _, had, first = links.pop(other, (other, 0, since))
            if flags := had & ~flags if remove else had | flags:
                links[other] = other, flags, first
        yield user, np.array(list(links.values()), LINKED).tobytes()


def as_of(packed: bytes, time: int) -> bytes:
    links = np.frombuffer(packed, LINKED)
    return links[links["since"] <= max(time // SECOND, 0)].tobytes()


def _changes(
    record: Relations | Merge | Erasure, read: Callable[[int], bytes]
) -> Iterator[_Change]:
    if isinstance(record, Relations):
        for user, other, kind, remove in record.table.tolist():
            yield _Change(user, other, _FLAG_OF_KIND[kind], record.received // SECOND, remove)
        return
    for other, flags, since in np.frombuffer(read(record.user), LINKED).tolist():
        if isinstance(record, Merge):
            yield _Change(record.into, other, flags, since, False)
        else:
            flags &= ~BLOCKED_BY  # that block is the other's to end
        yield _Change(record.user, other, flags, since, True)
