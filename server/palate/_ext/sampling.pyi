import numpy as np
from numpy.typing import NDArray

from palate._ext.explore import Explorer
from palate._ext.rules import Rules

KEPT: int
SWAPPED: int

class Picker:
    places: NDArray[np.int32]
    propensities: NDArray[np.float32]
    swaps: NDArray[np.uint8]
    breaches: int
    def __init__(self, capacity: int) -> None: ...
    def pick(
        self,
        scores: NDArray[np.float32],
        count: int,
        slots: int,
        temperature: float,
        seed: int,
        rules: Rules | None = None,
        pinned: int = 0,
        swap_rate: float = 0,
        explorer: Explorer | None = None,
        forced: NDArray[np.int32] | None = None,
        marginals: NDArray[np.float32] | None = None,
    ) -> int: ...
