"""Runs an encoder's ONNX model."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from palate.encoders.spec import MODEL_FILE, read_spec
from palate.onnx_models import open_model
from palate.records import Floats


class ItemModel:
    """An encoder's graph, which takes one item: threads share out the items, not the layers.

    So nothing is padded, an item's activations stay in the cache, and no int8 scale is shared
    between items, which would make a vector depend on the rest of its batch.
    """

    def __init__(self, folder: Path, threads: int) -> None:
        self.spec = read_spec(folder)
        self._session = open_model(folder / MODEL_FILE, 1)
        self._map = ThreadPoolExecutor(threads, "encoder").map if threads > 1 else map

    def vectors(self, items: Iterable[NDArray[np.integer]]) -> Floats:
        """Unit vectors of texts' tokens, or of RGB pictures cut to the encoder's crop."""
        rows = list(self._map(self._vector, items))
        return np.array(rows, np.float32).reshape(len(rows), self.spec.length)

    def _vector(self, item: NDArray[np.integer]) -> Floats:
        return self._session.run(None, {"item": item[None]})[0]
