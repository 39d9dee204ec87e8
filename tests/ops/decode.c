#include "ops/decode.h"
#include "ops/attention.h"
#include "ops/harness.h"

static void attend_once_reference(const op_reference_call *call) {
    const tt_attention *options = call->attributes;
    const tt_shape *q = op_input_shape(call, 0), *v = op_input_shape(call, 2);
    size_t width = tt_shape_last(q), value_width = tt_shape_last(v);
    size_t end = call->step->first_position + 1, group = (size_t)(q->dims[1] / v->dims[1]);
    double scale = isnan(options->scale) ? 1 / sqrt((double)width) : options->scale;
    for (size_t head = 0; head < tt_shape_span(q, 0, 2); head++) {
        double sum = 0, *y = call->outputs[0] + head * value_width;
        for (size_t j = options->window ? end - options->window : 0; j < end; j++) {
            size_t key = head / group * (size_t)v->dims[2] + j;
            double score = 0;
            for (size_t i = 0; i < width; i++)
                score += call->inputs[0][head * width + i] * call->inputs[1][key * width + i];
            sum += exp(score * scale);
            for (size_t i = 0; i < value_width; i++)
                y[i] += exp(score * scale) * call->inputs[2][key * value_width + i];
        }
        for (size_t i = 0; i < value_width; i++)
            y[i] /= sum;
    }
}

OP_FAMILY(attend_once) {
    OP_CASE(&tt_op_attend_once, attend_once_reference, &(tt_attention){.scale = NAN},
            .inputs = {FLOATS(2, 90, 1, 70), FLOATS(2, 3, 5, 70), FLOATS(2, 3, 5, 67)});
    OP_CASE(&tt_op_attend_once, attend_once_reference, &(tt_attention){.scale = 2, .window = 2},
            .inputs = {FLOATS(1, 2, 1, 3), FLOATS(1, 2, 3, 3), FLOATS(1, 2, 3, 1)});
}

static void piece_reference(const op_reference_call *call) {
    const tt_piece *piece = call->attributes;
    const tt_shape *x = op_input_shape(call, 0);
    size_t inner = tt_shape_span(x, piece->axis + 1, x->rank), span = piece->length * inner;
    size_t whole = tt_shape_span(x, piece->axis, x->rank);
    size_t start = (piece->start + call->step->first_position) * inner;
    for (size_t i = 0; i < op_elements(call); i++)
        call->outputs[0][i] = call->inputs[0][i / span * whole + start + i % span];
}

OP_FAMILY(piece) {
    OP_CASE(&tt_op_piece, piece_reference, &(tt_piece){1, 1, 3, 7}, .inputs = {FLOATS(2, 9, 19)});
    OP_CASE(&tt_op_piece, piece_reference, &(tt_piece){0, 0, 1, 4}, .inputs = {INDICES(50, 4)});
}
