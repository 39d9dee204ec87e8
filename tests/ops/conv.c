#include "ops/conv.h"
#include "ops/harness.h"

/* Adds one window's products for one channel of y, to y or, if transposed, to x. A tap in the
 * padding wraps around to beyond the input. */
static void add_window(const op_reference_call *call, size_t window, size_t out) {
    const tt_conv *conv = call->attributes;
    size_t channels = conv->in_channels / conv->groups;
    size_t group = out / (conv->out_channels / conv->groups);
    size_t x = window % conv->x.output, y = window / conv->x.output % conv->y.output;
    size_t image = window / conv->x.output / conv->y.output;
    size_t in_y = window * conv->out_channels + out;
    bool transposed = call->node->op == &tt_op_conv_transpose;
    for (size_t tap = 0; tap < conv->y.kernel * conv->x.kernel; tap++) {
        size_t row = y * conv->y.stride + tap / conv->x.kernel * conv->y.dilation - conv->y.padding;
        size_t at = x * conv->x.stride + tap % conv->x.kernel * conv->x.dilation - conv->x.padding;
        if (row >= conv->y.input || at >= conv->x.input)
            continue;
        size_t pixel = (image * conv->y.input + row) * conv->x.input + at;
        for (size_t c = 0; c < channels; c++) {
            size_t in_x = pixel * conv->in_channels + group * channels + c;
            call->outputs[0][transposed ? in_x : in_y] +=
                call->inputs[0][transposed ? in_y : in_x] *
                call->inputs[1][(tap * channels + c) * conv->out_channels + out];
        }
    }
}

static void conv_reference(const op_reference_call *call) {
    const tt_conv *conv = call->attributes;
    size_t channels = tt_shape_last(op_output_shape(call, 0));
    for (size_t i = 0, count = op_elements(call); call->inputs[2] && i < count; i++)
        call->outputs[0][i] = call->inputs[2][i % channels];
    for (size_t window = 0; window < conv->images * conv->y.output * conv->x.output; window++)
        for (size_t out = 0; out < conv->out_channels; out++)
            add_window(call, window, out);
}

static tt_conv_axis axis(size_t input, size_t kernel, size_t stride, size_t padding,
                         size_t dilation) {
    size_t output = (input + 2 * padding - (kernel - 1) * dilation - 1) / stride + 1;
    return (tt_conv_axis){input, output, kernel, stride, dilation, padding};
}

static void conv_case(op_suite *suite, int line, const tt_op *op, bool biased, tt_conv conv) {
    int64_t in = (int64_t)conv.in_channels, out = (int64_t)conv.out_channels;
    op_case test = {
        op,
        conv_reference,
        &conv,
        {FLOATS((int64_t)conv.images, (int64_t)conv.y.input, (int64_t)conv.x.input, in),
         FLOATS((int64_t)conv.y.kernel, (int64_t)conv.x.kernel, in / (int64_t)conv.groups, out),
         FLOATS(out)},
        .file = __FILE__,
        .line = line};
    if (op == &tt_op_conv_transpose) {
        test.inputs[0].shape =
            TT_SHAPE((int64_t)conv.images, (int64_t)conv.y.output, (int64_t)conv.x.output, out);
        test.inputs[2].shape = TT_SHAPE(in);
    }
    if (conv.y.input == 1 && conv.x.input > 1) { /* a sequence */
        test.inputs[0].shape = tt_shape_remove(&test.inputs[0].shape, 1);
        test.inputs[1].shape = tt_shape_remove(&test.inputs[1].shape, 0);
    }
    if (!biased)
        test.inputs[2] = (op_input)ABSENT;
    op_suite_add(suite, &test);
}

/* Images, in and out channels, groups, and the two axes. */
#define CONV_CASE(biased, ...) \
    conv_case(suite, __LINE__, &tt_op_conv, biased, (tt_conv){__VA_ARGS__})
#define TRANSPOSED_CASE(biased, ...) \
    conv_case(suite, __LINE__, &tt_op_conv_transpose, biased, (tt_conv){__VA_ARGS__})

OP_FAMILY(conv) {
    CONV_CASE(true, 1, 1, 1, 1, axis(1, 1, 1, 0, 1), axis(1, 1, 1, 0, 1));
    CONV_CASE(true, 3, 1, 32, 1, axis(23, 3, 1, 1, 1), axis(19, 3, 1, 1, 1)); /* in bands */
    CONV_CASE(false, 21, 5, 20, 1, axis(5, 3, 1, 1, 1), axis(6, 3, 1, 1, 1)); /* many a chunk */
    CONV_CASE(true, 2, 3, 7, 1, axis(9, 3, 1, 0, 1), axis(8, 2, 1, 0, 1));    /* read in place */
    CONV_CASE(true, 2, 4, 5, 1, axis(10, 3, 2, 1, 1), axis(11, 4, 3, 2, 1));
    CONV_CASE(true, 2, 17, 9, 1, axis(8, 1, 2, 0, 1), axis(7, 1, 2, 0, 1)); /* pixels unread */
    CONV_CASE(true, 2, 3, 4, 1, axis(12, 3, 2, 2, 2), axis(13, 4, 2, 1, 3));
    CONV_CASE(true, 1, 2, 3, 1, axis(3, 2, 1, 4, 1), axis(2, 1, 5, 3, 1)); /* windows of padding */
    CONV_CASE(true, 2, 6, 15, 3, axis(6, 3, 2, 1, 1), axis(7, 2, 1, 1, 2));
    CONV_CASE(true, 2, 3, 5, 1, axis(1, 1, 1, 0, 1), axis(450, 5, 1, 2, 1));
    CONV_CASE(true, 1, 75, 150, 1, axis(2, 3, 1, 1, 1), axis(3, 3, 1, 1, 1)); /* weight blocks */
    /* "same" with an even kernel pads one more at the end. */
    CONV_CASE(true, 2, 3, 4, 1, {5, 5, 2, 1, 1, 0}, {6, 6, 4, 1, 1, 1});
}

OP_FAMILY(winograd) {
    CONV_CASE(true, 11, 12, 17, 1, axis(11, 3, 1, 1, 1), axis(14, 3, 1, 1, 1)); /* in parts */
    CONV_CASE(false, 24, 67, 12, 1, axis(3, 3, 1, 1, 1), axis(5, 3, 1, 0, 1));  /* in blocks */
    CONV_CASE(true, 4, 13, 70, 1, axis(3, 3, 1, 3, 1), axis(7, 3, 1, 2, 1));
    CONV_CASE(true, 2, 12, 12, 1, axis(2, 3, 1, 7, 1), axis(1, 3, 1, 8, 1)); /* tiles of padding */
    TRANSPOSED_CASE(true, 6, 16, 12, 1, axis(8, 3, 1, 1, 1), axis(9, 3, 1, 0, 1));
}

OP_FAMILY(depthwise) {
    CONV_CASE(false, 2, 9, 9, 9, axis(6, 3, 1, 1, 1), axis(5, 3, 1, 1, 1));
    CONV_CASE(true, 3, 83, 83, 83, axis(11, 3, 1, 1, 1), axis(7, 3, 1, 1, 1)); /* in parts */
    CONV_CASE(true, 2, 5, 5, 5, axis(1, 3, 1, 1, 1), axis(1, 3, 1, 1, 1));
    CONV_CASE(true, 3, 83, 83, 83, axis(11, 3, 1, 1, 1), axis(7, 3, 1, 2, 1)); /* many a chunk */
    CONV_CASE(true, 2, 16, 16, 16, axis(9, 5, 2, 2, 1), axis(8, 7, 3, 3, 1));  /* slices of taps */
    CONV_CASE(true, 1, 2, 2, 2, axis(9, 2, 1, 0, 3), axis(8, 2, 2, 0, 2));     /* read in place */
    CONV_CASE(true, 2, 19, 19, 19, axis(5, 1, 2, 0, 1), axis(4, 1, 3, 0, 1));  /* pixels unread */
    CONV_CASE(true, 2, 33, 33, 33, axis(1, 1, 1, 0, 1), axis(37, 4, 1, 3, 2));
    CONV_CASE(true, 2, 3, 6, 3, axis(4, 3, 1, 1, 1), axis(5, 3, 1, 1, 1)); /* two kernels each */
}

OP_FAMILY(conv_transpose) {
    TRANSPOSED_CASE(true, 2, 5, 19, 1, axis(8, 4, 2, 1, 1), axis(10, 3, 2, 1, 1));
    TRANSPOSED_CASE(true, 2, 6, 4, 2, axis(8, 2, 3, 0, 1), axis(9, 3, 2, 1, 2)); /* only bias */
    TRANSPOSED_CASE(true, 2, 17, 17, 17, axis(8, 4, 2, 1, 1), axis(6, 1, 2, 0, 1));
    TRANSPOSED_CASE(false, 3, 4, 3, 1, axis(1, 1, 1, 0, 1), axis(21, 5, 3, 2, 1));
    /* With dilation, output_padding may exceed the stride. */
    TRANSPOSED_CASE(true, 1, 2, 3, 1, {8, 3, 2, 1, 3, 0}, {6, 4, 2, 1, 3, 1});
}
