"""Hands the ranker's rows to XGBoost a block at a time, since a whole copy would be large."""

from collections.abc import Callable

import numpy as np
import xgboost

from palate.records import Floats, Mask

_BLOCK = 2048  # requests


class RowBlocks(xgboost.DataIter):
    """A feature that never varies is given as missing: it is as useless, and takes no room."""

    def __init__(self, features: Floats, kept: Mask) -> None:
        """`kept` marks the rows, by request and candidate."""
        super().__init__()
        self._features, self._kept = features, kept
        self._starts = [at for at in range(0, len(kept), _BLOCK) if kept[at : at + _BLOCK].any()]
        first = self._rows(self._starts[0])[0].copy()
        self._constant = np.all([(self._rows(s) == first).all(axis=0) for s in self._starts], 0)
        self.reset()

    def reset(self) -> None:
        self._left = iter(self._starts)

    def next(self, input_data: Callable[..., None]) -> bool:
        if (start := next(self._left, None)) is None:
            return False
        rows = self._rows(start)
        rows[:, self._constant] = np.nan
        input_data(data=rows)
        return True

    def _rows(self, start: int) -> Floats:
        return self._features[start : start + _BLOCK][self._kept[start : start + _BLOCK]]
