# The records that kernels share. tables.pyx hands their NumPy types to Python.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    DIMENSIONS = 64
    TIME_SCALES = 4
    TAGS = 4  # the author, then categorical attributes
    NUMBERS = 3
    NEIGHBOURS = 48
    MEDOIDS = 3
    PICKS = 96
    LEARNED_PICKS = 128
    TRAITS = 6  # age, gender, then user attributes
    ARMS = 256
    ROUNDS = 64

# In the order of config.SOURCES.
cdef enum:
    CATALOGUE, PINNED, EXPLORE, BANDIT, DIFFERENT, FOLLOWING, AGAIN, SEARCH, THUMBS, SEQUENCE, GRAPH
    COVISITATION, SHORT_TERM_TASTES, LONG_TERM_TASTES, ALS, MATCHING, FRESH, GROUP, TRENDING
    SOURCE_COUNT

# After the last come the decks of newcomers' age and gender groups.
cdef enum:
    DISCOVERY_DECK, DIFFERENT_DECK, TRENDING_DECK, NEWCOMERS_DECK

# Kinds of cue. Each is added to an item's key, or a search term's, to look up its links.
cdef enum:
    SEARCHED, THUMB_UP, THUMB_DOWN, CUE_KINDS

# A user's relations to another.
cdef enum:
    FOLLOWS = 1
    FRIENDS = 2
    BLOCKS = 4
    MUTES = 8
    BLOCKED_BY = 16
    RELATION_BITS = 15  # an author's key goes without them, so that a viewer can put flags there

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
    int64_t author  # its key without RELATION_BITS; 0 when absent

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

# A bandit's arms, best first, with rounds of draws from their posteriors as logit codes.
cdef struct Deck:
    int64_t keys[ARMS]
    int16_t rounds[ROUNDS][ARMS]
    int64_t count

# An item's popularity per presentation. Both count from 1, and are 0 for an item never shown.
cdef struct Standing:
    uint8_t bucket
    uint8_t percentile

# A search term, or an item that a search led to.
cdef struct Search:
    int64_t key
    int64_t time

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

# A user in the optional models. Here a scale gives a vector its length too.
cdef struct Learned:
    Vector upcoming  # the sequence model's last state
    Vector lasting  # the mean of its states
    Vector graph
    Vector aspects
    uint8_t interests[256]  # what DEAML needs to name features
    float normaliser  # makes a product with `upcoming` a log-probability
    int32_t picks[2][LEARNED_PICKS]  # of those two sources: the bundle's rows, then -1


cdef inline int16_t logit_code(float log_odds) noexcept nogil:
    """Positive, and small enough to add to another."""
    return <int16_t>(8192 + 512 * min(max(log_odds, <float>-15), <float>15))


cdef inline int bit_count(uint64_t bits) noexcept nogil:
    # The builtin is a library call unless the whole module is built for newer processors.
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56
