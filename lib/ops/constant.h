/* Operators that make a tensor from nothing. */
#ifndef TT_OPS_CONSTANT_H
#define TT_OPS_CONSTANT_H

#include "graph/graph.h"

typedef struct {
    tt_shape shape;
    float value;
} tt_full;

extern const tt_op tt_op_full; /* (; tt_full): `value` in every element */

tt_value *tt_constant(tt_graph *graph, const tt_shape *shape, float value);

#endif
