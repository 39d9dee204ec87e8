/* Optimizers' steps over n weights, each in one pass. They return false if a gradient is not
 * finite. Moments that decay below FLT_MIN become 0: denormals are slow, and the hardware's own
 * flushing differs between CPUs. */
#ifndef TT_KERNEL_UPDATE_H
#define TT_KERNEL_UPDATE_H

#include "base/prelude.h"

/* A parameter, its gradient and the optimizer's states, all laid out alike. */
typedef struct {
    float *weight;
    const float *gradient;
    float *state[3]; /* NULL for one that the options do not need */
} tt_update_arrays;

/* Every optimizer starts with g = scale * gradient + decay * weight. */
typedef struct {
    float scale, decay, rate;
} tt_update_factors;

/* state[0] = momentum * state[0] + undamped * g */
typedef struct {
    tt_update_factors common;
    float momentum, undamped;
    bool nesterov;
} tt_sgd_factors;

/* The states are the mean, the mean square, and for AMSGrad the largest mean square so far.
 * weight = shrink * weight - rate * mean / (root_scale * sqrt(square) + eps) */
typedef struct {
    tt_update_factors common;
    float shrink, one_minus_beta1, beta2, one_minus_beta2, root_scale, eps;
} tt_adam_factors;

/* The states are the mean square, the momentum buffer, and if it is centred the mean. */
typedef struct {
    tt_update_factors common;
    float alpha, one_minus_alpha, eps, momentum;
} tt_rmsprop_factors;

typedef bool tt_update_kernel(tt_update_arrays arrays, const void *factors, size_t n);

typedef struct {
    tt_update_kernel *sgd, *adam, *rmsprop;
    float (*sum_squares)(const float *x, size_t n);
} tt_update_kernels;

#endif
