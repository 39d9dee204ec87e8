#include "model/quantization.h"

#include "compute/quantized.h"
#include "ops/embedding.h"
#include "ops/linear.h"
#include "ops/norm.h"

/* How a graph reads a value, as bits. */
enum { READ_AS_WEIGHT = 1, READ_AS_TABLE = 2, READ_AS_OTHER = 4 };

static const uint8_t *classify_reads(tt_graph *graph) {
    uint8_t *reads = tt_graph_table(graph, sizeof *reads);
    if (!reads)
        return NULL;
    TT_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                reads[node->inputs[i]->id] |= i == 1 && node->op == &tt_op_linear ? READ_AS_WEIGHT
                                              : i == 1 && node->op == &tt_op_embedding
                                                  ? READ_AS_TABLE
                                                  : READ_AS_OTHER;
    return reads;
}

/* The shape of the largest table; a scalar's if there is none. */
static tt_shape find_vocabulary_shape(const tt_graph *graph, const uint8_t *reads) {
    tt_shape shape = TT_SCALAR;
    for (size_t id = 0; id < graph->value_count; id++)
        if (reads[id] & READ_AS_TABLE &&
            tt_value_elements(graph->values[id]) > tt_shape_elements(&shape))
            shape = graph->values[id]->shape;
    return shape;
}

static void note_input_gains(const tt_graph *graph) {
    TT_EACH_NODE (node, graph) {
        const tt_node *norm = node->op == &tt_op_linear ? node->inputs[0]->producer : NULL;
        if (norm && norm->op == &tt_op_layer_norm && norm->inputs[1] && norm->inputs[1]->state &&
            node->inputs[1]->state)
            node->inputs[1]->state->input_gains = norm->inputs[1]->state->name;
    }
}

/* No later layer evens out the errors of the vocabulary's product, tied or not. And the narrow maps
 * after a norm, which give the keys and values that heads share, are small but cost much in 4 bits.
 */
static bool needs_eight_bits(const tt_value *weight, const tt_shape *vocabulary) {
    return tt_shape_equal(&weight->shape, vocabulary) ||
           (weight->state->input_gains && weight->shape.dims[0] < weight->shape.dims[1]);
}

bool tt_choose_quantized(tt_network *network, tt_graph *graph, tt_error *error) {
    const uint8_t *reads = classify_reads(graph);
    if (!reads)
        return tt_graph_check(graph, error);
    note_input_gains(graph);
    tt_shape vocabulary = find_vocabulary_shape(graph, reads);
    for (size_t id = 0; id < graph->value_count; id++) {
        const tt_value *value = graph->values[id];
        tt_state *state = value->state;
        if (!state || state->kind != TT_STATE_PARAMETER || tt_state_is_factor(state) ||
            (reads[id] & ~READ_AS_TABLE) != READ_AS_WEIGHT)
            continue;
        int bits = needs_eight_bits(value, &vocabulary) ? 8 : network->spec->quantized_bits;
        uint64_t bytes =
            tt_quantized_size((size_t)value->shape.dims[0], (size_t)value->shape.dims[1], bits);
        if (bytes > PTRDIFF_MAX)
            return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: %s of shape %s is too large",
                           network->spec->file, state->name, tt_shape_format(&state->shape).text);
        state->quantized.bits = bits;
        state->quantized.bytes = (size_t)bytes;
    }
    return true;
}

/* The activations may take as much as the weights. A small model's are left alone, and long rows
 * keep the share below which the forward pass would have to run more than twice. */
size_t tt_quantized_arena_budget(const tt_network *network, size_t arena_bytes) {
    enum { LEAST_BUDGET = 128 << 20, MOST_SAVING = 6 };
    double weights = tt_store_quantized_bytes(&network->store);
    double budget = TT_MAX(TT_MAX(weights, LEAST_BUDGET), (double)arena_bytes / MOST_SAVING);
    return weights > 0 && budget < (double)arena_bytes ? (size_t)budget : 0;
}
