"""This replica's member of the consumer group: batches out, and offsets in once they are done."""

import logging
import time
from collections.abc import Sequence

from confluent_kafka import Consumer, KafkaError, TopicPartition

from palate.config.cluster import ClusterSettings
from palate.errors import PalateError
from palate.ingest.topics.formats import Delivery
from palate.storage.cluster.kafka import client_settings

BATCH_RECORDS = 2000
BATCH_BYTES = 4 << 20
_GATHER_SECONDS = 0.05
_IDLE_SECONDS = 0.25
_DEFAULTS = {
    "session.timeout.ms": 10_000,  # how long a dead replica's partitions wait
    "heartbeat.interval.ms": 1000,  # and how long a rebalance does
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.queue.backoff.ms": 20,  # a full queue stops fetching for this long
}
_log = logging.getLogger(__name__)


class TopicReader:
    """It never pauses a partition or calls `consume`, which mix badly with rebalances."""

    def __init__(self, cluster: ClusterSettings, topics: Sequence[str]) -> None:
        settings = client_settings(
            cluster,
            group_id=f"{cluster.name}.intake",
            group_protocol="classic",
            partition_assignment_strategy="roundrobin",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            enable_partition_eof=True,
        )
        self._batch: list[Delivery] = []
        self._done: dict[tuple[str, int], int] = {}  # the offsets to commit
        self._behind: dict[tuple[str, int], int] = {}  # where there is more, the offset of it
        self._at_end: set[tuple[str, int]] = set()
        self.owes_commit = False
        self._consumer = Consumer(_DEFAULTS | settings | {"on_commit": self._on_commit})
        self._consumer.subscribe(list(topics), on_revoke=self._on_revoke)

    def read(self) -> list[Delivery]:
        """Each batch must be followed by `finish` or `rewind`."""
        size, deadline = 0, time.monotonic() + _IDLE_SECONDS
        while len(self._batch) < BATCH_RECORDS and size < BATCH_BYTES:
            left = deadline - time.monotonic()
            if left <= 0 or (message := self._consumer.poll(left)) is None:
                break
            place = message.topic() or "", message.partition() or 0
            if error := message.error():
                self._on_error(place, error)
                continue
            offset, timestamp = message.offset() or 0, message.timestamp()[1]
            self._batch.append(Delivery(*place, offset, timestamp, message.key(), message.value()))
            self._at_end.discard(place)
            if not size:
                deadline = time.monotonic() + _GATHER_SECONDS
            size += self._batch[-1].size + 1
        self._behind |= {one.place: one.offset for one in reversed(self._batch)}
        return self._batch

    def finish(self) -> None:
        """The batch is in effect."""
        ends = {one.place: one.offset + 1 for one in self._batch}
        self._done |= ends
        # By the end's own signal, as transactions leave offsets that hold no record.
        self._behind = {k: v for k, v in (self._behind | ends).items() if k not in self._at_end}
        if self._done and (self._batch or self.owes_commit):
            # A commit that waits can do so for minutes, and a lost one costs only a redelivery.
            offsets = [TopicPartition(*place, offset) for place, offset in self._done.items()]
            self._consumer.commit(offsets=offsets, asynchronous=True)
        self._batch, self.owes_commit = [], False

    def rewind(self) -> None:
        """The batch will come again, to whoever has its partitions by then."""
        for place in {one.place for one in self._batch}:
            self._consumer.seek(TopicPartition(*place, self._behind[place]))
            self._at_end.discard(place)
        self._batch = []

    def lag(self) -> int:
        """As of the last fetch."""
        return sum(max(self._end_of(place) - first, 0) for place, first in self._behind.items())

    def close(self) -> None:
        """Waits for the commits that are under way, and leaves the group."""
        self._consumer.close()

    def _end_of(self, place: tuple[str, int]) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(*place), cached=True)[1]

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Also when they are lost. In an eager rebalance, it is always all of them."""
        self._batch, self._done, self._behind, self._at_end = [], {}, {}, set()

    def _on_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if error or any(partition.error for partition in partitions):
            self.owes_commit = True

    def _on_error(self, place: tuple[str, int], error: KafkaError) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._at_end.add(place)
        elif error.fatal():
            raise PalateError(f"Kafka ended the intake: {error.str()}")
        else:  # the client tries again by itself
            _log.error("Kafka: %s", error.str())
