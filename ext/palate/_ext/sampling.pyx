"""From scores to a page: top-k, Boltzmann sampling and Beta draws."""

from libc.math cimport INFINITY, exp, isfinite
from libc.stdint cimport int32_t, uint64_t

from palate._ext.randomness cimport beta_draw, uniform
from palate._ext.selection cimport place_of, ranked, sort_best

import numpy as np


cdef class Picker:
    """Fills places and propensities, slot by slot. One thread at a time."""

    cdef readonly object places, propensities
    cdef int32_t[::1] _places
    cdef float[::1] _propensities
    cdef uint64_t[::1] _keys
    cdef double[::1] _weights

    def __init__(self, Py_ssize_t capacity):
        self._places = self.places = np.zeros(capacity + 1, np.int32)
        self._propensities = self.propensities = np.zeros(capacity + 1, np.float32)
        self._keys = np.zeros(capacity + 1, np.uint64)
        self._weights = np.zeros(capacity + 1)

    def pick(self, const float[::1] scores, Py_ssize_t count, Py_ssize_t slots,
             double temperature, uint64_t seed):
        """Choose from the first count scores, and return the number of slots filled."""
        cdef Py_ssize_t i
        if not 0 <= count <= min(scores.shape[0], self._keys.shape[0]) or slots < 0:
            raise ValueError("the count does not fit the scores")
        slots = min(slots, count)
        with nogil:
            if temperature > 0:
                self._sample(scores, count, slots, temperature, seed)
            else:
                for i in range(count):
                    self._keys[i] = ranked(_finite(scores[i]), i)
                for i in range(sort_best(&self._keys[0], count, slots)):
                    self._places[i] = place_of(self._keys[i])
                    self._propensities[i] = 1
        return slots

    cdef void _sample(self, const float[::1] scores, Py_ssize_t count, Py_ssize_t slots,
                      double temperature, uint64_t state) noexcept nogil:
        # Slot by slot rather than by Gumbel noise, which rounding swallows beside a huge score.
        cdef int32_t *left = &self._places[0]
        cdef double *weights = &self._weights[0]
        cdef double total, best, target
        cdef Py_ssize_t slot, i
        for i in range(count):
            left[i], weights[i] = i, 0
        for slot in range(slots):
            total = 0
            for i in range(slot, count):
                total += weights[i]
            if total < 1e-100:
                best, total = -INFINITY, 0
                for i in range(slot, count):
                    best = max(best, _finite(scores[left[i]]))
                for i in range(slot, count):
                    weights[i] = exp((_finite(scores[left[i]]) - best) / temperature)
                    total += weights[i]
            target = uniform(&state) * total
            i, best = slot, weights[slot]
            while best < target and i + 1 < count:
                i += 1
                best += weights[i]
            self._propensities[slot] = weights[i] / total
            left[slot], left[i] = left[i], left[slot]
            weights[i] = weights[slot]


cdef inline float _finite(float score) noexcept nogil:
    if isfinite(score):
        return score
    return 3.4028234e38 if score > 0 else -3.4028234e38


def beta_draws(const double[::1] alphas, const double[::1] betas, uint64_t seed):
    if alphas.shape[0] != betas.shape[0] or not np.all(np.minimum(alphas, betas) > 0):
        raise ValueError("each draw needs a positive alpha and beta")
    draws = np.empty(alphas.shape[0])
    cdef double[::1] out = draws
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = beta_draw(&seed, alphas[i], betas[i])
    return draws
