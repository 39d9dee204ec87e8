#include "ops/attention.h"
#include "base/random.h"
#include "ops/harness.h"

enum { MOST_KEYS = 80 };

/* One of q, k, v and the output. */
typedef struct {
    double *data;
    size_t heads, positions, width, line; /* a line is the last axis */
    bool merged;
} head_tensor;

static head_tensor split_heads(double *data, const tt_shape *shape, size_t heads, size_t parts) {
    size_t line = tt_shape_last(shape), positions = (size_t)shape->dims[shape->rank - 2];
    if (shape->rank == 4)
        return (head_tensor){data, (size_t)shape->dims[1], positions, line, line, false};
    return (head_tensor){data, heads, positions, line / parts / heads, line, true};
}

static double *head_vector(const head_tensor *t, size_t row, size_t head, size_t position) {
    return t->data + (t->merged ? (row * t->positions + position) * t->line + head * t->width
                                : ((row * t->heads + head) * t->positions + position) * t->line);
}

/* Pins the mask down: a run that is resumed by a later version must get the same one. */
static double kept_share(const tt_dropout *dropout, uint64_t step_key, uint64_t head_start,
                         size_t query, size_t position) {
    uint64_t key =
        tt_random_bits(tt_random_bits(step_key, dropout->key), head_start + query / 32 * 32);
    uint32_t bits = (uint32_t)(position * 32 + query % 32) * 0x9e3779b9U + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    bool dropped = (float)(bits >> 8) < (float)dropout->probability * 0x1p24F;
    return dropped ? 0 : 1 / (1 - dropout->probability);
}

/* `t` is q, k, v and the output. Returns the query's log-sum-exp. */
static double attend(const op_reference_call *call, const head_tensor *t, size_t row, size_t head,
                     size_t query) {
    const tt_attention *options = call->attributes;
    size_t key_head = head / (t[0].heads / t[1].heads), keys = t[1].positions;
    double scale = isnan(options->scale) ? 1 / sqrt((double)t[0].width) : options->scale;
    double powers[MOST_KEYS] = {0}, sum = 0, *y = head_vector(&t[3], row, head, query);
    const double *q = head_vector(&t[0], row, head, query), *mask = call->inputs[3];
    size_t first = options->window && query >= options->window ? query + 1 - options->window : 0;
    for (size_t j = first; j < keys && (!options->causal || j <= query); j++) {
        const double *k = head_vector(&t[1], row, key_head, j);
        double score = 0;
        for (size_t i = 0; i < t[0].width; i++)
            score += q[i] * k[i];
        sum += powers[j] = mask && mask[row * keys + j] == 0 ? 0 : exp(score * scale);
    }
    uint64_t start = (((uint64_t)call->step->first_row + row) * t[0].heads + head) * t[0].positions;
    for (size_t j = 0; j < keys; j++) {
        if (powers[j] == 0)
            continue;
        const double *v = head_vector(&t[2], row, key_head, j);
        double kept = kept_share(&options->dropout, call->step->random_key, start, query, j);
        for (size_t i = 0; i < t[2].width; i++)
            y[i] += powers[j] / sum * kept * v[i];
    }
    return sum > 0 ? log(sum) : 0;
}

static void attention_reference(const op_reference_call *call) {
    size_t heads = (size_t)TT_MAX(((const tt_attention *)call->attributes)->heads, 1);
    bool packed = !call->inputs[1];
    head_tensor t[4] = {
        split_heads(call->inputs[0], op_input_shape(call, 0), heads, packed ? 3 : 1)};
    for (int i = 1; i < 3; i++) {
        t[i] = t[0];
        if (packed)
            t[i].data += (size_t)i * heads * t[0].width;
        else
            t[i] = split_heads(call->inputs[i], op_input_shape(call, i),
                               tt_shape_last(op_input_shape(call, 1)) / TT_MAX(t[0].width, 1), 1);
    }
    t[3] = split_heads(call->outputs[0], op_output_shape(call, 0), heads, 1);
    double *log_sum = call->outputs[1];
    for (size_t row = 0; row < (size_t)op_input_shape(call, 0)->dims[0]; row++)
        for (size_t head = 0; head < t[0].heads; head++)
            for (size_t query = 0; query < t[0].positions; query++)
                *log_sum++ = attend(call, t, row, head, query);
}

#define FLOAT_MASK(values, ...) \
    { OP_UNIFORM, DIMS(__VA_ARGS__), .given = values, .constant = true }

OP_FAMILY(attention) {
    const tt_op *op = &tt_op_attention;
    OP_CASE(op, attention_reference, &(tt_attention){.heads = 2, .scale = NAN, .causal = true},
            .inputs = {FLOATS(2, 67, 3 * 2 * 16), ABSENT, ABSENT, ABSENT});
    OP_CASE(op, attention_reference, &(tt_attention){3, NAN, false, .dropout = {0.3, 7}},
            .inputs = {FLOATS(2, 35, 3 * 3 * 2), ABSENT, ABSENT, INDICES(3, 2, 35)});
    OP_CASE(op, attention_reference, &(tt_attention){.scale = 2, .causal = true},
            .inputs = {FLOATS(2, 4, 5, 3), FLOATS(2, 2, 9, 3), FLOATS(2, 2, 9, 19),
                       FLOAT_MASK(VALUES(0, 0, 1, 0.5), 2, 9)});
    OP_CASE(op, attention_reference, &(tt_attention){6, -0.5, true, .dropout = {0.5, 1}},
            .inputs = {FLOATS(1, 37, 6 * 5), FLOATS(1, 7, 2 * 5), FLOATS(1, 7, 2 * 3), ABSENT});
    OP_CASE(op, attention_reference, &(tt_attention){.scale = NAN},
            .inputs = {FLOATS(3, 1, 17), FLOATS(3, 6, 17), FLOATS(3, 6, 1), ABSENT});
    OP_CASE(
        op, attention_reference, &(tt_attention){2, NAN, true, .window = 5},
        .inputs = {FLOATS(2, 70, 2 * 3), FLOATS(2, 70, 3), FLOATS(2, 70, 2), INDICES(3, 2, 70)});
    OP_CASE(op, attention_reference, &(tt_attention){1, NAN, true, .window = 33},
            .inputs = {FLOATS(1, 79, 3 * 2), ABSENT, ABSENT, ABSENT});

    /* Every key is masked; then scores far beyond the range of exp. */
    OP_CASE(op, attention_reference, &(tt_attention){.heads = 1, .scale = NAN},
            .inputs = {FLOATS(1, 2, 3), ABSENT, ABSENT, FLOAT_MASK(VALUES(0), 1, 2)},
            .output = VALUES(0, 0), .gradient = VALUES(0, 0, 0, 0, 0, 0));
    OP_CASE(op, NULL, &(tt_attention){.heads = 1, .scale = NAN},
            .inputs = {GIVEN(VALUES(1000, 1, 3, -1000, -1, 5), 1, 2, 3), ABSENT, ABSENT, ABSENT},
            .output = VALUES(3, 5), .gradient = VALUES(0, 0, 1, 0, 0, 1));
}

static void rotary_reference(const op_reference_call *call) {
    const tt_rotary *rotary = call->attributes;
    const tt_shape *shape = op_input_shape(call, 0);
    size_t line = tt_shape_last(shape), width = line / (size_t)TT_MAX(rotary->heads, 1);
    size_t pairs = (size_t)rotary->pairs, positions = (size_t)shape->dims[shape->rank - 2];
    for (size_t at = 0; at < op_elements(call); at += width) {
        const double *x = call->inputs[0] + at;
        const float *turns = rotary->turns + at / line % positions * 2 * pairs;
        double *y = call->outputs[0] + at;
        for (size_t i = 2 * pairs; i < width; i++)
            y[i] = x[i];
        for (size_t i = 0; i < pairs; i++) {
            size_t a = rotary->interleaved ? 2 * i : i, b = a + (rotary->interleaved ? 1 : pairs);
            y[a] = x[a] * turns[i] - x[b] * turns[pairs + i];
            y[b] = x[b] * turns[i] + x[a] * turns[pairs + i];
        }
    }
}

OP_FAMILY(rotary) {
    float turns[9 * 2 * 19];
    for (size_t i = 0; i < TT_COUNT(turns); i++)
        turns[i] = (float)(2 * tt_random_uniform(1, i) - 1);
    OP_CASE(&tt_op_rotary, rotary_reference, &(tt_rotary){.pairs = 19, .turns = turns},
            .inputs = {FLOATS(7, 7, 9, 38)});
    OP_CASE(&tt_op_rotary, rotary_reference,
            &(tt_rotary){.heads = 3, .pairs = 2, .interleaved = true, .turns = turns},
            .inputs = {FLOATS(2, 5, 3 * 7)});
}

static void cache_append_reference(const op_reference_call *call) {
    const tt_shape *piece = op_input_shape(call, 1), *cache = op_input_shape(call, 0);
    size_t span = tt_shape_span(piece, piece->rank - 2, piece->rank);
    size_t whole = tt_shape_span(cache, cache->rank - 2, cache->rank);
    size_t start = call->step->first_position * tt_shape_last(piece);
    for (size_t i = 0; i < tt_shape_elements(piece); i++)
        call->inputs[0][i / span * whole + start + i % span] = call->inputs[1][i];
}

OP_FAMILY(cache_append) {
    OP_CASE(&tt_op_cache_append, cache_append_reference,
            .inputs = {FLOATS(2, 3, 9, 5), FLOATS(2, 3, 4, 5)});
    OP_CASE(&tt_op_cache_append, cache_append_reference,
            .inputs = {FLOATS(2, 3, 17), FLOATS(2, 1, 17)});
}
