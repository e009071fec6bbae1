"""Folds a run of the log in memory, and then moves each bucket on in one atomic step."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from msgspec import msgpack

from palate._ext.events import first_keyed
from palate.errors import InputError
from palate.records import Erasure, Events, Merge, Record, Table
from palate.storage.cluster import layout
from palate.storage.cluster.layout import Verdict, word
from palate.storage.cluster.valkey import Command, Valkey
from palate.storage.store import NO_PROFILE, Fold, Profile, without_repeats

# KEYS: the bucket's position, and each command's key. ARGV: the position that it must have, and
# then for each command its name, its number of further arguments, and those.
_IF_AT = """
if (redis.call('GET', KEYS[1]) or '0') ~= ARGV[1] then return 0 end
local at = 2
for key = 2, #KEYS do
  local last = at + 1 + ARGV[at + 1]
  redis.call(ARGV[at], KEYS[key], unpack(ARGV, at + 2, last))
  at = last + 1
end
return 1
"""
_MOST_ARGUMENTS = 2000  # Lua's unpack has a limit
_BEFORE_SECONDS = 3600


class OvertakenError(Exception):
    """A bucket is no longer where the batch found it."""


class ForgottenError(Exception):
    """A lagging bucket needs what one that is ahead no longer has."""


def if_at(valkey: Valkey, bucket: int, position: int, commands: Sequence[Command]) -> Command:
    """One command that runs the others, whose keys lack the prefix, or gives 0."""
    keys = [valkey.key(command[1], bucket) for command in commands]
    arguments = chain.from_iterable((name, len(rest), *rest) for name, _, *rest in commands)
    return "EVAL", _IF_AT, 1 + len(keys), valkey.key(layout.AT, bucket), *keys, position, *arguments


class Batch:
    """A Draft. Buckets that are ahead of `start` have had these records, and are left alone."""

    def __init__(self, valkey: Valkey, positions: list[int], start: int) -> None:
        self._valkey, self._start, self._buckets = valkey, start, len(positions)
        self._lagging = {bucket for bucket, at in enumerate(positions) if at == start}
        self._profiles: dict[int, Profile | None] = {}
        self._changed: set[int] = set()
        self._facts: dict[str, int | None] = {}
        self._claims: dict[int, dict[int, int]] = defaultdict(dict)  # by user, then by key
        self._commands: dict[int, list[Command]] = {bucket: [] for bucket in self._lagging}

    def run(self, records: list[tuple[int, Record | None]], fold: Fold) -> None:
        """None stands for a message that is no record."""
        tables = [record.table for _, record in records if isinstance(record, Events)]
        if tables:
            self._read_ahead(np.concatenate(tables))
        for position, record in records:
            try:
                if record is None:
                    raise InputError("the record cannot be read")
                if isinstance(record, Events) and not (record := self._new_in(position, record)):
                    continue
                if isinstance(record, Merge | Erasure) and self._buckets > 1:
                    self._pin(position, record)
                fold(self, position, record)
                if isinstance(record, Erasure):  # the worker does it too, unless it fails first
                    self._queue(record.user, "DEL", layout.SERVED + word(record.user))
            except InputError as error:
                self._judge(Verdict(position, refusal=str(error)))

    def commit(self, end: int, more: Sequence[Command]) -> None:
        """`more` is for the first bucket."""
        for user in self._changed:
            if profile := self._profiles[user]:
                self._queue(
                    user, "SET", layout.PROFILE + word(user), layout.packed_profile(profile)
                )
        self._commands.get(0, []).extend(more)
        steps = [
            (bucket, if_at(self._valkey, bucket, self._start, [*own, ("SET", layout.AT, end)]))
            for bucket, own in self._commands.items()
        ]
        if not all(self._valkey.call(steps)):
            raise OvertakenError

    def profile(self, user: int) -> Profile:
        return self.profiles([user]).get(user, NO_PROFILE)

    def profiles(self, users: Sequence[int]) -> dict[int, Profile]:
        unread: dict[int, list[int]] = defaultdict(list)
        for user in users:
            if user not in self._profiles and user % self._buckets in self._lagging:
                unread[user % self._buckets].append(user)
        key, reads = self._valkey.key, []
        for bucket, own in unread.items():
            keys = (key(layout.PROFILE + word(user), bucket) for user in own)
            reads.append((bucket, ("MGET", key(layout.AT, bucket), *keys)))
        for own, (at, *found) in zip(unread.values(), self._valkey.call(reads), strict=True):
            if int(at or 0) != self._start:
                raise OvertakenError
            for user, packed in zip(own, found, strict=True):
                self._profiles[user] = packed and layout.unpacked_profile(packed)
        return {user: profile for user in users if (profile := self._profiles.get(user))}

    def put_profiles(self, profiles: Iterable[tuple[int, Profile]]) -> None:
        for user, profile in profiles:
            self._profiles[user] = profile
            self._changed.add(user)

    def delete_profile(self, user: int) -> None:
        self._profiles[user] = None
        for kind in layout.PROFILE, layout.STAMPED:
            self._queue(user, "DEL", kind + word(user))

    def fact(self, name: str) -> int | None:
        if name not in self._facts:
            value = self._valkey.one("HGET", self._valkey.key(layout.FACTS), name)
            self._facts[name] = value and int(value)
        return self._facts[name]

    def set_fact(self, name: str, value: int) -> None:
        if self._facts.get(name) != value:
            self._facts[name] = value
            self._queue(0, "HSET", layout.FACTS, name, value)

    def _queue(self, user: int, *command: object) -> None:
        self._commands.get(user % self._buckets, []).append(command)

    def _judge(self, verdict: Verdict) -> None:
        self._queue(0, "ZADD", layout.VERDICTS, verdict.position, msgpack.encode(verdict))

    def _read_ahead(self, events: Table) -> None:
        """The profiles and the claims that a run's events need, in two round trips."""
        self.profiles(np.unique(events["user"]).tolist())
        asked, reads = _keys_by_user(first_keyed(events.tobytes())[1]), []
        for user, keys in asked.items():
            name = self._valkey.key(layout.EVENT_KEYS + word(user), bucket := user % self._buckets)
            reads.append((bucket, ("HMGET", name, *keys)))
        for (user, keys), found in zip(asked.items(), self._valkey.call(reads), strict=True):
            self._claims[user] = {key: int(at) for key, at in zip(keys, found, strict=True) if at}

    def _new_in(self, position: int, record: Events) -> Events | None:
        """A claim has its position, so a bucket that is ahead gives the verdict that it gave."""
        (rows, claimed, repeats), fresh = first_keyed(record.packed), []
        for user, keys in _keys_by_user(claimed).items():
            claims = self._claims[user]
            own = [claims.setdefault(key, position) >= position for key in keys]
            pairs = [n for key, new in zip(keys, own, strict=True) if new for n in (key, position)]
            for first in range(0, len(pairs), _MOST_ARGUMENTS):
                some = pairs[first : first + _MOST_ARGUMENTS]
                self._queue(user, "HSET", layout.EVENT_KEYS + word(user), *some)
            fresh += own
        repeats += (row for row, new in zip(rows, fresh, strict=True) if not new)
        if repeats:
            is_new = np.isin(np.arange(len(record.table)), repeats, invert=True)
            self._judge(Verdict(position, np.packbits(is_new).tobytes(), len(repeats)))
        return without_repeats(record, repeats)

    def _pin(self, position: int, record: Merge | Erasure) -> None:
        """Other buckets depend on this user's profile, and may come to the record later."""
        user, name = record.user, layout.BEFORE + word(position)
        if (bucket := user % self._buckets) in self._lagging:
            profile = self.profile(user)
            if isinstance(record, Erasure):
                profile = Profile(relations=profile.relations)
            self._queue(user, "SET", name, layout.packed_profile(profile), "EX", _BEFORE_SECONDS)
        elif packed := self._valkey.call([(bucket, ("GET", self._valkey.key(name, bucket)))])[0]:
            self._profiles[user] = layout.unpacked_profile(packed)
        else:
            raise ForgottenError


def _keys_by_user(pairs: list[int]) -> dict[int, list[int]]:
    keys: dict[int, list[int]] = defaultdict(list)
    for user, key in zip(pairs[::2], pairs[1::2], strict=True):
        keys[user].append(key)
    return keys
