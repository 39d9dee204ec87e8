#include "ops/loss.h"
#include "ops/harness.h"

#include <stdlib.h>

/* Sets the loss and its weight. `saved` may be NULL. */
static void cross_entropy_of(const op_reference_call *call, const tt_cross_entropy *options,
                             const double *logits, size_t classes, double *saved) {
    double loss = 0, weight = 0;
    for (size_t row = 0; row < tt_shape_elements(op_input_shape(call, 1)); row++) {
        const double *x = logits + row * classes, target = call->inputs[1][row];
        if (target == (double)options->ignore_index)
            continue;
        double largest = -INFINITY, sum = 0;
        for (size_t c = 0; c < classes; c++)
            largest = fmax(largest, x[c]);
        for (size_t c = 0; c < classes; c++)
            sum += exp(x[c] - largest);
        if (saved) {
            saved[2 * row] = largest;
            saved[2 * row + 1] = sum;
        }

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

static void cross_entropy_reference(const op_reference_call *call) {
    cross_entropy_of(call, call->attributes, call->inputs[0],
                     tt_shape_last(op_input_shape(call, 0)), call->outputs[2]);
}

/* The derivative of the sum of the rows' losses by each logit of one row. */
static void cross_entropy_derivatives(const tt_cross_entropy *options, double *x, size_t classes,
                                      double target) {
    double sum = 0, shares = 0, e = options->label_smoothing;
    for (size_t c = 0; c < classes; c++) {
        sum += exp(x[c]);
        shares += (options->weights ? options->weights[c] : 1) *
                  (e / (double)classes + ((double)c == target ? 1 - e : 0));
    }
    for (size_t c = 0; c < classes; c++)
        x[c] = shares * exp(x[c]) / sum -
               (options->weights ? options->weights[c] : 1) *
                   (e / (double)classes + ((double)c == target ? 1 - e : 0));
}

static void linear_cross_entropy_reference(const op_reference_call *call) {
    const tt_cross_entropy *options = &((const tt_linear_cross_entropy *)call->attributes)->loss;
    const double *x = call->inputs[0], *targets = call->inputs[1], *w = call->inputs[2];
    size_t rows = tt_shape_elements(op_input_shape(call, 1));
    size_t classes = (size_t)op_input_shape(call, 2)->dims[0];
    size_t width = tt_shape_last(op_input_shape(call, 2));
    double *logits = calloc(rows * classes, sizeof *logits);
    cr_assert(logits);
    for (size_t i = 0; i < rows * classes; i++) {
        logits[i] = call->inputs[3] ? call->inputs[3][i % classes] : 0;
        for (size_t k = 0; k < width; k++)
            logits[i] += x[i / classes * width + k] * w[i % classes * width + k];
    }
    cross_entropy_of(call, options, logits, classes, NULL);
    for (size_t row = 0; row < rows; row++) {
        if (targets[row] == (double)options->ignore_index)
            continue;
        cross_entropy_derivatives(options, logits + row * classes, classes, targets[row]);
        for (size_t c = 0; c < classes; c++) {
            double derivative = logits[row * classes + c] / call->outputs[1][0];
            for (size_t k = 0; k < width; k++) {
                call->outputs[2][row * width + k] += derivative * w[c * width + k];
                call->outputs[3][c * width + k] += derivative * x[row * width + k];
            }
            call->outputs[4][c] += derivative;
        }
    }
    free(logits);
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double penalty_of(const tt_penalty *penalty, double x, double t, size_t i) {
    double size = fabs(x - t), delta = penalty->delta;
    if (penalty->kind == TT_PENALTY_HUBER)
        return size < delta ? size * size / 2 : delta * (size - delta / 2);
    if (penalty->kind != TT_PENALTY_LOGISTIC)
        return penalty->kind == TT_PENALTY_SQUARE ? size * size : size;
    double weight = penalty->weights ? penalty->weights[i % penalty->period] : 1;
    double positive =
        penalty->positive_weights ? penalty->positive_weights[i % penalty->period] : 1;
    return weight * ((1 - t) * softplus(x) + positive * t * softplus(-x));
}

static void element_loss_reference(const op_reference_call *call) {
    const tt_element_loss *loss = call->attributes;
    size_t count = tt_shape_elements(op_input_shape(call, 0));
    double weight = loss->reduction == TT_REDUCE_MEAN ? (double)count : 1;
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += penalty_of(&loss->penalty, call->inputs[0][i], call->inputs[1][i], i);
    call->outputs[0][0] = (double)sum / weight / loss->divisor;
    call->outputs[1][0] = weight;
}

static void scale_rows_reference(const op_reference_call *call) {
    const tt_row_scale *scale = call->attributes;
    size_t width = tt_shape_last(op_input_shape(call, 0));
    for (size_t row = 0; row < op_elements(call); row += width) {
        double square = 0;
        for (size_t i = row; i < row + width; i++)
            square += call->inputs[0][i] * call->inputs[0][i];
        double length = scale->normalize ? fmax(sqrt(square), 1e-12) : 1;
        for (size_t i = row; i < row + width; i++)
            call->outputs[0][i] = call->inputs[0][i] * scale->factor / length;
    }
}

#define TARGETS(values, ...) \
    { OP_UNIFORM, DIMS(__VA_ARGS__), TT_INT32, .given = values }

OP_FAMILY(cross_entropy) {
    float weights[131];
    for (size_t c = 0; c < TT_COUNT(weights); c++)
        weights[c] = 0.25F + (float)(c * 7 % 11) / 4;
    const tt_cross_entropy settings[] = {
        {TT_REDUCE_MEAN, NULL, -100, 0, 0},   {TT_REDUCE_SUM, NULL, 1, 0.3, 0},
        {TT_REDUCE_MEAN, weights, 2, 0, 0},   {TT_REDUCE_MEAN, weights, 0, 0.2, 0},
        {TT_REDUCE_SUM, weights, -100, 1, 0},
    };
    for (const tt_cross_entropy *s = settings; s < settings + TT_COUNT(settings); s++) {
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-4, 4, 13, 3), INDICES(3, 13)});
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-90, -80, 2, 5, 16), INDICES(16, 2, 5)});
        OP_CASE(&tt_op_cross_entropy, cross_entropy_reference, s,
                .inputs = {BETWEEN(-9, 9, 67, 131), INDICES(131, 67)});
        OP_CASE(&tt_op_linear_cross_entropy, linear_cross_entropy_reference,
                &(tt_linear_cross_entropy){*s, 6, .skips_ignored = false},
                .inputs = {FLOATS(2, 7, 5), INDICES(4, 14), FLOATS(19, 5), FLOATS(19)});
        OP_CASE(&tt_op_linear_cross_entropy, linear_cross_entropy_reference,
                &(tt_linear_cross_entropy){*s, 6, .skips_ignored = true},
                .inputs = {FLOATS(2, 7, 5), INDICES(4, 14), FLOATS(19, 5), FLOATS(19)});
    }
    OP_CASE(&tt_op_linear_cross_entropy, linear_cross_entropy_reference,
            &(tt_linear_cross_entropy){settings[3], .chunk_rows = 70},
            .inputs = {FLOATS(150, 33), INDICES(131, 150), FLOATS(131, 33), ABSENT});
    for (int skips = 0; skips < 2; skips++)
        OP_CASE(&tt_op_linear_cross_entropy, linear_cross_entropy_reference,
                &(tt_linear_cross_entropy){settings[0], 2, skips},
                .inputs = {FLOATS(3, 2), TARGETS(VALUES(-100), 3), FLOATS(4, 2), FLOATS(4)},
                .output = VALUES(0), .gradient = VALUES(0, 0, 0, 0, 0, 0));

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
            &(tt_cross_entropy){TT_REDUCE_MEAN, (float[]){0, 1}, -100, 0.1, 0},
            .inputs = {FLOATS(1, 2), TARGETS(VALUES(0), 1)}, .output = VALUES(0),
            .gradient = VALUES(0, 0));
}

OP_FAMILY(element_loss) {
    float weights[7 + TT_PENALTY_OVERHANG], positives[TT_COUNT(weights)];
    for (size_t i = 0; i < TT_COUNT(weights); i++) {
        weights[i] = 0.25F + (float)(i % 7);
        positives[i] = 3 - (float)(i % 7) / 3;
    }
    const tt_element_loss losses[] = {
        {TT_REDUCE_MEAN, {.kind = TT_PENALTY_ABSOLUTE}, .divisor = 1},
        {TT_REDUCE_SUM, {.kind = TT_PENALTY_LOGISTIC}, .divisor = 1},
        {TT_REDUCE_MEAN, {.kind = TT_PENALTY_SQUARE}, .divisor = 1},
        {TT_REDUCE_SUM, {.kind = TT_PENALTY_SQUARE}, .divisor = 1},
        {TT_REDUCE_MEAN, {.kind = TT_PENALTY_HUBER, .delta = 0.75F}, .divisor = 0.75},
        {TT_REDUCE_MEAN, {TT_PENALTY_LOGISTIC, 0, weights, positives, 7}, .divisor = 1},
    };
    const tt_op *op = &tt_op_element_loss;
    for (const tt_element_loss *loss = losses; loss < losses + TT_COUNT(losses); loss++) {
        OP_CASE(op, element_loss_reference, loss, .inputs = {FLOATS(1), BETWEEN(0, 1, 1)});
        OP_CASE(op, element_loss_reference, loss,
                .inputs = {BETWEEN(-4, 4, 3, 5, 7), BETWEEN(0, 1, 3, 5, 7)});
    }
    OP_CASE(op, element_loss_reference, &losses[5],
            .inputs = {FLOATS(2411, 7), BETWEEN(0, 1, 2411, 7)});
    OP_CASE(op, element_loss_reference, &losses[0],
            .inputs = {GIVEN(VALUES(1, 2), 2), GIVEN(VALUES(1, 5), 2)}, .output = VALUES(1.5),
            .gradient = VALUES(0, -0.5));
    OP_CASE(op, element_loss_reference, &losses[1],
            .inputs = {GIVEN(VALUES(1000, -1000), 4), GIVEN(VALUES(0, 0, 1, 1), 4)},
            .output = VALUES(2000), .gradient = VALUES(1, 0, 0, -1));
    OP_CASE(op, element_loss_reference, &losses[1],
            .inputs = {GIVEN(VALUES(20), 1), GIVEN(VALUES(1), 1)}, .output = VALUES(exp(-20)),
            .gradient = VALUES(-exp(-20)));
}

OP_FAMILY(contrastive) {
    const tt_op *op = &tt_op_scale_rows;
    OP_CASE(op, scale_rows_reference, &(tt_row_scale){3, true}, .inputs = {FLOATS(5, 19)});
    OP_CASE(op, scale_rows_reference, &(tt_row_scale){0.5F, false}, .inputs = {FLOATS(5, 3)});
    OP_CASE(op, scale_rows_reference, &(tt_row_scale){1, true}, .inputs = {GIVEN(VALUES(0), 1, 2)},
            .output = VALUES(0, 0), .gradient = VALUES(1e12, 1e12));
    OP_CASE(&tt_op_row_numbers, NULL, &(int64_t){3}, .output = VALUES(0, 1, 2));
}
