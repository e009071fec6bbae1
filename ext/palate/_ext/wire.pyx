"""Sizes up a protobuf message before it is parsed: two bytes of one can take hundreds in memory."""

from libc.stdint cimport uint8_t, uint64_t

cdef enum:
    MAX_DEPTH = 128  # more than the parser takes


def count_fields(bytes packed not None, dict shape not None):
    """The fields at the top of a message, and those at any depth; or None if it is malformed.

    A shape gives, for the number of each field that is a message, that message's shape.
    """
    cdef const uint8_t *start = packed
    cdef Py_ssize_t total = 0
    cdef Py_ssize_t top = _count(start, start + len(packed), shape, 0, &total)
    return None if top < 0 else (top, total)


cdef Py_ssize_t _count(const uint8_t *at, const uint8_t *end, dict shape, int depth,
                       Py_ssize_t *total) except -2:
    cdef uint64_t tag, size
    cdef Py_ssize_t own = 0
    cdef int kind
    if depth > MAX_DEPTH:
        return -1
    while at < end:
        if not _varint(&at, end, &tag):
            return -1
        kind = tag & 7
        if kind in (0, 2) and not _varint(&at, end, &size):
            return -1
        if kind != 2:
            size = 8 if kind == 1 else 4 if kind == 5 else 0
        if size > <uint64_t>(end - at):
            return -1
        if kind == 2 and size and (inner := shape.get(tag >> 3)) is not None:
            if _count(at, at + size, inner, depth + 1, total) < 0:
                return -1
        at += size
        own += 1
    total[0] += own
    return own


cdef inline bint _varint(const uint8_t **at, const uint8_t *end, uint64_t *value) noexcept:
    cdef int shift = 0
    cdef uint8_t byte
    value[0] = 0
    while at[0] < end and shift < 64:
        byte = at[0][0]
        value[0] |= <uint64_t>(byte & 127) << shift
        at[0] += 1
        if byte < 128:
            return True
        shift += 7
    return False
