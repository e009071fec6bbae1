"""Runs DEAML: what a user cares about in reviews, against what an item does well."""

from pathlib import Path

import numpy as np

from palate.records import Floats, Rows, Table


class Aspects:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self.items: Table = np.asarray(np.load(folder / "items.npy", "r"))

    def user(self, reviews: bytes, liked: Rows, interests: Table) -> Floats:
        """The user's vector, or zeros. It fills `interests` with what `features` will need."""
        raise NotImplementedError

    def features(self, learned: bytes, rows: Rows) -> list[list[str]]:
        """For each row, those to name to the user whose Profile.learned this is."""
        raise NotImplementedError
