/* Linear layers, convolutions, embeddings, and layers that are a tensor of their own. */
#include "onnx/export/translation.h"

#include "ops/constant.h"

tt_term *tt_project(tt_terms *terms, tt_term *x, int rank, tt_term *weight, tt_term *bias,
                    bool transposed) {
    if (rank == 2)
        return tt_with_int(terms, TT_TERM(terms, "Gemm", x, weight, bias), "transB", !transposed);
    tt_term *y =
        TT_TERM(terms, "MatMul", x, transposed ? weight : TT_TERM_TRANSPOSE(terms, weight, 1, 0));
    return bias ? TT_TERM(terms, "Add", y, bias) : y;
}

static tt_term *translate_linear(tt_translator *layer) {
    layer->open &= ~(1U << (layer->shape.rank - 1));
    return tt_project(layer->terms, layer->inputs[0].term, layer->shape.rank,
                      tt_state_term(layer, "weight"), tt_state_term(layer, "bias"),
                      tt_flag_option(layer, "transposed"));
}

/* The padding before each spatial axis, and then that after each. */
static void find_conv_pads(const tt_translator *layer, int axes, int64_t *pads) {
    tt_ints kernel = tt_ints_option(layer, "kernel_size"), given = tt_ints_option(layer, "padding");
    tt_ints dilation = tt_ints_option(layer, "dilation");
    for (int i = 0; i < axes; i++) {
        int64_t both = given.count > 0 ? 2 * given.items[i] : 0;
        if (tt_option_is(layer, "padding", "same"))
            both = (kernel.items[i] - 1) * dilation.items[i];
        pads[i] = both / 2;
        pads[axes + i] = both - both / 2;
    }
}

static tt_term *convolve(tt_translator *layer, tt_term *x) {
    static const char *const lists[][2] = {
        {"kernel_size", "kernel_shape"}, {"stride", "strides"}, {"dilation", "dilations"}};
    tt_terms *terms = layer->terms;
    int axes = layer->shape.rank - 2;
    int64_t pads[4] = {0};
    find_conv_pads(layer, axes, pads);
    if (!tt_option_is(layer, "padding_mode", "zeros"))
        x = tt_pad_spatial_axes(terms, x, axes, pads, pads, tt_word_option(layer, "padding_mode"),
                                NULL);
    tt_term *y =
        TT_TERM(terms, layer->op, x, tt_state_term(layer, "weight"), tt_state_term(layer, "bias"));
    for (size_t i = 0; i < TT_COUNT(lists); i++) {
        tt_ints list = tt_ints_option(layer, lists[i][0]);
        tt_with_ints(terms, y, lists[i][1], list.items, list.count);
    }
    layer->open &= ~(1U << 1);
    tt_with_ints(terms, y, "pads", pads, 2 * axes);
    return tt_with_int(terms, y, "group", tt_int_option(layer, "groups"));
}

static tt_term *translate_conv(tt_translator *layer) {
    return convolve(layer, layer->inputs[0].term);
}

/* Runtimes want output_padding below the stride. Each stride beyond is an input of zeros. */
static tt_term *translate_conv_transpose(tt_translator *layer) {
    tt_ints given = tt_ints_option(layer, "output_padding"),
            stride = tt_ints_option(layer, "stride");
    int rank = layer->shape.rank;
    int64_t zeros[8] = {0}, rest[2] = {0};
    for (int i = 0; i < given.count; i++) {
        zeros[rank + 2 + i] = given.items[i] / stride.items[i];
        rest[i] = given.items[i] % stride.items[i];
    }
    tt_term *x = tt_pad_term(layer->terms, layer->inputs[0].term, rank, zeros, "constant", NULL);
    return tt_with_ints(layer->terms, convolve(layer, x), "output_padding", rest, given.count);
}

static tt_term *translate_embedding(tt_translator *layer) {
    return tt_term_gather(layer->terms, tt_state_term(layer, "weight"), 0, layer->inputs[0].term);
}

static tt_term *translate_positional_embedding(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    const tt_operand *x = &layer->inputs[0];
    tt_term *table = tt_state_term(layer, "weight");
    int64_t offset = tt_int_option(layer, "offset"), rows = tt_int_option(layer, "num_embeddings");
    if (offset)
        table = tt_term_slice(terms, table, 0, offset, rows);
    if (tt_is_open(x, 1) || x->shape.dims[1] < rows - offset)
        table = TT_TERM(terms, "Slice", table, TT_TERM_INTS(terms, 0),
                        tt_lengths_term(terms, x, 1, 2), TT_TERM_INTS(terms, 0));
    layer->open &= ~(1U << 2);
    return TT_TERM(terms, "Add", x->term, table);
}

static tt_term *translate_parameter(tt_translator *layer) {
    const char *name = tt_flag_option(layer, "bare_name") ? "" : "weight";
    return tt_term_unsqueeze(layer->terms, tt_state_term(layer, name), 0);
}

/* The layer has read its numbers into a literal, which it then reshapes or repeats. */
static tt_term *translate_constant(tt_translator *layer) {
    tt_terms *terms = layer->terms;
    const tt_node *node = layer->value->producer;
    while (node->op != &tt_op_literal)
        node = node->inputs[0]->producer;
    const tt_literal *literal = node->attributes;
    if (tt_shape_elements(&literal->shape) == tt_shape_elements(&layer->shape))
        return tt_term_constant(terms, TT_FLOAT32, &layer->shape, literal->data);
    return TT_TERM(terms, "Expand",
                   tt_term_constant(terms, TT_FLOAT32, &literal->shape, literal->data),
                   tt_term_ints(terms, layer->shape.dims, layer->shape.rank));
}

const tt_translation tt_weighted_translations[] = {
    {"linear", translate_linear, NULL},
    {"conv1d", translate_conv, "Conv"},
    {"conv2d", translate_conv, "Conv"},
    {"conv_transpose1d", translate_conv_transpose, "ConvTranspose"},
    {"conv_transpose2d", translate_conv_transpose, "ConvTranspose"},
    {"embedding", translate_embedding, NULL},
    {"positional_embedding", translate_positional_embedding, NULL},
    {"parameter", translate_parameter, NULL},
    {"constant", translate_constant, NULL},
    {0},
};
