/* Operators that broadcast, and the sum, which undoes that. Shapes broadcast as in PyTorch: they
 * line up at their last axes, and a missing axis or one of length 1 is repeated. */
#ifndef TT_OPS_ARITHMETIC_H
#define TT_OPS_ARITHMETIC_H

#include "graph/graph.h"

/* Axes first to end - 1 are summed, and stay with length 1. */
typedef struct {
    int first, end;
    float divisor;
} tt_summation;

extern const tt_op tt_op_binary;    /* (a, b; tt_binary_function) */
extern const tt_op tt_op_broadcast; /* (x; tt_shape), of floats or integers */
extern const tt_op tt_op_sum;       /* (x; tt_summation) */
extern const tt_op tt_op_to_float;  /* (integers) */

bool tt_broadcast_shapes(const tt_shape *a, const tt_shape *b, tt_shape *result);

/* With axes of length 1 put in front, up to `rank`. */
tt_shape tt_shape_with_rank(const tt_shape *shape, int rank);

/* These add no more than is needed. A sum of equal shapes is tt_op_add, which fuses. */
tt_value *tt_binary(tt_graph *graph, tt_binary_function function, tt_value *a, tt_value *b);
tt_value *tt_binary_number(tt_graph *graph, tt_binary_function function, tt_value *a, float b);
tt_value *tt_broadcast(tt_graph *graph, tt_value *x, const tt_shape *shape);
tt_value *tt_to_float(tt_graph *graph, tt_value *x);

/* Sums x down to `shape`, which broadcasts to x's, and divides by `divisor`. */
tt_value *tt_sum_to(tt_graph *graph, tt_value *x, const tt_shape *shape, float divisor);

#endif
