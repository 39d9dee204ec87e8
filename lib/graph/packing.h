/* Rows of mixed length, packed end to end. A tensor that stands for [rows, T, ...] is stored as
 * [positions, 1, ...], so that most operators take each position for a row, and none computes
 * padding. Those that work along a sequence are told here where the rows begin.
 *
 * A graph is planned for a capacity, and its shapes then shrink to each batch: see
 * model/program_packing.c. */
#ifndef TT_GRAPH_PACKING_H
#define TT_GRAPH_PACKING_H

#include "base/prelude.h"

/* A row may have a text and its pair. */
enum { TT_MAX_SEQUENCES = 2 };

typedef struct tt_packing {
    /* The lengths that the graph is built with: of packed tensors, and of those with whole rows. */
    size_t capacity, row_capacity;
    size_t longest; /* that a row may be */

    /* Of the rows that are loaded. */
    size_t rows, positions;
    size_t *starts;             /* [rows + 1] */
    uint64_t earlier_positions; /* of the batch's earlier parts */
} tt_packing;

#endif
