#include "ops/loss.h"

#include "base/size.h"
#include "ops/elementwise.h"

/* Elements in a task, and in one of the float sums that are then added as doubles. */
enum { MSE_BLOCK = TT_ELEMENTWISE_BLOCK / 4 };

static size_t mse_block_count(const tt_node *node) {
    return tt_divide_up(tt_value_elements(node->inputs[0]), MSE_BLOCK);
}

static double mse_weight(const tt_call *call) {
    size_t count = tt_value_elements(call->node->inputs[0]);
    const tt_reduction *reduction = call->attributes;
    return (double)(*reduction == TT_REDUCE_MEAN ? count : count > 0);
}

static bool mse_infer(tt_node *node, tt_error *error) {
    const tt_value *x = node->inputs[0], *target = node->inputs[1];
    if (target->dtype != TT_FLOAT32 || !tt_shape_equal(&x->shape, &target->shape))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "expected float targets %s, found %s %s",
                       tt_shape_format(&x->shape).text, tt_dtype_name(target->dtype),
                       tt_shape_format(&target->shape).text);
    node->outputs[0]->shape = node->outputs[1]->shape = TT_SCALAR;
    return true;
}

static size_t mse_scratch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return mse_block_count(node) * sizeof(float);
}

static void mse_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const float *x = call->inputs[0], *target = call->inputs[1];
    ((float *)call->scratch)[first / MSE_BLOCK] =
        call->compute->kernels->loss->squared_distance(x + first, target + first, end - first);
}

static void mse_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]), MSE_BLOCK,
                    mse_task, call);
    double sum = 0, weight = mse_weight(call);
    for (size_t i = 0, count = mse_block_count(call->node); i < count; i++)
        sum += ((const float *)call->scratch)[i];
    *(float *)call->outputs[0] = weight > 0 ? (float)(sum / weight) : 0;
    *(float *)call->outputs[1] = (float)weight;
}

/* The loss is symmetric, so the target's gradient is the input's with the two swapped. */
static void mse_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                         tt_value **of_inputs) {
    for (int i = 0; i < 2; i++)
        if (node->inputs[i]->needs_gradient)
            of_inputs[i] = TT_APPLY(graph, &tt_op_mse_backward, node->attributes, node->inputs[i],
                                    node->inputs[1 - i], of_outputs[0]);
}

const tt_op tt_op_mse = {
    .name = "mse",
    .attributes_size = sizeof(tt_reduction),
    .output_count = 2,
    .infer = mse_infer,
    .run = mse_run,
    .gradient = TT_TRAINING(mse_gradient),
    .scratch = mse_scratch,
};

static void mse_backward_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const float *x = call->inputs[0], *target = call->inputs[1], *seed = call->inputs[2];
    call->compute->kernels->loss->scaled_difference(
        (float *)call->outputs[0] + first, x + first, target + first,
        (float)(2 / mse_weight(call) * *seed), end - first);
}

static void mse_backward_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->outputs[0]),
                    TT_ELEMENTWISE_BLOCK, mse_backward_task, call);
}

const tt_op tt_op_mse_backward = {
    .name = "mse_backward",
    .attributes_size = sizeof(tt_reduction),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = mse_backward_run,
    .overwrites = 1U << 0 | 1U << 1,
};
