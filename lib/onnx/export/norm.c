/* Normalisation layers. */
#include "onnx/export/translation.h"

#include <float.h>
#include <math.h>

/* The layer's state, or if it has none, `value` in the shape of those axes of its input. */
static tt_term *state_or_constant(tt_translator *layer, const char *name, float value, int first,
                                  int end) {
    tt_term *state = tt_state_term(layer, name);
    return state ? state
                 : tt_term_filled(layer->terms,
                                  tt_lengths_term(layer->terms, &layer->inputs[0], first, end),
                                  value);
}

/* Applies the weight and the bias, if there are any, with `spatial` axes after theirs. */
static tt_term *scale_and_shift(tt_translator *layer, tt_term *y, int spatial) {
    static const char *const steps[][2] = {{"weight", "Mul"}, {"bias", "Add"}};
    tt_terms *terms = layer->terms;
    for (size_t i = 0; i < TT_COUNT(steps); i++) {
        tt_term *state = tt_state_term(layer, steps[i][0]);
        if (state && spatial)
            state = TT_TERM(terms, "Unsqueeze", state,
                            tt_term_axes(terms, tt_axes_between(1, 1 + spatial)));
        if (state)
            y = TT_TERM(terms, steps[i][1], y, state);
    }
    return y;
}

static tt_term *divide_by_rms(tt_terms *terms, tt_term *x, unsigned axes, double eps) {
    tt_term *squares = TT_TERM(terms, "Pow", x, tt_term_float(terms, 2));
    tt_term *mean = tt_term_reduce(terms, "ReduceMean", squares, axes, true);
    tt_term *root = TT_TERM(terms, "Sqrt", TT_TERM(terms, "Add", mean, tt_term_float(terms, eps)));
    return TT_TERM(terms, "Div", x, root);
}

static tt_term *translate_batch_norm(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    tt_term *x = layer->inputs[0].term;
    double eps = tt_number_option(layer, "eps");
    if (tt_flag_option(layer, "track_running_stats")) {
        tt_term *y =
            TT_TERM(terms, "BatchNormalization", x, state_or_constant(layer, "weight", 1, 1, 2),
                    state_or_constant(layer, "bias", 0, 1, 2), tt_state_term(layer, "running_mean"),
                    tt_state_term(layer, "running_var"));
        return tt_with_float(terms, y, "epsilon", eps);
    }
    unsigned axes = tt_axes_between(0, layer->shape.rank) & ~(1U << 1);
    tt_term *centred = TT_TERM(terms, "Sub", x, tt_term_reduce(terms, "ReduceMean", x, axes, true));
    return scale_and_shift(layer, divide_by_rms(terms, centred, axes, eps), layer->shape.rank - 2);
}

/* GroupNormalization is an operator only from opset 18, and changed its meaning at 21. */
static tt_term *translate_group_norm(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    const tt_operand *x = &layer->inputs[0];
    int64_t groups = tt_int_option(layer, "num_groups");
    tt_term *grouped = TT_TERM(terms, "Reshape", x->term, TT_TERM_INTS(terms, 0, groups, -1));
    tt_term *each = TT_TERM_INTS(terms, groups);
    tt_term *y = TT_TERM(terms, "InstanceNormalization", grouped, tt_term_filled(terms, each, 1),
                         tt_term_filled(terms, each, 0));
    tt_with_float(terms, y, "epsilon", tt_number_option(layer, "eps"));
    y = TT_TERM(terms, "Reshape", y, TT_TERM(terms, "Shape", x->term));
    return scale_and_shift(layer, y, x->shape.rank - 2);
}

static int normalized_axis_count(const tt_translator *layer) {
    return TT_MAX(tt_ints_option(layer, "normalized_shape").count, 1);
}

static tt_term *translate_layer_norm(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    int rank = layer->shape.rank, count = normalized_axis_count(layer);
    tt_term *y = TT_TERM(terms, "LayerNormalization", layer->inputs[0].term,
                         state_or_constant(layer, "weight", 1, rank - count, rank),
                         tt_state_term(layer, "bias"));
    tt_with_int(terms, y, "axis", -count);
    return tt_with_float(terms, y, "epsilon", tt_number_option(layer, "eps"));
}

static tt_term *translate_rms_norm(tt_translator *layer) {
    int rank = layer->shape.rank;
    double eps = tt_number_option(layer, "eps");
    tt_term *y = divide_by_rms(layer->terms, layer->inputs[0].term,
                               tt_axes_between(rank - normalized_axis_count(layer), rank),
                               isnan(eps) ? FLT_EPSILON : eps);
    double offset = tt_number_option(layer, "weight_offset");
    tt_term *weight = offset != 0 ? tt_state_term(layer, "weight") : NULL;
    if (!weight)
        return scale_and_shift(layer, y, 0);
    weight = TT_TERM(layer->terms, "Add", weight, tt_term_float(layer->terms, offset));
    return TT_TERM(layer->terms, "Mul", y, weight);
}

const tt_translation tt_norm_translations[] = {
    {"batch_norm1d", translate_batch_norm, NULL}, {"batch_norm2d", translate_batch_norm, NULL},
    {"group_norm", translate_group_norm, NULL},   {"layer_norm", translate_layer_norm, NULL},
    {"rms_norm", translate_rms_norm, NULL},       {0},
};
