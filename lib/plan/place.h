/* Lifetimes and offsets: where in one arena each of a graph's tensors and scratch areas goes. */
#ifndef TT_PLAN_PLACE_H
#define TT_PLAN_PLACE_H

#include "graph/graph.h"

/* The tables live in the arena that tt_place was given. */
typedef struct tt_placement {
    size_t bytes;
    size_t *of_value;   /* by id; meaningless for a state, or a view of one */
    size_t *of_scratch; /* by the node's position in the graph */
} tt_placement;

tt_placement *tt_place(const tt_graph *graph, const tt_compute *compute, tt_arena *arena,
                       tt_error *error);

#endif
