#include "ops/embedding.h"
#include "ops/harness.h"
#include "ops/touched_rows.h"

static void embedding_reference(const op_reference_call *call) {
    size_t width = tt_shape_last(op_input_shape(call, 1));
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] =
            call->inputs[1][(size_t)call->inputs[0][i / width] * width + i % width];
}

static void accumulate_rows_reference(const op_reference_call *call) {
    const tt_embedding *embedding = call->attributes;
    size_t width = tt_shape_last(op_input_shape(call, 1));
    double *sums = call->inputs[2], *touched = call->inputs[3];
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++) {
        size_t row = (size_t)call->inputs[0][i];
        if ((int64_t)row == embedding->padding)
            continue;
        for (size_t c = 0; c < width; c++)
            sums[row * width + c] = reference_is_touched(touched, row) * sums[row * width + c] +
                                    call->inputs[1][i * width + c];
        reference_touch(touched, row);
    }
}

OP_FAMILY(embedding) {
    const tt_embedding plain = {23, -1, false}, padded = {3, 1, false}, sparse = {23, 4, true};
    OP_CASE(&tt_op_embedding, embedding_reference, &plain,
            .inputs = {INDICES(23, 5), FLOATS(23, 1)});
    OP_CASE(&tt_op_embedding, embedding_reference, &plain,
            .inputs = {INDICES(23, 37, 19), FLOATS(23, 45)}, .output_shape = DIMS(37, 19, 45));
    op_input ids = {
        .fill = OP_UNIFORM, .shape = DIMS(4), .dtype = TT_INT32, .given = VALUES(2, 1, 2, 1)};
    OP_CASE(&tt_op_embedding_gradient, .attributes = &padded,
            .inputs = {ids, GIVEN(VALUES(1, 2, 4, 8), 4, 1)}, .output = VALUES(0, 0, 5));
    OP_CASE(&tt_op_accumulate_rows, accumulate_rows_reference, &sparse,
            .inputs = {INDICES(23, 3, 9), FLOATS(3, 9, 21), FLOATS(23, 21), TOUCHED(23)});
    const tt_embedding long_table = {131, -1, true};
    OP_CASE(&tt_op_accumulate_rows, accumulate_rows_reference, &long_table,
            .inputs = {INDICES(131, 300), FLOATS(300, 1), FLOATS(131), TOUCHED(131)});
}
