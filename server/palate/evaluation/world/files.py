"""Writes a generated world as the files that `palate import` reads."""

from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.evaluation.world.generate import ACTIONS, World
from palate.evaluation.world.items import FORMATS
from palate.evaluation.world.users import GENDERS
from palate.records import Mask
from palate.training.exports.tables import write_table


class Files(NamedTuple):
    items: Path
    users: Path
    events: Path


def files_in(folder: Path, with_vectors: bool) -> Files:
    suffix = "parquet" if with_vectors else "csv"
    return Files(*(folder / f"{name}.{suffix}" for name in Files._fields))


def write_files(world: World, folder: Path, before: float = inf) -> Files:
    """Parquet if the items have vectors, otherwise CSV. Times are seconds since 1970.

    `before` leaves out the items, users and events of that second and later.
    """
    folder.mkdir(parents=True, exist_ok=True)
    files = files_in(folder, world.vectors is not None)
    users, events = world.users, world.events
    _write_items(world, files.items, world.items.created < before)
    _write(
        files.users,
        "'user-' || n AS user_id, age, $genders[gender + 1] AS gender",
        {"n": np.arange(len(users.age)), "age": users.age, "gender": users.gender},
        {"genders": list(GENDERS)},
        users.joined < before,
    )
    _write(
        files.events,
        "'user-' || who AS user_id, 'item-' || item AS item_id, second AS timestamp, "
        "$actions[kind + 1] AS action",
        {"who": events.user, "item": events.item, "second": events.time, "kind": events.action},
        {"actions": list(ACTIONS)},
        events.time < before,
    )
    return files


def _write_items(world: World, path: Path, kept: Mask) -> None:
    items = world.items
    names = ("topic", "subtopic", "author", "created", "format", "minutes")
    columns = {"n": np.arange(len(items.topic))} | {name: getattr(items, name) for name in names}
    words = {
        "topics": world.topic_names,
        "subtopics": world.subtopic_names,
        "formats": list(FORMATS),
    }
    selected = [
        "'item-' || n AS item_id",
        "$topics[topic + 1] || '|' || $subtopics[subtopic + 1] AS categories",
        "'author-' || author AS author_id",
        "created",
        "$formats[format + 1] AS format",
        "minutes",
    ]
    if items.titles:
        words["titles"] = items.titles
        selected.insert(1, "$titles[n + 1] AS title")
    if world.vectors is not None:
        axes = {f"axis{n}": axis for n, axis in enumerate(world.vectors.T)}
        columns |= axes
        selected.append(f"[{', '.join(axes)}]::FLOAT[] AS vector")
    _write(path, ", ".join(selected), columns, words, kept)


def _write(
    path: Path,
    selected: str,
    columns: dict[str, NDArray[Any]],
    words: dict[str, list[str]],
    kept: Mask,
) -> None:
    """Text is put together in SQL, which is far quicker than a Python string for every cell."""
    columns = {name: column[kept] for name, column in columns.items()}
    write_table(path, columns, selected, f"FORMAT {path.suffix[1:]}", words)
