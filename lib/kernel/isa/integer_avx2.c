/* The integer kernels for AVX2. Its product takes one unsigned factor and saturates at 16 bits, so
 * an input's sign moves to the weight: two products of at most 127 x 127 then always fit. */
#include "kernel/integer_vocabulary.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TT_ISA(name) name##_avx2
#define TT_ISA_NAME "avx2"
#define TT_VARIANT(name) name##_avx2
#define TT_VARIANT_NAME "avx2"
TT_TARGET_BEGIN("avx2,fma,f16c")
#include "kernel/isa/avx2.h"

enum { VI_ROWS = 4, VI_VECTORS = 2, VI_RUN = 32, VI_OFFSET = 0 };

/* In 32-bit lanes, or gcc would copy each sum for every product. */
typedef int32_t vi __attribute__((vector_size(32)));

TT_INLINE vi vi_load(const int8_t *p) {
    return (vi)_mm256_loadu_si256((const void *)p);
}

TT_INLINE void vi_store(int8_t *p, vi v) {
    _mm256_storeu_si256((void *)p, (__m256i)v);
}

TT_INLINE vi vi_set(int32_t word) {
    return (vi)_mm256_set1_epi32(word);
}

TT_INLINE vi vi_add(vi a, vi b) {
    return a + b;
}

TT_INLINE vr vi_to_float(vi v) {
    return _mm256_cvtepi32_ps((__m256i)v);
}

TT_INLINE vi vi_narrow(const vr v[4]) {
    __m256i bytes[4];
    TT_EACH (p, 4)
        bytes[p] = _mm256_and_si256(_mm256_castps_si256(v[p]), _mm256_set1_epi32(0xff));
    __m256i mixed = _mm256_packus_epi16(_mm256_packus_epi32(bytes[0], bytes[1]),
                                        _mm256_packus_epi32(bytes[2], bytes[3]));
    return (vi)_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

TT_INLINE vi vi_look_up(const int8_t *levels, vi v, bool upper) {
    __m256i halves = upper ? _mm256_srli_epi16((__m256i)v, 4) : (__m256i)v;
    __m256i table = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)levels));
    return (vi)_mm256_shuffle_epi8(table, _mm256_and_si256(halves, _mm256_set1_epi8(15)));
}

TT_INLINE void vi_transpose(int8_t *to, const int8_t *from) {
    __m128i order = _mm_setr_epi8(TT_TRANSPOSED_BYTES);
    _mm_storeu_si128((void *)to, _mm_shuffle_epi8(_mm_loadu_si128((const void *)from), order));
}

TT_INLINE vr vr_exchange(vr v, size_t distance) {
    if (distance < 4)
        return distance == 1 ? _mm256_permute_ps(v, 0xb1) : _mm256_permute_ps(v, 0x4e);
    return _mm256_permute2f128_ps(v, v, 1);
}

TT_INLINE vi vi_weights(vi v) {
    return v;
}

TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    __m256i inputs = _mm256_set1_epi32(tt_four_bytes(a));
    __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(inputs), _mm256_sign_epi8((__m256i)weights, inputs));
    sums += (vi)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("" : "+x"(sums)); /* or sums are put off and regrouped, and run out of registers */
    return sums;
}

#include "kernel/body/integer_tile.inc"

#include "kernel/body/integer.inc"
TT_TARGET_END
#undef TT_ISA
#undef TT_ISA_NAME
#endif
