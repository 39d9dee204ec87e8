/* The operators that tell packed rows their positions, and that pool them. See graph/packing.h. */
#ifndef TT_OPS_PACKED_H
#define TT_OPS_PACKED_H

#include "graph/graph.h"

typedef struct {
    const tt_packing *packing;
    int64_t offset;
} tt_position_numbering;

/* (; tt_position_numbering) -> integers [positions, 1]: the offset plus the place in the row */
extern const tt_op tt_op_packed_positions;

/* For each position, the row of `table` at `offset` plus its place in its own row. */
tt_value *tt_look_up_positions(tt_graph *graph, const tt_packing *packing, tt_value *table,
                               int64_t offset);

typedef enum { TT_ROW_SUM, TT_ROW_MEAN, TT_ROW_MAXIMUM, TT_ROW_FIRST, TT_ROW_LAST } tt_row_summary;

typedef struct {
    const tt_packing *packing;
    tt_row_summary summary;
} tt_packed_pooling;

/* (x [positions, 1, ...]; tt_packed_pooling) -> [rows, 1, ...], each from its own positions */
extern const tt_op tt_op_packed_pool;

/* Adds that node for a packed value of floats or integers. */
tt_value *tt_pool_packed(tt_graph *graph, tt_value *x, tt_row_summary summary);

#endif
