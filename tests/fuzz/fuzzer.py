"""Throws seeded requests, page tokens and topic records at a real server."""

import pkgutil
from collections import Counter
from importlib import import_module
from itertools import count, islice

import grpc
import psutil
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

import palate.v1
from palate.config import load_settings
from palate.ingest.topics.formats import Delivery
from palate.ingest.topics.writes import TopicWriter
from palate.records import Events, Items, wall_clock
from palate.state.writes import vector_length
from palate.storage.opening import open_store
from palate.v1 import data_pb2
from tests.fuzz.inputs import PADDING, Inputs

METHODS = [
    method
    for module in pkgutil.iter_modules(palate.v1.__path__)
    if module.name.endswith("_pb2")
    for service in import_module(f"palate.v1.{module.name}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
CLEAN = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"}


class Fuzzer:
    """It changes the server's data. `outcomes` counts each kind of input by its status."""

    def __init__(self, server, seed):
        self.outcomes, self.failures = Counter(), []
        self._server, self._store, self._seed = server, open_store(server.data), seed
        self._settings, self._offsets = load_settings(server.data), count()
        self._processes = psutil.Process(server.process.pid).children()
        self._inputs = Inputs(seed, vector_length(self._store) or 4)
        self._learn_the_data()

    def run(self, rounds):
        """A round calls every method, and takes a batch from each topic."""
        for _ in range(rounds):
            for method in METHODS:
                request = self._inputs.message(method.input_type)
                reply = self._call(method, self._inputs.packed(request))
                if token := getattr(reply, "next_page_token", ""):
                    self._turn_page(method, request, token)
            self._take_records()
            if self._has_failed():
                return
        self._server.settle()
        self._has_failed()

    def _has_failed(self):
        self.failures += [f"{one} ended" for one in self._processes if not _is_alive(one)]
        return self.failures

    def _learn_the_data(self):
        teach = self._inputs.teach
        teach(feed=list(self._settings.feeds), action=list(self._settings.actions))
        for _, record in islice(self._store.records(self._store.last_position()), 20):
            if isinstance(record, Events):
                teach(user_id=record.user_ids[:50], item_id=record.item_ids[:50])
            for item in record.items[:50] if isinstance(record, Items) else ():
                values = [*item.categories, *item.attributes.values(), item.author_id]
                teach(
                    categories=item.categories, name=item.attributes, equals=values, one_of=values
                )
                teach(author_id=[item.author_id] if item.author_id else [])

    def _call(self, method, packed, label=""):
        call = self._server.channel.unary_unary(
            f"/{method.containing_service.full_name}/{method.name}"
        )
        reply, status, details = None, "OK", ""
        try:
            reply = GetMessageClass(method.output_type).FromString(call(packed, timeout=120))
            self._inputs.learn(reply)
        except grpc.RpcError as error:
            status, details = error.code().name, error.details()
        except DecodeError:
            status = "a reply that does not parse"
        self.outcomes[label or method.name, status] += 1
        if status not in CLEAN:
            self.failures.append(
                f"{method.name}: {status} {details}, for {packed.removeprefix(PADDING)[:2000]!r}"
            )
        return reply

    def _turn_page(self, method, request, token):
        for label, given in ("token", token), ("damaged token", self._inputs.damaged_text(token)):
            request.page_token = given
            self._call(method, request.SerializeToString(), label)

    def _take_records(self):
        """From where the consumer hands them over, so that it needs no broker."""
        refused, now = [], wall_clock()
        writer = TopicWriter(self._server.data, self._store, refused.extend)
        items, events = (
            [self._delivery(kind, now) for _ in range(5)]
            for kind in (data_pb2.Item, data_pb2.Event)
        )
        writer.take_items(items, f"fuzz {self._seed}", now)
        writer.take_events(events, self._settings.actions, now, 0)
        self.outcomes["topic record", "OK"] += len(items + events) - len(refused)
        self.outcomes["topic record", "dead letter"] += len(refused)

    def _delivery(self, kind, now):
        timestamp = self._inputs.random.choice([-1, 1, now // 1000, now // 1000, 2**63 - 1])
        key, value = self._inputs.record(kind.DESCRIPTOR)
        return Delivery(kind.__name__, 0, next(self._offsets), timestamp, key, value)


def _is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
