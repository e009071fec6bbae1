"""The order of a feed until there are enough events to train a ranker."""

import numpy as np
from numpy.typing import NDArray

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
        out[:count] = _terms(features[:, :count]).sum(axis=0)

    def shares(self, values: Floats) -> tuple[float, NDArray[np.float64]]:
        shares = np.zeros(len(values))
        shares[[*_PLACES, *_TRENDS, _AGE]] = _terms(values[:, None])[:, 0]
        return 0, shares


def _terms(features: Floats) -> Floats:
    affinities = _VALUES[:, None] * np.nan_to_num(features[_PLACES], copy=False)
    # Shares are logarithms; the floor keeps an item with no events in the running.
    trends = 0.05 * np.logaddexp2(features[_TRENDS], -12)
    freshness = np.nan_to_num(0.5 / (1 + np.maximum(features[_AGE], 0)), copy=False)
    return np.vstack([affinities, trends, freshness])
