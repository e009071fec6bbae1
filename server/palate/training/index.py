"""Builds the FAISS index over content vectors, and the neighbour lists that requests read."""

from typing import Any

import faiss
import numpy as np

from palate._ext.tables import DIMENSIONS, NEIGHBOURS
from palate.progress import progress_bar
from palate.records import Floats, Rows
from palate.state import neighbours
from palate.state.columns import Columns
from palate.training.histories import Likes

_EXACT_UP_TO = 20_000
_RECALL = 0.98
_BLOCK = 8192


def build_index(
    vectors: Floats, rows: Rows, random: np.random.Generator, queries: Floats | None = None
) -> Any:
    """An index of some rows: exact when small, else inverted lists probed for a set recall.

    The recall is that of the queries, or else of the vectors themselves.
    """
    if not len(rows):
        return None
    vectors = vectors[rows]
    if len(rows) <= _EXACT_UP_TO:
        index: Any = faiss.index_factory(DIMENSIONS, "IDMap,Flat", faiss.METRIC_INNER_PRODUCT)
        index.add_with_ids(vectors, rows.astype(np.int64))
        return index
    lists = min(int(4 * len(rows) ** 0.5), len(rows) // 40)
    index = faiss.index_factory(DIMENSIONS, f"IVF{lists},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[random.permutation(len(rows))[: 64 * lists]])
    index.add_with_ids(vectors, rows.astype(np.int64))
    if queries is None:
        queries = vectors[random.permutation(len(rows))[:500]]
    # By distance rather than by id, since items with the same content tie.
    least = faiss.knn(queries, vectors, NEIGHBOURS, faiss.METRIC_INNER_PRODUCT)[0][:, -1:] - 2e-4
    index.nprobe = 4
    while index.nprobe < lists and (index.search(queries, NEIGHBOURS)[0] >= least).mean() < _RECALL:
        index.nprobe += index.nprobe // 4
    return index


def cache_neighbours(columns: Columns, index: Any, engaged: Rows) -> None:
    rows = neighbours.uncached(columns, engaged)
    with progress_bar("finding neighbours", len(rows), " items") as bar:
        for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            neighbours.cache(
                columns, block, neighbours.search_index(columns, index, block, NEIGHBOURS)
            )
            bar.update(len(block))


def taste_radius(vectors: Floats, likes: Likes, random: np.random.Generator) -> float:
    """DBSCAN's radius: the median distance from a liked item to its user's second-nearest one."""
    likes = likes.where(np.any(vectors, axis=1)[likes.rows])
    _, firsts, counts = np.unique(likes.users, return_index=True, return_counts=True)
    medians = []
    for user in random.permutation(np.flatnonzero(counts >= 8))[:2000]:
        own = vectors[likes.rows[firsts[user] : firsts[user] + counts[user]][-100:]]
        medians.append(1 - np.median(np.sort(own @ own.T)[:, -3]))
    return float(np.clip(np.median(medians), 0.02, 0.6)) if medians else 0.3
