# Top-k on 64-bit keys that pack a score above a place, so that ties go to the earlier place.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t ranked(float score, int32_t place) noexcept nogil:
    cdef uint32_t bits
    score += 0  # -0 ties with 0
    memcpy(&bits, &score, 4)
    bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U
    return <uint64_t>bits << 32 | <uint32_t>~place


cdef inline float score_of(uint64_t key) noexcept nogil:
    cdef uint32_t bits = key >> 32
    cdef float score
    bits ^= 0x80000000U if bits >> 31 else 0xFFFFFFFFU
    memcpy(&score, &bits, 4)
    return score


cdef inline int32_t place_of(uint64_t key) noexcept nogil:
    return ~<int32_t>key


cdef inline Py_ssize_t keep_best(uint64_t *keys, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Move the k largest keys to the front, in no order, and return how many that is."""
    cdef Py_ssize_t low = 0, high = count, middle, split, i
    cdef uint64_t pivot, key
    while low < k < high:
        middle = (low + high) // 2
        if (keys[low] > keys[middle]) != (keys[low] > keys[high - 1]):
            middle = low
        elif (keys[high - 1] > keys[low]) != (keys[high - 1] > keys[middle]):
            middle = high - 1
        pivot = keys[middle]
        keys[middle] = keys[high - 1]
        split = low
        # Swapping every key costs less than a branch that cannot be predicted.
        for i in range(low, high - 1):
            key = keys[i]
            keys[i] = keys[split]
            keys[split] = key
            split += key > pivot
        keys[high - 1] = keys[split]
        keys[split] = pivot
        if split < k:
            low = split + 1
        else:
            high = split
    return min(count, k)


cdef inline Py_ssize_t sort_best(uint64_t *keys, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Like keep_best, with the largest first."""
    cdef Py_ssize_t i, j
    cdef uint64_t key
    k = keep_best(keys, count, k)
    if k > 24:
        sort_best(keys, k, k // 2)
        sort_best(keys + k // 2, k - k // 2, k - k // 2)
        return k
    for i in range(1, k):
        key, j = keys[i], i
        while j and keys[j - 1] < key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key
    return k


cdef inline void sift_down(uint64_t *heap, Py_ssize_t size, Py_ssize_t at) noexcept nogil:
    """Restore a heap with the largest key on top."""
    cdef Py_ssize_t child = 2 * at + 1
    while child < size:
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[at] >= heap[child]:
            return
        heap[at], heap[child] = heap[child], heap[at]
        at, child = child, 2 * child + 1
