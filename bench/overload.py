"""One worker under more feeds than it can answer, and under a flood of writes.

`python -m bench.overload DATA`, on a trained folder. The flood adds events to it.
"""

import argparse
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users
from bench.load import GET_FEED, Timeline, closed_loop, on_schedule, poisson_arrivals
from bench.palate_server import Served, feed_of, palate_server
from bench.processes import memory_by_process
from bench.unary_client import OK
from palate.ingest.rules import MAX_BATCH
from palate.v1 import data_pb2

RECORD_EVENTS = "/palate.v1.DataService/RecordEvents"
SLOW = 20  # times the unloaded p50
CALM_SECONDS = 4
WINDOW_SECONDS = 0.1
WRITERS = 16
_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


def offer(server: Served, users: Users, arrivals: list[float]) -> Timeline:
    timeline = on_schedule(server.address, GET_FEED, users.requests(), arrivals, statuses=True)
    ends = Counter(_CODES.get(int(status), "reset") for status in timeline.statuses)
    ends["never answered"] = len(arrivals) - len(timeline.statuses)
    print("  " + ", ".join(f"{count:,} {name}" for name, count in (+ends).most_common()))
    return timeline


def report(timeline: Timeline, seconds: float, peak: float, p50: float) -> None:
    """Of the calls that were due within `seconds`, from the first moment of the overload."""
    answered = timeline.latencies[(timeline.statuses == OK) & (timeline.due < seconds)]
    middle, tail = np.percentile(answered, [50, 99])
    print(
        f"  answered {len(answered) / seconds / peak:.0%} of peak; p50 {1000 * middle:.1f} ms, "
        f"p99 {1000 * tail:.1f} ms, which is {tail / p50:.1f} times the unloaded p50"
    )


def recovery_seconds(timeline: Timeline, since: float, p50: float) -> float:
    """Until the last window in which a call failed, or the median call was slow."""
    windows = np.floor((timeline.due - since) / WINDOW_SECONDS)
    bad = [
        window
        for window in np.unique(windows[windows >= 0])
        if (timeline.statuses[windows == window] != OK).any()
        or np.median(timeline.latencies[windows == window]) > SLOW * p50
    ]
    return (max(bad, default=-1) + 1) * WINDOW_SECONDS


@contextmanager
def watching_memory(pid: int) -> Iterator[list[float]]:
    """Megabytes that no file backs, twice a second."""
    sizes, done = list[float](), threading.Event()

    def watch() -> None:
        while not sizes or not done.wait(0.5):
            sizes.append(
                sum(each.anonymous_bytes for each in memory_by_process(pid).values()) / 1e6
            )

    (watcher := threading.Thread(target=watch)).start()
    yield sizes
    done.set()
    watcher.join()


def flood(server: Served, users: Users, seconds: float, rate: float) -> None:
    """Feeds and health checks, while writers send the largest batches without a pause."""
    items, random = feed_of(server.address, "", 500), np.random.default_rng(0)
    events = [
        data_pb2.Event(user_id=users.ids[user], item_id=items[item], action="impression")
        for user, item in random.integers((len(users.ids), len(items)), size=(MAX_BATCH, 2))
    ]
    batch = data_pb2.RecordEventsRequest(events=events).SerializeToString()
    arrivals, end = poisson_arrivals(seconds, rate, 4), time.monotonic() + seconds

    def write() -> int:
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(RECORD_EVENTS)
        count = 0
        while time.monotonic() < end:
            send(batch)
            count += MAX_BATCH
        return count

    def check() -> list[float]:
        stub, times = health_pb2_grpc.HealthStub(channel), []
        while (start := time.monotonic()) < end:
            stub.Check(health_pb2.HealthCheckRequest())
            times.append(time.monotonic() - start)
            time.sleep(0.1)
        return times

    with grpc.insecure_channel(server.address) as channel, ThreadPoolExecutor(WRITERS + 1) as pool:
        writers, checks = [pool.submit(write) for _ in range(WRITERS)], pool.submit(check)
        timeline = offer(server, users, arrivals)
        written = sum(writer.result() for writer in writers) / (time.monotonic() - end + seconds)
    middle, tail = 1000 * np.percentile(timeline.latencies[timeline.statuses == OK], [50, 99])
    print(
        f"  feeds: p50 {middle:.1f} ms, p99 {tail:.1f} ms; the slowest health check: "
        f"{1000 * max(checks.result()):.0f} ms; {written:,.0f} events a second"
    )


def measure(server: Served, users: Users, seconds: float, parts: list[str]) -> None:
    runs = [closed_loop(server.address, GET_FEED, users.requests(), 1, CALLERS) for _ in range(4)]
    peak = median(run.throughput for run in runs[1:])
    p50 = closed_loop(server.address, GET_FEED, users.requests(), 1, 1).p50 / 1000
    print(f"Peak: {peak:,.0f} calls a second. Unloaded p50: {1000 * p50:.2f} ms.")
    if "1.5" in parts:
        print(f"Offered 1.5 times the peak for {seconds:g} s:")
        report(offer(server, users, poisson_arrivals(seconds, 1.5 * peak, 1)), seconds, peak, p50)
    if "3" in parts:
        print(f"Offered 3 times the peak for {seconds:g} s, and then half of it:")
        arrivals = poisson_arrivals(seconds, 3 * peak, 2)
        arrivals += poisson_arrivals(CALM_SECONDS, peak / 2, 3, start=seconds)
        with watching_memory(server.pid) as sizes:
            timeline = offer(server, users, arrivals)
        report(timeline, seconds, peak, p50)
        print(
            f"  own memory {sizes[0]:.0f} MB before, and at most {max(sizes):.0f} MB; "
            f"recovered in {recovery_seconds(timeline, seconds, p50):.1f} s"
        )
    if "writes" in parts:
        print(f"Offered a quarter of the peak, beside {WRITERS} writers of {MAX_BATCH:,} events:")
        flood(server, users, seconds / 2, peak / 4)


def main() -> None:
    parser = argparse.ArgumentParser(description="Overload a server on a trained data folder.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parts = ["1.5", "3", "writes"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(arguments.data, SERVER_CORE) as server:
        server.settle()
        measure(server, Users(arguments.data), arguments.seconds, arguments.parts)


if __name__ == "__main__":
    main()
