/* Losses. Each gives two scalars: the loss, and its weight, which is what it was divided by. That
 * is 1 for a sum. If no target counts, both are 0, and so is the gradient. */
#ifndef TT_OPS_LOSS_H
#define TT_OPS_LOSS_H

#include "graph/graph.h"

typedef enum { TT_REDUCE_MEAN, TT_REDUCE_SUM } tt_reduction;

typedef struct {
    tt_reduction reduction;
    const float *weights; /* for each class, or NULL; must last as long as the graph */
    int64_t ignore_index;
    double label_smoothing;
    int64_t negatives; /* for tt_sample_loss, or 0. The operators here are exact. */
} tt_cross_entropy;

/* (logits [..., classes], integer target [...]; tt_cross_entropy). A third, optional output has
 * each row's tt_softmax_row, [..., 2], for the gradient; it is zeros for an ignored row. */
extern const tt_op tt_op_cross_entropy;

/* (logits, target, the weight, the third output, the loss's gradient; tt_cross_entropy) */
extern const tt_op tt_op_cross_entropy_backward;

typedef struct {
    tt_cross_entropy loss;
    size_t chunk_rows;
    bool skips_ignored; /* a chunk is made of rows that count, and no other row's logits exist */
} tt_linear_cross_entropy;

/* (x [..., in], an integer target for each row, weight [classes, in], bias [classes] or NULL;
 * tt_linear_cross_entropy): the cross-entropy of a linear map, whose logits exist only a chunk of
 * rows at a time. Three more outputs, all optional, are the loss's gradients by x, the weight and
 * the bias, which are made while a chunk is there. The step may watch the chunks. */
extern const tt_op tt_op_linear_cross_entropy;

typedef struct {
    tt_reduction reduction;
    tt_penalty penalty; /* its tables must last as long as the graph */
    double divisor;     /* of every penalty */
    bool by_target;     /* which gradient the backward operator gives */
} tt_element_loss;

/* (x, target of the same shape; tt_element_loss) */
extern const tt_op tt_op_element_loss;

/* (x, target, the loss's gradient; tt_element_loss) */
extern const tt_op tt_op_element_loss_backward;

/* With a product and cross-entropy, the rest make up the contrastive loss. */

typedef struct {
    float factor;
    bool normalize; /* first divides each row by its length, or by 1e-12 if that is more */
} tt_row_scale;

extern const tt_op tt_op_scale_rows;          /* (x [..., D]; tt_row_scale) */
extern const tt_op tt_op_scale_rows_backward; /* (x, the output's gradient; tt_row_scale) */
extern const tt_op tt_op_row_numbers;         /* (; int64_t count): the integers from 0 on */

#endif
