"""What `explain` adds to GetFeed's CPU. `python -m bench.explaining DATA`, on a trained folder."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users, cost
from bench.palate_server import Served, palate_server
from bench.ratios import in_turns

ROUNDS = 7


def cpu_of(server: Served, users: Users) -> Callable[[], float]:
    """Each call measures the microseconds of a feed, over a second of load."""
    return lambda: cost(server.address, server.pid, users, 1, CALLERS).cpu_microseconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Time feeds with and without reasons.")
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(data, SERVER_CORE) as server:
        server.settle()
        explained, plain, ratio = in_turns(
            cpu_of(server, Users(data, explain=True)), cpu_of(server, Users(data)), ROUNDS
        )
    print(f"CPU a call: {explained:,.0f} µs with explain, {plain:,.0f} without; {ratio:.2f} times")


if __name__ == "__main__":
    main()
