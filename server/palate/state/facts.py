"""What filters can ask about an item, as (name, value) pairs of integers that sort."""

import struct
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from palate._ext.tables import FACT
from palate.bundle.schema import number_in
from palate.records import Item, Table, code_of, key_of
from palate.state.columns import Columns

VOID, CATEGORY, AUTHOR, CREATED = range(4)
UNDATED = -(2**62)


@lru_cache(maxsize=4096)
def text_name(attribute: str) -> int:
    return code_of(attribute) | 1 << 31


def number_name(attribute: str) -> int:
    return text_name(attribute) ^ 3 << 30 | 1 << 29


def ordered(number: float) -> int:
    """An integer that sorts as the number does."""
    (bits,) = struct.unpack("q", struct.pack("d", number + 0.0))
    return bits if bits >= 0 else bits ^ (2**63 - 1)


_key = lru_cache(maxsize=1 << 16)(key_of)


@lru_cache(maxsize=1 << 16)
def _attribute_facts(name: str, value: str) -> tuple[int, ...]:
    text, number = (text_name(name), key_of(value)), number_in(value)
    return (*text, number_name(name), ordered(number)) if number == number else text


def facts_of(described: Iterable[tuple[int, Item, int]]) -> Table:
    """For each (row, item, time of creation): a fact that voids the earlier ones, then its own."""
    pairs: list[int] = []
    rows, ends = [], []
    for row, item, created in described:
        pairs += (VOID, 0)
        for category in item.categories:
            pairs += (CATEGORY, _key(category))
        if item.author_id:
            pairs += (AUTHOR, _key(item.author_id))
        if created != UNDATED:
            pairs += (CREATED, created)
        for name, value in item.attributes.items():
            pairs += _attribute_facts(name, value)
        rows.append(row)
        ends.append(len(pairs) // 2)
    facts = np.empty(len(pairs) // 2, FACT)
    facts["name"], facts["value"] = np.array(pairs, np.int64).reshape(-1, 2).T
    facts["row"] = np.repeat(rows, np.diff(ends, prepend=0))
    return facts


def order_facts(columns: Columns) -> None:
    """Drop the void facts and sort the rest, so that a condition is a binary search."""
    facts = columns.facts[: columns.total("facts")]
    voids = np.flatnonzero(facts["name"] == VOID)
    last_void = np.full(columns.count, -1)
    last_void[facts["row"][voids]] = voids
    kept = np.flatnonzero(np.arange(len(facts)) > last_void[facts["row"]])
    kept = kept[np.lexsort((facts["value"][kept], facts["name"][kept]))]
    words = facts.view(np.int64).reshape(-1, 2)
    words[: len(kept)] = words[kept]
    columns.totals["facts"] = columns.totals["ordered_facts"] = len(kept)
