"""The CPU that keys, lanes and metrics add to a feed, in a loop with no network or ranking.

`python -m bench.edge`
"""

import time
from collections.abc import Callable
from contextvars import Context
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench.load import GET_FEED
from palate._ext.meters import Stopwatch, nanoseconds
from palate.api.access import Keyring
from palate.api.gate import Gate
from palate.api.keys import add_key
from palate.api.lanes import Lane, QuickLane
from palate.api.methods import METHODS
from palate.config.server import KEYS_FILE, ServerSettings
from palate.records import ServedPage
from palate.state.clicks import PageTracker
from palate.state.control import prepare_live
from palate.state.meters import REPLY, open_meters, prepare_meters

CALLS = 20_000
MICROSECONDS_APART = 430


def microseconds(call: Callable[[], object]) -> float:
    """The best of five runs."""
    runs = []
    for _ in range(5):
        start = time.thread_time()
        for _ in range(CALLS):
            call()
        runs.append(time.thread_time() - start)
    return 1e6 * min(runs) / CALLS


def passing(data: Path, tracker: PageTracker, key: str) -> Callable[[], object]:
    idle = SimpleNamespace(**{method.name: lambda request, context: b"" for method in METHODS})
    lanes = dict[str, Lane]({method.lane: QuickLane(method.lane, 1, 64, 1) for method in METHODS})
    services = {method.service: idle for method in METHODS}
    gate = Gate(services, lanes, Keyring(data, ServerSettings()), tracker.meter)
    details = GET_FEED, (("user-agent", "bench"), ("authorization", f"Bearer {key}"))
    context: Any = type("Call", (), {"time_remaining": lambda _: 1e12 - time.time()})()

    def call() -> object:
        handler = (own := Context()).run(gate.intercept_service, print, details)
        return own.run(handler.stream_unary, iter([b""]), context)

    return call


def metering(tracker: PageTracker) -> Callable[[], object]:
    watch = Stopwatch(np.arange(500, dtype=np.uint8) // 60)
    page = ServedPage("f" * 40, 0, "", "", "", 0, bytes(160), bytes(20), b"")

    def call() -> None:
        watch.start(nanoseconds())
        watch.count(500)
        for stage in range(REPLY):
            watch.lap(stage)
        page.time += MICROSECONDS_APART
        tracker.add(page)
        tracker.meter.ranked(watch, False)

    return call


def main() -> None:
    with TemporaryDirectory() as folder:
        prepare_live(data := Path(folder), 1)
        prepare_meters(data, 1)
        tracker = PageTracker(open_meters(data), 0)
        print(f"The gate and the handler: {microseconds(passing(data, tracker, '')):.1f} µs")
        key = add_key(data, data / KEYS_FILE, "bench", ["read"])
        print(f"The same with a key: {microseconds(passing(data, tracker, key)):.1f} µs")
        print(f"Stages, sources and tracking: {microseconds(metering(tracker)):.1f} µs")


if __name__ == "__main__":
    main()
