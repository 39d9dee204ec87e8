#include "ops/conv.h"
#include "ops/harness.h"

/* One output element. A tap in the padding wraps around to beyond the input. */
static double window_sum(const op_reference_call *call, size_t image, size_t y, size_t x,
                         size_t out) {
    const tt_conv *conv = call->attributes;
    size_t channels = conv->in_channels / conv->groups;
    size_t group = out / (conv->out_channels / conv->groups);
    double sum = call->inputs[2] ? call->inputs[2][out] : 0;
    for (size_t tap = 0; tap < conv->y.kernel * conv->x.kernel; tap++) {
        size_t row = y * conv->y.stride + tap / conv->x.kernel * conv->y.dilation - conv->y.padding;
        size_t at = x * conv->x.stride + tap % conv->x.kernel * conv->x.dilation - conv->x.padding;
        if (row >= conv->y.input || at >= conv->x.input)
            continue;
        size_t pixel = (image * conv->y.input + row) * conv->x.input + at;
        for (size_t c = 0; c < channels; c++)
            sum += call->inputs[0][pixel * conv->in_channels + group * channels + c] *
                   call->inputs[1][(tap * channels + c) * conv->out_channels + out];
    }
    return sum;
}

static void conv_reference(const op_reference_call *call) {
    const tt_conv *conv = call->attributes;
    double *next = call->outputs[0];
    for (size_t image = 0; image < conv->images; image++)
        for (size_t y = 0; y < conv->y.output; y++)
            for (size_t x = 0; x < conv->x.output; x++)
                for (size_t out = 0; out < conv->out_channels; out++)
                    *next++ = window_sum(call, image, y, x, out);
}

static tt_conv_axis axis(size_t input, size_t kernel, size_t stride, size_t padding,
                         size_t dilation) {
    size_t output = (input + 2 * padding - (kernel - 1) * dilation - 1) / stride + 1;
    return (tt_conv_axis){input, output, kernel, stride, dilation, padding};
}

static void conv_case(op_suite *suite, int line, bool biased, tt_conv conv) {
    int64_t in = (int64_t)conv.in_channels, out = (int64_t)conv.out_channels;
    op_case test = {
        &tt_op_conv,
        conv_reference,
        &conv,
        {FLOATS((int64_t)conv.images, (int64_t)conv.y.input, (int64_t)conv.x.input, in),
         FLOATS((int64_t)conv.y.kernel, (int64_t)conv.x.kernel, in / (int64_t)conv.groups, out),
         FLOATS(out)},
        .file = __FILE__,
        .line = line};
    if (!biased)
        test.inputs[2] = (op_input)ABSENT;
    op_suite_add(suite, &test);
}

/* Images, in and out channels, groups, and the two axes. */
#define CONV_CASE(biased, ...) conv_case(suite, __LINE__, biased, (tt_conv){__VA_ARGS__})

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
    CONV_CASE(false, 2, 9, 9, 9, axis(6, 3, 1, 1, 1), axis(5, 3, 1, 1, 1)); /* depthwise */
    CONV_CASE(true, 2, 3, 5, 1, axis(1, 1, 1, 0, 1), axis(450, 5, 1, 2, 1));
    CONV_CASE(true, 1, 75, 150, 1, axis(2, 3, 1, 1, 1), axis(3, 3, 1, 1, 1)); /* weight blocks */
    /* "same" with an even kernel pads one more at the end. */
    CONV_CASE(true, 2, 3, 4, 1, {5, 5, 2, 1, 1, 0}, {6, 6, 4, 1, 1, 1});
}
