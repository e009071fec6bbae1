# Seeded draws. The state is one word (SplitMix64), so a logged seed replays a request.

from libc.math cimport exp, log, sqrt
from libc.stdint cimport uint64_t


cdef inline double uniform(uint64_t *state) noexcept nogil:
    """Strictly between 0 and 1."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL
    return (((z ^ z >> 31) >> 12) + 0.5) / 4503599627370496.0


cdef inline double normal(uint64_t *state) noexcept nogil:
    cdef double x, y, radius = 1
    while radius >= 1:
        x = 2 * uniform(state) - 1
        y = 2 * uniform(state) - 1
        radius = x * x + y * y
    return x * sqrt(-2 * log(radius) / radius)


cdef inline double log_gamma_draw(uint64_t *state, double shape) noexcept nogil:
    """Marsaglia and Tsang's method, as a logarithm because small shapes underflow."""
    cdef double boost = 0, d, x, v, u
    if shape < 1:
        boost = log(uniform(state)) / shape
        shape += 1
    d = shape - 1.0 / 3
    while True:
        x = normal(state)
        v = 1 + x / sqrt(9 * d)
        if v > 0:
            v = v * v * v
            u = uniform(state)
            if u < 1 - 0.0331 * x * x * x * x or log(u) < x * x / 2 + d * (1 - v + log(v)):
                return log(d * v) + boost


cdef inline double beta_draw(uint64_t *state, double alpha, double beta) noexcept nogil:
    cdef double hits
    if alpha == 1:  # an item with no success yet, whose distribution function inverts
        return 1 - exp(log(uniform(state)) / beta)
    hits = log_gamma_draw(state, alpha)
    return 1 / (1 + exp(log_gamma_draw(state, beta) - hits))
