"""What a feed remembers of the pages that it lately served. None of it is durable."""

from typing import Protocol

from msgspec import Struct

from palate._ext.recent import Ring
from palate.records import DAY
from palate.storage.store import NO_PROFILE, Profile, Store

MAX_HELD = 1000
# A token carries its scroll's latest keys, in case the memory loses them.
CARRIED_BYTES = 8 * 60


class Scroll(Struct, gc=False):
    started: int
    last_time: int
    position: int = 0  # where the memory has its pages
    length: int = 0
    latest: bytes = b""  # keys, in order


Recalled = tuple[Profile, Scroll, bytes, bytes]


class ScrollMemory(Protocol):
    def recall(self, user: int, scroll: Scroll, hold_back: int, now: int) -> Recalled:
        """The profile, the scroll to go on with, and two lists of keys.

        They are those of the scroll's earlier pages, less any that a retry replaced, and those
        that the user was served shortly before it began, latest first. User 0 is nobody.
        """

    def remember(self, user: int, scroll: Scroll, hold_back: int, now: int, keys: bytes) -> int:
        """Add a page after a recall on the same thread, and return the scroll's new position."""

    def move(self, user: int, into: int, now: int) -> None: ...

    def erase(self, user: int) -> None: ...


class RingMemory:
    """For one machine."""

    def __init__(self, store: Store, ring: Ring) -> None:
        self._store, self._ring = store, ring

    def recall(self, user: int, scroll: Scroll, hold_back: int, now: int) -> Recalled:
        ring, shown = self._ring, scroll.latest
        if 8 * scroll.length > len(shown):
            shown, ageing = ring.scroll(user, scroll.last_time, scroll.position, scroll.length)
            if len(shown) < len(scroll.latest):
                shown, ageing = scroll.latest, True
            if ageing:
                scroll.position = ring.append(user, now, 0, shown, carried=True)
        held = ring.served(user, scroll.started - hold_back, scroll.started, MAX_HELD)
        return self._store.profile(user) if user else NO_PROFILE, scroll, shown, held

    def remember(self, user: int, scroll: Scroll, hold_back: int, now: int, keys: bytes) -> int:
        return self._ring.append(user, now, scroll.position, keys)

    def move(self, user: int, into: int, now: int) -> None:
        if served := self._ring.served(user, now - DAY, now, MAX_HELD):
            self._ring.append(into, now, 0, served)
        self.erase(user)

    def erase(self, user: int) -> None:
        self._ring.erase(user)
