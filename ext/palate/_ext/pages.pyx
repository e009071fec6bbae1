"""A page's columns, cut from the candidates and written as protobuf with no object per item."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from palate._ext.tables cimport Tables
from palate._ext.vectors cimport prefetch


cdef class Cutter:
    """Holds a ranking's columns, since handing a kernel an array costs more than cutting a page."""

    cdef Tables tables
    cdef const int32_t[::1] places, rows, anchors
    cdef const float[::1] scores, propensities
    cdef const uint8_t[::1] sources, swaps
    cdef Py_ssize_t slots, candidates

    def __init__(self, Tables tables not None, merger, scores, picker):
        self.tables, self.scores = tables, scores
        self.rows, self.sources, self.anchors = merger.rows, merger.sources, merger.anchors
        self.places, self.propensities = picker.places, picker.propensities
        self.swaps = picker.swaps
        self.slots = min(len(self.places), len(self.propensities), len(self.swaps))
        self.candidates = min(len(self.rows), len(scores), len(self.sources), len(self.anchors))

    def cut(self, Py_ssize_t count):
        """The first slots' packed rows, keys, scores, sources, anchors, propensities and swaps."""
        cdef Py_ssize_t i, place
        cdef int32_t row
        if not 0 <= count <= self.slots:
            raise ValueError("the count does not fit the places")
        packed = [PyBytes_FromStringAndSize(NULL, count * width) for width in (4, 8, 4, 1, 4)]
        cdef int32_t *rows = <int32_t *><char *>packed[0]
        cdef int64_t *keys = <int64_t *><char *>packed[1]
        cdef float *scores = <float *><char *>packed[2]
        cdef uint8_t *sources = <uint8_t *><char *>packed[3]
        cdef int32_t *anchors = <int32_t *><char *>packed[4]
        for i in range(count):
            place = self.places[i]
            row = self.rows[place] if 0 <= place < self.candidates else -1
            if not 0 <= row < self.tables.capacity:
                raise ValueError("no such candidate")
            rows[i], keys[i], scores[i] = row, self.tables.items[row].key, self.scores[place]
            sources[i], anchors[i] = self.sources[place], self.anchors[place]
            prefetch(self.tables.label_bytes + (self.tables.items[row].label >> 20))
        propensities = (<const char *>&self.propensities[0])[:4 * count]
        return *packed, propensities, (<const char *>&self.swaps[0])[:count]


def encode_items(Tables tables not None, bytes rows not None, bytes scores not None,
                 bytes sources not None, bytes propensities not None, tuple source_names,
                 list more=None, bint titled=False):
    """The wire form of `repeated FeedItem items = 1`: see proto/palate/v1/feed.proto.

    `more` has each item's further fields, encoded.
    """
    cdef Py_ssize_t i, id_size, title_size, size, count = len(sources), room = count * 2400
    cdef const int32_t *row = <const int32_t *><const char *>rows
    cdef const char *label
    cdef uint64_t sizes
    cdef bytes name, rest = b""
    if not len(rows) == len(scores) == len(propensities) == 4 * count:
        raise ValueError("the columns differ in length")
    if more is not None:
        room += sum(map(len, more))
    cdef bytes buffer = PyBytes_FromStringAndSize(NULL, room)
    cdef char *start = buffer
    cdef char *out = start
    for i in range(count):
        name = source_names[sources[i]]
        if more is not None:
            rest = more[i]
        if <uint32_t>row[i] >= tables.capacity or len(name) > 127:
            raise ValueError("no such row, or too long a source name")
        sizes = tables.items[row[i]].label
        label, id_size = tables.label_bytes + (sizes >> 20), sizes >> 10 & 1023
        title_size = sizes & 1023 if titled else 0
        size = _field_size(id_size) + 5 + _field_size(len(name)) + 5 + len(rest)
        out = _start_field(out, 1, size + (_field_size(title_size) if title_size else 0))
        out = _copy(_start_field(out, 1, id_size), label, id_size)
        out[0] = 2 << 3 | 5
        out = _copy(out + 1, <const char *>scores + 4 * i, 4)
        out = _copy(_start_field(out, 3, len(name)), name, len(name))
        out[0] = 4 << 3 | 5
        out = _copy(out + 1, <const char *>propensities + 4 * i, 4)
        if title_size:
            out = _copy(_start_field(out, 6, title_size), label + id_size, title_size)
        out = _copy(out, rest, len(rest))
    return start[:out - start]


def encode_reason(Tables tables not None, uint8_t kind, int32_t row, list around not None):
    """The wire form of `Reason reason = 5`. Its text has the row's title between the pieces."""
    cdef bytes item_id = b"", title = b""
    cdef uint64_t sizes
    cdef const char *label
    if not -1 <= row < tables.capacity or kind > 127:
        raise ValueError("no such row or kind")
    if row >= 0:
        sizes = tables.items[row].label
        label = tables.label_bytes + (sizes >> 20)
        item_id = label[:sizes >> 10 & 1023]
        title = label[len(item_id):len(item_id) + (sizes & 1023)] or item_id
    cdef bytes text = title.join(around)
    cdef Py_ssize_t size = _field_size(len(text)) + 2 + _field_size(len(item_id))
    cdef bytes field = PyBytes_FromStringAndSize(NULL, _field_size(size))
    cdef char *out = _start_field(field, 5, size)
    out = _copy(_start_field(out, 1, len(text)), text, len(text))
    out[0], out[1] = 2 << 3, kind
    _copy(_start_field(out + 2, 3, len(item_id)), item_id, len(item_id))
    return field


def encode_field(int number, bytes content not None):
    """The wire form of text or of a message, as a field of another."""
    cdef bytes field = PyBytes_FromStringAndSize(NULL, _field_size(len(content)))
    _copy(_start_field(field, number, len(content)), content, len(content))
    return field


cdef inline Py_ssize_t _field_size(Py_ssize_t size) noexcept:
    return 2 + (size >= 1 << 7) + (size >= 1 << 14) + (size >= 1 << 21) + size


cdef inline char *_start_field(char *out, int number, Py_ssize_t size) noexcept:
    """The tag and the length, which is under 2**28, of a field of bytes."""
    out[0] = number << 3 | 2
    while size >= 128:
        out += 1
        out[0], size = <char>(size | 128), size >> 7
    out[1] = size
    return out + 2


cdef inline char *_copy(char *out, const char *source, Py_ssize_t size) noexcept:
    memcpy(out, source, size)
    return out + size
