"""Search and thumbs as signals of their own: the items that each term or thumb leads to."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from palate._ext.covisitation import count_links
from palate._ext.tables import SEARCHED, THUMB_DOWN, THUMB_UP, Tables, cue_table
from palate.bundle.bundle import Bundle
from palate.records import Item, Keys, Mask, Rows, Table, keys_of
from palate.state.searches import word_keys
from palate.training.collaborative import DAMPING
from palate.training.corpus import Corpus
from palate.training.histories import Likes

_THUMB_LINKS = 40
_SEARCH_LINKS = 100
_ITEMS_READ = 100_000  # the most popular, for the words of their titles and categories


class _Runs(NamedTuple):
    keys: Keys
    lengths: Keys
    links: Table


class Cues:
    def __init__(self, corpus: Corpus) -> None:
        histories, weights, columns = corpus.histories, corpus.weights, corpus.columns
        self._item_keys, self._histories = columns.items["key"][: columns.count], histories
        entries, self._tables = histories.entries, corpus.catalogue.tables
        self._rows = corpus.entry_rows
        pairs = histories.users.astype(np.int64) << 32 | self._rows
        liked, plain = weights.liked(entries, pairs), weights.unscaled(entries["action"])
        self._praised = liked & (plain > 1)
        self._disliked = weights.disliked(entries, pairs) & (plain < 0)
        self._pairs, self._named = pairs, _named_items(self._tables, corpus.items)

    def fit(self, bundle: Bundle, likes: Likes) -> None:
        """From these likes only, so that those held out do not leak in through a thumb."""
        known = np.sort(likes.users.astype(np.int64) << 32 | likes.rows)
        praised = self._praised.copy()
        praised[praised] = _are_in(self._pairs[praised], known)
        parts = (
            self._searches(known),
            self._thumbs(praised, THUMB_UP),
            self._thumbs(self._disliked, THUMB_DOWN),
        )
        keys, lengths, bundle.cue_links = map(np.concatenate, zip(*parts, strict=True))
        starts, kept = np.cumsum(lengths) - lengths, lengths > 0
        bundle.cues = cue_table(keys[kept], starts[kept], lengths[kept])

    def _thumbs(self, given: Mask, kind: int) -> _Runs:
        users, rows = self._histories.users[given], self._rows[given]
        starts, links = count_links(users, rows, len(self._item_keys), _THUMB_LINKS, DAMPING)
        return _Runs(self._item_keys + kind, np.diff(starts), links)

    def _searches(self, known: Keys) -> _Runs:
        """Terms lead to what was watched after them, and at first to the items that they name."""
        searches, count = self._histories.searches, len(self._item_keys)
        users = self._histories.numbers(searches["user"])
        rows = self._tables.find(searches["key"])
        pairs = users.astype(np.int64) << 32 | rows
        kept = (users >= 0) & ((rows < 0) | _are_in(pairs, known))
        # Each word and item that it names make a visit of their own.
        words, named = self._named
        visits = np.repeat(-1 - np.arange(len(words), dtype=np.int32), 2)
        users = np.append(users[kept], visits)
        keys = np.append(searches["key"][kept], np.repeat(words, 2))
        rows = np.append(rows[kept], np.column_stack([np.full_like(named, -1), named]))
        terms, numbers = np.unique(keys[rows < 0], return_inverse=True)
        rows[rows < 0] = count + numbers
        starts, links = count_links(users, rows, count + len(terms), _SEARCH_LINKS, DAMPING, count)
        return _Runs(np.append(self._item_keys, terms) + SEARCHED, np.diff(starts), links)


def _are_in(pairs: Keys, ordered: Keys) -> Mask:
    return np.searchsorted(ordered, pairs, "right") > np.searchsorted(ordered, pairs)


def _named_items(tables: Tables, items: list[Item]) -> tuple[Keys, Rows]:
    """Pairs of a word and one of the most popular items with it in a category or the title."""
    rows = tables.find(keys_of(item.item_id for item in items))
    found: dict[int, list[int]] = defaultdict(list)
    for place in np.argsort(rows)[:_ITEMS_READ].tolist():
        item = items[place]
        for word in islice(dict.fromkeys(word_keys(" ".join((*item.categories, item.title)))), 24):
            if len(found[word]) < _SEARCH_LINKS:
                found[word].append(int(rows[place]))
    words = np.repeat(np.fromiter(found, np.int64), [len(named) for named in found.values()])
    return words, np.fromiter((row for named in found.values() for row in named), np.int32)
