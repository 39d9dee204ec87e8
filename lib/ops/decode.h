/* Operators for a sequence that runs in short pieces, from the step's `first_position` on. Each
 * gives the bits that the whole sequence would get. They have no gradients. */
#ifndef TT_OPS_DECODE_H
#define TT_OPS_DECODE_H

#include "graph/graph.h"

/* tt_op_linear for so few rows that it would take dot products, which round differently. */
extern const tt_op tt_op_thin_linear;

/* (q [batch, heads, 1, D], k [batch, G, S, D], v [batch, G, S, E]; tt_attention): cached attention
 * for one query, which reads the caches in place. */
extern const tt_op tt_op_attend_once;

/* The positions start + first_position on, along one axis. The piece lies within the `capacity`
 * positions from `start` on. */
typedef struct {
    int axis;
    size_t start, length, capacity;
} tt_piece;

extern const tt_op tt_op_piece; /* (x; tt_piece), of floats or integers */

#endif
