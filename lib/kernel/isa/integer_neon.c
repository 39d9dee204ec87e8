/* The integer kernels for arm64: in plain NEON, with sdot, and with i8mm. The newer instructions
 * are in assembly, because older compilers offer their intrinsics only to a whole file at a time.
 */
#include "kernel/integer_vocabulary.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define TT_ISA(name) name##_neon
#define TT_ISA_NAME "neon"
#include "kernel/isa/neon.h"

typedef int32x4_t vi;

TT_INLINE vi vi_load(const int8_t *p) {
    return (vi)vld1q_s8(p);
}

TT_INLINE void vi_store(int8_t *p, vi v) {
    vst1q_s8(p, (int8x16_t)v);
}

TT_INLINE vi vi_set(int32_t word) {
    return vdupq_n_s32(word);
}

TT_INLINE vi vi_add(vi a, vi b) {
    return vaddq_s32(a, b);
}

TT_INLINE vr vi_to_float(vi v) {
    return vcvtq_f32_s32(v);
}

TT_INLINE vi vi_narrow(const vr v[4]) {
    return (vi)vuzp1q_s8((int8x16_t)vuzp1q_s16((int16x8_t)v[0], (int16x8_t)v[1]),
                         (int8x16_t)vuzp1q_s16((int16x8_t)v[2], (int16x8_t)v[3]));
}

TT_INLINE vi vi_look_up(const int8_t *levels, vi v, bool upper) {
    uint8x16_t bytes = (uint8x16_t)v;
    return (vi)vqtbl1q_s8(vld1q_s8(levels),
                          upper ? vshrq_n_u8(bytes, 4) : vandq_u8(bytes, vdupq_n_u8(15)));
}

TT_INLINE void vi_transpose(int8_t *to, const int8_t *from) {
    vst1q_s8(to, vqtbl1q_s8(vld1q_s8(from), (uint8x16_t){TT_TRANSPOSED_BYTES}));
}

TT_INLINE vr vr_exchange(vr v, size_t distance) {
    return distance == 1 ? vrev64q_f32(v) : vextq_f32(v, v, 2);
}

/* ---- Plain NEON, where two products of at most 127 x 127 are added in 16 bits ---- */

#define TT_VARIANT(name) name##_neon
#define TT_VARIANT_NAME "neon"
enum { VI_ROWS = 4, VI_VECTORS = 4, VI_RUN = 4, VI_OFFSET = 0 };

/* Each lane's first two weights go to the lower half, and its last two to the upper. */
TT_INLINE vi vi_weights(vi v) {
    return (vi)vqtbl1q_s8((int8x16_t)v,
                          (uint8x16_t){0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
}

TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    int16x8x2_t inputs = vld2q_dup_s16((const void *)a);
    int8x16_t w = (int8x16_t)weights;
    int16x8_t first = vmull_s8(vget_low_s8(w), vget_low_s8((int8x16_t)inputs.val[0]));
    return vpadalq_s16(sums, vmlal_high_s8(first, w, (int8x16_t)inputs.val[1]));
}

TT_INLINE void vi_arrange(vi pair[2]) {
    pair[0] = vi_weights(pair[0]);
    pair[1] = vi_weights(pair[1]);
}

/* The tiles below keep the order in which they are written, which suits a core that cannot reorder
 * them: a load comes well before its use, and between the products. */
#define NEON_IN_ORDER(text, ...) __asm__ volatile(text __VA_ARGS__ : "memory")

/* One row's vi_dot with four registers. Each instruction is four after the one that it waits for.
 */
TT_INLINE void neon_dot_four(vi sums[4], const vi w[4], int16x8x2_t inputs) {
    vi pairs[4];
    TT_EACH (v, 4)
        NEON_IN_ORDER("smull %0.8h, %1.8b, %2.8b",
                      : "=w"(pairs[v])
                      : "w"(w[v]), "w"(inputs.val[0]));
    TT_EACH (v, 4)
        NEON_IN_ORDER("smlal2 %0.8h, %1.16b, %2.16b",
                      : "+w"(pairs[v])
                      : "w"(w[v]), "w"(inputs.val[1]));
    TT_EACH (v, 4)
        NEON_IN_ORDER("sadalp %0.4s, %1.8h", : "+w"(sums[v]) : "w"(pairs[v]));
}

TT_INLINE void vi_tile(vi sums[VI_ROWS][VI_VECTORS], const int8_t *a, const int8_t *strip,
                       size_t depth) {
    enum { STEPS = 4, INPUTS = STEPS * VI_ROWS };
    for (size_t k = 0; k < depth; k += 4 * STEPS, a += 4 * INPUTS) {
        int16x8x2_t next = vld2q_dup_s16((const void *)a);
        vi w[VI_VECTORS];
        TT_EACH (i, INPUTS) {
            int16x8x2_t inputs = next;
            if (i % VI_ROWS == 0) {
                TT_EACH (v, VI_VECTORS)
                    w[v] = vi_load(strip + v * sizeof(vi));
                strip += sizeof w;
            }
            if (i + 1 < INPUTS)
                next = vld2q_dup_s16((const void *)(a + 4 * (i + 1)));
            neon_dot_four(sums[i % VI_ROWS], w, inputs);
        }
    }
}

#include "kernel/body/integer.inc"

/* ---- sdot ---- */

/* clang must be told of a newer instruction, and under gcc only the assembler. */
#if defined(__clang__)
TT_TARGET_BEGIN("dotprod")
#define NEON_NEWER
#elif defined(__ARM_FEATURE_DOTPROD)
#define NEON_NEWER ".arch_extension i8mm\n\t"
#else
#define NEON_NEWER ".arch armv8.2-a+crypto+fp16+dotprod+i8mm\n\t"
#endif

#define TT_VARIANT(name) name##_sdot
#define TT_VARIANT_NAME "sdot"
enum { VI_ROWS = 12, VI_VECTORS = 2, VI_RUN = 4, VI_OFFSET = 0 };

TT_INLINE vi vi_weights(vi v) {
    return v;
}

TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    __asm__ volatile(NEON_NEWER "sdot %0.4s, %1.16b, %2.16b"
                     : "+w"(sums)
                     : "w"(weights), "w"(vi_set(tt_four_bytes(a))));
    return sums;
}

TT_INLINE void vi_arrange(const vi pair[2]) {
    (void)pair;
}

/* A register of inputs has four rows, one in each lane. */
TT_INLINE void sdot_four_rows(vi sums[4][VI_VECTORS], size_t v, vi weights, vi inputs) {
    NEON_IN_ORDER(NEON_NEWER "sdot %0.4s, %4.16b, %5.4b[0]\n\tsdot %1.4s, %4.16b, %5.4b[1]\n\t"
                             "sdot %2.4s, %4.16b, %5.4b[2]\n\tsdot %3.4s, %4.16b, %5.4b[3]",
                  : "+w"(sums[0][v]), "+w"(sums[1][v]), "+w"(sums[2][v]), "+w"(sums[3][v])
                  : "w"(weights), "w"(inputs));
}

TT_INLINE void vi_tile(vi sums[VI_ROWS][VI_VECTORS], const int8_t *a, const int8_t *strip,
                       size_t depth) {
    enum { STEPS = 4, FOURS = VI_ROWS / 4, INPUTS = STEPS * FOURS, WEIGHTS = STEPS * VI_VECTORS };
    for (size_t k = 0; k < depth; k += 4 * STEPS) {
        vi x[INPUTS] = {vi_load(a)}, w[WEIGHTS] = {vi_load(strip), vi_load(strip + sizeof(vi))};
        TT_EACH (i, INPUTS) {
            size_t now = i / FOURS * VI_VECTORS, next = now + VI_VECTORS + i % FOURS;
            sdot_four_rows(sums + i % FOURS * 4, 0, w[now], x[i]);
            if (i + 1 < INPUTS)
                x[i + 1] = vi_load(a + (i + 1) * sizeof(vi));
            sdot_four_rows(sums + i % FOURS * 4, 1, w[now + 1], x[i]);
            if (i % FOURS < VI_VECTORS && next < WEIGHTS)
                w[next] = vi_load(strip + next * sizeof(vi));
        }
        a += sizeof x;
        strip += sizeof w;
    }
}

#include "kernel/body/integer.inc"

/* ---- i8mm, which multiplies two rows of eight inputs by two outputs' weights ---- */

#if defined(__clang__)
TT_TARGET_END
TT_TARGET_BEGIN("dotprod,i8mm")
#endif

#define TT_VARIANT(name) name##_i8mm
#define TT_VARIANT_NAME "i8mm"
enum { VI_ROWS = 12, VI_VECTORS = 2, VI_RUN = 8, VI_OFFSET = 0 };

TT_INLINE vi vi_weights(vi v) {
    return v;
}

TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    return vi_dot_sdot(sums, weights, a);
}

TT_INLINE void vi_arrange(vi pair[2]) {
    vi first = vzip1q_s32(pair[0], pair[1]);
    pair[1] = vzip2q_s32(pair[0], pair[1]);
    pair[0] = first;
}

/* Until the end, sums[r][v] has two outputs of two rows: the first two if r is even. */
TT_INLINE void vi_tile(vi sums[VI_ROWS][VI_VECTORS], const int8_t *a, const int8_t *strip,
                       size_t depth) {
    enum { STEPS = 2, PAIRS = VI_ROWS / 2, INPUTS = STEPS * PAIRS, WEIGHTS = 2 * VI_VECTORS };
    for (size_t k = 0; k < depth; k += 8 * STEPS) {
        vi x[INPUTS] = {vi_load(a)}, w[WEIGHTS];
        TT_EACH (j, WEIGHTS)
            w[j] = vi_load(strip + j * sizeof(vi));
        TT_EACH (i, INPUTS) {
            TT_EACH (j, WEIGHTS) {
                vi *sum = &sums[i % PAIRS * 2 + j / VI_VECTORS][j % VI_VECTORS];
                NEON_IN_ORDER(NEON_NEWER "smmla %0.4s, %1.16b, %2.16b",
                              : "+w"(*sum)
                              : "w"(x[i]), "w"(w[j]));
                if (j == 0 && i + 1 < INPUTS)
                    x[i + 1] = vi_load(a + (i + 1) * sizeof(vi));
                if (i == PAIRS - 1)
                    w[j] = vi_load(strip + (WEIGHTS + j) * sizeof(vi));
            }
        }
        a += sizeof x;
        strip += STEPS * sizeof w;
    }
    TT_EACH (pair, PAIRS) {
        TT_EACH (v, VI_VECTORS) {
            int64x2_t low = (int64x2_t)sums[2 * pair][v], high = (int64x2_t)sums[2 * pair + 1][v];
            sums[2 * pair][v] = (vi)vzip1q_s64(low, high);
            sums[2 * pair + 1][v] = (vi)vzip2q_s64(low, high);
        }
    }
}

#include "kernel/body/integer.inc"

#if defined(__clang__)
TT_TARGET_END
#endif
#undef NEON_NEWER
#undef NEON_IN_ORDER
#undef TT_ISA
#undef TT_ISA_NAME
#endif
