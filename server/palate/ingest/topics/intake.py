"""Takes the items and events that other systems produce to Kafka into the log."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from palate.config import cluster_of
from palate.errors import UnavailableError
from palate.ingest.dead_letters import DeadLetters
from palate.ingest.topics.formats import Delivery
from palate.ingest.topics.progress import Progress, write_progress
from palate.ingest.topics.reader import TopicReader
from palate.ingest.topics.writes import TopicWriter
from palate.records import SECOND, wall_clock
from palate.state.control import BURST, REVISION, Control
from palate.state.settings_watch import accepted_settings
from palate.storage.cluster.kafka import (
    MAX_MESSAGE_BYTES,
    WAIT_SECONDS,
    client_settings,
    ensure_topic,
)
from palate.storage.opening import open_store

# The partitions and the largest batch of records, for those that do not exist yet.
_TOPICS = {"items": (6, 64 << 20), "events": (6, 2 << 20), "dead-letters": (1, MAX_MESSAGE_BYTES)}
_RETRY_SECONDS = 1
_IDLE_CHECK_SECONDS = 5
_STOP_SECONDS = 3
_log = logging.getLogger(__name__)


def run_intake(data: Path, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            _Intake(data, stopping).run(on_ready)
        except BaseException as error:
            outcome.set_exception(error)

    # Without a broker, a write or a consumer's close takes long, and neither can be interrupted.
    # Leaving them behind is as safe as a crash.
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive() and not stopping.is_set():
        thread.join(0.2)
    thread.join(_STOP_SECONDS)
    if outcome.done():
        outcome.result()


class _Intake:
    def __init__(self, data: Path, stopping: threading.Event) -> None:
        self._data, self._stopping, self._cluster = data, stopping, cluster_of(data)
        self._topics = [f"{self._cluster.name}.{topic}" for topic in _TOPICS]
        self._items, self._events, dead_letters = self._topics
        self._letters = DeadLetters(self._cluster, dead_letters)
        self._admin = AdminClient(client_settings(self._cluster))
        self._store = open_store(data)
        self._writer = TopicWriter(data, self._store, self._letters.send)
        self._control, self._revision = Control(data), -1
        self._progress, self._trouble = Progress(), ""

    def run(self, on_ready: Callable[[], None]) -> None:
        topic_ids = self._provide_topics()
        on_ready()  # also if that failed, as feeds do not depend on it
        while not self._stopping.is_set():
            if topic_ids:
                with closing(TopicReader(self._cluster, [self._items, self._events])) as reader:
                    self._follow(reader, topic_ids)
                self._letters.end_batch()
            if not self._stopping.wait(_RETRY_SECONDS):
                topic_ids = self._provide_topics()

    def _provide_topics(self) -> dict[str, str]:
        try:
            for topic, (partitions, size) in zip(self._topics, _TOPICS.values(), strict=True):
                ensure_topic(self._cluster, topic, partitions, {"max.message.bytes": str(size)})
            # A new topic takes a moment to reach every broker.
            deadline = time.monotonic() + WAIT_SECONDS
            while not (topic_ids := self._topic_ids()) and time.monotonic() < deadline:
                time.sleep(0.1)
            return topic_ids
        except UnavailableError as error:
            self._report(str(error))
            return {}

    def _topic_ids(self) -> dict[str, str]:
        """Empty if a topic is missing."""
        self._admin.poll(0)  # or its log lines pile up
        topics = TopicCollection(self._topics)
        futures = self._admin.describe_topics(topics, request_timeout=_IDLE_CHECK_SECONDS)
        try:
            return {topic: str(future.result().topic_id) for topic, future in futures.items()}
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return {}
            raise UnavailableError(f"Kafka cannot be asked ({error.args[0].str()})") from None

    def _follow(self, reader: TopicReader, topic_ids: dict[str, str]) -> None:
        """Until a topic is deleted: a consumer would apply its old offsets to the new one."""
        checked = time.monotonic()
        while not self._stopping.is_set():
            batch = reader.read()
            self._note_lag(reader, batch)
            try:
                if batch or reader.owes_commit or time.monotonic() > checked + _IDLE_CHECK_SECONDS:
                    if self._topic_ids() != topic_ids:
                        _log.warning("a topic was deleted; reading the new one from its start")
                        return
                    checked = time.monotonic()
                    self._take(batch, topic_ids[self._items])
                    self._report("")
                reader.finish()
            except UnavailableError as error:
                self._report(str(error))
                reader.rewind()
                self._stopping.wait(_RETRY_SECONDS)

    def _take(self, batch: list[Delivery], items_id: str) -> None:
        if not batch:
            return
        self._store.last_position()  # a store that is set up wrongly fails here, blaming no record
        words, now = self._control.words, wall_clock()
        if self._revision != (revision := words[REVISION]):
            self._revision, self._actions = revision, accepted_settings(self._data).actions
        if items := [delivery for delivery in batch if delivery.topic == self._items]:
            self._writer.take_items(items, items_id, now)
            self._control.ring()
        if events := [delivery for delivery in batch if delivery.topic == self._events]:
            self._writer.take_events(events, self._actions, now, words[BURST])
        refused = self._letters.end_batch()
        self._progress.dead_letters += refused
        self._progress.taken += max(len(batch) - refused, 0)

    def _note_lag(self, reader: TopicReader, batch: list[Delivery]) -> None:
        progress, now = self._progress, wall_clock()
        if abs(now - progress.time) >= SECOND:
            oldest = min((1000 * one.timestamp for one in batch if one.timestamp > 0), default=now)
            progress.lag_records, progress.time = reader.lag(), now
            progress.lag_seconds = max(now - oldest, 0) / SECOND
            write_progress(self._data, progress)

    def _report(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            _log.error("the topics wait: %s", trouble)
        self._trouble = trouble
