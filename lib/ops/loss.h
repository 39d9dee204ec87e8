/* Losses. Each gives two scalars: the loss, and its weight, which is what it was divided by. That is
 * 1 for a sum. If no target counts, both are 0, and so is the gradient. */
#ifndef TT_OPS_LOSS_H
#define TT_OPS_LOSS_H

#include "graph/graph.h"

typedef enum { TT_REDUCE_MEAN, TT_REDUCE_SUM } tt_reduction;

typedef struct {
    tt_reduction reduction;
    const float *weights; /* for each class, or NULL; must last as long as the graph */
    int64_t ignore_index;
    double label_smoothing;
} tt_cross_entropy;

/* (logits [..., classes], integer target [...]; tt_cross_entropy). A third, optional output has each
 * row's tt_softmax_row, [..., 2], for the gradient; it is zeros for an ignored row. */
extern const tt_op tt_op_cross_entropy;

/* (logits, target, the weight, the third output, the loss's gradient; tt_cross_entropy) */
extern const tt_op tt_op_cross_entropy_backward;

extern const tt_op tt_op_mse;          /* (x, target; tt_reduction) */
extern const tt_op tt_op_mse_backward; /* (x, target, the loss's gradient; tt_reduction) */

#endif
