"""MAP@K: how many of an item's nearest neighbours share its label."""

import faiss
import numpy as np
from numpy.typing import ArrayLike

from palate.records import Floats

_QUERIES = 2000


def mean_average_precision(vectors: Floats, labels: ArrayLike, k: int) -> float:
    """By inner product, over up to 2,000 items that share their label. NaN if none does."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # Shuffled, so that equal vectors gain nothing from a file that is sorted by label.
    order = np.random.default_rng(0).permutation(len(classes))
    vectors, classes = np.ascontiguousarray(vectors[order], np.float32), classes[order]
    queries = np.flatnonzero(sizes[classes] > 1)[:_QUERIES]
    if not len(queries):
        return np.nan
    k = min(k, len(classes) - 1)
    found = faiss.knn(vectors[queries], vectors, k + 1, faiss.METRIC_INNER_PRODUCT)[1]
    itself_last = np.argsort(found == queries[:, None], axis=1, kind="stable")
    hits = classes[np.take_along_axis(found, itself_last[:, :k], axis=1)] == classes[queries, None]
    precisions = hits * hits.cumsum(axis=1) / np.arange(1, k + 1)
    return float(np.mean(precisions.sum(axis=1) / np.minimum(k, sizes[classes[queries]] - 1)))
