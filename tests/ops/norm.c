#include "ops/norm.h"
#include "ops/harness.h"

#include <string.h>

static double scale_and_shift(const op_reference_call *call, double unit, size_t at) {
    const double *weight = call->inputs[1], *bias = call->inputs[2];
    return unit * (weight ? weight[at] : 1) + (bias ? bias[at] : 0);
}

static size_t set_of(const op_reference_call *call, size_t element) {
    size_t groups = (size_t)((const tt_channel_norm *)call->attributes)->groups;
    const tt_shape *shape = op_input_shape(call, 0);
    size_t channels = tt_shape_last(shape), channel = element % channels;
    if (!groups)
        return channel;
    return element / tt_shape_span(shape, 1, shape->rank) * groups + channel * groups / channels;
}

static void channel_norm_reference(const op_reference_call *call) {
    const tt_channel_norm *norm = call->attributes;
    const double *x = call->inputs[0];
    double *mean = call->outputs[1], *variance = call->outputs[2];
    size_t n = op_elements(call), sets = tt_shape_elements(op_output_shape(call, 1));
    double share = (double)sets / (double)n;
    if (norm->stored) {
        memcpy(mean, call->inputs[3], sets * sizeof *mean);
        memcpy(variance, call->inputs[4], sets * sizeof *variance);
    } else {
        for (size_t i = 0; i < n; i++)
            mean[set_of(call, i)] += share * x[i];
        for (size_t i = 0; i < n; i++)
            variance[set_of(call, i)] += share * pow(x[i] - mean[set_of(call, i)], 2);
    }
    for (size_t i = 0; i < n; i++) {
        size_t set = set_of(call, i);
        call->outputs[0][i] =
            scale_and_shift(call, (x[i] - mean[set]) / sqrt(variance[set] + norm->eps),
                            i % tt_shape_last(op_input_shape(call, 0)));
    }
}

static void running_reference(const op_reference_call *call) {
    const tt_running_statistics *running = call->attributes;
    double *const *in = call->inputs, count = (double)running->count;
    *in[2] += 1;
    double share = isnan(running->momentum) ? 1 / *in[2] : running->momentum;
    for (size_t c = 0; c < tt_shape_elements(op_input_shape(call, 0)); c++) {
        in[0][c] += share * (in[3][c] - in[0][c]);
        in[1][c] += share * (in[4][c] * count / (count - 1) - in[1][c]);
    }
}

#define CHANNEL_CASE(norm, ...) \
    OP_CASE(&tt_op_channel_norm, channel_norm_reference, &(norm), .inputs = {__VA_ARGS__})
#define STORED(n) \
    { .fill = OP_UNIFORM, .shape = DIMS(n), .low = 0.25, .high = 2, .constant = true }

OP_FAMILY(channel_norm) {
    const tt_channel_norm batch = {.eps = 0.1}, stored = {.eps = 0.1, .stored = true};
    const tt_channel_norm one_group = {.eps = 0.1, .groups = 1},
                          three_groups = {.eps = 0.1, .groups = 3};
    CHANNEL_CASE(batch, FLOATS(2, 1), FLOATS(1), FLOATS(1), ABSENT, ABSENT);
    CHANNEL_CASE(batch, FLOATS(3, 5, 37), FLOATS(37), FLOATS(37), ABSENT, ABSENT);
    CHANNEL_CASE(batch, BETWEEN(4, 6, 9, 16), ABSENT, ABSENT, ABSENT, ABSENT);
    CHANNEL_CASE(batch, FLOATS(1031, 19), FLOATS(19), ABSENT, ABSENT, ABSENT);
    CHANNEL_CASE(stored, FLOATS(3, 5, 21), FLOATS(21), FLOATS(21), STORED(21), STORED(21));
    CHANNEL_CASE(stored, FLOATS(1, 4), ABSENT, ABSENT, STORED(4), STORED(4));
    CHANNEL_CASE(one_group, FLOATS(5, 7), FLOATS(7), FLOATS(7), ABSENT, ABSENT);
    CHANNEL_CASE(three_groups, FLOATS(2, 3, 5, 21), FLOATS(21), FLOATS(21), ABSENT, ABSENT);
    CHANNEL_CASE(three_groups, FLOATS(5, 601, 6), FLOATS(6), ABSENT, ABSENT, ABSENT);

    const tt_running_statistics forms[] = {{0.3, 5}, {NAN, 2}};
    for (size_t i = 0; i < TT_COUNT(forms); i++)
        OP_CASE(&tt_op_running_statistics, running_reference, &forms[i],
                .inputs = {FLOATS(5),
                           POSITIVE(5),
                           {.fill = OP_UNIFORM, .dtype = TT_INT64, .low = 2, .high = 9},
                           FLOATS(5),
                           POSITIVE(5)});
}

static void layer_norm_reference(const op_reference_call *call) {
    const tt_last_axes_norm *norm = call->attributes;
    const tt_shape *shape = op_input_shape(call, 0);
    size_t n = tt_shape_span(shape, shape->rank - norm->axes, shape->rank);
    for (size_t row = 0; row < op_elements(call) / n; row++) {
        const double *x = call->inputs[0] + row * n;
        double mean = 0, variance = 0;
        for (size_t i = 0; i < n && norm->centred; i++)
            mean += x[i] / (double)n;
        for (size_t i = 0; i < n; i++)
            variance += pow(x[i] - mean, 2) / (double)n;
        double scale = 1 / sqrt(variance + norm->eps);
        for (size_t i = 0; i < n; i++)
            call->outputs[0][row * n + i] = scale_and_shift(call, (x[i] - mean) * scale, i);
        call->outputs[1][2 * row] = mean;
        call->outputs[1][2 * row + 1] = scale;
    }
}

#define LAYER_CASE(norm, ...) \
    OP_CASE(&tt_op_layer_norm, layer_norm_reference, &(norm), .inputs = {__VA_ARGS__})

OP_FAMILY(layer_norm) {
    const tt_last_axes_norm last = {0.1F, 1, true}, two = {0.1F, 2, true}, rms = {0.1F, 1, false};
    LAYER_CASE(last, FLOATS(3, 1), FLOATS(1), FLOATS(1));
    LAYER_CASE(last, FLOATS(2, 3, 37), FLOATS(37), FLOATS(37));
    LAYER_CASE(last, BETWEEN(4, 6, 5, 32), ABSENT, ABSENT);
    LAYER_CASE(last, FLOATS(531, 19), FLOATS(19), FLOATS(19));
    LAYER_CASE(last, FLOATS(2, 4201), FLOATS(4201), ABSENT);
    LAYER_CASE(two, FLOATS(3, 5, 7), FLOATS(5, 7), FLOATS(5, 7));
    LAYER_CASE(rms, BETWEEN(-1, 3, 4, 21), FLOATS(21), ABSENT);
}
