/* Kernels that move 32-bit elements without looking at them. */
#ifndef TT_KERNEL_LAYOUT_H
#define TT_KERNEL_LAYOUT_H

#include "base/prelude.h"

typedef struct {
    /* y[c * y_stride + r] = x[r * x_stride + c], for r < rows and c < columns */
    void (*transpose)(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows,
                      size_t columns);
} tt_layout_kernels;

#endif
