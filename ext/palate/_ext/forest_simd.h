/* The vector loops of forest.pyx, which describes the method and checks every index.
 *
 * The file includes itself once per form, so that the loops are written once over WIDTH, the bytes
 * in a vector. A mask is a vector with one bit per row, so a block is 8 * WIDTH rows. */
#ifndef WIDTH

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A feature's masks. LOW + n: the rank's low half is at least n. HIGH + n: its high half is at
 * least n. HIGH_OR_MISSING + n: that, or the value is missing. */
enum { LOW = 0, HIGH = 16, HIGH_OR_MISSING = 33, MASKS_PER_FEATURE = 50 };
enum { MIN_DEPTH = 4, MAX_DEPTH = 8, LEAF_BYTES = 3 };

typedef struct {
    int width;
    void (*make_masks)(const float *values, size_t rows, const float *search_tree, int levels,
                       void *masks);
    void (*sum_leaves)(const void *masks, const uint16_t *nodes, const uint8_t *leaves,
                       size_t trees, int depth, int parts, uint32_t *sums);
} Form;

#define PASTE(name, width, permutes) name##_##width##_##permutes
#define EXPAND_AND_PASTE(name, width, permutes) PASTE(name, width, permutes)
#define SIZED(name) EXPAND_AND_PASTE(name, WIDTH, VBMI)
#define INLINE static inline __attribute__((always_inline)) TARGET
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 128")
#endif
#define Bytes SIZED(Bytes)
#define Shorts SIZED(Shorts)
#define Words SIZED(Words)
#define Floats SIZED(Floats)
#define CHOOSE(mask, set, clear) ((clear) ^ ((mask) & ((set) ^ (clear))))

#if defined(__x86_64__)
#include <immintrin.h>
#define WIDTH 64
#define VBMI 1
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vbmi")))
#include "forest_simd.h"
#undef VBMI
#define VBMI 0
#define WIDTH 64
#define TARGET __attribute__((target("avx512f,avx512bw")))
#include "forest_simd.h"
#define WIDTH 32
#define TARGET __attribute__((target("avx2")))
#include "forest_simd.h"
#define TARGET __attribute__((target("ssse3")))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define TARGET
#else
#define TARGET
#endif
#define VBMI 0
#define WIDTH 16
#include "forest_simd.h"

/* The form with vectors of this many bytes, with or without permutes of bytes, or NULL if the
 * processor cannot run it. */
static const Form *find_form(int width, int permutes) {
#if defined(__x86_64__)
    if (width == 64 && permutes) return __builtin_cpu_supports("avx512vbmi") ? &form_64_1 : NULL;
    if (width == 64) return __builtin_cpu_supports("avx512bw") ? &form_64_0 : NULL;
    if (width == 32) return __builtin_cpu_supports("avx2") ? &form_32_0 : NULL;
    if (!__builtin_cpu_supports("ssse3")) return NULL;
#endif
    return width == 16 ? &form_16_0 : NULL;
}

#else

typedef uint8_t Bytes __attribute__((vector_size(WIDTH)));
typedef uint16_t Shorts __attribute__((vector_size(WIDTH)));
typedef uint32_t Words __attribute__((vector_size(WIDTH)));
typedef float Floats __attribute__((vector_size(WIDTH), aligned(4)));

/* table[index % 16] for each byte, or 0 where the index has its top bit set. */
INLINE Bytes SIZED(look_up_bytes)(const uint8_t *table, Bytes index) {
#if defined(__x86_64__)
    __m128i entries = _mm_loadu_si128((const __m128i *)table);
#if WIDTH == 64
    return (Bytes)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), (__m512i)index);
#elif WIDTH == 32
    return (Bytes)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), (__m256i)index);
#else
    return (Bytes)_mm_shuffle_epi8(entries, (__m128i)index);
#endif
#elif defined(__aarch64__)
    return (Bytes)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)(index & 0x8F));
#else
    Bytes found;
    for (int i = 0; i < WIDTH; i++) found[i] = index[i] & 0x80 ? 0 : table[index[i] & 15];
    return found;
#endif
}

#if WIDTH > 16
/* `set` in the lanes whose index has this bit, and `clear` in the others. */
INLINE Floats SIZED(blend)(Words index, int bit, Floats set, Floats clear) {
#if WIDTH == 64
    __mmask16 lanes = _mm512_test_epi32_mask((__m512i)index, _mm512_set1_epi32(1 << bit));
    return _mm512_mask_blend_ps(lanes, clear, set);
#else
    return _mm256_blendv_ps(clear, set, (__m256)(index << (31 - bit)));
#endif
}
#endif

/* table[index] for each lane, from a table of 2^level entries. */
INLINE Floats SIZED(look_up_floats)(const float *table, int level, Words index) {
    if (level == 0) return table[0] - (Floats){0};
#if WIDTH == 16
    return (Floats){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#else
    /* One permute resolves the index's low bits and blends the rest. Gathers are no faster. */
    const int direct = WIDTH == 64 ? 5 : 3;
    const int blended = level > direct ? level - direct : 0;
    Floats pending[5];
    UNROLLED for (int part = 0; part < 1 << blended; part++) {
        const Floats *entries = (const Floats *)(table + (part << direct));
#if WIDTH == 64
        Floats found = level < direct
                           ? _mm512_permutexvar_ps((__m512i)index, entries[0])
                           : _mm512_permutex2var_ps(entries[0], (__m512i)index, entries[1]);
#else
        Floats found = _mm256_permutevar8x32_ps(entries[0], (__m256i)index);
#endif
        const int merges = __builtin_ctz(~part);
        UNROLLED for (int bit = 0; bit < merges; bit++)
            found = SIZED(blend)(index, direct + bit, found, pending[bit]);
        pending[merges] = found;
    }
    return pending[blended];
#endif
}

/* Appends a bit to each rank: whether the value is at least the threshold. */
INLINE Words SIZED(descend)(Words ranks, Floats values, Floats thresholds) {
#if WIDTH == 64
    __m512i left = (__m512i)(ranks + ranks);
    __mmask16 right = _mm512_cmp_ps_mask(values, thresholds, _CMP_GE_OQ);
    return (Words)_mm512_mask_add_epi32(left, right, left, _mm512_set1_epi32(1));
#else
    return ranks + ranks - (Words)(values >= thresholds);
#endif
}

/* Swaps bit i of each byte of vector j with bit j of the same byte of vector i. It turns a byte
 * per row into eight masks, and back. */
INLINE void SIZED(transpose_bits)(Words vectors[8]) {
    UNROLLED for (int step = 4; step; step /= 2) {
        const uint32_t kept = step == 4 ? 0x0F0F0F0F : step == 2 ? 0x33333333 : 0x55555555;
        UNROLLED for (int i = 0; i < 8; i++) {
            if (i & step) continue;
            Words change = ((vectors[i] >> step) ^ vectors[i + step]) & kept;
            vectors[i + step] ^= change;
            vectors[i] ^= change << step;
        }
    }
}

/* From the four masks of a number's bits, the mask of each "the number is at least n". */
INLINE void SIZED(compare_with_all)(const Words bits[4], Words at_least[16]) {
    at_least[0] = ~(Words){0};
    UNROLLED for (int bit = 0; bit < 4; bit++)
        UNROLLED for (int n = 0; n < 1 << bit; n++) {
            at_least[n + (1 << bit)] = at_least[n] & bits[bit];
            at_least[n] |= bits[bit];
        }
}

/* Counts the thresholds that each value reaches; NaN reaches none. A part is four vectors. The
 * search tree has level n at offset 2^n. All values take a level before any takes the next, so
 * that no step waits for the one before. */
INLINE void SIZED(rank_values)(const Floats *values, size_t parts, const float *search_tree,
                               int levels, Words *ranks) {
    UNROLLED for (int level = 0; level < 8; level++) {
        if (level > 0 && level >= levels) continue;
        const float *table = search_tree + (1 << level);
        for (size_t part = 0; part < parts; part++)
            UNROLLED for (int quarter = 0; quarter < 4; quarter++) {
                const size_t i = 4 * part + quarter;
                Words rank = level ? ranks[i] : (Words){0};
                Floats thresholds = SIZED(look_up_floats)(table, level, rank);
                ranks[i] = SIZED(descend)(rank, values[i], thresholds);
            }
    }
}

/* Writes one feature's masks for up to a block of rows. Reads `rows` rounded up to WIDTH. */
static TARGET void SIZED(make_masks)(const float *column, size_t rows, const float *search_tree,
                                     int levels, void *out) {
    const Floats *values = (const Floats *)column;
    const size_t parts = (rows + WIDTH - 1) / WIDTH;
    Words *masks = out, wide_ranks[32], ranks[8], missing = {0}, at_least[16];
    SIZED(rank_values)(values, parts, search_tree, levels, wide_ranks);
    /* Packing by shifts interleaves a part's rows. Unpacking the sums puts them back. */
    UNROLLED for (size_t part = 0; part < 8; part++) {
        ranks[part] = (Words){0};
        if (part >= parts) continue;
        UNROLLED for (int quarter = 0; quarter < 4; quarter++) {
            const size_t i = 4 * part + quarter;
            ranks[part] |= wide_ranks[i] << 8 * quarter;
            missing |= (Words)(values[i] != values[i]) & (1u << (8 * quarter + part));
        }
    }
    SIZED(transpose_bits)(ranks);
    SIZED(compare_with_all)(ranks, at_least);
    UNROLLED for (int n = 0; n < 16; n++) masks[LOW + n] = at_least[n];
    SIZED(compare_with_all)(ranks + 4, at_least);
    UNROLLED for (int n = 0; n <= 16; n++) {
        Words high = n < 16 ? at_least[n] : (Words){0};
        masks[HIGH + n] = high;
        masks[HIGH_OR_MISSING + n] = high | missing;
    }
}

/* Writes each row's leaf number as a byte. A node is two mask numbers, its low and its high. */
INLINE void SIZED(find_leaves)(const Words *masks, const uint16_t *nodes, int depth,
                               Words leaf[8]) {
    UNROLLED for (int bit = depth; bit < 8; bit++) leaf[bit] = (Words){0};
    UNROLLED for (int level = 0; level < depth; level++) {
        /* The turns taken so far choose among this level's nodes, pair by pair. */
        Words pending[8];
        UNROLLED for (int node = 0; node < 1 << level; node++, nodes += 2) {
            const Words *high = masks + nodes[1];
            /* Right if the high half is greater, or is equal and the low half is not less. */
            Words right = high[1] | (high[0] & masks[nodes[0]]);
            const int merges = __builtin_ctz(~node);
            UNROLLED for (int bit = 0; bit < merges; bit++)
                right = CHOOSE(leaf[depth - level + bit], right, pending[bit]);
            pending[merges] = right;
        }
        leaf[depth - 1 - level] = pending[level];
    }
    SIZED(transpose_bits)(leaf);
}

#if VBMI
/* One byte of each row's leaf value. */
INLINE Bytes SIZED(look_up_leaves)(const uint8_t *table, int depth, Words leaf) {
    const __m512i_u *runs = (const __m512i_u *)table, index = (__m512i)leaf;
    if (depth <= 6) {
        __m512i entries = _mm512_maskz_loadu_epi8(~0ULL >> (64 - (1 << depth)), table);
        return (Bytes)_mm512_permutexvar_epi8(index, entries);
    }
    Bytes low = (Bytes)_mm512_permutex2var_epi8(runs[0], index, runs[1]);
    if (depth == 7) return low;
    Bytes high = (Bytes)_mm512_permutex2var_epi8(runs[2], index, runs[3]);
    return CHOOSE((Bytes)((Bytes)leaf > 127), high, low);
}
#else
/* One byte of each row's leaf value. Each run of 16 is stored XOR the run before it, and its index
 * is negative for the leaves of earlier runs, so the runs up to a leaf's own give its value. */
INLINE Bytes SIZED(look_up_leaves)(const uint8_t *table, int depth, Words leaf) {
    Bytes index = depth == 8 ? (Bytes)leaf & 127 : (Bytes)leaf, halves[2] = {{0}};
    UNROLLED for (int first = 0; first < 1 << depth; first += 16)
        halves[first / 128] ^= SIZED(look_up_bytes)(table + first, index - (uint8_t)(first % 128));
    return depth == 8 ? CHOOSE((Bytes)((Bytes)leaf > 127), halves[1], halves[0]) : halves[0];
}
#endif

INLINE void SIZED(sum_leaves_at_depth)(const Words *masks, const uint16_t *nodes,
                                       const uint8_t *leaves, size_t trees, int depth,
                                       int parts, uint32_t *sums) {
    /* Bytes are added two to a 16-bit lane; the sum of the odd ones then separates them. */
    Shorts both[8][LEAF_BYTES] = {{{0}}}, odd[8][LEAF_BYTES] = {{{0}}};
    for (size_t tree = 0; tree < trees; tree++) {
        Words leaf[8];
        SIZED(find_leaves)(masks, nodes, depth, leaf);
        UNROLLED for (int part = 0; part < 8; part++)
            UNROLLED for (int byte = 0; byte < LEAF_BYTES; byte++) {
                if (part >= parts) break; /* a short block has rows in its first vectors only */
                Bytes found = SIZED(look_up_leaves)(leaves + (byte << depth), depth, leaf[part]);
                both[part][byte] += (Shorts)found;
                odd[part][byte] += (Shorts)found >> 8;
            }
        nodes += 2 * ((1 << depth) - 1);
        leaves += LEAF_BYTES << depth;
    }
    for (int part = 0; part < 8; part++) {
        Words totals[4] = {{0}};
        UNROLLED for (int byte = 0; byte < LEAF_BYTES; byte++) {
            Words odds = (Words)odd[part][byte];
            Words evens = (Words)(both[part][byte] - (odd[part][byte] << 8));
            totals[0] += (evens & 0xFFFF) << 8 * byte;
            totals[1] += (odds & 0xFFFF) << 8 * byte;
            totals[2] += (evens >> 16) << 8 * byte;
            totals[3] += (odds >> 16) << 8 * byte;
        }
        memcpy(sums + part * WIDTH, totals, sizeof totals);
    }
}

/* Writes the sum of the leaves that each row of a block reaches, in at most 256 trees. */
static TARGET void SIZED(sum_leaves)(const void *masks, const uint16_t *nodes,
                                     const uint8_t *leaves, size_t trees, int depth,
                                     int parts, uint32_t *sums) {
    switch (depth) { /* A constant depth lets the loops unroll into registers. */
    case 4: SIZED(sum_leaves_at_depth)(masks, nodes, leaves, trees, 4, parts, sums); break;
    case 5: SIZED(sum_leaves_at_depth)(masks, nodes, leaves, trees, 5, parts, sums); break;
    case 6: SIZED(sum_leaves_at_depth)(masks, nodes, leaves, trees, 6, parts, sums); break;
    case 7: SIZED(sum_leaves_at_depth)(masks, nodes, leaves, trees, 7, parts, sums); break;
    case 8: SIZED(sum_leaves_at_depth)(masks, nodes, leaves, trees, 8, parts, sums); break;
    }
}

static const Form SIZED(form) = {WIDTH, SIZED(make_masks), SIZED(sum_leaves)};

#undef WIDTH
#undef TARGET
#endif
