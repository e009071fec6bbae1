"""Lately served pages in Valkey, so that any replica can go on with a scroll."""

import os
from collections.abc import Callable

import numpy as np

from palate.records import DAY, HOUR
from palate.storage.cluster import layout
from palate.storage.cluster.layout import word
from palate.storage.cluster.store import ClusterStore
from palate.storage.cluster.valkey import Command
from palate.storage.scroll_memory import CARRIED_BYTES, MAX_HELD, Recalled, Scroll
from palate.storage.store import NO_PROFILE

_ENTRY = np.dtype([("key", "<i8"), ("time", "<i8")])  # the latest last
_HELD_BYTES = MAX_HELD * _ENTRY.itemsize
_APPEND = f"""
local life = math.max(redis.call('PTTL', KEYS[1]), ARGV[2])
if redis.call('APPEND', KEYS[1], ARGV[1]) > {_HELD_BYTES * 3 // 2} then
  redis.call('SET', KEYS[1], redis.call('GETRANGE', KEYS[1], -{_HELD_BYTES}, -1))
end
redis.call('PEXPIRE', KEYS[1], life)
""".encode()


class ValkeyMemory:
    """A recall is one round trip. What is remembered is sent, and not waited for."""

    def __init__(self, store: ClusterStore, applied: Callable[[], int]) -> None:
        store.services.applied, store.services.answers_calls = applied, True
        self._store, self._valkey = store, store.services.valkey

    def recall(self, user: int, scroll: Scroll, hold_back: int, now: int) -> Recalled:
        names, shown = [layout.SERVED + word(user)], scroll.latest
        if is_long := 8 * scroll.length > len(shown):
            names.append(layout.SCROLL + word(scroll.position))
        elif not user:
            return NO_PROFILE, scroll, shown, b""
        profile, (served, *pages) = self._store.profile_with(user or scroll.position, *names)
        if is_long:
            # Where Valkey lost the start, it has filled in zeros.
            earlier = np.frombuffer((pages[0] or b"")[: 8 * scroll.length - len(shown)], "<i8")
            shown = earlier[earlier != 0].tobytes() + shown
        return profile, scroll, shown, _held(served, scroll.started - hold_back, scroll.started)

    def remember(self, user: int, scroll: Scroll, hold_back: int, now: int, keys: bytes) -> int:
        position, commands = scroll.position, list[Command]()
        if (is_long := 8 * scroll.length + len(keys) > CARRIED_BYTES) and not position:
            position = int.from_bytes(os.urandom(8)) >> 1
        prefixes = self._valkey.prefixes
        prefix = prefixes[bucket := (user or position) % len(prefixes)]
        if user and keys:
            commands.append(_appending(prefix + layout.SERVED + word(user), keys, now, hold_back))
        if is_long:
            # With the token's keys too, in case a retry wrote another page in their place.
            name, place = (
                prefix + layout.SCROLL + word(position),
                8 * scroll.length - len(scroll.latest),
            )
            commands += [
                ("SETRANGE", name, place, scroll.latest + keys),
                ("PEXPIRE", name, DAY // 1000),
            ]
        if commands:
            self._valkey.post(bucket, commands)
        return position

    def move(self, user: int, into: int, now: int) -> None:
        _, (served,) = self._store.profile_with(user, layout.SERVED + word(user))
        if keys := _held(served, now - DAY, now):
            bucket, name = self._served(into)
            self._valkey.call([(bucket, _appending(name, keys, now, 0))])
        self.erase(user)

    def erase(self, user: int) -> None:
        bucket, name = self._served(user)
        self._valkey.call([(bucket, ("DEL", name))])

    def _served(self, user: int) -> tuple[int, bytes]:
        bucket = user % len(self._valkey.prefixes)
        return bucket, self._valkey.key(layout.SERVED + word(user), bucket)


def _held(served: bytes | None, since: int, before: int) -> bytes:
    if not served:
        return b""
    entries = np.frombuffer(served, _ENTRY)[::-1]
    times = entries["time"]
    return entries["key"][(times > since) & (times < before)][:MAX_HELD].tobytes()


def _appending(name: bytes, keys: bytes, now: int, hold_back: int) -> Command:
    stamp = word(now)
    entries = stamp.join([keys[end - 8 : end] for end in range(len(keys), 0, -8)]) + stamp
    return b"EVAL", _APPEND, 1, name, entries, min(max(hold_back, HOUR), 30 * DAY) // 1000
