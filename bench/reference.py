"""Every serving figure on the reference workload: `python -m bench.reference FOLDER`.

The first run generates, imports and trains in FOLDER. Each run serves a fresh copy.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import faiss
import numpy as np
import psutil

from bench.getfeed import CALLERS, LOAD_CORE, SERVER_CORE, Users, compare, cost
from bench.load import GET_FEED, open_loop
from bench.palate_server import PALATE, Served, palate_server
from bench.processes import family, free_address, memory_by_process, pss_bytes, running
from bench.wide.stopwatch import to_end
from bench.workloads import REFERENCE, write_workload
from bench.writes import background_writes, record_events_rate
from palate._ext.tables import NEIGHBOURS
from palate.bundle import shelf
from palate.bundle.bundle import SNAPSHOT_FOLDER, load_bundle
from palate.state.columns import open_columns
from palate.state.control import Control, generation_folder
from palate.storage.opening import open_store
from palate.training.saved import current_folder

SETTINGS = "[ranker]\nearly_stopping = false  # always 300 trees\n"
MEGABYTE = 1e6


def prepare(folder: Path) -> Path:
    data = folder / "trained"
    if not shelf.bundle_names(data):
        shutil.rmtree(data, ignore_errors=True)
        files = write_workload("reference", folder / "files")
        to_end([*PALATE, "import", "--data", data, "--items", files.items, "--users", files.users])
        seconds = to_end([*PALATE, "import", "--data", data, "--events", files.events]).seconds
        print(f"Import: {REFERENCE.events / seconds:,.0f} events/s")
        (data / "palate.toml").write_text(SETTINGS)
        seconds, peak_bytes = to_end([*PALATE, "train", "--data", data])
        print(f"Training: {seconds:.0f} s, {peak_bytes / MEGABYTE:,.0f} MB")
    shutil.rmtree(folder / "served", ignore_errors=True)
    shutil.copytree(data, folder / "served")
    os.sync()
    return folder / "served"


def neighbour_recall(data: Path) -> None:
    """The cached lists of random engaged items, against an exact search of the index's vectors."""
    folder = current_folder(data)
    columns, index = open_columns(folder / SNAPSHOT_FOLDER), load_bundle(folder).index
    index.make_direct_map()
    vectors = index.reconstruct_n(0, index.ntotal)
    rows = np.random.default_rng(1).choice(np.flatnonzero(columns.neighbours[:, 0]), 2000)
    exact = faiss.knn(vectors[rows], vectors, NEIGHBOURS + 1, faiss.METRIC_INNER_PRODUCT)[1]
    found = (columns.neighbours[rows, :, None] - 1 == exact[:, None, :]).any(axis=2)
    print(f"Neighbour recall@{NEIGHBOURS}: {found.mean():.3f}, probing {index.nprobe} lists")


def open_loop_floor(users: Users, rate: float) -> None:
    """The tail that grpcio and the machine have with no Palate in them."""
    address = free_address()
    with running([sys.executable, "-m", "bench.floor_server", address], address, SERVER_CORE):
        print(f"  the empty call: {open_loop(address, GET_FEED, users.requests(), 15, rate, 0)}")


def under_writes(palate: Served, users: Users, rate: float, unloaded_p50: float) -> None:
    requests = users.requests()
    print(f"\nOpen loop at half of peak, where the unloaded p50 is {unloaded_p50:.2f} ms")
    print(f"  no writes: {open_loop(palate.address, GET_FEED, requests, 15, rate, seed=0)}")
    before = palate.status()
    with background_writes(palate.address, cores=LOAD_CORE) as written:
        result = open_loop(palate.address, GET_FEED, requests, 30, rate, seed=0)
    after = palate.status()
    events, items = written.events / written.seconds, written.items / written.seconds
    print(
        f"  {events:.0f} events and {items:.1f} items a second, {written.errors} errors: {result}"
    )
    print(f"  p99 over the unloaded p50: {result.p99 / unloaded_p50:.1f}")
    lookups = after.neighbour_lookups - before.neighbour_lookups
    misses = (after.neighbour_misses - before.neighbour_misses) / lookups
    stale = (after.taste_misses - before.taste_misses) / result.calls
    print(f"  neighbour cache misses: {misses:.4%}; feeds with stale tastes: {stale:.4%}")


def nothing_cached(data: Path, palate: Served, users: Users) -> None:
    """Empties both caches, with the keeper paused so that they stay empty."""
    keeper = next(p for p in map(psutil.Process, family(palate.pid)) if "keeper" in p.cmdline())
    keeper.suspend()
    orders = Control(data).orders()
    columns = open_columns(generation_folder(data, orders.generations[orders.current]), "r+")
    columns.neighbours[: columns.count, 0] = 0
    open_store(data).local.sql.execute("UPDATE profiles SET tastes_stamp = 0")
    rate, cpu, *_ = cost(palate.address, palate.pid, users, 5, CALLERS)
    keeper.resume()
    print(f"With nothing cached: {rate:,.0f} calls/s, {cpu:,.0f} µs of CPU each")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the reference workload.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    data = prepare(arguments.folder)
    neighbour_recall(data)
    users = Users(data)
    os.sched_setaffinity(0, LOAD_CORE)
    with palate_server(data, SERVER_CORE) as palate:
        print(f"Start to first answer, from the bundle: {palate.startup_seconds:.1f} s")
        palate.settle()
        costs = compare(data, palate, users, arguments.rounds)
        peak, unloaded = costs["Palate", CALLERS].calls_per_second, costs["Palate", 1].p50_ms
        under_writes(palate, users, peak / 2, unloaded)
        open_loop_floor(users, peak / 2)
        print(f"Memory (PSS), one worker: {pss_bytes(palate.pid) / MEGABYTE:,.0f} MB")
        print(f"RecordEvents in batches of 500: {record_events_rate(palate.address):,.0f} events/s")
        palate.settle()
    with palate_server(data, SERVER_CORE, workers=2) as palate:
        cost(palate.address, palate.pid, users, 15, 2 * CALLERS)
        memories = memory_by_process(palate.pid)
        workers = [pid for pid in memories if "worker" in psutil.Process(pid).cmdline()]
        own = max(memories[pid].private_bytes for pid in workers) / MEGABYTE
        print(
            f"Two workers: {pss_bytes(palate.pid) / MEGABYTE:,.0f} MB, {own:,.0f} MB of one's own"
        )
        nothing_cached(data, palate, users)


if __name__ == "__main__":
    main()
