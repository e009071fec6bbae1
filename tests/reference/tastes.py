"""Long-term tastes, by scikit-learn's DBSCAN and an exact solve."""

import numpy as np
from sklearn.cluster import DBSCAN

from palate.records import DAY
from tests.reference.viewer import RECENCY, records, unit_vectors


def medoids(columns, viewed, radius):
    """For each cluster, the most important first: the rows that tie for its centre."""
    ages = np.cumsum(np.minimum(-np.diff(viewed.times, prepend=viewed.times[:1]) / DAY, 30))
    items = records(columns, viewed.liked)
    kept = (ages <= 183) & (items["content_scale"] > 0)
    if not kept.any():
        return []
    vectors = unit_vectors(items[kept], "content")
    importance = (viewed.weights * np.exp(-0.01 * ages))[kept]
    labels = DBSCAN(eps=radius, min_samples=3, metric="cosine").fit_predict(vectors)
    if labels.max() < 0:
        labels[:] = 0
    totals = np.bincount(labels[labels >= 0], importance[labels >= 0])
    found = []
    for cluster in np.argsort(-totals, kind="stable")[:3]:
        members = np.flatnonzero(labels == cluster)
        closeness = vectors[members] @ vectors[members].mean(axis=0)
        found.append(viewed.liked[kept][members[closeness > closeness.max() - 0.003]])
    return found


def user_factors(columns, viewed, confidence):
    items = records(columns, viewed.liked)
    factors = unit_vectors(items, "factors") * items["factor_norm"][:, None]
    wanted = viewed.weights * (0.1 + RECENCY[: len(items)])
    return np.linalg.solve(np.eye(64) + confidence * factors.T @ factors, wanted @ factors)


def picks(columns, viewed, user_bytes, among, count):
    items = columns.items[:among]
    products = (items["factors"].astype(np.int32) @ user_bytes.astype(np.int32)).astype(np.float32)
    order = np.argsort(-products * (items["factor_scale"] * items["factor_norm"]), kind="stable")
    return order[(items["factor_scale"][order] > 0) & ~np.isin(order, viewed.engaged)][:count]
