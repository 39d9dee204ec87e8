#include "ops/constant.h"
#include "ops/harness.h"

static void full_reference(const op_reference_call *call) {
    const tt_full *full = call->attributes;
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = full->value;
}

OP_FAMILY(constant) {
    OP_CASE(&tt_op_full, full_reference, &(tt_full){.value = 1});
    OP_CASE(&tt_op_full, full_reference, &(tt_full){DIMS(3, 19), -2.5F},
            .output_shape = DIMS(3, 19));
    OP_CASE(&tt_op_literal, NULL, &(tt_literal){DIMS(3), TT_FLOAT32, (float[]){1, -2, 0.5F}},
            .output = VALUES(1, -2, 0.5));
}
