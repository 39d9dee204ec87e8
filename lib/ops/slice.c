#include "ops/slice.h"

#include "base/size.h"
#include "ops/elementwise.h"

#include <math.h>
#include <string.h>

/* Around an axis, a tensor is [outer, length, inner]. */
static size_t elements_after_axis(const tt_value *value, int axis) {
    return tt_shape_span(&value->shape, axis + 1, value->shape.rank);
}

/* Runs `task` on blocks of items that have `size` elements each. */
static void parallel_for_slices(const tt_call *call, size_t size, tt_task *task) {
    size_t elements = tt_value_elements(call->node->outputs[0]);
    if (elements)
        tt_parallel_for(call->compute->pool, elements / size,
                        tt_divide_up(TT_ELEMENTWISE_BLOCK, size), task, call);
}

/* Positions of a slice that are neighbours in the input too. The source of a constant is -1. */
typedef struct {
    int64_t source;
    size_t count;
} slice_span;

static slice_span slice_span_at(const tt_slice *slice, int64_t input_length, size_t position) {
    int64_t at = slice->start + (int64_t)position * slice->step, last = input_length - 1;
    int64_t left = slice->step == 1 ? slice->length - (int64_t)position : 1;
    if (slice->edge == TT_EDGE_CIRCULAR && (at < 0 || at > last))
        at += at < 0 ? input_length : -input_length;
    if (at >= 0 && at <= last)
        return (slice_span){at, (size_t)TT_MIN(left, input_length - at)};
    if (slice->edge == TT_EDGE_REFLECT)
        return (slice_span){at < 0 ? -at : 2 * last - at, 1};
    if (slice->edge == TT_EDGE_REPLICATE)
        return (slice_span){at < 0 ? 0 : last, 1};
    return (slice_span){-1, (size_t)(at < 0 ? TT_MIN(left, -at) : left)};
}

static void fill_edge(void *y, tt_dtype dtype, double value, size_t count) {
    if (value == 0 && !signbit(value)) { /* as in every gradient */
        memset(y, 0, count * sizeof(float));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (dtype == TT_FLOAT32)
            ((float *)y)[i] = (float)value;
        else
            ((int32_t *)y)[i] = (int32_t)value;
    }
}

static void slice_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_slice *slice = call->attributes;
    const tt_value *input = call->node->inputs[0];
    int64_t input_length = input->shape.dims[slice->axis];
    size_t inner = elements_after_axis(input, slice->axis), length = (size_t)slice->length;
    while (first < end) {
        slice_span span = slice_span_at(slice, input_length, first % length);
        size_t count = TT_MIN(span.count, end - first);
        const float *x = (float *)call->inputs[0] + first / length * (size_t)input_length * inner;
        float *y = (float *)call->outputs[0] + first * inner;
        if (span.source < 0)
            fill_edge(y, input->dtype, slice->value, count * inner);
        else
            memcpy(y, x + (size_t)span.source * inner, count * inner * sizeof *y);
        first += count;
    }
}

static bool slice_infer(tt_node *node, tt_error *error) {
    const tt_slice *slice = node->attributes;
    (void)tt_infer_like_input(node, error);
    node->outputs[0]->shape.dims[slice->axis] = slice->length;
    return true;
}

static void slice_run(const tt_call *call) {
    const tt_slice *slice = call->attributes;
    parallel_for_slices(call, elements_after_axis(call->node->inputs[0], slice->axis), slice_task);
}

typedef struct {
    tt_slice slice;
    int64_t input_length;
} slice_origin;

static void slice_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                           tt_value **of_inputs) {
    const tt_slice *slice = node->attributes;
    slice_origin origin = {*slice, node->inputs[0]->shape.dims[slice->axis]};
    /* The gradient of one span, padded or not, is a slice again. */
    tt_slice inverse = {slice->axis, TT_EDGE_CONSTANT, -slice->start, 1, origin.input_length, 0};
    of_inputs[0] = slice->step == 1 && slice->edge == TT_EDGE_CONSTANT
                       ? tt_slice_of(graph, of_outputs[0], &inverse)
                       : TT_APPLY(graph, &tt_op_slice_gradient, &origin, of_outputs[0]);
}

const tt_op tt_op_slice = {
    .name = "slice",
    .attributes_size = sizeof(tt_slice),
    .output_count = 1,
    .infer = slice_infer,
    .run = slice_run,
};

tt_value *tt_slice_of(tt_graph *graph, tt_value *x, const tt_slice *slice) {
    bool whole =
        slice->start == 0 && slice->step == 1 && slice->length == x->shape.dims[slice->axis];
    return whole ? x : TT_APPLY(graph, &tt_op_slice, slice, x);
}

tt_value *tt_narrow(tt_graph *graph, tt_value *x, int axis, int64_t start, int64_t length) {
    return tt_slice_of(graph, x, &(tt_slice){axis, TT_EDGE_CONSTANT, start, 1, length, 0});
}

bool tt_pads_with(const tt_node *node, double *value) {
    if (node->op != &tt_op_slice)
        return false;
    const tt_slice *slice = node->attributes;
    int64_t last = slice->start + (slice->length - 1) * slice->step;
    *value = slice->value;
    return slice->edge == TT_EDGE_CONSTANT &&
           (slice->start < 0 || last >= node->inputs[0]->shape.dims[slice->axis]);
}

static void slice_gradient_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const slice_origin *origin = call->attributes;
    size_t inner = elements_after_axis(call->node->inputs[0], origin->slice.axis);
    size_t length = (size_t)origin->slice.length, size = (size_t)origin->input_length * inner;
    for (size_t outer = first; outer < end; outer++) {
        const float *dy = (float *)call->inputs[0] + outer * length * inner;
        float *dx = (float *)call->outputs[0] + outer * size;
        memset(dx, 0, size * sizeof *dx);
        for (size_t position = 0; position < length;) {
            slice_span span = slice_span_at(&origin->slice, origin->input_length, position);
            if (span.source >= 0) {
                float *sum = dx + (size_t)span.source * inner;
                call->compute->kernels->elementwise->finish(
                    sum, sum, &(tt_epilogue){.addend = dy + position * inner}, span.count * inner);
            }
            position += span.count;
        }
    }
}

static bool slice_gradient_infer(tt_node *node, tt_error *error) {
    const slice_origin *origin = node->attributes;
    (void)tt_infer_like_input(node, error);
    node->outputs[0]->shape.dims[origin->slice.axis] = origin->input_length;
    return true;
}

static void slice_gradient_run(const tt_call *call) {
    const slice_origin *origin = call->attributes;
    parallel_for_slices(call, elements_after_axis(call->node->outputs[0], origin->slice.axis - 1),
                        slice_gradient_task);
}

const tt_op tt_op_slice_gradient = {
    .name = "slice_gradient",
    .attributes_size = sizeof(slice_origin),
    .output_count = 1,
    .infer = slice_gradient_infer,
    .run = slice_gradient_run,
};

static bool concatenate_infer(tt_node *node, tt_error *error) {
    int axis = *(const int *)node->attributes;
    tt_value *y = node->outputs[0];
    (void)tt_infer_like_input(node, error);
    for (int i = 1; i < node->input_count; i++) {
        const tt_value *x = node->inputs[i];
        tt_shape rest = x->shape;
        rest.dims[axis] = y->shape.dims[axis];
        if (!tt_shape_equal(&rest, &y->shape) || x->dtype != y->dtype ||
            __builtin_add_overflow(rest.dims[axis], x->shape.dims[axis], &y->shape.dims[axis]))
            return tt_fail(error, TTRAIN_ERROR_SPEC, "cannot join %s and %s",
                           tt_shape_format(&node->inputs[0]->shape).text,
                           tt_shape_format(&x->shape).text);
    }
    return true;
}

static void concatenate_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    int axis = *(const int *)call->attributes;
    size_t total = elements_after_axis(call->node->outputs[0], axis - 1);
    float *y = call->outputs[0];
    for (int i = 0; i < call->node->input_count; i++) {
        const float *x = call->inputs[i];
        size_t size = elements_after_axis(call->node->inputs[i], axis - 1);
        for (size_t outer = first; outer < end; outer++)
            memcpy(y + outer * total, x + outer * size, size * sizeof *y);
        y += size;
    }
}

static void concatenate_run(const tt_call *call) {
    int axis = *(const int *)call->attributes;
    parallel_for_slices(call, elements_after_axis(call->node->outputs[0], axis - 1),
                        concatenate_task);
}

static void concatenate_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                                 tt_value **of_inputs) {
    int axis = *(const int *)node->attributes;
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        int64_t length = node->inputs[i]->shape.dims[axis];
        if (node->inputs[i]->needs_gradient)
            of_inputs[i] = tt_narrow(graph, of_outputs[0], axis, start, length);
        start += length;
    }
}

const tt_op tt_op_concatenate = {
    .name = "concatenate",
    .attributes_size = sizeof(int),
    .output_count = 1,
    .infer = concatenate_infer,
    .run = concatenate_run,
};

const tt_gradient_rule tt_slice_gradients[] = {
    {&tt_op_slice, slice_gradient}, {&tt_op_concatenate, concatenate_gradient}, {0}};
