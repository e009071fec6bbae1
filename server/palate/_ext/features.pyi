import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import Viewer

FEATURES: tuple[str, ...]

class Gatherer:
    features: NDArray[np.float32]
    def __init__(
        self,
        viewer: Viewer,
        capacity: int,
        plays: NDArray[np.uint32],
        sequence_items: NDArray[np.void] = ...,
        graph_items: NDArray[np.void] = ...,
        aspect_items: NDArray[np.void] = ...,
    ) -> None: ...
    def gather(self, rows: NDArray[np.int32], count: int, now: int, first: int = 0) -> None: ...
