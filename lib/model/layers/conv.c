#include "ops/conv.h"
#include "model/layers/layers.h"

#include <math.h>

typedef struct {
    int64_t in_channels, out_channels, groups, padding_mode;
    tt_ints kernel_size, stride, padding, dilation;
    bool bias;
} conv_options;

/* The words that `padding` takes, and the counts that they give it. */
static const char *const conv_padding_words[] = {"same", "valid", NULL};
enum { CONV_PADDING_SAME = -1, CONV_PADDING_VALID = -2 };

static const char *const conv_padding_modes[] = {"zeros", NULL};

static const tt_option conv2d_table[] = {
    {TT_INT(conv_options, out_channels), .range = TT_POSITIVE, .help = "Channels of the output."},
    {TT_INTS(conv_options, kernel_size), .range = TT_POSITIVE, .length = 2,
     .help = "Height and width of the kernel."},
    {TT_INTS(conv_options, stride), .fallback = "1", .range = TT_POSITIVE, .length = 2,
     .help = "The step from one window to the next."},
    {TT_INTS(conv_options, padding), .fallback = "0", .range = TT_NOT_NEGATIVE, .length = 2,
     .choices = conv_padding_words,
     .help = "Zeros on each side. \"same\" keeps the size, at stride 1; \"valid\" is 0."},
    {TT_INTS(conv_options, dilation), .fallback = "1", .range = TT_POSITIVE, .length = 2,
     .help = "The step between the taps of the kernel."},
    {TT_INT(conv_options, groups), .fallback = "1", .range = TT_POSITIVE,
     .help = "Splits the channels into this many separate convolutions."},
    {TT_FLAG(conv_options, bias), .fallback = "true", .help = "Whether to add a learned bias."},
    {TT_CHOICE(conv_options, padding_mode), .fallback = "\"zeros\"", .choices = conv_padding_modes,
     .help = "What the padding holds."},
    {TT_INT(conv_options, in_channels), .fallback = "null", .range = TT_POSITIVE,
     .help = "Channels of the input; inferred, and checked if given."},
    {0},
};

/* Works out spatial axis `index` for an input of that `length`, or refuses. */
static bool conv_resolve_axis(tt_builder *builder, const conv_options *options, int index,
                              const char *name, int64_t length, tt_conv_axis *axis) {
    int64_t kernel = options->kernel_size.items[index], stride = options->stride.items[index];
    int64_t dilation = options->dilation.items[index], span = (kernel - 1) * dilation + 1;
    int64_t padding = 0; /* of both sides; as in PyTorch, an odd one goes at the end */
    if (options->padding.count == CONV_PADDING_SAME)
        padding = span - 1;
    else if (options->padding.count != CONV_PADDING_VALID)
        padding = 2 * options->padding.items[index];

    if (options->padding.count == CONV_PADDING_SAME && stride != 1) {
        tt_refuse(builder, "padding", "\"same\" needs a stride of 1, found %lld; give a number",
                  (long long)stride);
    } else if (length + padding > INT32_MAX) {
        tt_refuse(builder, "padding", "a padded %s of %lld is too large", name,
                  (long long)length + padding);
    } else if (length + padding < span) {
        tt_refuse(builder, "kernel_size",
                  "the kernel spans %lld, but the input's %s is only %lld with its padding",
                  (long long)span, name, (long long)length + padding);
    } else {
        *axis = (tt_conv_axis){.input = (size_t)length,
                               .output = (size_t)((length + padding - span) / stride + 1),
                               .kernel = (size_t)kernel,
                               .stride = (size_t)stride,
                               .dilation = (size_t)dilation,
                               .padding = (size_t)(padding / 2)};
        return true;
    }
    return false;
}

static tt_tensor conv2d_build(tt_builder *builder, const void *values, const tt_tensor *inputs,
                              int input_count) {
    (void)input_count;
    const conv_options *options = values;
    tt_shape shape = tt_tensor_shape(inputs[0]);
    if (!tt_expect_rank(builder, inputs[0], 4, "[batch, channels, height, width]") ||
        !tt_expect_size(builder, "in_channels", options->in_channels, shape.dims[1]))
        return inputs[0];
    int64_t in = shape.dims[1], out = options->out_channels, groups = options->groups;
    if (in % groups != 0 || out % groups != 0)
        return tt_refuse(builder, "groups",
                         "%lld must divide both the %lld input and the %lld output channels",
                         (long long)groups, (long long)in, (long long)out);
    tt_conv conv = {.images = (size_t)shape.dims[0],
                    .in_channels = (size_t)in,
                    .out_channels = (size_t)out,
                    .groups = (size_t)groups};
    if (!conv_resolve_axis(builder, options, 0, "height", shape.dims[2], &conv.y) ||
        !conv_resolve_axis(builder, options, 1, "width", shape.dims[3], &conv.x))
        return inputs[0];

    const int64_t *kernel = options->kernel_size.items, channels = in / groups;
    tt_fill fill = {TT_FILL_UNIFORM, 1 / sqrt((double)channels * (double)(kernel[0] * kernel[1]))};
    tt_state weight = {.name = "weight",
                       .shape = TT_SHAPE(out, channels, kernel[0], kernel[1]),
                       .permuted = true,
                       .order = {{2, 3, 1, 0}},
                       .fill = fill};
    tt_state bias = {.name = "bias", .shape = TT_SHAPE(out), .fill = fill};
    tt_value *x = tt_in_layout(builder, inputs[0], TT_CHANNELS_LAST);
    tt_value *w = tt_layer_state(builder, &weight);
    tt_value *b = options->bias ? tt_layer_state(builder, &bias) : NULL;
    return (tt_tensor){TT_APPLY(builder->graph, &tt_op_conv, &conv, x, w, b), TT_CHANNELS_LAST};
}

const tt_layer tt_layer_conv2d = {
    .type = "conv2d",
    .summary = "Slides learned kernels over an image: [batch, in_channels, height, width] to "
               "[batch, out_channels, new height, new width].",
    .options = conv2d_table,
    .options_size = sizeof(conv_options),
    .min_inputs = 1,
    .max_inputs = 1,
    .build = conv2d_build,
};
