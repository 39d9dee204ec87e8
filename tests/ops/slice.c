#include "ops/slice.h"
#include "ops/harness.h"

#include <stdlib.h>

static void slice_reference(const op_reference_call *call) {
    const tt_slice *slice = call->attributes;
    const tt_shape *shape = op_input_shape(call, 0);
    int64_t inner = (int64_t)tt_shape_span(shape, slice->axis + 1, shape->rank);
    int64_t length = shape->dims[slice->axis], last = length - 1;
    for (int64_t i = 0; i < (int64_t)op_elements(call); i++) {
        int64_t at = slice->start + i / inner % slice->length * slice->step;
        int64_t sources[] = {at, last - llabs(last - llabs(at)), TT_MIN(TT_MAX(at, 0), last),
                             (at + length) % length};
        at = sources[slice->edge];
        call->outputs[0][i] =
            at < 0 || at > last
                ? slice->value
                : call->inputs[0][(i / inner / slice->length * length + at) * inner + i % inner];
    }
}

static void concatenate_reference(const op_reference_call *call) {
    int axis = *(const int *)call->attributes;
    double *y = call->outputs[0];
    for (size_t outer = 0; outer < tt_shape_span(op_output_shape(call, 0), 0, axis); outer++) {
        for (int input = 0; input < call->node->input_count; input++) {
            const tt_shape *shape = op_input_shape(call, input);
            size_t size = tt_shape_span(shape, axis, shape->rank);
            for (size_t i = 0; i < size; i++)
                *y++ = call->inputs[input][outer * size + i];
        }
    }
}

OP_FAMILY(slice) {
    for (tt_edge edge = TT_EDGE_CONSTANT; edge <= TT_EDGE_CIRCULAR; edge++)
        for (int axis = 0; axis < 3; axis++)
            OP_CASE(&tt_op_slice, slice_reference, &(tt_slice){axis, edge, -3, 1, 10, 1.5},
                    .inputs = {FLOATS(5, 4, 9)});
    OP_CASE(&tt_op_slice, slice_reference, &(tt_slice){1, .start = 1, .step = 2, .length = 50},
            .inputs = {FLOATS(11, 101, 37)}, .output_shape = DIMS(11, 50, 37));
    OP_CASE(&tt_op_slice, slice_reference, &(tt_slice){1, .start = 7, .step = 1, .length = 90},
            .inputs = {FLOATS(7, 101, 37)});
    OP_CASE(&tt_op_slice, slice_reference, &(tt_slice){1, TT_EDGE_CONSTANT, -2, 1, 9, -7},
            .inputs = {INDICES(99, 3, 5)});

    OP_CASE(&tt_op_concatenate, concatenate_reference, &(int){1},
            .inputs = {FLOATS(37, 1, 19), FLOATS(37, 30, 19), FLOATS(37, 2, 19)},
            .output_shape = DIMS(37, 33, 19));
    OP_CASE(&tt_op_concatenate, concatenate_reference, &(int){0},
            .inputs = {INDICES(99, 2, 3), INDICES(99, 1, 3)});
}
