/* Depthwise convolution of channels-last images, where each channel has a kernel of its own. The
 * kernels know windows only through tables of offsets. Everything is borrowed. */
#ifndef TT_KERNEL_DEPTHWISE_H
#define TT_KERNEL_DEPTHWISE_H

#include "kernel/epilogue.h"

/* y[results[w] + c] = epilogue(bias[c] + the sum over t of x[windows[w] + taps[t] + c] *
 * weight[t, c]), as one chain of fused multiply-adds in t order. */
typedef struct {
    size_t window_count, tap_count, channels;
    const size_t *windows, *taps, *results;
    const float *x, *weight, *bias; /* the bias may be NULL */
    float *y;
    tt_epilogue epilogue;
} tt_depthwise;

/* dweight[t, c] = the sum over l and w of x[lines[l] + w * step + taps[t] + c] * dy[l, w, c], as
 * one chain in that order. */
typedef struct {
    size_t line_count, line_windows, step, tap_count, channels;
    const size_t *lines, *taps;
    const float *x, *dy;
    float *dweight;
    bool accumulate; /* adds the sum to what dweight held */
} tt_depthwise_gradient;

typedef struct {
    void (*convolve)(const tt_depthwise *job);
    void (*weight_gradient)(const tt_depthwise_gradient *job);
} tt_depthwise_kernels;

#endif
