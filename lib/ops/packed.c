#include "ops/packed.h"

#include "ops/arithmetic.h"
#include "ops/embedding.h"

#include <math.h>
#include <string.h>

static bool packed_positions_infer(tt_node *node, tt_error *error) {
    (void)error;
    const tt_position_numbering *numbering = node->attributes;
    node->outputs[0]->shape = TT_SHAPE((int64_t)numbering->packing->capacity, 1);
    node->outputs[0]->dtype = TT_INT32;
    return true;
}

static void packed_positions_run(const tt_call *call) {
    const tt_position_numbering *numbering = call->attributes;
    const size_t *starts = numbering->packing->starts;
    int32_t *numbers = call->outputs[0];
    for (size_t row = 0; row < numbering->packing->rows; row++)
        for (size_t at = starts[row]; at < starts[row + 1]; at++)
            numbers[at] = (int32_t)(numbering->offset + (int64_t)(at - starts[row]));
}

const tt_op tt_op_packed_positions = {
    .name = "packed_positions",
    .attributes_size = sizeof(tt_position_numbering),
    .output_count = 1,
    .infer = packed_positions_infer,
    .run = packed_positions_run,
};

tt_value *tt_look_up_positions(tt_graph *graph, const tt_packing *packing, tt_value *table,
                               int64_t offset) {
    tt_position_numbering numbering = {packing, offset};
    tt_value *numbers =
        tt_graph_add(graph, &tt_op_packed_positions, &numbering, NULL, 0)->outputs[0];
    tt_embedding embedding = {.rows = table->shape.dims[0], .padding = -1};
    return TT_APPLY(graph, &tt_op_embedding, &embedding, numbers, table);
}

/* One row of input 0. */
typedef struct {
    tt_row_summary summary;
    const float *x;
    size_t start, length, width;
} pooled_row;

static pooled_row find_pooled_row(const tt_call *call, size_t row) {
    const tt_packed_pooling *pooling = call->attributes;
    const tt_shape *shape = &call->node->inputs[0]->shape;
    size_t start = pooling->packing->starts[row], width = tt_shape_span(shape, 1, shape->rank);
    return (pooled_row){pooling->summary, (const float *)call->inputs[0] + start * width, start,
                        pooling->packing->starts[row + 1] - start, width};
}

static bool adds_positions(const pooled_row *row) {
    return row->summary == TT_ROW_SUM || row->summary == TT_ROW_MEAN;
}

static float pooled_divisor(const pooled_row *row) {
    return row->summary == TT_ROW_MEAN ? (float)row->length : 1;
}

/* The element that a summary which is no sum takes for a feature. A NaN is the largest. */
static size_t pick_pooled_element(const pooled_row *row, size_t feature) {
    size_t last = (row->length - 1) * row->width + feature, picked = feature;
    for (size_t at = feature; row->summary == TT_ROW_MAXIMUM && at <= last; at += row->width)
        if (row->x[at] > row->x[picked] || isnan(row->x[at]))
            picked = at;
    return row->summary == TT_ROW_LAST ? last : picked;
}

static void packed_pool_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    for (size_t index = first; index < end; index++) {
        pooled_row row = find_pooled_row(call, index);
        float *y = (float *)call->outputs[0] + index * row.width;
        if (adds_positions(&row))
            call->compute->kernels->arithmetic->sum(y, row.x, row.width, row.length, row.width,
                                                    pooled_divisor(&row));
        else
            for (size_t i = 0; i < row.width; i++)
                y[i] = row.x[pick_pooled_element(&row, i)];
    }
}

static void packed_pool_backward_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    for (size_t index = first; index < end; index++) {
        pooled_row row = find_pooled_row(call, index);
        const float *dy = (const float *)call->inputs[1] + index * row.width;
        float *dx = (float *)call->outputs[0] + row.start * row.width;
        if (adds_positions(&row)) {
            for (size_t i = 0; i < row.width; i++)
                dx[i] = dy[i] / pooled_divisor(&row);
            for (size_t at = 1; at < row.length; at++)
                memcpy(dx + at * row.width, dx, row.width * sizeof *dx);
        } else {
            memset(dx, 0, row.length * row.width * sizeof *dx);
            for (size_t i = 0; i < row.width; i++)
                dx[pick_pooled_element(&row, i)] = dy[i];
        }
    }
}

static void packed_pool_run(const tt_call *call) {
    const tt_packed_pooling *pooling = call->attributes;
    tt_parallel_for(call->compute->pool, pooling->packing->rows, 1, packed_pool_task, call);
}

static void packed_pool_backward_run(const tt_call *call) {
    const tt_packed_pooling *pooling = call->attributes;
    tt_parallel_for(call->compute->pool, pooling->packing->rows, 1, packed_pool_backward_task,
                    call);
}

static bool packed_pool_infer(tt_node *node, tt_error *error) {
    (void)error;
    const tt_packed_pooling *pooling = node->attributes;
    node->outputs[0]->shape = node->inputs[0]->shape;
    node->outputs[0]->shape.dims[0] = (int64_t)pooling->packing->row_capacity;
    return true;
}

const tt_op tt_op_packed_pool = {
    .name = "packed_pool",
    .attributes_size = sizeof(tt_packed_pooling),
    .output_count = 1,
    .infer = packed_pool_infer,
    .run = packed_pool_run,
};

/* (x, the output's gradient) */
static const tt_op op_packed_pool_backward = {
    .name = "packed_pool_backward",
    .attributes_size = sizeof(tt_packed_pooling),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = packed_pool_backward_run,
};

static void packed_pool_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                                 tt_value **of_inputs) {
    of_inputs[0] =
        TT_APPLY(graph, &op_packed_pool_backward, node->attributes, node->inputs[0], of_outputs[0]);
}

tt_value *tt_pool_packed(tt_graph *graph, tt_value *x, tt_row_summary summary) {
    tt_packed_pooling pooling = {x->packing, summary};
    return TT_APPLY(graph, &tt_op_packed_pool, &pooling, tt_to_float(graph, x));
}

const tt_gradient_rule tt_packed_gradients[] = {{&tt_op_packed_pool, packed_pool_gradient}, {0}};
