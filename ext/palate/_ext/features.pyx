"""The feature gather: one row for each feature, one column for each candidate. NaN is missing."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int8_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from palate._ext.layout cimport (
    CUE_KINDS, DIMENSIONS, FOLLOWS, NUMBERS, TAGS, TIME_SCALES, TRAITS, Item, Learned, Link,
    Standing, Totals, Vector, bit_count,
)
from palate._ext.matches cimport lowest_bit
from palate._ext.series cimport fill, largest, minus, over_best
from palate._ext.tables cimport Tables, check_rows, links_of
from palate._ext.vectors cimport add_scaled, dots, prefetch, set_direction, wide_void
from palate._ext.viewer cimport (
    ANCHORS, RECENT, SHORT_TERM, Viewer, link_limit, recency, relation_to,
)

import numpy as np

from palate._ext.tables import VECTOR

# In the order that gather writes them.
FEATURES = (
    *(f"covisit_{kind}_{window}" for kind in ("near", "wide", "back")
      for window in ("1", "1_relative", "2nd", "5", "5_relative", "30", "30_relative")),
    "covisit_hits", "search", "thumbs_up", "thumbs_down",
    *(f"{space}_{window}" for space in ("als", "content")
      for window in ("1", "1_relative", "2nd", "5", "5_relative", "30", "30_relative",
                     "long", "long_relative", "disliked")),
    "content_medoid",
    *(f"{vector}{form}" for vector in ("sequence", "sequence_long", "graph", "aspects")
      for form in ("", "_relative")),
    "category_1", "category_30",
    *(f"tag{tag}_{window}" for tag in range(TAGS) for window in ("1", "30")),
    *(f"number{number}{form}" for number in range(NUMBERS) for form in ("", "_from_1", "_from_30")),
    "trend_hours", "trend_day", "trend_week", "trend_months", "rising",
    "popularity", "popularity_over_usual", "click_rate", "dislike_rate", "age", "born_after_1",
    "audience_age_gap", "audience_gender_match", "popularity_bucket", "popularity_per_presentation",
    "followed", "liked_place", "liked_times",
    "history_length", "last_weight", "seconds_1_to_2nd", "seconds_1_to_5th",
    "user_age", "user_gender", *(f"user_trait{trait}" for trait in range(TRAITS - 2)),
)

cdef enum:
    BANDS = 4  # the latest item, the second, the third to fifth, and the rest of the recent ones
    TAG_BUCKETS = 1024

cdef double DAY = 86400e6
_NO_ITEMS = np.zeros(0, VECTOR)


@cython.final
cdef class Gatherer:
    cdef readonly object features
    cdef float[:, ::1] _features
    cdef float[:, ::1] spare
    cdef const Vector[::1] sequence_items, graph_items, aspect_items
    cdef int32_t[::1] known_rows
    cdef const uint32_t[:] plays
    cdef Viewer viewer
    cdef Tables tables
    cdef const Item *items
    cdef const int32_t *rows
    cdef Py_ssize_t capacity, count, recent, written, first

    def __init__(self, Viewer viewer not None, Py_ssize_t capacity, const uint32_t[:] plays,
                 const Vector[::1] sequence_items not None=_NO_ITEMS,
                 const Vector[::1] graph_items not None=_NO_ITEMS,
                 const Vector[::1] aspect_items not None=_NO_ITEMS):
        """`plays` are each row's engagements since it was first shown.

        The optional models have a vector for each of the first rows.
        """
        if not 0 < capacity < 0xFFFF:
            raise ValueError("the capacity does not fit a mark")
        self.viewer, self.tables, self.items = viewer, viewer.tables, viewer.tables.items
        self.sequence_items, self.graph_items = sequence_items, graph_items
        if plays.shape[0] < viewer.tables.capacity:
            raise ValueError("the plays belong to another catalogue")
        self.aspect_items, self.plays = aspect_items, plays
        self.capacity, self.known_rows = capacity, np.zeros(capacity, np.int32)
        # An odd number of blocks, or every feature would land on the same few cache sets.
        stride = ((capacity + 63) // 64 | 1) * 64
        self._features = self.features = np.zeros((len(FEATURES), stride), np.float32)
        self.spare = np.zeros((BANDS - 1, stride), np.float32)

    def gather(self, const int32_t[::1] rows, Py_ssize_t count, int64_t now, Py_ssize_t first=0):
        """Describe the first count rows, which must be distinct, in the columns from `first` on."""
        check_rows(self.tables, rows, count)
        if not 0 <= first <= self.capacity - count:
            raise ValueError("too many candidates")
        if not count:
            return
        self.rows, self.count, self.written, self.first = &rows[0], count, 0, first
        self.recent = min(self.viewer.liked_count, RECENT)
        with nogil:
            _describe(self, now)

    cdef inline float *_next(self) noexcept nogil:
        self.written += 1
        return &self._features[self.written - 1, self.first]

    cdef inline const Item *_liked(self, Py_ssize_t place) noexcept nogil:
        return self.items + self.viewer.liked[place]

    cdef void _covisits(self) noexcept nogil:
        cdef uint16_t *marks = &self.viewer.marks[0]
        cdef const float *strengths = self.tables.strengths
        cdef const Link *links = NULL
        cdef Py_ssize_t place, i, kind, band, found, mark, count = self.count
        cdef int32_t hits[256]
        # By kind of link, and then for any link: a sum for each band.
        cdef float *sums[4][BANDS]
        cdef float *relative[3][3]
        cdef float weight
        for kind in range(3):
            sums[kind][0], relative[kind][0] = self._next(), self._next()
            sums[kind][1] = self._next()
            sums[kind][2], relative[kind][1] = self._next(), self._next()
            sums[kind][3], relative[kind][2] = self._next(), self._next()
        for band in range(BANDS - 1):
            sums[3][band] = &self.spare[band, 0]
        sums[3][3] = self._next()
        for kind in range(4):
            for band in range(BANDS):
                fill(sums[kind][band], count, 0)
        for i in range(count):
            marks[self.rows[i]] = i + 1
        for place in range(self.recent):
            band = place if place < 2 else 2 if place < SHORT_TERM else 3
            weight, found = self.viewer.emphasis[place], 0
            for i in range(links_of(self.tables, self.viewer.liked[place], link_limit(place),
                                    &links)):
                hits[found] = i
                found += marks[links[i].row] != 0
            for i in range(found):
                link = links[hits[i]]
                mark = marks[link.row] - 1
                sums[0][band][mark] += weight * strengths[link.near]
                sums[1][band][mark] += weight * strengths[link.wide]
                sums[2][band][mark] += weight * strengths[link.back]
                sums[3][band][mark] += weight
        for kind in range(4):
            _widen(sums[kind][0], sums[kind][1], sums[kind][2], sums[kind][3], count)
        for kind in range(3):
            over_best(sums[kind][0], relative[kind][0], count)
            over_best(sums[kind][2], relative[kind][1], count)
            over_best(sums[kind][3], relative[kind][2], count)
        for kind in range(CUE_KINDS):
            self._cues(kind)
        for i in range(count):
            marks[self.rows[i]] = 0

    cdef void _cues(self, int kind) noexcept nogil:
        """While the candidates are marked. Missing for a user with no cue of the kind."""
        cdef float *out = fill(self._next(), self.count, 0 if self.viewer.cue_counts[kind] else NAN)
        cdef Py_ssize_t place, i, mark
        for place in range(self.viewer.cue_counts[kind]):
            cue = self.viewer.cues[kind][place]
            for i in range(cue.length):
                mark = self.viewer.marks[cue.links[i].row]
                if mark:
                    out[mark - 1] += cue.weight * self.tables.strengths[cue.links[i].merit]

    cdef void _affinities(self, bint content, const Vector *long_term) noexcept nogil:
        """Cosines with parts of the history, in the content space or the ALS one."""
        cdef float *scales = &self.spare[0, 0]
        cdef float *out
        cdef const Item *item
        cdef Py_ssize_t i
        cdef float scale
        for i in range(self.count):
            item = self.items + self.rows[i]
            scale = item.content_scale if content else item.factor_scale
            scales[i] = scale if scale else NAN
        cdef const int32_t *liked = self.viewer.liked
        self._below_best(self._toward(content, liked, min(self.recent, 1)))
        self._toward(content, liked + 1, min(self.recent - 1, 1))
        self._below_best(self._toward(content, liked, min(self.recent, SHORT_TERM)))
        self._below_best(self._toward(content, liked, self.recent))
        out = self._cosines(content, long_term.values, long_term.scale, self._next())
        if not content:  # ALS predicts by the dot product
            for i in range(self.count):
                out[i] *= self.items[self.rows[i]].factor_norm
        self._below_best(out)
        self._toward(content, self.viewer.disliked, self.viewer.disliked_count)

    cdef float *_toward(self, bint content, const int32_t *rows, Py_ssize_t count) noexcept nogil:
        cdef float total[DIMENSIONS]
        cdef Vector mean
        cdef float weight
        cdef const Item *item
        cdef Py_ssize_t place
        memset(total, 0, sizeof(total))
        for place in range(count):
            item = self.items + rows[place]
            weight = self.viewer.emphasis[place] if rows == self.viewer.liked else recency(place)
            if content:
                add_scaled(total, item.content, item.content_scale * weight)
            else:
                add_scaled(total, item.factors, item.factor_scale * weight)
        set_direction(&mean, total)
        return self._cosines(content, mean.values, mean.scale, self._next())

    cdef float *_cosines(self, bint content, const int8_t *query, float scale,
                         float *out) noexcept nogil:
        cdef const float *scales = &self.spare[0, 0]
        cdef const int8_t *base = self.tables.items.factors
        cdef Py_ssize_t i, count = self.count
        if content:
            base = self.tables.items.content
        if not scale:
            return fill(out, count, NAN)
        dots(base, sizeof(Item), self.rows, count, query, out)
        for i in range(count):
            out[i] *= scales[i] * scale
        return out

    cdef void _below_best(self, const float *values) noexcept nogil:
        cdef float *out = self._next()
        cdef Py_ssize_t i, count = self.count
        cdef float best = largest(values, count)
        for i in range(count):
            out[i] = values[i] - best

    cdef void _medoids(self) noexcept nogil:
        cdef float *out = fill(self._next(), self.count, NAN)
        cdef float *cosines = &self.spare[1, 0]
        cdef const Item *medoid
        cdef Py_ssize_t taste, i, count = self.count
        for taste in range(SHORT_TERM, ANCHORS):
            if self.viewer.anchors[taste] >= 0:
                medoid = self.items + self.viewer.anchors[taste]
                self._cosines(True, medoid.content, medoid.content_scale, cosines)
                for i in range(count):
                    out[i] = out[i] if out[i] > cosines[i] else cosines[i]

    cdef void _learned(self, const Vector[::1] items, const Vector *user,
                       float normaliser) noexcept nogil:
        cdef float *out = self._next()
        cdef Py_ssize_t i, count = self.count, known = items.shape[0]
        cdef int32_t *rows = &self.known_rows[0]
        cdef float scale
        if not (known and self.viewer.has_learned and user.scale):
            fill(out, count, NAN)
            fill(self._next(), count, NAN)
            return
        for i in range(count):
            rows[i] = min(self.rows[i], known - 1)
        dots(items[0].values, sizeof(Vector), rows, count, user.values, out)
        for i in range(count):
            scale = items[rows[i]].scale if self.rows[i] < known else 0
            out[i] = out[i] * scale * user.scale - normaliser if scale else NAN
        self._below_best(out)

    cdef void _categories(self) noexcept nogil:
        """The overlap with the latest item's, and the mean weight of the item's in recent ones."""
        cdef float *latest = self._next()
        cdef float *usual = self._next()
        cdef float weights[64]
        cdef uint64_t bits, last = self._liked(0).categories if self.recent else 0
        cdef Py_ssize_t place, i, _step
        cdef float total = 0, own, shared, weight
        memset(weights, 0, sizeof(weights))
        for place in range(self.recent):
            bits = self._liked(place).categories
            total += recency(place)
            while bits:
                weights[lowest_bit(bits)] += recency(place)
                bits &= bits - 1
        for i in range(self.count):
            bits = self.items[self.rows[i]].categories
            own, shared, weight = bit_count(bits), bit_count(bits & last), 0
            while bits:  # by threes, so that the loop's end is seldom a surprise
                for _step in range(3):
                    weight += weights[lowest_bit(bits | <uint64_t>1 << 63)] * (bits != 0)
                    bits &= bits - 1
            latest[i] = shared / (own + bit_count(last) - shared) if last else NAN
            usual[i] = weight / (own * total)

    cdef void _tags(self) noexcept nogil:
        """Whether the latest item has the tag, and the weight of recent ones that have it."""
        cdef uint32_t codes[TAG_BUCKETS]
        cdef float weights[TAG_BUCKETS]
        cdef Py_ssize_t tag, place, i
        cdef uint32_t code, last
        cdef float *latest
        cdef float *usual
        cdef bint any_tagged
        cdef Py_ssize_t used[RECENT]
        memset(codes, 0, sizeof(codes))
        memset(weights, 0, sizeof(weights))
        for tag in range(TAGS):
            latest, usual, any_tagged = self._next(), self._next(), False
            for place in range(self.recent):
                any_tagged |= self._liked(place).tags[tag] != 0
            if not any_tagged:
                fill(latest, self.count, 0)
                fill(usual, self.count, 0)
                continue
            for place in range(self.recent):
                code = self._liked(place).tags[tag]
                i = used[place] = _bucket(codes, code)
                if code:
                    codes[i] = code
                    weights[i] += recency(place)
            last = self._liked(0).tags[tag]
            for i in range(self.count):
                code = self.items[self.rows[i]].tags[tag]
                latest[i] = (code == last) & (code != 0)
                usual[i] = weights[_bucket(codes, code)]
            for place in range(self.recent):
                codes[used[place]], weights[used[place]] = 0, 0

    cdef void _numbers(self) noexcept nogil:
        cdef Py_ssize_t number, place, i, count = self.count
        cdef float last, total, weight, value
        cdef float *values
        for number in range(NUMBERS):
            last = self._liked(0).numbers[number] if self.recent else NAN
            total = weight = 0
            for place in range(self.recent):
                value = self._liked(place).numbers[number]
                if value == value:
                    total += recency(place) * value
                    weight += recency(place)
            values = self._next()
            for i in range(count):
                values[i] = self.items[self.rows[i]].numbers[number]
            minus(values, self._next(), count, last)
            minus(values, self._next(), count, total / weight)

    cdef void _standing(self, int64_t now) noexcept nogil:
        """Counts are shares of all engagement, so that they mean the same as traffic grows."""
        cdef Totals totals = self.tables.totals[0]
        cdef float today = totals.last_day + min(max((now - totals.last_time) / DAY, 0), 1)
        cdef float per_engagement = 1.0 / max(totals.engagements, 1)
        cdef float usual = 0, weight = 0, engagements
        cdef float last_born = self._liked(0).born if self.recent else NAN
        cdef float prior = min(totals.engagements / (totals.impressions + 1.0), 1)
        cdef float age = self.viewer.traits[0], gender = self.viewer.traits[1]
        cdef float *out[13]
        cdef const Item *item
        cdef Py_ssize_t i, scale
        for i in range(self.recent):
            usual += recency(i) * self._liked(i).engagements
            weight += recency(i)
        usual = weight / (usual + weight)
        for i in range(self.count if totals.impressions else 0):
            prefetch(&self.plays[self.rows[i]])
        for i in range(13):
            out[i] = self._next()
        for i in range(self.count):
            item = self.items + self.rows[i]
            engagements = item.engagements
            for scale in range(TIME_SCALES):
                out[scale][i] = max(<float>(item.trend[scale] - totals.trend[scale]), <float>-40)
            out[4][i] = out[2][i] - out[3][i]
            out[5][i] = engagements * per_engagement
            out[6][i] = (engagements + 1) * usual
            out[7][i] = NAN
            if item.impressions:
                out[7][i] = (self.plays[self.rows[i]] + 20 * prior) / (item.impressions + <float>20)
            out[8][i] = item.dislikes / (engagements + item.dislikes + 5)
            out[9][i] = today - item.born
            out[10][i] = item.born - last_born
            out[11][i] = age - item.audience_age
            out[12][i] = gender * item.audience_gender

    cdef void _presentation(self) noexcept nogil:
        cdef float *buckets = fill(self._next(), self.count, NAN)
        cdef float *percentiles = fill(self._next(), self.count, NAN)
        cdef Standing standing
        cdef Py_ssize_t i
        for i in range(self.count if self.tables.totals.impressions else 0):
            standing = self.tables.standing[self.rows[i]]
            if standing.bucket:
                buckets[i], percentiles[i] = standing.bucket - 1, standing.percentile - 1

    cdef void _ties(self) noexcept nogil:
        """Whether the user follows the author, and how lately and often they liked the item."""
        cdef float *followed = fill(self._next(), self.count, 0)
        cdef float *places = fill(self._next(), self.count, NAN)
        cdef float *times = fill(self._next(), self.count, 0)
        cdef uint16_t *marks = &self.viewer.marks[0]
        cdef Py_ssize_t i, mark
        for i in range(self.count if self.viewer.followed_count else 0):
            followed[i] = relation_to(self.viewer, self.items[self.rows[i]].author) == FOLLOWS
        for i in range(self.viewer.liked_count):
            marks[self.viewer.liked[i]] = i + 1
        for i in range(self.count):
            mark = marks[self.rows[i]]
            if mark:
                places[i], times[i] = mark - 1, self.viewer.repeats[mark - 1]
        for i in range(self.viewer.liked_count):
            marks[self.viewer.liked[i]] = 0

    cdef void _user(self) noexcept nogil:
        cdef const int64_t *times = self.viewer.times
        cdef Py_ssize_t trait, count = self.count
        fill(self._next(), count, self.viewer.history_length)
        fill(self._next(), count, self.viewer.weights[0] if self.recent else NAN)
        fill(self._next(), count, (times[0] - times[1]) / 1e6 if self.recent > 1 else NAN)
        fill(self._next(), count, (times[0] - times[4]) / 1e6 if self.recent > 4 else NAN)
        for trait in range(TRAITS):
            fill(self._next(), count, self.viewer.traits[trait])


cdef wide_void _describe(Gatherer self, int64_t now) noexcept nogil:
    cdef const Learned *learned = &self.viewer.learned
    self._covisits()
    self._affinities(False, &self.viewer.tastes.factors)
    self._affinities(True, &self.viewer.tastes.content)
    self._medoids()
    self._learned(self.sequence_items, &learned.upcoming, learned.normaliser)
    self._learned(self.sequence_items, &learned.lasting, 0)
    self._learned(self.graph_items, &learned.graph, 0)
    self._learned(self.aspect_items, &learned.aspects, 0)
    self._categories()
    self._tags()
    self._numbers()
    self._standing(now)
    self._presentation()
    self._ties()
    self._user()


cdef inline void _widen(const float *first, const float *second, float *five, float *recent,
                        Py_ssize_t count) noexcept nogil:
    """The last two bands become sums over all later items too."""
    cdef Py_ssize_t i
    for i in range(count):
        five[i] += first[i] + second[i]
    for i in range(count):
        recent[i] += five[i]


cdef inline Py_ssize_t _bucket(const uint32_t *codes, uint32_t code) noexcept nogil:
    cdef Py_ssize_t at = code % TAG_BUCKETS
    while (codes[at] != 0) & (codes[at] != code):
        at = (at + 1) % TAG_BUCKETS
    return at
