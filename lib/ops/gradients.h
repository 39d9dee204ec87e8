/* What happens to gradients between the backward phase and the update: summing over several
 * batches, and clipping. */
#ifndef TT_OPS_GRADIENTS_H
#define TT_OPS_GRADIENTS_H

#include "graph/graph.h"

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
