"""Load generators for unary calls. They send ready-made bytes and do not parse the replies."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import cycle
from select import select
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.unary_client import MAX_REQUEST_BYTES, OK, Connection

GET_FEED = "/palate.v1.FeedService/GetFeed"
# A call still open this long after the load stops is an error.
DRAIN_SECONDS = 10.0
# Waking from a sleep takes about this long, so the open loop polls for the last stretch.
SPIN_SECONDS = 200e-6


@dataclass(frozen=True)
class Result:
    """Percentiles are in milliseconds, of the calls that succeeded; NaN if none did."""

    calls: int  # errors included
    errors: int
    seconds: float  # until the last reply
    p50: float
    p90: float
    p99: float
    p999: float
    send_delay_p99: float = 0.0  # the open loop's own lateness, which the latencies include

    @property
    def throughput(self) -> float:
        """Successful calls a second."""
        return (self.calls - self.errors) / self.seconds

    def __str__(self) -> str:
        return (
            f"{self.throughput:,.0f} calls/s, {self.errors} errors; p50 {self.p50:.2f}, "
            f"p90 {self.p90:.2f}, p99 {self.p99:.2f}, p99.9 {self.p999:.2f} ms"
            + (f"; sent {self.send_delay_p99:.2f} ms late at p99" if self.send_delay_p99 else "")
        )


class Timeline(NamedTuple):
    """An entry for each call that ended. Times are in seconds."""

    due: NDArray[np.float64]  # since the start
    latencies: NDArray[np.float64]
    statuses: NDArray[np.float64]
    send_delays: list[float]  # for each call that was sent
    seconds: float  # until the last reply


def closed_loop(
    address: str, method: str, requests: Sequence[bytes], seconds: float, concurrency: int
) -> Result:
    """Each caller has a connection, and calls again as soon as it has its reply."""
    upcoming = _in_rotation(requests)
    latencies: list[float] = []
    with _connected(address, method, concurrency) as callers:
        start = perf_counter()
        end = start + seconds
        for caller in callers:
            caller.call(next(upcoming), perf_counter())
        calls = open_calls = concurrency
        while open_calls and (patience := end + DRAIN_SECONDS - perf_counter()) > 0:
            for caller in select(callers, [], [], patience)[0]:
                if not _collect(caller, latencies):
                    continue
                if (now := perf_counter()) < end:
                    caller.call(next(upcoming), now)
                    calls += 1
                else:
                    open_calls -= 1
        return _summarise(calls, perf_counter() - start, latencies)


def open_loop(
    address: str,
    method: str,
    requests: Sequence[bytes],
    seconds: float,
    rate: float,
    seed: int,
    connections: int = 8,
) -> Result:
    """Poisson arrivals, sent whatever the server does and timed from when each was due."""
    arrivals = poisson_arrivals(seconds, rate, seed)
    timeline = on_schedule(address, method, requests, arrivals, connections)
    latencies = timeline.latencies[timeline.statuses == OK].tolist()
    elapsed = max(timeline.seconds, seconds)
    return _summarise(len(arrivals), elapsed, latencies, timeline.send_delays)


def poisson_arrivals(seconds: float, rate: float, seed: int, start: float = 0) -> list[float]:
    rng = np.random.default_rng(seed)
    return (start + np.sort(rng.uniform(0, seconds, rng.poisson(rate * seconds)))).tolist()


def on_schedule(
    address: str,
    method: str,
    requests: Sequence[bytes],
    arrivals: list[float],
    connections: int = 8,
    statuses: bool = False,
) -> Timeline:
    upcoming = _in_rotation(requests)
    ended: list[tuple[float, float, int]] = []
    send_delays: list[float] = []
    with _connected(address, method, connections, statuses) as callers:

        def collect_within(timeout: float) -> None:
            for caller in select(callers, [], [], max(timeout, 0))[0]:
                calls, now = caller.receive(), perf_counter()
                ended.extend((due - start, now - due, status) for due, status in calls)

        start = perf_counter()
        for arrival, caller in zip(arrivals, cycle(callers)):
            due = start + arrival
            while (early := due - perf_counter()) > 0:
                collect_within(early - SPIN_SECONDS)
            send_delays.append(-early)
            caller.call(next(upcoming), due)
        deadline = perf_counter() + DRAIN_SECONDS
        while len(ended) < len(arrivals) and (patience := deadline - perf_counter()) > 0:
            collect_within(patience)
        seconds = perf_counter() - start
    dues, latencies, codes = np.array(ended).reshape(-1, 3).T
    return Timeline(dues, latencies, codes, send_delays, seconds)


def _in_rotation(requests: Sequence[bytes]) -> Iterator[bytes]:
    if not requests or max(map(len, requests)) > MAX_REQUEST_BYTES:
        raise ValueError(f"give at least one request, each of at most {MAX_REQUEST_BYTES} bytes")
    return cycle(requests)


@contextmanager
def _connected(
    address: str, method: str, count: int, statuses: bool = False
) -> Iterator[list[Connection]]:
    with ExitStack() as stack:
        # A collection in the client would show up as the server's tail latency.
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield [
            stack.enter_context(closing(Connection(address, method, statuses)))
            for _ in range(count)
        ]


def _collect(caller: Connection, latencies: list[float]) -> int:
    """Adds the latencies of calls that succeeded, and returns how many calls ended."""
    ended = caller.receive()
    now = perf_counter()
    latencies += [now - start for start, status in ended if status == OK]
    return len(ended)


def _summarise(
    calls: int, seconds: float, latencies: list[float], send_delays: Sequence[float] = ()
) -> Result:
    p50, p90, p99, p999 = (1000 * np.percentile(latencies or np.nan, [50, 90, 99, 99.9])).tolist()
    send_delay = 1000 * float(np.percentile(send_delays or 0, 99))
    return Result(calls, calls - len(latencies), seconds, p50, p90, p99, p999, send_delay)
