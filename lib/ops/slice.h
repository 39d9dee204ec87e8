/* Operators that cut, pad and join tensors along one axis. They take floats and integers. */
#ifndef TT_OPS_SLICE_H
#define TT_OPS_SLICE_H

#include "graph/graph.h"

/* What lies beyond the ends of an axis. A reflection or a circle goes round at most once. */
typedef enum { TT_EDGE_CONSTANT, TT_EDGE_REFLECT, TT_EDGE_REPLICATE, TT_EDGE_CIRCULAR } tt_edge;

/* Position j of the result, below `length`, is position start + j * step of the input. A slice
 * that reaches beyond the input pads it. */
typedef struct {
    int axis;
    tt_edge edge;
    int64_t start, step, length;
    double value; /* of a constant edge */
} tt_slice;

extern const tt_op tt_op_slice;          /* (x; tt_slice) */
extern const tt_op tt_op_slice_gradient; /* (dy; the slice and x's length) */
extern const tt_op tt_op_concatenate;    /* (x, ...; the axis, an int) */

/* Adds nothing for a slice that is the whole of x. */
tt_value *tt_slice_of(tt_graph *graph, tt_value *x, const tt_slice *slice);

/* Positions start to start + length - 1. */
tt_value *tt_narrow(tt_graph *graph, tt_value *x, int axis, int64_t start, int64_t length);

/* Whether the node pads with a constant, and which. */
bool tt_pads_with(const tt_node *node, double *value);

#endif
