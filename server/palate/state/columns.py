"""The catalogue's arrays, in memory or in files that several processes map."""

import logging
import mmap
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from palate._ext.posts import copy_authors
from palate._ext.tables import FACT, ITEM, NEIGHBOURS, POST, SLOT, STANDING, TOTALS, Tables
from palate.records import Rows, Table
from palate.storage.room import DiskFullError, allocate, free_bytes

LISTING = np.dtype(
    [
        ("created", "<i8"),
        ("digest", "<i8"),
        ("first_shown", "<i8"),  # the time of the earliest impression, or 0
        ("plays", "<u4"),  # engagements since then, less those from search
        ("flags", "<u4"),
    ]
)
DECLARED = 1  # an upsert or a deletion named the item
MOVED = 2  # its vector is newer than the bundle's index
INDEXED = 4  # its vector is in the bundle's index
FINDABLE = MOVED | INDEXED
TAKEN_DOWN = 8  # it is hidden or deleted
LENT = 16  # it has no content, so any vector that it has is ALS's
TRENDING_LENGTH = 2048
FRESH_LENGTH = 128
NO_TREND = -1e18  # of the total: finite, so that an item's share of nothing is not NaN
_GROWING = ("rows", "label_bytes", "facts", "posts", "authors")
_LEAST_ROOM = 4096
_KNOTS = 1 << 16
_WRITE_BYTES = 64 << 10
_SPARE_BYTES = 512 << 10  # for the files' headers, and the keeper's orders
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    totals: Table
    items: Table
    listings: Table  # the rest about an item, little of which feeds read
    until: NDArray[np.uint32]  # the second from which an item may not be shown; 0 if hidden
    neighbours: Rows  # each plus one, so that untouched memory means not cached
    labels: NDArray[np.uint8]
    moved: Rows
    facts: Table
    posts: Table
    authors: Table  # author to newest post
    knots: NDArray[np.float64]  # of the activity clock
    slots: Table  # key to row
    trending: Rows  # -1 past the end
    fresh: Rows  # likewise
    standing: Table

    @property
    def count(self) -> int:
        return int(self.totals["rows"][0])

    def total(self, name: str) -> int:
        return int(self.totals[name][0])

    def has_room(self, more: Mapping[str, int]) -> bool:
        room = {"rows": len(self.items), "label_bytes": len(self.labels), "facts": len(self.facts)}
        room |= {"posts": len(self.posts), "authors": len(self.authors) // 2}
        return all(self.total(name) + count <= room[name] for name, count in more.items())

    def used(self) -> dict[str, NDArray[Any]]:
        """The parts that hold something, less the hash tables."""
        lengths = dict.fromkeys(
            ("items", "listings", "until", "neighbours", "standing"), self.count
        )
        lengths |= {name: self.total(name) for name in ("moved", "facts", "posts")}
        lengths["labels"] = self.total("label_bytes")
        names = [entry.name for entry in fields(self) if entry.name not in ("slots", "authors")]
        return {name: getattr(self, name)[: lengths.get(name)] for name in names}


def empty_columns(folder: Path | None, **needed: int) -> Columns:
    """Room for twice what is needed, by the name of its total."""
    twice = {name: max(2 * needed.get(name, 0), _LEAST_ROOM) for name in _GROWING}
    capacity = twice["rows"]
    shapes: dict[str, tuple[Any, tuple[int, ...]]] = {
        "totals": (TOTALS, (1,)),
        "items": (ITEM, (capacity,)),
        "listings": (LISTING, (capacity,)),
        "until": (np.uint32, (capacity,)),
        "neighbours": (np.int32, (capacity, NEIGHBOURS)),
        "labels": (np.uint8, (twice["label_bytes"] + 64 * capacity,)),
        "moved": (np.int32, (capacity,)),
        "facts": (FACT, (twice["facts"] + 8 * capacity,)),
        "posts": (POST, (twice["posts"] + capacity,)),
        "authors": (SLOT, (2 << twice["authors"].bit_length(),)),
        "knots": (np.float64, (_KNOTS, 2)),
        "slots": (SLOT, (1 << (capacity * 4 // 3).bit_length(),)),
        "trending": (np.int32, (TRENDING_LENGTH,)),
        "fresh": (np.int32, (FRESH_LENGTH,)),
        "standing": (STANDING, (capacity,)),
    }
    size = sum(np.dtype(dtype).itemsize * prod(shape) for dtype, shape in shapes.values())
    if folder and (free := free_bytes(folder)) < size + _SPARE_BYTES:
        raise DiskFullError(
            f"the disk is full: the catalogue needs {(size >> 20) + 2:,} MiB in {folder.parent}, "
            f"and {free >> 20:,} are free; make room"
        )
    columns = Columns(**{name: _zeros(folder, name, *shape) for name, shape in shapes.items()})
    columns.trending[:] = columns.fresh[:] = -1
    columns.totals["trend"] = NO_TREND
    return columns


def copied_columns(source: Columns, folder: Path | None, **more: int) -> Columns:
    """A copy with room for so much more."""
    needed = {name: source.total(name) + more.get(name, 0) for name in _GROWING}
    columns = empty_columns(folder, **needed)
    for name, values in source.used().items():
        # As bytes, because NumPy copies records one field at a time.
        target, content = getattr(columns, name), values.reshape(-1).view(np.uint8)
        if folder:
            _write_start(folder / f"{name}.npy", target.nbytes, content)
        else:
            target.reshape(-1).view(np.uint8)[: len(content)] = content
    tables, authors = Tables(columns), source.authors[source.authors["row_after"] != 0]
    tables.enter(0, source.count)
    copy_authors(tables, authors["key"].copy(), authors["row_after"].copy())
    return columns


def _write_start(path: Path, array_bytes: int, content: NDArray[np.uint8]) -> None:
    """A write is quicker than a fault for each page, above all once its source is mapped."""
    content[:: mmap.PAGESIZE].sum()
    with path.open("r+b") as file:
        file.seek(-array_bytes, os.SEEK_END)
        # Linux caches a write in one piece, all of which is written back when a byte changes.
        for first in range(0, len(content), _WRITE_BYTES):
            file.write(content.data[first : first + _WRITE_BYTES])


def grown_columns(source: Columns, folder: Path | None, **more: int) -> Columns:
    """Waits out a full disk, as a fold cannot stop halfway. Feeds go on from `source`."""
    attempt = 0
    while True:
        try:
            return copied_columns(source, folder, **more)
        except DiskFullError as error:
            if attempt % 60 == 0:
                _log.error("changes to items wait, as %s", error)
            attempt += 1
            time.sleep(1)


def save_columns(columns: Columns, folder: Path) -> None:
    """A snapshot, for open_columns and then copied_columns."""
    folder.mkdir()
    parts = columns.used() | {"slots": columns.slots[:0], "authors": columns.authors}
    cached = len(np.trim_zeros(parts["neighbours"][:, 0], "b"))
    parts["neighbours"] = parts["neighbours"][:cached]
    for name, values in parts.items():
        np.save(folder / name, values)


def open_columns(folder: Path, mode: Literal["r", "r+"] = "r") -> Columns:
    names = [entry.name for entry in fields(Columns)]
    return Columns(**{name: np.asarray(np.load(folder / f"{name}.npy", mode)) for name in names})


def _zeros(folder: Path | None, name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
    if folder:
        mapped = np.lib.format.open_memmap(path := folder / f"{name}.npy", "w+", dtype, shape)
        allocate(path, path.stat().st_size)
        return np.asarray(mapped)
    return np.zeros(shape, dtype)
