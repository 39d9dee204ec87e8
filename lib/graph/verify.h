/* Checks and listings of a graph, for work on the passes. */
#ifndef TT_GRAPH_VERIFY_H
#define TT_GRAPH_VERIFY_H

#include "graph/graph.h"

/* Fails the graph with TTRAIN_ERROR_INTERNAL unless the phases are in order, each value is written
 * once and before it is read, only states are updated, and no parameter is read after its update.
 */
void tt_graph_verify(tt_graph *graph);

/* One line a node, such as "forward fc1: %4 [64, 10] = linear+clamp(%0, fc1.weight, -)". The caller
 * frees the text. */
char *tt_graph_list(const tt_graph *graph, tt_error *error);

#endif
