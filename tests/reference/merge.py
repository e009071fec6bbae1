"""The candidate merge, in NumPy."""

import numpy as np

from palate._ext.tables import STRENGTHS
from palate.config import SOURCES
from tests.reference.viewer import RECENCY, recent_links


def covisited(bundle, viewed):
    links, places = recent_links(bundle, viewed.liked)
    rows, firsts, inverse = np.unique(links["row"], return_index=True, return_inverse=True)
    merits = np.zeros(len(rows), np.float32)
    np.add.at(merits, inverse, RECENCY[places] * STRENGTHS[links["merit"]])
    return rows[np.lexsort((firsts, -merits))]


def thompson(columns, rng):
    arms = columns.fresh[columns.fresh["row"] >= 0]
    return arms["row"][np.argsort(-rng.beta(arms["alpha"], arms["beta"]))]


def merge(columns, viewed, proposals, quotas, limit, least, now):
    """`proposals` has each source's rows, best first. Returns rows and their sources."""
    taken, added = viewed.blocked, {}
    for name in (*SOURCES[1:], "catalogue"):
        count = len(taken) - len(viewed.blocked)
        if name == "catalogue":
            room = least - count
            rows = np.arange(columns.count if room > 0 else 0)
        else:
            quota, rows = getattr(quotas, name), proposals[name]
            room = min(limit if name == "trending" and quota else quota, limit - count)
        rows = rows[rows >= 0]
        if name in ("short_term", "long_term"):
            rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
        rows = rows[(columns.until[rows] > now // 1_000_000) & ~np.isin(rows, taken, kind="sort")]
        added[SOURCES.index(name)] = rows[: max(room, 0)]
        taken = np.append(taken, rows[: max(room, 0)])
    sources = np.repeat(list(added), [len(rows) for rows in added.values()]).astype(np.uint8)
    return taken[len(viewed.blocked) :].astype(np.int32), sources
