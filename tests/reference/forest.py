"""What `BinnedForest` computes, in NumPy, with no bins and no rounding of leaves."""

import numpy as np
from numpy.typing import NDArray


def margins(
    rows: NDArray[np.float32],
    base_score: float,
    features: NDArray[np.int32],
    thresholds: NDArray[np.float32],
    missing_right: NDArray[np.bool_],
    leaves: NDArray[np.float32],
) -> NDArray[np.float64]:
    """`rows` is (rows, features). Node n of a tree has the children 2n + 1 and 2n + 2."""
    tree_count, node_count = features.shape
    trees = np.arange(tree_count)
    nodes = np.zeros((len(rows), tree_count), np.intp)
    for _ in range(node_count.bit_length()):
        values = np.take_along_axis(rows, features[trees, nodes], axis=1)
        right = np.where(
            np.isnan(values), missing_right[trees, nodes], values >= thresholds[trees, nodes]
        )
        nodes = 2 * nodes + 1 + right
    return base_score + leaves[trees, nodes - node_count].sum(axis=1, dtype=np.float64)
