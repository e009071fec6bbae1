"""A profile in terms of rows, in NumPy."""

from typing import NamedTuple

import numpy as np

from palate.state.profiles import ENTRY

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


class Viewed(NamedTuple):
    liked: np.ndarray  # latest first
    weights: np.ndarray
    times: np.ndarray
    disliked: np.ndarray
    engaged: np.ndarray
    blocked: np.ndarray


def view(find, action_weights, history, seen=b"", seen_since=0, excluded=b""):
    entries = np.frombuffer(history, ENTRY)[::-1]
    rows, weights = find(entries["item"]), action_weights.of(entries["action"])
    counted = np.flatnonzero((rows >= 0) & (weights != 0))
    latest = counted[np.sort(np.unique(rows[counted], return_index=True)[1])]
    liked = latest[weights[latest] > 0][:MAX_LIKED]
    disliked = latest[weights[latest] < 0][:MAX_DISLIKED]
    shown = np.frombuffer(seen, ENTRY)
    others = find(
        np.append(shown["item"][shown["time"] > seen_since], np.frombuffer(excluded, "i8"))
    )
    blocked = np.append(rows[latest], others[others >= 0])
    times = entries["time"][liked]
    return Viewed(rows[liked], weights[liked], times, rows[disliked], rows[latest], blocked)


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
