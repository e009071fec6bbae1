"""Finds what raised each item of a page: the trees score it again without each possible cause."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memmove

from palate._ext.layout cimport THUMB_UP
from palate._ext.series cimport largest
from palate._ext.tables cimport check_rows
from palate._ext.viewer cimport (
    MAX_LIKED, SEARCHES_READ, Cue, Viewer, recency,
)

import numpy as np

from palate._ext.features import FEATURES

MODELS = ("graph", "aspects")
# Other features are measured against the best candidate's value of these.
_SCALES = [
    place for place, name in enumerate(FEATURES)
    if f"{name}_relative" in FEATURES or name.endswith("_2nd") and "seconds" not in name
]

cdef enum:
    MODEL_COUNT = 2
    LIKES = 4  # the latest so many are tried
    CHUNK = 32  # of the page's items at a time
    MOST_CHAMPIONS = 32
    WIDTH = (CHUNK + MOST_CHAMPIONS) * (1 + LIKES + MODEL_COUNT)

cdef struct Likes:
    int32_t rows[MAX_LIKED]
    float weights[MAX_LIKED]
    float emphasis[MAX_LIKED]
    float repeats[MAX_LIKED]
    int64_t times[MAX_LIKED]
    Cue thumbs[SEARCHES_READ]


cdef class Causes:
    """After a page is ranked. It overwrites the gatherer's features."""

    cdef Viewer viewer
    cdef object gather, score, feature_array, score_array, row_array
    cdef float[:, ::1] features
    cdef float[::1] scores
    cdef int32_t[::1] rows
    cdef const int32_t[::1] candidates, scales
    cdef int32_t champions[MOST_CHAMPIONS]
    cdef Py_ssize_t champion_count
    cdef Py_ssize_t model_places[MODEL_COUNT]
    cdef float model_means[MODEL_COUNT][2]
    cdef Likes kept

    def __init__(self, Viewer viewer not None, gatherer, scorer, const int32_t[::1] candidates):
        self.viewer, self.gather, self.score = viewer, gatherer.gather, scorer.score
        self.features = self.feature_array = gatherer.features
        if self.features.shape[1] < WIDTH or len(_SCALES) > MOST_CHAMPIONS:
            raise ValueError("the gatherer has too little room")
        self.scores = self.score_array = np.zeros(self.features.shape[1], np.float32)
        self.rows = self.row_array = np.zeros(CHUNK + MOST_CHAMPIONS, np.int32)
        self.candidates, self.scales = candidates, np.array(_SCALES, np.int32)
        self.model_places = [FEATURES.index(name) for name in MODELS]

    def find(self, bytes page_rows not None, Py_ssize_t count, int64_t now, float margin):
        """For each row, the liked row that raised it most, or -1; and a byte for a model.

        The gatherer holds the features of `count` candidates. A like is named only if losing it
        costs `margin` more than losing any other does. A model's byte is its place in MODELS
        plus one, if an average value from it would cost more than the margin and any like.
        """
        cdef const int32_t *page = <const int32_t *><const char *>page_rows
        cdef Py_ssize_t first, size = len(page_rows) // 4
        likes, models = bytearray(b"\xff" * (4 * size)), bytearray(size)
        if not 0 <= count <= min(self.candidates.shape[0], self.features.shape[1]):
            raise ValueError("the count does not fit the candidates")
        if count and (self.viewer.liked_count or self.viewer.has_learned):
            self._survey(count)
            for first in range(0, size, CHUNK):
                self._explain(page + first, min(size - first, CHUNK), now, margin,
                              <int32_t *><char *>likes + first, <uint8_t *><char *>models + first)
        return likes, models

    cdef void _survey(self, Py_ssize_t count) noexcept:
        cdef Py_ssize_t scale, model, form, i, known
        cdef const float *values
        cdef float best, total
        self.champion_count = 0
        for scale in range(self.scales.shape[0]):
            values = &self.features[self.scales[scale], 0]
            best = largest(values, count)
            for i in range(count if best > -INFINITY else 0):
                if values[i] == best:
                    self.champions[self.champion_count] = self.candidates[i]
                    self.champion_count += 1
                    break
        for model in range(MODEL_COUNT):
            for form in range(2):
                values, total, known = &self.features[self.model_places[model] + form, 0], 0, 0
                for i in range(count if self.viewer.has_learned else 0):
                    if values[i] == values[i]:
                        total, known = total + values[i], known + 1
                self.model_means[model][form] = total / known if known else NAN

    cdef _explain(self, const int32_t *page, Py_ssize_t size, int64_t now, float margin,
                  int32_t *likes, uint8_t *models):
        cdef Py_ssize_t i, place, model, width = self._line_up(page, size)
        cdef Py_ssize_t tried = min(self.viewer.liked_count, LIKES), end = width * (1 + tried)
        cdef Py_ssize_t model_starts[MODEL_COUNT]
        cdef float fall, first, second
        check_rows(self.viewer.tables, self.rows, width)
        self.gather(self.row_array, width, now, 0)
        self._keep()
        for place in range(tried):
            self._forget(place)
            try:
                self.gather(self.row_array, width, now, width * (1 + place))
            finally:
                self._restore()
        for model in range(MODEL_COUNT):
            model_starts[model] = 0
            if self.model_means[model][0] == self.model_means[model][0]:
                self._level(model, size, end)
                model_starts[model], end = end, end + size
        self.score(self.feature_array, end, self.score_array)
        for i in range(size):
            first = second = 0
            for place in range(tried):
                fall = self.scores[i] - self.scores[width * (1 + place) + i]
                if fall > first:
                    first, second, likes[i] = fall, first, self.viewer.liked[place]
                else:
                    second = max(second, fall)
            if first - second < margin:
                likes[i] = -1
            first = max(first, margin)
            for model in range(MODEL_COUNT):
                fall = self.scores[i] - self.scores[model_starts[model] + i]
                if fall > first:
                    first, models[i] = fall, model + 1

    cdef Py_ssize_t _line_up(self, const int32_t *page, Py_ssize_t size) noexcept:
        """The page's rows, and then the candidates that give the relative features their scale."""
        cdef Py_ssize_t i, j, width = size
        cdef bint new
        memcpy(&self.rows[0], page, 4 * size)
        for i in range(self.champion_count):
            new = True
            for j in range(width):
                new &= self.rows[j] != self.champions[i]
            self.rows[width] = self.champions[i]
            width += new
        return width

    cdef void _level(self, Py_ssize_t model, Py_ssize_t size, Py_ssize_t start) noexcept:
        """A copy of the page's features, with the candidates' mean for a model's."""
        cdef Py_ssize_t feature, form, i
        for feature in range(self.features.shape[0]):
            memcpy(&self.features[feature, start], &self.features[feature, 0], 4 * size)
        for form in range(2):
            feature = self.model_places[model] + form
            for i in range(size):
                if self.features[feature, i] == self.features[feature, i]:
                    self.features[feature, start + i] = self.model_means[model][form]

    cdef void _keep(self) noexcept:
        cdef Viewer viewer = self.viewer
        self.kept.rows, self.kept.weights = viewer.liked, viewer.weights
        self.kept.emphasis, self.kept.repeats = viewer.emphasis, viewer.repeats
        self.kept.times = viewer.times
        memcpy(self.kept.thumbs, viewer.cues[<int>THUMB_UP], sizeof(self.kept.thumbs))

    cdef void _forget(self, Py_ssize_t place) noexcept:
        """As if one like had not happened. The long-term vectors stay as they are."""
        cdef Viewer viewer = self.viewer
        cdef int32_t row = viewer.liked[place]
        cdef Py_ssize_t i, later = viewer.liked_count - place - 1
        memmove(viewer.liked + place, viewer.liked + place + 1, 4 * later)
        memmove(viewer.weights + place, viewer.weights + place + 1, 4 * later)
        memmove(viewer.repeats + place, viewer.repeats + place + 1, 4 * later)
        memmove(viewer.times + place, viewer.times + place + 1, 8 * later)
        viewer.liked_count -= 1
        viewer.history_length -= 1
        for i in range(place, viewer.liked_count):
            viewer.emphasis[i] = recency(i) * viewer.weights[i]
        for i in range(viewer.cue_counts[<int>THUMB_UP]):
            if viewer.cues[<int>THUMB_UP][i].anchor == row:
                viewer.cues[<int>THUMB_UP][i].length = 0

    cdef void _restore(self) noexcept:
        cdef Viewer viewer = self.viewer
        viewer.liked, viewer.weights = self.kept.rows, self.kept.weights
        viewer.emphasis, viewer.repeats = self.kept.emphasis, self.kept.repeats
        viewer.times = self.kept.times
        memcpy(viewer.cues[<int>THUMB_UP], self.kept.thumbs, sizeof(self.kept.thumbs))
        viewer.liked_count += 1
        viewer.history_length += 1
