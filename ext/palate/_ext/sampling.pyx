"""From scores to a page: top-k, Boltzmann sampling and Beta draws."""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, exp, isfinite
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memmove

from palate._ext.randomness cimport beta_draw, uniform
from palate._ext.rules cimport Rules
from palate._ext.selection cimport place_of, ranked, sort_best

import numpy as np


cdef class Picker:
    """Fills places and propensities, slot by slot. One thread at a time."""

    cdef readonly object places, propensities
    cdef Rules rules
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
             double temperature, uint64_t seed, Rules rules=None, Py_ssize_t pinned=0):
        """Choose from the first count scores, and return the number of slots filled.

        The pinned candidates, which come first, keep their places.
        """
        cdef Py_ssize_t i
        if (not 0 <= pinned <= count <= min(scores.shape[0], self._keys.shape[0]) or slots < 0
                or rules is not None and rules.count != count):
            raise ValueError("the count does not fit the scores")
        self.rules, slots = rules, min(slots, count)
        with nogil:
            for i in range(min(pinned, slots)):
                self._put(i, i, 1)
            if temperature > 0:
                self._sample(scores, pinned, count, slots, temperature, seed)
            else:
                self._sort(scores, pinned, count, slots)
        return slots

    cdef inline int _cost(self, Py_ssize_t place) noexcept nogil:
        return 0 if self.rules is None else self.rules.cost(place)

    cdef inline void _put(self, Py_ssize_t slot, int32_t place, float propensity) noexcept nogil:
        self._places[slot], self._propensities[slot] = place, propensity
        if self.rules is not None:
            self.rules.put(place)

    cdef void _sort(self, const float[::1] scores, Py_ssize_t first, Py_ssize_t count,
                    Py_ssize_t slots) noexcept nogil:
        cdef uint64_t *keys = &self._keys[0]
        cdef Py_ssize_t slot, i, chosen, ordered
        cdef int cost, least
        for i in range(first, count):
            keys[i] = ranked(_finite(scores[i]), i)
        # The rest stay unsorted: the rules seldom pass over more than a few.
        ordered = first + sort_best(keys + first, count - first, slots + 8)
        for slot in range(first, slots):
            chosen, least = slot, INT_MAX
            for i in range(slot, count):
                cost = self._cost(place_of(keys[i]))
                if cost < least or cost == least and keys[i] > keys[chosen]:
                    chosen, least = i, cost
                if not cost and i < ordered:
                    break
            ordered += chosen >= ordered
            self._put(slot, place_of(keys[chosen]), 1)
            memmove(keys + slot + 1, keys + slot, 8 * (chosen - slot))

    cdef void _sample(self, const float[::1] scores, Py_ssize_t first, Py_ssize_t count,
                      Py_ssize_t slots, double temperature, uint64_t state) noexcept nogil:
        # Slot by slot rather than by Gumbel noise, so that a propensity holds after the rules.
        cdef int32_t *left = &self._places[0]
        cdef double *weights = &self._weights[0]
        cdef uint64_t *costs = &self._keys[0]
        cdef double total, best, target
        cdef uint64_t least
        cdef Py_ssize_t slot, i, chosen
        cdef int32_t place
        for i in range(first, count):
            left[i], weights[i] = i, 0
        for slot in range(first, slots):
            least, total = INT_MAX, 0
            for i in range(slot, count):
                costs[i] = self._cost(left[i])
                least = min(least, costs[i])
            for i in range(slot, count):
                total += weights[i] * (costs[i] == least)
            if not 1e-100 < total < 1e100:
                best, total = -INFINITY, 0
                for i in range(slot, count):
                    if costs[i] == least:
                        best = max(best, _finite(scores[left[i]]))
                for i in range(slot, count):
                    weights[i] = exp(min((_finite(scores[left[i]]) - best) / temperature, 600))
                    total += weights[i] * (costs[i] == least)
            target, chosen = uniform(&state) * total, slot
            for i in range(slot, count):
                if costs[i] == least and weights[i] > 0:
                    chosen, target = i, target - weights[i]
                    if target <= 0:
                        break
            place, left[chosen] = left[chosen], left[slot]
            self._put(slot, place, weights[chosen] / total)
            weights[chosen] = weights[slot]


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
