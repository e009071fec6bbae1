"""The candidate merge, in NumPy."""

import numpy as np

from palate._ext.tables import STRENGTHS
from palate.config import SOURCES
from tests.reference.viewer import cue_merits, recent_links


def covisited(bundle, viewed):
    links, places = recent_links(bundle, viewed.liked)
    return _by_sum(links["row"], viewed.emphasis[places] * STRENGTHS[links["merit"]])


def cued(cues):
    return _by_sum(*cue_merits(cues))


def _by_sum(linked, amounts):
    rows, firsts, inverse = np.unique(linked, return_index=True, return_inverse=True)
    merits = np.zeros(len(rows), np.float32)
    np.add.at(merits, inverse, amounts)
    return rows[np.lexsort((firsts, -merits))]


def followed(columns, viewed):
    if not len(viewed.followed):
        return viewed.liked[:0]
    rows = np.flatnonzero(np.isin(columns.items["author"][: columns.count], viewed.followed))
    return rows[np.argsort(-columns.listings["created"][rows], kind="stable")]


def merge(columns, viewed, proposals, quotas, limit, least, now, held=(), matching=None):
    """`proposals` has each source's rows, best first. Returns rows and their sources."""
    taken, added = np.append(viewed.blocked, held).astype(np.int32), []
    count = 0

    def add(name, rows, room):
        nonlocal taken, count
        if room <= 0 or not len(rows := rows[rows >= 0]):
            return
        if name in ("short_term", "long_term"):
            rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        allowed = (columns.until[rows] > now // 1_000_000) & ~np.isin(rows, taken, kind="sort")
        if matching is not None:
            allowed &= matching[rows]
        if len(viewed.banned):
            allowed &= ~np.isin(columns.items["author"][rows], viewed.banned)
        added.append((rows[allowed][:room], SOURCES.index(name)))
        taken, count = np.append(taken, added[-1][0]), count + len(added[-1][0])

    for name, rows in proposals.items():
        quota = getattr(quotas, name)
        quota = {"trending": quota and limit, "covisitation": quota - count}.get(name, quota)
        add(name, rows, min(quota, limit - count))
    if least and count < (end := max(least + 1, quotas.trending and limit)):
        add("catalogue", np.arange(columns.count), end - count)
    taken = np.concatenate([viewed.blocked, *(rows for rows, _ in added)])
    add("catalogue", np.array(held, np.int32)[::-1], least - count)
    sources = np.repeat([source for _, source in added], [len(rows) for rows, _ in added])
    return taken[len(viewed.blocked) :].astype(np.int32), sources.astype(np.uint8)
