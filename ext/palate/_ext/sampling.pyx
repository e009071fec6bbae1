"""From scores to a page, slot by slot: the best, a Boltzmann draw, a swap, or an explorer's arm."""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, expf, isfinite
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from palate._ext.explore cimport Explorer
from palate._ext.randomness cimport uniform
from palate._ext.rules cimport Rules
from palate._ext.selection cimport place_of, ranked, sort_best

import numpy as np

cdef enum:
    BLOCK = 32  # weights that share a sum
    # What became of the chance to swap a slot's item with the next.
    _KEPT = 1
    _SWAPPED = 2

KEPT, SWAPPED = _KEPT, _SWAPPED


cdef class Picker:
    """Fills places, propensities and swaps. One thread at a time."""

    cdef readonly object places, propensities, swaps
    # Of the spacing, by the plain order. It may guide a choice of candidates, as no draw moves it.
    cdef readonly int breaches
    cdef Rules rules
    cdef Explorer explorer
    cdef const int32_t[::1] forced
    cdef float[:, ::1] marginals
    cdef int32_t[::1] _places, costs
    cdef float[::1] _propensities, weights, allowed, sums
    cdef uint8_t[::1] _swaps, taken
    cdef uint64_t[::1] keys
    cdef float *scores
    cdef Py_ssize_t count, slots, pinned, left, ordered, head
    cdef uint64_t state

    def __init__(self, Py_ssize_t capacity):
        size = capacity + BLOCK
        self._places = self.places = np.zeros(size, np.int32)
        self._propensities = self.propensities = np.zeros(size, np.float32)
        self._swaps = self.swaps = np.zeros(size, np.uint8)
        self.keys, self.taken = np.zeros(size, np.uint64), np.zeros(size, np.uint8)
        self.weights, self.allowed, self.sums = np.zeros((3, size), np.float32)
        self.costs = np.zeros(size, np.int32)

    def pick(self, float[::1] scores, Py_ssize_t count, Py_ssize_t slots, double temperature,
             uint64_t seed, Rules rules=None, Py_ssize_t pinned=0, double swap_rate=0,
             Explorer explorer=None, const int32_t[::1] forced=None,
             float[:, ::1] marginals=None):
        """Choose from the first count scores, and return the number of slots filled.

        The pinned candidates, which come first, keep their places. An arm takes the score of its
        twin among the candidates, or else of the item above it. For estimates from a log, `forced`
        gives some slots their places (the others have -1), and each free slot's chances are added
        to its row of `marginals`.
        """
        cdef Py_ssize_t slot, filled, seated = count if rules is None else rules.count
        slots = min(slots, seated)
        if (not 0 <= pinned <= count <= seated <= min(scores.shape[0], self.keys.shape[0] - BLOCK)
                or slots < 0 or rules is None and (explorer is not None or forced is not None)
                or forced is not None and forced.shape[0] < slots
                or marginals is not None and (
                    marginals.shape[0] < slots or marginals.shape[1] < count)):
            raise ValueError("the count does not fit the scores")
        for slot in range(0 if forced is None else slots):
            if forced[slot] >= 0 and not count <= forced[slot] < seated:
                raise ValueError("a forced place must lie behind the candidates")
        if not slots:
            self.breaches = 0
            return 0
        self.scores, self.count, self.slots, self.pinned = &scores[0], count, slots, pinned
        self.rules, self.state = rules, seed
        self.explorer = self.forced = self.marginals = None
        with nogil:
            if rules is not None or not temperature > 0:
                self._sort()
                filled = self._fill(0, 0)
        self.breaches = 0 if rules is None else rules.breaches
        if (temperature > 0 or swap_rate > 0 or forced is not None or marginals is not None
                or explorer is not None and explorer.is_dealt()):
            self.explorer, self.forced, self.marginals = explorer, forced, marginals
            with nogil:
                filled = self._fill(temperature, swap_rate)
        return filled

    cdef void _sort(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            self.keys[i] = ranked(_finite(self.scores[i]), i)
        # The rest stay unsorted: the rules seldom pass over more than a few.
        self.ordered = sort_best(&self.keys[0], self.count, self.slots + 8)

    cdef Py_ssize_t _fill(self, double temperature, double swap_rate) noexcept nogil:
        cdef Py_ssize_t slot, place, size = self.count + BLOCK
        cdef float propensity = 1
        self.left, self.head = self.count, 0
        memset(&self.taken[0], 0, size)
        memset(&self._swaps[0], 0, self.slots)
        if temperature > 0:
            memset(&self.weights[0], 0, 4 * size)
            memset(&self.costs[0], 0, 4 * size)
            memset(&self.sums[0], 0, 4 * (size // BLOCK + 8))
        if self.rules is not None:
            self.rules.rewind()
        for slot in range(self.slots):
            place, propensity = -1, 1
            if slot < self.pinned:
                place = slot
                self._note(slot, place, 1)
            elif self.forced is not None:
                place = self.forced[slot]
            elif self.explorer is not None:
                place = self.explorer.draw(slot, self.scores, self.rules, &self.state, &propensity)
                if place < 0 and self.explorer.exclusive:
                    return slot
            if place < 0:
                if not self.left:
                    return slot
                place = (self._sample(slot, temperature, &propensity) if temperature > 0
                         else self._swap(slot, swap_rate, &propensity))
            self._put(slot, place, propensity)
        return self.slots

    cdef void _put(self, Py_ssize_t slot, Py_ssize_t place, float propensity) noexcept nogil:
        cdef Py_ssize_t twin = place
        self._places[slot], self._propensities[slot] = place, propensity
        if place >= self.count:
            self.scores[place] = self.scores[self._places[slot - 1]] if slot else 0
            for twin in range(self.count + 1):
                if twin < self.count and self.rules.rows[twin] == self.rules.rows[place]:
                    self.scores[place] = self.scores[twin]
                    break
        if twin < self.count:
            self.left -= not self.taken[twin]
            self.taken[twin], self.weights[twin] = True, 0
        if self.rules is not None:
            self.rules.put(twin if twin < self.count else place)
        if self.explorer is not None:
            self.explorer.close(self.rules.rows[place])

    cdef inline void _note(self, Py_ssize_t slot, Py_ssize_t place, float chance) noexcept nogil:
        if self.marginals is not None:
            self.marginals[slot, place] += chance

    cdef Py_ssize_t _best(self, Py_ssize_t but, int *least) noexcept nogil:
        """The best candidate of those that break the rules least, or -1."""
        cdef uint64_t best = 0
        cdef Py_ssize_t i, place
        cdef int cost
        least[0] = INT_MAX
        while self.taken[place_of(self.keys[self.head])]:
            self.head += 1
        for i in range(self.head, self.count):
            place = place_of(self.keys[i])
            if self.taken[place] or place == but:
                continue
            cost = 0 if self.rules is None else self.rules.cost(place)
            if cost < least[0] or cost == least[0] and self.keys[i] > best:
                best, least[0] = self.keys[i], cost
            if not cost and i < self.ordered:
                break
        return place_of(best)

    cdef Py_ssize_t _swap(self, Py_ssize_t slot, double rate, float *propensity) noexcept nogil:
        """The best candidate or, at a small rate, the next: that shows what position is worth."""
        cdef int cost
        cdef Py_ssize_t second, best = self._best(-1, &cost)
        if (rate > 0 and not cost and slot + 1 < self.slots
                and not (slot and self._swaps[slot - 1] == _SWAPPED)
                and not (self.forced is not None and self.forced[slot + 1] >= 0)
                and not (self.explorer is not None and self.explorer.reserves(slot + 1))):
            second = self._best(best, &cost)
            if not cost and (self.rules is None or self.rules.may_swap(best, second)):
                self._note(slot, best, 1 - rate)
                self._note(slot, second, rate)
                if uniform(&self.state) < rate:
                    self._swaps[slot], propensity[0] = _SWAPPED, rate
                    return second
                self._swaps[slot], propensity[0] = _KEPT, 1 - rate
                return best
        self._note(slot, best, 1)
        return best

    cdef Py_ssize_t _sample(self, Py_ssize_t slot, double temperature,
                            float *propensity) noexcept nogil:
        # Slot by slot rather than by Gumbel noise, so that a propensity holds after the rules.
        cdef float *weights = &self.weights[0]
        cdef float *sums = &self.sums[0]
        cdef int32_t *costs = &self.costs[0]
        cdef Py_ssize_t i, block, blocks = (self.count + BLOCK - 1) // BLOCK
        cdef int least = 0
        cdef double total, target
        if self.rules is not None:
            weights, least = &self.allowed[0], INT_MAX
            self.rules.costs(costs, 0, self.count)
            for i in range(self.count):
                least = min(least, costs[i] | -<int>self.taken[i] & INT_MAX)
            self._allow(least)
        elif slot:
            block = self._places[slot - 1] // BLOCK
            sums[block] = _sum(weights + BLOCK * block, BLOCK)
        total = _sum(sums, blocks)
        if not 1e-20 < total < 1e30:
            self._weigh(least, temperature)
            self._allow(least)
            total = _sum(sums, blocks)
        for i in range(0 if self.marginals is None else self.count):
            self.marginals[slot, i] += weights[i] / total
        target = uniform(&self.state) * total
        block = _reach(sums, blocks, &target)
        i = BLOCK * block + _reach(weights + BLOCK * block, BLOCK, &target)
        propensity[0] = weights[i] / total
        return i

    cdef void _weigh(self, int least, double temperature) noexcept nogil:
        """Relative to the best that is allowed, so that no scale of scores overflows."""
        cdef double best = -INFINITY, scale = min(1 / temperature, 1e200)
        cdef float *weights = &self.weights[0]
        cdef const uint8_t *taken = &self.taken[0]
        cdef const int32_t *costs = &self.costs[0]
        cdef Py_ssize_t i, count = self.count
        for i in range(count):
            weights[i] = _finite(self.scores[i])
            if weights[i] > best and costs[i] == least and not taken[i]:
                best = weights[i]
        for i in range(count):
            weights[i] = min((weights[i] - best) * scale, 75)
        for i in range(count):
            weights[i] = 0 if taken[i] else expf(weights[i])

    cdef void _allow(self, int least) noexcept nogil:
        cdef const float *weights = &self.weights[0]
        cdef const int32_t *costs = &self.costs[0]
        cdef float *allowed = &self.allowed[0]
        cdef Py_ssize_t i, blocks = (self.count + BLOCK - 1) // BLOCK
        for i in range(BLOCK * blocks):
            allowed[i] = weights[i] * <float>(costs[i] == least)
        for i in range(blocks):
            self.sums[i] = _sum(allowed + BLOCK * i, BLOCK)


cdef inline float _sum(const float *values, Py_ssize_t count) noexcept nogil:
    """Reads on to a multiple of eight, in separate sums that become vector instructions."""
    cdef float s[8]
    cdef Py_ssize_t i, lane
    memset(s, 0, sizeof(s))
    for i in range((count + 7) // 8):
        for lane in range(8):
            s[lane] += values[8 * i + lane]
    return (s[0] + s[4]) + (s[1] + s[5]) + ((s[2] + s[6]) + (s[3] + s[7]))


cdef inline Py_ssize_t _reach(const float *weights, Py_ssize_t count,
                              double *target) noexcept nogil:
    """The place where the running sum passes the target, which is left as what remains of it."""
    cdef Py_ssize_t i, last = 0
    for i in range(count):
        if weights[i] > 0:
            if target[0] <= weights[i]:
                return i
            last, target[0] = i, target[0] - weights[i]
    return last


cdef inline float _finite(float score) noexcept nogil:
    if isfinite(score):
        return score
    return 3.4028234e38 if score > 0 else -3.4028234e38
