"""The catalogue's arrays, in memory or in files that several processes map."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import ARM, ITEM, NEIGHBOURS, SLOT, TOTALS, Tables
from palate.records import Rows, Table

LISTING = np.dtype([("created", "<i8"), ("digest", "<i8"), ("flags", "<u4")])
DECLARED = 1  # an upsert or a deletion named the item
MOVED = 2  # its vector is newer than the bundle's index
TRENDING_LENGTH = 2048
FRESH_LENGTH = 128
_LABEL_BYTES_PER_ROW = 32
_LEAST_CAPACITY = 4096
_KNOTS = 1 << 16


@dataclass(frozen=True)
class Columns:
    totals: Table
    items: Table
    listings: Table  # what only the keeper reads about an item
    until: NDArray[np.uint32]  # the second from which an item may not be shown; 0 if hidden
    neighbours: Rows  # each plus one, so that untouched memory means not cached
    labels: NDArray[np.uint8]
    moved: Rows
    knots: NDArray[np.float64]  # of the activity clock
    slots: Table  # key to row
    trending: Rows  # -1 past the end
    fresh: Table  # likewise

    @property
    def count(self) -> int:
        return int(self.totals["rows"][0])

    def total(self, name: str) -> int:
        return int(self.totals[name][0])

    def used(self) -> dict[str, NDArray[Any]]:
        """The parts that hold something, less the slots, which follow from the rest."""
        lengths = dict.fromkeys(("items", "listings", "until", "neighbours"), self.count)
        lengths |= {"labels": self.total("label_bytes"), "moved": self.total("moved")}
        names = [entry.name for entry in fields(self) if entry.name != "slots"]
        return {name: getattr(self, name)[: lengths.get(name)] for name in names}


def empty_columns(folder: Path | None, rows: int = 0, label_bytes: int = 0) -> Columns:
    """Room for twice as much. The files are sparse, so unused room costs nothing."""
    capacity = max(2 * rows, _LEAST_CAPACITY)
    shapes: dict[str, tuple[Any, tuple[int, ...]]] = {
        "totals": (TOTALS, (1,)),
        "items": (ITEM, (capacity,)),
        "listings": (LISTING, (capacity,)),
        "until": (np.uint32, (capacity,)),
        "neighbours": (np.int32, (capacity, NEIGHBOURS)),
        "labels": (np.uint8, (2 * label_bytes + capacity * _LABEL_BYTES_PER_ROW,)),
        "moved": (np.int32, (capacity,)),
        "knots": (np.float64, (_KNOTS, 2)),
        "slots": (SLOT, (1 << (capacity * 4 // 3).bit_length(),)),
        "trending": (np.int32, (TRENDING_LENGTH,)),
        "fresh": (ARM, (FRESH_LENGTH,)),
    }
    columns = Columns(**{name: _zeros(folder, name, *shape) for name, shape in shapes.items()})
    columns.trending[:] = columns.fresh["row"] = -1
    columns.totals["trend"] = -1e18  # finite, so that an item's share of nothing is not NaN
    return columns


def copied_columns(
    source: Columns, folder: Path | None, rows: int = 0, label_bytes: int = 0
) -> Columns:
    """A copy with room for this many more rows and label bytes."""
    columns = empty_columns(folder, source.count + rows, source.total("label_bytes") + label_bytes)
    for name, values in source.used().items():
        # As bytes, because NumPy copies records one field at a time.
        getattr(columns, name)[: len(values)].view(np.uint8)[:] = values.view(np.uint8)
    Tables(columns).enter(0, source.count)
    return columns


def save_columns(columns: Columns, folder: Path) -> None:
    """A snapshot, for open_columns and then copied_columns."""
    folder.mkdir()
    for name, values in (columns.used() | {"slots": columns.slots[:0]}).items():
        np.save(folder / name, values)


def open_columns(folder: Path, mode: Literal["r", "r+"] = "r") -> Columns:
    names = [entry.name for entry in fields(Columns)]
    return Columns(**{name: np.asarray(np.load(folder / f"{name}.npy", mode)) for name in names})


def _zeros(folder: Path | None, name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
    if folder:
        return np.asarray(np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, shape))
    return np.zeros(shape, dtype)
