/* Adds a network's forward pass to a graph, layer by layer. It borrows both. */
#ifndef TT_MODEL_ASSEMBLY_H
#define TT_MODEL_ASSEMBLY_H

#include "model/network.h"

typedef struct {
    /* For the caller to set. */
    tt_network *network;
    tt_graph *graph;
    int64_t rows;
    bool training;
    const char **joins_rows; /* optional: learns of tt_note_joined_rows */
    const tt_port *inputs;
    const tt_packing *const *packings; /* optional: for each input, how its rows are packed */
    tt_signature *signature;           /* optional: learns the target, and the limits on ids */
    /* The first graph, from which the network learns its states and its summaries. */
    bool declaring;

    /* Each entry's output, in the graph's arena; none if it needs an absent input. */
    tt_tensor *tensors;
    tt_value *target; /* the loss's, if the data gives it */
    tt_builder builder;
} tt_assembly;

/* Failure is left in the graph, with the file and the place. */
void tt_assemble_layers(tt_assembly *assembly);
tt_loss_values tt_assemble_loss(tt_assembly *assembly);

/* For a layer that has just added the nodes after `before` to a graph of packed rows: marks what it
 * has left packed, and refuses it if it has taken a position for a whole sequence. */
void tt_check_packed_layer(tt_builder *builder, const tt_node *before, tt_tensor output);

/* An entry's output in PyTorch's layout. */
tt_value *tt_assembled_output(tt_assembly *assembly, size_t entry);

/* What the loss scores, row-major: its input, or the scores behind that. Their classes are on the
 * last axis, so their shape may not be the input's. */
tt_value *tt_recover_loss_scores(tt_assembly *assembly);

#endif
