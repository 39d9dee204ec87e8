/* The integer kernels for any little-endian CPU, in the generic vectors of gcc and clang. */
#include "kernel/integer_vocabulary.h"

#define TT_ISA(name) name##_portable
#define TT_ISA_NAME "portable"
#define TT_VARIANT(name) name##_portable
#define TT_VARIANT_NAME "portable"
#include "kernel/isa/portable.h"

enum { VI_ROWS = 2, VI_VECTORS = 2, VI_RUN = 4, VI_OFFSET = 0 };
typedef portable_ints vi;
typedef int16_t portable_shorts __attribute__((vector_size(16)));
typedef uint16_t portable_halves __attribute__((vector_size(16)));

TT_INLINE vi vi_load(const int8_t *p) {
    vi v;
    memcpy(&v, p, sizeof v);
    return v;
}

TT_INLINE void vi_store(int8_t *p, vi v) {
    memcpy(p, &v, sizeof v);
}

TT_INLINE vi vi_set(int32_t word) {
    return (vi){word, word, word, word};
}

TT_INLINE vi vi_add(vi a, vi b) {
    return a + b;
}

TT_INLINE vr vi_to_float(vi v) {
    return __builtin_convertvector(v, vr);
}

TT_INLINE vi vi_narrow(const vr v[4]) {
    vr lanes[4] = {v[0], v[1], v[2], v[3]};
    vr_transpose(lanes);
    portable_words bytes = {0};
    TT_EACH (i, 4)
        bytes |= ((portable_words)lanes[i] & 0xff) << (uint32_t)(8 * i);
    return (vi)bytes;
}

static vi vi_look_up(const int8_t *levels, vi v, bool upper) {
    int8_t bytes[sizeof v];
    vi_store(bytes, (upper ? v >> 4 : v) & 0x0f0f0f0f);
    for (size_t i = 0; i < sizeof v; i++)
        bytes[i] = levels[bytes[i]];
    return vi_load(bytes);
}

static void vi_transpose(int8_t *to, const int8_t *from) {
    for (size_t i = 0; i < 16; i++)
        to[i] = from[i % 4 * 4 + i / 4];
}

TT_INLINE vr vr_exchange(vr v, size_t distance) {
    return distance == 1 ? (vr){v[1], v[0], v[3], v[2]} : (vr){v[2], v[3], v[0], v[1]};
}

TT_INLINE vi vi_weights(vi v) {
    return v;
}

TT_INLINE portable_shorts portable_even_bytes(vi v) {
    return (portable_shorts)((portable_halves)v << 8) >> 8;
}

/* Two products of at most 127 x 127 fit in 16 bits. */
TT_INLINE vi vi_dot(vi sums, vi weights, const int8_t *a) {
    vi inputs = vi_set(tt_four_bytes(a));
    portable_shorts even = portable_even_bytes(weights) * portable_even_bytes(inputs);
    portable_shorts odd = ((portable_shorts)weights >> 8) * ((portable_shorts)inputs >> 8);
    vi pairs = (vi)((portable_halves)even + (portable_halves)odd);
    return sums + (pairs >> 16) + ((vi)((portable_words)pairs << 16) >> 16);
}

#include "kernel/body/integer_tile.inc"

#include "kernel/body/integer.inc"
#undef TT_ISA
#undef TT_ISA_NAME
