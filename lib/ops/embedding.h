/* Looking up rows of a table. Ids are trusted to be in range: see tt_limit_ids. */
#ifndef TT_OPS_EMBEDDING_H
#define TT_OPS_EMBEDDING_H

#include "graph/graph.h"

typedef struct {
    int64_t rows;
    int64_t padding; /* the row that gets no gradient, or -1 */
    bool sparse;     /* asks the optimizer to visit only the rows that were looked up */
} tt_embedding;

/* (ids [...], table [rows, width]; tt_embedding) -> [..., width] */
extern const tt_op tt_op_embedding;

/* (ids, dy; tt_embedding) -> [rows, width] */
extern const tt_op tt_op_embedding_gradient;

/* (ids, dy, sums [rows, width], touched; tt_embedding): the same gradient, added into two states:
 * see ops/touched.h. No output. */
extern const tt_op tt_op_accumulate_rows;

#endif
