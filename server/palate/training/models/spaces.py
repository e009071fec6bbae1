"""Writes item vectors as `bundle.spaces` reads them."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from palate.bundle.spaces import INDEX_FILE, ITEMS_FILE, packed
from palate.records import Floats, Rows
from palate.training.index import build_index


def save_space(vectors: Floats, folder: Path, queries: Floats | None = None) -> None:
    """A zero vector means that the model does not know the item."""
    rows = np.flatnonzero(vectors.any(axis=1)).astype(np.int32)
    index = build_index(vectors, rows, np.random.default_rng(0), queries)
    np.save(folder / ITEMS_FILE, packed(vectors))
    _write_index(index, folder)


def narrow_index(folder: Path, shown: Rows) -> None:
    """The past had other items on show, and a search for today should not be spent on them."""
    index: Any = faiss.read_index(str(folder / INDEX_FILE))
    index.remove_ids(np.setdiff1d(np.arange(len(np.load(folder / ITEMS_FILE, "r"))), shown))
    _write_index(index, folder)


def _write_index(index: Any, folder: Path) -> None:
    (folder / INDEX_FILE).unlink(missing_ok=True)  # a trial may still have the old file mapped
    faiss.write_index(index, str(folder / INDEX_FILE))
