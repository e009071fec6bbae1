"""A history's long-term tastes: DBSCAN medoids, the ALS user vector and its best items."""

from libc.math cimport INFINITY, expf
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from palate._ext.layout cimport DIMENSIONS, MEDOIDS, PICKS, Item, Tastes, Vector
from palate._ext.selection cimport keep_best, place_of, ranked, score_of, sort_best
from palate._ext.vectors cimport add_scaled, dots, set_direction
from palate._ext.viewer cimport MAX_LIKED, Viewer, recency

cdef enum:
    WINDOW_DAYS = 183
    LONGEST_GAP_DAYS = 30
    MIN_SAMPLES = 3
    SOLVER_STEPS = 8
    BLOCK = 512
    UNSEEN = -2
    NOISE = -1

cdef double DAY = 86400e6


def make_tastes(Viewer viewer not None, float radius, float confidence,
                const int8_t[:, ::1] factors, const float[::1] scales):
    """Packed tastes. The radius is a cosine distance.

    Picks come from the first rows, whose factors are passed as a copy that is quicker to scan.
    """
    cdef Tastes tastes
    if (factors.shape[0] != scales.shape[0] or factors.shape[1] != DIMENSIONS
            or scales.shape[0] > viewer.tables.capacity):
        raise ValueError("the factors do not fit the catalogue")
    if not viewer.liked_count:
        return b""
    with nogil:
        memset(&tastes, 0, sizeof(Tastes))
        _find_medoids(viewer, radius, &tastes)
        _fold_in(viewer, confidence, &tastes.factors)
        if tastes.factors.scale:
            _pick(viewer, factors, scales, &tastes)
    return (<char *>&tastes)[:sizeof(Tastes)]


cdef void _find_medoids(Viewer viewer, float radius, Tastes *tastes) noexcept nogil:
    cdef const Item *items = viewer.tables.items
    cdef int32_t rows[MAX_LIKED]
    cdef int32_t cluster_of[MAX_LIKED]
    cdef float scales[MAX_LIKED]
    cdef float importance[MAX_LIKED]
    cdef float mean[DIMENSIONS]
    cdef uint64_t keys[MAX_LIKED]
    cdef Py_ssize_t i, count = 0, clusters, cluster
    cdef double age = 0
    cdef float total
    memset(mean, 0, sizeof(mean))
    for i in range(viewer.liked_count):
        if i:
            age += min((viewer.times[i - 1] - viewer.times[i]) / DAY, LONGEST_GAP_DAYS)
        if age > WINDOW_DAYS:
            break
        rows[count] = viewer.liked[i]
        scales[count] = items[rows[count]].content_scale
        importance[count] = viewer.weights[i] * expf(-0.01 * age)
        add_scaled(mean, items[rows[count]].content, scales[count] * importance[count])
        count += scales[count] > 0
    set_direction(&tastes.content, mean)
    clusters = _dbscan(items, rows, scales, count, radius, cluster_of)
    if count and not clusters:  # a light user is all noise, and counts as one cluster
        memset(cluster_of, 0, sizeof(cluster_of))
        clusters = 1
    for cluster in range(clusters):
        total = 0
        for i in range(count):
            total += importance[i] * (cluster_of[i] == cluster)
        keys[cluster] = ranked(total, cluster)
    for i in range(sort_best(keys, clusters, MEDOIDS)):
        tastes.medoids[i] = _medoid(items, rows, count, cluster_of, place_of(keys[i]))


cdef Py_ssize_t _dbscan(const Item *items, const int32_t *rows, const float *scales,
                        Py_ssize_t count, float radius, int32_t *cluster_of) noexcept nogil:
    cdef int32_t queue[MAX_LIKED]
    cdef float products[MAX_LIKED]
    cdef Py_ssize_t seed, point, i, waiting, near, clusters = 0
    cdef float least
    for i in range(count):
        cluster_of[i] = UNSEEN
    for seed in range(count):
        if cluster_of[seed] != UNSEEN:
            continue
        cluster_of[seed], queue[0], waiting = NOISE, seed, 1
        while waiting:
            waiting -= 1
            point = queue[waiting]
            dots(items.content, sizeof(Item), rows, count, items[rows[point]].content, products)
            least, near = (1 - radius) / scales[point], 0
            for i in range(count):
                near += products[i] * scales[i] >= least
            if near < MIN_SAMPLES:
                continue
            cluster_of[point] = clusters
            for i in range(count):
                if cluster_of[i] < 0 and products[i] * scales[i] >= least:
                    queue[waiting] = i
                    waiting += cluster_of[i] == UNSEEN
                    cluster_of[i] = clusters
        clusters += cluster_of[seed] == clusters
    return clusters


cdef int64_t _medoid(const Item *items, const int32_t *rows, Py_ssize_t count,
                     const int32_t *cluster_of, int32_t cluster) noexcept nogil:
    cdef float total[DIMENSIONS]
    cdef float products[MAX_LIKED]
    cdef Vector centre
    cdef uint64_t best = 0
    cdef Py_ssize_t i
    memset(total, 0, sizeof(total))
    for i in range(count):
        if cluster_of[i] == cluster:
            add_scaled(total, items[rows[i]].content, items[rows[i]].content_scale)
    set_direction(&centre, total)
    dots(items.content, sizeof(Item), rows, count, centre.values, products)
    for i in range(count):
        if cluster_of[i] == cluster:
            best = max(best, ranked(products[i] * items[rows[i]].content_scale, i))
    return items[rows[place_of(best)]].key


cdef void _fold_in(Viewer viewer, float confidence, Vector *user) noexcept nogil:
    """Solve (I + c Y'Y) x = Y'r by conjugate gradients. Whitened factors make the first term I."""
    cdef float liked[MAX_LIKED][DIMENSIONS]
    cdef float x[DIMENSIONS]
    cdef float residual[DIMENSIONS]
    cdef float direction[DIMENSIONS]
    cdef float product[DIMENSIONS]
    cdef const Item *item
    cdef Py_ssize_t i, d, _step, count = viewer.liked_count
    cdef float size, first_size, previous, length
    memset(x, 0, sizeof(x))
    memset(residual, 0, sizeof(residual))
    memset(liked, 0, count * sizeof(x))
    for i in range(count):
        item = viewer.tables.items + viewer.liked[i]
        add_scaled(liked[i], item.factors, item.factor_scale * item.factor_norm)
        _add(residual, liked[i], viewer.weights[i] * (<float>0.1 + recency(i)))
    memcpy(direction, residual, sizeof(x))
    first_size = size = _dot(residual, residual)
    for _step in range(SOLVER_STEPS):
        if size <= first_size * 1e-5:
            break
        memcpy(product, direction, sizeof(x))
        for i in range(count):
            _add(product, liked[i], confidence * _dot(liked[i], direction))
        length = size / _dot(direction, product)
        _add(x, direction, length)
        _add(residual, product, -length)
        previous, size = size, _dot(residual, residual)
        for d in range(DIMENSIONS):
            direction[d] = residual[d] + size / previous * direction[d]
    set_direction(user, x)


cdef void _pick(Viewer viewer, const int8_t[:, ::1] factors, const float[::1] scales,
                Tastes *tastes) noexcept nogil:
    cdef const Item *items = viewer.tables.items
    cdef int32_t rows[BLOCK]
    cdef int32_t places[BLOCK]
    cdef float products[BLOCK]
    cdef uint64_t keys[2 * PICKS + BLOCK]
    cdef uint64_t floor
    cdef Py_ssize_t i, row, size, passed, start = 0, kept = 0
    cdef Py_ssize_t end = scales.shape[0]
    cdef float least = -INFINITY
    for i in range(BLOCK):
        rows[i] = i
    for i in range(viewer.history_length):
        viewer.marks[viewer.engaged[i]] = 1
    while start < end:
        size = min(BLOCK, end - start)
        dots(&factors[start, 0], DIMENSIONS, rows, size, tastes.factors.values, products)
        for i in range(size):
            products[i] *= scales[start + i]
        # Few pass, at places that cannot be predicted, so they are gathered without a branch.
        passed = 0
        for i in range(size):
            places[passed] = i
            passed += products[i] >= least
        for i in range(passed):
            row = start + places[i]
            keys[kept] = ranked(products[places[i]], row)
            kept += scales[row] > 0 and not viewer.marks[row]
        if kept >= 2 * PICKS:
            keep_best(keys, kept, PICKS)
            kept, floor = PICKS, keys[0]
            for i in range(PICKS):
                floor = min(floor, keys[i])
            least = score_of(floor)
        start += size
    for i in range(viewer.history_length):
        viewer.marks[viewer.engaged[i]] = 0
    for i in range(sort_best(keys, kept, PICKS)):
        tastes.picks[i] = items[place_of(keys[i])].key


cdef inline void _add(float *total, const float *values, float scale) noexcept nogil:
    cdef int d
    for d in range(DIMENSIONS):
        total[d] += scale * values[d]


cdef inline float _dot(const float *a, const float *b) noexcept nogil:
    # Separate sums let the compiler use vector instructions without reordering any addition.
    cdef float s[8]
    cdef int d, lane
    memset(s, 0, sizeof(s))
    for d in range(0, DIMENSIONS, 8):
        for lane in range(8):
            s[lane] += a[d + lane] * b[d + lane]
    return (s[0] + s[4]) + (s[1] + s[5]) + ((s[2] + s[6]) + (s[3] + s[7]))
