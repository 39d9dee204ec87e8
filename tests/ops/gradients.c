#include "ops/harness.h"
#include "ops/touched_rows.h"
#include "ops/update.h"

static void accumulate_reference(const op_reference_call *call) {
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++)
        call->inputs[0][i] = call->step->accumulates * call->inputs[0][i] + call->inputs[1][i];
}

static void sum_squares_reference(const op_reference_call *call) {
    size_t width = tt_shape_last(op_input_shape(call, 0));
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++)
        if (!call->inputs[1] || reference_is_touched(call->inputs[1], i / width))
            call->outputs[0][0] += call->inputs[0][i] * call->inputs[0][i];
}

#define SCALAR(x) \
    { .fill = OP_UNIFORM, .given = VALUES(x) }

OP_FAMILY(gradients) {
    const int64_t lengths[] = {1, 45, 17001};
    for (size_t i = 0; i < TT_COUNT(lengths); i++) {
        int64_t n = lengths[i];
        OP_CASE(&tt_op_accumulate, accumulate_reference, .inputs = {FLOATS(n), FLOATS(n)});
        OP_CASE(&tt_op_sum_squares, sum_squares_reference, .inputs = {FLOATS(n), ABSENT});
        OP_CASE(&tt_op_sum_squares, sum_squares_reference, .inputs = {FLOATS(n, 3), TOUCHED(n)});
    }
    const double max_norm = 2;
    OP_CASE(&tt_op_gradient_scale, NULL, &max_norm, .inputs = {ABSENT, SCALAR(4)},
            .output = VALUES(0.25));
    OP_CASE(&tt_op_gradient_scale, NULL, &max_norm, .inputs = {SCALAR(3), ABSENT},
            .output = VALUES(1));
    OP_CASE(&tt_op_gradient_scale, NULL, &max_norm, .inputs = {SCALAR(400), SCALAR(4)},
            .output = VALUES(0.1));
    OP_CASE(&tt_op_gradient_scale, NULL, &max_norm, .inputs = {SCALAR(INFINITY), ABSENT},
            .output = VALUES(NAN));
}
