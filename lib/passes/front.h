/* The front of a graph: the forward nodes whose results for a row follow from that row and from
 * weights that no step changes. The back is all else. The graph stays as it is, so a plan gives the
 * same bits whether it runs the front or is handed the results of an earlier run. */
#ifndef TT_PASSES_FRONT_H
#define TT_PASSES_FRONT_H

#include "graph/graph.h"

typedef struct {
    const tt_graph *graph; /* after all other passes, with the shapes that it was built with */
    size_t rows;
    tt_value *const *inputs;
    int input_count;
    const tt_graph *training; /* shows which buffers change; it may be the same graph */
    double room;              /* the bytes that can be kept for as many rows as the graph takes */
    bool ignores_dropout;     /* for advice only: finds the front that there would be without it */
} tt_front_request;

/* A forward node that is no view. One that reads only weights may be on both sides. */
typedef struct {
    const tt_node *node;
    bool in_front, in_back;
    /* Its output, if that passes from the front to the back. The rows lie in it one after another,
     * and are of equal size unless it has a `packing`. */
    tt_value *result;
} tt_front_node;

typedef struct {
    tt_front_node *nodes; /* in order; NULL if no front would save much */
    size_t count;
    unsigned front_inputs, back_inputs; /* a bit for each input that the side reads */
} tt_front;

/* Cuts where the least work is left, given the room. The front lives in `arena`. */
bool tt_find_front(const tt_front_request *request, tt_arena *arena, tt_front *front,
                   tt_error *error);

/* Two fronts of one network give a row the same bits if they have the same signature, whatever the
 * other rows are and wherever it stands among them. It follows the present shapes, since the size
 * of a batch can decide how a product rounds. It holds for the native back end only. */
uint64_t tt_front_signature(const tt_front *front, const tt_compute *compute);

#endif
