#include "layers/layer.h"

#include "layers/limits.h"
#include "ops/layout.h"
#include "ops/slice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void tt_begin_layer(tt_builder *builder, const char *name) {
    builder->name = builder->graph->label = name;
    builder->shares_with = (tt_strings){0};
    builder->refused_option = NULL;
    builder->own_states = builder->shared_states = 0;
    builder->new_parameters = 0;
}

tt_tensor tt_build_layer(tt_builder *builder, const tt_layer *layer, const void *options,
                         const tt_tensor *inputs, int input_count) {
    builder->layer = layer;
    builder->named_axes = 0;
    builder->inputs = inputs;
    builder->input_count = input_count;
    return layer->build(builder, options, input_count ? inputs[0] : (tt_tensor){0});
}

/* Takes [N, C, ...] to [N, ..., C]. */
static tt_axes channels_last_axes(int rank) {
    tt_axes axes = tt_axes_identity();
    for (int axis = 1; axis < rank; axis++)
        axes.from[axis] = axis + 1 < rank ? axis + 1 : 1;
    return axes;
}

static tt_axes channels_first_axes(int rank) {
    tt_axes last = channels_last_axes(rank);
    return tt_axes_inverse(&last, rank);
}

tt_shape tt_tensor_shape(tt_tensor tensor) {
    const tt_shape *stored = &tensor.value->shape;
    tt_axes axes = channels_first_axes(stored->rank);
    return tensor.layout == TT_ROW_MAJOR ? *stored : tt_shape_permute(stored, &axes);
}

tt_value *tt_in_layout(tt_builder *builder, tt_tensor tensor, tt_layout layout) {
    if (tensor.layout == layout)
        return tensor.value;
    int rank = tensor.value->shape.rank;
    tt_axes axes = layout == TT_ROW_MAJOR ? channels_first_axes(rank) : channels_last_axes(rank);
    return tt_permute(builder->graph, tensor.value, &axes);
}

typedef struct {
    char text[TT_MAX_NAME_BYTES + 64]; /* the layer's, then the local one */
} state_name;

static state_name full_state_name(const char *layer, const char *local) {
    state_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", layer, *local ? "." : "", local);
    return name;
}

/* A layer shares what the other has, and owns the rest: a tied head may add a bias. */
static tt_state *find_shared_state(tt_builder *builder, const char *local) {
    tt_strings owners = builder->shares_with;
    tt_state *state = NULL;
    for (int i = 0; i < owners.count && !state; i++)
        state = tt_store_find(builder->store, full_state_name(owners.items[i], local).text);
    return state;
}

/* A file from PyTorch may hold a shared tensor under the name of any layer that uses it. */
static void declare_alias(tt_builder *builder, const char *local, const tt_state *state) {
    if (builder->declaring)
        (void)tt_store_add_alias(builder->store, full_state_name(builder->name, local).text, state,
                                 &builder->graph->error);
}

static bool stored_alike(const tt_state *a, const tt_state *b) {
    return a->permuted == b->permuted &&
           (!a->permuted ||
            memcmp(a->order.from, b->order.from, (size_t)a->shape.rank * sizeof(int)) == 0);
}

static tt_state *find_own_state(tt_builder *builder, const tt_state *description) {
    state_name name = full_state_name(builder->name, description->name);
    tt_state named = *description;
    named.name = name.text;
    tt_state *state = tt_store_find(builder->store, named.name);
    if (state && builder->declaring)
        tt_refuse(builder, "name", "another layer already has a tensor named \"%s\"", named.name);
    if (state && !tt_shape_equal(&state->shape, &named.shape))
        tt_refuse(builder, NULL, "%s is %s, but with this data's lengths it would have to be %s",
                  state->name, tt_shape_format(&state->shape).text,
                  tt_shape_format(&named.shape).text);
    if (state)
        return state;
    state = tt_store_add(builder->store, &named, &builder->graph->error);
    if (state && state->kind == TT_STATE_PARAMETER)
        builder->new_parameters += tt_shape_elements(&state->shape);
    return state;
}

tt_value *tt_layer_state(tt_builder *builder, const tt_state *description) {
    tt_graph *graph = builder->graph;
    if (tt_graph_failed(graph))
        return tt_graph_fail(graph, &graph->error);
    tt_state *state = find_shared_state(builder, description->name);
    if (state) {
        builder->shared_states++;
        declare_alias(builder, description->name, state);
        if (!tt_shape_equal(&state->shape, &description->shape))
            tt_refuse(builder, "share", "\"%s\" is %s, and this layer needs %s", state->name,
                      tt_shape_format(&state->shape).text,
                      tt_shape_format(&description->shape).text);
        else if (state->kind != description->kind || !stored_alike(state, description))
            tt_refuse(builder, "share", "\"%s\" belongs to another kind of layer", state->name);
    } else {
        builder->own_states++;
        state = find_own_state(builder, description);
    }
    if (!state || tt_graph_failed(graph))
        return tt_graph_fail(graph, &graph->error);
    tt_value *value = tt_graph_state(graph, state);
    value->needs_gradient =
        builder->training && state->kind == TT_STATE_PARAMETER && !state->frozen;
    return value;
}

static void limit_padded_ids(tt_builder *builder, const tt_node *node, int64_t limit) {
    double padding;
    if (tt_pads_with(node, &padding) && (padding < 0 || padding >= (double)limit))
        tt_refuse(builder, NULL, "expected ids from 0 to %" PRId64 ", but \"%s\" pads with %.0f",
                  limit - 1, node->label, padding);
}

/* Integers are only ever rearranged, so every input that `ids` comes from is bound by the limit,
 * and so is every value that pads them. */
void tt_limit_ids(tt_builder *builder, const tt_value *ids, int64_t limit) {
    tt_graph *graph = builder->graph;
    tt_signature *signature = builder->signature;
    if (!signature || tt_graph_failed(graph))
        return;
    bool *reaches = calloc(graph->value_count, sizeof *reaches);
    if (!reaches) {
        (void)tt_fail_memory(&graph->error);
        return;
    }
    reaches[ids->id] = true;
    for (size_t id = ids->id + 1; id-- > 0;) {
        const tt_node *node = reaches[id] ? graph->values[id]->producer : NULL;
        if (!node)
            continue;
        limit_padded_ids(builder, node, limit);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->dtype == TT_INT32)
                reaches[node->inputs[i]->id] = true;
    }
    for (int i = 0; i < signature->input_count; i++) {
        tt_port *port = &signature->inputs[i];
        if (!port->absent && reaches[builder->model_inputs[i].value->id])
            port->limit = port->limit ? TT_MIN(port->limit, limit) : limit;
    }
    free(reaches);
}

void tt_note_joined_rows(tt_builder *builder) {
    const char **first = builder->joins_rows;
    if (first && !*first)
        *first = builder->name;
}

tt_tensor tt_refuse(tt_builder *builder, const char *option, const char *format, ...) {
    tt_graph *graph = builder->graph;
    if (!tt_graph_failed(graph)) {
        va_list arguments;
        va_start(arguments, format);
        tt_error_set_list(&graph->error, TTRAIN_ERROR_SPEC, format, arguments);
        va_end(arguments);
        builder->refused_option = option;
    }
    return (tt_tensor){tt_graph_fail(graph, &graph->error), TT_ROW_MAJOR};
}

tt_tensor tt_refuse_shape(tt_builder *builder, tt_tensor input, const char *pattern) {
    tt_shape shape = tt_tensor_shape(input);
    return tt_refuse(builder, NULL, "expected an input of shape %s, found %s", pattern,
                     tt_shape_format(&shape).text);
}

bool tt_expect_rank(tt_builder *builder, tt_tensor input, int rank, const char *pattern) {
    if (input.value->shape.rank != rank)
        tt_refuse_shape(builder, input, pattern);
    return input.value->shape.rank == rank;
}

bool tt_expect_size(tt_builder *builder, const char *option, int64_t given, int64_t actual) {
    bool fits = given == TT_UNSET || given == actual;
    if (!fits)
        tt_refuse(builder, option,
                  "is %" PRId64 ", but the input has %" PRId64 "; leave it out to have it inferred",
                  given, actual);
    return fits;
}

bool tt_resolve_dim(tt_builder *builder, const char *option, int64_t dim, int rank, int *axis) {
    bool fits = dim >= -rank && dim < rank;
    if (!fits)
        tt_refuse(builder, option, "expected %d to %d, counting the batch as 0; found %" PRId64,
                  -rank, rank - 1, dim);
    *axis = fits ? (int)(dim < 0 ? dim + rank : dim) : 0;
    builder->named_axes |= 1U << *axis;
    return fits;
}
