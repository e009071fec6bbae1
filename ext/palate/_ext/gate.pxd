# Which items may be shown to the user in one request.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from palate._ext.layout cimport FOLLOWS
from palate._ext.matches cimport has_bit
from palate._ext.viewer cimport Viewer, relation_to

# In the order of config.AUTHORS.
cdef enum:
    EVERYONE, FOLLOWED, OTHERS

# The viewer's marks while candidates are merged.
cdef enum:
    HELD = 0xFFFE  # a lower mark is a place in the merge's pool
    TAKEN = 0xFFFF

cdef struct Gate:
    const uint64_t *matching  # NULL with no filter
    uint32_t second
    int authors


cdef inline bint passes(const Gate *gate, Viewer viewer, int32_t row) noexcept nogil:
    cdef int relation
    if gate.matching and not has_bit(gate.matching, row):
        return False
    if (viewer.marks[row] >= HELD) | (viewer.tables.until[row] <= gate.second):
        return False
    if viewer.bans or gate.authors != EVERYONE:
        relation = relation_to(viewer, viewer.tables.items[row].author)
        return relation <= FOLLOWS and gate.authors != (OTHERS if relation else FOLLOWED)
    return True
