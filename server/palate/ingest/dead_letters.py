"""The topic of records that were refused, each with its origin and the reason."""

import logging
from collections.abc import Sequence
from typing import Any

from palate.config.cluster import ClusterSettings
from palate.errors import InputError, UnavailableError
from palate.ingest.topics.formats import Delivery
from palate.storage.cluster.kafka import deliver, new_producer

Refusal = tuple[Delivery, str]
_REASON_CHARACTERS = 500
_SMALL_BYTES = 64 << 10
_CUT_BYTES = 1024
_log = logging.getLogger(__name__)


class DeadLetters:
    def __init__(self, cluster: ClusterSettings, topic: str) -> None:
        self._cluster, self._topic, self._producer = cluster, topic, new_producer(cluster)
        self._sent: set[tuple[str, int, int]] = set()

    def send(self, refusals: Sequence[Refusal]) -> None:
        """Returns once Kafka has them all. A batch that is tried again sends none twice."""
        refusals = [refusal for refusal in refusals if refusal[0][:3] not in self._sent]
        if not refusals:
            return
        self._deliver([refusal for refusal in refusals if refusal[0].size <= _SMALL_BYTES])
        for refusal in refusals:
            if refusal[0].size > _SMALL_BYTES:  # alone, so that no other is cut with it
                self._deliver([refusal])
        (first, reason), count = refusals[0], len(refusals)
        origin = f"{first.topic}[{first.partition}] at {first.offset}"
        _log.warning("%d sent to %s, first %s: %s", count, self._topic, origin, _line(reason))

    def end_batch(self) -> int:
        """Returns how many it had."""
        self._producer.poll(0)  # or its log lines pile up
        count, self._sent = len(self._sent), set()
        return count

    def _deliver(self, refusals: list[Refusal]) -> None:
        for cut in (None, _CUT_BYTES):
            try:
                deliver(self._producer, self._topic, [_letter(*one, cut) for one in refusals])
            except InputError:
                continue
            except UnavailableError:
                self._producer = new_producer(self._cluster)  # some errors end one for good
                raise
            self._sent.update(delivery[:3] for delivery, _ in refusals)
            return
        raise UnavailableError(f"{self._topic} takes no dead letter; raise its max.message.bytes")


def _letter(delivery: Delivery, reason: str, cut: int | None) -> dict[str, Any]:
    headers = {name: str(getattr(delivery, name)) for name in Delivery._fields[:4]}
    headers["reason"] = _line(reason)
    key, value = (part and part[:cut] for part in (delivery.key, delivery.value))
    if (key, value) != (delivery.key, delivery.value):
        headers["cut_from"] = str(delivery.size)
    return {"key": key, "value": value, "headers": headers}


def _line(reason: str) -> str:
    """The JSON parser's messages have several lines, and quote the record as it is."""
    words = " ".join(reason[:_REASON_CHARACTERS].split())
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)
