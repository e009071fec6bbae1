"""Which rows a condition matches, as one bit for each, and a compact copy of their vectors."""

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from palate._ext.layout cimport DIMENSIONS, Fact, Item
from palate._ext.tables cimport Tables
from palate._ext.vectors cimport prefetch

import numpy as np

cdef enum:
    POPULAR = 5120
    NEWEST = 1024


cdef class Marker:
    """Keeps the rows of each block of ordered facts as bits, once a wide range has covered it."""

    cdef Tables tables
    cdef Py_ssize_t ordered, block_size
    cdef uint64_t[:, ::1] blocks
    cdef int32_t[::1] lengths  # in words, up to a block's last row; 0 until it is made

    def __init__(self, Tables tables not None):
        cdef Py_ssize_t words = (tables.capacity + 63) // 64
        self.tables, self.ordered = tables, tables.totals.ordered_facts
        self.block_size = 2 * words  # so the blocks take at most a quarter of what the facts do
        self.lengths = np.zeros(self.ordered // self.block_size + 1, np.int32)
        self.blocks = np.zeros((len(self.lengths), words), np.uint64)

    def mark(self, uint32_t name, const int64_t[::1] lows, const int64_t[::1] highs,
             Py_ssize_t start, Py_ssize_t end, uint64_t[::1] bits):
        """Bring bits up to date with a run of facts, and say whether any had the name.

        A row matches if it has a value in one of the ranges, which are in order and apart.
        """
        cdef const Fact *facts = self.tables.facts
        cdef Py_ssize_t i, span, last, ordered = self.ordered
        cdef bint named = False
        bits_of(self.tables, bits)
        if lows.shape[0] != highs.shape[0] or not 0 <= start <= end <= self.tables.totals.facts:
            raise ValueError("the ranges or the run do not fit")
        with nogil:
            if start < ordered:
                i = _first_from(facts, ordered, name, INT64_MIN)
                named = i < ordered and facts[i].name == name
                for span in range(lows.shape[0]):
                    i = _first_from(facts, ordered, name, lows[span])
                    self._mark_from(i, name, highs[span], &bits[0])
            for i in range(max(start, ordered), end):
                if facts[i].name == 0:  # the row is described afresh from here
                    bits[facts[i].row >> 6] &= ~(<uint64_t>1 << (facts[i].row & 63))
                elif facts[i].name == name:
                    named, span, last = True, 0, highs.shape[0]
                    while span < last:
                        if highs[(span + last) // 2] < facts[i].value:
                            span = (span + last) // 2 + 1
                        else:
                            last = (span + last) // 2
                    if span < lows.shape[0] and lows[span] <= facts[i].value:
                        _set(&bits[0], facts[i].row)
        return named

    cdef void _mark_from(self, Py_ssize_t first, uint32_t name, int64_t high,
                         uint64_t *bits) noexcept nogil:
        cdef const Fact *facts = self.tables.facts
        cdef const uint64_t *words
        cdef Py_ssize_t i, end, size = self.block_size
        while first < self.ordered:
            end = min((first // size + 1) * size, self.ordered)
            if end - first == size and facts[end - 1].name == name and facts[end - 1].value <= high:
                words = self._block(first // size)
                for i in range(self.lengths[first // size]):
                    bits[i] |= words[i]
            else:
                for i in range(first, end):
                    if facts[i].name != name or facts[i].value > high:
                        return
                    _set(bits, facts[i].row)
            first = end

    cdef const uint64_t *_block(self, Py_ssize_t block) noexcept nogil:
        cdef uint64_t *words = &self.blocks[block, 0]
        cdef Py_ssize_t i
        if not self.lengths[block]:
            for i in range(block * self.block_size, (block + 1) * self.block_size):
                _set(words, self.tables.facts[i].row)
                self.lengths[block] = max(self.lengths[block], self.tables.facts[i].row // 64 + 1)
        return words


cdef inline void _set(uint64_t *bits, int32_t row) noexcept nogil:
    bits[row >> 6] |= <uint64_t>1 << (row & 63)


cdef Py_ssize_t _first_from(const Fact *facts, Py_ssize_t high, uint32_t name,
                            int64_t value) noexcept nogil:
    cdef Py_ssize_t middle, low = 0
    while low < high:
        middle = (low + high) // 2
        if facts[middle].name < name or facts[middle].name == name and facts[middle].value < value:
            low = middle + 1
        else:
            high = middle
    return low


cdef class Pool:
    """Every match that has a vector or, of too many, the most popular and the newest."""

    def __init__(self, Tables tables not None, const uint64_t[::1] bits, int64_t now):
        cdef const uint64_t *words = bits_of(tables, bits)
        cdef int32_t[::1] found = np.empty(POPULAR + NEWEST + 128, np.int32)
        cdef Py_ssize_t i, count = 0, rows = tables.totals.rows, first = 0, last = (rows + 63) // 64
        cdef int64_t second = now // 1000000
        cdef uint64_t word
        cdef const Item *item
        with nogil:
            while first < last and count < POPULAR + NEWEST:
                if count < POPULAR:
                    i, first = first, first + 1
                else:
                    i = last = last - 1
                word = words[i]
                while word:
                    found[count] = 64 * i + lowest_bit(word)
                    count += found[count] < rows and tables.until[found[count]] > second
                    word &= word - 1
        self.rows = found
        self.vectors = np.empty((count + 1, DIMENSIONS), np.int8)
        self.scales = np.empty(count + 1, np.float32)
        with nogil:
            for i in range(count):
                item = tables.items + found[min(i + 16, count - 1)]
                prefetch(item.content)
                prefetch(&item.content_scale)
                item = tables.items + found[i]
                memcpy(&self.vectors[self.count, 0], item.content, DIMENSIONS)
                self.rows[self.count], self.scales[self.count] = found[i], item.content_scale
                self.count += item.content_scale > 0


cdef const uint64_t *bits_of(Tables tables, const uint64_t[::1] bits) except NULL:
    if 64 * bits.shape[0] < tables.capacity:
        raise ValueError("the bits do not cover the catalogue")
    return &bits[0]
