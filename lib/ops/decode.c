#include "ops/decode.h"

#include "base/size.h"
#include "compute/gemm.h"
#include "ops/attention.h"
#include "ops/linear.h"

#include <math.h>
#include <string.h>

enum {
    /* Weights that are worth a thread, and that are enough to cut further, for balance between
     * unequal cores. */
    DECODE_SMALL_TASK = 1 << 15,
    DECODE_LARGE_TASK = 1 << 20,
};

static bool thin_linear_infer(tt_node *node, tt_error *error) {
    return tt_op_linear.infer(node, error);
}

/* An item is a row of the weight. A few of those stay in cache for the next row of x. */
static void thin_linear_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_kernels *kernels = call->compute->kernels;
    tt_value *weight = call->node->inputs[1];
    size_t n = (size_t)weight->shape.dims[0], k = (size_t)weight->shape.dims[1];
    size_t rows = tt_value_elements(call->node->inputs[0]) / k;
    size_t span = k > TT_GEMM_LONGEST_CHAIN ? TT_GEMM_SHORT_CHAIN : k;
    tt_sums y = {call->outputs[0], {.step = n}, TT_SUM_REPLACES, call->inputs[2], call->epilogue};
    tt_dense_rows block = {.dtype = tt_value_stored_dtype(weight), .depth = k};
    for (; first < end; first += block.count) {
        float sums[TT_DECODE_ROWS];
        block.data = (const char *)call->inputs[1] + tt_dtype_bytes(block.dtype, first * k);
        block.count = TT_MIN(TT_COUNT(sums), end - first);
        for (size_t row = 0; row < rows; row++) {
            kernels->decode->chains(sums, (const float *)call->inputs[0] + row * k, &block, span);
            kernels->product->deliver(&y, row, first, sums, block.count);
        }
    }
}

static void thin_linear_run(const tt_call *call) {
    const int64_t *dims = call->node->inputs[1]->shape.dims;
    size_t n = (size_t)dims[0], k = (size_t)dims[1];
    size_t share = TT_MIN(tt_divide_up(n, (size_t)call->compute->threads), DECODE_LARGE_TASK / k);
    size_t block = tt_round_up(TT_MAX(share, DECODE_SMALL_TASK / k + 1), TT_DECODE_ROWS);
    tt_parallel_for(call->compute->pool, n, block, thin_linear_task, call);
}

const tt_op tt_op_thin_linear = {
    .name = "thin_linear",
    .output_count = 1,
    .infer = thin_linear_infer,
    .run = thin_linear_run,
    .takes_epilogue = true,
    .widens = 1U << 1,
};

typedef struct {
    size_t heads, group;       /* of all rows together; and that share a key head */
    size_t width, value_width; /* of a head */
    size_t capacity, first_key, keys;
} single_query;

/* Without a `step`, the query is the first. */
static single_query measure_single_query(const tt_node *node, const tt_step *step) {
    const tt_shape *q = &node->inputs[0]->shape, *v = &node->inputs[2]->shape;
    single_query p = {.heads = tt_shape_span(q, 0, 2),
                      .group = (size_t)(q->dims[1] / v->dims[1]),
                      .width = tt_shape_last(q),
                      .value_width = tt_shape_last(v),
                      .capacity = (size_t)v->dims[2]};
    size_t end = step ? tt_step_position(step, 1, p.capacity) + 1 : 1;
    size_t window = ((const tt_attention *)node->attributes)->window;
    p.keys = window ? TT_MIN(window, end) : end;
    p.first_key = end - p.keys;
    return p;
}

static size_t attend_once_worker_floats(const single_query *p) {
    return tt_round_up(p->capacity, TT_ALIGNMENT / sizeof(float));
}

static bool attend_once_infer(tt_node *node, tt_error *error) {
    (void)tt_infer_like_input(node, error);
    node->outputs[0]->shape.dims[3] = node->inputs[2]->shape.dims[3];
    return true;
}

static size_t attend_once_scratch(const tt_node *node, const tt_compute *compute) {
    single_query p = measure_single_query(node, NULL);
    return (size_t)compute->threads * attend_once_worker_floats(&p) * sizeof(float);
}

/* An item is a head of q. */
static void attend_once_task(const void *context, size_t first, size_t end, int worker) {
    const tt_call *call = context;
    const tt_kernels *kernels = call->compute->kernels;
    single_query p = measure_single_query(call->node, call->step);
    double scale = ((const tt_attention *)call->attributes)->scale;
    const float *q = call->inputs[0], *k = call->inputs[1], *v = call->inputs[2];
    float *weights = (float *)call->scratch + (size_t)worker * attend_once_worker_floats(&p);
    for (size_t head = first; head < end; head++) {
        size_t key = head / p.group * p.capacity + p.first_key;
        tt_dense_rows keys = {k + key * p.width, TT_FLOAT32, p.keys, p.width};
        kernels->decode->chains(weights, q + head * p.width, &keys, p.width);
        kernels->decode->softmax(weights, p.keys,
                                 (float)(isnan(scale) ? 1 / sqrt((double)p.width) : scale));
        kernels->product->multiply_rows(&(tt_product){
            .rows = 1,
            .columns = p.value_width,
            .segments = 1,
            .depth = p.keys,
            .a = {.data = weights, .step = 1},
            .b = {v + key * p.value_width, p.value_width, kernels->product->panel_width},
            .c.data = (float *)call->outputs[0] + head * p.value_width,
        });
    }
}

static void attend_once_run(const tt_call *call) {
    single_query p = measure_single_query(call->node, call->step);
    size_t block = DECODE_SMALL_TASK / (p.keys * (p.width + p.value_width)) + 1;
    tt_parallel_for(call->compute->pool, p.heads, block, attend_once_task, call);
}

const tt_op tt_op_attend_once = {
    .name = "attend_once",
    .attributes_size = sizeof(tt_attention),
    .output_count = 1,
    .infer = attend_once_infer,
    .run = attend_once_run,
    .scratch = attend_once_scratch,
};

static bool piece_infer(tt_node *node, tt_error *error) {
    const tt_piece *piece = node->attributes;
    (void)tt_infer_like_input(node, error);
    node->outputs[0]->shape.dims[piece->axis] = (int64_t)piece->length;
    return true;
}

static void piece_run(const tt_call *call) {
    const tt_piece *piece = call->attributes;
    const tt_shape *shape = &call->node->inputs[0]->shape;
    tt_dtype dtype = tt_value_stored_dtype(call->node->inputs[0]);
    size_t inner = tt_shape_span(shape, piece->axis + 1, shape->rank), n = piece->length * inner;
    size_t first = piece->start + tt_step_position(call->step, piece->length, piece->capacity);
    for (size_t outer = 0; outer < tt_shape_span(shape, 0, piece->axis); outer++) {
        size_t at = (outer * (size_t)shape->dims[piece->axis] + first) * inner;
        const void *from = (const char *)call->inputs[0] + tt_dtype_bytes(dtype, at);
        float *to = (float *)call->outputs[0] + outer * n;
        if (tt_dtype_is_compact(dtype))
            call->compute->kernels->half->widen(to, from, dtype, n, 1, n);
        else
            memcpy(to, from, n * sizeof *to);
    }
}

const tt_op tt_op_piece = {
    .name = "piece",
    .attributes_size = sizeof(tt_piece),
    .output_count = 1,
    .infer = piece_infer,
    .run = piece_run,
    .widens = 1U << 0,
};
