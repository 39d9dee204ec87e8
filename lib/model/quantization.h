/* Which weights a spec's "quantize" applies to, and how such a network keeps training small. */
#ifndef TT_MODEL_QUANTIZATION_H
#define TT_MODEL_QUANTIZATION_H

#include "graph/graph.h"
#include "model/network.h"

/* Gives `quantized.bits` to each parameter that is a linear map's weight, unless the graph reads it
 * otherwise than as that or as an embedding's table. Those that are frozen are then quantised. */
bool tt_choose_quantized(tt_network *network, tt_graph *graph, tt_error *error);

/* Quantising saves little if the activations outweigh the weights. So such a network trains on
 * packed rows in parts of this many positions, and recomputes where that is not enough. */
enum { TT_QUANTIZED_PART_POSITIONS = 128 };

/* The budget to recompute within, for a training program that takes `arena_bytes` without one; or 0
 * if it needs none. */
size_t tt_quantized_arena_budget(const tt_network *network, size_t arena_bytes);

#endif
