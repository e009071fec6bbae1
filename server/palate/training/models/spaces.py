"""Writes item vectors as `bundle.spaces` reads them."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from palate.bundle.projection import unit
from palate.bundle.spaces import INDEX_FILE, ITEMS_FILE, packed
from palate.config import GraphModel
from palate.records import Floats, Rows
from palate.training.index import build_index
from palate.training.models.graph.embeddings import fit_graph_embedding
from palate.training.models.graph.paths import save_paths
from palate.training.models.material import Material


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


def fit_graph_space(name: GraphModel, material: Material, folder: Path) -> bool:
    embedding = fit_graph_embedding(name, material.graph(), material.seconds, material.say)
    vectors = embedding.entities[: len(material.items)]
    known = vectors.any(axis=1, keepdims=True)
    if known.sum() < 2:
        material.say("Skipped the graph: its heads and tails name no items. Use their item ids.")
        return False
    save_space(unit((vectors - vectors.sum(axis=0) / known.sum()) * known), folder)
    save_paths(material.graph(), len(material.items), folder)
    return True
