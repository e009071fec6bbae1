import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import Viewer

ROOM: int

class Explorer:
    def __init__(
        self,
        viewer: Viewer,
        rows: NDArray[np.int32],
        sources: NDArray[np.uint8],
        anchors: NDArray[np.int32],
    ) -> None: ...
    def deal(
        self,
        decks: memoryview | None,
        slot: int,
        size: int,
        lead: int,
        lead_every: int,
        explore_after: int,
        explore_every: int,
    ) -> None: ...
    def seat(self, count: int, scores: NDArray[np.float32]) -> int: ...
