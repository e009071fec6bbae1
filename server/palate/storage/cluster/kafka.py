"""Kafka's clients, set up so that an acknowledged message is stored once."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError

MAX_MESSAGE_BYTES = 80 << 20  # above the largest call, below a broker's largest request
WAIT_SECONDS = 20
_QUIET_SECONDS = 10


class _Thinning(logging.Filter):
    """With a broker down, each client reports every try."""

    _last = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if is_due := abs(record.created - self._last) > _QUIET_SECONDS:
            self._last = record.created
        return is_due


_log = logging.getLogger(__name__)
_log.addFilter(_Thinning())


def client_settings(cluster: ClusterSettings, **own: Any) -> dict[str, Any]:
    """The operator's options come before `own`, on which Palate's promises rest."""
    common = {
        "bootstrap.servers": cluster.kafka,
        "client.id": cluster.name,
        "reconnect.backoff.max.ms": 1000,
        "socket.keepalive.enable": True,
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "log_level": 3,
        "logger": _log,
    }
    return common | cluster.kafka_options | {k.replace("_", "."): v for k, v in own.items()}


def new_producer(cluster: ClusterSettings) -> Producer:
    settings = client_settings(
        cluster,
        enable_idempotence=True,
        acks="all",
        linger_ms=0,
        delivery_timeout_ms=1000 * WAIT_SECONDS,
        message_max_bytes=MAX_MESSAGE_BYTES,
    )
    try:
        return Producer(settings)
    except KafkaException as error:
        raise InputError(f"cluster.kafka_options: {error.args[0].str()}") from None


def deliver(producer: Producer, topic: str, messages: Sequence[Mapping[str, Any]]) -> list[int]:
    """Each message is the arguments of `produce`. Returns their offsets once all are stored."""
    results: dict[int, KafkaError | int] = {}

    def note(place: int, error: KafkaError | None, message: Message) -> None:
        results[place] = error or message.offset() or 0

    try:
        for place, message in enumerate(messages):
            producer.produce(topic, on_delivery=partial(note, place), **message)
        # Briefly, as another thread's poll may be the one that hears of these.
        while len(results) < len(messages):
            producer.poll(0.002)
    except BufferError:
        raise UnavailableError("too many writes are waiting for Kafka; try again") from None
    except KafkaException as error:
        raise _failure(error.args[0]) from None
    offsets = []
    for _, result in sorted(results.items()):
        if isinstance(result, KafkaError):
            raise _failure(result)
        offsets.append(result)
    return offsets


def ensure_topic(
    cluster: ClusterSettings, topic: str, partitions: int, config: Mapping[str, str] | None = None
) -> int:
    """Create it unless it exists, with up to three replicas. Returns its number of partitions."""
    try:
        admin = AdminClient(client_settings(cluster))
    except KafkaException as error:
        raise InputError(f"cluster.kafka_options: {error.args[0].str()}") from None
    try:
        # All topics: asking for one by name can make the broker create it, with its defaults.
        known = admin.list_topics(timeout=WAIT_SECONDS)
        if topic in known.topics:
            return len(known.topics[topic].partitions)
        replicas = min(len(known.brokers), 3)
        # With no second copy, only the disk keeps a message through a power cut.
        safe = {"min.insync.replicas": "2"} if replicas == 3 else {"flush.messages": "1"}
        new = NewTopic(topic, partitions, replicas, config=safe | dict(config or {}))
        admin.create_topics([new], operation_timeout=WAIT_SECONDS)[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise UnavailableError(
                f"Kafka at {cluster.kafka} cannot provide {topic}: {error.args[0].str()}"
            ) from None
    return partitions


def _failure(error: KafkaError) -> Exception:
    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
        return InputError("the batch is larger than Kafka's max.message.bytes; send smaller ones")
    return UnavailableError(f"Kafka did not confirm the write ({error.str()}); try again")
