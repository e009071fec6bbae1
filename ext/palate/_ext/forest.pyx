# cython: auto_pickle=False
"""Scores rows with a tree ensemble, without a branch per node.

Each value becomes its rank among its feature's thresholds. The ranks of a block of rows are then
kept as masks, one bit a row, so that a few logic instructions take the whole block through a node.
Leaves are 24-bit integers, whose sums are exact: every form gives the same margins.
"""

import os

import numpy as np

from palate.errors import InputError, PalateError

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport free, malloc
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlclose, dlerror, dlopen, dlsym


cdef extern from "forest_simd.h" nogil:
    enum:
        LOW
        HIGH
        HIGH_OR_MISSING
        MASKS_PER_FEATURE
        MIN_DEPTH
        MAX_DEPTH
        LEAF_BYTES

    ctypedef struct Form:
        int width
        void (*make_masks)(const float*, size_t, const float*, int, void*) noexcept nogil
        void (*sum_leaves)(
            const void*, const uint16_t*, const uint8_t*, size_t, int, int, uint32_t*
        ) noexcept nogil

    const Form* find_form(int width, bint permutes)

cdef enum:
    MAX_WIDTH = 64
    MAX_BLOCK_ROWS = 8 * MAX_WIDTH
    SEARCH_TREE_SIZE = 256
    TREES_PER_SUM = 256  # more would overflow the 16-bit sums of bytes

DEPTH_LIMIT = MAX_DEPTH
THRESHOLD_LIMIT = SEARCH_TREE_SIZE - 1
USED_FEATURE_LIMIT = 65536 // MASKS_PER_FEATURE  # a node names its masks in 16 bits

cdef dict WIDTHS = {"vbmi": 64, "avx512": 64, "avx2": 32, "baseline": 16}  # fastest first


cdef const Form* form_named(str name) except? NULL:
    return find_form(WIDTHS[name], name == "vbmi")


def supported_forms() -> list[str]:
    """The forms that this processor can run, fastest first."""
    return [name for name in WIDTHS if form_named(name) != NULL]


def default_form() -> str:
    """The fastest supported form that PALATE_SIMD allows."""
    cap = os.environ.get("PALATE_SIMD") or "vbmi"
    if cap not in WIDTHS:
        raise InputError(f"PALATE_SIMD is {cap!r}. Use one of {', '.join(WIDTHS)}, or unset it.")
    for name in list(WIDTHS)[list(WIDTHS).index(cap):]:
        if form_named(name) != NULL:
            return name
    raise PalateError("This processor lacks SSSE3. Train with the tl2cgen scorer instead.")


cdef int check_call(
    const float[:, ::1] features, Py_ssize_t feature_count, Py_ssize_t count, Py_ssize_t out_size
) except -1:
    cdef Py_ssize_t stride = features.shape[1]
    if features.shape[0] != feature_count:
        raise ValueError(f"expected {feature_count} features, got {features.shape[0]}")
    if stride % MAX_WIDTH or not 0 <= count <= stride:
        raise ValueError(f"the stride, {stride}, must be a multiple of 64 that holds {count} rows")
    if out_size < stride:
        raise ValueError(f"out has {out_size} places, fewer than the stride, {stride}")
    return 0


cdef int check_trees(
    Py_ssize_t feature_count, double base_score, features, thresholds, missing_right, leaves
) except -1:
    if leaves.ndim != 2 or leaves.shape[1] not in [2**n for n in range(MAX_DEPTH + 1)]:
        raise ValueError(f"leaves of shape {leaves.shape} are not those of full trees")
    node_shape = (leaves.shape[0], leaves.shape[1] - 1)
    for name, array, dtype, shape in [
        ("features", features, np.int32, node_shape),
        ("thresholds", thresholds, np.float32, node_shape),
        ("missing_right", missing_right, np.bool_, node_shape),
        ("leaves", leaves, np.float32, leaves.shape),
    ]:
        if array.dtype != dtype or array.shape != shape:
            raise ValueError(f"{name} must be {np.dtype(dtype)} of shape {shape}")
    if feature_count < 0 or ((features < -1) | (features >= feature_count)).any():
        raise ValueError(f"a node splits on a feature that is not among the {feature_count}")
    if np.isnan(thresholds).any() or not np.isfinite(leaves).all() or not np.isfinite(base_score):
        raise ValueError("a threshold, a leaf or the base score is not a number")
    return 0


cdef aligned_zeros(shape, dtype):
    """A vector that straddles two cache lines costs two loads."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + MAX_WIDTH, np.uint8)
    start = -memory.ctypes.data % MAX_WIDTH
    return memory[start:start + size].view(dtype).reshape(shape)


cdef search_tree(cuts):
    """Lays sorted thresholds out level by level, level n at offset 2^n."""
    levels = len(cuts).bit_length()
    # No value is at least NaN, so the padding adds to no rank, not even infinity's.
    padded = np.full(2**levels - 1, np.nan, np.float32)
    padded[:len(cuts)] = cuts
    tree = np.zeros(SEARCH_TREE_SIZE, np.float32)
    for level in range(levels):
        step = 2 ** (levels - level)
        tree[2**level:2 ** (level + 1)] = padded[step // 2 - 1::step]
    return tree


cdef leaf_tables(steps, bint permutes):
    """Splits integer leaves into byte planes. For shuffles, a run of 16 is XOR the one before."""
    planes = np.stack([steps >> 8 * byte for byte in range(LEAF_BYTES)], axis=1).astype(np.uint8)
    if permutes:
        return planes
    # The look-up goes by halves of 128, since a shuffle's index has seven bits.
    later = np.flatnonzero(np.arange(planes.shape[2]) % 128 >= 16)
    planes[:, :, later] ^= planes[:, :, later - 16]
    return planes


cdef class BinnedForest:
    """Full trees of one depth. Nodes go level by level; `features` is -1 where one is padding.

    A row goes right when its value is at least the threshold, or is NaN and `missing_right` is set.
    Raises ValueError for arrays that do not describe such trees.
    """

    cdef readonly Py_ssize_t feature_count
    cdef readonly str form
    cdef const Form* kernels
    cdef int depth
    cdef double offset, step
    cdef const int32_t[::1] used_features
    cdef const uint8_t[::1] search_levels
    cdef const float[:, ::1] search_trees
    cdef const uint16_t[:, :, ::1] nodes
    cdef const uint8_t[:, :, ::1] leaves
    cdef list spare_masks

    def __cinit__(
        self,
        Py_ssize_t feature_count,
        double base_score,
        features,
        thresholds,
        missing_right,
        leaves,
        form=None,
    ):
        check_trees(feature_count, base_score, features, thresholds, missing_right, leaves)
        self.form = default_form() if form is None else form
        if self.form not in supported_forms():
            raise PalateError(f"This processor runs {supported_forms()}, not {self.form!r}.")
        self.kernels = form_named(self.form)
        self.feature_count = feature_count
        self.depth = max(leaves.shape[1].bit_length() - 1, MIN_DEPTH)
        self.spare_masks = []
        self.prepare_nodes(features, thresholds, missing_right)
        self.prepare_leaves(base_score, leaves)

    cdef prepare_nodes(self, features, thresholds, missing_right):
        used = np.unique(features[features >= 0])
        if len(used) > USED_FEATURE_LIMIT:
            raise ValueError(f"the trees use more than {USED_FEATURE_LIMIT} features")
        levels = np.zeros(len(used), np.uint8)
        search_trees = aligned_zeros((len(used), SEARCH_TREE_SIZE), np.float32)
        # Padding nodes read masks 0 and 1. Either turn leads to the same leaf value.
        nodes = np.zeros((len(features), (1 << self.depth) - 1, 2), np.uint16)
        for position, feature in enumerate(used):
            splits = np.nonzero(features == feature)
            cuts, below = np.unique(thresholds[splits], return_inverse=True)
            if len(cuts) > THRESHOLD_LIMIT:
                raise ValueError(f"feature {feature} has more than {THRESHOLD_LIMIT} thresholds")
            levels[position] = len(cuts).bit_length()
            search_trees[position] = search_tree(cuts)
            high, low = np.divmod(below + 1, 16)
            high += np.where(missing_right[splits], HIGH_OR_MISSING, HIGH)
            nodes[splits] = position * MASKS_PER_FEATURE + np.stack([LOW + low, high], axis=1)
        self.used_features = used
        self.search_levels = levels
        self.search_trees = search_trees
        self.nodes = nodes

    cdef prepare_leaves(self, double base_score, leaves):
        values = np.repeat(leaves.astype(np.float64), (1 << self.depth) // leaves.shape[1], axis=1)
        lowest = values.min(axis=1, keepdims=True)
        values -= lowest
        self.offset = base_score + lowest.sum()
        self.step = (values.max(initial=0) or 1) / ((1 << 8 * LEAF_BYTES) - 1)
        steps = np.rint(values / self.step).astype(np.uint32, order="C")
        self.leaves = leaf_tables(steps, self.form == "vbmi")

    def score(
        self, const float[:, ::1] features not None, Py_ssize_t count, float[::1] out not None
    ):
        """Writes the margins of the first `count` columns of `features` to `out`."""
        check_call(features, self.feature_count, count, out.shape[0])
        # Kept between calls: the allocator would hand so large a block back to the system.
        cdef bytearray memory
        try:
            memory = self.spare_masks.pop()
        except IndexError:
            mask_count = max(self.used_features.shape[0], 1) * MASKS_PER_FEATURE
            memory = bytearray(mask_count * self.kernels.width + MAX_WIDTH)
        cdef char* masks = memory
        masks += -<uintptr_t>masks % MAX_WIDTH
        cdef Py_ssize_t start = 0, rows
        with nogil:
            while start < count:
                rows = min(count - start, 8 * self.kernels.width)
                self.make_masks(features, start, rows, masks)
                self.write_margins(masks, rows, &out[start])
                start += rows
        self.spare_masks.append(memory)

    cdef void make_masks(
        self, const float[:, ::1] features, Py_ssize_t start, Py_ssize_t rows, char* masks
    ) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.used_features.shape[0]):
            self.kernels.make_masks(
                &features[self.used_features[position], start],
                rows,
                &self.search_trees[position, 0],
                self.search_levels[position],
                masks + position * MASKS_PER_FEATURE * self.kernels.width,
            )

    cdef void write_margins(self, const char* masks, Py_ssize_t rows, float* out) noexcept nogil:
        cdef uint32_t[MAX_BLOCK_ROWS] sums
        cdef double[MAX_BLOCK_ROWS] totals
        cdef Py_ssize_t row, trees, first = 0
        for row in range(rows):
            totals[row] = 0
        while first < self.nodes.shape[0]:
            trees = min(self.nodes.shape[0] - first, <Py_ssize_t>TREES_PER_SUM)
            self.kernels.sum_leaves(
                masks, &self.nodes[first, 0, 0], &self.leaves[first, 0, 0], trees, self.depth,
                (rows - 1) // self.kernels.width + 1, sums,
            )
            for row in range(rows):
                totals[row] += sums[row]
            first += trees
        for row in range(rows):
            out[row] = <float>(self.offset + self.step * totals[row])


# TL2cgen's calling convention: a value, or -1 in the same bytes when it is missing.
cdef union Entry:
    int32_t missing
    float value

ctypedef void (*Predict)(Entry* row, int margin_only, float* result) noexcept nogil
ctypedef int32_t (*CountFeatures)() noexcept nogil


cdef class LibraryForest:
    """A shared library that TL2cgen compiled. Raises ValueError if it cannot be loaded."""

    cdef readonly Py_ssize_t feature_count
    cdef void* library
    cdef Predict predict

    def __cinit__(self, path):
        self.library = dlopen(os.fsencode(os.path.abspath(path)), RTLD_NOW | RTLD_LOCAL)
        if self.library == NULL:
            raise ValueError(os.fsdecode(dlerror()))
        cdef CountFeatures count_features = <CountFeatures>dlsym(self.library, "get_num_feature")
        self.predict = <Predict>dlsym(self.library, "predict")
        if count_features == NULL or self.predict == NULL:
            raise ValueError(f"{path} was not compiled by TL2cgen")
        self.feature_count = count_features()

    def __dealloc__(self):
        if self.library != NULL:
            dlclose(self.library)

    def score(
        self, const float[:, ::1] features not None, Py_ssize_t count, float[::1] out not None
    ):
        """Writes the margins of the first `count` columns of `features` to `out`."""
        check_call(features, self.feature_count, count, out.shape[0])
        cdef Entry* entries = <Entry*>malloc((self.feature_count + 1) * sizeof(Entry))
        if entries == NULL:
            raise MemoryError
        cdef Py_ssize_t row, feature
        with nogil:
            for row in range(count):
                for feature in range(self.feature_count):
                    entries[feature].value = features[feature, row]
                    if isnan(entries[feature].value):
                        entries[feature].missing = -1
                out[row] = 0
                self.predict(entries, 1, &out[row])
        free(entries)
