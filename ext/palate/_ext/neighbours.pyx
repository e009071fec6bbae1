"""Items' nearest items by content, found by scanning; and places in cached neighbour lists."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from palate._ext.layout cimport NEIGHBOURS, Item
from palate._ext.selection cimport keep_best, place_of, ranked, score_of, sort_best
from palate._ext.tables cimport Tables, check_rows
from palate._ext.vectors cimport dots

import numpy as np

cdef enum:
    BLOCK = 128  # its vectors stay in the first cache while every query is compared with them


def nearest(Tables tables not None, const int32_t[::1] rows, const int32_t[:, ::1] own,
            const int32_t[::1] shared, Py_ssize_t k):
    """For each row, the k nearest of its own candidates and the shared ones, and their cosines.

    The nearest come first, and -1 fills a short list. A row is no candidate of its own.
    """
    if k < 1 or own.shape[0] != rows.shape[0]:
        raise ValueError("each row needs a list of candidates, and room for a result")
    cdef Py_ssize_t line, i, start, place, count = rows.shape[0], width = own.shape[1]
    check_rows(tables, rows, count)
    check_rows(tables, shared, shared.shape[0])
    for line in range(count):
        check_rows(tables, own[line], width)
    found, cosines = np.full((count, k), -1, np.int32), np.zeros((count, k), np.float32)
    cdef int32_t[:, ::1] found_out = found
    cdef float[:, ::1] cosines_out = cosines
    cdef uint64_t[:, ::1] keys = np.empty((count, 2 * k + BLOCK), np.uint64)
    cdef Py_ssize_t[::1] kept = np.zeros(count, np.intp)
    cdef float[::1] least = np.full(count, -INFINITY, np.float32)
    cdef Block block
    with nogil:
        for line in range(count):
            start = 0
            while start < width:
                _load(&block, tables.items, &own[line, start], width - start, start)
                _scan(&block, tables.items, rows[line], k, &keys[line, 0], &kept[line],
                      &least[line])
                start += BLOCK
        start = 0
        while start < shared.shape[0]:
            _load(&block, tables.items, &shared[start], shared.shape[0] - start, width + start)
            for line in range(count):
                _scan(&block, tables.items, rows[line], k, &keys[line, 0], &kept[line],
                      &least[line])
            start += BLOCK
        for line in range(count):
            for i in range(sort_best(&keys[line, 0], kept[line], k)):
                place = place_of(keys[line, i])
                found_out[line, i] = own[line, place] if place < width else shared[place - width]
                cosines_out[line, i] = (
                    score_of(keys[line, i]) * tables.items[rows[line]].content_scale)
    return found, cosines


cdef struct Block:
    const int32_t *rows
    Py_ssize_t size
    Py_ssize_t first_place
    float scales[BLOCK]


cdef inline void _load(Block *block, const Item *items, const int32_t *rows, Py_ssize_t left,
                       Py_ssize_t first_place) noexcept nogil:
    cdef Py_ssize_t i
    block.rows, block.size, block.first_place = rows, min(left, BLOCK), first_place
    for i in range(block.size):
        block.scales[i] = items[rows[i]].content_scale


cdef inline void _scan(const Block *block, const Item *items, int32_t row, Py_ssize_t k,
                       uint64_t *keys, Py_ssize_t *kept, float *least) noexcept nogil:
    """Keep those that beat the k-th best so far. Late in a scan, most blocks have none."""
    cdef float products[BLOCK]
    cdef Py_ssize_t i
    cdef int beaten = 0
    cdef uint64_t worst
    dots(items.content, sizeof(Item), block.rows, block.size, items[row].content, products)
    for i in range(block.size):
        products[i] *= block.scales[i]
        beaten |= products[i] > least[0]
    for i in range(block.size if beaten else 0):
        if products[i] > least[0] and block.scales[i] > 0 and block.rows[i] != row:
            keys[kept[0]] = ranked(products[i], block.first_place + i)
            kept[0] += 1
    if kept[0] >= 2 * k:
        kept[0], worst = keep_best(keys, kept[0], k), <uint64_t>-1
        for i in range(k):
            worst = min(worst, keys[i])
        least[0] = score_of(worst)


def offer_neighbours(Tables tables not None, const int32_t[::1] rows):
    """Put each row into the lists of its own cached neighbours, where it is near enough."""
    cdef Py_ssize_t line, i
    cdef int32_t host
    check_rows(tables, rows, rows.shape[0])
    with nogil:
        for line in range(rows.shape[0]):
            for i in range(NEIGHBOURS):
                host = tables.neighbours[<Py_ssize_t>rows[line] * NEIGHBOURS + i] - 1
                if host >= 0 and host != rows[line]:
                    _offer(tables.items, rows[line], host,
                           tables.neighbours + <Py_ssize_t>host * NEIGHBOURS)


cdef void _offer(const Item *items, int32_t row, int32_t host, int32_t *cached) noexcept nogil:
    cdef float cosines[NEIGHBOURS + 1]
    cdef int32_t rows[NEIGHBOURS + 1]
    cdef uint64_t keys[NEIGHBOURS + 1]
    cdef Py_ssize_t i, count = 0
    if not cached[0] or _is_too_far(items, row, host, cached):
        return
    for i in range(NEIGHBOURS):
        rows[count] = cached[i] - 1
        count += rows[count] != host and rows[count] != row
    rows[count] = row
    count += 1
    dots(items.content, sizeof(Item), rows, count, items[host].content, cosines)
    for i in range(count):
        keys[i] = ranked(cosines[i] * items[rows[i]].content_scale, i)
    for i in range(sort_best(keys, count, NEIGHBOURS)):
        cached[i] = rows[place_of(keys[i])] + 1


cdef inline bint _is_too_far(const Item *items, int32_t row, int32_t host,
                             const int32_t *cached) noexcept nogil:
    """Whether the list is full of others, and its last is at least as near as the row."""
    cdef float products[2]
    cdef int32_t pair[2]
    cdef Py_ssize_t i
    for i in range(NEIGHBOURS):
        if cached[i] - 1 == row or cached[i] - 1 == host:
            return False
    pair[0], pair[1] = row, cached[NEIGHBOURS - 1] - 1
    dots(items.content, sizeof(Item), pair, 2, items[host].content, products)
    return products[0] * items[row].content_scale <= products[1] * items[pair[1]].content_scale
