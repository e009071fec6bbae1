"""One process's connections to a cluster, and how far it knows the log to reach."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property

from msgspec import Struct, json

from palate.config import PINNED_CLUSTER
from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.storage.cluster import layout
from palate.storage.cluster.archive import Archive
from palate.storage.cluster.kafka import WAIT_SECONDS
from palate.storage.cluster.lease import Lease
from palate.storage.cluster.projector import Projector
from palate.storage.cluster.shared import Shared
from palate.storage.cluster.topic import Topic
from palate.storage.cluster.valkey import Valkey
from palate.storage.locks import FolderBusyError
from palate.storage.store import Fold

_ORIGIN_FILE = "origin.json"
_PROJECTOR_SECONDS = 2
_COMMAND_SECONDS = 20


class Origin(Struct):
    identity: str
    base: int = 0  # the position before Kafka's first offset, which is not 0 after a restore
    format_version: int = 1


class Services:
    def __init__(self, cluster: ClusterSettings) -> None:
        self.valkey, self.shared, self._cluster = Valkey(cluster), Shared(cluster), cluster
        self.archive, self.in_server = Archive(self.shared), PINNED_CLUSTER in os.environ
        # Valkey has lost something while it is short of either.
        self.floor = 0
        self.applied: Callable[[], int] = int
        self._first_end, self.answers_calls = 0, False

    @cached_property
    def origin(self) -> Origin:
        if not (content := self.shared.read(_ORIGIN_FILE)):
            with self.turn("share", wait=True):
                if not (content := self.shared.read(_ORIGIN_FILE)):
                    if self._done() or Topic(self._cluster, 0).end():
                        raise InputError("the shared folder lacks this cluster's files; check it")
                    content = json.encode(Origin(os.urandom(8).hex()))
                    self.shared.create()
                    self.shared.write(_ORIGIN_FILE, content)
        if (origin := json.decode(content, type=Origin)).format_version > 1:
            raise InputError("the cluster has a newer format; upgrade Palate")
        return origin

    def begin_after(self, position: int) -> None:
        self.shared.write(_ORIGIN_FILE, json.encode(Origin(self.origin.identity, position)))
        self.origin.base = self.topic.base = position

    @cached_property
    def topic(self) -> Topic:
        """Once the profiles are known to be safe in Valkey, and the log to reach as far."""
        for bucket in self.valkey.on_each_node():
            (info,) = self.valkey.call([(bucket, ("INFO", "memory"))])
            if b"maxmemory_policy:allkeys" in info and b"\nmaxmemory:0\r" not in info:
                raise InputError(
                    "Valkey would evict profiles; set its maxmemory-policy to noeviction"
                )
        topic = Topic(self._cluster, self.origin.base)
        done, end = self._done(), topic.end()
        if done > end:
            raise InputError(
                f"Valkey has folded the log up to {done}, but Kafka's ends at {end}; "
                "check [cluster], or restore a backup under a new cluster.name"
            )
        self._first_end = end
        return topic

    def projector_lease(self) -> Lease:
        return Lease(self.valkey, "projector", _PROJECTOR_SECONDS)

    def projector(self, fold: Fold) -> Projector:
        return Projector(self.valkey, self.topic, self.archive, fold, lambda: self.floor)

    def reach(self, position: int, fold: Fold | None = None) -> int:
        """Wait until every bucket has a position, and return the one that they all have.

        With no server running, a command does the folding itself.
        """
        self.topic  # noqa: B018
        position = max(position, self.floor, self._first_end)
        pause, deadline, best = 0.0005, 0.0, 0
        while True:
            try:
                if (done := self._done()) >= position:
                    self.floor = max(self.floor, done)
                    return done
                if not deadline or (done > best and not self.in_server):
                    deadline, best = time.monotonic() + WAIT_SECONDS, done
                if fold and not self.in_server and self._project(position, fold):
                    continue
            except UnavailableError:
                if not deadline:
                    raise
            if time.monotonic() > deadline:
                raise UnavailableError("the profiles in Valkey are behind the log; try again")
            time.sleep(pause)
            pause = min(1.3 * pause, 0.02)

    @contextmanager
    def turn(self, command: str, wait: bool) -> Iterator[None]:
        lease = Lease(self.valkey, command, _COMMAND_SECONDS)
        while not lease.take():
            if not wait:
                raise FolderBusyError(
                    f"another `palate {command}` is running in the cluster; let it finish"
                )
            time.sleep(0.05)
        with lease.kept():
            yield

    def stuck_at(self) -> int | None:
        """The position that the profiles have, if the log goes further."""
        done = self._done()
        return done if self.topic.end() > done else None

    def _project(self, position: int, fold: Fold) -> bool:
        if not (lease := self.projector_lease()).take():
            return False
        with lease.kept():
            projector, best, deadline = self.projector(fold), -2, 0.0
            while (done := self._done()) < position:
                if done != best:
                    deadline, best = time.monotonic() + WAIT_SECONDS, done
                if time.monotonic() > deadline:
                    raise UnavailableError("Kafka is not giving the log; try again")
                projector.step(0.1)
        return True

    def _done(self) -> int:
        return int(self.valkey.one("GET", self.valkey.key(layout.DONE)) or 0)


def services_of(cluster: ClusterSettings) -> Services:
    return _opened(json.encode(cluster))


@cache
def _opened(cluster: bytes) -> Services:
    return Services(json.decode(cluster, type=ClusterSettings))
