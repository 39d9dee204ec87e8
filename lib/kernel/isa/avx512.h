/* The vocabulary of kernel/vocabulary.h for AVX-512 (F and DQ). */
#ifndef TT_KERNEL_ISA_AVX512_H
#define TT_KERNEL_ISA_AVX512_H

enum { VR_LANES = 16, VR_REGISTERS = 32, VR_BY_LANE = false };
typedef __m512 vr;

TT_INLINE vr vr_set(float x) {
    return _mm512_set1_ps(x);
}

TT_INLINE vr vr_set_bits(uint32_t word) {
    return _mm512_castsi512_ps(_mm512_set1_epi32((int)word));
}

TT_INLINE vr vr_load(const float *p, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1))
        return _mm512_loadu_ps(p);
    return _mm512_maskz_loadu_ps((__mmask16)((1U << n) - 1), p);
}

TT_INLINE void vr_store(float *p, vr v, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1))
        _mm512_storeu_ps(p, v);
    else
        _mm512_mask_storeu_ps(p, (__mmask16)((1U << n) - 1), v);
}

TT_INLINE vr vr_load_halves(const uint16_t *p, tt_dtype dtype) {
    __m256i halves = _mm256_loadu_si256((const __m256i_u *)p);
    if (dtype == TT_FLOAT16)
        return _mm512_cvtph_ps(halves);
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16));
}

TT_INLINE vr vr_add(vr a, vr b) {
    return _mm512_add_ps(a, b);
}

TT_INLINE vr vr_sub(vr a, vr b) {
    return _mm512_sub_ps(a, b);
}

TT_INLINE vr vr_mul(vr a, vr b) {
    return _mm512_mul_ps(a, b);
}

TT_INLINE vr vr_div(vr a, vr b) {
    return _mm512_div_ps(a, b);
}

TT_INLINE vr vr_max(vr a, vr b) {
    return _mm512_max_ps(a, b);
}

TT_INLINE vr vr_min(vr a, vr b) {
    return _mm512_min_ps(a, b);
}

TT_INLINE vr vr_and(vr a, vr b) {
    return _mm512_and_ps(a, b);
}

TT_INLINE vr vr_or(vr a, vr b) {
    return _mm512_or_ps(a, b);
}

TT_INLINE vr vr_xor(vr a, vr b) {
    return _mm512_xor_ps(a, b);
}

TT_INLINE vr vr_sqrt(vr a) {
    return _mm512_sqrt_ps(a);
}

TT_INLINE vr vr_fma(vr a, vr b, vr c) {
    return _mm512_fmadd_ps(a, b, c);
}

TT_INLINE vr vr_if_less(vr a, vr b, vr x, vr y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
}

TT_INLINE vr vr_if_at_most(vr a, vr b, vr x, vr y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ), y, x);
}

TT_INLINE vr vr_if_equal(vr a, vr b, vr x, vr y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ), y, x);
}

TT_INLINE vr vr_int_add(vr a, vr b) {
    return _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

TT_INLINE vr vr_int_mul(vr a, vr b) {
    return _mm512_castsi512_ps(_mm512_mullo_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

TT_INLINE vr vr_shift_left(vr a, int bits) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), (unsigned)bits));
}

TT_INLINE vr vr_shift_right(vr a, int bits) {
    return _mm512_castsi512_ps(_mm512_srli_epi32(_mm512_castps_si512(a), (unsigned)bits));
}

TT_INLINE vr vr_int_to_float(vr a) {
    return _mm512_cvtepi32_ps(_mm512_castps_si512(a));
}

TT_INLINE float vr_sum(vr a) {
    __m256 eight = _mm256_add_ps(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

TT_INLINE float vr_largest(vr a) {
    __m256 eight = _mm256_max_ps(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

TT_INLINE void vr_transpose(vr rows[VR_LANES]) {
    /* Within each group of four lanes, transposes four rows at a time. */
    vr fours[VR_LANES];
    TT_UNROLL
    for (int i = 0; i < VR_LANES; i += 4) {
        vr low01 = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        vr high01 = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        vr low23 = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vr high23 = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        fours[i] = _mm512_shuffle_ps(low01, low23, 0x44);
        fours[i + 1] = _mm512_shuffle_ps(low01, low23, 0xee);
        fours[i + 2] = _mm512_shuffle_ps(high01, high23, 0x44);
        fours[i + 3] = _mm512_shuffle_ps(high01, high23, 0xee);
    }
    /* Then transposes the groups themselves. */
    TT_UNROLL
    for (int i = 0; i < 4; i++) {
        vr low01 = _mm512_shuffle_f32x4(fours[i], fours[i + 4], 0x44);
        vr high01 = _mm512_shuffle_f32x4(fours[i], fours[i + 4], 0xee);
        vr low23 = _mm512_shuffle_f32x4(fours[i + 8], fours[i + 12], 0x44);
        vr high23 = _mm512_shuffle_f32x4(fours[i + 8], fours[i + 12], 0xee);
        rows[i] = _mm512_shuffle_f32x4(low01, low23, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(low01, low23, 0xdd);
        rows[i + 8] = _mm512_shuffle_f32x4(high01, high23, 0x88);
        rows[i + 12] = _mm512_shuffle_f32x4(high01, high23, 0xdd);
    }
}

#endif
