"""Orders a caller's own list."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from palate.feed.ranking import Ask, Ranking
from palate.records import SECOND, Floats, Rows, keys_of
from palate.state.columns import DECLARED


def rank_given(
    ranking: Ranking, ask: Ask, item_ids: Iterable[str]
) -> tuple[Rows, Floats, list[str]]:
    """Rows and their scores, best first, and the unknown ids. What may not be shown is dropped."""
    names, columns = list(dict.fromkeys(item_ids)), ranking.columns
    rows = ranking.tables.find(keys_of(names))
    shown = (rows >= 0) & (columns.until[rows] > ask.now // SECOND)
    listed = shown | (rows >= 0) & (columns.listings["flags"][rows] & DECLARED != 0)
    kept = np.array(list(filter(ranking.viewer.allows, rows[shown].tolist())), np.int32)
    ranking.merger.rows[: len(kept)] = kept
    scores = ranking.score(ask, len(kept))[: len(kept)]
    order = np.argsort(-scores, kind="stable")
    return kept[order], scores[order], list(compress(names, (~listed).tolist()))
