"""Picks the features that an explanation names."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from palate._ext.layout cimport Learned

import numpy as np

cdef enum:
    NODES = 256
    MOST_NAMED = 4

cdef packed struct Praise:
    uint8_t node
    float quality  # scaled so that a product with an interest must reach 1 to be named

cdef Praise _sample[1]
PRAISE = np.asarray(<Praise[:1]>_sample).dtype
MAX_NODES = NODES
# What each byte of Learned.interests stands for: sixteen steps to a doubling, up to 256.
INTERESTS = np.append(0, np.exp2(np.arange(-126, 129) / 16)).astype(np.float32)
cdef const float[::1] _interests = INTERESTS


cdef class Picker:
    """Nodes are in preorder, and so are each row's praises."""

    cdef list names
    cdef int ends[NODES]
    cdef const int64_t[::1] starts
    cdef const Praise[::1] praises

    def __init__(self, list names not None, list ends not None,
                 const int64_t[::1] starts not None, const Praise[::1] praises not None):
        lengths, nodes = np.diff(starts), np.asarray(praises)["node"]
        if not (
            len(names) == len(ends) <= NODES
            and starts.shape[0] and starts[0] == 0 and lengths.sum() == praises.shape[0]
            and ((lengths >= 0) & (lengths <= NODES)).all() and (nodes < len(names)).all()
        ):
            raise ValueError("the praises do not fit the tree")
        self.names, self.starts, self.praises = names, starts, praises
        for node, end in enumerate(ends):
            self.ends[node] = end

    def pick(self, bytes learned not None, const int32_t[::1] rows not None, int most):
        """For each row, the names of greatest total utility with none above another, best first."""
        if not 0 < most <= MOST_NAMED:
            raise ValueError(f"name 1 to {MOST_NAMED} features")
        cdef const Learned *user = <const Learned *><const char *>learned
        cdef Py_ssize_t i, known = (self.starts.shape[0] - 1) * (len(learned) == sizeof(Learned))
        cdef int picks[MOST_NAMED]
        cdef int found, _place
        cdef list named = []
        for i in range(rows.shape[0]):
            found = self._pick(user.interests, rows[i], most, picks) if 0 <= rows[i] < known else 0
            named.append([self.names[picks[_place]] for _place in range(found)])
        return named

    cdef int _pick(self, const uint8_t *interests, int32_t row, int most, int *picks) noexcept:
        # The knapsack over the tree, flattened: best[i][t] is the most that t picks from i on can
        # give. Passing over i opens its subtree, and taking i skips it.
        cdef int count = self.starts[row + 1] - self.starts[row]
        if not count:
            return 0
        cdef const Praise *own = &self.praises[self.starts[row]]
        cdef float best[NODES + 1][MOST_NAMED + 1]
        cdef float utility[NODES]
        cdef float ranked[MOST_NAMED]
        cdef int past[NODES]
        cdef int i, t, place, found = 0
        for t in range(most + 1):
            best[count][t] = 0
        for i in range(count - 1, -1, -1):
            utility[i] = _interests[interests[own[i].node]] * own[i].quality
            if utility[i] < 1:
                utility[i] = 0
            past[i] = i + 1
            while past[i] < count and own[past[i]].node < self.ends[own[i].node]:
                past[i] = past[past[i]]
            best[i][0] = 0
            for t in range(1, most + 1):
                best[i][t] = max(best[i + 1][t], utility[i] + best[past[i]][t - 1])
        i = 0
        while i < count and found < most:
            if best[i][most - found] > best[i + 1][most - found]:
                place = found
                while place and ranked[place - 1] < utility[i]:
                    ranked[place], picks[place] = ranked[place - 1], picks[place - 1]
                    place -= 1
                ranked[place], picks[place] = utility[i], own[i].node
                found += 1
                i = past[i]
            else:
                i += 1
        return found
