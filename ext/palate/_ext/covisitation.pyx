"""Counts which items come near each other in users' histories."""

from libc.math cimport log2f, powf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from palate._ext.layout cimport Link
from palate._ext.selection cimport place_of, ranked, sort_best

import numpy as np

from palate._ext.tables import LINK

cdef enum:
    NEAR = 2
    WIDE = 15


def count_links(const int32_t[::1] users, const int32_t[::1] rows, Py_ssize_t row_count,
                Py_ssize_t keep, float damping, Py_ssize_t targets=2**31):
    """Each row's strongest links, as (starts, links). Events come by user, then by time.

    Links lead only to the first `targets` rows.
    """
    cdef Py_ssize_t events = rows.shape[0]
    counts = np.bincount(rows, minlength=row_count)
    if users.shape[0] != events or len(counts) != row_count:
        raise ValueError("the events do not fit the rows")
    starts = np.zeros(row_count + 1, np.int64)
    links = np.empty(np.minimum(2 * WIDE * counts, keep).sum() + 1, LINK)
    cdef const int64_t[::1] occurrences = np.argsort(rows, kind="stable")
    cdef const int64_t[::1] firsts = np.append(0, np.cumsum(counts))
    cdef const float[::1] popularity = (counts + 3.0).astype(np.float32)
    cdef const float[::1] damped = np.asarray(popularity) ** np.float32(-damping)
    cdef float[:, ::1] sums = np.zeros((row_count + 1, 4), np.float32)
    cdef int32_t[::1] touched = np.empty(row_count + 1, np.int32)
    cdef uint64_t[::1] keys = np.empty(row_count + 1, np.uint64)
    cdef int64_t[::1] ends = starts[1:]
    cdef uint8_t[::1] raw = links.view(np.uint8)
    cdef Link *link = <Link *>&raw[0]
    cdef Py_ssize_t row, i, at, other, distance, size
    cdef float *cell
    cdef float scale
    cdef float decay[WIDE + 1]
    for distance in range(1, WIDE + 1):
        decay[distance] = 0.25 * 0.85 ** (distance - 1)
    with nogil:
        for row in range(row_count):
            size = 0
            for i in range(firsts[row], firsts[row + 1]):
                at = occurrences[i]
                for other in range(max(at - WIDE, 0), min(at + WIDE + 1, events)):
                    if users[other] != users[at] or rows[other] == row or rows[other] >= targets:
                        continue
                    cell = &sums[rows[other], 0]
                    touched[size] = rows[other]
                    size += cell[3] == 0
                    cell[3] = 1
                    distance = other - at
                    if distance < 0:
                        cell[2] += decay[-distance]
                    else:
                        cell[1] += decay[distance]
                        if distance <= NEAR:
                            cell[0] += <float>1 / distance
            for i in range(size):
                keys[i] = ranked(_merit(&sums[touched[i], 0]) * damped[touched[i]], touched[i])
            for i in range(sort_best(&keys[0], size, keep)):
                link.row = place_of(keys[i])
                cell = &sums[link.row, 0]
                scale = damped[link.row] * powf(popularity[row], damping - 1)
                link.near = _code(cell[0] * scale)
                link.wide = _code(cell[1] * scale)
                link.back = _code(cell[2] * scale)
                link.merit = _code(_merit(cell) * scale)
                link += 1
            for i in range(size):
                cell = &sums[touched[i], 0]
                cell[0] = cell[1] = cell[2] = cell[3] = 0
            ends[row] = link - <Link *>&raw[0]
    return starts, links[:starts[row_count]]


cdef inline float _merit(const float *sums) noexcept nogil:
    return <float>0.25 * sums[0] + sums[1] + <float>0.5 * sums[2]


cdef inline uint8_t _code(float strength) noexcept nogil:
    """The nearest of tables.STRENGTHS."""
    return <uint8_t>min(max(255.5 + 12 * log2f(strength), 1), 255) if strength else 0
