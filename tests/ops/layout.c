#include "ops/layout.h"
#include "ops/harness.h"

static void reshape_reference(const op_reference_call *call) {
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = call->inputs[0][i];
}

static void permute_reference(const op_reference_call *call) {
    const tt_axes *axes = call->attributes;
    const tt_shape *in = op_input_shape(call, 0);
    for (size_t i = 0; i < op_elements(call); i++) {
        size_t rest = i, source = 0;
        for (int axis = in->rank - 1; axis >= 0; axis--) {
            int from = axes->from[axis];
            source += rest % (size_t)in->dims[from] * tt_shape_span(in, from + 1, in->rank);
            rest /= (size_t)in->dims[from];
        }
        call->outputs[0][i] = call->inputs[0][source];
    }
}

OP_FAMILY(layout) {
    OP_CASE(&tt_op_reshape, reshape_reference, &TT_SHAPE(5, 6), .inputs = {FLOATS(2, 3, 5)},
            .output_shape = DIMS(5, 6));
    OP_CASE(&tt_op_reshape, reshape_reference, &TT_SHAPE(6), .inputs = {INDICES(99, 2, 3)});

    static const struct {
        tt_shape shape;
        tt_axes axes;
    } permutations[] = {
        {DIMS(5), {{0}}},
        {DIMS(3, 5), {{0, 1}}},
        {DIMS(3, 5), {{1, 0}}},
        {DIMS(16, 32), {{1, 0}}},
        {DIMS(131, 141), {{1, 0}}},
        {DIMS(1, 7, 1), {{2, 1, 0}}},
        {DIMS(3, 4, 5), {{2, 1, 0}}},
        {DIMS(3, 19, 5, 7), {{0, 2, 3, 1}}},
        {DIMS(11, 7, 7, 35), {{0, 3, 1, 2}}},
        {DIMS(2, 5, 3, 17), {{0, 2, 1, 3}}},
        {DIMS(2, 3, 1, 2, 3, 2, 2, 3), {{7, 0, 5, 6, 2, 4, 1, 3}}},
    };
    for (size_t i = 0; i < TT_COUNT(permutations); i++) {
        const tt_shape *shape = &permutations[i].shape;
        const tt_axes *axes = &permutations[i].axes;
        OP_CASE(&tt_op_permute, permute_reference, axes,
                .inputs = {{OP_UNIFORM, *shape, .low = -1, .high = 1}},
                .output_shape = tt_shape_permute(shape, axes));
    }
    /* As floats, these would be NaNs and denormals. */
    OP_CASE(&tt_op_permute, permute_reference, &(tt_axes){{1, 0}},
            .inputs = {{OP_UNIFORM, DIMS(19, 21), TT_INT32, .low = -8e6, .high = 8e6}});
}
