/* The kernel of dropout. Its mask is a hash of a key and a counter, so it is never stored. */
#ifndef TT_KERNEL_DROPOUT_H
#define TT_KERNEL_DROPOUT_H

#include "kernel/epilogue.h"

typedef struct {
    uint64_t key;
    uint32_t counter; /* of the first element */
    float probability, scale;
} tt_dropout_mask;

typedef struct {
    /* y = the epilogue of x * 0 with the mask's probability, and else of x * scale. y may be x. */
    void (*apply)(float *y, const float *x, const tt_dropout_mask *mask,
                  const tt_epilogue *epilogue, size_t n);
} tt_dropout_kernels;

#endif
