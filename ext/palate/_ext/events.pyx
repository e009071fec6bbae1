"""A record's packed events, sorted for the store and merged into packed histories.

Most records hold a few events, for which NumPy's calls would cost far more than the work.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport qsort

from palate._ext.layout cimport Entry

cdef enum:
    ARRIVALS_PER_RECORD = 1 << 20

# Mirrors records.EVENT.
cdef packed struct Event:
    int64_t user
    int64_t item
    int64_t time
    int64_t key
    uint32_t action
    float value
    float rating
    uint8_t searched

# An event's place, after what it is sorted by.
cdef struct Place:
    int64_t user
    int64_t second
    int64_t third
    int64_t row


def first_keyed(bytes packed not None):
    """For the first event with each user and key, in order of those: the rows, and the users and
    keys end to end. Then the rows of the events that repeat one of them."""
    cdef const Event *events = <const Event *><const char *>packed
    cdef Py_ssize_t i, count = 0, total = len(packed) // sizeof(Event)
    cdef bytearray room = bytearray(total * sizeof(Place))
    cdef Place *places = <Place *><char *>room
    for i in range(total):
        places[count] = Place(events[i].user, events[i].key, 0, i)
        count += events[i].key != 0
    _sort(places, count)
    rows, pairs, repeats = [], [], []
    for i in range(count):
        if i and places[i].user == places[i - 1].user and places[i].second == places[i - 1].second:
            repeats.append(places[i].row)
        else:
            rows.append(places[i].row)
            pairs.append(places[i].user)
            pairs.append(places[i].second)
    return rows, pairs, repeats


def entries_by_user(bytes packed not None, int64_t position, uint32_t impression):
    """Each user's new (history, seen) entries, packed and in order.

    The record's log position orders equal times.
    """
    cdef const Event *events = <const Event *><const char *>packed
    cdef const Event *event
    cdef Py_ssize_t i, start = 0, split = 0, count = 0, total = len(packed) // sizeof(Event)
    cdef bytearray room = bytearray(total * (sizeof(Place) + sizeof(Entry)))
    cdef Place *places = <Place *><char *>room
    cdef Entry *entries = <Entry *>(places + total)
    for i in range(total):
        places[count] = Place(events[i].user, events[i].action == impression, events[i].time, i)
        count += events[i].item != 0
    _sort(places, count)
    found = {}
    for i in range(count):
        event = events + places[i].row
        entries[i] = Entry(event.item, event.time, position * ARRIVALS_PER_RECORD + places[i].row,
                           event.action, event.value)
        split += not places[i].second
        if i + 1 == count or places[i + 1].user != event.user:
            found[event.user] = (_packed(entries + start, entries + split),
                                 _packed(entries + split, entries + i + 1))
            start = split = i + 1
    return found


def merged_entries(bytes old not None, bytes new not None, Py_ssize_t limit):
    """The latest entries of both, each once. Both are in order of time, and then of arrival."""
    cdef const Entry *olds = <const Entry *><const char *>old
    cdef const Entry *news = <const Entry *><const char *>new
    cdef Py_ssize_t i = len(old) // sizeof(Entry), j = len(new) // sizeof(Entry)
    if not j and i <= limit:
        return old
    cdef Py_ssize_t left = min(i + j, max(limit, 0))
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, left * sizeof(Entry))
    cdef Entry *entries = <Entry *><char *>packed
    while left and i + j:
        left -= 1
        if j and not (i and _is_later(olds + i - 1, news + j - 1)):
            j -= 1
            entries[left] = news[j]
            i -= i > 0 and olds[i - 1].arrival == news[j].arrival
        else:
            i -= 1
            entries[left] = olds[i]
    return packed[left * sizeof(Entry):] if left else packed


cdef inline bint _is_later(const Entry *a, const Entry *b) noexcept nogil:
    return a.time > b.time if a.time != b.time else a.arrival > b.arrival


cdef inline bytes _packed(const Entry *start, const Entry *end):
    return PyBytes_FromStringAndSize(<const char *>start, (end - start) * sizeof(Entry))


cdef inline void _sort(Place *places, Py_ssize_t count) noexcept nogil:
    qsort(places, count, sizeof(Place), _compare)


cdef int _compare(const void *first, const void *second) noexcept nogil:
    cdef const int64_t *a = <const int64_t *>first
    cdef const int64_t *b = <const int64_t *>second
    cdef int i = 0
    while i < 3 and a[i] == b[i]:
        i += 1
    return (a[i] > b[i]) - (a[i] < b[i])
