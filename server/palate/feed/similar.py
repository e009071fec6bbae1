"""The items nearest to one item."""

import numpy as np

from palate._ext.tables import STRENGTHS
from palate.config import SOURCES
from palate.feed.ranking import Page, Ranking
from palate.records import Floats, Rows
from palate.state import neighbours
from palate.state.catalogue import showable

_MOST_SEARCHED = 16_384


def similar_items(ranking: Ranking, row: int, size: int, now: int) -> Page:
    """By content vector. For an item that has none, by co-visits, and then by categories."""
    if ranking.columns.items["content_scale"][row]:
        source, (rows, scores) = "short_term", _by_content(ranking, row, size, now)
    else:
        source, (rows, scores) = "covisitation", _by_covisits(ranking, row, size, now)
        if not len(rows):
            source, (rows, scores) = "catalogue", _by_categories(ranking, row, size, now)
    return Page(
        rows.tobytes(),
        ranking.columns.items["key"][rows].tobytes(),
        scores.tobytes(),
        bytes([SOURCES.index(source)]) * len(rows),
        np.int32(row).tobytes() * len(rows),
        np.float32(1).tobytes() * len(rows),
    )


def _by_content(ranking: Ranking, row: int, size: int, now: int) -> tuple[Rows, Floats]:
    columns, tables = ranking.columns, ranking.tables
    cached = np.unique(columns.neighbours[row]) - 1
    rows = showable(columns, cached[(cached >= 0) & (cached != row)], now)
    asked, query = 2 * size, np.array([row], np.int32)
    while len(rows) < size:
        found = neighbours.search(columns, tables, ranking.bundle.index, query, asked)[0]
        rows = showable(columns, found, now)
        if len(rows) < size and (len(found) < asked or asked >= _MOST_SEARCHED):
            rows = showable(columns, np.arange(columns.count, dtype=np.int32), now)
            break
        asked *= 4
    return neighbours.nearest_among(tables, row, rows, size)


def _by_covisits(ranking: Ranking, row: int, size: int, now: int) -> tuple[Rows, Floats]:
    starts = ranking.bundle.link_starts[row : row + 2]
    links = (
        ranking.bundle.links[starts[0] : starts[1]]
        if len(starts) == 2
        else ranking.bundle.links[:0]
    )
    links = links[np.isin(links["row"], showable(ranking.columns, links["row"], now))][:size]
    return np.ascontiguousarray(links["row"]), STRENGTHS[links["merit"]]


def _by_categories(ranking: Ranking, row: int, size: int, now: int) -> tuple[Rows, Floats]:
    columns = ranking.columns
    bits = columns.items["categories"][: columns.count]
    rows = showable(columns, np.flatnonzero(bits & bits[row]).astype(np.int32), now)
    rows = rows[rows != row]
    overlap = np.bitwise_count(bits[rows] & bits[row]) / np.bitwise_count(bits[rows] | bits[row])
    best = np.argsort(-overlap, kind="stable")[:size]
    return rows[best], overlap[best].astype(np.float32)
