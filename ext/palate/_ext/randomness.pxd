# Seeded draws. The state is one word (SplitMix64), so a logged seed replays a request.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t random_word(uint64_t *state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL
    return z ^ z >> 31


cdef inline double uniform(uint64_t *state) noexcept nogil:
    """Strictly between 0 and 1."""
    return (<int64_t>(random_word(state) >> 12) + 0.5) / 4503599627370496.0
