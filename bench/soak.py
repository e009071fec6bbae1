"""Whether memory stays flat under feeds, writes and bundle swaps. `python -m bench.soak DATA`.

DATA is a trained data folder, embedded or of a cluster. It gains events and bundles: use a copy.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil

from bench.faults import swap_bundle
from bench.ledger import Ledger, Readers, Writers, known_ids
from bench.palate_server import palate_server
from bench.processes import memory_by_process

_TOLERANCE = 0.05
_SAMPLES = 240
_THREADS = 4


def soak(data: Path, minutes: float, feeds: float, writes: float, swaps: int) -> bool:
    user_ids, item_ids = known_ids(data)
    ledger, seconds = Ledger(item_ids), 60 * minutes
    samples: dict[tuple[str, str], list[int]] = defaultdict(list)
    with palate_server(data, workers=2) as server:
        with (
            Readers([server.address], user_ids, 2 * _THREADS, 2 * _THREADS / feeds) as readers,
            Writers([server.address], ledger, _THREADS, _THREADS / writes) as writers,
        ):
            started, swapped = time.monotonic(), 0
            for number in range(_SAMPLES):
                if number * swaps >= swapped * _SAMPLES and swapped < swaps:
                    swap_bundle(data, server)
                    swapped += 1
                time.sleep(max(started + seconds * (number + 1) / _SAMPLES - time.monotonic(), 0))
                for pid, memory in memory_by_process(server.pid).items():
                    samples[name := _name(pid), "anonymous"].append(memory.anonymous_bytes)
                    samples[name, "proportional"].append(memory.pss_bytes)
            elapsed = time.monotonic() - started
        verdict = ledger.check(data)
    print(f"{elapsed / 60:.1f} minutes and {swapped} swaps. {verdict}")
    for name, clients in ("feeds", readers), ("writes", writers):
        print(f"{clients.calls / elapsed:.0f} {name} a second; failed: {dict(clients.failures)}")
    return _report(samples) and verdict.clean and not readers.failures and not writers.failures


def _name(pid: int) -> str:
    try:
        words = psutil.Process(pid).cmdline()
    except psutil.NoSuchProcess:
        words = []
    role = words[words.index("palate.api.child") + 1] if "palate.api.child" in words else ""
    return f"{role or ('supervisor' if 'serve' in words else 'other')} {pid}"


def _report(samples: dict[tuple[str, str], list[int]]) -> bool:
    """The first quarter is the warm-up. A swap briefly holds two bundles, hence the medians."""
    print(f"{'MiB':32} {'2nd quarter':>12} {'3rd':>8} {'4th':>8} {'peak':>8} {'change':>8}")
    flat, size = True, _SAMPLES // 4
    for (name, kind), values in samples.items():
        if len(values) < _SAMPLES:  # an encoder lives as long as its bundle; the others must stay
            flat &= name.startswith("other")
            continue
        first, *later = (median(values[n * size : (n + 1) * size]) / 2**20 for n in (1, 2, 3))
        change = max((value / first - 1 for value in later), key=abs)
        flat &= abs(change) <= _TOLERANCE
        cells = " ".join(f"{value:8.1f}" for value in (*later, max(values) / 2**20))
        print(f"{f'{name}, {kind}':32} {first:12.1f} {cells} {change:+8.1%}")
    print(f"Every process lived, and was flat within {_TOLERANCE:.0%}: {'yes' if flat else 'no'}")
    return flat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--feeds", type=float, default=200, help="a second")
    parser.add_argument("--writes", type=float, default=40, help="calls a second, of 1-10 events")
    parser.add_argument("--swaps", type=int, default=40, help="in all")
    given = parser.parse_args()
    sys.exit(not soak(given.data, given.minutes, given.feeds, given.writes, given.swaps))


if __name__ == "__main__":
    main()
