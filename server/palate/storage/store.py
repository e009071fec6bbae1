"""The log and the profiles: what both back ends promise. tests/store_contract.py checks it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from palate.records import EVENT, Events, Record, pair_keys
from palate.storage.sqlite import Database

LOCAL_FILE = "local.db"  # Store.local, in a cluster


class Profile(NamedTuple):
    """What is kept for one user. state.profiles and state.tastes give the blobs their meaning."""

    tastes_stamp: int = 0  # names what the tastes were made with; 0 once they are stale
    tastes: bytes = b""
    learned: bytes = b""  # the user's vectors in the optional models, under the same stamp
    inferred: bytes = b""  # likewise, what their queries suggest about them
    declared: bytes = b""
    relations: bytes = b""
    searches: bytes = b""
    queries: bytes = b""
    reviews: bytes = b""
    seen: bytes = b""
    history: bytes = b""

    @property
    def stamped(self) -> tuple[int, bytes, bytes, bytes]:
        return self.tastes_stamp, self.tastes, self.learned, self.inferred

    @property
    def folded(self) -> tuple[bytes, ...]:
        """All the other fields, which come from the log."""
        return self[4:]

    @property
    def origins(self) -> tuple[bytes, bytes, bytes, bytes]:
        """What the stamped fields are made from."""
        return self.history, self.searches, self.queries, self.reviews


NO_PROFILE = Profile()


class Receipt(NamedTuple):
    position: int
    repeats: int = 0


class Draft(Protocol):
    """The profiles and the facts as a fold sees them. Its changes take effect all together."""

    def profile(self, user: int) -> Profile: ...
    def profiles(self, users: Sequence[int]) -> dict[int, Profile]: ...
    def put_profiles(self, profiles: Iterable[tuple[int, Profile]]) -> None: ...
    def delete_profile(self, user: int) -> None: ...
    def fact(self, name: str) -> int | None: ...
    def set_fact(self, name: str, value: int) -> None: ...


# Applies the record at a position. To refuse it, it raises InputError before any change.
Fold = Callable[[Draft, int, Record], None]
# Gives a record's new form: the same object to keep it, or None to remove it.
Change = Callable[[int, Record], Record | None]


class Store(ABC):
    """Threads may share one. Positions rise, with gaps. Any method may raise UnavailableError."""

    local: Database  # this machine's own tables: a staged import, and the index of media

    @abstractmethod
    def write(self, record: Record, fold: Fold) -> Receipt:
        """Log a record, less the events whose keys are known, and fold it. Both are durable."""

    def catch_up(self, fold: Fold) -> None:  # noqa: B027
        """Fold what was logged but is not in the profiles, where the two can differ."""

    @abstractmethod
    def last_position(self) -> int: ...

    @abstractmethod
    def runs(self, after: int, end: int) -> Iterator[tuple[int, list[tuple[int, Record]]]]:
        """Runs of records with their positions, each beside the position that it reaches."""

    def event_runs(self, after: int, end: int) -> Iterator[tuple[int, list[Events]]]:
        """The same, for a reader that wants only the events."""
        for reached, run in self.runs(after, end):
            yield reached, [record for _, record in run if isinstance(record, Events)]

    def read(self, after: int) -> Iterator[tuple[int, list[Record]]]:
        """Runs of records, each with its last position."""
        for reached, run in self.runs(after, self.last_position()):
            yield reached, [record for _, record in run]

    def records(self, end: int, after: int = 0) -> Iterator[tuple[int, Record]]:
        """Each with its position."""
        for _, run in self.runs(after, end):
            yield from run

    @abstractmethod
    def rewrite(self, end: int, change: Change) -> None:
        """Change the log up to a position, but no profile. Dropped events' keys are forgotten."""

    @abstractmethod
    def load(self, records: Iterable[tuple[int, Record]], end: int, fold: Fold) -> None:
        """Fill an empty store with another's log, which ended at `end`, at the same positions."""

    @abstractmethod
    def fact(self, name: str) -> int | None: ...

    @abstractmethod
    def set_fact(self, name: str, value: int) -> None: ...

    @abstractmethod
    def remove_fact(self, name: str) -> None: ...

    @abstractmethod
    def profile(self, user: int) -> Profile: ...

    @abstractmethod
    def profiles(self, users: Sequence[int]) -> dict[int, Profile]:
        """Those that exist."""

    @abstractmethod
    def put_tastes(self, profiles: Mapping[int, Profile]) -> None:
        """Store what is under each stamp, unless what it was made from has changed meanwhile."""

    @abstractmethod
    def stamps(self) -> Iterator[tuple[int, int]]:
        """Each user with their tastes_stamp, read as the iterator goes. One may come twice."""

    @abstractmethod
    def media_index(self) -> Database:
        """The tables of storage.marks, up to date with the log."""

    @abstractmethod
    def exclusively(self, command: str, wait: bool = False) -> AbstractContextManager[None]:
        """One `palate <command>` at a time in the whole installation, or FolderBusyError."""


def without_repeats(events: Events, repeats: Collection[int]) -> Events | None:
    """The repeats are distinct rows."""
    count = len(events.packed) // EVENT.itemsize
    if len(repeats) == count:
        return None
    return events.select(np.delete(np.arange(count), list(repeats))) if len(repeats) else events


def dropped_keys(old: Events, new: Record | None) -> list[tuple[int, int]]:
    """The users and keys of the events that a change dropped."""
    events = old.table[old.table["key"] != 0]
    if isinstance(new, Events):
        kept = pair_keys(new.table["user"], new.table["key"])
        events = events[~np.isin(pair_keys(events["user"], events["key"]), kept)]
    return list(zip(events["user"].tolist(), events["key"].tolist(), strict=True))
