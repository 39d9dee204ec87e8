#include "ops/dropout.h"

#include "base/random.h"
#include "ops/elementwise.h"

/* The kernel counts in 32 bits, so each block of this many positions has a key of its own. */
#define DROPOUT_POSITIONS_PER_KEY ((uint64_t)1 << 16)

static void dropout_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_dropout *dropout = call->attributes;
    const tt_shape *shape = &call->node->outputs[0]->shape;
    size_t row = tt_shape_span(shape, 1, shape->rank);
    size_t draws =
        call->node->op == &tt_op_channel_dropout ? tt_shape_last(shape) : row; /* a row */
    uint64_t key = tt_random_bits(call->step->random_key, dropout->key);
    const tt_packing *packing = call->node->outputs[0]->packing;
    uint64_t first_row = packing ? packing->earlier_positions : (uint64_t)call->step->first_row;
    tt_dropout_mask mask = {
        .probability = (float)dropout->probability,
        .scale = dropout->probability < 1 ? (float)(1 / (1 - dropout->probability)) : 0,
    };
    while (first < end) {
        uint64_t position = (first_row + first / row) * draws + first % draws;
        mask.key = tt_random_bits(key, position / DROPOUT_POSITIONS_PER_KEY);
        mask.counter = (uint32_t)(position % DROPOUT_POSITIONS_PER_KEY);
        size_t count = TT_MIN(end - first, (size_t)(DROPOUT_POSITIONS_PER_KEY - mask.counter));
        if (draws < row)
            count = TT_MIN(count, draws - first % draws);
        tt_epilogue epilogue = tt_epilogue_from(&call->epilogue, first);
        call->compute->kernels->dropout->apply((float *)call->outputs[0] + first,
                                               (const float *)call->inputs[0] + first, &mask,
                                               &epilogue, count);
        first += count;
    }
}

static void dropout_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->outputs[0]),
                    TT_ELEMENTWISE_BLOCK, dropout_task, call);
}

static void dropout_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                             tt_value **of_inputs) {
    of_inputs[0] = TT_APPLY(graph, node->op, node->attributes, of_outputs[0]);
}

const tt_op tt_op_dropout = {
    .name = "dropout",
    .attributes_size = sizeof(tt_dropout),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = dropout_run,
    .takes_epilogue = true,
    .overwrites = 1U << 0,
};

const tt_op tt_op_channel_dropout = {
    .name = "channel_dropout",
    .attributes_size = sizeof(tt_dropout),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = dropout_run,
    .takes_epilogue = true,
    .overwrites = 1U << 0,
};

const tt_gradient_rule tt_dropout_gradients[] = {
    {&tt_op_dropout, dropout_gradient}, {&tt_op_channel_dropout, dropout_gradient}, {0}};
