#include "graph/graph.h"

#include "base/random.h"

#include <string.h>

/* Spare input slots, for the operands of an epilogue. */
enum { GRAPH_EPILOGUE_INPUTS = 2 };

void tt_graph_free(tt_graph *graph) {
    tt_arena_free(&graph->arena);
    *graph = (tt_graph){0};
}

bool tt_graph_check(const tt_graph *graph, tt_error *error) {
    if (tt_graph_failed(graph))
        *error = graph->error;
    return !tt_graph_failed(graph);
}

/* Lengths of 1 keep any arithmetic on the placeholder's shape harmless. */
static tt_value *graph_placeholder(tt_graph *graph) {
    graph->placeholder = (tt_value){.shape.rank = 1};
    for (int axis = 0; axis < TT_MAX_RANK; axis++)
        graph->placeholder.shape.dims[axis] = 1;
    for (int i = 0; i < TT_MAX_OUTPUTS; i++)
        graph->placeholder_node.outputs[i] = &graph->placeholder;
    return &graph->placeholder;
}

tt_value *tt_graph_fail(tt_graph *graph, const tt_error *error) {
    if (!tt_graph_failed(graph))
        graph->error = *error;
    return graph_placeholder(graph);
}

static tt_value *add_graph_value(tt_graph *graph) {
    if (tt_graph_failed(graph))
        return graph_placeholder(graph);
    tt_value **values = tt_arena_grow(&graph->arena, graph->values, graph->value_count,
                                      sizeof(tt_value *), &graph->error);
    tt_value *value = tt_arena_allocate(&graph->arena, 1, sizeof *value, &graph->error);
    if (!values || !value)
        return graph_placeholder(graph);
    value->id = graph->value_count++;
    values[value->id] = value;
    graph->values = values;
    return value;
}

static bool check_value_size(const tt_value *value, tt_error *error) {
    size_t bytes;
    return tt_shape_bytes(&value->shape, value->dtype, &bytes) ||
           tt_fail(error, TTRAIN_ERROR_SPEC, "a tensor of shape %s is too large",
                   tt_shape_format(&value->shape).text);
}

tt_value *tt_graph_input(tt_graph *graph, const tt_shape *shape, tt_dtype dtype) {
    tt_value *value = add_graph_value(graph);
    if (tt_graph_failed(graph))
        return value;
    value->shape = *shape;
    value->dtype = dtype;
    return check_value_size(value, &graph->error) ? value : graph_placeholder(graph);
}

/* That of the state's value, or the free one where it belongs. */
static tt_value **find_state_slot(const tt_graph *graph, const tt_state *state) {
    size_t at = (size_t)tt_random_bits(0, (uintptr_t)state);
    while (graph->state_slots[at %= graph->slot_count] && graph->state_slots[at]->state != state)
        at++;
    return &graph->state_slots[at];
}

/* Keeps more slots than there are values of any kind. */
static bool reserve_state_slot(tt_graph *graph) {
    if (graph->slot_count > graph->value_count + 1)
        return true;
    size_t count = 2 * graph->value_count + 16;
    tt_value **slots = tt_arena_allocate(&graph->arena, count, sizeof(tt_value *), &graph->error);
    if (!slots)
        return false;
    graph->state_slots = slots;
    graph->slot_count = count;
    for (size_t id = 0; id < graph->value_count; id++)
        if (graph->values[id]->state)
            *find_state_slot(graph, graph->values[id]->state) = graph->values[id];
    return true;
}

tt_value *tt_graph_state(tt_graph *graph, tt_state *state) {
    if (tt_graph_failed(graph) || !reserve_state_slot(graph))
        return graph_placeholder(graph);
    tt_value **slot = find_state_slot(graph, state);
    if (*slot)
        return *slot;
    tt_shape shape = tt_state_stored_shape(state);
    tt_value *value = tt_graph_input(graph, &shape, state->dtype);
    if (tt_graph_failed(graph))
        return value;
    value->state = state;
    return *slot = value;
}

static void link_node(tt_graph *graph, tt_node *node, tt_node *anchor) {
    node->previous = anchor;
    node->next = anchor ? anchor->next : graph->first;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(node->next ? &node->next->previous : &graph->last) = node;
}

static tt_node *create_node(tt_graph *graph, const tt_op *op, const void *attributes,
                            tt_value *const *inputs, int input_count) {
    tt_arena *arena = &graph->arena;
    tt_error *error = &graph->error;
    tt_node *node = tt_arena_allocate(arena, 1, sizeof *node, error);
    void *copy = tt_arena_allocate(arena, 1, op->attributes_size, error);
    tt_value **slots = tt_arena_allocate(arena, (size_t)input_count + GRAPH_EPILOGUE_INPUTS,
                                         sizeof(tt_value *), error);
    if (!node || !copy || !slots)
        return NULL;
    if (op->attributes_size)
        memcpy(copy, attributes, op->attributes_size);
    for (int i = 0; i < input_count; i++)
        slots[i] = inputs[i];
    *node = (tt_node){.op = op,
                      .attributes = copy,
                      .inputs = slots,
                      .input_count = input_count,
                      .phase = graph->phase,
                      .label = graph->label};

    for (int i = 0; i < op->output_count; i++) {
        node->outputs[i] = add_graph_value(graph);
        node->outputs[i]->producer = node;
    }
    if (tt_graph_failed(graph) || !op->infer(node, error))
        return NULL;
    if (op->is_view)
        node->outputs[0]->base = tt_value_base(slots[0]);
    for (int i = 0; i < op->output_count; i++)
        if (!check_value_size(node->outputs[i], error))
            return NULL;
    return node;
}

tt_node *tt_graph_add(tt_graph *graph, const tt_op *op, const void *attributes,
                      tt_value *const *inputs, int input_count) {
    tt_node *node =
        tt_graph_failed(graph) ? NULL : create_node(graph, op, attributes, inputs, input_count);
    if (!node) {
        graph_placeholder(graph);
        return &graph->placeholder_node;
    }
    tt_node *anchor = graph->last;
    while (anchor && anchor->phase > node->phase)
        anchor = anchor->previous;
    link_node(graph, node, anchor);
    return node;
}

size_t tt_graph_node_count(const tt_graph *graph) {
    size_t count = 0;
    TT_EACH_NODE (node, graph)
        count++;
    return count;
}

/* The node keeps its own links, so a loop may remove the node that it stands on. */
void tt_graph_remove(tt_graph *graph, tt_node *node) {
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
}

void tt_graph_move(tt_graph *graph, tt_node *node, tt_node *anchor) {
    tt_graph_remove(graph, node);
    link_node(graph, node, anchor);
}

void *tt_graph_table(tt_graph *graph, size_t size) {
    if (tt_graph_failed(graph))
        return NULL;
    return tt_arena_allocate(&graph->arena, graph->value_count, size, &graph->error);
}

static bool updates_input_of(const tt_node *updater, const tt_node *user) {
    for (int i = 0; i < updater->input_count; i++) {
        if (!updater->inputs[i] || !tt_node_updates(updater, i))
            continue;
        for (int j = 0; j < user->input_count; j++)
            if (user->inputs[j] &&
                tt_value_base(user->inputs[j]) == tt_value_base(updater->inputs[i]))
                return true;
    }
    return false;
}

bool tt_node_depends(const tt_node *later, const tt_node *earlier) {
    for (int i = 0; i < later->input_count; i++)
        if (later->inputs[i] && later->inputs[i]->producer == earlier)
            return true;
    return updates_input_of(later, earlier) || updates_input_of(earlier, later);
}

bool tt_infer_like_input(tt_node *node, tt_error *error) {
    (void)error;
    node->outputs[0]->shape = node->inputs[0]->shape;
    node->outputs[0]->dtype = node->inputs[0]->dtype;
    return true;
}

bool tt_infer_scalars(tt_node *node, tt_error *error) {
    (void)node, (void)error;
    return true;
}
