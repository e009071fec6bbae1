import numpy as np
from numpy.typing import NDArray

from palate._ext.rules import Rules

class Picker:
    places: NDArray[np.int32]
    propensities: NDArray[np.float32]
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
    ) -> int: ...

def beta_draws(
    alphas: NDArray[np.float64], betas: NDArray[np.float64], seed: int
) -> NDArray[np.float64]: ...
