#include "ops/loss.h"
#include "ops/harness.h"

static void cross_entropy_reference(const op_reference_call *call) {
    const tt_cross_entropy *options = call->attributes;
    size_t classes = tt_shape_last(op_input_shape(call, 0));
    double loss = 0, weight = 0;
    for (size_t row = 0; row < tt_shape_elements(op_input_shape(call, 1)); row++) {
        const double *x = call->inputs[0] + row * classes, target = call->inputs[1][row];
        if (target == (double)options->ignore_index)
            continue;
        double largest = -INFINITY, sum = 0;
        for (size_t c = 0; c < classes; c++)
            largest = fmax(largest, x[c]);
        for (size_t c = 0; c < classes; c++)
            sum += exp(x[c] - largest);
        call->outputs[2][2 * row] = largest;
        call->outputs[2][2 * row + 1] = sum;

        double row_loss = 0, log_sum = largest + log(sum);
        for (size_t c = 0; c < classes; c++) {
            double w = options->weights ? options->weights[c] : 1, e = options->label_smoothing;
            double share = e / (double)classes + ((double)c == target ? 1 - e : 0);
            row_loss += share > 0 ? w * share * (log_sum - x[c]) : 0;
            weight += (double)c == target ? w : 0;
        }
        loss += row_loss;
    }
    if (options->reduction == TT_REDUCE_SUM)
        weight = weight > 0;
    call->outputs[0][0] = weight > 0 ? loss / weight : 0;
    call->outputs[1][0] = weight;
}

static void mse_reference(const op_reference_call *call) {
    const tt_reduction *reduction = call->attributes;
    size_t count = tt_shape_elements(op_input_shape(call, 0));
    double weight = *reduction == TT_REDUCE_MEAN ? (double)count : 1;
    long double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = call->inputs[0][i] - call->inputs[1][i];
        sum += difference * difference;
    }
    call->outputs[0][0] = (double)sum / weight;
    call->outputs[1][0] = weight;
}

#define TARGETS(values, ...) {OP_UNIFORM, DIMS(__VA_ARGS__), TT_INT32, .given = values}

OP_FAMILY(cross_entropy) {
    float weights[131];
    for (size_t c = 0; c < TT_COUNT(weights); c++)
        weights[c] = 0.25F + (float)(c * 7 % 11) / 4;
    const tt_cross_entropy settings[] = {
        {TT_REDUCE_MEAN, NULL, -100, 0},   {TT_REDUCE_SUM, NULL, 1, 0.3},
        {TT_REDUCE_MEAN, weights, 2, 0},   {TT_REDUCE_MEAN, weights, 0, 0.2},
        {TT_REDUCE_SUM, weights, -100, 1},
    };
    for (const tt_cross_entropy *s = settings; s < settings + TT_COUNT(settings); s++) {
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-4, 4, 13, 3), INDICES(3, 13)});
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-90, -80, 2, 5, 16), INDICES(16, 2, 5)});
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-9, 9, 67, 131), INDICES(131, 67)});
    }

    const tt_cross_entropy *plain = &settings[0];
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, plain,
            .inputs = {GIVEN(VALUES(1000, 0, -1000), 1, 3), TARGETS(VALUES(2), 1)},
            .output = VALUES(2000), .gradient = VALUES(1, 0, -1));
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, plain,
            .inputs = {GIVEN(VALUES(1e6, -INFINITY, 1e6), 1, 3), TARGETS(VALUES(0), 1)},
            .output = VALUES(log(2)), .gradient = VALUES(-0.5, 0, 0.5));
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, plain,
            .inputs = {GIVEN(VALUES(1, NAN), 1, 2), TARGETS(VALUES(0), 1)}, .output = VALUES(NAN),
            .gradient = VALUES(NAN, NAN));
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, plain,
            .inputs = {FLOATS(2, 1), TARGETS(VALUES(0), 2)}, .output = VALUES(0),
            .gradient = VALUES(0, 0));
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, plain,
            .inputs = {FLOATS(2, 2), TARGETS(VALUES(-100), 2)}, .output = VALUES(0),
            .gradient = VALUES(0, 0, 0, 0));
    OP_CASE(&tt_op_cross_entropy, cross_entropy_reference,
            &(tt_cross_entropy){TT_REDUCE_MEAN, (float[]){0, 1}, -100, 0.1},
            .inputs = {FLOATS(1, 2), TARGETS(VALUES(0), 1)}, .output = VALUES(0),
            .gradient = VALUES(0, 0));
}

OP_FAMILY(mse) {
    const tt_reduction reductions[] = {TT_REDUCE_MEAN, TT_REDUCE_SUM};
    for (size_t i = 0; i < TT_COUNT(reductions); i++) {
        OP_CASE(&tt_op_mse, mse_reference, &reductions[i], .inputs = {FLOATS(1), FLOATS(1)});
        OP_CASE(&tt_op_mse, mse_reference, &reductions[i],
                .inputs = {FLOATS(3, 5, 7), FLOATS(3, 5, 7)});
    }
    OP_CASE(&tt_op_mse, mse_reference, &reductions[0],
            .inputs = {FLOATS(129, 131), FLOATS(129, 131)});
}
