import numpy as np
from numpy.typing import NDArray

def beta_draws(
    alphas: NDArray[np.float64], betas: NDArray[np.float64], seed: int
) -> NDArray[np.float64]: ...
def fill_rounds(
    alphas: NDArray[np.float64], betas: NDArray[np.float64], seed: int, rounds: NDArray[np.int16]
) -> None: ...
