/* The rotary position embedding, which turns pairs of features by an angle for each position. */
#include "ops/attention.h"

#include "base/scalar_math.h"
#include "ops/elementwise.h"

#include <string.h>

static size_t rotary_positions(const tt_value *x) {
    return (size_t)x->shape.dims[x->shape.rank - 2];
}

/* An item is one vector along the last axis. */
static void rotary_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_rotary *rotary = call->attributes;
    const tt_attention_kernels *kernels = call->compute->kernels->attention;
    size_t length = tt_shape_last(&call->node->inputs[0]->shape), pairs = (size_t)rotary->pairs;
    size_t width = length / (size_t)TT_MAX(rotary->heads, 1); /* heads may lie side by side */
    size_t positions = rotary_positions(call->node->inputs[0]);
    size_t offset = tt_step_position(call->step, positions, rotary->capacity);
    const float *x = call->inputs[0];
    float *y = call->outputs[0];
    const size_t *start = rotary->packing ? rotary->packing->starts : NULL;
    for (size_t item = first; item < end; item++) {
        while (start && start[1] <= item)
            start++;
        size_t position = start ? item - *start : offset + item % positions;
        const float *turns = rotary->turns + position * 2 * pairs;
        for (size_t at = item * length; at < (item + 1) * length; at += width) {
            (rotary->interleaved ? kernels->rotate_neighbours : kernels->rotate_halves)(
                y + at, x + at, turns, rotary->backwards ? -1 : 1, pairs);
            if (y != x)
                memcpy(y + at + 2 * pairs, x + at + 2 * pairs, (width - 2 * pairs) * sizeof *y);
        }
    }
}

static void rotary_run(const tt_call *call) {
    const tt_shape *shape = &call->node->inputs[0]->shape;
    tt_parallel_for(call->compute->pool, tt_shape_span(shape, 0, shape->rank - 1),
                    TT_ELEMENTWISE_BLOCK / tt_shape_last(shape) + 1, rotary_task, call);
}

static void rotary_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                            tt_value **of_inputs) {
    tt_rotary inverse = *(const tt_rotary *)node->attributes;
    inverse.backwards = !inverse.backwards;
    of_inputs[0] = TT_APPLY(graph, &tt_op_rotary, &inverse, of_outputs[0]);
}

const tt_op tt_op_rotary = {
    .name = "rotary",
    .attributes_size = sizeof(tt_rotary),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = rotary_run,
    .overwrites = 1U << 0,
};

double tt_rotary_rate(const tt_rotary *rotary, size_t pair) {
    const tt_rotary_scaling *scaling = &rotary->scaling;
    double rate = tt_exp(-tt_log(rotary->theta) * (double)pair / (double)rotary->pairs);
    double turns = scaling->context * rate / (2 * TT_PI);
    if (scaling->factor == 0 || turns > scaling->high_turns)
        return rate;
    double kept = turns > scaling->low_turns
                      ? (turns - scaling->low_turns) / (scaling->high_turns - scaling->low_turns)
                      : 0;
    return (1 - kept) * rate / scaling->factor + kept * rate;
}

static bool turn_alike(const tt_rotary *a, const tt_rotary *b) {
    const tt_rotary_scaling *x = &a->scaling, *y = &b->scaling;
    return a->pairs == b->pairs && a->theta == b->theta && x->factor == y->factor &&
           x->context == y->context && x->low_turns == y->low_turns &&
           x->high_turns == y->high_turns;
}

/* NULL if the graph has failed. */
static const float *rotary_turns(tt_graph *graph, const tt_rotary *rotary, size_t positions) {
    if (tt_graph_failed(graph))
        return NULL;
    TT_EACH_NODE_BACKWARD (node, graph) {
        const tt_rotary *other = node->op == &tt_op_rotary ? node->attributes : NULL;
        if (other && turn_alike(other, rotary) &&
            TT_MAX(rotary_positions(node->inputs[0]), other->capacity) >= positions)
            return other->turns;
    }
    size_t pairs = (size_t)rotary->pairs;
    float *turns =
        tt_arena_allocate(&graph->arena, positions * 2 * pairs, sizeof *turns, &graph->error);
    for (size_t i = 0; turns && i < pairs; i++) {
        double rate = tt_rotary_rate(rotary, i) / TT_PI;
        for (size_t t = 0; t < positions; t++) {
            turns[2 * t * pairs + i] = (float)tt_cos_pi((double)t * rate);
            turns[(2 * t + 1) * pairs + i] = (float)tt_sin_pi((double)t * rate);
        }
    }
    return turns;
}

tt_value *tt_rotate(tt_graph *graph, tt_value *x, tt_rotary rotary) {
    rotary.turns = rotary_turns(graph, &rotary, TT_MAX(rotary_positions(x), rotary.capacity));
    return TT_APPLY(graph, &tt_op_rotary, &rotary, x);
}

const tt_gradient_rule tt_rotary_gradients[] = {{&tt_op_rotary, rotary_gradient}, {0}};
