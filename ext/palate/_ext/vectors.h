/* Dot products of one 64-byte query with many 64-byte vectors. No byte may be -128. */

#include <stddef.h>
#include <stdint.h>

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

#define dots (__builtin_cpu_supports("avx2") ? dots_avx2 : dots_portable)
#else
#define dots dots_portable
#endif
