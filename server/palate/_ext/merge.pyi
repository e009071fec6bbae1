import numpy as np
from numpy.typing import NDArray

from palate._ext.explore import Explorer
from palate._ext.viewer import Viewer

class Merger:
    rows: NDArray[np.int32]
    sources: NDArray[np.uint8]
    merits: NDArray[np.float32]
    anchors: NDArray[np.int32]
    pinned: int
    more: bool
    searched: tuple[int, int]
    def __init__(self, viewer: Viewer, capacity: int) -> None: ...
    def merge(
        self,
        quotas: tuple[int, ...],
        limit: int,
        least: int,
        group: NDArray[np.int32],
        now: int,
        authors: int = 0,
        pins: bytes = b"",
        match: object = None,
        focus: int = -1,
        per_author: int = 0,
        per_category: int = 0,
        fill: bool = True,
        explorer: Explorer | None = None,
    ) -> int: ...
