"""Write traffic for a server that holds a workload: a steady trickle, or as much as it takes."""

import multiprocessing
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from multiprocessing.connection import Connection
from time import perf_counter
from uuid import uuid4

import grpc
import numpy as np

from bench.processes import pinned
from bench.workloads import REFERENCE, SEED
from palate.evaluation.world.generate import Shape, item_id, user_id
from palate.evaluation.world.items import FORMATS, ZIPF_OFFSET, embed, generate_items
from palate.evaluation.world.titles import category_names
from palate.v1.data_pb2 import (
    Event,
    Item,
    RecordEventsRequest,
    RecordEventsResponse,
    UpsertItemsRequest,
)
from palate.v1.data_pb2_grpc import DataServiceStub

EVENTS_PER_SECOND = 500
ITEMS_PER_SECOND = 5
STEADY_BATCH = 10
NEW_ITEM_EVENT_SHARE = 0.1
ACTION_SHARES = {"click": 0.77, "like": 0.15, "share": 0.05, "dislike": 0.03}
CALL_TIMEOUT_SECONDS = 30


@dataclass
class Written:
    """What the server acknowledged. Check the rates: a slow server holds the writer back."""

    events: int = 0
    items: int = 0
    errors: int = 0
    seconds: float = 0.0


class Traffic:
    """Makes write requests that fit the workload generated from this shape."""

    def __init__(self, shape: Shape, seed: int) -> None:
        self._shape = shape
        self._rng = np.random.default_rng(seed)
        self._catalogue = generate_items(shape, SEED)
        self._topic_names, self._subtopic_names = category_names(shape)
        self._by_appeal = np.argsort(-self._catalogue.appeal)
        self._zipf = np.cumsum(1 / (np.arange(shape.items) + ZIPF_OFFSET))
        # Not seeded: a second run against one server must not be taken for retries.
        run = uuid4().hex[:8]
        self._ids = (f"{run}-{number}" for number in count())
        self._new_item_ids: list[str] = []

    def events(self, size: int) -> RecordEventsRequest:
        rng = self._rng
        ranks = np.searchsorted(self._zipf, rng.uniform(0, self._zipf[-1], size))
        items = [item_id(row) for row in self._by_appeal[ranks].tolist()]
        if self._new_item_ids:
            for place in np.flatnonzero(rng.random(size) < NEW_ITEM_EVENT_SHARE):
                items[place] = self._new_item_ids[rng.integers(len(self._new_item_ids))]
        users = rng.integers(self._shape.users, size=size).tolist()
        actions = rng.choice(list(ACTION_SHARES), size, p=list(ACTION_SHARES.values())).tolist()
        return RecordEventsRequest(
            events=[
                Event(event_id=next(self._ids), user_id=user_id(user), item_id=item, action=action)
                for user, item, action in zip(users, items, actions, strict=True)
            ]
        )

    def new_item(self) -> UpsertItemsRequest:
        """A sibling of a random item of the workload, with a vector of its own."""
        catalogue = self._catalogue
        row = self._rng.integers(self._shape.items)
        item = Item(
            item_id=f"new-{next(self._ids)}",
            title=catalogue.titles[row] if catalogue.titles else "",
            categories=[
                self._topic_names[catalogue.topic[row]],
                self._subtopic_names[catalogue.subtopic[row]],
            ],
            author_id=f"author-{catalogue.author[row]}",
            attributes={
                "format": FORMATS[catalogue.format[row]],
                "minutes": str(catalogue.minutes[row]),
            },
        )
        if self._shape.dimensions:
            vectors = embed(self._shape, SEED, catalogue.place[[row]], self._rng)
            item.vector.extend(vectors[0].tolist())
        self._new_item_ids.append(item.item_id)
        return UpsertItemsRequest(items=[item])


@contextmanager
def background_writes(
    address: str, shape: Shape = REFERENCE, seed: int = 0, cores: Collection[int] | None = None
) -> Iterator[Written]:
    """Writes from another process during the block. The counts are filled in when it ends."""
    context = multiprocessing.get_context("spawn")
    pipe, writers_pipe = context.Pipe()
    writer = context.Process(target=_write_steadily, args=(address, shape, seed, writers_pipe))
    with pinned(cores):
        writer.start()
    writers_pipe.close()
    written = Written()
    try:
        pipe.recv()
        yield written
        pipe.send("stop")
        vars(written).update(vars(pipe.recv()))
    finally:
        writer.kill()
        writer.join()
        pipe.close()


def record_events_rate(
    address: str,
    shape: Shape = REFERENCE,
    batches: int = 200,
    batch_size: int = 500,
    concurrency: int = 2,
    seed: int = 0,
) -> float:
    """Events recorded a second, with the requests built beforehand. A failed call raises."""
    traffic = Traffic(shape, seed)
    requests = [traffic.events(batch_size).SerializeToString() for _ in range(batches)]

    def send(share: list[bytes]) -> int:
        # A pool of its own gives each sender a connection, and so perhaps another worker.
        with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            record: grpc.UnaryUnaryMultiCallable[bytes, RecordEventsResponse] = channel.unary_unary(
                "/palate.v1.DataService/RecordEvents",
                response_deserializer=RecordEventsResponse.FromString,
            )
            return sum(record(request, CALL_TIMEOUT_SECONDS).recorded for request in share)

    start = perf_counter()
    with ThreadPoolExecutor(concurrency) as senders:
        recorded = sum(senders.map(send, (requests[n::concurrency] for n in range(concurrency))))
    return recorded / (perf_counter() - start)


def _write_steadily(address: str, shape: Shape, seed: int, pipe: Connection) -> None:
    traffic = Traffic(shape, seed)
    written = Written()
    interval = STEADY_BATCH / EVENTS_PER_SECOND
    batches_per_item = EVENTS_PER_SECOND // (STEADY_BATCH * ITEMS_PER_SECOND)
    with grpc.insecure_channel(address) as channel:
        grpc.channel_ready_future(channel).result(CALL_TIMEOUT_SECONDS)
        data = DataServiceStub(channel)
        pipe.send("ready")
        start = perf_counter()
        for batch in count():
            if pipe.poll(max(start + batch * interval - perf_counter(), 0)):
                break
            try:
                if batch % batches_per_item == 0:
                    data.UpsertItems(traffic.new_item(), CALL_TIMEOUT_SECONDS)
                    written.items += 1
                reply = data.RecordEvents(traffic.events(STEADY_BATCH), CALL_TIMEOUT_SECONDS)
                written.events += reply.recorded
            except grpc.RpcError:
                written.errors += 1
        written.seconds = perf_counter() - start
    pipe.send(written)
