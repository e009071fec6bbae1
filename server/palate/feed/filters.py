"""Turns a filter into one bit for each row, and keeps the answers that are still good."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from palate._ext.matches import Marker, Pool
from palate._ext.tables import Tables
from palate.errors import InputError
from palate.filtering import Filter
from palate.ingest.rules import quoted
from palate.records import HOUR, SECOND, keys_of
from palate.state import facts
from palate.state.columns import Columns

Bits = NDArray[np.uint64]
Kept = TypeVar("Kept")
_CACHE_BYTES = 64 << 20
_POOL_BYTES = 1 << 20
_POOL_LIFE = 2 * SECOND


class Match:
    """A filter's rows as of a number of facts and, if it asks about age, as of a second."""

    def __init__(self, tables: Tables, timed: bool) -> None:
        self._tables, self.timed = tables, timed
        self.bits: Bits
        self.unknown: set[Filter] = set()
        self.as_of = (-1, 0)
        self._pool: Pool | None = None
        self._pool_as_of, self._pool_time = self.as_of, 0

    def refuse_unknown(self, tree: Filter) -> None:
        """Only for a request's own filter: a feed must outlast an attribute's last item."""
        for node in tree.nodes() if self.unknown else ():
            if node.attribute and node in self.unknown:
                kind = "a number in the" if node.attribute.is_range else "the"
                raise InputError(
                    f"filter: no item has {kind} attribute {quoted(node.attribute.name)}; "
                    "check its spelling and case"
                )

    def pool(self, now: int) -> Pool:
        # A stale pool only lacks a few rows: the merge checks each row against the bits.
        stale = self._pool_as_of != self.as_of and abs(now - self._pool_time) > _POOL_LIFE
        if self._pool is None or stale:
            self._pool = Pool(self._tables, self.bits, now)
            self._pool_as_of, self._pool_time = self.as_of, now
        return self._pool


@dataclass
class _Leaf:
    name: int
    lows: NDArray[np.int64]
    highs: NDArray[np.int64]
    bits: Bits
    facts: int = 0
    named: bool = False


class Filters:
    def __init__(self, columns: Columns) -> None:
        self._tables, self._fact_count = Tables(columns), columns.totals["facts"]
        self._marker = Marker(self._tables)
        self._words = (self._tables.capacity + 63) // 64
        self._matches: OrderedDict[Filter, Match] = OrderedDict()
        self._leaves: OrderedDict[tuple[Filter, int], _Leaf] = OrderedDict()
        self._lock = threading.Lock()

    def is_current(self, match: Match) -> bool:
        return match.as_of[0] == self._fact_count.item()

    def match(self, tree: Filter, now: int) -> Match:
        with self._lock:
            match = self._matches.pop(tree, None)
            match = match or Match(self._tables, any(node.age_hours for node in tree.nodes()))
            as_of = self._fact_count.item(), now // SECOND * SECOND * match.timed
            if match.as_of != as_of:
                unknown: set[Filter] = set()
                match.bits = self._bits(tree, *as_of, unknown)
                match.as_of, match.unknown = as_of, unknown
            _keep(self._matches, tree, match, 2 * _CACHE_BYTES // (8 * self._words + _POOL_BYTES))
        return match

    def _bits(self, node: Filter, count: int, now: int, unknown: set[Filter]) -> Bits:
        """A leaf's bits change in place, but only with the facts: see is_current."""
        if node.condition:
            return self._leaf_bits(node, count, now if node.age_hours else 0, unknown)
        join = np.bitwise_and if node.all_of else np.bitwise_or
        parts = (self._bits(child, count, now, unknown) for child in node.children)
        bits = reduce(join, parts)
        return ~bits if node.none_of else bits

    def _leaf_bits(self, node: Filter, count: int, now: int, unknown: set[Filter]) -> Bits:
        leaf = self._leaves.pop((node, now), None)
        leaf = leaf or _Leaf(*_ranges(node, now), np.zeros(self._words, np.uint64))
        leaf.named |= self._marker.mark(
            leaf.name, leaf.lows, leaf.highs, leaf.facts, count, leaf.bits
        )
        leaf.facts = count
        _keep(
            self._leaves,
            (node, now),
            leaf,
            _CACHE_BYTES // (8 * self._words + leaf.lows.nbytes + 65536),
        )
        if node.attribute and not leaf.named:
            unknown.add(node)
        return leaf.bits


def _ranges(node: Filter, now: int) -> tuple[int, NDArray[np.int64], NDArray[np.int64]]:
    """The name of the facts that a condition reads, and the ranges of values that match."""
    condition = node.condition
    assert condition
    if not condition.is_range:
        keys = np.unique(keys_of(condition.texts))
        if node.attribute:
            return facts.text_name(condition.name), keys, keys
        return facts.CATEGORY if node.category else facts.AUTHOR, keys, keys
    if node.attribute:
        name, (low, high) = facts.number_name(condition.name), map(facts.ordered, condition.bounds)
    else:
        name = facts.CREATED
        high, low = (now - int(min(max(hours, -1e9), 1e9) * HOUR) for hours in condition.bounds)
        high += SECOND  # now was rounded down
    return name, np.array([low]), np.array([high])


def _keep(cache: "OrderedDict[Any, Kept]", key: object, value: Kept, most: int) -> None:
    cache[key] = value
    while len(cache) > max(most, 8):
        cache.popitem(last=False)
