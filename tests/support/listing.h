/* A graph as text, for tests of the passes. */
#ifndef TESTS_SUPPORT_LISTING_H
#define TESTS_SUPPORT_LISTING_H

#include "graph/graph.h"

/* One line a node, such as "forward fc1: %4 [64, 10] = linear+clamp(%0, fc1.weight, -)". The caller
 * frees the text. */
char *tt_graph_list(const tt_graph *graph, tt_error *error);

#endif
