"""Commands that are timed on one input: they do not depend on it, or take minutes by design."""

import csv
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

from bench.palate_server import PALATE, answers_feeds, palate_server
from bench.processes import free_address
from bench.wide import commands_floors as floors
from bench.wide.commands_bench import PYTHON, Bench, Floor, floor
from bench.wide.inputs import copy_of, trained_folder
from bench.wide.stopwatch import best_of_several, to_end, until_ready
from bench.wide.table import Row
from palate.config import SETTINGS_FILE, EncoderSettings

_LOADING = "transformers loads the model"
_ENCODER = floor(_LOADING, floors.load_model, EncoderSettings().text)
_WRITER = floor(_LOADING, floors.load_model, "google-t5/t5-small")
_LIBRARIES = Floor("importing torch and XGBoost", (sys.executable, "-c", "import torch, xgboost"))


def _help(bench: Bench) -> Iterator[Row]:
    for what in filter(bench.wants, ("--help", "import --help")):
        yield from bench.row(what, best_of_several([*PALATE, *what.split()]), PYTHON)


def _keys(bench: Bench) -> Iterator[Row]:
    if bench.wants("key add", "key list", "key revoke"):
        yield from bench.timed("key add", PYTHON, "app", "--scope", "read")
        yield from bench.timed("key list", PYTHON)
        yield from bench.timed("key revoke", PYTHON, "app")


def _console(bench: Bench) -> Iterator[Row]:
    if not bench.wants("console"):
        return
    host, _, port = (address := free_address()).partition(":")

    def has_page() -> bool:
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://{address}/"):
            return True
        return False

    command = sys.executable, "-m", "http.server", "-b", host, "-d", bench.scratch, port
    with until_ready(command, has_page) as bare:
        least = Floor("`python -m http.server`", command)
    with palate_server(bench.data) as server:
        console = [*PALATE, "console", "--listen", address, "--server", server.address]
        with until_ready(console, has_page) as cost:
            yield from bench.row("console", cost, least, bare.seconds)


def _encoders(bench: Bench) -> Iterator[Row]:
    if bench.wants("encoder add", "encoder list", "encoder remove"):
        yield from bench.timed("encoder add", _ENCODER, EncoderSettings().text, "--name", "one")
        yield from bench.timed("encoder list", PYTHON)
        yield from bench.timed("encoder remove", PYTHON, "one")


def _teasers(bench: Bench) -> Iterator[Row]:
    """Twenty items get a text, and the writer a fifth of a minute."""
    if not bench.wants("teasers write", "teasers remove"):
        return
    with (
        bench.files.items.open() as source,
        (items := bench.scratch / "items.csv").open("w") as out,
    ):
        rows = [(i, t, f"{t} is this week's long read.") for i, t, *_ in csv.reader(source)]
        csv.writer(out).writerows([("item_id", "title", "text"), *rows[1:21]])
    bench.run("import", "--items", items)
    yield from bench.timed("teasers write", _WRITER, "--minutes", "0.2")
    yield from bench.timed("teasers remove", PYTHON, "--all")


def _simulate(bench: Bench) -> Iterator[Row]:
    if bench.wants("simulate"):
        least = "--world", "library", "--seeds", "1", "--scale", "0.01"
        cost = to_end([*PALATE, "simulate", "--out", bench.scratch, *least])
        yield from bench.row("simulate", cost, _LIBRARIES)


def _demo(bench: Bench) -> Iterator[Row]:
    """Until its first feed: it generates, imports, exports the text encoder and trains."""
    if bench.wants("demo"):
        address = free_address()
        demo = [*PALATE, "demo", f"--data={bench.data}", "--listen", address, "--visitors", "0"]
        with until_ready(
            [*demo, "--console", free_address()], lambda: answers_feeds(address)
        ) as cost:
            pass
        yield from bench.row("demo", cost, _ENCODER)


def _export_users(bench: Bench) -> Iterator[Row]:
    """It needs a user model, which is trained for the first run only, and briefly."""
    if not bench.wants("export users"):
        return
    if not (kept := bench.folder / bench.name / "with-sequence").exists():
        data = copy_of(trained_folder(bench.folder, bench.name), bench.data)
        with (data / SETTINGS_FILE).open("a") as file:
            file.write("[models]\nsequence = true\nminutes = 0.05\n[ranker]\ntrees = 10\n")
        bench.run("train", "--force")
        bench.data.rename(kept)
    log = floor("decoding the log", floors.read_log, copy_of(kept, bench.data))
    yield from bench.timed("export users", log, bench.scratch / "users.parquet")


ONCE: dict[str, tuple[Callable[[Bench], Iterator[Row]], ...]] = {
    "tiny": (_help, _keys, _console, _encoders, _teasers, _simulate, _demo),
    "usual": (_export_users,),
}
