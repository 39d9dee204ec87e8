/* What happens to gradients between the backward phase and the update: summing over several
 * batches, and clipping. */
#include "ops/update.h"

#include "base/size.h"
#include "ops/elementwise.h"
#include "ops/touched.h"

#include <math.h>

static void accumulate_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    float *sum = (float *)call->inputs[0] + first;
    tt_epilogue add = {.addend = call->step->accumulates ? sum : NULL};
    call->compute->kernels->elementwise->finish(sum, (const float *)call->inputs[1] + first, &add,
                                                end - first);
}

static void accumulate_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]),
                    TT_ELEMENTWISE_BLOCK, accumulate_task, call);
}

const tt_op tt_op_accumulate = {
    .name = "accumulate",
    .infer = tt_infer_scalars,
    .run = accumulate_run,
    .updates = 1U << 0,
};

enum { SQUARES_BLOCK = 4096 };

/* The items are rows if there is a list of touched ones, and otherwise single elements. */
static size_t sum_squares_block_width(const tt_node *node) {
    return node->inputs[1] ? tt_table_width(&node->inputs[0]->shape) : 1;
}

static size_t sum_squares_block_count(const tt_node *node) {
    return tt_value_elements(node->inputs[0]) / sum_squares_block_width(node);
}

static size_t sum_squares_scratch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return tt_divide_up(sum_squares_block_count(node), SQUARES_BLOCK) * sizeof(double);
}

static void sum_squares_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const float *x = call->inputs[0];
    const uint32_t *touched = call->inputs[1];
    const tt_update_kernels *kernels = call->compute->kernels->update;
    size_t width = sum_squares_block_width(call->node);
    double sum = touched ? 0 : kernels->sum_squares(x + first, end - first);
    for (size_t row = first; touched && (row = tt_next_touched(touched, row, end)) < end; row++)
        sum += kernels->sum_squares(x + row * width, width);
    ((double *)call->scratch)[first / SQUARES_BLOCK] = sum;
}

static void sum_squares_run(const tt_call *call) {
    size_t items = sum_squares_block_count(call->node);
    tt_parallel_for(call->compute->pool, items, SQUARES_BLOCK, sum_squares_task, call);
    double sum = 0;
    for (size_t block = 0; block < tt_divide_up(items, SQUARES_BLOCK); block++)
        sum += ((const double *)call->scratch)[block];
    *(float *)call->outputs[0] = (float)sum;
}

const tt_op tt_op_sum_squares = {
    .name = "sum_squares",
    .output_count = 1,
    .infer = tt_infer_scalars,
    .run = sum_squares_run,
    .scratch = sum_squares_scratch,
};

static void gradient_scale_run(const tt_call *call) {
    const float *squares = call->inputs[0], *divisor = call->inputs[1];
    double scale = divisor ? 1 / (double)*divisor : 1;
    if (squares) {
        /* The 1e-6 is clip_grad_norm_'s. */
        double norm = scale * sqrt((double)*squares), max_norm = *(const double *)call->attributes;
        scale *= isfinite(norm) ? TT_MIN(1, max_norm / (norm + 1e-6)) : NAN;
    }
    *(float *)call->outputs[0] = (float)scale;
}

const tt_op tt_op_gradient_scale = {
    .name = "gradient_scale",
    .attributes_size = sizeof(double),
    .output_count = 1,
    .infer = tt_infer_scalars,
    .run = gradient_scale_run,
};
