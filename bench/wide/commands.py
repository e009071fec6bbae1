"""Times every `palate` command as a process of its own, beside its floor."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xgboost

from bench.palate_server import PALATE, answers_feeds
from bench.processes import free_address
from bench.wide import commands_floors as floors
from bench.wide.commands_bench import PYTHON, Bench, Floor, floor
from bench.wide.commands_once import ONCE
from bench.wide.inputs import SIZES, copy_of, import_arguments, start_folder, trained_folder
from bench.wide.stopwatch import best_of_several, to_end, until_ready
from bench.wide.table import Row
from palate.bundle.bundle import RANKER_FOLDER
from palate.bundle.shelf import BUNDLES_FOLDER, bundle_names
from palate.config import SETTINGS_FILE
from palate_client import Client, Event

_EXPERIMENT = [f"experiment {action}" for action in ("start", "list", "report", "stop", "promote")]
_FEEDS = "[feeds.home]\ntemperature = 0.5\n[feeds.other]\ntemperature = 0.4\n"
_EVENTS_A_PAGE, _LEAST_PAGES, _LEAST_USERS = 100, 1000, 500
_WARM_UP = """
import importlib, pkgutil, palate
for module in pkgutil.walk_packages(palate.__path__, "palate."):
    importlib.import_module(module.name)
"""


def measure(folder: Path, inputs: Iterable[str], wanted: Callable[[str], bool]) -> Iterator[Row]:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installation has its bytecode
    to_end([sys.executable, "-c", _WARM_UP])
    for name in inputs:
        for group in (_importing, _training, _serving, _keeping, *ONCE.get(name, ())):
            with TemporaryDirectory(dir=folder) as scratch:
                yield from group(Bench(folder, name, Path(scratch), wanted))


def _importing(bench: Bench) -> Iterator[Row]:
    if not bench.wants("import", "export all"):
        return
    start_folder(bench.folder, bench.data)
    database, out = bench.scratch / "floor.duckdb", bench.scratch / "out"
    load = floor("DuckDB loads the files", floors.load_files, bench.files.items.parent, database)
    yield from bench.row(
        "import", to_end([*PALATE, *import_arguments(bench.files, bench.data)]), load
    )
    if not database.exists():
        to_end(load.command)
    write = floor("DuckDB writes its tables", floors.write_parquet, database, f"{out}-floor")
    yield from bench.timed("export all", write, out)


def _training(bench: Bench) -> Iterator[Row]:
    """The folder has been trained before, so the titles' embeddings are known."""
    if not bench.wants("export rows", "train", "evaluate", "bundle list", "bundle rollback"):
        return
    data = copy_of(trained_folder(bench.folder, bench.name), bench.data)
    files, rows = bench.files.items.parent, bench.scratch / "rows.parquet"
    copy = floor("implicit's ALS; DuckDB copies the rows", floors.als_and_rows, files, rows)
    yield from bench.timed("export rows", copy, rows)
    cost, bundles = bench.run("train"), data / BUNDLES_FOLDER
    rankers = (bundles / bundle_names(data)[0] / RANKER_FOLDER).glob("*.ubj")
    trees = sum(xgboost.Booster(model_file=file).num_boosted_rounds() for file in rankers)
    libraries = floor("implicit's ALS; XGBoost", floors.als_and_trees, files, rows, trees)
    yield from bench.row("train", cost, libraries)
    if bench.name in (*SIZES, "long-histories") and bench.wants("evaluate"):
        yield from bench.timed("evaluate", libraries)
    check = floor("SHA-256 of the bundles", floors.checksums, bundles)
    yield from bench.timed("bundle list", check)
    yield from bench.timed("bundle rollback", check)


def _serving(bench: Bench) -> Iterator[Row]:
    if not bench.wants("serve", "feed", "explain", "evaluate --feed", *_EXPERIMENT):
        return
    data, address = copy_of(trained_folder(bench.folder, bench.name), bench.data), free_address()
    with (data / SETTINGS_FILE).open("a") as settings:
        settings.write(_FEEDS)
    yield from bench.timed("experiment start", PYTHON, "one", "--feeds", "home", "other")
    bare = Floor("an empty grpcio server", (sys.executable, "-m", "bench.floor_server", address))
    call = floor("an empty grpcio call", floors.empty_call, address)
    with until_ready(bare.command, lambda: answers_feeds(address)) as bare_start:
        bare_call = best_of_several(call.command)
    serve = [*PALATE, "serve", f"--data={data}", "--listen", address]
    with until_ready(serve, lambda: answers_feeds(address)) as start:
        yield from bench.row("serve", start, bare, bare_start.seconds)
        _visit(bench, address)
        user, item = bench.input.user_id(1), bench.input.item_id(1)
        for what, *arguments in (("feed", user), ("explain", user, item)):
            cost = best_of_several([*PALATE, what, *arguments, "--server", address])
            yield from bench.row(what, cost, call, bare_call.seconds)
    log = floor("decoding the log", floors.read_log, data)
    yield from bench.timed("evaluate --feed", log, "home")
    yield from bench.timed("experiment list", PYTHON)
    yield from bench.timed("experiment report", log, "one")
    yield from bench.timed("experiment stop", log, "one")
    yield from bench.timed("experiment promote", log, "one", "--arm", "other")


def _visit(bench: Bench, address: str) -> None:
    """Traffic in proportion to the input, for the reports to read: a page, and a click on it."""
    shape, random = bench.input.shape, np.random.default_rng(0)
    pages = max(shape.events // _EVENTS_A_PAGE, _LEAST_PAGES)
    with Client(address) as client:
        events = []
        for user in map(
            bench.input.user_id, random.integers(max(shape.users, _LEAST_USERS), size=pages)
        ):
            page = client.get_feed(user)
            for item in page.items[random.integers(10) :][:1]:
                events.append(
                    Event(user_id=user, item_id=item.item_id, action="click", feed_id=page.feed_id)
                )
        client.record_events(events)


def _keeping(bench: Bench) -> Iterator[Row]:
    if not bench.wants("backup", "restore", "compact", "teasers list"):
        return
    data = copy_of(trained_folder(bench.folder, bench.name), bench.data)
    backups = bench.scratch / "backups"
    yield from bench.timed("teasers list", floor("decoding the log", floors.read_log, data))
    copy = floor("copying the folder", floors.copy_folder, data, bench.scratch / "copy")
    yield from bench.timed("backup", copy, backups)
    yield from bench.timed("compact", floor("SQLite's VACUUM", floors.vacuum, data))
    shutil.rmtree(data)
    yield from bench.timed("restore", copy, backups)
