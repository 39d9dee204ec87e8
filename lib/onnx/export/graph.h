/* A network as ONNX terms: from the inputs as an array file holds them, to the model's output. */
#ifndef TT_ONNX_EXPORT_GRAPH_H
#define TT_ONNX_EXPORT_GRAPH_H

#include "onnx/export/translation.h"

/* It borrows the network's spec and states. Release it with tt_arena_free(&graph.terms.arena). */
typedef struct {
    tt_terms terms;
    const tt_spec *spec;
    tt_operand inputs[TT_MAX_INPUTS], output;
} tt_export_graph;

/* Reads no weight. */
bool tt_export_translate(tt_network *network, tt_export_graph *graph, tt_error *error);

#endif
