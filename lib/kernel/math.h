/* Elementary functions of arrays of n floats, within 1.5 units in the last place. The output may be
 * the very same array as the input. */
#ifndef TT_KERNEL_MATH_H
#define TT_KERNEL_MATH_H

#include "base/prelude.h"

typedef struct {
    void (*exp)(float *y, const float *x, size_t n); /* 0 where the result is below FLT_MIN */
    void (*log)(float *y, const float *x, size_t n);
} tt_math_kernels;

#endif
