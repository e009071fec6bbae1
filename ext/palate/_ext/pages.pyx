"""A page's columns, cut from the candidates and written as protobuf with no object per item."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from palate._ext.tables cimport Tables
from palate._ext.vectors cimport prefetch


def take(Tables tables not None, const int32_t[::1] places, Py_ssize_t count,
         const int32_t[::1] rows, const float[::1] scores, const uint8_t[::1] sources,
         const int32_t[::1] anchors):
    """Packed rows, keys, scores, sources and anchors of the candidates at some places."""
    cdef Py_ssize_t i, place
    cdef Py_ssize_t size = min(rows.shape[0], scores.shape[0], sources.shape[0], anchors.shape[0])
    if not 0 <= count <= places.shape[0]:
        raise ValueError("the count does not fit the places")
    packed = [PyBytes_FromStringAndSize(NULL, count * width) for width in (4, 8, 4, 1, 4)]
    cdef int32_t *rows_out = <int32_t *><char *>packed[0]
    cdef int64_t *keys_out = <int64_t *><char *>packed[1]
    cdef float *scores_out = <float *><char *>packed[2]
    cdef uint8_t *sources_out = <uint8_t *><char *>packed[3]
    cdef int32_t *anchors_out = <int32_t *><char *>packed[4]
    for i in range(count):
        place = places[i]
        if not 0 <= place < size or <uint32_t>rows[place] >= tables.capacity:
            raise ValueError("no such candidate")
        rows_out[i], keys_out[i] = rows[place], tables.items[rows[place]].key
        scores_out[i], sources_out[i] = scores[place], sources[place]
        anchors_out[i] = anchors[place]
        prefetch(tables.label_bytes + (tables.items[rows[place]].label >> 20))
    return packed


def encode_items(Tables tables not None, bytes rows not None, bytes scores not None,
                 bytes sources not None, bytes propensities not None, tuple source_names):
    """The wire form of `repeated FeedItem items = 1`: see proto/palate/v1/feed.proto."""
    cdef Py_ssize_t i, id_size, name_size, count = len(sources)
    cdef const int32_t *row = <const int32_t *><const char *>rows
    cdef uint64_t label
    cdef bytes name
    if not len(rows) == len(scores) == len(propensities) == 4 * count:
        raise ValueError("the columns differ in length")
    cdef bytes buffer = PyBytes_FromStringAndSize(NULL, count * (1024 + 160))
    cdef char *start = buffer
    cdef char *out = start
    for i in range(count):
        name = source_names[sources[i]]
        if <uint32_t>row[i] >= tables.capacity or len(name) > 127:
            raise ValueError("no such row, or too long a source name")
        label = tables.items[row[i]].label
        id_size, name_size = label >> 10 & 1023, len(name)
        out = _start_field(out, 1, (2 + (id_size > 127) + id_size) + 5 + (2 + name_size) + 5)
        out = _copy(_start_field(out, 1, id_size), tables.label_bytes + (label >> 20), id_size)
        out[0] = 2 << 3 | 5
        out = _copy(out + 1, <const char *>scores + 4 * i, 4)
        out = _copy(_start_field(out, 3, name_size), name, name_size)
        out[0] = 4 << 3 | 5
        out = _copy(out + 1, <const char *>propensities + 4 * i, 4)
    return start[:out - start]


cdef inline char *_start_field(char *out, int number, Py_ssize_t size) noexcept:
    """The tag and the length, which is under 2**14, of a field of bytes."""
    out[0] = number << 3 | 2
    if size < 128:
        out[1] = size
        return out + 2
    out[1], out[2] = <char>(size | 128), size >> 7
    return out + 3


cdef inline char *_copy(char *out, const char *source, Py_ssize_t size) noexcept:
    memcpy(out, source, size)
    return out + size
