/* Kernels that map arrays of n floats. An output may be the very same array as an input. */
#ifndef TT_KERNEL_ELEMENTWISE_H
#define TT_KERNEL_ELEMENTWISE_H

#include "kernel/epilogue.h"

typedef struct {
    /* y = the epilogue of x */
    void (*finish)(float *y, const float *x, const tt_epilogue *epilogue, size_t n);
} tt_elementwise_kernels;

#endif
