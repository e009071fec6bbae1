"""Draws from Beta distributions, as the ratio of two Gamma draws."""

from libc.math cimport exp, fabs, log, logf, sqrt
from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t

from palate._ext.layout cimport logit_code
from palate._ext.randomness cimport random_word, uniform

import numpy as np

# A ziggurat: the half-normal curve, covered by layers of equal area.
cdef enum:
    LAYERS = 256

cdef double TAIL = 3.6541528853610088, AREA = 0.004928673233974655
cdef double widths[LAYERS + 1]
cdef double heights[LAYERS + 1]


cdef void _stack_layers():
    cdef int layer
    heights[1] = exp(-TAIL * TAIL / 2)
    widths[0], widths[1] = AREA / heights[1], TAIL
    for layer in range(2, LAYERS):
        heights[layer] = heights[layer - 1] + AREA / widths[layer - 1]
        widths[layer] = sqrt(-2 * log(heights[layer]))
    widths[LAYERS], heights[LAYERS] = 0, 1


_stack_layers()


def beta_draws(const double[::1] alphas, const double[::1] betas, uint64_t seed):
    _check(alphas, betas)
    draws = np.empty(alphas.shape[0])
    cdef double[::1] out = draws
    cdef Py_ssize_t i
    cdef double hits
    with nogil:
        for i in range(out.shape[0]):
            hits = _gamma(&seed, alphas[i])
            out[i] = hits / (hits + _gamma(&seed, betas[i]))
    return draws


def fill_rounds(const double[::1] alphas, const double[::1] betas, uint64_t seed,
                int16_t[:, ::1] rounds):
    """Draw from every arm for each round of a deck."""
    _check(alphas, betas)
    if alphas.shape[0] > rounds.shape[1]:
        raise ValueError("too many arms")
    cdef Py_ssize_t i, arm
    with nogil:
        for i in range(rounds.shape[0]):
            for arm in range(alphas.shape[0]):
                rounds[i, arm] = logit_code(
                    logf(_gamma(&seed, alphas[arm]) / _gamma(&seed, betas[arm])))


cdef _check(const double[::1] alphas, const double[::1] betas):
    cdef Py_ssize_t i
    cdef bint valid = alphas.shape[0] == betas.shape[0]
    for i in range(alphas.shape[0] if valid else 0):
        valid &= (alphas[i] > 0) & (betas[i] > 0) & (alphas[i] + betas[i] < 1e300)
    if not valid:
        raise ValueError("each draw needs a positive alpha and beta")


cdef inline double _gamma(uint64_t *state, double shape) noexcept nogil:
    """Marsaglia and Tsang's method. One word gives both its normal and its uniform draw."""
    cdef double boost = 1, d, c, x, v, u, square
    cdef uint64_t word
    cdef int layer
    if shape == 1:  # an arm with no hit yet
        return max(-logf(uniform(state)), <float>1e-8)
    if shape < 1:
        boost, shape = max(exp(log(uniform(state)) / shape), 1e-300), shape + 1
    d = shape - 1.0 / 3
    c = 1 / sqrt(9 * d)
    while True:
        word = random_word(state)
        layer = word & (LAYERS - 1)
        x = <int32_t>(word >> 32) * (widths[layer] / 2147483648.0)
        if fabs(x) >= widths[layer + 1] and not _settle_edge(state, layer, &x):
            continue
        v = 1 + c * x
        v, square = v * v * v, x * x
        u = ((<uint32_t>word >> 8) + 0.5) / 16777216.0
        # A bound that tightens as the shape grows spares nearly all the logarithms.
        if v > 0.125 and u < 1 - 0.15 * square * square * c * c:
            return d * v * boost
        if v > 0 and log(u) < square / 2 + d * (1 - v + log(v)):
            return d * v * boost


cdef bint _settle_edge(uint64_t *state, int layer, double *x) noexcept nogil:
    """For a point beyond its layer's core: whether it stands. The lowest layer has the tail."""
    cdef double beyond
    if layer:
        return (heights[layer] + uniform(state) * (heights[layer + 1] - heights[layer])
                < exp(-x[0] * x[0] / 2))
    while True:
        beyond = -log(uniform(state)) / TAIL
        if -2 * log(uniform(state)) > beyond * beyond:
            x[0] = TAIL + beyond if x[0] > 0 else -TAIL - beyond
            return True
