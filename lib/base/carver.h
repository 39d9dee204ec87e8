/* Deals out a scratch area that the caller owns. With no `base` it only measures, and its pieces
 * must not be used, so one function can do both. A size that cannot be addressed gives `used` =
 * PTRDIFF_MAX, which no allocation will meet. */
#ifndef TT_BASE_CARVER_H
#define TT_BASE_CARVER_H

#include "base/size.h"

typedef struct {
    char *base;
    size_t used;
} tt_carver;

static inline void *tt_carve(tt_carver *carver, size_t count, size_t size) {
    void *piece = (void *)((uintptr_t)carver->base + carver->used);
    size_t bytes, end;
    bool fits = tt_size_multiply(count, size, &bytes) && tt_size_add(carver->used, bytes, &end) &&
                end < PTRDIFF_MAX - TT_ALIGNMENT;
    carver->used = fits ? tt_round_up(end, TT_ALIGNMENT) : PTRDIFF_MAX;
    return piece;
}

#endif
