/* The state of ops/touched.h as a reference sees it: a double for each word. */
#ifndef TESTS_OPS_TOUCHED_ROWS_H
#define TESTS_OPS_TOUCHED_ROWS_H

#include "ops/harness.h"

/* An input in which about half of so many rows are touched. */
#define TOUCHED(rows)                                                                             \
    {                                                                                             \
        .fill = OP_UNIFORM, .shape = DIMS(((rows) + 31) / 32), .dtype = TT_INT32, .low = -0x1p31, \
        .high = 0x1p31                                                                            \
    }

static inline bool reference_is_touched(const double *words, size_t row) {
    return (uint32_t)(int32_t)words[row / 32] >> row % 32 & 1;
}

static inline void reference_touch(double *words, size_t row) {
    words[row / 32] = (int32_t)((uint32_t)(int32_t)words[row / 32] | 1U << row % 32);
}

#endif
