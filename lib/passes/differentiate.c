#include "passes/passes.h"

#include "ops/elementwise.h"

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
    if (!node->op->gradient) {
        fail_gradient_rule(graph, node, "no gradient");
        return;
    }
    tt_value **of_inputs = tt_arena_allocate(&graph->arena, (size_t)node->input_count,
                                             sizeof(tt_value *), &graph->error);
    if (!of_inputs)
        return;
    graph->label = node->label;
    node->op->gradient(graph, node, of_outputs, of_inputs);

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
