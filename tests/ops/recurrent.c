#include "ops/recurrent.h"
#include "ops/harness.h"

#include <string.h>

enum { MOST_UNITS = 32 };

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

/* Advances one unit, given the gates' terms `x` from the input and `s` from the hidden state. */
static void unit_reference(tt_cell cell, size_t units, const double *x, const double *s,
                           double *hidden, double *state, double *gates, double *memory) {
    size_t second = units, third = 2 * units, fourth = 3 * units;
    if (cell == TT_CELL_TANH || cell == TT_CELL_RELU) {
        *hidden = gates[0] = cell == TT_CELL_TANH ? tanh(x[0] + s[0]) : fmax(x[0] + s[0], 0);
        return;
    }
    gates[0] = logistic(x[0] + s[0]);
    gates[second] = logistic(x[second] + s[second]);
    if (cell == TT_CELL_GRU) {
        gates[third] = tanh(x[third] + gates[0] * s[third]);
        *memory = s[third];
        *hidden = (1 - gates[second]) * gates[third] + gates[second] * *hidden;
        return;
    }
    gates[third] = tanh(x[third] + s[third]);
    gates[fourth] = logistic(x[fourth] + s[fourth]);
    *memory = *state;
    *state = gates[second] * *state + gates[0] * gates[third];
    *hidden = gates[fourth] * tanh(*state);
}

static void row_reference(const op_reference_call *call, size_t row, size_t direction,
                          size_t directions) {
    const tt_recurrent *attributes = call->attributes;
    double *const *inputs = call->inputs + direction * TT_SWEEP_SLOTS;
    double *const *kept = call->outputs + direction * TT_SWEEP_SLOTS;
    const double *mask = call->inputs[TT_RECURRENT_MASK], *bias = inputs[TT_SWEEP_BIAS];
    size_t steps = (size_t)op_input_shape(call, 0)->dims[1];
    size_t width = tt_shape_last(op_input_shape(call, 0));
    size_t units = tt_shape_last(op_input_shape(call, 1));
    double hidden[MOST_UNITS] = {0}, state[MOST_UNITS] = {0}, sums[4 * MOST_UNITS] = {0}, unused;

    for (size_t step = 0; step < steps; step++) {
        size_t at = row * steps + (direction ? steps - 1 - step : step);
        memcpy(kept[TT_SWEEP_PREVIOUS] + at * units, hidden, units * sizeof(double));
        if (mask && mask[at] == 0)
            continue;
        for (size_t j = 0; j < width; j++) {
            sums[j] = bias ? bias[j] : 0;
            for (size_t k = 0; k < units; k++)
                sums[j] += inputs[TT_SWEEP_WEIGHT][j * units + k] * hidden[k];
        }
        for (size_t i = 0; i < units; i++)
            unit_reference(attributes->cell, units, inputs[TT_SWEEP_INPUT] + at * width + i,
                           sums + i, hidden + i, state + i, kept[TT_SWEEP_GATES] + at * width + i,
                           width > units ? kept[TT_SWEEP_MEMORY] + at * units + i : &unused);
        size_t index = (attributes->last_only ? row : at) * directions + direction;
        memcpy(call->outputs[TT_RECURRENT_OUTPUT] + index * units, hidden, units * sizeof(double));
    }
}

static void recurrent_reference(const op_reference_call *call) {
    size_t directions = call->inputs[TT_SWEEP_SLOTS] ? 2 : 1;
    for (size_t row = 0; row < (size_t)op_input_shape(call, 0)->dims[0]; row++)
        for (size_t direction = 0; direction < directions; direction++)
            row_reference(call, row, direction, directions);
}

#define SWEEP(rows, steps, width, units) \
    FLOATS(rows, steps, width), BETWEEN(-0.4, 0.4, width, units)
#define BIASED_SWEEP(rows, steps, width, units) SWEEP(rows, steps, width, units), FLOATS(width)
#define ONE_WAY ABSENT, ABSENT, ABSENT
#define RECURRENT_CASE(cell, last_only, ...)                                                       \
    OP_CASE(&tt_op_recurrent, recurrent_reference, .attributes = &(tt_recurrent){cell, last_only}, \
            .differentiable = 1U << TT_RECURRENT_OUTPUT, .inputs = {__VA_ARGS__})

/* Rows of 4 steps: padded on the right, on the left, with holes, throughout and not at all. */
#define PADDINGS(rows)                                                                 \
    {                                                                                  \
        .fill = OP_UNIFORM, .shape = DIMS(rows, 4), .constant = true,                  \
        .given = VALUES(1, 1, 0, 0, 0, 0, -2, 0.5, 1, 0, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1) \
    }

OP_FAMILY(recurrent) {
    RECURRENT_CASE(TT_CELL_TANH, false, BIASED_SWEEP(1, 1, 1, 1), ONE_WAY, ABSENT);
    RECURRENT_CASE(TT_CELL_TANH, true, SWEEP(5, 4, 19, 19), ABSENT, ONE_WAY, PADDINGS(5));
    RECURRENT_CASE(TT_CELL_RELU, false, SWEEP(3, 3, 7, 7), ABSENT, SWEEP(3, 3, 7, 7), ABSENT,
                   ABSENT);
    RECURRENT_CASE(TT_CELL_GRU, false, BIASED_SWEEP(2, 3, 51, 17), ONE_WAY, ABSENT);
    RECURRENT_CASE(TT_CELL_GRU, true, BIASED_SWEEP(5, 4, 15, 5), BIASED_SWEEP(5, 4, 15, 5),
                   PADDINGS(5));
    RECURRENT_CASE(TT_CELL_GRU, false, BIASED_SWEEP(9, 3, 54, 18), ONE_WAY, INDICES(3, 9, 3));
    RECURRENT_CASE(TT_CELL_LSTM, false, SWEEP(5, 4, 68, 17), ABSENT, SWEEP(5, 4, 68, 17), ABSENT,
                   PADDINGS(5));
    RECURRENT_CASE(TT_CELL_LSTM, true, SWEEP(1, 4, 64, 16), ABSENT, ONE_WAY, PADDINGS(1));
    /* More rows than one block holds. */
    RECURRENT_CASE(TT_CELL_LSTM, false, BIASED_SWEEP(67, 2, 8, 2), ONE_WAY, ABSENT);
}
