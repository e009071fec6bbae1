"""A user's searches: the terms of their queries, and the items that those led to."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from palate._ext.tables import SEARCH
from palate.records import NO_ITEM, Events, key_of
from palate.state.profiles import IMPRESSION_CODE

MAX_SEARCHES = 48
_WORD = re.compile(r"\w+")
_STEM = 5  # so that "documentaries" finds "Documentary", in any language that inflects at the end
_WORDS_READ = 4


def word_keys(text: str) -> list[int]:
    return [_term_key(word[:_STEM]) for word in _words(text)]


@lru_cache(maxsize=1 << 16)
def query_keys(query: str) -> tuple[int, ...]:
    """Its longest words, and the whole of it if it has several."""
    words = _words(query)
    longest = sorted(words, key=len, reverse=True)[:_WORDS_READ]
    whole = [_term_key(" ".join(words))] if len(words) > 1 else []
    return (*word_keys(" ".join(longest)), *whole)


def searches_in(events: Events) -> Iterator[tuple[int, int, int]]:
    """(user, key, time), for each term and then for the item."""
    places = np.flatnonzero(events.table["searched"])
    table = events.table[places]
    items = np.where(table["action"] == IMPRESSION_CODE, NO_ITEM, table["item"])
    columns = places, table["user"], items, table["time"]
    for place, user, item, time in zip(*(column.tolist() for column in columns), strict=True):
        for key in (*query_keys(events.queries[place]), item):
            if key != NO_ITEM:
                yield user, key, time


def with_searches(packed: bytes, more: bytes) -> bytes:
    """The latest time of each key, oldest first. Repeats and order change nothing."""
    entries = np.sort(np.frombuffer(packed + more, SEARCH), order=("time", "key"))[::-1]
    latest = np.sort(np.unique(entries["key"], return_index=True)[1])[:MAX_SEARCHES]
    return entries[latest[::-1]].tobytes()


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=1 << 16)
def _term_key(term: str) -> int:
    return key_of(f"\0{term}")
