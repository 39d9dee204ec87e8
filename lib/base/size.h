/* Size arithmetic. Use the checked forms on any number that comes from a file. */
#ifndef TT_BASE_SIZE_H
#define TT_BASE_SIZE_H

#include "base/prelude.h"

/* Of every tensor and scratch area: a cache line, and the widest vector. */
#define TT_ALIGNMENT 64

/* False when the result does not fit. */
static inline bool tt_size_add(size_t a, size_t b, size_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tt_size_multiply(size_t a, size_t b, size_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline size_t tt_divide_up(size_t value, size_t divisor) {
    return value / divisor + (value % divisor != 0);
}

static inline size_t tt_round_up(size_t value, size_t multiple) {
    return tt_divide_up(value, multiple) * multiple;
}

#endif
