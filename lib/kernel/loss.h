/* Kernels of the losses, on arrays of n floats. An output may be the very same array as an input. */
#ifndef TT_KERNEL_LOSS_H
#define TT_KERNEL_LOSS_H

#include "base/prelude.h"

/* softmax(x) = exp(x - largest) / sum. They stay apart because largest + log(sum) would round at
 * the scale of the logits. */
typedef struct {
    float largest, sum;
} tt_softmax_row;

/* `weights` may be NULL, which stands for ones. */
typedef struct {
    tt_softmax_row (*softmax_row)(const float *x, size_t n);

    /* The sum of weights * (largest - x). */
    float (*shortfall)(const float *x, const float *weights, float largest, size_t n);

    /* y = scale * exp(x - largest) - offset * weights, with denormals flushed */
    void (*softmax_gradient)(float *y, const float *x, const float *weights, float largest,
                             float scale, float offset, size_t n);

    /* The sum of (a - b)^2. */
    float (*squared_distance)(const float *a, const float *b, size_t n);

    /* y = scale * (a - b) */
    void (*scaled_difference)(float *y, const float *a, const float *b, float scale, size_t n);
} tt_loss_kernels;

#endif
