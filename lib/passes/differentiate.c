/* Reverse-mode differentiation, and the registry of gradient rules. */
#include "passes/passes.h"

#include "ops/elementwise.h"

/* clang-format off */
/* The file NAME.c defines tt_NAME_gradients. */
#define GRADIENT_LISTS(X)                                                                    \
    X(activation) X(arithmetic) X(attention) X(channel_norm) X(contrastive) X(conv)          \
    X(cross_entropy) X(dropout) X(element_loss) X(elementwise) X(embedding) X(layer_norm)    \
    X(layout) X(linear) X(matmul) X(packed) X(pooling) X(recurrent) X(rotary) X(slice)       \
    X(upsample) X(gated)
/* clang-format on */

#define DECLARE_GRADIENT_LIST(name) extern const tt_gradient_rule tt_##name##_gradients[];
#define NAME_GRADIENT_LIST(name) tt_##name##_gradients,

GRADIENT_LISTS(DECLARE_GRADIENT_LIST)

const tt_gradient_rule *tt_find_gradient_rule(const tt_op *op) {
    static const tt_gradient_rule *const lists[] = {GRADIENT_LISTS(NAME_GRADIENT_LIST)};
    for (size_t i = 0; i < TT_COUNT(lists); i++)
        for (const tt_gradient_rule *rule = lists[i]; rule->op; rule++)
            if (rule->op == op)
                return rule;
    return NULL;
}

static void spread_need_for_gradients(tt_graph *graph) {
    TT_EACH_NODE (node, graph) {
        bool needed = false;
        for (int i = 0; i < node->input_count; i++)
            needed |= tt_needs_gradient(node->inputs[i]);
        for (int i = 0; i < node->op->output_count; i++)
            node->outputs[i]->needs_gradient = needed && node->outputs[i]->dtype == TT_FLOAT32;
    }
}

static void fail_gradient_rule(tt_graph *graph, const tt_node *node, const char *fault) {
    if (!tt_graph_failed(graph))
        tt_error_set(&graph->error, TTRAIN_ERROR_INTERNAL, "internal error: %s has %s",
                     node->op->name, fault);
}

static void differentiate_node(tt_graph *graph, const tt_node *node, tt_value **gradients) {
    tt_value *of_outputs[TT_MAX_OUTPUTS] = {0};
    bool reached = false;
    for (int i = 0; i < node->op->output_count; i++) {
        of_outputs[i] = gradients[node->outputs[i]->id];
        reached |= of_outputs[i] != NULL;
    }
    if (!reached || tt_graph_failed(graph))
        return;
    const tt_gradient_rule *rule = tt_find_gradient_rule(node->op);
    if (!rule) {
        fail_gradient_rule(graph, node, "no gradient");
        return;
    }
    tt_value **of_inputs = tt_arena_allocate(&graph->arena, (size_t)node->input_count,
                                             sizeof(tt_value *), &graph->error);
    if (!of_inputs)
        return;
    graph->label = node->label;
    rule->add_nodes(graph, node, of_outputs, of_inputs);

    /* A value with several readers, a tied weight among them, gets the sum of their gradients. */
    for (int i = 0; i < node->input_count; i++) {
        if (!of_inputs[i] || !tt_needs_gradient(node->inputs[i]))
            continue;
        if (!tt_shape_equal(&of_inputs[i]->shape, &node->inputs[i]->shape))
            fail_gradient_rule(graph, node, "a gradient of the wrong shape");
        tt_value **sum = &gradients[node->inputs[i]->id];
        *sum = *sum ? TT_APPLY(graph, &tt_op_add, NULL, *sum, of_inputs[i]) : of_inputs[i];
    }
}

tt_value **tt_differentiate(tt_graph *graph, tt_value *output, tt_value *seed) {
    tt_value **gradients = tt_graph_table(graph, sizeof(tt_value *));
    if (!gradients)
        return NULL;
    spread_need_for_gradients(graph);
    graph->phase = TT_BACKWARD;
    gradients[output->id] = output->needs_gradient ? seed : NULL;
    TT_EACH_NODE_BACKWARD (node, graph)
        differentiate_node(graph, node, gradients);
    return tt_graph_failed(graph) ? NULL : gradients;
}
