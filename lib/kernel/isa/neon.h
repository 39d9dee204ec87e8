/* The vocabulary of kernel/vocabulary.h for arm64, where every CPU has NEON. */
#ifndef TT_KERNEL_ISA_NEON_H
#define TT_KERNEL_ISA_NEON_H

enum { VR_LANES = 4, VR_REGISTERS = 32, VR_BY_LANE = true };
typedef float32x4_t vr;

TT_INLINE uint32x4_t neon_words(vr a) {
    return vreinterpretq_u32_f32(a);
}

TT_INLINE vr neon_floats(uint32x4_t words) {
    return vreinterpretq_f32_u32(words);
}

TT_INLINE vr vr_set(float x) {
    return vdupq_n_f32(x);
}

TT_INLINE vr vr_set_bits(uint32_t word) {
    return neon_floats(vdupq_n_u32(word));
}

TT_INLINE vr vr_load(const float *p, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1))
        return vld1q_f32(p);
    vr v = vr_set(0);
    if (n > 0)
        v = vld1q_lane_f32(p, v, 0);
    if (n > 1)
        v = vld1q_lane_f32(p + 1, v, 1);
    if (n > 2)
        v = vld1q_lane_f32(p + 2, v, 2);
    return v;
}

TT_INLINE void vr_store(float *p, vr v, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1)) {
        vst1q_f32(p, v);
        return;
    }
    if (n > 0)
        vst1q_lane_f32(p, v, 0);
    if (n > 1)
        vst1q_lane_f32(p + 1, v, 1);
    if (n > 2)
        vst1q_lane_f32(p + 2, v, 2);
}

TT_INLINE vr vr_load_halves(const uint16_t *p, tt_dtype dtype) {
    uint16x4_t halves = vld1_u16(p);
    if (dtype == TT_FLOAT16)
        return vcvt_f32_f16(vreinterpret_f16_u16(halves));
    return vreinterpretq_f32_u32(vshll_n_u16(halves, 16));
}

TT_INLINE vr vr_add(vr a, vr b) {
    return vaddq_f32(a, b);
}

TT_INLINE vr vr_sub(vr a, vr b) {
    return vsubq_f32(a, b);
}

TT_INLINE vr vr_mul(vr a, vr b) {
    return vmulq_f32(a, b);
}

TT_INLINE vr vr_div(vr a, vr b) {
    return vdivq_f32(a, b);
}

TT_INLINE vr vr_sqrt(vr a) {
    return vsqrtq_f32(a);
}

TT_INLINE vr vr_fma(vr a, vr b, vr c) {
    return vfmaq_f32(c, a, b);
}

TT_INLINE vr vr_if_less(vr a, vr b, vr x, vr y) {
    return vbslq_f32(vcltq_f32(a, b), x, y);
}

TT_INLINE vr vr_if_at_most(vr a, vr b, vr x, vr y) {
    return vbslq_f32(vcleq_f32(a, b), x, y);
}

TT_INLINE vr vr_if_equal(vr a, vr b, vr x, vr y) {
    return vbslq_f32(vceqq_f32(a, b), x, y);
}

/* Not the instructions fmax and fmin, which treat NaN and the two zeros in another way. */
TT_INLINE vr vr_max(vr a, vr b) {
    return vr_if_less(b, a, a, b);
}

TT_INLINE vr vr_min(vr a, vr b) {
    return vr_if_less(a, b, a, b);
}

TT_INLINE vr vr_and(vr a, vr b) {
    return neon_floats(vandq_u32(neon_words(a), neon_words(b)));
}

TT_INLINE vr vr_or(vr a, vr b) {
    return neon_floats(vorrq_u32(neon_words(a), neon_words(b)));
}

TT_INLINE vr vr_xor(vr a, vr b) {
    return neon_floats(veorq_u32(neon_words(a), neon_words(b)));
}

TT_INLINE vr vr_int_add(vr a, vr b) {
    return neon_floats(vaddq_u32(neon_words(a), neon_words(b)));
}

TT_INLINE vr vr_int_mul(vr a, vr b) {
    return neon_floats(vmulq_u32(neon_words(a), neon_words(b)));
}

/* The intrinsics would want a constant count even before inlining. */
TT_INLINE vr vr_shift_left(vr a, int bits) {
    return neon_floats(neon_words(a) << bits);
}

TT_INLINE vr vr_shift_right(vr a, int bits) {
    return neon_floats(neon_words(a) >> bits);
}

TT_INLINE vr vr_int_to_float(vr a) {
    return vcvtq_f32_s32(vreinterpretq_s32_f32(a));
}

/* Not vaddvq_f32, which adds neighbours first. */
TT_INLINE float vr_sum(vr a) {
    return vpadds_f32(vadd_f32(vget_low_f32(a), vget_high_f32(a)));
}

TT_INLINE float vr_largest(vr a) {
    vr two = vr_max(a, vextq_f32(a, a, 2));
    return vgetq_lane_f32(vr_max(two, vrev64q_f32(two)), 0);
}

TT_INLINE void vr_transpose(vr rows[VR_LANES]) {
    vr low02 = vzip1q_f32(rows[0], rows[2]), high02 = vzip2q_f32(rows[0], rows[2]);
    vr low13 = vzip1q_f32(rows[1], rows[3]), high13 = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(low02, low13);
    rows[1] = vzip2q_f32(low02, low13);
    rows[2] = vzip1q_f32(high02, high13);
    rows[3] = vzip2q_f32(high02, high13);
}

#endif
