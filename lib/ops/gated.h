/* The product of a gated MLP, with the bits of the separate operators. Only training uses it. */
#ifndef TT_OPS_GATED_H
#define TT_OPS_GATED_H

#include "graph/graph.h"

/* (gate, x; tt_unary) -> unary(gate) * x, all of one shape. */
extern const tt_op tt_op_gated;

/* (dy, gate, x; tt_unary) gives the gradients of the gate and of x. */
extern const tt_op tt_op_gated_backward;

/* Whether those take the function. */
bool tt_can_gate_with(const tt_unary *unary);

#endif
