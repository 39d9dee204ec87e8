/* Layers that give a tensor's elements another shape or order. */
#include "model/layers/layers.h"
#include "ops/layout.h"

typedef struct {
    int64_t start_dim, end_dim;
} flatten_options;

static const tt_option flatten_table[] = {
    {TT_INT(flatten_options, start_dim), .fallback = "1", .help = "The first axis to join."},
    {TT_INT(flatten_options, end_dim), .fallback = "-1", .help = "The last axis to join."},
    {0},
};

static tt_tensor flatten_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                               int input_count) {
    (void)input_count;
    const flatten_options *flatten = options;
    tt_shape shape = tt_tensor_shape(inputs[0]);
    int first, last;
    if (!tt_resolve_dim(builder, "start_dim", flatten->start_dim, shape.rank, &first) ||
        !tt_resolve_dim(builder, "end_dim", flatten->end_dim, shape.rank, &last) || first > last)
        return tt_refuse(builder, "start_dim", "may not come after \"end_dim\"");
    shape.dims[first] = (int64_t)tt_shape_span(&shape, first, last + 1);
    for (int axis = last; axis > first; axis--)
        shape = tt_shape_remove(&shape, axis);
    tt_value *x = tt_in_layout(builder, inputs[0], TT_ROW_MAJOR);
    return (tt_tensor){tt_reshape(builder->graph, x, &shape), TT_ROW_MAJOR};
}

const tt_layer tt_layer_flatten = {
    .type = "flatten",
    .summary = "Joins a range of axes into one: [batch, C, H, W] becomes [batch, C * H * W].",
    .options = flatten_table,
    .options_size = sizeof(flatten_options),
    .min_inputs = 1,
    .max_inputs = 1,
    .integer_inputs = 1U << 0,
    .build = flatten_build,
};
