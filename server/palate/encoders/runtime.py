"""Opens and runs ONNX models."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from palate.encoders.spec import MODEL_FILE, read_spec
from palate.errors import InputError
from palate.records import Floats


def open_model(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not _has_vnni():
        # Then x86 sums int8 products in 16 bits. This picks a slower kernel that cannot overflow.
        options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime has no base class for its errors
        raise InputError(f"cannot load the model {path}: {error}") from error


def _has_vnni() -> bool:
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    present = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return not present.isdisjoint({"AVX512_CLX", "AVX512_ICL"})


class ItemModel:
    """An encoder's graph, which takes one item: threads share out the items, not the layers.

    So nothing is padded, an item's activations stay in the cache, and no int8 scale is shared
    between items, which would make a vector depend on the rest of its batch.
    """

    def __init__(self, folder: Path, threads: int) -> None:
        self.spec = read_spec(folder)
        self._session = open_model(folder / MODEL_FILE, 1)
        self._map = ThreadPoolExecutor(threads, "encoder").map if threads > 1 else map

    def vectors(self, items: Sequence[NDArray[np.integer]]) -> Floats:
        rows = list(self._map(self._vector, items))
        return np.array(rows, np.float32).reshape(len(items), self.spec.length)

    def _vector(self, item: NDArray[np.integer]) -> Floats:
        return self._session.run(None, {"item": item[None]})[0]
