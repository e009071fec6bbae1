import numpy as np
from numpy.typing import NDArray

from palate._ext.tables import Tables

class Marker:
    def __init__(self, tables: Tables) -> None: ...
    def mark(
        self,
        name: int,
        lows: NDArray[np.int64],
        highs: NDArray[np.int64],
        start: int,
        end: int,
        bits: NDArray[np.uint64],
    ) -> bool: ...

class Pool:
    def __init__(self, tables: Tables, bits: NDArray[np.uint64], now: int) -> None: ...
