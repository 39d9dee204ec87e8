/* Layers that combine tensors element by element. */
#include "model/layers/layers.h"
#include "ops/elementwise.h"

static tt_tensor add_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                           int input_count) {
    (void)options;
    tt_tensor sum = inputs[0];
    tt_shape shape = tt_tensor_shape(sum);
    for (int i = 1; i < input_count; i++) {
        tt_shape other = tt_tensor_shape(inputs[i]);
        if (!tt_shape_equal(&shape, &other))
            return tt_refuse(builder, "inputs", "the shapes %s and %s differ",
                             tt_shape_format(&shape).text, tt_shape_format(&other).text);
        sum.value = TT_APPLY(builder->graph, &tt_op_add, NULL, sum.value,
                             tt_in_layout(builder, inputs[i], sum.layout));
    }
    return sum;
}

const tt_layer tt_layer_add = {
    .type = "add",
    .summary = "The sum of its inputs, as in a residual connection.",
    .min_inputs = 2,
    .max_inputs = TT_ANY_INPUT_COUNT,
    .build = add_build,
};
