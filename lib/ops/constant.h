/* Operators that make a tensor from nothing. */
#ifndef TT_OPS_CONSTANT_H
#define TT_OPS_CONSTANT_H

#include "graph/graph.h"

typedef struct {
    tt_shape shape;
    float value;
} tt_full;

typedef struct {
    tt_shape shape;
    tt_dtype dtype;
    const void *data; /* borrowed for as long as the graph lives */
} tt_literal;

extern const tt_op tt_op_literal; /* (; tt_literal): a copy of `data` */
extern const tt_op tt_op_full;    /* (; tt_full): `value` in every element */

tt_value *tt_constant(tt_graph *graph, const tt_shape *shape, float value);

#endif
