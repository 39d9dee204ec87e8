#include "optim/updates.h"

#include "ops/constant.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/layout.h"
#include "ops/sampled_softmax.h"
#include "ops/touched.h"
#include "ops/update.h"

#include <math.h>
#include <string.h>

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
        .growing_axes = parameter->growing_axes,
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

static bool is_sparse_lookup(const tt_node *node) {
    return node && node->op == &tt_op_embedding_gradient &&
           ((const tt_embedding *)node->attributes)->sparse;
}

/* Whether a gradient is a sum of sparse lookups' alone. A tied head makes it dense, as in PyTorch,
 * unless it is sampled. tt_differentiate adds each term to the sum so far, which is input 0. A bias
 * is looked up through a view. */
static bool is_sparse_gradient(tt_value *gradient) {
    const tt_node *node = tt_value_base(gradient)->producer;
    while (node && node->op == &tt_op_add && is_sparse_lookup(node->inputs[1]->producer))
        node = node->inputs[0]->producer;
    return is_sparse_lookup(node);
}

/* The terms are visited last first, and run in the sum's order. The dense nodes are left without a
 * reader, and so are pruned. */
static void accumulate_lookups(tt_graph *graph, tt_value *gradient, tt_value *sums,
                               tt_value *touched) {
    tt_node *anchor = NULL;
    for (const tt_node *rest = tt_value_base(gradient)->producer; rest;) {
        bool is_sum = rest->op == &tt_op_add;
        const tt_node *term = is_sum ? rest->inputs[1]->producer : rest;
        tt_node *node = TT_NODE(graph, &tt_op_accumulate_rows, term->attributes, term->inputs[0],
                                term->inputs[1], sums, touched);
        if (tt_graph_failed(graph))
            return;
        anchor = anchor ? anchor : node->previous;
        tt_graph_move(graph, node, anchor);
        rest = is_sum ? rest->inputs[0]->producer : NULL;
    }
}

static bool moves_every_row(const tt_update *update, const tt_optimizer_settings *settings) {
    const tt_optimizer *optimizer = settings->optimizer;
    return optimizer && optimizer->moves_every_row &&
           optimizer->moves_every_row(
               update, tt_optimizer_options_for(settings, update->parameter->state->name));
}

/* Returns the state for a gradient's sum. A sparse one also gets the update its `touched`. */
static tt_value *declare_gradient_sum(tt_update *update, bool sparse) {
    tt_state description = state_beside(update, "grad", TT_STATE_GRADIENT);
    tt_value *sums = optimizer_state(update->graph, update->store, &description);
    if (sparse) {
        size_t words = tt_divide_up((size_t)update->parameter->shape.dims[0], TT_TOUCHED_WORD);
        description = (tt_state){.name = state_beside(update, "touched", TT_STATE_GRADIENT).name,
                                 .kind = TT_STATE_GRADIENT,
                                 .dtype = TT_INT32,
                                 .shape = TT_SHAPE((int64_t)words)};
        update->touched = optimizer_state(update->graph, update->store, &description);
    }
    return sums;
}

/* A sampled head's sum is sparse, but a caller who gives the output's gradient reaches every row.
 */
static void accumulate_every_row(tt_graph *graph, tt_value *gradient, tt_value *sums,
                                 tt_value *touched) {
    tt_embedding table = {gradient->shape.dims[0], .padding = -1};
    tt_value *ids = tt_graph_add(graph, &tt_op_row_numbers, &table.rows, NULL, 0)->outputs[0];
    tt_value *rows = tt_reshape(graph, gradient,
                                &TT_SHAPE(table.rows, (int64_t)tt_table_width(&gradient->shape)));
    TT_NODE(graph, &tt_op_accumulate_rows, &table, ids, rows, sums, touched);
}

static void accumulate_gradient(tt_graph *graph, tt_value *gradient, tt_value *sums,
                                tt_value *touched) {
    if (!touched)
        TT_NODE(graph, &tt_op_accumulate, NULL, sums, gradient);
    else if (is_sparse_gradient(gradient))
        accumulate_lookups(graph, gradient, sums, touched);
    else
        accumulate_every_row(graph, gradient, sums, touched);
}

/* Moves a gradient that is sparse, or that must outlive its batch, into a state. */
static void collect_gradient(tt_update *update, const tt_update_request *request) {
    bool sparse =
        is_sparse_gradient(update->gradient) && !moves_every_row(update, request->settings);
    if (!sparse && !request->accumulates)
        return;
    tt_value *sums = declare_gradient_sum(update, sparse);
    accumulate_gradient(update->graph, update->gradient, sums, update->touched);
    update->gradient = sums;
}

static tt_value *collect_weight(tt_graph *graph, tt_store *store, tt_value *weight) {
    tt_state description = {.name = "accumulated weight", .kind = TT_STATE_GRADIENT};
    tt_value *total = optimizer_state(graph, store, &description);
    TT_NODE(graph, &tt_op_accumulate, NULL, total, weight);
    return total;
}

static tt_value *add_gradient_squares(tt_graph *graph, const tt_update *updates, size_t count) {
    tt_value *squares = NULL;
    for (size_t i = 0; i < count; i++) {
        tt_value *own =
            TT_APPLY(graph, &tt_op_sum_squares, NULL, updates[i].gradient, updates[i].touched);
        squares = squares ? TT_APPLY(graph, &tt_op_add, NULL, squares, own) : own;
    }
    return squares;
}

/* The update phase of a step, for fused and for stored gradients alike. */
typedef struct {
    tt_update *updates; /* one for each parameter */
    size_t count;
    tt_value *squares;     /* the gradients' sum of squares; needed only to clip */
    tt_value *divisor;     /* of every gradient, or NULL */
    tt_gradient_sum *sums; /* if the gradients are stored, each is told its update's node */
} update_phase;

/* Returns the sum of the updates' checks of their gradients. Stored gradients are checked before
 * the phase instead, and give NULL. */
static tt_value *add_update_phase(tt_graph *graph, tt_store *store, const update_phase *phase,
                                  const tt_update_request *request) {
    const tt_optimizer_settings *settings = request->settings;
    tt_value *squares = isnan(request->max_norm) ? NULL : phase->squares, *scale = NULL;
    if (squares || phase->divisor)
        scale = TT_APPLY(graph, &tt_op_gradient_scale, &request->max_norm, squares, phase->divisor);
    tt_value *counter = optimizer_state(
        graph, store, &(tt_state){.name = "step", .kind = TT_STATE_OPTIMIZER, .dtype = TT_INT64});
    tt_value *check = phase->sums ? NULL : tt_constant(graph, &TT_SCALAR, 0);
    for (size_t i = 0; i < phase->count; i++) {
        tt_update *update = &phase->updates[i];
        const char *name = graph->label = update->parameter->state->name;
        update->count = counter;
        update->scale = scale;
        tt_value *own_check =
            settings->optimizer->build(update, tt_optimizer_options_for(settings, name));
        if (phase->sums)
            phase->sums[i].update = own_check->producer;
        else
            check = TT_APPLY(graph, &tt_op_add, NULL, check, own_check);
    }
    graph->label = "optimizer";
    TT_NODE(graph, &tt_op_increment, NULL, counter);
    return check;
}

tt_update_request tt_request_updates(const tt_optimizer_settings *optimizer,
                                     const tt_schedule_settings *schedule, double max_norm) {
    return (tt_update_request){.settings = optimizer,
                               .max_norm = max_norm,
                               .scheduled_momentum =
                                   tt_scheduled_step(schedule, 0, 1).sets_momentum};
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
    tt_value *squares =
        isnan(request->max_norm) ? NULL : add_gradient_squares(graph, updates, count);
    return add_update_phase(graph, store,
                            &(update_phase){updates, count, squares, .divisor = divisor}, request);
}

/* ---- Sums that outlive a program ---- */

/* The linear map that training will sample, or NULL. */
static const tt_node *find_sampled_head(const tt_graph *graph) {
    const tt_node *head = NULL;
    for (const tt_node *node = graph->last; node && !head; node = node->previous)
        head = tt_sampled_head(node);
    return head;
}

/* A loss in chunks is only another form of the head. */
static bool reads_sparsely(const tt_node *node, int input, const tt_node *head) {
    if (node->op == &tt_op_embedding)
        return ((const tt_embedding *)node->attributes)->sparse;
    return head && input > 0 && (node == head || node->op == &tt_op_linear_cross_entropy);
}

/* Then the loss's gradient by it is sparse. */
static bool has_only_sparse_readers(const tt_graph *graph, const tt_node *head,
                                    const tt_value *parameter) {
    bool is_read = false;
    TT_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] != parameter)
                continue;
            if (!reads_sparsely(node, i, head))
                return false;
            is_read = true;
        }
    return is_read;
}

void tt_declare_sums(tt_graph *forward, tt_gradient_sums *sums, const tt_update_request *request) {
    const tt_node *head = find_sampled_head(forward);
    size_t values = forward->value_count;
    sums->items =
        tt_arena_allocate(&sums->store.arena, values, sizeof *sums->items, &forward->error);
    for (size_t id = 0; id < values && !tt_graph_failed(forward); id++) {
        tt_value *parameter = forward->values[id];
        tt_state *state = parameter->state;
        if (!state || state->kind != TT_STATE_PARAMETER || state->frozen)
            continue;
        tt_update update = {forward, &sums->store, parameter,
                            .scheduled_momentum = request->scheduled_momentum};
        bool sparse = has_only_sparse_readers(forward, head, parameter) &&
                      !moves_every_row(&update, request->settings);
        tt_state *sum = declare_gradient_sum(&update, sparse)->state;
        sums->items[sums->count++] = (tt_gradient_sum){
            .parameter = state, .sum = sum, .touched = sparse ? update.touched->state : NULL};
    }
}

void tt_sum_clear_untouched(const tt_gradient_sum *item) {
    tt_shape table = tt_state_stored_shape(item->sum);
    size_t width = tt_table_width(&table);
    for (size_t row = 0; item->touched && row < (size_t)table.dims[0]; row++)
        if (!tt_is_touched(item->touched->data, row))
            memset((float *)item->sum->data + row * width, 0, width * sizeof(float));
}

void tt_sum_touch_nonzero(const tt_gradient_sum *item) {
    if (!item->touched)
        return;
    tt_shape table = tt_state_stored_shape(item->sum);
    const float *values = item->sum->data;
    size_t width = tt_table_width(&table);
    memset(item->touched->data, 0, tt_state_bytes(item->touched));
    for (size_t row = 0; row < (size_t)table.dims[0]; row++)
        for (size_t i = 0; i < width; i++)
            if (values[row * width + i] != 0)
                tt_touch(item->touched->data, row);
}

static tt_value *touched_rows(tt_graph *graph, const tt_gradient_sum *item) {
    return item->touched ? tt_graph_state(graph, item->touched) : NULL;
}

const bool *tt_add_to_sums(tt_graph *graph, const tt_gradient_sums *sums,
                           const tt_update_request *request) {
    bool *reached = tt_arena_allocate(&graph->arena, sums->count, sizeof *reached, &graph->error);
    graph->phase = TT_BACKWARD;
    for (size_t i = 0; i < sums->count && !tt_graph_failed(graph); i++) {
        const tt_gradient_sum *item = &sums->items[i];
        size_t id = tt_graph_state(graph, item->parameter)->id;
        reached[i] = id < request->value_count && request->gradients[id];
        graph->label = item->parameter->name;
        if (reached[i])
            accumulate_gradient(graph, request->gradients[id], tt_graph_state(graph, item->sum),
                                touched_rows(graph, item));
    }
    return tt_graph_failed(graph) ? NULL : reached;
}

tt_value *tt_add_updates_from_sums(tt_graph *graph, tt_gradient_sums *sums,
                                   const tt_update_request *request) {
    tt_update *updates =
        tt_arena_allocate(&graph->arena, sums->count, sizeof *updates, &graph->error);
    for (size_t i = 0; updates && i < sums->count; i++)
        updates[i] = (tt_update){graph,
                                 &sums->store,
                                 tt_graph_state(graph, sums->items[i].parameter),
                                 tt_graph_state(graph, sums->items[i].sum),
                                 .touched = touched_rows(graph, &sums->items[i]),
                                 .scheduled_momentum = request->scheduled_momentum};
    if (!updates || tt_graph_failed(graph))
        return tt_graph_fail(graph, &graph->error);
    graph->label = "optimizer";
    graph->phase = TT_BACKWARD;
    tt_value *squares = add_gradient_squares(graph, updates, sums->count);

    graph->phase = TT_UPDATE;
    update_phase phase = {updates, sums->count, squares, .sums = sums->items};
    add_update_phase(graph, &sums->store, &phase, request);
    return squares;
}
