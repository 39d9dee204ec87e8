/* Layers that reduce each window of an image to one number per channel. */
#include "ops/pooling.h"
#include "model/layers/layers.h"

#include <inttypes.h>

typedef struct {
    tt_ints kernel_size, stride, padding, dilation;
    bool ceil_mode, count_include_pad;
    int64_t divisor_override;
} pooling_options;

/* clang-format off */
#define POOLING_WINDOW_OPTIONS                                                                   \
    {TT_INTS(pooling_options, kernel_size), .range = TT_POSITIVE, .length = 2,                   \
     .help = "The window's height and width."},                                                  \
    {TT_INTS(pooling_options, stride), .fallback = "null", .range = TT_POSITIVE, .length = 2,    \
     .help = "The distance between windows; by default their size."},                            \
    {TT_INTS(pooling_options, padding), .fallback = "0", .range = TT_NOT_NEGATIVE, .length = 2,  \
     .help = "How far a window may start outside the image; at most half of kernel_size."},      \
    {TT_FLAG(pooling_options, ceil_mode), .fallback = "false",                                   \
     .help = "Keeps a last window that runs past the edge."}
/* clang-format on */

static const tt_option max_pool2d_table[] = {
    POOLING_WINDOW_OPTIONS,
    {TT_INTS(pooling_options, dilation), .fallback = "1", .range = TT_POSITIVE, .length = 2,
     .help = "The distance between the elements of a window."},
    {0},
};

static const tt_option avg_pool2d_table[] = {
    POOLING_WINDOW_OPTIONS,
    {TT_FLAG(pooling_options, count_include_pad), .fallback = "true",
     .help = "Counts the padding in the average, as zeros."},
    {TT_INT(pooling_options, divisor_override), .fallback = "null", .range = TT_POSITIVE,
     .help = "Divides each sum by this, not by the window's size."},
    {0},
};

static tt_tensor build_pooling(tt_builder *builder, const tt_op *op, const pooling_options *options,
                               tt_tensor input) {
    if (!tt_expect_rank(builder, input, 4, "[batch, channels, height, width]"))
        return input;
    tt_pooling pooling = {.ceil_mode = options->ceil_mode};
    for (int axis = 0; axis < 2; axis++) {
        int64_t kernel = options->kernel_size.items[axis], padding = options->padding.items[axis];
        if (padding > kernel / 2)
            return tt_refuse(builder, "padding",
                             "expected at most %" PRId64 ", half of kernel_size, found %" PRId64,
                             kernel / 2, padding);
        pooling.kernel[axis] = kernel;
        pooling.padding[axis] = padding;
        pooling.stride[axis] = options->stride.count ? options->stride.items[axis] : kernel;
        pooling.dilation[axis] = op == &tt_op_max_pool ? options->dilation.items[axis] : 1;
    }
    if (op == &tt_op_average_pool) {
        pooling.count_include_pad = options->count_include_pad;
        if (options->divisor_override != TT_UNSET)
            pooling.divisor_override = options->divisor_override;
    }
    tt_value *x = tt_in_layout(builder, input, TT_CHANNELS_LAST);
    return (tt_tensor){TT_APPLY(builder->graph, op, &pooling, x), TT_CHANNELS_LAST};
}

static tt_tensor max_pool2d_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                                  int input_count) {
    (void)input_count;
    return build_pooling(builder, &tt_op_max_pool, options, inputs[0]);
}

const tt_layer tt_layer_max_pool2d = {
    .type = "max_pool2d",
    .summary = "The largest element of each window of [batch, channels, height, width].",
    .options = max_pool2d_table,
    .options_size = sizeof(pooling_options),
    .min_inputs = 1,
    .max_inputs = 1,
    .build = max_pool2d_build,
};

static tt_tensor avg_pool2d_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                                  int input_count) {
    (void)input_count;
    return build_pooling(builder, &tt_op_average_pool, options, inputs[0]);
}

const tt_layer tt_layer_avg_pool2d = {
    .type = "avg_pool2d",
    .summary = "The average of each window of [batch, channels, height, width].",
    .options = avg_pool2d_table,
    .options_size = sizeof(pooling_options),
    .min_inputs = 1,
    .max_inputs = 1,
    .build = avg_pool2d_build,
};
