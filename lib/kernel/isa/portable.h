/* The vocabulary of kernel/vocabulary.h for any CPU, in the generic vectors of gcc and clang. */
#ifndef TT_KERNEL_ISA_PORTABLE_H
#define TT_KERNEL_ISA_PORTABLE_H

enum { VR_LANES = 4, VR_REGISTERS = 16, VR_BY_LANE = false };
typedef float vr __attribute__((vector_size(16)));
typedef uint32_t portable_words __attribute__((vector_size(16)));
typedef int32_t portable_ints __attribute__((vector_size(16)));

TT_INLINE vr vr_set(float x) {
    return (vr){x, x, x, x};
}

TT_INLINE vr vr_set_bits(uint32_t word) {
    return (vr)(portable_words){word, word, word, word};
}

TT_INLINE vr vr_load(const float *p, size_t n) {
    vr v;
    if (__builtin_expect(n >= VR_LANES, 1))
        memcpy(&v, p, sizeof v);
    else
        v = (vr){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
    return v;
}

TT_INLINE void vr_store(float *p, vr v, size_t n) {
    if (__builtin_expect(n >= VR_LANES, 1)) {
        memcpy(p, &v, sizeof v);
        return;
    }
    if (n > 0)
        p[0] = v[0];
    if (n > 1)
        p[1] = v[1];
    if (n > 2)
        p[2] = v[2];
}

TT_INLINE vr vr_load_halves(const uint16_t *p, tt_dtype dtype) {
    if (dtype == TT_BFLOAT16)
        return (vr)((portable_words){p[0], p[1], p[2], p[3]} << 16);
    return (vr){tt_widen_half(p[0], dtype), tt_widen_half(p[1], dtype), tt_widen_half(p[2], dtype),
                tt_widen_half(p[3], dtype)};
}

TT_INLINE vr vr_add(vr a, vr b) {
    return a + b;
}

TT_INLINE vr vr_sub(vr a, vr b) {
    return a - b;
}

TT_INLINE vr vr_mul(vr a, vr b) {
    return a * b;
}

TT_INLINE vr vr_div(vr a, vr b) {
    return a / b;
}

TT_INLINE vr vr_sqrt(vr a) {
    return (vr){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

/* Rounds twice. The CPUs that need these kernels have no fused multiply-add, and one in software
 * would be far slower; so their results are close to the others', not equal. */
TT_INLINE vr vr_fma(vr a, vr b, vr c) {
    return a * b + c;
}

TT_INLINE vr portable_select(portable_ints mask, vr x, vr y) {
    return (vr)((mask & (portable_ints)x) | (~mask & (portable_ints)y));
}

TT_INLINE vr vr_if_less(vr a, vr b, vr x, vr y) {
    return portable_select(a < b, x, y);
}

TT_INLINE vr vr_if_at_most(vr a, vr b, vr x, vr y) {
    return portable_select(a <= b, x, y);
}

TT_INLINE vr vr_if_equal(vr a, vr b, vr x, vr y) {
    return portable_select(a == b, x, y);
}

TT_INLINE vr vr_max(vr a, vr b) {
    return vr_if_less(b, a, a, b);
}

TT_INLINE vr vr_min(vr a, vr b) {
    return vr_if_less(a, b, a, b);
}

TT_INLINE vr vr_and(vr a, vr b) {
    return (vr)((portable_words)a & (portable_words)b);
}

TT_INLINE vr vr_or(vr a, vr b) {
    return (vr)((portable_words)a | (portable_words)b);
}

TT_INLINE vr vr_xor(vr a, vr b) {
    return (vr)((portable_words)a ^ (portable_words)b);
}

TT_INLINE vr vr_int_add(vr a, vr b) {
    return (vr)((portable_words)a + (portable_words)b);
}

TT_INLINE vr vr_int_mul(vr a, vr b) {
    return (vr)((portable_words)a * (portable_words)b);
}

TT_INLINE vr vr_shift_left(vr a, int bits) {
    return (vr)((portable_words)a << bits);
}

TT_INLINE vr vr_shift_right(vr a, int bits) {
    return (vr)((portable_words)a >> bits);
}

TT_INLINE vr vr_int_to_float(vr a) {
    return __builtin_convertvector((portable_ints)a, vr);
}

TT_INLINE float vr_sum(vr a) {
    return (a[0] + a[2]) + (a[1] + a[3]);
}

TT_INLINE float vr_largest(vr a) {
    return TT_MAX(TT_MAX(a[0], a[2]), TT_MAX(a[1], a[3]));
}

TT_INLINE void vr_transpose(vr rows[VR_LANES]) {
    vr a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    TT_UNROLL
    for (int i = 0; i < VR_LANES; i++)
        rows[i] = (vr){a[i], b[i], c[i], d[i]};
}

#endif
