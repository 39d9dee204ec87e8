/* What the search for a front knows of each operator. One that is not listed is never in a front.
 */
#ifndef TT_PASSES_FRONT_RULES_H
#define TT_PASSES_FRONT_RULES_H

#include "graph/graph.h"

/* For an operator that changes no state, and reads nothing of the step unless it has dropout. */
typedef struct {
    const tt_op *op;
    unsigned weights; /* a bit for each input that is not laid out by the result's first axis */
    /* Whether each index of that axis is computed alone, and as the others are. NULL if always. */
    bool (*keeps_rows_apart)(const tt_node *node);
    /* Differs between two lengths of that axis if a row's bits may. NULL if they never do. */
    uint64_t (*rounding)(const tt_node *node, const tt_compute *compute);
    int output; /* the one that is laid out so */
} tt_front_rule;

/* NULL if the node has none. */
const tt_front_rule *tt_find_front_rule(const tt_node *node);

bool tt_node_has_dropout(const tt_node *node);

#endif
