"""Whom a user follows, blocks and mutes: one word for each author, with flags in its low bits."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from palate._ext.tables import BLOCKED_BY, BLOCKS, FOLLOWS, MUTES
from palate.records import BLOCK, FOLLOW, FRIEND, MUTE, Table

FLAG_BITS = 15
# The flag that a kind sets for the user, and the one that it sets for the other side.
_FLAGS = {
    FOLLOW: (FOLLOWS, 0),
    FRIEND: (FOLLOWS, FOLLOWS),
    BLOCK: (BLOCKS, BLOCKED_BY),
    MUTE: (MUTES, 0),
}

Change = tuple[int, int, bool]  # the author, a flag, and whether to clear it


def changes_by_user(relations: Table) -> dict[int, list[Change]]:
    changes = defaultdict(list)
    for user, author, kind, remove in relations.tolist():
        own, other = _FLAGS[kind]
        changes[user].append((author, own, remove))
        if other:
            changes[author].append((user, other, remove))
    return changes


def changed(packed: bytes, changes: Iterable[Change]) -> bytes:
    flags = {author: flag for author, flag, _ in as_changes(packed)}
    for author, flag, remove in changes:
        had = flags.get(author & ~FLAG_BITS, 0)
        flags[author & ~FLAG_BITS] = had & ~flag if remove else had | flag
    return np.array([author | flag for author, flag in flags.items() if flag], "<i8").tobytes()


def as_changes(packed: bytes) -> list[Change]:
    words = np.frombuffer(packed, "<i8").tolist()
    return [(word & ~FLAG_BITS, word & FLAG_BITS, False) for word in words]
