/* Halves: the two kinds of 16-bit float. A float holds every value of either exactly. */
#ifndef TT_BASE_HALF_H
#define TT_BASE_HALF_H

#include "base/shape.h"

#include <string.h>

static inline bool tt_dtype_is_half(tt_dtype dtype) {
    return dtype == TT_FLOAT16 || dtype == TT_BFLOAT16;
}

static inline bool tt_half_is_finite(uint16_t half, tt_dtype dtype) {
    return (half & 0x7fff) < (dtype == TT_FLOAT16 ? 0x7c00 : 0x7f80);
}

static inline float tt_widen_half(uint16_t half, tt_dtype dtype) {
    uint32_t bits = (uint32_t)half << 16, magnitude = half & 0x7fffU;
    if (dtype == TT_FLOAT16 && magnitude < 0x400)
        return (float)magnitude * (half & 0x8000 ? -0x1p-24F : 0x1p-24F);
    if (dtype == TT_FLOAT16)
        bits =
            (bits & 0x80000000U) | ((magnitude << 13) + ((magnitude < 0x7c00 ? 112U : 224U) << 23));
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
