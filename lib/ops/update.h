/* The operators through which an optimizer changes a parameter, with PyTorch's arithmetic. Each
 * takes the inputs below, and gives a float scalar: 0, or NaN if the gradient was not finite. After
 * them come those that sum gradients over several batches, and clip them. */
#ifndef TT_OPS_UPDATE_H
#define TT_OPS_UPDATE_H

#include "graph/graph.h"

enum {
    TT_UPDATE_WEIGHT,
    TT_UPDATE_GRADIENT,
    TT_UPDATE_COUNT, /* TT_INT64 scalar: how many updates came before this one */
    TT_UPDATE_STATE, /* the first of three; NULL for one that the options do not need */
    TT_UPDATE_SCALE = TT_UPDATE_STATE + 3, /* optional scalar: a factor on the gradient */
    /* Optional state: only these rows are updated, and it is cleared. See ops/touched.h. */
    TT_UPDATE_TOUCHED,
    /* Optional x [..., in]. TT_UPDATE_GRADIENT is then dy [..., out], and the gradient is what
     * tt_op_linear_weight_gradient would make of the two, which is never stored. */
    TT_UPDATE_LINEAR_INPUT,
    TT_UPDATE_INPUTS
};

typedef struct {
    double lr; /* before the schedule's factor */
    double weight_decay;
    bool maximize;
} tt_update_common;

typedef struct {
    tt_update_common common;
    double momentum, dampening;
    bool nesterov;
} tt_sgd;

typedef struct {
    tt_update_common common;
    double beta1, beta2, eps;
    bool decoupled; /* the weight decay, as in AdamW */
} tt_adam;

typedef struct {
    tt_update_common common;
    double alpha, eps, momentum;
    bool centered;
} tt_rmsprop;

extern const tt_op tt_op_sgd;  /* states: the momentum buffer; tt_sgd */
extern const tt_op tt_op_adam; /* states: the mean, the mean square, AMSGrad's largest; tt_adam */
extern const tt_op tt_op_rmsprop; /* states: mean square, momentum buffer, mean; tt_rmsprop */

/* Whether `node` is one of those three, and would gain by computing its own gradient in place of
 * the node `gradient`. */
bool tt_update_can_absorb(const tt_node *node, const tt_node *gradient);

/* (counter): adds 1 to a TT_INT64 scalar state, and has no output. */
extern const tt_op tt_op_increment;

/* (sum, x): adds x to the state `sum`, or copies it there unless the step `accumulates`. No output.
 */
extern const tt_op tt_op_accumulate;

/* (x, touched or NULL) -> a scalar. With `touched`, as in tt_op_accumulate_rows, of those rows
 * only. */
extern const tt_op tt_op_sum_squares;

/* (squares or NULL, divisor or NULL; double max_norm) -> the factor that divides gradients by
 * `divisor` and then clips them to `max_norm`, given their sum of squares. NaN if that is not
 * finite. */
extern const tt_op tt_op_gradient_scale;

#endif
