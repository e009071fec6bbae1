/* Dot products of one 64-byte query with many 64-byte vectors. No byte may be -128. */

#include <stddef.h>
#include <stdint.h>

/* As a return type, it has a function and all that it calls compiled for AVX2 too. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE_VOID __attribute__((flatten, target_clones("avx2", "default"))) void
#else
#define WIDE_VOID void
#endif

static inline void dots_portable(const int8_t *base, size_t stride, const int32_t *rows,
                                 ptrdiff_t count, const int8_t *query, float *out) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const int8_t *vector = base + stride * rows[i];
        int32_t sum = 0;
        for (int d = 0; d < 64; d++) sum += vector[d] * query[d];
        out[i] = (float)sum;
    }
}

#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx2")))
static inline void dots_avx2(const int8_t *base, size_t stride, const int32_t *rows,
                             ptrdiff_t count, const int8_t *query, float *out) {
    const __m256i *q = (const __m256i *)query, ones = _mm256_set1_epi16(1);
    const __m256i low = _mm256_loadu_si256(q), high = _mm256_loadu_si256(q + 1);
    const __m256i low_size = _mm256_abs_epi8(low), high_size = _mm256_abs_epi8(high);
    ptrdiff_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i s[8];
        for (int j = 0; j < 8; j++) {
            /* The multiply wants one side unsigned, so the query's signs move to the vector. */
            const __m256i *v = (const __m256i *)(base + stride * rows[i + j]);
            __m256i a = _mm256_sign_epi8(_mm256_loadu_si256(v), low);
            __m256i b = _mm256_sign_epi8(_mm256_loadu_si256(v + 1), high);
            s[j] = _mm256_add_epi32(_mm256_madd_epi16(_mm256_maddubs_epi16(low_size, a), ones),
                                    _mm256_madd_epi16(_mm256_maddubs_epi16(high_size, b), ones));
        }
        __m256i x = _mm256_hadd_epi32(_mm256_hadd_epi32(s[0], s[1]), _mm256_hadd_epi32(s[2], s[3]));
        __m256i y = _mm256_hadd_epi32(_mm256_hadd_epi32(s[4], s[5]), _mm256_hadd_epi32(s[6], s[7]));
        __m256i sums = _mm256_add_epi32(_mm256_permute2x128_si256(x, y, 0x20),
                                        _mm256_permute2x128_si256(x, y, 0x31));
        _mm256_storeu_ps(out + i, _mm256_cvtepi32_ps(sums));
    }
    dots_portable(base, stride, rows + i, count - i, query, out + i);
}

#define SUM_OF_PAIRS(low, high, a, b) _mm512_add_epi32(low(a, b), high(a, b))
#define EVEN_LANES(a, b) _mm512_shuffle_i32x4(a, b, 0x88)
#define ODD_LANES(a, b) _mm512_shuffle_i32x4(a, b, 0xDD)

__attribute__((target("avx512f,avx512vnni")))
static inline void dots_vnni(const int8_t *base, size_t stride, const int32_t *rows,
                             ptrdiff_t count, const int8_t *query, float *out) {
    /* The multiply wants one side unsigned, so each sum starts from minus what that adds. */
    const __m512i q = _mm512_loadu_si512(query), lift = _mm512_set1_epi8(-128), zero = {0};
    const __m512i start = _mm512_sub_epi32(zero, _mm512_dpbusd_epi32(zero, lift, q));
    if (count < 16) return dots_avx2(base, stride, rows, count, query, out);
    for (ptrdiff_t next = 0; next < count; next += 16) {
        const ptrdiff_t i = next + 16 <= count ? next : count - 16;
        __m512i fours[4];
        for (int j = 0; j < 4; j++) {
            __m512i s[4];
            for (int k = 0; k < 4; k++) {
                __m512i vector = _mm512_loadu_si512(base + stride * rows[i + 4 * j + k]);
                s[k] = _mm512_dpbusd_epi32(start, _mm512_xor_si512(vector, lift), q);
            }
            __m512i a = SUM_OF_PAIRS(_mm512_unpacklo_epi32, _mm512_unpackhi_epi32, s[0], s[1]);
            __m512i b = SUM_OF_PAIRS(_mm512_unpacklo_epi32, _mm512_unpackhi_epi32, s[2], s[3]);
            fours[j] = SUM_OF_PAIRS(_mm512_unpacklo_epi64, _mm512_unpackhi_epi64, a, b);
        }
        __m512i a = SUM_OF_PAIRS(EVEN_LANES, ODD_LANES, fours[0], fours[1]);
        __m512i b = SUM_OF_PAIRS(EVEN_LANES, ODD_LANES, fours[2], fours[3]);
        _mm512_storeu_ps(out + i, _mm512_cvtepi32_ps(SUM_OF_PAIRS(EVEN_LANES, ODD_LANES, a, b)));
    }
}

#define dots (__builtin_cpu_supports("avx512vnni") ? dots_vnni \
              : __builtin_cpu_supports("avx2")     ? dots_avx2 : dots_portable)
#else
#define dots dots_portable
#endif
