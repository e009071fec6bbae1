"""Clients that write and read through faults, and the check that no event was lost or doubled."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple, Self

import grpc
import numpy as np

from palate.records import Events, key_of
from palate.state.profiles import ENTRY
from palate.storage.opening import open_store
from palate.v1 import data_pb2, data_pb2_grpc, feed_pb2, feed_pb2_grpc

_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),  # so that clients spread over the workers
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.enable_retries", 0),  # every failure is seen
]
_CALL_SECONDS = 60
_USERS_AT_ONCE = 32
_EVENTS_A_USER = 200  # far fewer than a profile keeps
_LARGEST_CALL = 10
_EXACT = 1 << 24  # a value is a float32


def channel_to(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, _OPTIONS)


class Verdict(NamedTuple):
    acknowledged: int
    lost_in_log: int
    doubled_in_log: int
    lost_in_profiles: int
    doubled_in_profiles: int

    @property
    def clean(self) -> bool:
        return bool(self.acknowledged) and not any(self[1:])


class Ledger:
    """Numbers the events. An event's number is its id, and its value, which profiles keep."""

    def __init__(self, item_ids: Sequence[str]) -> None:
        self._run, self._item_ids, self._numbers = os.urandom(4).hex(), item_ids, count()
        self.acknowledged: list[int] = []

    def user_of(self, number: int) -> str:
        shift = number // (_USERS_AT_ONCE * _EVENTS_A_USER)
        return f"ledger-{self._run}-{shift}-{number % _USERS_AT_ONCE}"

    def new_event(self, random: Random) -> data_pb2.Event:
        number = next(self._numbers)
        return data_pb2.Event(
            event_id=str(number),
            user_id=self.user_of(number),
            item_id=random.choice(self._item_ids),
            action="click",
            value=number % _EXACT,
        )

    def check(self, data: Path) -> Verdict:
        """Once the writers have stopped."""
        store = open_store(data)
        expected = {(key_of(self.user_of(n)), n % _EXACT) for n in self.acknowledged}
        users = {user for user, _ in expected}
        logged: Counter[tuple[int, float]] = Counter()
        for _, record in store.records(store.last_position()):
            if isinstance(record, Events):
                pairs = record.table[["user", "value"]].tolist()
                logged.update(pair for pair in pairs if pair[0] in users)
        kept = Counter(
            (user, value)
            for user in users
            for value in np.frombuffer(store.profile(user).history, ENTRY)["value"].tolist()
        )
        faults = [
            (sum(pair not in found for pair in expected), sum(n > 1 for n in found.values()))
            for found in (logged, kept)
        ]
        return Verdict(len(expected), *faults[0], *faults[1])


class Clients:
    """Threads with a connection each, which call for the length of a `with` block."""

    def __init__(self, addresses: Sequence[str], threads: int, pause: float, seed: int) -> None:
        self.pause = pause  # seconds from one call's start to the next's; it may be changed
        self.calls, self.connect = 0, channel_to
        self.failures: Counter[str] = Counter()
        self._addresses, self._threads, self._seed = addresses, threads, seed
        self._stopping, self._counting = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(self._threads)
        self._running = [self._pool.submit(self._run, place) for place in range(self._threads)]
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._pool.shutdown()
        for thread in self._running:
            thread.result()

    def __str__(self) -> str:
        kind = type(self).__name__
        return f"{kind}: {self.calls:,} calls, of which failed: {dict(self.failures)}"

    def _caller(self, channel: grpc.Channel, random: Random) -> Callable[[], None]:
        raise NotImplementedError

    def _run(self, place: int) -> None:
        with self.connect(self._addresses[place % len(self._addresses)]) as channel:
            call = self._caller(channel, Random(f"{self._seed} {place}"))
            while not self._stopping.is_set():
                started, failure = time.monotonic(), ""
                try:
                    call()
                except grpc.RpcError as error:
                    failure = error.code().name
                with self._counting:
                    self.calls += 1
                    self.failures.update([failure] if failure else [])
                pause = max(self.pause, 0.1 * bool(failure))
                self._stopping.wait(max(started + pause - time.monotonic(), 0))


class Writers(Clients):
    """Each sends a batch until it is acknowledged."""

    def __init__(
        self, addresses: Sequence[str], ledger: Ledger, threads: int, pause: float, seed: int = 0
    ) -> None:
        super().__init__(addresses, threads, pause, seed)
        self._ledger = ledger
        self.repeats = 0  # events that had been stored, though their call failed

    def _caller(self, channel: grpc.Channel, random: Random) -> Callable[[], None]:
        stub, batch = data_pb2_grpc.DataServiceStub(channel), list[data_pb2.Event]()

        def call() -> None:
            if not batch:
                size = random.randint(1, _LARGEST_CALL)
                batch.extend(self._ledger.new_event(random) for _ in range(size))
            request = data_pb2.RecordEventsRequest(events=batch)
            repeats = stub.RecordEvents(request, timeout=_CALL_SECONDS).repeats
            with self._counting:
                self.repeats += repeats
                self._ledger.acknowledged += [int(event.event_id) for event in batch]
            batch.clear()

        return call


class Readers(Clients):
    """Each asks for the feeds of random users. An empty page is a failure too."""

    def __init__(
        self,
        addresses: Sequence[str],
        user_ids: Sequence[str],
        threads: int,
        pause: float,
        seed: int = 0,
    ) -> None:
        super().__init__(addresses, threads, pause, seed)
        self._user_ids = user_ids

    def _caller(self, channel: grpc.Channel, random: Random) -> Callable[[], None]:
        stub = feed_pb2_grpc.FeedServiceStub(channel)

        def call() -> None:
            request = feed_pb2.GetFeedRequest(user_id=random.choice(self._user_ids), page_size=20)
            if not stub.GetFeed(request, timeout=_CALL_SECONDS).items:
                with self._counting:
                    self.failures["an empty page"] += 1

        return call


def known_ids(data: Path, most: int = 20_000) -> tuple[list[str], list[str]]:
    """The first users and items that the log's events name."""
    store, users, items = open_store(data), dict[str, None](), dict[str, None]()
    for _, record in store.records(store.last_position()):
        if isinstance(record, Events):
            users |= dict.fromkeys(record.user_ids)
            items |= dict.fromkeys(record.item_ids)
            if len(users) >= most:
                break
    if not items:
        raise SystemExit(f"{data} has no events; import some and run `palate train`")
    return list(users)[:most], list(items)[:most]
