"""Where a feed's time goes, and its latency against load: `python -m bench.curve DATA PICTURE`."""

import argparse
import os
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users, cost, rivals
from bench.load import GET_FEED, Result, open_loop
from bench.palate_server import Served, palate_server
from palate.state.meters import STAGES, open_meters

SHARES = (0.1, 0.3, 0.5, 0.7, 0.85, 0.95)  # of a server's own peak
_COLOURS = {"empty call": "#666666", "Palate": "#0072b2", "stock assembly": "#d55e00"}
Curve = list[tuple[float, Result]]


def stages(data: Path, palate: Served, users: Users, callers: int) -> list[float]:
    """Microseconds for each call: in each stage, outside them all, and in all."""
    counts = open_meters(data).boards["stages"][0]
    before = counts.copy()
    whole = cost(palate.address, palate.pid, users, 1.5, callers).cpu_microseconds
    added = counts - before
    times = added[:, -1] / added[:, :-1].sum(axis=1) / 1000
    return [*times, whole - times.sum(), whole]


def print_stages(data: Path, palate: Served, users: Users) -> None:
    rounds = [[stages(data, palate, users, callers) for callers in (CALLERS, 1)] for _ in range(5)]
    print(f"{'µs':12}{f'{CALLERS} callers':>12}{'1 caller':>12}")
    for name, (busy, idle) in zip((*STAGES, "rest", "all"), np.median(rounds, 0).T, strict=True):
        print(f"{name:12}{busy:12.0f}{idle:12.0f}")


def measure(address: str, pid: int, users: Users, seconds: float) -> Curve:
    peak = median(cost(address, pid, users, 1, CALLERS).calls_per_second for _ in range(3))
    rates = [share * peak for share in SHARES]
    return [(r, open_loop(address, GET_FEED, users.requests(), seconds, r, 0)) for r in rates]


def draw(curves: dict[str, Curve], picture: Path) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        rates, colour = [rate for rate, _ in curve], _COLOURS[name]
        for field, style in (("p50", "o-"), ("p99", "o--")):
            times = [getattr(result, field) for _, result in curve]
            axes.loglog(rates, times, style, color=colour, markersize=3, label=f"{name}, {field}")
    axes.set(xlabel="Calls a second, on one core", ylabel="Latency, ms")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(picture, dpi=110, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description="Profile GetFeed, and plot latency against load.")
    parser.add_argument("data", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--seconds", type=float, default=6, help="at each rate")
    arguments = parser.parse_args()
    data, curves = arguments.data, {}
    users = Users(data)
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(data, SERVER_CORE) as palate, rivals(data, palate) as servers:
        palate.settle()
        cost(palate.address, palate.pid, users, 3, CALLERS)  # past the pages that are sampled
        print_stages(data, palate, users)
        for name, server in servers.items():
            curves[name] = measure(*server, users, arguments.seconds)
            print(name, *(result for _, result in curves[name]), sep="\n  ")
    draw(curves, arguments.picture)


if __name__ == "__main__":
    main()
