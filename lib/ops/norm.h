/* Normalisation. Weights and biases are optional, and variances are the biased ones. Each backward
 * operator gives the gradients of x, the weight and the bias, all optional. */
#ifndef TT_OPS_NORM_H
#define TT_OPS_NORM_H

#include "graph/graph.h"

/* Of x [batch, ..., channels]. With `groups`, each group of channels of each sample is a set that
 * is normalised together. With 0 it is a batch norm, in which a set is a channel of all samples. */
typedef struct {
    double eps;
    int64_t groups;
    bool stored; /* the means and variances are inputs, not measured */
} tt_channel_norm;

/* (x, weight, bias, mean, variance; tt_channel_norm) -> y, and each set's mean and variance */
extern const tt_op tt_op_channel_norm;
/* (dy, x, weight, mean, variance; tt_channel_norm) */
extern const tt_op tt_op_channel_norm_backward;

typedef struct {
    double momentum; /* NaN for the plain average of all batches */
    size_t count;    /* of the values behind each of the batch's statistics; at least 2 */
} tt_running_statistics;

/* (running mean, running variance, TT_INT64 batch count, mean, variance; tt_running_statistics):
 * updates the first three, and has no output. */
extern const tt_op tt_op_running_statistics;

typedef struct {
    float eps;
    int axes;     /* how many of the last axes make up a row */
    bool centred; /* false for an RMS norm */
} tt_last_axes_norm;

/* (x, weight, bias; tt_last_axes_norm) -> y, and a tt_row_statistics for each row */
extern const tt_op tt_op_layer_norm;
/* (dy, x, weight, statistics; tt_last_axes_norm) */
extern const tt_op tt_op_layer_norm_backward;

#endif
