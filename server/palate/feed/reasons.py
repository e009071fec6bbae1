"""Says why a source proposed an item."""

import numpy as np

from palate.config import SOURCES
from palate.feed.ranking import Page, Ranking
from palate.records import Rows
from palate.state.catalogue import showable

_TEXTS = {
    "catalogue": "More from the catalogue",
    "pinned": "Pinned",
    "explore": "Something to discover",
    "bandit": "Popular right now",
    "different": "Something completely different",
    "search": "Related to your searches",
    "thumbs": "People who gave {} a thumbs up gave this one too",
    "sequence": "A likely next step after your recent activity",
    "graph": "Connected to things that you liked",
    "following": "From an author you follow",
    "again": "You liked this before",
    "matching": "Close to your tastes",
    "covisitation": "People who liked {} also liked this",
    "short_term": "Similar to {}",
    "long_term": "In line with a lasting interest in things like {}",
    "als": "Liked by people with similar tastes",
    "fresh": "New",
    "group": "Popular",
    "trending": "Trending",
}


def nameable(ranking: Ranking, rows: Rows, now: int) -> Rows:
    """An item that was taken down, or whose author is blocked, is not named."""
    rows = showable(ranking.columns, rows, now)
    return rows[np.array([ranking.viewer.allows(row) for row in rows.tolist()], bool)]


def reasons(ranking: Ranking, page: Page, now: int) -> list[str]:
    anchors = np.frombuffer(page.anchors, np.int32)
    named = nameable(ranking, anchors[anchors >= 0], now)
    labels = zip(ranking.tables.labels(named, True), ranking.tables.labels(named), strict=True)
    names = dict(zip(named.tolist(), (f"“{title or name}”" for title, name in labels), strict=True))
    return [
        _TEXTS[SOURCES[source]].format(names.get(anchor, "an earlier item"))
        for source, anchor in zip(page.sources, anchors.tolist(), strict=True)
    ]
