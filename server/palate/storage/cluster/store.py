"""The store on Kafka and Valkey. A write is logged, and returns once it has been folded."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.records import Events, Record, decode_record, encode_record
from palate.storage import marks, staging
from palate.storage.cluster import layout
from palate.storage.cluster.archive import Run
from palate.storage.cluster.kafka import WAIT_SECONDS
from palate.storage.cluster.layout import Verdict, word
from palate.storage.cluster.services import services_of
from palate.storage.cluster.topic import CutError
from palate.storage.cluster.valkey import Command
from palate.storage.locks import folder_lock
from palate.storage.sqlite import Database
from palate.storage.store import (
    LOCAL_FILE,
    Change,
    Fold,
    Profile,
    Receipt,
    Store,
    dropped_keys,
    without_repeats,
)

_INDEXED = "media_position"
_INDEX_WAIT_SECONDS = 2
_PUT_STAMPED = f"""
local digest = redis.call('GETRANGE', KEYS[1], 0, {layout.DIGEST_BYTES - 1})
if digest == ARGV[1]:sub(1, {layout.DIGEST_BYTES}) then redis.call('SET', KEYS[2], ARGV[1]) end
"""


class ClusterStore(Store):
    def __init__(self, data: Path, cluster: ClusterSettings, durable: bool) -> None:
        self.local = Database(data / LOCAL_FILE, staging.SCHEMA + marks.SCHEMA, durable)
        self.services, self._data = services_of(cluster), data
        self._valkey = self.services.valkey

    def write(self, record: Record, fold: Fold) -> Receipt:
        services, topic = self.services, self.services.topic
        known = services.reach(0, fold)  # with Valkey down, it is better not to log at all
        if (position := topic.append(encode_record(record))) <= known:
            raise UnavailableError("Kafka has lost the end of the log; see docs/cluster.md")
        services.reach(position, fold)
        verdict = self._verdicts(position - 1, position)[0].get(position) or Verdict(position)
        if verdict.refusal:
            raise InputError(verdict.refusal)
        return Receipt(position, verdict.repeats)

    def catch_up(self, fold: Fold) -> None:
        self.services.projector(fold).survey()
        self.services.reach(0, fold)

    def last_position(self) -> int:
        return self.services.reach(0)

    def runs(self, after: int, end: int) -> Iterator[tuple[int, Run]]:
        while after < end:
            after, run = self._run(after, end)
            yield after, run

    def _run(self, after: int, end: int) -> tuple[int, Run]:
        services = self.services
        if after >= int(self._valkey.one("GET", self._valkey.key(layout.ARCHIVED)) or 0):
            with suppress(CutError):
                packed = [one for one in services.topic.read(after, WAIT_SECONDS) if one[0] <= end]
                if not packed:
                    raise UnavailableError("Kafka is not giving the log; try again")
                verdicts, archived = self._verdicts(after, reached := packed[-1][0])
                if after >= archived:  # or its verdicts are gone
                    run = ((at, _counted(record, verdicts.get(at))) for at, record in packed)
                    return reached, [(at, record) for at, record in run if record is not None]
        reached, segment = services.archive.read(after)
        return min(reached, end), [entry for entry in segment if entry[0] <= end]

    def _verdicts(self, after: int, end: int) -> tuple[dict[int, Verdict], int]:
        """And the position up to which the log is archived."""
        key = self._valkey.key
        found, (at, archived) = self._valkey.call(
            [
                (0, ("ZRANGEBYSCORE", key(layout.VERDICTS), after + 1, end)),
                (0, ("MGET", key(layout.AT), key(layout.ARCHIVED))),
            ]
        )
        self._check(at, end)
        return {one.position: one for one in map(layout.decode_verdict, found)}, int(archived or 0)

    def rewrite(self, end: int, change: Change) -> None:
        """Kafka changes no record, so the log is first moved to the shared folder."""
        archive, key, after = self.services.archive, self._valkey.key, 0
        with self.services.turn("rewrite", wait=True):
            if end > (archived := archive.end()):
                archive.extend(self.records(end, archived), archived, end)
                archived = end
            self._valkey.one("SET", key(layout.ARCHIVED), archived)
            self._valkey.one("ZREMRANGEBYSCORE", key(layout.VERDICTS), 0, archived)
            self.services.topic.cut(archived)
            while after < end:
                reached, old = archive.read(after)
                new = [change(at, record) if at <= end else record for at, record in old]
                pairs = [(at, one, now) for (at, one), now in zip(old, new, strict=True)]
                if changed := [(one, now) for _, one, now in pairs if now is not one]:
                    self._release(changed)  # first, as only the old segment names the keys
                    kept = [(at, now) for at, _, now in pairs if now is not None]
                    archive.write(after, reached, kept)
                after = reached
            self.services.shared.remove_abandoned()

    def _release(self, changed: list[tuple[Record, Record | None]]) -> None:
        for old, new in changed:
            keys = defaultdict(list)
            for user, key in dropped_keys(old, new) if isinstance(old, Events) else ():
                keys[user].append(key)
            self._valkey.call(
                [self._about(user, "HDEL", layout.EVENT_KEYS, *own) for user, own in keys.items()]
            )

    def load(self, records: Iterable[tuple[int, Record]], end: int, fold: Fold) -> None:
        services, lease = self.services, self.services.projector_lease()
        if self.last_position() or services.archive.end():
            raise InputError("the cluster already holds data; restore under a new cluster.name")
        if not lease.take():
            raise InputError("a replica is running; stop them all before a restore")
        with lease.kept():
            try:
                services.archive.extend(records, 0, end)
                services.begin_after(end)
            except BaseException:
                services.archive.remove()
                raise
        services.reach(end, fold)

    def fact(self, name: str) -> int | None:
        key = self._valkey.key
        at, value = self._valkey.call(
            [(0, ("GET", key(layout.AT))), (0, ("HGET", key(layout.FACTS), name))]
        )
        self._check(at, self.floor())
        return value and int(value)

    def set_fact(self, name: str, value: int) -> None:
        self._valkey.one("HSET", self._valkey.key(layout.FACTS), name, value)

    def remove_fact(self, name: str) -> None:
        self._valkey.one("HDEL", self._valkey.key(layout.FACTS), name)

    def profile(self, user: int) -> Profile:
        return self.profile_with(user)[0]

    def profile_with(self, user: int, *names: bytes) -> tuple[Profile, list[bytes | None]]:
        """And other values of the user's bucket, in the same round trip."""
        prefixes, own, floor = self._valkey.prefixes, word(user), self.floor()
        prefix = prefixes[bucket := user % len(prefixes)]
        keys = [
            prefix + name
            for name in (layout.AT, layout.PROFILE + own, layout.STAMPED + own, *names)
        ]
        ((at, profile, stamped, *values),) = self._valkey.call([(bucket, ("MGET", *keys))])
        self._check(at, floor)
        return layout.unpacked_profile(profile, stamped), values

    def profiles(self, users: Sequence[int]) -> dict[int, Profile]:
        by_bucket, key, floor = defaultdict(list), self._valkey.key, self.floor()
        for user in users:
            by_bucket[user % len(self._valkey.prefixes)].append(user)
        reads: list[tuple[int, Command]] = []
        for bucket, own in by_bucket.items():
            names = (kind + word(user) for user in own for kind in (layout.PROFILE, layout.STAMPED))
            reads.append((bucket, ("MGET", *(key(name, bucket) for name in (layout.AT, *names)))))
        found = {}
        for own, (at, *values) in zip(by_bucket.values(), self._valkey.call(reads), strict=True):
            self._check(at, floor)
            for user, profile, stamped in zip(own, values[::2], values[1::2], strict=True):
                if profile:
                    found[user] = layout.unpacked_profile(profile, stamped)
        return found

    def put_tastes(self, profiles: Mapping[int, Profile]) -> None:
        writes = []
        for user, made in profiles.items():
            bucket = user % len(self._valkey.prefixes)
            keys = (
                self._valkey.key(k + word(user), bucket) for k in (layout.PROFILE, layout.STAMPED)
            )
            writes.append((bucket, ("EVAL", _PUT_STAMPED, 2, *keys, layout.packed_stamped(made))))
        self._valkey.call(writes)

    def stamps(self) -> Iterator[tuple[int, int]]:
        for keys in self._valkey.scan(layout.PROFILE + b"?" * 8):
            users = [layout.number_of(key[-8:]) for key in keys]
            starts = self._valkey.call(
                [
                    self._about(user, "GETRANGE", kind, 0, layout.DIGEST_BYTES + 7)
                    for user in users
                    for kind in (layout.PROFILE, layout.STAMPED)
                ]
            )
            yield from zip(users, map(layout.stamp_of, starts[::2], starts[1::2]), strict=True)

    def media_index(self) -> Database:
        """A call waits for the clerk only briefly. A sweep must never see an old index."""
        end, deadline = self.last_position(), time.monotonic() + _INDEX_WAIT_SECONDS
        if not (self.services.in_server and self.services.answers_calls):
            self.index_media(end)
        while (self.local.fact(_INDEXED) or 0) < end and time.monotonic() < deadline:
            time.sleep(0.005)
        return self.local

    def index_media(self, end: int) -> None:
        for reached, run in self.runs(self.local.fact(_INDEXED) or 0, end):
            with self.local.transaction():
                indexed = self.local.fact(_INDEXED) or 0  # another process may be at it too
                for position, record in run:
                    if position > indexed:
                        marks.note(self.local, record)
                self.local.set_fact(_INDEXED, max(reached, indexed))

    @contextmanager
    def exclusively(self, command: str, wait: bool = False) -> Iterator[None]:
        with folder_lock(self._data, command, wait), self.services.turn(command, wait):
            yield

    def floor(self) -> int:
        return max(self.services.floor, self.services.applied())

    def _about(self, user: int, command: str, kind: bytes, *rest: Any) -> tuple[int, Command]:
        bucket = user % len(self._valkey.prefixes)
        return bucket, (command, self._valkey.key(kind + word(user), bucket), *rest)

    @staticmethod
    def _check(at: bytes | None, needed: int) -> None:
        """An old profile could lack a block, so it is not served."""
        if int(at or 0) < needed:
            raise UnavailableError("Valkey lost writes and is catching up with the log; try again")


def _counted(packed: bytes, verdict: Verdict | None) -> Record | None:
    if verdict and verdict.refusal:
        return None
    record = decode_record(packed)
    if verdict and isinstance(record, Events):
        bits = np.unpackbits(np.frombuffer(verdict.is_new, np.uint8), count=len(record.table))
        return without_repeats(record, np.flatnonzero(bits == 0).tolist())
    return record
