/* Operators that give a tensor's elements another shape or order. They take floats and integers. */
#ifndef TT_OPS_LAYOUT_H
#define TT_OPS_LAYOUT_H

#include "graph/graph.h"

extern const tt_op tt_op_reshape; /* (x; tt_shape) */
extern const tt_op tt_op_permute; /* (x; tt_axes) */

/* These add no more than is needed: nothing if the value is already as asked, and a reshape for a
 * permutation that moves only axes of length 1. */
tt_value *tt_reshape(tt_graph *graph, tt_value *x, const tt_shape *shape);
tt_value *tt_permute(tt_graph *graph, tt_value *x, const tt_axes *axes);

#endif
