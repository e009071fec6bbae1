"""Orders a caller's own list."""

from collections.abc import Iterable

from palate.feed.ranking import Ask, Ranking
from palate.records import SECOND, keys_of
from palate.state.columns import DECLARED


def rank_given(
    ranking: Ranking, ask: Ask, item_ids: Iterable[str]
) -> tuple[list[tuple[str, float]], list[str]]:
    """Ids with their scores, best first, and the unknown ids. What may not be shown is dropped."""
    names, columns = list(dict.fromkeys(item_ids)), ranking.columns
    rows = ranking.tables.find(keys_of(names))
    shown = (rows >= 0) & (columns.until[rows] > ask.now // SECOND)
    listed = shown | (rows >= 0) & (columns.listings["flags"][rows] & DECLARED != 0)
    allows = ranking.viewer.allows
    kept = [place for place, row in enumerate(rows.tolist()) if shown[place] and allows(row)]
    ranking.merger.rows[: len(kept)] = rows[kept]
    scores = ranking.score(ask, len(kept))[: len(kept)].tolist()
    ranked = sorted(zip((names[place] for place in kept), scores, strict=True), key=lambda p: -p[1])
    return ranked, [name for name, known in zip(names, listed.tolist(), strict=True) if not known]
