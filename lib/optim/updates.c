#include "optim/updates.h"

#include "ops/constant.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/gradients.h"

#include <math.h>

static tt_value *optimizer_state(tt_graph *graph, tt_store *store, const tt_state *description) {
    if (tt_graph_failed(graph))
        return tt_graph_fail(graph, &graph->error);
    tt_state *state = tt_store_find(store, description->name);
    if (state && state->kind != description->kind)
        tt_error_set(&graph->error, TTRAIN_ERROR_SPEC,
                     "the optimizer needs the name \"%s\"; rename that layer", state->name);
    else if (!state)
        state = tt_store_add(store, description, &graph->error);
    return state ? tt_graph_state(graph, state) : tt_graph_fail(graph, &graph->error);
}

/* Describes "<parameter>.<key>", stored like the parameter and at first zero. */
static tt_state state_beside(const tt_update *update, const char *key, tt_state_kind kind) {
    tt_graph *graph = update->graph;
    const tt_state *parameter = update->parameter->state;
    return (tt_state){
        .name = tt_arena_print(&graph->arena, &graph->error, "%s.%s", parameter->name, key),
        .kind = kind,
        .shape = parameter->shape,
        .permuted = parameter->permuted,
        .order = parameter->order};
}

tt_value *tt_apply_update(const tt_update *update, const tt_op *op, const void *attributes,
                          const char *const keys[3]) {
    tt_value *inputs[TT_UPDATE_INPUTS] = {[TT_UPDATE_WEIGHT] = update->parameter,
                                          [TT_UPDATE_GRADIENT] = update->gradient,
                                          [TT_UPDATE_COUNT] = update->count,
                                          [TT_UPDATE_SCALE] = update->scale,
                                          [TT_UPDATE_TOUCHED] = update->touched};
    for (int i = 0; i < 3; i++) {
        if (!keys[i])
            continue;
        tt_state moment = state_beside(update, keys[i], TT_STATE_OPTIMIZER);
        inputs[TT_UPDATE_STATE + i] = optimizer_state(update->graph, update->store, &moment);
    }
    return tt_graph_add(update->graph, op, attributes, inputs, TT_UPDATE_INPUTS)->outputs[0];
}

/* Whether a gradient is a sum of sparse lookups' alone. A tied head makes it dense, as in PyTorch.
 */
static bool is_sparse_gradient(const tt_value *gradient) {
    const tt_node *node = gradient->producer;
    if (node && node->op == &tt_op_add)
        return is_sparse_gradient(node->inputs[0]) && is_sparse_gradient(node->inputs[1]);
    return node && node->op == &tt_op_embedding_gradient &&
           ((const tt_embedding *)node->attributes)->sparse;
}

/* The dense nodes are left without a reader, and so are pruned. */
static void accumulate_lookups(tt_graph *graph, const tt_value *gradient, tt_value *sums,
                               tt_value *touched) {
    const tt_node *node = gradient->producer;
    if (node->op == &tt_op_add) {
        accumulate_lookups(graph, node->inputs[0], sums, touched);
        accumulate_lookups(graph, node->inputs[1], sums, touched);
    } else {
        TT_NODE(graph, &tt_op_accumulate_rows, node->attributes, node->inputs[0], node->inputs[1],
                sums, touched);
    }
}

/* Moves a gradient that is sparse, or that must outlive its batch, into a state. */
static void collect_gradient(tt_update *update, const tt_update_request *request) {
    tt_graph *graph = update->graph;
    const tt_optimizer *optimizer = request->settings->optimizer;
    const void *options =
        tt_optimizer_options_for(request->settings, update->parameter->state->name);
    bool sparse = is_sparse_gradient(update->gradient) &&
                  !(optimizer->moves_every_row && optimizer->moves_every_row(update, options));
    if (!sparse && !request->accumulates)
        return;
    tt_state description = state_beside(update, "grad", TT_STATE_GRADIENT);
    tt_value *sums = optimizer_state(graph, update->store, &description);
    if (sparse) {
        description = state_beside(update, "touched", TT_STATE_GRADIENT);
        description.dtype = TT_INT32;
        description.shape.rank = 1;
        update->touched = optimizer_state(graph, update->store, &description);
        accumulate_lookups(graph, update->gradient, sums, update->touched);
    } else {
        TT_NODE(graph, &tt_op_accumulate, NULL, sums, update->gradient);
    }
    update->gradient = sums;
}

static tt_value *collect_weight(tt_graph *graph, tt_store *store, tt_value *weight) {
    tt_state description = {.name = "accumulated weight", .kind = TT_STATE_GRADIENT};
    tt_value *total = optimizer_state(graph, store, &description);
    TT_NODE(graph, &tt_op_accumulate, NULL, total, weight);
    return total;
}

/* The factor on every gradient; NULL if it is 1. */
static tt_value *add_gradient_scale(tt_graph *graph, const tt_update *updates, size_t count,
                                    tt_value *divisor, double max_norm) {
    tt_value *squares = NULL;
    for (size_t i = 0; i < count && !isnan(max_norm); i++) {
        tt_value *own =
            TT_APPLY(graph, &tt_op_sum_squares, NULL, updates[i].gradient, updates[i].touched);
        squares = squares ? TT_APPLY(graph, &tt_op_add, NULL, squares, own) : own;
    }
    return squares || divisor ? TT_APPLY(graph, &tt_op_gradient_scale, &max_norm, squares, divisor)
                              : NULL;
}

tt_value *tt_add_updates(tt_graph *graph, tt_store *store, const tt_update_request *request) {
    tt_update *updates = tt_graph_table(graph, sizeof *updates);
    if (!updates)
        return tt_graph_fail(graph, &graph->error);
    size_t count = 0;
    graph->phase = TT_BACKWARD;
    for (size_t id = 0; id < request->value_count; id++) {
        tt_value *parameter = graph->values[id];
        if (!parameter->state || !request->gradients[id])
            continue;
        graph->label = parameter->state->name;
        updates[count] = (tt_update){graph, store, parameter, request->gradients[id],
                                     .scheduled_momentum = request->scheduled_momentum};
        collect_gradient(&updates[count++], request);
    }
    graph->label = "optimizer";
    tt_value *divisor = request->weight ? collect_weight(graph, store, request->weight) : NULL;

    graph->phase = TT_UPDATE;
    tt_value *scale = add_gradient_scale(graph, updates, count, divisor, request->max_norm);
    tt_value *counter = optimizer_state(
        graph, store, &(tt_state){.name = "step", .kind = TT_STATE_OPTIMIZER, .dtype = TT_INT64});
    tt_value *check = tt_constant(graph, &TT_SCALAR, 0);
    for (size_t i = 0; i < count; i++) {
        graph->label = updates[i].parameter->state->name;
        updates[i].count = counter;
        updates[i].scale = scale;
        const void *options = tt_optimizer_options_for(request->settings, graph->label);
        tt_value *own_check = request->settings->optimizer->build(&updates[i], options);
        check = TT_APPLY(graph, &tt_op_add, NULL, check, own_check);
    }
    graph->label = "optimizer";
    TT_NODE(graph, &tt_op_increment, NULL, counter);
    return check;
}
