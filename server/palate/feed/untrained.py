"""The order of a feed until there are enough events to train a ranker."""

import numpy as np

from palate._ext.features import FEATURES
from palate.records import Floats

_WEIGHTS = {
    "covisit_wide_30_relative": 2.0,
    "covisit_back_30_relative": 1.0,
    "thumbs_up": 1.0,
    "thumbs_down": -1.0,
    "search": 2.0,
    "als_30": 1.0,
    "als_disliked": -0.5,
    "content_5": 2.0,
    "content_long": 1.0,
    "content_disliked": -1.0,
    "category_1": 1.0,
    "category_30": 2.0,
    "tag0_30": 0.3,
    "followed": 1.0,
    "click_rate": 1.0,
    "dislike_rate": -2.0,
}
_PLACES = [FEATURES.index(name) for name in _WEIGHTS]
_VALUES = np.array(list(_WEIGHTS.values()), np.float32)
_TRENDS = [FEATURES.index(name) for name in ("trend_day", "trend_week", "trend_months")]
_AGE = FEATURES.index("age")


class UntrainedScorer:
    feature_count = len(FEATURES)

    def score(self, features: Floats, count: int, out: Floats) -> None:
        affinity = _VALUES @ np.nan_to_num(features[_PLACES, :count], copy=False)
        # Shares are logarithms; the floor keeps an item with no events in the running.
        trend = np.logaddexp2(features[_TRENDS, :count], -12).mean(axis=0)
        freshness = np.nan_to_num(1 / (1 + np.maximum(features[_AGE, :count], 0)), copy=False)
        out[:count] = affinity + 0.15 * trend + 0.5 * freshness
