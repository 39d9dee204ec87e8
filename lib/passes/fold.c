/* Folds a batch norm's stored statistics into the weights before it. */
#include "ops/arithmetic.h"
#include "ops/constant.h"
#include "ops/conv.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantized.h"
#include "passes/passes.h"

/* The producer of a node's input 0, if nothing else reads that. */
static tt_node *producer_if_only_reader(const tt_node *node, const int *readers) {
    const tt_value *x = node->inputs[0];
    return readers[x->id] == 1 && !x->kept ? x->producer : NULL;
}

/* Adds the nodes that compute `norm` of `product` as one product with other weights. */
static tt_node *add_folded_product(tt_graph *graph, const tt_node *norm, const tt_node *product) {
    tt_value *weight = product->inputs[1], *bias = product->inputs[2];
    tt_value *gain = norm->inputs[1], *variance = norm->inputs[4];
    const tt_shape *channels = &variance->shape, row = TT_SHAPE(1, channels->dims[0]);
    tt_value *zeros = tt_constant(graph, channels, 0);
    bool is_linear = product->op == &tt_op_linear; /* whose channels are the weight's rows */
    tt_value *scaled =
        TT_APPLY(graph, norm->op, norm->attributes,
                 is_linear ? tt_constant(graph, &row, 1) : weight, gain, NULL, zeros, variance);
    if (is_linear)
        scaled = tt_binary(graph, TT_BINARY_MULTIPLY, weight,
                           tt_reshape(graph, scaled, &TT_SHAPE(channels->dims[0], 1)));
    tt_value *shift =
        TT_APPLY(graph, norm->op, norm->attributes, tt_reshape(graph, bias ? bias : zeros, &row),
                 gain, norm->inputs[2], norm->inputs[3], variance);
    shift = tt_reshape(graph, shift, channels);
    return TT_NODE(graph, product->op, product->attributes, product->inputs[0], scaled, shift);
}

/* Returns the node that stands where the norm stood. */
static tt_node *fold_norm(tt_graph *graph, tt_node *norm, tt_node *product) {
    tt_value *result = norm->outputs[0];
    if (!product || (product->op != &tt_op_conv && product->op != &tt_op_linear) ||
        tt_value_is_quantized(product->inputs[1]) ||
        tt_value_elements(product->inputs[1]) > tt_value_elements(result) / 2)
        return norm;
    tt_node *last = graph->last;
    graph->phase = product->phase;
    graph->label = product->label;
    tt_node *folded = add_folded_product(graph, norm, product);
    if (tt_graph_failed(graph))
        return norm;
    while (last != norm && graph->last != last)
        tt_graph_move(graph, graph->last, norm);
    tt_value *unread = folded->outputs[0];
    norm->outputs[0] = unread;
    unread->producer = norm;
    folded->outputs[0] = result;
    result->producer = folded;
    return folded;
}

void tt_fold_norms(tt_graph *graph) {
    const int *readers = tt_count_readers(graph);
    if (!readers)
        return;
    TT_EACH_NODE (node, graph)
        if (node->op == &tt_op_channel_norm && ((const tt_channel_norm *)node->attributes)->stored)
            node = fold_norm(graph, node, producer_if_only_reader(node, readers));
}
