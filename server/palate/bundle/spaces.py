"""The optional models in which users and items are vectors: the user model and the graph's."""

from functools import cached_property
from pathlib import Path

import faiss
import numpy as np
from msgspec import json

from palate._ext.tables import DIMENSIONS, LEARNED, VECTOR, quantised
from palate.bundle.paths import Paths
from palate.bundle.projection import unit
from palate.bundle.sequences import LENGTH, StepReader, Vocabulary
from palate.onnx_models import open_model
from palate.records import Floats, Rows, Table

ITEMS_FILE = "items.npy"
INDEX_FILE = "index.faiss"
MODEL_FILE = "model.onnx"
VOCABULARY_FILE = "vocabulary.json"
_PICKS = LEARNED["picks"].shape[1]
_MOST_PASSED_OVER = 400
_SUMMARISED = 1000


def packed(vectors: Floats) -> Table:
    records = np.zeros(len(vectors), VECTOR)
    records["values"], scales = quantised(np.ascontiguousarray(vectors, np.float32))
    records["scale"] = scales * np.linalg.norm(vectors, axis=1)
    return records


def unpacked(records: Table) -> Floats:
    return records["values"] * records["scale"][..., None]


class Space:
    """A vector for each of the first rows, and an index of them."""

    def __init__(self, folder: Path) -> None:
        self.items: Table = np.asarray(np.load(folder / ITEMS_FILE, "r"))
        self._index = faiss.read_index(str(folder / INDEX_FILE), faiss.IO_FLAG_MMAP_IFC)

    def pick(self, vector: Floats, engaged: Rows, picks: Rows) -> Floats:
        """Write the best rows that the user has not had, and return their products."""
        wanted = _PICKS + min(len(engaged), _MOST_PASSED_OVER)
        (products,), (rows,) = self._index.search(vector[None], wanted)
        kept = np.flatnonzero((rows >= 0) & ~np.isin(rows, engaged, kind="table"))[:_PICKS]
        picks[: len(kept)] = rows[kept]
        return products[kept]

    def mean(self, rows: Rows) -> Floats:
        """A unit vector toward some items, the first of which count the most; or zero."""
        rows = rows[rows < len(self.items)]
        total = 1 / np.arange(3, 3 + len(rows), dtype=np.float32) @ unpacked(self.items[rows])
        return total / max(np.linalg.norm(total), np.float32(1e-6))


class GraphSpace(Space):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.paths = Paths(folder)


class UserModel(Space):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        vocabulary = json.decode((folder / VOCABULARY_FILE).read_bytes(), type=Vocabulary)
        self._reader, self._model = StepReader(vocabulary), open_model(folder / MODEL_FILE, 1)

    def vectors(self, history: Table, rows: Rows, searches: bytes) -> Floats:
        """The last state and the mean state, or zeros for a user with nothing to read."""
        steps = self._reader.read(history[-LENGTH - 1 :], rows[-LENGTH - 1 :], searches).steps
        if not len(steps):
            return np.zeros((2, DIMENSIONS), np.float32)
        return self._model.run(None, {"steps": steps[None, -LENGTH:]})[0]

    def summary(self, history: Table, rows: Rows, searches: bytes) -> Floats | None:
        """For other tasks: the mean state over a long history, then the mean of its items."""
        steps = self._reader.read(history[-_SUMMARISED:], rows[-_SUMMARISED:], searches).steps
        if not len(steps):
            return None
        windows = [steps[max(end - LENGTH, 0) : end] for end in range(len(steps), 0, -LENGTH)]
        states = [self._model.run(None, {"steps": window[None]})[0][1] for window in windows]
        known = steps[steps[:, 0] < len(self.items), 0]
        items = unit(unit(unpacked(self.items[known]) - self._centre).sum(axis=0, keepdims=True))
        state = np.average(states, axis=0, weights=[len(window) for window in windows])
        return np.append(state / DIMENSIONS**0.5, items).astype(np.float32)

    @cached_property
    def _centre(self) -> Floats:
        return unpacked(self.items).mean(axis=0)
