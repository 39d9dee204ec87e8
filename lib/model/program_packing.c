/* One program for every batch of rows of mixed length (see graph/packing.h).
 *
 * It is planned once, for its capacities in rows and in positions. Operators read their shapes as
 * they run, so loading a batch only shortens the axes that count those, and every tensor stays
 * where it was placed. No step compiles or allocates, and none computes padding.
 *
 * Each capacity is a prime that divides no length of the model's own. That is how such an axis is
 * known in whatever the passes have made of the graph: its length is a multiple of the prime. */
#include "model/program.h"

#include "layers/axes.h"
#include "layers/limits.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/packed.h"
#include "ops/slice.h"

/* ---- Which layers can be packed ---- */

static const tt_packing *find_input_packing(const tt_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->packing)
            return node->inputs[i]->packing;
    return NULL;
}

/* Unless their layer names the positions' axis. */
static bool treats_positions_apart(const tt_op *op) {
    static const void *const ops[] = {
        &tt_op_add,     &tt_op_binary,    &tt_op_broadcast,  &tt_op_clamp,    &tt_op_concatenate,
        &tt_op_dropout, &tt_op_embedding, &tt_op_layer_norm, &tt_op_linear,   &tt_op_reshape,
        &tt_op_slice,   &tt_op_softmax,   &tt_op_sum,        &tt_op_to_float, &tt_op_unary};
    for (size_t i = 0; i < TT_COUNT(ops); i++)
        if (op == ops[i])
            return true;
    return false;
}

/* Attention must be of a sequence to itself, with its heads side by side. */
static bool takes_packed_rows(const tt_node *node, const tt_packing *packing) {
    if (node->op != &tt_op_attention && node->op != &tt_op_rotary)
        return node->op == &tt_op_packed_pool || treats_positions_apart(node->op);
    bool takes = node->inputs[0]->shape.rank == 3;
    for (int i = 0; i < node->input_count; i++)
        takes &= !node->inputs[i] || node->inputs[i]->packing == packing;
    return takes;
}

/* They must stay on the second axis in memory, where a transposition may leave them. */
static bool keeps_positions_in_place(const tt_builder *builder, tt_tensor output) {
    const tt_layer *layer = builder->layer;
    if (tt_layer_is(layer, "transpose") || tt_layer_is(layer, "permute"))
        return output.value == builder->inputs[0].value;
    bool works_along = layer->takes_channels_first;
    for (int i = 0; i < builder->input_count; i++)
        works_along |= (builder->named_axes & tt_packed_axes(builder->inputs[i])) != 0;
    return !works_along && output.value->shape.rank > 1 && output.value->shape.dims[1] == 1;
}

void tt_check_packed_layer(tt_builder *builder, const tt_node *before, tt_tensor output) {
    const tt_graph *graph = builder->graph;
    if (tt_graph_failed(graph))
        return;
    bool packs = true;
    for (const tt_node *node = before ? before->next : graph->first; node; node = node->next) {
        const tt_packing *packing = find_input_packing(node);
        if (!packing)
            continue;
        packs &= takes_packed_rows(node, packing);
        if (node->op != &tt_op_packed_pool) {
            node->outputs[0]->packing = packing;
            packs &= node->outputs[0]->shape.dims[0] == (int64_t)packing->capacity;
        }
    }
    if (!packs || (output.value->packing && !keeps_positions_in_place(builder, output)))
        tt_refuse(builder, NULL,
                  "cannot take rows of mixed length. Along their positions, use only attention and "
                  "rotary embeddings over [batch, T, D], positional embeddings, sum, mean, "
                  "adaptive pooling to 1, and select with an index of 0 or -1");
}

/* ---- Capacities ---- */

/* Of the rows, and then of each sequence's positions. */
enum { CAPACITY_COUNT = 1 + TT_MAX_SEQUENCES };

static bool set_capacities(tt_program *program, const size_t capacities[CAPACITY_COUNT],
                           tt_error *error) {
    const tt_packed_request *asked = &program->request.packed;
    tt_arena *arena = &program->graph.arena;
    tt_packed_rows *packed = program->packed = tt_arena_allocate(arena, 1, sizeof *packed, error);
    if (!packed)
        return false;
    program->rows = capacities[0];
    for (int i = 0; i < TT_MAX_SEQUENCES; i++) {
        packed->sequences[i] = (tt_packing){
            .capacity = capacities[1 + i],
            .row_capacity = capacities[0],
            .longest = asked->longest[i],
            .starts = tt_arena_allocate(arena, capacities[0] + 1, sizeof(size_t), error)};
        if (!packed->sequences[i].starts)
            return false;
    }
    for (int i = 0; i < TT_MAX_INPUTS; i++)
        packed->of_inputs[i] = &packed->sequences[asked->pair_inputs >> i & 1];
    return true;
}

/* The program's graph at the least cost, to show the lengths that the model has of its own. */
static bool sketch_program(tt_program *sketch, tt_network *network, tt_error *error) {
    sketch->request.gradients_only = true;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++)
        sketch->request.packed.longest[i] = 1;
    return set_capacities(sketch, (size_t[]){2, 3, 5}, error) &&
           tt_program_build_graph(sketch, network, error) && tt_graph_check(&sketch->graph, error);
}

static bool is_free_prime(const tt_graph *graph, size_t number) {
    for (size_t factor = 2; factor <= number / factor; factor++)
        if (number % factor == 0)
            return false;
    for (size_t id = 0; id < graph->value_count; id++) {
        const tt_shape *shape = &graph->values[id]->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] && (size_t)shape->dims[axis] % number == 0)
                return false;
    }
    return true;
}

static void raise_to_free_primes(const tt_graph *graph, size_t capacities[CAPACITY_COUNT]) {
    for (int i = 0; i < CAPACITY_COUNT; i++) {
        for (size_t *own = &capacities[i];; ++*own) {
            bool is_taken = *own < 2;
            for (int other = 0; other < i; other++)
                is_taken |= capacities[other] == *own;
            if (!is_taken && is_free_prime(graph, *own))
                break;
        }
    }
}

bool tt_choose_capacities(tt_program *program, tt_network *network, tt_error *error) {
    tt_program_request *request = &program->request;
    const tt_packed_request *asked = &request->packed;
    tt_program sketch = {.request = *request};
    bool chosen = sketch_program(&sketch, network, error);
    size_t room[TT_MAX_SEQUENCES], capacities[CAPACITY_COUNT] = {(size_t)request->rows};
    request->is_part = false;
    for (int i = 0; chosen && i < TT_MAX_SEQUENCES; i++) {
        size_t most =
            sketch.joins_rows ? SIZE_MAX : TT_MAX(asked->part_positions, asked->longest[i]);
        capacities[1 + i] = room[i] = TT_MIN(asked->largest[i], most);
        request->is_part |= request->purpose == TT_TRAIN && room[i] < asked->largest[i];
        chosen = room[i] < (size_t)TT_MAX_LENGTH ||
                 tt_fail(error, TTRAIN_ERROR_MEMORY,
                         "a step needs more memory than can be addressed; use a smaller batch");
    }
    if (chosen)
        raise_to_free_primes(&sketch.graph, capacities);
    tt_graph_free(&sketch.graph);
    if (!chosen || !set_capacities(program, capacities, error))
        return false;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++)
        program->packed->room[i] = room[i];
    return true;
}

/* ---- Resizing ---- */

typedef struct packed_axis {
    int64_t *length;
    int64_t factor;
    const size_t *count; /* of the rows or the positions that are loaded */
} packed_axis;

static bool list_if_multiple(tt_program *program, int64_t *length, size_t capacity,
                             const size_t *count, tt_error *error) {
    tt_packed_rows *packed = program->packed;
    if (*length % (int64_t)capacity || *length == 0)
        return true;
    packed->axes = tt_arena_grow(&program->graph.arena, packed->axes, packed->axis_count,
                                 sizeof *packed->axes, error);
    if (!packed->axes)
        return false;
    packed_axis *axis = &packed->axes[packed->axis_count++];
    axis->length = length;
    axis->factor = *length / (int64_t)capacity;
    axis->count = count;
    return true;
}

bool tt_list_packed_axes(tt_program *program, tt_error *error) {
    const tt_graph *graph = &program->graph;
    bool listed = true;
    for (size_t id = 0; listed && id < graph->value_count; id++) {
        tt_value *value = graph->values[id];
        for (int axis = 0; listed && axis < value->shape.rank; axis++) {
            int64_t *length = &value->shape.dims[axis];
            listed = list_if_multiple(program, length, program->rows, &program->rows, error);
            for (int i = 0; listed && i < TT_MAX_SEQUENCES; i++) {
                const tt_packing *packing = &program->packed->sequences[i];
                listed = list_if_multiple(program, length, packing->capacity, &packing->positions,
                                          error);
                if (axis == 0 && *length == (int64_t)packing->capacity)
                    value->packing = packing;
            }
        }
    }
    return listed;
}

void tt_resize_packed(tt_program *program, size_t rows) {
    tt_packed_rows *packed = program->packed;
    program->rows = rows;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++) {
        packed->sequences[i].rows = rows;
        packed->sequences[i].positions = packed->sequences[i].starts[rows];
    }
    for (const packed_axis *axis = packed->axes; axis < packed->axes + packed->axis_count; axis++)
        *axis->length = axis->factor * (int64_t)*axis->count;
}
