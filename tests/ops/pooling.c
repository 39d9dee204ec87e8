#include "ops/pooling.h"
#include "ops/harness.h"

typedef struct {
    double largest, index, sum;
    int64_t inside, padded; /* how many taps are in the image, and in it or its padding */
} window_summary;

static window_summary summarize_window(const op_reference_call *call, int64_t at) {
    const tt_pooling *p = call->attributes;
    const int64_t *in = op_input_shape(call, 0)->dims, *out = op_output_shape(call, 0)->dims;
    int64_t channel = at % out[3], column = at / out[3] % out[2];
    int64_t row = at / out[3] / out[2] % out[1], image = at / out[3] / out[2] / out[1];
    window_summary window = {.largest = -INFINITY, .index = -1};
    for (int64_t i = 0; i < p->kernel[0]; i++) {
        for (int64_t j = 0; j < p->kernel[1]; j++) {
            int64_t h = row * p->stride[0] - p->padding[0] + i * p->dilation[0];
            int64_t w = column * p->stride[1] - p->padding[1] + j * p->dilation[1];
            window.padded += h < in[1] + p->padding[0] && w < in[2] + p->padding[1];
            if (h < 0 || h >= in[1] || w < 0 || w >= in[2])
                continue;
            double x = call->inputs[0][((image * in[1] + h) * in[2] + w) * in[3] + channel];
            if (!window.inside || x > window.largest || isnan(x)) {
                window.largest = x;
                window.index = (double)(h * in[2] + w);
            }
            window.sum += x;
            window.inside++;
        }
    }
    return window;
}

static void max_pool_reference(const op_reference_call *call) {
    for (size_t at = 0, count = op_elements(call); at < count; at++) {
        window_summary window = summarize_window(call, (int64_t)at);
        call->outputs[0][at] = window.largest;
        call->outputs[1][at] = window.index;
    }
}

static void average_pool_reference(const op_reference_call *call) {
    const tt_pooling *p = call->attributes;
    for (size_t at = 0, count = op_elements(call); at < count; at++) {
        window_summary window = summarize_window(call, (int64_t)at);
        int64_t taps = p->count_include_pad ? window.padded : window.inside;
        call->outputs[0][at] =
            window.sum / (double)(p->divisor_override ? p->divisor_override : taps);
    }
}

/* The output shapes are PyTorch's. */
static const struct {
    tt_shape input, output;
    int64_t kernel[2], stride[2], padding[2], dilation[2];
    bool ceil_mode;
} geometries[] = {
    {DIMS(1, 1, 1, 1), DIMS(1, 1, 1, 1), {1, 1}, {1, 1}, {0, 0}, {1, 1}, false},
    {DIMS(2, 4, 6, 16), DIMS(2, 2, 3, 16), {2, 2}, {2, 2}, {0, 0}, {1, 1}, false},
    {DIMS(3, 13, 15, 35), DIMS(3, 6, 7, 35), {2, 2}, {2, 2}, {0, 0}, {1, 1}, false},
    {DIMS(2, 5, 7, 3), DIMS(2, 3, 4, 3), {2, 2}, {2, 2}, {0, 0}, {1, 1}, true},
    {DIMS(2, 7, 6, 19), DIMS(2, 4, 3, 19), {3, 3}, {2, 2}, {1, 1}, {1, 1}, false},
    {DIMS(2, 7, 6, 5), DIMS(2, 4, 4, 5), {3, 3}, {2, 2}, {1, 1}, {1, 1}, true},
    {DIMS(1, 5, 5, 9), DIMS(1, 3, 6, 9), {2, 4}, {2, 1}, {1, 2}, {1, 1}, true},
    {DIMS(1, 9, 8, 7), DIMS(1, 2, 3, 7), {2, 1}, {4, 3}, {0, 0}, {1, 1}, false},
    {DIMS(1, 2, 2, 2), DIMS(1, 1, 1, 2), {3, 3}, {2, 2}, {0, 0}, {1, 1}, true},
    {DIMS(2, 7, 7, 17), DIMS(2, 1, 1, 17), {7, 7}, {7, 7}, {0, 0}, {1, 1}, false},
    {DIMS(2, 9, 8, 5), DIMS(2, 7, 4, 5), {3, 2}, {1, 2}, {1, 1}, {2, 3}, true},
    {DIMS(1, 2, 3, 3), DIMS(1, 1, 3, 3), {2, 1}, {1, 1}, {1, 0}, {3, 1}, false}, /* all padding */
};

/* Over [batch, length, channels] or [batch, height, width, channels]. */
static void adaptive_reference(const op_reference_call *call) {
    const int64_t *out = ((const tt_pooling *)call->attributes)->output;
    const tt_shape *x = op_input_shape(call, 0);
    int64_t height = x->rank == 4 ? x->dims[1] : 1, width = x->dims[x->rank - 2];
    int64_t channels = x->dims[x->rank - 1];
    for (int64_t at = 0; at < (int64_t)op_elements(call); at++) {
        int64_t column = at / channels % out[1], row = at / channels / out[1] % out[0];
        int64_t first = at / channels / out[1] / out[0] * height * width;
        window_summary window = {.largest = -INFINITY};
        for (int64_t h = row * height / out[0]; h * out[0] < (row + 1) * height; h++) {
            for (int64_t w = column * width / out[1]; w * out[1] < (column + 1) * width; w++) {
                double value = call->inputs[0][(first + h * width + w) * channels + at % channels];
                window.index = value > window.largest ? (double)(h * width + w) : window.index;
                window.largest = fmax(value, window.largest);
                window.sum += value;
                window.inside++;
            }
        }
        bool largest = call->node->op == &tt_op_max_pool;
        call->outputs[0][at] = largest ? window.largest : window.sum / (double)window.inside;
        if (largest)
            call->outputs[1][at] = window.index;
    }
}

OP_FAMILY(adaptive_pooling) {
    const tt_shape inputs[] = {DIMS(2, 7, 5, 19), DIMS(2, 7, 3, 5), DIMS(3, 11, 9)};
    const int64_t outputs[][2] = {{1, 1}, {3, 8}, {1, 4}};
    for (size_t i = 0; i < TT_COUNT(inputs); i++) {
        tt_pooling pooling = TT_POOLING_IDENTITY;
        pooling.output[0] = outputs[i][0];
        pooling.output[1] = outputs[i][1];
        const op_input x = {OP_DISTINCT, inputs[i], .low = -1, .high = 2};
        OP_CASE(&tt_op_max_pool, adaptive_reference, &pooling, .inputs = {x});
        OP_CASE(&tt_op_average_pool, adaptive_reference, &pooling, .inputs = {x});
    }
}

static void add_known_answers(op_suite *suite) {
    const tt_pooling overhanging = {{1, 2}, {1, 2}, {0, 1}, {1, 1}, .ceil_mode = true};
    OP_CASE(&tt_op_max_pool, max_pool_reference, &overhanging,
            .inputs = {GIVEN(VALUES(-1, -2, -3, -4, -5), 1, 1, 5, 1)},
            .output = VALUES(-1, -2, -4));

    const tt_pooling square = {.kernel = {2, 2}, {2, 2}, {0, 0}, {1, 1}};
    OP_CASE(&tt_op_max_pool, max_pool_reference, &square,
            .inputs = {GIVEN(VALUES(0, 3, 3, 3), 1, 2, 2, 1)}, .output = VALUES(3),
            .gradient = VALUES(0, 1, 0, 0));
    OP_CASE(&tt_op_max_pool, max_pool_reference, &square,
            .inputs = {GIVEN(VALUES(NAN, 1, NAN, 2), 1, 2, 2, 1)}, .output = VALUES(NAN),
            .gradient = VALUES(0, 0, 1, 0));
    OP_CASE(&tt_op_max_pool, max_pool_reference, &square,
            .inputs = {GIVEN(VALUES(-INFINITY), 1, 2, 2, 1)}, .output = VALUES(-INFINITY),
            .gradient = VALUES(1, 0, 0, 0));
}

OP_FAMILY(pooling) {
    for (size_t i = 0; i < TT_COUNT(geometries); i++) {
        tt_pooling pooling = {.ceil_mode = geometries[i].ceil_mode};
        for (int axis = 0; axis < 2; axis++) {
            pooling.kernel[axis] = geometries[i].kernel[axis];
            pooling.stride[axis] = geometries[i].stride[axis];
            pooling.padding[axis] = geometries[i].padding[axis];
            pooling.dilation[axis] = geometries[i].dilation[axis];
        }
        const op_input x = {OP_DISTINCT, geometries[i].input, .low = -1, .high = 2};
        OP_CASE(&tt_op_max_pool, max_pool_reference, &pooling, .inputs = {x},
                .output_shape = geometries[i].output);
        if (pooling.dilation[0] > 1)
            continue;
        OP_CASE(&tt_op_average_pool, average_pool_reference, &pooling, .inputs = {x});
        if (!pooling.padding[0] && !pooling.ceil_mode)
            continue;
        pooling.count_include_pad = true;
        OP_CASE(&tt_op_average_pool, average_pool_reference, &pooling, .inputs = {x});
        pooling.divisor_override = 5;
        OP_CASE(&tt_op_average_pool, average_pool_reference, &pooling, .inputs = {x});
    }
    add_known_answers(suite);
}
