import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import Viewer

class Merger:
    rows: NDArray[np.int32]
    sources: NDArray[np.uint8]
    merits: NDArray[np.float32]
    anchors: NDArray[np.int32]
    def __init__(self, viewer: Viewer, capacity: int) -> None: ...
    def merge(
        self,
        quotas: tuple[int, ...],
        limit: int,
        least: int,
        group: NDArray[np.int32],
        now: int,
        seed: int,
    ) -> int: ...
