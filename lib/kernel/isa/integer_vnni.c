/* The integer kernels for AVX-512 with VNNI. Its product takes unsigned weights, so they are offset
 * by 128, and each sum starts from minus 128 times the sum of its inputs. */
#include "kernel/integer_vocabulary.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TT_ISA(name) name##_avx512
#define TT_ISA_NAME "avx512"
#define TT_VARIANT(name) name##_vnni
#define TT_VARIANT_NAME "vnni"
TT_TARGET_BEGIN("avx512f,avx512dq,avx512vl,avx512bw,avx512vnni,avx2,fma")
#include "kernel/isa/avx512.h"

enum { VI_ROWS = 6, VI_VECTORS = 4, VI_RUN = 64, VI_OFFSET = 128 };

/* In 32-bit lanes, or gcc would copy each sum for every product. */
typedef int32_t vi __attribute__((vector_size(64)));

TT_INLINE vi vi_load(const int8_t *p) {
    return (vi)_mm512_loadu_si512(p);
}

TT_INLINE void vi_store(int8_t *p, vi v) {
    _mm512_storeu_si512(p, (__m512i)v);
}

TT_INLINE vi vi_set(int32_t word) {
    return (vi)_mm512_set1_epi32(word);
}

TT_INLINE vi vi_add(vi a, vi b) {
    return a + b;
}

TT_INLINE vr vi_to_float(vi v) {
    return _mm512_cvtepi32_ps((__m512i)v);
}

TT_INLINE vi vi_narrow(const vr v[4]) {
    __m512i bytes[4];
    TT_EACH (p, 4)
        bytes[p] = _mm512_and_si512(_mm512_castps_si512(v[p]), _mm512_set1_epi32(0xff));
    __m512i mixed = _mm512_packus_epi16(_mm512_packus_epi32(bytes[0], bytes[1]),
                                        _mm512_packus_epi32(bytes[2], bytes[3]));
    return (vi)_mm512_permutexvar_epi32((__m512i)(vi){TT_TRANSPOSED_BYTES}, mixed);
}

TT_INLINE vi vi_look_up(const int8_t *levels, vi v, bool upper) {
    __m512i halves = upper ? _mm512_srli_epi16((__m512i)v, 4) : (__m512i)v;
    return (vi)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)levels)),
                                   _mm512_and_si512(halves, _mm512_set1_epi8(15)));
}

TT_INLINE void vi_transpose(int8_t *to, const int8_t *from) {
    __m128i order = _mm_setr_epi8(TT_TRANSPOSED_BYTES);
    _mm_storeu_si128((void *)to, _mm_shuffle_epi8(_mm_loadu_si128((const void *)from), order));
}

TT_INLINE vr vr_exchange(vr v, size_t distance) {
    if (distance < 4)
        return distance == 1 ? _mm512_permute_ps(v, 0xb1) : _mm512_permute_ps(v, 0x4e);
    return distance == 4 ? _mm512_shuffle_f32x4(v, v, 0xb1) : _mm512_shuffle_f32x4(v, v, 0x4e);
}

TT_INLINE vi vi_weights(vi v) {
    return v ^ (vi)_mm512_set1_epi8(-128);
}

TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    return (vi)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights,
                                   _mm512_set1_epi32(tt_four_bytes(a)));
}

#include "kernel/body/integer_tile.inc"

#include "kernel/body/integer.inc"
TT_TARGET_END
#undef TT_ISA
#undef TT_ISA_NAME
#endif
