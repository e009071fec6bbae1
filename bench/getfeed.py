"""GetFeed beside an empty grpcio call and the stock assembly, on any trained data folder.

`python -m bench.getfeed DATA`. Set PALATE_SIMD=avx2 for the AVX2 figures.
"""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from bench.load import GET_FEED, closed_loop
from bench.palate_server import Served, feed_of, palate_server
from bench.processes import cpu_seconds, free_address, running
from palate._ext.forest import default_form
from palate.records import Events
from palate.storage.opening import open_store
from palate.v1.feed_pb2 import GetFeedRequest

SERVER_CORE, LOAD_CORE = {min(os.sched_getaffinity(0))}, {max(os.sched_getaffinity(0))}
PAGE_SIZE = 20
CALLERS = 8
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Cost(NamedTuple):
    calls_per_second: float
    cpu_microseconds: float  # for each call, of every process
    p50_ms: float
    p99_ms: float


class Users:
    """Drawn at random from those with events, and afresh for every run of calls."""

    def __init__(self, data: Path, explain: bool = False) -> None:
        records = (record for _, run in open_store(data).read(0) for record in run)
        self.ids = sorted({user for r in records if isinstance(r, Events) for user in r.user_ids})
        self._requests = [
            GetFeedRequest(user_id=user, page_size=PAGE_SIZE, explain=explain).SerializeToString()
            for user in self.ids
        ]
        self._random = np.random.default_rng(0)

    def requests(self) -> Sequence[bytes]:
        drawn = self._random.integers(len(self.ids), size=200_000)
        return [self._requests[user] for user in drawn.tolist()]


def cost(address: str, pid: int, users: Users, seconds: float, callers: int) -> Cost:
    requests, before = users.requests(), cpu_seconds(pid)
    result = closed_loop(address, GET_FEED, requests, seconds, callers)
    if result.errors:
        raise RuntimeError(f"{result.errors} of {result.calls} calls to {address} failed")
    cpu = 1e6 * (cpu_seconds(pid) - before) / result.calls
    return Cost(result.throughput, cpu, result.p50, result.p99)


@contextmanager
def rivals(data: Path, palate: Served) -> Iterator[dict[str, tuple[str, int]]]:
    """The address and process of each of the three servers, which share a core."""
    floor, stock = free_address(), free_address()
    python = [sys.executable, "-m"]
    with (
        running([*python, "bench.floor_server", floor], floor, SERVER_CORE) as empty,
        running(
            [*python, "bench.stock_server", data, stock], stock, SERVER_CORE, _ONE_THREAD
        ) as parts,
    ):
        yield {
            "empty call": (floor, empty.pid),
            "Palate": (palate.address, palate.pid),
            "stock assembly": (stock, parts.pid),
        }


def compare(data: Path, palate: Served, users: Users, rounds: int) -> dict[tuple[str, int], Cost]:
    """Medians of short rounds that take turns, so that a noisy moment hits all three alike."""
    with rivals(data, palate) as servers:
        stock = servers["stock assembly"][0]
        shared = mean(
            len(set(feed_of(stock, user)) & set(feed_of(palate.address, user))) / PAGE_SIZE
            for user in users.ids[:200]
        )
        costs: dict[tuple[str, int], list[Cost]] = {}
        for _ in range(rounds + 1):
            for callers in (CALLERS, 1):
                for name, server in servers.items():
                    costs.setdefault((name, callers), []).append(cost(*server, users, 1.5, callers))
    medians = {key: Cost(*map(median, zip(*runs[1:], strict=True))) for key, runs in costs.items()}
    print(f"\nForest form: {default_form()}. The stock pages share {shared:.0%} of their items.")
    print(f"{'':16}{'callers':>8}{'calls/s':>9}{'CPU µs':>9}{'p50 ms':>9}{'p99 ms':>9}")
    for (name, callers), (rate, cpu, p50, p99) in medians.items():
        print(f"{name:16}{callers:8}{rate:9,.0f}{cpu:9,.0f}{p50:9.2f}{p99:9.2f}")
    peak = {name: max(medians[name, n].calls_per_second for n in (1, CALLERS)) for name in servers}
    print(f"Peak throughput over the stock assembly: {peak['Palate'] / peak['stock assembly']:.1f}")
    for callers in (CALLERS, 1):
        own, least = (medians[name, callers].cpu_microseconds for name in ("Palate", "empty call"))
        print(f"CPU over the empty call, with {callers} calling: {own / least:.2f}")
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description="Time GetFeed on a trained data folder.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(arguments.data, SERVER_CORE) as palate:
        palate.settle()
        compare(arguments.data, palate, Users(arguments.data), arguments.rounds)


if __name__ == "__main__":
    main()
