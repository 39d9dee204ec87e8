#include "ops/dropout.h"
#include "base/random.h"
#include "ops/harness.h"

/* Pins the mask down: a run that is resumed by a later version must get the same one. */
static bool is_dropped(uint64_t step_key, const tt_dropout *dropout, uint64_t position) {
    uint64_t key = tt_random_bits(tt_random_bits(step_key, dropout->key), position >> 16);
    uint32_t bits = (uint32_t)(position & 0xffff) * 0x9e3779b9U + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (float)(bits >> 8) < (float)dropout->probability * 0x1p24F;
}

static void dropout_reference(const op_reference_call *call) {
    const tt_dropout *dropout = call->attributes;
    size_t count = op_elements(call), row = count / (size_t)op_input_shape(call, 0)->dims[0];
    for (size_t i = 0; i < count; i++)
        if (!is_dropped(call->step->random_key, dropout, (uint64_t)call->step->first_row * row + i))
            call->outputs[0][i] = call->inputs[0][i] / (1 - dropout->probability);
}

static void channel_dropout_reference(const op_reference_call *call) {
    const tt_dropout *dropout = call->attributes;
    const tt_shape *shape = op_input_shape(call, 0);
    size_t channels = tt_shape_last(shape), row = tt_shape_span(shape, 1, shape->rank);
    for (size_t i = 0; i < op_elements(call); i++) {
        uint64_t position = ((uint64_t)call->step->first_row + i / row) * channels + i % channels;
        if (!is_dropped(call->step->random_key, dropout, position))
            call->outputs[0][i] = call->inputs[0][i] / (1 - dropout->probability);
    }
}

OP_FAMILY(dropout) {
    OP_CASE(&tt_op_channel_dropout, channel_dropout_reference, &(tt_dropout){0.4, 6},
            .inputs = {FLOATS(3, 17, 19, 21)});
    OP_CASE(&tt_op_channel_dropout, channel_dropout_reference, &(tt_dropout){0.5, 7},
            .inputs = {FLOATS(9, 5, 1)});
    OP_CASE(&tt_op_dropout, dropout_reference, &(tt_dropout){0.5, 1}, .inputs = {FLOATS(21)});
    OP_CASE(&tt_op_dropout, dropout_reference, &(tt_dropout){0.9, 2}, .inputs = {FLOATS(3, 5, 7)});
    /* It starts at row 3, and so crosses from one key's positions into the next's. */
    OP_CASE(&tt_op_dropout, dropout_reference, &(tt_dropout){0.1, 3}, .inputs = {FLOATS(1, 17001)});
    OP_CASE(&tt_op_dropout, dropout_reference, &(tt_dropout){0, 4},
            .inputs = {GIVEN(VALUES(1, -2), 2)}, .output = VALUES(1, -2));
    OP_CASE(&tt_op_dropout, dropout_reference, &(tt_dropout){1, 5},
            .inputs = {GIVEN(VALUES(1, -2), 2)}, .output = VALUES(0, 0));
}

enum { MASK_SAMPLES = 1 << 16 };

static void expect_share(size_t count, double probability, const char *what) {
    double deviation = sqrt(MASK_SAMPLES * probability * (1 - probability));
    cr_expect(fabs((double)count - MASK_SAMPLES * probability) < 4 * deviation, "%s: %zu of %d",
              what, count, MASK_SAMPLES);
}

Test(ops, dropout_masks_are_independent) {
    const tt_dropout layer = {0.3, 7}, other_layer = {0.3, 8};
    const uint64_t lags[] = {1, 2, 16, 128, 784, 4096, 65536};
    size_t dropped = 0, next_step = 0, next_layer = 0, lagged[TT_COUNT(lags)] = {0};
    for (uint64_t i = 0; i < MASK_SAMPLES; i++) {
        if (!is_dropped(0, &layer, i))
            continue;
        dropped++;
        next_step += is_dropped(1, &layer, i);
        next_layer += is_dropped(0, &other_layer, i);
        for (size_t k = 0; k < TT_COUNT(lags); k++)
            lagged[k] += is_dropped(0, &layer, i + lags[k]);
    }
    expect_share(dropped, 0.3, "dropped");
    expect_share(next_step, 0.09, "in two steps");
    expect_share(next_layer, 0.09, "in two layers");
    for (size_t k = 0; k < TT_COUNT(lags); k++)
        expect_share(lagged[k], 0.09, "at two positions");
}
