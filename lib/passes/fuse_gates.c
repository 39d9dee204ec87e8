/* Merges an activation into the product that alone reads it. */
#include "passes/passes.h"

#include "ops/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/gated.h"

/* A gate with other readers stays, because the terms of its gradient could change their order. */
static bool fuse_gate(tt_node *product, int input, const int *readers) {
    const tt_value *activated = product->inputs[input];
    const tt_node *activation = activated->producer;
    tt_value *x = product->inputs[1 - input];
    if (!activation || activation->op != &tt_op_unary || activation->outputs[0] != activated ||
        !tt_can_gate_with(activation->attributes) || activation->phase != product->phase ||
        activated->kept || readers[activated->id] != 1 || readers[activation->inputs[0]->id] != 1 ||
        !tt_shape_equal(&activated->shape, &x->shape))
        return false;
    product->op = &tt_op_gated;
    product->attributes = activation->attributes;
    product->inputs[0] = activation->inputs[0];
    product->inputs[1] = x;
    return true;
}

void tt_fuse_gates(tt_graph *graph) {
    const int *readers = tt_count_readers(graph);
    if (!readers)
        return;
    TT_EACH_NODE (node, graph)
        if (node->op == &tt_op_binary &&
            *(const tt_binary_function *)node->attributes == TT_BINARY_MULTIPLY &&
            !fuse_gate(node, 0, readers))
            (void)fuse_gate(node, 1, readers);
}
