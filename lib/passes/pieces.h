/* The key/value cache: a pass that turns the graph of a whole sequence into that of a piece of it.
 */
#ifndef TT_PASSES_PIECES_H
#define TT_PASSES_PIECES_H

#include "graph/graph.h"

typedef struct tt_pieces {
    size_t length;     /* of a piece, which starts at the step's `first_position` */
    bool gives_output; /* or else it only fills the cache */
    /* The carried states, each [..., positions, width]. The first graph adds them, without memory,
     * and those for other pieces of as long a sequence share them. */
    tt_store *cache;
} tt_pieces;

/* Rewrites a forward graph from `*input` [1, positions] to `output` [1, positions, ...]. It
 * replaces the input, and returns the new output, which is the only value kept if it is asked for.
 * Pieces that run in order give the bits of the whole.
 *
 * That needs causal attention to be the only way in which one position affects another. Unless each
 * node proves it, the graph fails with TTRAIN_ERROR_UNSUPPORTED. */
tt_value *tt_cut_into_pieces(tt_graph *graph, const tt_pieces *pieces, tt_value **input,
                             tt_value *output);

#endif
