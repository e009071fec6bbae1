import numpy as np
from numpy.typing import NDArray

from palate._ext.viewer import Viewer

def make_tastes(
    viewer: Viewer,
    radius: float,
    confidence: float,
    factors: NDArray[np.int8],
    scales: NDArray[np.float32],
) -> bytes: ...
