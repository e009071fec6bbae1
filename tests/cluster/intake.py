"""An installation's topics, as another system sees them, and the intake without its server."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from palate.config import cluster_of
from palate.ingest.topics import writes as topic_writes
from palate.ingest.topics.intake import run_intake
from palate.records import EVENT, Deletions, Events, Items
from palate.state.control import prepare_live
from palate.storage.opening import open_store
from tests.server import eventually


class Topics:
    def __init__(self, data, settings):
        data.mkdir(exist_ok=True)
        (data / "palate.toml").write_text(settings)
        self.data, cluster = data, cluster_of(data)
        self.name, self.group = cluster.name, f"{cluster.name}.intake"
        self.settings = {"bootstrap.servers": cluster.kafka, "log_level": 0}
        self.admin = AdminClient(self.settings)
        self.producer = Producer(self.settings | {"message.max.bytes": 64 << 20})
        self.store = open_store(data)
        self.ends = {}

    def send(self, topic, *values, partition=0, **fields):
        """Each value is bytes, a message, a dict to send as JSON, or None."""
        topic, outcomes = f"{self.name}.{topic}", []
        for value in values:
            if isinstance(value, dict):
                value = json.dumps(value).encode()
            elif hasattr(value, "SerializeToString"):
                value = value.SerializeToString()
            note = {"on_delivery": lambda error, message: outcomes.append((error, message))}
            self.producer.produce(topic, value, partition=partition, **note, **fields)
        assert not self.producer.flush(60) and not any(error for error, _ in outcomes)
        self.ends[topic, partition] = outcomes[-1][1].offset() + 1

    def committed(self):
        asked = [ConsumerGroupTopicPartitions(self.group)]
        found = self._about_group(AdminClient.list_consumer_group_offsets, asked)
        return {(part.topic, part.partition): part.offset for part in found.topic_partitions}

    def settle(self):
        eventually(lambda: self.committed() == self.ends)

    def members(self):
        """How many partitions each has."""
        group = self._about_group(AdminClient.describe_consumer_groups, [self.group])
        return [len(member.assignment.topic_partitions) for member in group.members]

    def _about_group(self, ask, groups):
        def answer():
            try:
                return ask(self.admin, groups, request_timeout=5)[self.group].result()
            except KafkaException:  # the coordinator is loading, or the client has lost it
                self.admin = AdminClient(self.settings)
                time.sleep(0.2)

        return eventually(answer)

    def dead_letters(self):
        """Each as its headers, with its key and its value."""
        with closing(Consumer(self.settings | {"group.id": "tests"})) as consumer:
            start = TopicPartition(f"{self.name}.dead-letters", 0, 0)
            consumer.assign([start])
            count = consumer.get_watermark_offsets(start, 60)[1]
            return [
                {name: value.decode() for name, value in letter.headers()}
                | {"key": letter.key(), "value": letter.value()}
                for letter in (consumer.poll(60) for _ in range(count))
            ]

    def logged(self, kind):
        records = self.store.records(self.store.last_position())
        return [record for _, record in records if isinstance(record, kind)]

    def events(self):
        return np.frombuffer(b"".join(record.packed for record in self.logged(Events)), EVENT)

    def catalogue(self):
        items = {}
        for record in self.logged(Items | Deletions):
            if isinstance(record, Items):
                items |= {item.item_id: item for item in record.items}
            else:
                items = {name: item for name, item in items.items() if name not in record.item_ids}
        return items

    @contextmanager
    def intake(self):
        if not (self.data / "live").exists():
            prepare_live(self.data, 1)
        stopping, ready = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run_intake, self.data, stopping, ready.set)
            try:
                eventually(lambda: ready.is_set() or running.done())
                yield
            finally:
                stopping.set()
                running.result()

    def die_after_a_write(self):
        command = [sys.executable, "-m", __name__, self.data]
        died = subprocess.run(command, cwd=Path(__file__).parents[2], timeout=120)
        assert died.returncode == -signal.SIGKILL


if __name__ == "__main__":
    write = topic_writes.write
    topic_writes.write = lambda *given: (write(*given), os.kill(os.getpid(), signal.SIGKILL))
    run_intake(Path(sys.argv[1]), threading.Event(), lambda: None)
