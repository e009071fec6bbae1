"""The ranker's rows with no gaps, on which XGBoost takes half the time and a third of the memory.

A missing value stands below all others, and features that never vary are left out.
"""

import numpy as np
import xgboost
from msgspec import json

from palate.records import Floats, Mask

_MISSING = np.float32(-1e35)
_BLOCK = 256  # requests


class DenseRows:
    def __init__(self, features: Floats, real: Mask) -> None:
        """`real` marks the rows, by request and candidate, that hold something."""
        self._features, count = features, features.shape[2]
        low, high = np.full(count, np.inf), np.full(count, -np.inf)
        for start in range(0, len(features), _BLOCK):
            if len(rows := self._block(start, real)):
                low, high = np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0))
        self._has_gaps = low == _MISSING
        self._used = np.flatnonzero(low < high) if (low < high).any() else np.arange(count)

    def where(self, kept: Mask) -> Floats:
        dense, end = np.empty((np.count_nonzero(kept), len(self._used)), np.float32), 0
        for start in range(0, len(kept), _BLOCK):
            rows = self._block(start, kept)
            rows.take(self._used, axis=1, out=dense[end : (end := end + len(rows))], mode="clip")
        return dense

    def restored(self, booster: xgboost.Booster) -> xgboost.Booster:
        """The same trees, for rows with all the features and with NaN where one is missing."""
        model, count = json.decode(booster.save_raw("json")), str(len(self._has_gaps))
        model["learner"]["learner_model_param"]["num_feature"] = count
        for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
            features = self._used[tree["split_indices"]]
            tree["split_indices"], tree["tree_param"]["num_feature"] = features.tolist(), count
            tree["default_left"] = self._has_gaps[features].astype(int).tolist()
        return xgboost.Booster(model_file=bytearray(json.encode(model)))

    def _block(self, start: int, kept: Mask) -> Floats:
        rows = self._features[start : start + _BLOCK][kept[start : start + _BLOCK]]
        return np.fmax(rows, _MISSING, out=rows)
