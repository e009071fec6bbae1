"""Whose a record is now, after the merges and erasures that followed it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from palate.records import Erasure, Keys, Merge

NOBODY = 0


class _Change(NamedTuple):
    position: int
    time: int
    into: int


class Identities:
    def __init__(self) -> None:
        self._changes: dict[int, list[_Change]] = defaultdict(list)
        self._keys: Keys | None = None

    def add(self, position: int, record: Merge | Erasure) -> None:
        """In the order of the log."""
        into = record.into if isinstance(record, Merge) else NOBODY
        self._changes[record.user].append(_Change(position, record.time, into))
        self._keys = None

    def owner(self, user: int, position: int) -> int:
        """Of what a user had at a log position, or NOBODY."""
        while change := next(
            (c for c in self._changes.get(user, ()) if c.position > position), None
        ):
            user, position = change.into, change.position
        return user

    def owner_at(self, user: int, time: int) -> int:
        """Likewise, for what is not in the log."""
        change = next((c for c in self._changes.get(user, ()) if c.time >= time), None)
        return self.owner(change.into, change.position) if change else user

    def owners(self, users: Keys, position: int) -> Keys:
        if not self._changes:
            return users
        if self._keys is None:
            self._keys = np.array(sorted(self._changes))
        owners = users.copy()
        places = np.flatnonzero(self._keys[np.searchsorted(self._keys[:-1], users)] == users)
        owners[places] = [self.owner(user, position) for user in users[places].tolist()]
        return owners
