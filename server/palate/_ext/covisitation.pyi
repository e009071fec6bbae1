import numpy as np
from numpy.typing import NDArray

def count_links(
    users: NDArray[np.int32],
    rows: NDArray[np.int32],
    row_count: int,
    keep: int,
    damping: float,
    targets: int = ...,
) -> tuple[NDArray[np.int64], NDArray[np.void]]: ...
