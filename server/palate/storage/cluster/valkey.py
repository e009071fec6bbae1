"""Commands to Valkey or Redis, one server or a cluster, with one round trip to each node."""

import threading
import time
from binascii import crc_hqx
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import hiredis
import redis

from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.storage.cluster.link import Command as Command
from palate.storage.cluster.link import Link

Address = tuple[str, int]
CLUSTER_BUCKETS = 64
_SLOTS = 16_384
_PAUSES = (0, 0, 0.02, 0.1)  # before each try
_TIMEOUT_SECONDS = 5
_FAILURES = (OSError, redis.RedisError, hiredis.HiredisError)
_NO_URL = (
    "cluster.valkey must be a URL such as valkey://:PASSWORD@host:6379, "
    "with any / ? # or % in the password percent-encoded"
)


class _Links(threading.local):
    def __init__(self) -> None:
        self.open: dict[Address, Link] = {}


class Valkey:
    """Keys come in buckets, each of which lies on one node and can be changed atomically.

    Every command must be safe to repeat.
    """

    def __init__(self, cluster: ClusterSettings) -> None:
        url = cluster.valkey.replace("valkey", "redis", cluster.valkey.startswith("valkey"))
        try:
            # With a bare / ? or # in it, part of the password would pass for the host and port.
            if url.count("@") != (parts := urlsplit(url)).netloc.count("@") and parts.netloc:
                raise ValueError
            self._pool = redis.ConnectionPool.from_url(
                url, socket_timeout=_TIMEOUT_SECONDS, socket_keepalive=True, protocol=2
            )
        except ValueError:  # its message could quote a password
            raise InputError(_NO_URL) from None
        given = self._pool.connection_kwargs
        self._seed: Address = given.get("host", ""), given.get("port", 6379)
        self._name, self._links = cluster.name, _Links()
        self._nodes: list[Address] = []  # by bucket

    @cached_property
    def prefixes(self) -> list[bytes]:
        """Of each bucket's keys."""
        (info,) = self._retried([(0, ("INFO", "cluster"))], [self._seed])
        tags = _spread_tags() if b"cluster_enabled:1" in info else [0]
        self._nodes = [self._seed] * len(tags)
        if len(tags) > 1:
            self._find_nodes()
        return [f"{self._name}:{{{tag}}}:".encode() for tag in tags]

    def key(self, name: bytes, bucket: int = 0) -> bytes:
        return self.prefixes[bucket] + name

    def one(self, *command: Any) -> Any:
        """On the first bucket."""
        return self.call([(0, command)])[0]

    def call(self, commands: Sequence[tuple[int, Command]]) -> list[Any]:
        """Each beside its bucket. Those of one bucket run in order."""
        return self._retried(commands, self._nodes)

    def post(self, bucket: int, commands: Sequence[Command]) -> None:
        """Send, and neither wait nor mind a failure."""
        try:
            (link := self._link(self._nodes[bucket])).send(commands)
        except _FAILURES:
            self._hang_up()
            return
        link.unheeded += len(commands)
        if link.unheeded > 100:  # a thread that never calls must read some time
            with suppress(UnavailableError):
                self.call([(bucket, ("PING",))])

    def on_each_node(self) -> list[int]:
        """One bucket for each."""
        return list({self._nodes[bucket]: bucket for bucket in range(len(self.prefixes))}.values())

    def scan(self, pattern: bytes) -> Iterator[list[bytes]]:
        """Batches of the keys whose names match, in any bucket."""
        match = self._name.encode() + b":{*}:" + pattern
        for bucket in self.on_each_node():
            cursor = None
            while cursor != b"0":
                scan = "SCAN", cursor or 0, "MATCH", match, "COUNT", 1000
                ((cursor, keys),) = self.call([(bucket, scan)])
                yield keys

    def bucket_and_name(self, key: bytes) -> tuple[int, bytes]:
        cut = key.index(b"}") + 2
        return self.prefixes.index(key[:cut]), key[cut:]

    def _retried(self, commands: Sequence[tuple[int, Command]], nodes: list[Address]) -> list[Any]:
        for pause in _PAUSES:
            try:
                if pause:
                    time.sleep(pause)
                return self._exchange(commands, nodes)
            except _FAILURES as error:
                failure = error
                self._hang_up()
            except BaseException:
                self._hang_up()  # or the next call would read this one's replies
                raise
            if len(nodes) > 1:
                self._find_nodes()
            if isinstance(failure, TimeoutError | redis.TimeoutError):
                break
        raise UnavailableError(f"Valkey failed ({failure}); try again")

    def _exchange(self, commands: Sequence[tuple[int, Command]], nodes: list[Address]) -> list[Any]:
        if len(commands) == 1:  # as for a feed
            ((bucket, command),) = commands
            (link := self._link(nodes[bucket])).send((command,))
            return [link.reply()]
        places: dict[Address, list[int]] = {}
        for place, (bucket, _) in enumerate(commands):
            places.setdefault(nodes[bucket], []).append(place)
        for address, own in places.items():
            self._link(address).send(commands[place][1] for place in own)
        replies: list[Any] = [None] * len(commands)
        for address, own in places.items():
            read = self._link(address).reply
            for place in own:
                replies[place] = read()
        return replies

    def _link(self, address: Address) -> Link:
        if not (link := self._links.open.get(address)):
            where = {"host": address[0], "port": address[1]} if address != self._seed else {}
            connection = self._pool.connection_class(**self._pool.connection_kwargs | where)
            link = self._links.open[address] = Link(connection)
        return link

    def _hang_up(self) -> None:
        while self._links.open:
            self._links.open.popitem()[1].close()

    def _find_nodes(self) -> None:
        for address in dict.fromkeys([self._seed, *self._nodes]):
            try:
                (ranges,) = self._exchange([(0, ("CLUSTER", "SLOTS"))], [address])
            except _FAILURES:
                self._hang_up()
                continue
            for bucket, tag in enumerate(_spread_tags()):
                for first, last, (host, port, *_), *_ in ranges:
                    if first <= _slot(tag) <= last:
                        self._nodes[bucket] = (host or b"").decode() or address[0], port
            return


def _slot(tag: int) -> int:
    return crc_hqx(b"%d" % tag, 0) % _SLOTS


@cache
def _spread_tags() -> list[int]:
    """One in each stretch of the slots, so that the nodes get equal shares."""
    tags: dict[int, int] = {}
    for tag in count():
        tags.setdefault(_slot(tag) * CLUSTER_BUCKETS // _SLOTS, tag)
        if len(tags) == CLUSTER_BUCKETS:
            break
    return [tag for _, tag in sorted(tags.items())]
