/* Layers that apply one function to each element. They keep their input's layout. */
#include "model/layers/layers.h"
#include "ops/elementwise.h"

#include <math.h>

static tt_tensor relu_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                            int input_count) {
    (void)options, (void)input_count;
    tt_bounds bounds = {0, INFINITY};
    return (tt_tensor){TT_APPLY(builder->graph, &tt_op_clamp, &bounds, inputs[0].value),
                       inputs[0].layout};
}

const tt_layer tt_layer_relu = {
    .type = "relu",
    .summary = "max(x, 0).",
    .options = tt_inplace_option,
    .options_size = sizeof(bool),
    .min_inputs = 1,
    .max_inputs = 1,
    .build = relu_build,
};
