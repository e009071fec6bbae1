"""Our load generator beside ghz, in turns against one server, on any trained data folder.

`python -m bench.ghz DATA [--ghz PROGRAM]`. docs/clients.md says how to install ghz.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from google.protobuf.json_format import MessageToDict

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users
from bench.load import GET_FEED, Result, closed_loop
from bench.palate_server import Served, palate_server
from bench.processes import cpu_seconds
from palate.v1.feed_pb2 import GetFeedRequest

PROTO = Path(__file__).parent.parent / "proto/palate/v1/feed.proto"
REQUESTS_PER_SECOND = 5000  # more than one core answers, so that a run does not start over
Generator = Callable[[str, str, Sequence[bytes], float, int], Result]


class Figures(NamedTuple):
    calls_per_second: float
    server_microseconds: float  # of CPU for each call
    generator_microseconds: float  # likewise, with its start
    p50_ms: float
    p90_ms: float
    p99_ms: float


def ghz_loop(
    ghz: str, address: str, method: str, requests: Sequence[bytes], seconds: float, callers: int
) -> Result:
    """As closed_loop, with ghz's own counts and percentiles. It gives no p99.9."""
    command = [
        *(ghz, "--insecure", f"--call={method.lstrip('/')}", "--format=json", "--data=@"),
        f"--proto={PROTO}",
        *(f"--concurrency={callers}", f"--connections={callers}"),
        *(f"--duration={seconds}s", "--duration-stop=wait"),
        *("--disable-template-functions", "--disable-template-data", address),
    ]
    data = json.dumps([MessageToDict(GetFeedRequest.FromString(each)) for each in requests])
    report = json.loads(subprocess.check_output(command, input=data, text=True))
    calls, answered = report["count"], report["statusCodeDistribution"].get("OK", 0)
    if not answered:
        raise RuntimeError(f"ghz got no answer: {report['errorDistribution']}")
    ms = {each["percentage"]: each["latency"] / 1e6 for each in report["latencyDistribution"]}
    elapsed = report["total"] / 1e9
    return Result(calls, calls - answered, elapsed, ms[50], ms[90], ms[99], float("nan"))


def own_cpu_seconds() -> float:
    """With the children that have ended, and so with ghz but without the server."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(run: Generator, palate: Served, users: Users, seconds: float, callers: int) -> Figures:
    requests = users.requests()[: int(seconds * REQUESTS_PER_SECOND)]
    server, generator = cpu_seconds(palate.pid), own_cpu_seconds()
    result = run(palate.address, GET_FEED, requests, seconds, callers)
    if result.errors:
        raise RuntimeError(f"{result.errors} of {result.calls} calls failed")
    generator = 1e6 * (own_cpu_seconds() - generator) / result.calls
    server = 1e6 * (cpu_seconds(palate.pid) - server) / result.calls
    return Figures(result.throughput, server, generator, result.p50, result.p90, result.p99)


def compare(palate: Served, users: Users, ghz: str, rounds: int, seconds: float) -> None:
    """Medians of rounds that take turns, after one to warm up."""
    generators: dict[str, Generator] = {"bench.load": closed_loop, "ghz": partial(ghz_loop, ghz)}
    runs: dict[tuple[int, str], list[Figures]] = {}
    for _ in range(rounds + 1):
        for callers in (CALLERS, 1):
            for name, generator in generators.items():
                figures = measure(generator, palate, users, seconds, callers)
                runs.setdefault((callers, name), []).append(figures)
    print(f"\n{'':11}callers  calls/s  server µs  generator µs  p50 ms  p90 ms  p99 ms")
    for (callers, name), each in runs.items():
        rate, server, own, p50, p90, p99 = map(median, zip(*each[1:], strict=True))
        print(
            f"{name:11}{callers:7}{rate:9,.0f}{server:11,.0f}{own:14,.0f}"
            f"{p50:8.2f}{p90:8.2f}{p99:8.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time GetFeed with bench.load and with ghz.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--ghz", default="ghz", help="the program (default: ghz on the PATH)")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3.0, help="of each run (default: 3)")
    arguments = parser.parse_args()
    if not (ghz := shutil.which(arguments.ghz)):
        parser.error(f"cannot find {arguments.ghz}; see docs/clients.md to install it")
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(arguments.data, SERVER_CORE) as palate:
        palate.settle()
        compare(palate, Users(arguments.data), ghz, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
