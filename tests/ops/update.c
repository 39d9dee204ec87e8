#include "ops/update.h"
#include "ops/harness.h"
#include "ops/touched_rows.h"

/* The formulas of torch.optim's documentation, term by term. */

static double reference_gradient(const op_reference_call *call, size_t i, bool with_decay) {
    const tt_update_common *common = call->attributes;
    double g = call->inputs[TT_UPDATE_GRADIENT][i] * (common->maximize ? -1 : 1);
    g *= call->inputs[TT_UPDATE_SCALE] ? call->inputs[TT_UPDATE_SCALE][0] : 1;
    return with_decay ? g + common->weight_decay * call->inputs[TT_UPDATE_WEIGHT][i] : g;
}

static void sgd_reference(const op_reference_call *call) {
    const tt_sgd *sgd = call->attributes;
    double *buffer = call->inputs[TT_UPDATE_STATE];
    bool first = call->inputs[TT_UPDATE_COUNT][0] == 0;
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++) {
        double g = reference_gradient(call, i, true);
        if (buffer) {
            buffer[i] = first ? g : sgd->momentum * buffer[i] + (1 - sgd->dampening) * g;
            g = sgd->nesterov ? g + sgd->momentum * buffer[i] : buffer[i];
        }
        call->inputs[TT_UPDATE_WEIGHT][i] -= sgd->common.lr * call->step->rate_scale * g;
    }
}

static void adam_reference(const op_reference_call *call) {
    const tt_adam *adam = call->attributes;
    double *weight = call->inputs[TT_UPDATE_WEIGHT], *const *state = call->inputs + TT_UPDATE_STATE;
    double *touched = call->inputs[TT_UPDATE_TOUCHED];
    size_t width = op_input_shape(call, 0)->rank > 1 ? tt_shape_last(op_input_shape(call, 0)) : 1;
    double t = call->inputs[TT_UPDATE_COUNT][0] + 1, lr = adam->common.lr * call->step->rate_scale;
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++) {
        if (touched && !reference_is_touched(touched, i / width))
            continue;
        double g = reference_gradient(call, i, !adam->decoupled);
        if (adam->decoupled)
            weight[i] -= lr * adam->common.weight_decay * weight[i];
        double mean = state[0][i] = adam->beta1 * state[0][i] + (1 - adam->beta1) * g;
        double square = state[1][i] = adam->beta2 * state[1][i] + (1 - adam->beta2) * g * g;
        if (state[2])
            square = state[2][i] = fmax(state[2][i], square);
        double correction = sqrt(1 - pow(adam->beta2, t));
        double root = touched ? (sqrt(square) + adam->eps) / correction
                              : sqrt(square) / correction + adam->eps;
        weight[i] -= lr * mean / (1 - pow(adam->beta1, t)) / root;
    }
    for (size_t row = 0; touched && row < tt_value_elements(call->node->inputs[TT_UPDATE_TOUCHED]);
         row++)
        touched[row] = 0;
}

static void rmsprop_reference(const op_reference_call *call) {
    const tt_rmsprop *rmsprop = call->attributes;
    double *const *state = call->inputs + TT_UPDATE_STATE, alpha = rmsprop->alpha;
    for (size_t i = 0; i < tt_value_elements(call->node->inputs[0]); i++) {
        double g = reference_gradient(call, i, true);
        double square = state[0][i] = alpha * state[0][i] + (1 - alpha) * g * g;
        if (state[2]) {
            state[2][i] = alpha * state[2][i] + (1 - alpha) * g;
            square -= state[2][i] * state[2][i];
        }
        double step = g / (sqrt(square) + rmsprop->eps);
        if (state[1])
            step = state[1][i] = rmsprop->momentum * state[1][i] + step;
        call->inputs[TT_UPDATE_WEIGHT][i] -= rmsprop->common.lr * call->step->rate_scale * step;
    }
}

static void increment_reference(const op_reference_call *call) {
    call->inputs[0][0]++;
}

#define COUNT(n) \
    { .fill = OP_UNIFORM, .dtype = TT_INT64, .given = VALUES(n) }
#define SCALE \
    { .fill = OP_UNIFORM, .given = VALUES(0.375) }
#define DENSE(n, count, ...) \
    { FLOATS(n), FLOATS(n), COUNT(count), __VA_ARGS__, ABSENT, ABSENT }

OP_FAMILY(update) {
    const tt_update_common plain = {.lr = 0.1}, decaying = {0.1, 0.5, true};
    const tt_sgd sgd = {.common = plain}, damped = {decaying, 0.8, 0.3, false},
                 nesterov = {decaying, 0.8, 0, true};
    const tt_adam adam = {decaying, 0.8, 0.6, 0.01, false},
                  adamw = {decaying, 0.8, 0.6, 0.01, true};
    const tt_rmsprop rmsprop = {decaying, 0.7, 0.01, 0.6, true};
    const int64_t lengths[] = {1, 45, 9001};
    for (size_t i = 0; i < TT_COUNT(lengths); i++) {
        int64_t n = lengths[i];
        OP_CASE(&tt_op_sgd, sgd_reference, &sgd,
                .inputs = DENSE(n, 3, ABSENT, ABSENT, ABSENT, ABSENT));
        OP_CASE(&tt_op_sgd, sgd_reference, &damped,
                .inputs = DENSE(n, 0, GIVEN(VALUES(0), n), ABSENT, ABSENT, ABSENT));
        OP_CASE(&tt_op_sgd, sgd_reference, &damped,
                .inputs = DENSE(n, 3, FLOATS(n), ABSENT, ABSENT, SCALE));
        OP_CASE(&tt_op_sgd, sgd_reference, &nesterov,
                .inputs = DENSE(n, 3, FLOATS(n), ABSENT, ABSENT, ABSENT));
        OP_CASE(&tt_op_adam, adam_reference, &adam,
                .inputs = DENSE(n, 2, FLOATS(n), POSITIVE(n), ABSENT, SCALE));
        OP_CASE(&tt_op_adam, adam_reference, &adamw,
                .inputs = DENSE(n, 2, FLOATS(n), POSITIVE(n), POSITIVE(n), ABSENT));
        OP_CASE(&tt_op_adam, adam_reference, &adam,
                .inputs = {FLOATS(n, 3), FLOATS(n, 3), COUNT(2), FLOATS(n, 3), POSITIVE(n, 3),
                           ABSENT, ABSENT, TOUCHED(n), ABSENT});
        OP_CASE(&tt_op_adam, adam_reference, &adamw,
                .inputs = {FLOATS(n), FLOATS(n), COUNT(2), FLOATS(n), POSITIVE(n), ABSENT, ABSENT,
                           TOUCHED(n), ABSENT});
        OP_CASE(&tt_op_rmsprop, rmsprop_reference, &rmsprop,
                .inputs = DENSE(n, 2, POSITIVE(n), ABSENT, ABSENT, ABSENT));
        OP_CASE(&tt_op_rmsprop, rmsprop_reference, &rmsprop,
                .inputs = DENSE(n, 2, BETWEEN(1, 2, n), FLOATS(n), FLOATS(n), SCALE));
    }
    OP_CASE(&tt_op_increment, increment_reference, .inputs = {COUNT(41)});
}
