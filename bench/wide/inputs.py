"""Seeded inputs as the CSV files that a user would bring, and data folders made from them."""

import csv
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.palate_server import PALATE
from palate.config import SETTINGS_FILE, EncoderSettings
from palate.evaluation.world.files import Files, files_in
from palate.evaluation.world.generate import ACTIONS, Shape, World, generate
from palate.evaluation.world.items import FORMATS
from palate.evaluation.world.users import GENDERS

SEED = 1
_USUAL = Shape(items=10_000, users=5_000, events=100_000, authors=800)


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape = _USUAL
    id_bytes: int = 0  # ids are padded to this length, at the front
    attributes: int = 2  # of each item
    one_author: bool = False  # has every other item

    def item_id(self, number: int) -> str:
        return f"item-{number}".rjust(self.id_bytes, "x")

    def user_id(self, number: int) -> str:
        return f"user-{number}".rjust(self.id_bytes, "x")

    def author_id(self, number: int) -> str:
        return f"author-{number}".rjust(self.id_bytes, "x")


INPUTS = {
    each.name: each
    for each in (
        Input("tiny", Shape(items=200, users=100, events=1_000, authors=20)),
        Input("usual"),
        Input("large", Shape(items=100_000, users=50_000, events=1_000_000, authors=8_000)),
        Input("long-ids", id_bytes=500),
        Input("50-attributes", attributes=50),
        Input("one-author", one_author=True),
        Input("no-skew", replace(_USUAL, zipf_exponent=0)),
        Input("long-histories", replace(_USUAL, users=40, topics=3, zipf_exponent=0.5)),
    )
}
SIZES = ("tiny", "usual", "large")  # the other inputs are odd shapes of the usual size


def files_of(folder: Path, name: str) -> Files:
    """Written on first use. The last event happens then."""
    files = files_in(folder / name / "files", with_vectors=False)
    if not files.events.exists():
        files.events.parent.mkdir(parents=True, exist_ok=True)
        _write_files(INPUTS[name], files)
    return files


def trained_folder(folder: Path, name: str) -> Path:
    """Imported and trained on first use. Callers change only copies: see `copy_of`."""
    trained, unfinished = folder / name / "trained", folder / name / "unfinished"
    if not trained.exists():
        start_folder(folder, unfinished)
        subprocess.run([*PALATE, *import_arguments(files_of(folder, name), unfinished)], check=True)
        subprocess.run([*PALATE, "train", "--data", unfinished], check=True)
        unfinished.rename(trained)
    return trained


def copy_of(data: Path, copy: Path) -> Path:
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(data, copy)


def start_folder(folder: Path, data: Path) -> None:
    """An empty data folder. All share the default text encoder, which is so exported only once."""
    model, shelf = EncoderSettings().text, folder.resolve() / "encoder"
    if not (encoder := shelf / "encoders" / Path(model).name).exists():
        subprocess.run([*PALATE, "encoder", "add", model, "--data", shelf], check=True)
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir(parents=True)
    (data / SETTINGS_FILE).write_text(f"[encoder]\ntext = '{encoder}'\n")


def import_arguments(files: Files, data: Path) -> list[str]:
    return ["import", f"--data={data}", *(f"--{k}={path}" for k, path in files._asdict().items())]


def _write_files(wanted: Input, files: Files) -> None:
    world, random = generate(wanted.shape, SEED), np.random.default_rng(SEED)
    users, events = world.users, world.events
    _write_items(wanted, world, files.items, random)
    _write(
        files.users,
        user_id=map(wanted.user_id, range(len(users.age))),
        age=users.age,
        gender=_words(GENDERS, users.gender),
    )
    _write(
        files.events,
        user_id=map(wanted.user_id, events.user),
        item_id=map(wanted.item_id, events.item),
        timestamp=events.time,
        action=_words(ACTIONS, events.action),
    )


def _write_items(wanted: Input, world: World, path: Path, random: np.random.Generator) -> None:
    items, count = world.items, wanted.shape.items
    authors = items.author * (np.arange(count) % 2 if wanted.one_author else 1)
    topics = _words(world.topic_names, items.topic), _words(world.subtopic_names, items.subtopic)
    further: dict[str, Iterable[object]] = {}
    for number in range(2, wanted.attributes):
        values = random.integers(3 * number, size=count)
        further[f"attribute_{number}"] = values if number % 2 else [f"kind-{v}" for v in values]
    _write(
        path,
        item_id=map(wanted.item_id, range(count)),
        title=items.titles,
        categories=map("|".join, zip(*topics, strict=True)),
        author_id=map(wanted.author_id, authors),
        created=items.created,
        format=_words(FORMATS, items.format),
        minutes=items.minutes,
        **further,
    )


def _words(words: Sequence[str], places: Iterable[int]) -> Iterable[str]:
    return (words[place] for place in places)


def _write(path: Path, **columns: Iterable[object]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
