/* Kernels that read 16-bit floats, of the given dtype. Each gives the bits that it would on the
 * same values as floats. */
#ifndef TT_KERNEL_HALF_H
#define TT_KERNEL_HALF_H

#include "base/shape.h"

typedef struct {
    /* to[rows, n] = from[rows, n], whose rows are `step` apart */
    void (*widen)(float *to, const uint16_t *from, tt_dtype dtype, size_t step, size_t rows,
                  size_t n);

    /* The `dot` of kernel/product.h. */
    void (*dot)(float *sums, const float *x, const uint16_t *rows, tt_dtype dtype, size_t row_step,
                size_t count, size_t depth);
} tt_half_kernels;

#endif
