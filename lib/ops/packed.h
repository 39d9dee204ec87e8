/* The operators that tell packed rows their positions, and that pool them. See graph/packing.h. */
#ifndef TT_OPS_PACKED_H
#define TT_OPS_PACKED_H

#include "graph/graph.h"

/* For each position, the row of `table` at `offset` plus its place in its own row. */
tt_value *tt_look_up_positions(tt_graph *graph, const tt_packing *packing, tt_value *table,
                               int64_t offset);

typedef enum { TT_ROW_SUM, TT_ROW_MEAN, TT_ROW_MAXIMUM, TT_ROW_FIRST, TT_ROW_LAST } tt_row_summary;

extern const tt_op tt_op_packed_pool;

/* Adds that operator, which takes packed [positions, 1, ...] to floats [rows, 1, ...], each from
 * its own row's positions. */
tt_value *tt_pool_packed(tt_graph *graph, tt_value *x, tt_row_summary summary);

#endif
