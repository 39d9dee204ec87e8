/* Attention and rotary embeddings, which are operators only from opset 23. The width of heads, and
 * their number if they are grouped, are fixed in the file even where the spec leaves them open. */
#include "onnx/export/translation.h"

#include "ops/attention.h"

#include <math.h>

/* Any of the layers' input shapes as [batch, heads, T, width]. Where the heads have an axis
 * already, 0 `heads` takes any number of them. */
static tt_term *split_heads(tt_terms *terms, const tt_operand *x, int64_t heads, int64_t width) {
    if (x->shape.rank == 3) {
        tt_term *split =
            TT_TERM(terms, "Reshape", x->term, TT_TERM_INTS(terms, 0, 0, heads, width));
        return TT_TERM_TRANSPOSE(terms, split, 0, 2, 1, 3);
    }
    return (heads && tt_is_open(x, 1)) || tt_is_open(x, 3)
               ? TT_TERM(terms, "Reshape", x->term, TT_TERM_INTS(terms, 0, heads, 0, width))
               : x->term;
}

/* The reverse, into the axes of `shape`. */
static tt_term *merge_heads(tt_terms *terms, tt_term *x, const tt_shape *shape) {
    return shape->rank == 4 ? x
                            : TT_TERM(terms, "Reshape", TT_TERM_TRANSPOSE(terms, x, 0, 2, 1, 3),
                                      TT_TERM_INTS(terms, 0, 0, shape->dims[2]));
}

typedef struct {
    tt_operand q, k, v, mask; /* the mask's term may be NULL */
    int64_t heads;
    double scale; /* NaN for the default */
    bool causal;
    int64_t window;
} attention;

/* What hides from each query the keys after it, and those before its window: [T, S], -inf
 * outside a band that ends at the diagonal. */
static tt_term *causal_bias(tt_terms *terms, const attention *a) {
    int axis = a->q.shape.rank - 2;
    tt_term *lengths[] = {tt_lengths_term(terms, &a->q, axis, axis + 1),
                          tt_lengths_term(terms, &a->k, axis, axis + 1)};
    tt_term *hidden = tt_term_filled(terms, tt_term_concat(terms, 0, lengths, 2), -INFINITY);
    tt_term *later = TT_TERM(terms, "Trilu", hidden, tt_term_int(terms, 1));
    if (!a->window)
        return later;
    tt_term *earlier = TT_TERM(terms, "Trilu", hidden, tt_term_int(terms, -a->window));
    return TT_TERM(terms, "Add", later, tt_with_int(terms, earlier, "upper", 0));
}

/* [batch, heads, T, S] in, and out. */
static tt_term *attention_weights(tt_terms *terms, const attention *a, tt_term *scores) {
    if (a->causal)
        scores = TT_TERM(terms, "Add", scores, causal_bias(terms, a));
    if (a->mask.term) {
        tt_term *padding =
            TT_TERM(terms, "Unsqueeze", tt_is_padding(terms, &a->mask), TT_TERM_INTS(terms, 1, 2));
        scores = TT_TERM(terms, "Where", padding, tt_term_float(terms, -INFINITY), scores);
    }
    tt_term *weights = tt_with_int(terms, TT_TERM(terms, "Softmax", scores), "axis", -1);
    if (!a->mask.term)
        return weights;
    /* A query that sees no key gives zeros. */
    return TT_TERM(terms, "Where", TT_TERM(terms, "IsNaN", weights), tt_term_float(terms, 0),
                   weights);
}

/* Gives each head of the queries its group's. A single one broadcasts. */
static tt_term *repeat_heads(tt_terms *terms, tt_term *x, int64_t from, int64_t to, int64_t width) {
    if (from == to || from == 1)
        return x;
    x = TT_TERM(terms, "Expand", tt_term_unsqueeze(terms, x, 2),
                TT_TERM_INTS(terms, 1, 1, to / from, 1, 1));
    return TT_TERM(terms, "Reshape", x, TT_TERM_INTS(terms, 0, to, -1, width));
}

/* Gives [batch, heads, T, the values' width]. */
static tt_term *attend(tt_terms *terms, const attention *a) {
    bool merged = a->q.shape.rank == 3;
    int64_t width = (int64_t)tt_shape_last(&a->q.shape) / (merged ? a->heads : 1);
    int64_t key_heads = merged ? a->k.shape.dims[2] / width : a->k.shape.dims[1];
    int64_t value_width = (int64_t)tt_shape_last(&a->v.shape) / (merged ? key_heads : 1);
    bool counted = merged || (key_heads != 1 && key_heads != a->heads);
    tt_term *q = split_heads(terms, &a->q, counted ? a->heads : 0, width);
    tt_term *k = split_heads(terms, &a->k, counted ? key_heads : 0, width);
    tt_term *v = split_heads(terms, &a->v, counted ? key_heads : 0, value_width);
    k = repeat_heads(terms, k, key_heads, a->heads, width);
    v = repeat_heads(terms, v, key_heads, a->heads, value_width);
    double scale = isnan(a->scale) ? 1 / sqrt((double)width) : a->scale;
    tt_term *scores = TT_TERM(terms, "MatMul", q, TT_TERM_TRANSPOSE(terms, k, 0, 1, 3, 2));
    scores = TT_TERM(terms, "Mul", scores, tt_term_float(terms, scale));
    return TT_TERM(terms, "MatMul", attention_weights(terms, a, scores), v);
}

static int64_t count_heads(const tt_translator *layer) {
    const tt_shape *shape = &layer->inputs[0].shape;
    return shape->rank == 4 ? shape->dims[1] : TT_MAX(tt_int_option(layer, "num_heads"), 1);
}

static tt_term *translate_dot_product_attention(tt_translator *layer) {
    attention a = {tt_operand_for_each_row(layer, 0),
                   layer->inputs[1],
                   layer->inputs[2],
                   layer->input_count > 3 ? layer->inputs[3] : (tt_operand){0},
                   count_heads(layer),
                   tt_number_option(layer, "scale"),
                   tt_flag_option(layer, "is_causal"),
                   tt_int_option(layer, "sliding_window")};
    layer->open &= tt_axes_between(0, layer->shape.rank - 1);
    return merge_heads(layer->terms, attend(layer->terms, &a), &layer->shape);
}

static tt_term *translate_multihead_attention(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    tt_operand x = tt_operand_for_each_row(layer, 0), parts[3];
    int64_t width = x.shape.dims[2];
    tt_term *all = tt_project(terms, x.term, 3, tt_state_term(layer, "in_proj_weight"),
                              tt_state_term(layer, "in_proj_bias"), false);
    for (int i = 0; i < 3; i++) {
        parts[i] = x;
        parts[i].term = tt_term_slice(terms, all, 2, i * width, (i + 1) * width);
    }
    attention a = {parts[0],
                   parts[1],
                   parts[2],
                   layer->input_count > 1 ? layer->inputs[1] : (tt_operand){0},
                   count_heads(layer),
                   NAN,
                   tt_flag_option(layer, "is_causal"),
                   .window = 0};
    layer->open &= 1U << 1;
    return tt_project(terms, merge_heads(terms, attend(terms, &a), &x.shape), 3,
                      tt_state_term(layer, "out_proj.weight"),
                      tt_state_term(layer, "out_proj.bias"), false);
}

/* [T, pairs]: by how much each pair turns at each position. */
static tt_term *rotary_angles(tt_translator *layer, int64_t pairs) {
    tt_terms *terms = layer->terms;
    const tt_operand *x = &layer->inputs[0];
    float *rates = tt_terms_allocate(terms, (size_t)pairs, sizeof *rates);
    if (!rates)
        return &terms->placeholder;
    for (int64_t i = 0; i < pairs; i++)
        rates[i] = (float)tt_rotary_rate(layer->value->producer->attributes, (size_t)i);
    tt_term *positions = tt_term_range(terms, tt_length_term(terms, x, x->shape.rank - 2));
    return TT_TERM(terms, "Mul",
                   tt_term_unsqueeze(terms, tt_term_cast(terms, positions, TT_FLOAT32), 1),
                   tt_term_constant(terms, TT_FLOAT32, &TT_SHAPE(pairs), rates));
}

/* The first or the second of each pair. */
static tt_term *pair_members(tt_terms *terms, tt_term *x, int member, int64_t pairs,
                             bool interleaved) {
    if (!interleaved)
        return tt_term_slice(terms, x, 3, member * pairs, (member + 1) * pairs);
    return TT_TERM(terms, "Slice", x, TT_TERM_INTS(terms, member), TT_TERM_INTS(terms, 2 * pairs),
                   TT_TERM_INTS(terms, 3), TT_TERM_INTS(terms, 2));
}

static tt_term *translate_rotary_embedding(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    const tt_shape *shape = &layer->shape;
    int64_t heads = count_heads(layer), given = tt_int_option(layer, "rotary_dim");
    int64_t width = (int64_t)tt_shape_last(shape) / (shape->rank == 3 ? heads : 1);
    int64_t pairs = (given == TT_UNSET ? width : given) / 2;
    bool interleaved = tt_flag_option(layer, "interleaved");
    tt_term *x = split_heads(terms, &layer->inputs[0], shape->rank == 3 ? heads : 0, width);
    tt_term *angles = rotary_angles(layer, pairs);
    tt_term *cosines = TT_TERM(terms, "Cos", angles), *sines = TT_TERM(terms, "Sin", angles);
    tt_term *a = pair_members(terms, x, 0, pairs, interleaved);
    tt_term *b = pair_members(terms, x, 1, pairs, interleaved);

    tt_term *parts[3] = {
        TT_TERM(terms, "Sub", TT_TERM(terms, "Mul", a, cosines), TT_TERM(terms, "Mul", b, sines)),
        TT_TERM(terms, "Add", TT_TERM(terms, "Mul", b, cosines), TT_TERM(terms, "Mul", a, sines))};
    int count = 2;
    if (interleaved) {
        for (int i = 0; i < 2; i++)
            parts[i] = tt_term_unsqueeze(terms, parts[i], 4);
        parts[0] = TT_TERM(terms, "Reshape", tt_term_concat(terms, 4, parts, 2),
                           TT_TERM_INTS(terms, 0, 0, 0, 2 * pairs));
        count = 1;
    }
    if (2 * pairs < width)
        parts[count++] = tt_term_slice(terms, x, 3, 2 * pairs, width);
    layer->open &= tt_axes_between(0, shape->rank - 1);
    return merge_heads(terms, tt_term_concat(terms, 3, parts, count), shape);
}

const tt_translation tt_attention_translations[] = {
    {"multihead_attention", translate_multihead_attention, NULL},
    {"scaled_dot_product_attention", translate_dot_product_attention, NULL},
    {"rotary_embedding", translate_rotary_embedding, NULL},
    {0},
};
