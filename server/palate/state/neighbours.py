"""An item's nearest items: from the bundle's FAISS index, and from what changed since."""

from typing import Any

import numpy as np

from palate._ext.neighbours import nearest, offer_neighbours
from palate._ext.tables import NEIGHBOURS, Tables
from palate.records import Floats, Rows
from palate.state.columns import MOVED, Columns


def search(columns: Columns, tables: Tables, index: Any, rows: Rows, k: int) -> list[Rows]:
    """For each row, up to k others, nearest first."""
    return [near[near >= 0] for near in _search_all(columns, tables, index, rows, k)]


def nearest_among(tables: Tables, row: int, among: Rows, k: int) -> tuple[Rows, Floats]:
    """Up to k of some rows, nearest first, and their cosines."""
    query = np.array([row], np.int32)
    found, cosines = nearest(tables, query, np.zeros((1, 0), np.int32), among, k)
    return found[found >= 0], cosines[found >= 0]


def _search_all(columns: Columns, tables: Tables, index: Any, rows: Rows, k: int) -> Rows:
    found = search_index(columns, index, rows, k)
    moved = columns.moved[: columns.total("moved")]
    if not len(moved):
        return found
    void = (found < 0) | (columns.listings["flags"][found] & MOVED != 0)
    return nearest(tables, rows, np.where(void, rows[:, None], found), moved, k)[0]


def search_index(columns: Columns, index: Any, rows: Rows, k: int) -> Rows:
    """A row of k for each row, with -1 at its end where FAISS found too few."""
    if index is None:
        return np.full((len(rows), k), -1, np.int32)
    queries = columns.items["content"][rows] * columns.items["content_scale"][rows, None]
    found = index.search(queries, k + 1)[1].astype(np.int32)
    itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :k], axis=1)


def uncached(columns: Columns, rows: Rows) -> Rows:
    return rows[(columns.neighbours[rows, 0] == 0) & (columns.items["content_scale"][rows] > 0)]


def cache(columns: Columns, rows: Rows, found: Rows) -> None:
    """A short list is padded with its own row, which nobody who engaged with it is shown."""
    columns.neighbours[rows] = np.where(found < 0, rows[:, None], found) + 1


def search_and_cache(columns: Columns, tables: Tables, index: Any, rows: Rows) -> None:
    cache(columns, rows, _search_all(columns, tables, index, rows, NEIGHBOURS))


def link_moved(columns: Columns, tables: Tables, index: Any, rows: Rows) -> None:
    """Make rows with new vectors findable, also through their neighbours' cached lists."""
    first = columns.total("moved")
    new = rows[columns.listings["flags"][rows] & MOVED == 0]
    columns.moved[first : first + len(new)] = new
    columns.totals["moved"] += len(new)
    columns.listings["flags"][new] |= MOVED
    has_vector = columns.items["content_scale"][rows] > 0
    columns.neighbours[rows[~has_vector]], rows = 0, rows[has_vector]
    search_and_cache(columns, tables, index, rows)
    offer_neighbours(tables, rows)
