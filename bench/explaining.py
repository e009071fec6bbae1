"""What `explain` adds to GetFeed's CPU. `python -m bench.explaining DATA`, on a trained folder."""

import argparse
import os
from pathlib import Path
from statistics import median

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users, cost
from bench.palate_server import palate_server

ROUNDS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description="Time feeds with and without reasons.")
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    os.sched_setaffinity(0, LOAD_CORE)
    kinds = Users(data, explain=True), Users(data)
    with palate_server(data, SERVER_CORE) as server:
        server.settle()
        pairs = [
            [cost(server.address, server.pid, one, 1, CALLERS).cpu_microseconds for one in kinds]
            for _ in range(ROUNDS + 1)
        ][1:]
    explained, plain = map(median, zip(*pairs, strict=True))
    ratio = median(a / b for a, b in pairs)
    print(f"CPU a call: {explained:,.0f} µs with explain, {plain:,.0f} without; {ratio:.2f} times")


if __name__ == "__main__":
    main()
