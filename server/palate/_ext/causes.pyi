import numpy as np
from numpy.typing import NDArray

from palate._ext.features import Gatherer
from palate._ext.viewer import Viewer

MODELS: tuple[str, ...]

class Causes:
    def __init__(
        self, viewer: Viewer, gatherer: Gatherer, scorer: object, candidates: NDArray[np.int32]
    ) -> None: ...
    def find(
        self, page_rows: bytes, count: int, now: int, margin: float
    ) -> tuple[bytearray, bytearray]: ...
