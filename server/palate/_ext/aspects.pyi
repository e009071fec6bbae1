from typing import Any

import numpy as np
from numpy.typing import NDArray

PRAISE: np.dtype[Any]
MAX_NODES: int
INTERESTS: NDArray[np.float32]

class Picker:
    def __init__(
        self, names: list[str], ends: list[int], starts: NDArray[np.int64], praises: NDArray[Any]
    ) -> None: ...
    def pick(self, learned: bytes, rows: NDArray[np.int32], most: int) -> list[list[str]]: ...
