"""Shares a score out among the features, along the path that it took through each tree."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from palate.records import Floats

NODES_FILE = "nodes.npy"
CATEGORIES_FILE = "categories.npy"  # node << 32 | category, for each that a split lists
NODE = np.dtype(
    [
        ("mean", "<f8"),  # of the leaves below, weighted by the rows that reached them in training
        ("children", "<i4", 2),  # a leaf is its own child
        ("feature", "<i4"),  # -1 at a leaf
        ("threshold", "<f4"),  # a lower value goes left; NaN at a categorical split
        ("missing_right", "?"),
        ("listed_right", "?"),
        ("root", "?"),
    ]
)


class Attribution:
    """The first node is a tree of its own, which holds the base score."""

    def __init__(self, folder: Path) -> None:
        self._nodes = np.asarray(np.load(folder / NODES_FILE, "r"))
        self._listed = np.load(folder / CATEGORIES_FILE)

    def shares(self, values: Floats) -> tuple[float, NDArray[np.float64]]:
        """The mean score, and what each feature adds to it. Each step counts for its split's."""
        nodes, shares = self._nodes, np.zeros(len(values))
        at = np.flatnonzero(nodes["root"])
        base = float(nodes["mean"][at].sum())
        while len(at := at[nodes["feature"][at] >= 0]):
            split = nodes[at]
            value = values[split["feature"]]
            category = np.where((value >= 0) & (value < 2**31), value, -1).astype(np.int64)
            listed = np.isin(at << 32 | category, self._listed)
            right = np.where(
                np.isnan(split["threshold"]),
                listed == split["listed_right"],
                value >= split["threshold"],
            )
            right = np.where(np.isnan(value), split["missing_right"], right)
            at = np.where(right, *split["children"].T[::-1]).astype(np.int64)
            np.add.at(shares, split["feature"], nodes["mean"][at] - split["mean"])
        return base, shares
