#include "ops/constant.h"

#include <string.h>

static bool full_infer(tt_node *node, tt_error *error) {
    (void)error;
    node->outputs[0]->shape = ((const tt_full *)node->attributes)->shape;
    return true;
}

static void full_run(const tt_call *call) {
    const tt_full *full = call->attributes;
    float *y = call->outputs[0], value = full->value;
    for (size_t i = 0, count = tt_value_elements(call->node->outputs[0]); i < count; i++)
        y[i] = value;
}

const tt_op tt_op_full = {
    .name = "full",
    .attributes_size = sizeof(tt_full),
    .output_count = 1,
    .infer = full_infer,
    .run = full_run,
};

tt_value *tt_constant(tt_graph *graph, const tt_shape *shape, float value) {
    return tt_graph_add(graph, &tt_op_full, &(tt_full){*shape, value}, NULL, 0)->outputs[0];
}

static bool literal_infer(tt_node *node, tt_error *error) {
    (void)error;
    const tt_literal *literal = node->attributes;
    node->outputs[0]->shape = literal->shape;
    node->outputs[0]->dtype = literal->dtype;
    return true;
}

static void literal_run(const tt_call *call) {
    const tt_literal *literal = call->attributes;
    memcpy(call->outputs[0], literal->data, tt_value_bytes(call->node->outputs[0]));
}

const tt_op tt_op_literal = {
    .name = "literal",
    .attributes_size = sizeof(tt_literal),
    .output_count = 1,
    .infer = literal_infer,
    .run = literal_run,
};
