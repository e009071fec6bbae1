"""The log's recent part: one Kafka partition, whose offsets give the positions."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    OffsetSpec,
)

from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.storage.cluster.kafka import (
    MAX_MESSAGE_BYTES,
    WAIT_SECONDS,
    client_settings,
    deliver,
    ensure_topic,
    new_producer,
)

Packed = list[tuple[int, bytes]]  # records, each after its position
RUN_BYTES = 4 << 20
_CURSORS = 3
_RUN_RECORDS = 2000
# Kafka must drop nothing by itself: Palate cuts the topic once it has archived that part.
_NEEDED = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_WANTED = {"max.message.bytes": str(MAX_MESSAGE_BYTES), "segment.ms": "3600000"}


class CutError(UnavailableError):
    """Kafka does not have the position."""


class _Cursor:
    """It keeps what it lately read, since a process has several readers near the end."""

    def __init__(self, cluster: ClusterSettings) -> None:
        self.consumer = Consumer(
            client_settings(
                cluster,
                group_id=f"{cluster.name}.readers",  # demanded, but never joined
                enable_auto_commit=False,
                auto_offset_reset="error",
                fetch_wait_max_ms=200,
                fetch_queue_backoff_ms=10,
                fetch_error_backoff_ms=50,
                queued_max_messages_kbytes=2 * RUN_BYTES >> 10,
            )
        )
        self.kept: deque[tuple[int, bytes]] = deque()
        self.first = self.last = -1  # it has the positions above the first, up to the last
        self._size = 0

    def seek(self, topic: str, after: int, base: int) -> None:
        self.consumer.assign([TopicPartition(topic, 0, after - base)])
        self.kept.clear()
        self.first, self.last, self._size = after, after, 0

    def fetch(self, seconds: float, base: int) -> None:
        while self._size > RUN_BYTES or len(self.kept) > _RUN_RECORDS:
            self.first, record = self.kept.popleft()
            self._size -= len(record)
        size, count = 0, 0
        while size < RUN_BYTES and count < _RUN_RECORDS:
            if (message := self.consumer.poll(0 if count else seconds)) is None:
                return
            if error := message.error():
                self.first = self.last = -1
                is_cut = error.code() == KafkaError._AUTO_OFFSET_RESET
                raise (CutError if is_cut else UnavailableError)(f"Kafka's log: {error.str()}")
            self.last, record = base + 1 + (message.offset() or 0), message.value() or b""
            self.kept.append((self.last, record))
            self._size, size, count = self._size + len(record), size + len(record), count + 1

    def since(self, after: int) -> Packed:
        return [
            entry for entry in islice(reversed(self.kept), self.last - after) if entry[0] > after
        ][::-1]


class Topic:
    def __init__(self, cluster: ClusterSettings, base: int) -> None:
        self._cluster, self._name, self.base = cluster, f"{cluster.name}.log", base
        self._cursors: list[_Cursor] = []  # the latest used last
        self._reading = threading.Lock()

    @cached_property
    def _admin(self) -> AdminClient:
        partitions = ensure_topic(self._cluster, self._name, 1, _NEEDED | _WANTED)
        admin, deadline = AdminClient(client_settings(self._cluster)), time.monotonic() + 5
        while True:
            try:
                (found,) = admin.describe_configs([ConfigResource("topic", self._name)]).values()
                config = found.result()
                break
            except KafkaException:  # a broker may not have heard of a new topic yet
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        if partitions != 1 or any(config[name].value != value for name, value in _NEEDED.items()):
            needs = ", ".join(f"{name}={value}" for name, value in _NEEDED.items())
            raise InputError(f"the topic {self._name} must have one partition, and {needs}")
        return admin

    @cached_property
    def _producer(self) -> Producer:
        return new_producer(self._cluster)

    def append(self, record: bytes) -> int:
        try:
            (offset,) = deliver(self._producer, self._name, [{"value": record, "partition": 0}])
        except UnavailableError:  # some errors end an idempotent producer for good
            self.__dict__.pop("_producer", None)
            raise
        return self.base + offset + 1

    def end(self) -> int:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                with _reachable():
                    asked = {TopicPartition(self._name, 0): OffsetSpec.latest()}
                    (found,) = self._admin.list_offsets(
                        asked, request_timeout=WAIT_SECONDS
                    ).values()
                    return self.base + found.result().offset
            except UnavailableError:  # the partition may have no leader yet
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def read(self, after: int, seconds: float) -> Packed:
        """A run of what follows a position, or nothing if none came in time."""
        with self._reading, _reachable():
            cursors = self._cursors
            if cursor := next((one for one in cursors if one.first <= after <= one.last), None):
                cursors.remove(cursor)
            elif after < self.base:
                raise CutError("that part of the log is in the shared folder")
            else:
                cursor = cursors.pop(0) if len(cursors) == _CURSORS else _Cursor(self._cluster)
                cursor.seek(self._name, after, self.base)
            cursors.append(cursor)
            if after == cursor.last:
                cursor.fetch(seconds, self.base)
            return cursor.since(after)

    def cut(self, end: int) -> None:
        """Have Kafka drop what comes up to a position."""
        with _reachable():
            first_kept = TopicPartition(self._name, 0, max(end - self.base, 0))
            (done,) = self._admin.delete_records([first_kept]).values()
            done.result()


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise UnavailableError(f"Kafka failed ({error.args[0].str()}); try again") from None
