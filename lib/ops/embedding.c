#include "ops/embedding.h"

#include "base/size.h"
#include "ops/elementwise.h"
#include "ops/quantized.h"
#include "ops/touched.h"

#include <string.h>

static bool embedding_infer(tt_node *node, tt_error *error) {
    const tt_shape *ids = &node->inputs[0]->shape;
    if (ids->rank == TT_MAX_RANK)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "the ids %s have too many axes",
                       tt_shape_format(ids).text);
    node->outputs[0]->shape = tt_shape_insert(ids, ids->rank, node->inputs[1]->shape.dims[1]);
    return true;
}

/* Input 1 is the table or dy, and either way its last axis is the width. */
static size_t embedding_width(const tt_call *call) {
    return tt_shape_last(&call->node->inputs[1]->shape);
}

static void look_up_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const int32_t *ids = call->inputs[0];
    tt_value *table = call->node->inputs[1];
    size_t width = embedding_width(call);
    tt_dtype dtype = tt_value_stored_dtype(table);
    for (size_t i = first; i < end; i++) {
        float *row = (float *)call->outputs[0] + i * width;
        size_t start = (size_t)ids[i] * width;
        if (tt_value_is_quantized(table)) {
            tt_quantized quantized = tt_quantized_of(table);
            tt_quantized_row(call->compute, row, &quantized, (size_t)ids[i]);
        } else if (dtype == TT_FLOAT32) {
            memcpy(row, (const float *)call->inputs[1] + start, width * sizeof *row);
        } else {
            call->compute->kernels->half->widen(row, tt_dtype_at(dtype, call->inputs[1], start),
                                                dtype, 0, 1, width);
        }
    }
}

static void embedding_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]),
                    tt_divide_up(TT_ELEMENTWISE_BLOCK, embedding_width(call)), look_up_task, call);
}

static void embedding_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                               tt_value **of_inputs) {
    of_inputs[1] = TT_APPLY(graph, &tt_op_embedding_gradient, node->attributes, node->inputs[0],
                            of_outputs[0]);
}

const tt_op tt_op_embedding = {
    .name = "embedding",
    .attributes_size = sizeof(tt_embedding),
    .output_count = 1,
    .infer = embedding_infer,
    .run = embedding_run,
    .widens = 1U << 1,
};

typedef struct {
    const tt_call *call;
    float *sums;
    uint32_t *touched; /* NULL for a dense gradient */
} scatter_job;

/* A task owns a range of the table's rows and reads all the ids, so each row is summed in the order
 * of its positions however the rows are shared out. */
static void scatter_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const scatter_job *job = context;
    const tt_call *call = job->call;
    const tt_embedding *embedding = call->attributes;
    const int32_t *ids = call->inputs[0];
    size_t width = embedding_width(call);
    if (!job->touched)
        memset(job->sums + first * width, 0, (end - first) * width * sizeof(float));
    for (size_t i = 0, count = tt_value_elements(call->node->inputs[0]); i < count; i++) {
        size_t row = (size_t)ids[i];
        if (row < first || row >= end || ids[i] == embedding->padding)
            continue;
        float *sum = job->sums + row * width;
        tt_epilogue add = {.addend =
                               !job->touched || tt_is_touched(job->touched, row) ? sum : NULL};
        call->compute->kernels->elementwise->finish(sum, (const float *)call->inputs[1] + i * width,
                                                    &add, width);
        if (job->touched)
            tt_touch(job->touched, row);
    }
}

static void run_scatter(const scatter_job *job) {
    const tt_call *call = job->call;
    size_t rows = (size_t)((const tt_embedding *)call->attributes)->rows;
    tt_parallel_for(call->compute->pool, rows,
                    tt_touched_block(rows, (size_t)call->compute->threads), scatter_task, job);
}

static bool embedding_gradient_infer(tt_node *node, tt_error *error) {
    (void)error;
    node->outputs[0]->shape = TT_SHAPE(((const tt_embedding *)node->attributes)->rows,
                                       (int64_t)tt_shape_last(&node->inputs[1]->shape));
    return true;
}

static void embedding_gradient_run(const tt_call *call) {
    run_scatter(&(scatter_job){call, call->outputs[0], NULL});
}

const tt_op tt_op_embedding_gradient = {
    .name = "embedding_gradient",
    .attributes_size = sizeof(tt_embedding),
    .output_count = 1,
    .infer = embedding_gradient_infer,
    .run = embedding_gradient_run,
};

static void accumulate_rows_run(const tt_call *call) {
    run_scatter(&(scatter_job){call, call->inputs[2], call->inputs[3]});
}

const tt_op tt_op_accumulate_rows = {
    .name = "accumulate_rows",
    .attributes_size = sizeof(tt_embedding),
    .infer = tt_infer_scalars,
    .run = accumulate_rows_run,
    .updates = 1U << 2 | 1U << 3,
};

const tt_gradient_rule tt_embedding_gradients[] = {{&tt_op_embedding, embedding_gradient}, {0}};
