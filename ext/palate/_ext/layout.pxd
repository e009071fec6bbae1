# The records that kernels share. tables.pyx hands their NumPy types to Python.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    DIMENSIONS = 64
    TIME_SCALES = 4
    TAGS = 4  # the author, then categorical attributes
    NUMBERS = 3
    NEIGHBOURS = 48
    MEDOIDS = 3
    PICKS = 96
    TRAITS = 6  # age, gender, then user attributes

# A user's relations to another.
cdef enum:
    FOLLOWS = 1
    FRIENDS = 2
    BLOCKS = 4
    MUTES = 8
    BLOCKED_BY = 16

cdef struct Linked:
    int64_t other
    uint32_t flags
    uint32_t since

# What ranking reads about an item, in four cache lines.
cdef struct Item:
    int8_t content[DIMENSIONS]
    int8_t factors[DIMENSIONS]
    double trend[TIME_SCALES]  # log2 of the engagements, each grown by its time over the half-life
    int64_t key
    uint64_t label  # where the id and the title are: see Tables.labels
    uint64_t categories  # one hashed bit for each
    float content_scale  # makes content a unit vector; 0 when there is none
    float factor_scale  # likewise
    float factor_norm
    float born  # on the activity clock; NaN when unknown
    uint32_t engagements
    uint32_t impressions
    uint32_t dislikes
    float audience_age
    float audience_gender
    uint32_t tags[TAGS]  # 0 when absent
    float numbers[NUMBERS]
    int64_t author  # its key without the low four bits; 0 when absent

cdef struct Totals:
    double trend[TIME_SCALES]
    double last_day  # the activity clock at last_time
    int64_t last_time
    int64_t engagements
    int64_t impressions
    int64_t rows
    int64_t label_bytes
    int64_t moved
    int64_t facts
    int64_t ordered_facts  # so many at the start are in order of name and value
    int64_t posts
    int64_t authors
    int64_t position  # the last log record folded in
    int64_t declared  # 0 while the events' items are the catalogue; 1 after calls; 2 after a file
    int64_t lead  # until then: the items that only events named, less those that calls did

cdef struct Slot:
    int64_t key
    int64_t row_after  # the row plus one, so that zeroed memory is an empty table

# Something that filters can ask about an item. One named 0 voids the row's earlier facts.
cdef struct Fact:
    int64_t value
    uint32_t name
    int32_t row

cdef struct Post:
    int64_t created
    int32_t row
    int32_t older  # the author's post before this one, or -1

# One co-visited item. Each strength is a code: see tables.STRENGTHS.
cdef struct Link:
    int32_t row
    uint8_t near
    uint8_t wide
    uint8_t back
    uint8_t merit

# A fresh item with its Beta posterior.
cdef struct Arm:
    int32_t row
    float alpha
    float beta

cdef struct Entry:
    int64_t item
    int64_t time
    int64_t arrival
    uint32_t action
    float value

cdef struct Vector:
    int8_t values[DIMENSIONS]
    float scale  # 0 when there is no vector

# What is slow to work out from a history. Items are keys, and 0 ends a list.
cdef struct Tastes:
    int64_t medoids[MEDOIDS]
    int64_t picks[PICKS]
    Vector content
    Vector factors


cdef inline int bit_count(uint64_t bits) noexcept nogil:
    # The builtin is a library call unless the whole module is built for newer processors.
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56
