"""A home page: for you, because you watched, trending, favourite categories, and a change."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs

from palate._ext.viewer import SHORT_TERM_LENGTH
from palate.config import only_sources
from palate.feed.plan import Plan
from palate.feed.ranking import Ask, Page, Ranking
from palate.filtering import Condition, Filter, both
from palate.records import SECOND
from palate.state.catalogue import categories_of

Kind = Literal["for_you", "because_you_watched", "trending", "category", "different"]
_TASTES_READ = 20
_TRIES_PER_ROW = 3


class Row(NamedTuple):
    kind: Kind
    name: str  # of the subject, for a heading
    subject: str
    ask: Ask


def home_rows(ranking: Ranking, ask: Ask, count: int) -> Iterator[tuple[Row, Page]]:
    """For the user that the ranking has loaded. A row that would be empty gives way to the next.

    Each comes while the ranking still holds its candidates, which its reasons need.
    """
    filled = 0
    for number, row in zip(range(_TRIES_PER_ROW * count), _wanted(ranking, ask), strict=False):
        # Only the uniform row is worth a sample's room.
        logged = ask.logged and row.kind == "different"
        row = row._replace(
            ask=structs.replace(row.ask, seed=ask.seed ^ number << 32, logged=logged)
        )
        page = ranking.page(row.ask)
        if page.keys:
            ranking.viewer.block(page.keys)
            filled += 1
            yield row, page
        if filled == count:
            return


def _wanted(ranking: Ranking, ask: Ask) -> Iterator[Row]:
    related, trending, of_category, different = _plans(ask.plan, ask.size)
    because = _because_rows(ranking, structs.replace(ask, plan=related))
    categories = _category_rows(ranking, structs.replace(ask, plan=of_category))
    yield Row("for_you", "", "", ask)
    if ask.plan.feed.authors == "followed":  # its one source knows no likeness and no trends
        yield from categories
        return
    if first := next(because, None):
        yield first
    yield Row("trending", "", "", structs.replace(ask, plan=trending))
    yield from islice(categories, 1)
    yield Row("different", "", "", structs.replace(ask, plan=different))
    for rows in zip_longest(categories, because, categories):
        yield from filter(None, rows)


def _because_rows(ranking: Ranking, ask: Ask) -> Iterator[Row]:
    for place, row in enumerate(ranking.viewer.latest(SHORT_TERM_LENGTH)):
        if ranking.viewer.names(row, ask.now // SECOND):
            rows = np.array([row], np.int32)
            item_id, title = ranking.tables.labels(rows)[0], ranking.tables.labels(rows, True)[0]
            name = title or item_id
            yield Row("because_you_watched", name, item_id, structs.replace(ask, focus=place))


def _category_rows(ranking: Ranking, ask: Ask) -> Iterator[Row]:
    """The user's most liked categories, and after them, or for a stranger, the trending ones."""
    columns, used = ranking.columns, set()
    trending = columns.trending[:_TASTES_READ]
    for rows in ranking.viewer.latest(_TASTES_READ), trending[trending >= 0].tolist():
        counts = Counter(categories_of(columns, rows))
        for name, _ in counts.most_common():
            if name not in used:
                used.add(name)
                tree = both(ask.filter, Filter(category=Condition(equals=name)))
                yield Row("category", name, name, structs.replace(ask, filter=tree))


@lru_cache(maxsize=256)
def _plans(plan: Plan, size: int) -> tuple[Plan, Plan, Plan, Plan]:
    """A narrow row needs fewer candidates than the whole feed does."""
    feed = structs.replace(
        plan.feed,
        pinned=(),
        fill=False,
        draw="ranked",
        explore_every=0,
        newcomer_every=0,
        search_every=0,
    )
    wide = min(max(12 * size, 120), feed.candidates)
    related = only_sources(covisitation=wide // 2, short_term=wide // 2)
    popular = only_sources(trending=size)
    # The usual sources know a favourite category well, so its matches need no scan.
    usual = structs.replace(feed.sources, matching=0)
    return (
        Plan(structs.replace(feed, candidates=wide, sources=related)),
        Plan(structs.replace(feed, candidates=3 * size, sources=popular, draw="trending")),
        Plan(structs.replace(feed, candidates=wide, sources=usual, category_spacing=0, fill=True)),
        Plan(structs.replace(feed, draw="different")),
    )
