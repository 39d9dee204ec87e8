/* The vocabulary of kernel/vocabulary.h for AVX2 with FMA and F16C. */
#ifndef TT_KERNEL_ISA_AVX2_H
#define TT_KERNEL_ISA_AVX2_H

enum { VR_LANES = 8, VR_REGISTERS = 16, VR_BY_LANE = false };
typedef __m256 vr;

TT_INLINE vr vr_set(float x) {
    return _mm256_set1_ps(x);
}

TT_INLINE vr vr_set_bits(uint32_t word) {
    return _mm256_castsi256_ps(_mm256_set1_epi32((int)word));
}

TT_INLINE vr vr_load(const float *p, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1))
        return _mm256_loadu_ps(p);
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(p, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n), lanes));
}

/* In pieces, because a masked store is microcoded on AMD's cores. */
TT_INLINE void vr_store(float *p, vr v, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1)) {
        _mm256_storeu_ps(p, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (n & 4) {
        _mm_storeu_ps(p, rest);
        rest = _mm256_extractf128_ps(v, 1);
    }
    if (n & 2) {
        _mm_storeu_si64(p + (n & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (n & 1)
        _mm_storeu_si32(p + (n & 6), _mm_castps_si128(rest));
}

TT_INLINE vr vr_load_halves(const uint16_t *p, tt_dtype dtype) {
    __m128i halves = _mm_loadu_si128((const __m128i_u *)p);
    if (dtype == TT_FLOAT16)
        return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

TT_INLINE vr vr_add(vr a, vr b) {
    return _mm256_add_ps(a, b);
}

TT_INLINE vr vr_sub(vr a, vr b) {
    return _mm256_sub_ps(a, b);
}

TT_INLINE vr vr_mul(vr a, vr b) {
    return _mm256_mul_ps(a, b);
}

TT_INLINE vr vr_div(vr a, vr b) {
    return _mm256_div_ps(a, b);
}

TT_INLINE vr vr_max(vr a, vr b) {
    return _mm256_max_ps(a, b);
}

TT_INLINE vr vr_min(vr a, vr b) {
    return _mm256_min_ps(a, b);
}

TT_INLINE vr vr_and(vr a, vr b) {
    return _mm256_and_ps(a, b);
}

TT_INLINE vr vr_or(vr a, vr b) {
    return _mm256_or_ps(a, b);
}

TT_INLINE vr vr_xor(vr a, vr b) {
    return _mm256_xor_ps(a, b);
}

TT_INLINE vr vr_sqrt(vr a) {
    return _mm256_sqrt_ps(a);
}

TT_INLINE vr vr_fma(vr a, vr b, vr c) {
    return _mm256_fmadd_ps(a, b, c);
}

TT_INLINE vr vr_if_less(vr a, vr b, vr x, vr y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

TT_INLINE vr vr_if_at_most(vr a, vr b, vr x, vr y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

TT_INLINE vr vr_if_equal(vr a, vr b, vr x, vr y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_EQ_OQ));
}

TT_INLINE vr vr_int_add(vr a, vr b) {
    return _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
}

TT_INLINE vr vr_int_mul(vr a, vr b) {
    return _mm256_castsi256_ps(_mm256_mullo_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
}

TT_INLINE vr vr_shift_left(vr a, int bits) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), bits));
}

TT_INLINE vr vr_shift_right(vr a, int bits) {
    return _mm256_castsi256_ps(_mm256_srli_epi32(_mm256_castps_si256(a), bits));
}

TT_INLINE vr vr_int_to_float(vr a) {
    return _mm256_cvtepi32_ps(_mm256_castps_si256(a));
}

TT_INLINE float vr_sum(vr a) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

TT_INLINE float vr_largest(vr a) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

TT_INLINE void vr_transpose(vr rows[VR_LANES]) {
    /* Within each group of four lanes, transposes four rows at a time. */
    vr fours[VR_LANES];
    TT_UNROLL
    for (int i = 0; i < VR_LANES; i += 4) {
        vr low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        vr high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        vr low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vr high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        fours[i] = _mm256_shuffle_ps(low01, low23, 0x44);
        fours[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
        fours[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
        fours[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
    }
    TT_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

#endif
