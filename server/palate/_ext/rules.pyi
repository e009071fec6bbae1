import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import Viewer

class Rules:
    def __init__(self, viewer: Viewer, rows: NDArray[np.int32]) -> None: ...
    def start(
        self,
        count: int,
        scores: NDArray[np.float32],
        dislike_penalty: float,
        author_spacing: int,
        category_spacing: int,
        duplicate: float,
        earlier: bytes,
        slot: int = 0,
        search_every: int = 0,
        searched: tuple[int, int] = (0, 0),
    ) -> None: ...
    def boost(
        self, scores: NDArray[np.float32], bits: NDArray[np.uint64], amount: float
    ) -> None: ...
