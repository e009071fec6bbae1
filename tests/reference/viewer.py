"""A profile in terms of rows, in NumPy."""

from typing import NamedTuple

import numpy as np

from palate._ext.tables import SEARCH, SEARCHED, STRENGTHS, THUMB_DOWN, THUMB_UP
from palate.records import DAY
from palate.state.profiles import ENTRY
from palate.state.relations import LINKED

SHORT_TERM, RECENT, MAX_LIKED, MAX_DISLIKED = 5, 30, 256, 20
RECENCY = (1 / (1 + 0.4 * np.arange(MAX_LIKED))).astype(np.float32)
LINK_LIMITS = np.array([200] * 2 + [128] * 3 + [48] * (RECENT - 5))


class Finder:
    def __init__(self, columns):
        keys = columns.items["key"][: columns.count]
        self._order = np.argsort(keys).astype(np.int32)
        self._keys = keys[self._order]

    def __call__(self, keys):
        places = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[places] == keys, self._order[places], -1)


class CueFinder:
    def __init__(self, bundle):
        self._slots = np.sort(bundle.cues[bundle.cues["row_after"] != 0], order="key")
        self._keys, self._links = self._slots["key"].copy(), bundle.cue_links

    def __call__(self, keys, kind):
        """Each key's links, which are empty if it has none."""
        if not len(self._keys):
            return [self._links] * len(keys)
        slots = self._slots[np.searchsorted(self._keys[:-1], keys + kind)]
        runs = (slots["row_after"] * (slots["key"] == keys + kind)).tolist()
        return [self._links[run >> 8 : (run >> 8) + (run & 255)] for run in runs]


class Viewed(NamedTuple):
    liked: np.ndarray  # latest first
    weights: np.ndarray
    repeats: np.ndarray
    times: np.ndarray
    disliked: np.ndarray
    engaged: np.ndarray
    blocked: np.ndarray
    followed: np.ndarray
    banned: np.ndarray
    cues: dict  # by kind, a list of (weight, links)

    @property
    def emphasis(self):
        return RECENCY[: len(self.liked)] * self.weights


def view(
    find, action_weights, profile, seen_since=0, engaged_since=-(2**62), excluded=b"", cues=None
):
    entries = np.frombuffer(profile.history, ENTRY)[::-1]
    rows, weights = find(entries["item"]), action_weights.of(entries["action"], entries["value"])
    weights[rows < 0] = 0
    is_disliked = action_weights.disliked(entries[::-1], entries["item"][::-1])[::-1]
    counted = np.flatnonzero(weights != 0)
    latest = counted[np.sort(np.unique(rows[counted], return_index=True)[1])]
    likes = np.flatnonzero((weights > 0) & ~is_disliked)
    _, firsts, items = np.unique(rows[likes], return_index=True, return_inverse=True)
    strongest = np.zeros(len(firsts), np.float32)
    np.maximum.at(strongest, items, weights[likes])
    order = np.argsort(firsts)[:MAX_LIKED]
    liked, times = rows[likes[firsts[order]]], entries["time"][likes[firsts[order]]]
    blocked = latest[is_disliked[latest] | (entries["time"][latest] > engaged_since)]
    shown = np.frombuffer(profile.seen, ENTRY)
    shown = shown[shown["time"] > seen_since]
    shown_rows = find(shown["item"])
    led_to_like = (shown_rows[:, None] == liked) & (shown["time"][:, None] <= times + 1800 * 10**6)
    others = np.append(shown_rows[~led_to_like.any(axis=1)], find(np.frombuffer(excluded, "i8")))
    relations = np.frombuffer(profile.relations, LINKED)
    praises = (weights > 0) & (action_weights.unscaled(entries["action"]) > 1) & ~is_disliked
    praised, heeded = latest[np.isin(rows[latest], rows[praises])], {}
    for kind, places in (THUMB_UP, praised), (THUMB_DOWN, latest[is_disliked[latest]]):
        found = zip(RECENCY, cues(entries["item"][places[:4]], kind) if cues else (), strict=False)
        heeded[kind] = [(weight, links) for weight, links in found if len(links)]
    heeded[SEARCHED] = _searched(find, cues, profile.searches, liked, times) if cues else []
    return Viewed(
        liked,
        strongest[order],
        np.bincount(items)[order],
        times,
        rows[latest[is_disliked[latest]]][:MAX_DISLIKED],
        rows[latest],
        np.append(rows[blocked], others[others >= 0]),
        relations["other"][relations["flags"] <= 3] & ~15,
        relations["other"][relations["flags"] > 3] & ~15,
        heeded,
    )


def _searched(find, cues, packed, liked, times):
    if not packed:
        return []
    searches = np.frombuffer(packed, SEARCH)[::-1]
    keys = searches["key"][searches["time"] >= max(searches["time"][0], *times[:1], 0) - 14 * DAY]
    keys = keys[(find(keys) < 0) | np.isin(find(keys), liked)]
    found = [links for links in cues(keys, SEARCHED) if len(links)][:12]
    return [(RECENCY[place // 3], links) for place, links in enumerate(found)]


def cue_merits(cues):
    """The rows that some cues lead to, end to end, and what each link adds."""
    rows = np.concatenate([np.zeros(0, np.int32), *(links["row"] for _, links in cues)])
    parts = (weight * STRENGTHS[links["merit"]] for weight, links in cues)
    return rows, np.concatenate([np.zeros(0, np.float32), *parts])


def recent_links(bundle, liked):
    """The co-visits of the recent items, end to end, and the place of the item behind each."""
    recent = liked[:RECENT]
    places = np.flatnonzero(recent < len(bundle.link_starts) - 1)
    starts = bundle.link_starts[recent[places]]
    lengths = np.minimum(bundle.link_starts[recent[places] + 1] - starts, LINK_LIMITS[places])
    spread = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    # As whole words: NumPy gathers records one field at a time.
    links = bundle.links.view(np.uint64)[spread].view(bundle.links.dtype)
    return links, np.repeat(places, lengths)


def records(columns, rows):
    words = columns.items.view(np.uint64).reshape(len(columns.items), -1)
    return words[rows].view(columns.items.dtype)[:, 0]


def unit_vectors(items, space):
    scale = items["content_scale" if space == "content" else "factor_scale"]
    return items[space] * scale[:, None]


def rounded(vectors):
    """Directions as the kernels keep them: rounded to bytes, and NaN where there is none."""
    with np.errstate(all="ignore"):
        values = np.floor(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True)) + 0.5)
        return values / np.linalg.norm(values, axis=-1, keepdims=True)
