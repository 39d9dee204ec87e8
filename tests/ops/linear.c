#include "ops/linear.h"
#include "ops/decode.h"
#include "ops/harness.h"

static void linear_reference(const op_reference_call *call) {
    const double *x = call->inputs[0], *weight = call->inputs[1], *bias = call->inputs[2];
    size_t in = tt_shape_last(op_input_shape(call, 0));
    size_t out = tt_shape_last(op_output_shape(call, 0));
    for (size_t i = 0; i < op_elements(call); i++) {
        double sum = bias ? bias[i % out] : 0;
        for (size_t k = 0; k < in; k++)
            sum += x[i / out * in + k] * weight[i % out * in + k];
        call->outputs[0][i] = sum;
    }
}

#define LINEAR_CASE(...) OP_CASE(&tt_op_linear, linear_reference, .inputs = {__VA_ARGS__})

OP_FAMILY(linear) {
    OP_CASE(&tt_op_linear, linear_reference,
            .inputs = {GIVEN(VALUES(1, 2), 1, 2), GIVEN(VALUES(3, 4, 5, 6), 2, 2),
                       GIVEN(VALUES(0.5, -1), 2)},
            .output = VALUES(11.5, 16), .gradient = VALUES(8, 10));
    LINEAR_CASE(FLOATS(1, 1), FLOATS(1, 1), FLOATS(1));
    LINEAR_CASE(FLOATS(1, 177), FLOATS(44, 177), FLOATS(44));
    LINEAR_CASE(FLOATS(37, 20), FLOATS(1, 20), FLOATS(1));
    LINEAR_CASE(FLOATS(2, 3, 5, 20), FLOATS(37, 20), ABSENT);
    LINEAR_CASE(FLOATS(37, 177), FLOATS(75, 177), FLOATS(75));
    LINEAR_CASE(FLOATS(4200, 3), FLOATS(5, 3), FLOATS(5));
}

OP_FAMILY(thin_linear) {
    OP_CASE(&tt_op_thin_linear, linear_reference,
            .inputs = {FLOATS(1, 177), FLOATS(403, 177), FLOATS(403)});
    OP_CASE(&tt_op_thin_linear, linear_reference,
            .inputs = {FLOATS(1, 3, 5), FLOATS(2, 5), ABSENT});
}
