/* Kernels of attention. They borrow all that they are given. */
#ifndef TT_KERNEL_ATTENTION_H
#define TT_KERNEL_ATTENTION_H

#include "base/prelude.h"

#define TT_ATTENTION_TILE 32

/* A tile of scores is [keys, TT_ATTENTION_TILE]. Each query has a column, so that a softmax runs
 * down the rows and never across the lanes of a vector. Columns past `queries` are undefined. */
typedef struct {
    size_t keys, first_query, queries;
    const bool *hidden; /* for each key, whether it is padding; or NULL */
    bool causal;        /* a query sees no key after its own position */
    float scale;        /* of the scores, before the softmax */
    size_t window;      /* unless 0, a query sees no key that many positions before it, or more */
} tt_attention_tile;

typedef struct {
    /* Turns scores into weights, and gives each query's log-sum-exp. Both are 0 for a query that
     * sees no key. */
    void (*softmax)(const tt_attention_tile *tile, float *scores, float *log_sums);

    /* Turns n pairs of x by the angles whose cosines, and then sines, are in `turns`; backwards if
     * `sign` is -1. Pair i is elements i and n + i, or else 2i and 2i + 1. y may be x. */
    void (*rotate_halves)(float *y, const float *x, const float *turns, float sign, size_t n);
    void (*rotate_neighbours)(float *y, const float *x, const float *turns, float sign, size_t n);
} tt_attention_kernels;

typedef struct {
    /* Turns scores into weights again, and `gradients` from the weights' into the scores'. */
    void (*softmax)(const tt_attention_tile *tile, float *scores, float *gradients,
                    const float *log_sums);
} tt_attention_backward_kernels;

#endif
