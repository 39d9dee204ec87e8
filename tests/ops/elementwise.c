#include "ops/elementwise.h"
#include "ops/harness.h"

static void add_reference(const op_reference_call *call) {
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = call->inputs[0][i] + call->inputs[1][i];
}

static void clamp_reference(const op_reference_call *call) {
    const tt_bounds *bounds = call->attributes;
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = fmin(fmax(call->inputs[0][i], bounds->low), bounds->high);
}

static void gate_reference(const op_reference_call *call) {
    const tt_bounds *bounds = call->attributes;
    for (size_t i = 0; i < op_elements(call); i++)
        if (bounds->low < call->inputs[1][i] && call->inputs[1][i] < bounds->high)
            call->outputs[0][i] = call->inputs[0][i];
}

static void widen_reference(const op_reference_call *call) {
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = call->inputs[0][i];
}

OP_FAMILY(elementwise) {
    const tt_bounds relu = {0, INFINITY}, relu6 = {0, 6};
    const int64_t lengths[] = {1, 7, 16, 45, 2 * TT_ELEMENTWISE_BLOCK + 19};
    for (size_t i = 0; i < TT_COUNT(lengths); i++) {
        int64_t n = lengths[i];
        OP_CASE(&tt_op_add, add_reference, .inputs = {FLOATS(n), FLOATS(n)});
        OP_CASE(&tt_op_widen, widen_reference,
                .inputs = {{OP_UNIFORM, DIMS(n), .low = -1, .high = 1, .constant = true}});
        OP_CASE(&tt_op_clamp, clamp_reference, &relu6, .inputs = {OFF_KINKS(9, n)});
        OP_CASE(&tt_op_gate, gate_reference, &relu6, .inputs = {FLOATS(n), OFF_KINKS(9, n)});
    }
    OP_CASE(&tt_op_clamp, clamp_reference, &relu, .inputs = {OFF_KINKS(1, 3, 5, 7)});
    OP_CASE(&tt_op_clamp, .attributes = &relu6, .inputs = {GIVEN(VALUES(-1, 0, 3, 6, 7), 5)},
            .output = VALUES(0, 0, 3, 6, 6), .gradient = VALUES(0, 0, 1, 0, 0));
    OP_CASE(&tt_op_clamp, .attributes = &relu, .inputs = {GIVEN(VALUES(NAN, -INFINITY, 2), 3)},
            .output = VALUES(NAN, 0, 2), .gradient = VALUES(0, 0, 1));
}
