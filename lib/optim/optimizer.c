#include "optim/optimizer.h"

#include "ops/constant.h"
#include "ops/elementwise.h"

bool tt_optimizer_read(const cJSON *object, tt_optimizer_settings *settings, tt_arena *arena,
                       tt_error *error) {
    tt_suggestion types;
    if (!tt_read_type(object, "optimizer", &types, error))
        return false;
    const tt_optimizer *const *found = tt_optimizers;
    while (*found && !tt_suggestion_offer(&types, (*found)->type))
        found++;
    const tt_optimizer *optimizer = *found;
    if (!optimizer)
        return tt_fail_type("optimizer", "optimizer", &types, error);

    tt_update_common *options = tt_arena_allocate(arena, 1, optimizer->options_size, error);
    const char *type;
    tt_option_target targets[] = {{tt_type_option, &type}, {optimizer->options, options}};
    if (!options || !tt_options_read(object, "optimizer", targets, TT_COUNT(targets), arena, error))
        return false;
    if (optimizer->check && !optimizer->check(options, error))
        return tt_fail_at(error, "optimizer");
    *settings = (tt_optimizer_settings){optimizer, options, options->lr};
    return true;
}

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

tt_value *tt_apply_update(const tt_update *update, const tt_op *op, const void *attributes,
                          const char *const keys[3]) {
    tt_graph *graph = update->graph;
    tt_value *inputs[TT_UPDATE_INPUTS] = {[TT_UPDATE_WEIGHT] = update->parameter,
                                          [TT_UPDATE_GRADIENT] = update->gradient,
                                          [TT_UPDATE_COUNT] = update->count};
    for (int i = 0; i < TT_UPDATE_INPUTS - TT_UPDATE_STATE; i++) {
        if (!keys[i])
            continue;
        tt_state moment = *update->parameter->state;
        moment.name = tt_arena_print(&graph->arena, &graph->error, "%s.%s", moment.name, keys[i]);
        moment.kind = TT_STATE_OPTIMIZER;
        moment.fill = (tt_fill){TT_FILL_CONSTANT, 0};
        inputs[TT_UPDATE_STATE + i] = optimizer_state(graph, update->store, &moment);
    }
    return tt_graph_add(graph, op, attributes, inputs, TT_UPDATE_INPUTS)->outputs[0];
}

tt_value *tt_add_updates(tt_graph *graph, tt_store *store, const tt_optimizer_settings *settings,
                         tt_value *const *gradients, size_t count) {
    graph->phase = TT_UPDATE;
    graph->label = "optimizer";
    tt_state counter = {.name = "step", .kind = TT_STATE_OPTIMIZER, .dtype = TT_INT64};
    tt_update update = {graph, store, .count = optimizer_state(graph, store, &counter)};
    tt_value *check = tt_constant(graph, &TT_SCALAR, 0);
    for (size_t id = 0; id < count && !tt_graph_failed(graph); id++) {
        update.parameter = graph->values[id];
        update.gradient = gradients[id];
        if (!update.parameter->state || !update.gradient)
            continue;
        graph->label = update.parameter->state->name;
        tt_value *own_check = settings->optimizer->build(&update, settings->options);
        check = TT_APPLY(graph, &tt_op_add, NULL, check, own_check);
    }
    graph->label = "optimizer";
    TT_NODE(graph, &tt_op_increment, NULL, update.count);
    return check;
}
