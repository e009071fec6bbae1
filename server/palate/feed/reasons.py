"""Why each item is on a page, for the viewer: only what bore on it, and no other person."""

import numpy as np

from palate._ext.causes import MODELS
from palate._ext.pages import encode_reason
from palate.config import SOURCES
from palate.feed.ranking import Page, Ranking
from palate.feed.wording import Wording
from palate.records import SECOND
from palate.state.counters import HALF_LIVES
from palate.v1 import feed_pb2 as api

# In log-odds: by so much more than any other like must the one that is named have raised an item.
MARGIN = 0.05
_LIKES_READ = 10
_WEEK = HALF_LIVES.tolist().index(7)
_GRAPH, _ASPECTS = (MODELS.index(name) + 1 for name in ("graph", "aspects"))
# The ranker had no say in these, or the source says it better.
_FIXED = {
    "pinned": api.REASON_KIND_PINNED,
    "explore": api.REASON_KIND_DISCOVERY,
    "bandit": api.REASON_KIND_TRENDING,
    "different": api.REASON_KIND_DIFFERENT,
    "following": api.REASON_KIND_FOLLOWING,
    "again": api.REASON_KIND_AGAIN,
    "search": api.REASON_KIND_SEARCH,
}
# One item alone proposes these. Co-visits add up over many, so none of those is the reason.
_ANCHORED = {
    "short_term": api.REASON_KIND_SIMILAR,
    "long_term": api.REASON_KIND_LASTING,
}
_PLAIN = {
    "catalogue": api.REASON_KIND_CATALOGUE,
    "fresh": api.REASON_KIND_NEW,
    "group": api.REASON_KIND_POPULAR,  # and never among whom
    "trending": api.REASON_KIND_TRENDING,
}
_KINDS = [(_FIXED | _ANCHORED | _PLAIN).get(name, api.REASON_KIND_TASTES) for name in SOURCES]
_RANKED = [name not in _FIXED for name in SOURCES]
_NAMING = frozenset((api.REASON_KIND_ALSO_LIKED, *_ANCHORED.values()))
_KINDS_OF_SIMILAR = [
    api.REASON_KIND_ALSO_LIKED if name == "covisitation" else kind
    for name, kind in zip(SOURCES, _KINDS, strict=True)
]
_CROWDED = frozenset((api.REASON_KIND_TRENDING, api.REASON_KIND_POPULAR))
_GRAPH_SOURCE = SOURCES.index("graph")


def reasons(ranking: Ranking, page: Page, now: int, wording: Wording) -> list[bytes]:
    """Each item's encoded `reason` field. Call it right after the page is ranked."""
    likes, models = ranking.causes.find(page.packed_rows, page.candidates, now, MARGIN)
    rows, second, names = (
        memoryview(page.packed_rows).cast("i"),
        now // SECOND,
        ranking.viewer.names,
    )
    known: dict[tuple[int, int], bytes] = {}
    kinds = _KINDS if page.candidates else _KINDS_OF_SIMILAR
    fields, engagements = [], ranking.engagements
    personal = api.REASON_KIND_TASTES if ranking.viewer.liked_count else api.REASON_KIND_CATALOGUE
    for row, source, anchor, like in zip(
        rows, page.sources, memoryview(page.anchors).cast("i"), memoryview(likes).cast("i"),
        strict=True,
    ):  # fmt: skip
        kind = kinds[source]
        if like >= 0 and like != row and _RANKED[source] and names(like, second):
            kind, anchor = api.REASON_KIND_LIKED, like
        elif kind not in _NAMING:
            anchor = -1
            if kind in _CROWDED and not engagements[row]:
                kind = api.REASON_KIND_CATALOGUE
            elif kind == api.REASON_KIND_TRENDING and not _is_lively(ranking, row):
                kind = api.REASON_KIND_POPULAR
        elif anchor < 0 or not names(anchor, second):
            kind, anchor = personal, -1
        if (field := known.get((kind, anchor))) is None:
            field = encode_reason(ranking.tables, kind, anchor, wording.around_item[kind])
            known[kind, anchor] = field
        fields.append(field)
    if ranking.bundle.aspects and _ASPECTS in models:
        _name_features(ranking, page, models, wording, fields)
    if ranking.bundle.graph and (_GRAPH in models or _GRAPH_SOURCE in page.sources):
        _name_paths(ranking, page, models, second, wording, fields)
    return fields


def _is_lively(ranking: Ranking, row: int) -> bool:
    """Whether its engagements, as they have decayed, are worth one click of a week ago."""
    columns = ranking.columns
    return columns.items["trend"].item(row, _WEEK) >= columns.totals["last_day"].item() / 7 - 1


def _raised_by(model: int, page: Page, models: bytearray) -> list[int]:
    return [
        slot for slot, found in enumerate(models) if found == model and _RANKED[page.sources[slot]]
    ]


def _name_features(
    ranking: Ranking, page: Page, models: bytearray, wording: Wording, fields: list[bytes]
) -> None:
    assert ranking.bundle.aspects
    slots = _raised_by(_ASPECTS, page, models)
    found = ranking.bundle.aspects.features(ranking.profile.learned, page.rows[slots])
    for slot, features in zip(slots, found, strict=True):
        if features:
            text = wording.say("aspects", features=wording.listed(features))
            reason = api.Reason(kind=api.REASON_KIND_ASPECTS, text=text, features=features)
            fields[slot] = api.FeedItem(reason=reason).SerializeToString()


def _name_paths(
    ranking: Ranking, page: Page, models: bytearray, second: int, wording: Wording,
    fields: list[bytes],
) -> None:  # fmt: skip
    assert ranking.bundle.graph
    proposed = [slot for slot, source in enumerate(page.sources) if source == _GRAPH_SOURCE]
    slots, viewer = [*proposed, *_raised_by(_GRAPH, page, models)], ranking.viewer
    liked = [row for row in viewer.latest(_LIKES_READ) if viewer.names(row, second)]
    paths = ranking.bundle.graph.paths.between(liked, page.rows[slots].tolist())
    for slot, path in zip(slots, paths, strict=True):
        if path:
            start = np.array([path.start], np.int32)
            (item_id,), (title,) = ranking.tables.labels(start), ranking.tables.labels(start, True)
            text = wording.say("path", item=title or item_id, link=path.link)
            reason = api.Reason(
                kind=api.REASON_KIND_PATH, text=text, item_id=item_id, path=path.steps
            )
            fields[slot] = api.FeedItem(reason=reason).SerializeToString()
