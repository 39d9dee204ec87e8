/* Attention, as a whole layer and in the parts that other models are built from. */
#include "ops/attention.h"
#include "base/random.h"
#include "layers/axes.h"
#include "layers/limits.h"
#include "ops/linear.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#define ATTENTION_CAUSAL_HELP "Whether a position attends only to itself and those before it."
#define ATTENTION_DROPOUT_HELP "In training, the probability that an attention weight is dropped."

static tt_dropout attention_dropout(const tt_builder *builder, double probability) {
    return (tt_dropout){builder->training ? probability : 0, tt_random_name_key(builder->name)};
}

/* That `input` is [batch, T, heads * D]. */
static bool expect_merged_heads(tt_builder *builder, tt_tensor input, int64_t heads) {
    if (!tt_expect_rank(builder, input, 3, "[batch, T, num_heads * D]"))
        return false;
    int64_t width = tt_tensor_shape(input).dims[2];
    bool divides = width > 0 && width % heads == 0;
    if (!divides)
        tt_refuse(builder, "num_heads",
                  "is %" PRId64 ", which does not divide the input's width of %" PRId64, heads,
                  width);
    return divides;
}

typedef struct {
    int64_t num_heads, embed_dim, kdim, vdim;
    double dropout;
    bool is_causal, bias, batch_first, add_bias_kv, add_zero_attn;
} multihead_options;

static const tt_option multihead_table[] = {
    {TT_INT(multihead_options, num_heads), .range = TT_POSITIVE,
     .help = "The number of heads, which must divide embed_dim."},
    {TT_FLAG(multihead_options, is_causal), .fallback = "false", .help = ATTENTION_CAUSAL_HELP},
    {TT_NUMBER(multihead_options, dropout), .fallback = "0", .range = TT_ZERO_TO_ONE,
     .help = ATTENTION_DROPOUT_HELP},
    {TT_FLAG(multihead_options, bias), .fallback = "true",
     .help = "Whether the projections add a learned bias."},
    {TT_INT(multihead_options, embed_dim), .fallback = "null", .range = TT_POSITIVE,
     .help = "The length of the input's last axis; inferred, and checked if given."},
    {TT_INT(multihead_options, kdim), .fallback = "null", .range = TT_POSITIVE,
     .help = "The same as embed_dim, since the keys come from the one input."},
    {TT_INT(multihead_options, vdim), .fallback = "null", .range = TT_POSITIVE,
     .help = "The same as embed_dim, since the values come from the one input."},
    {TT_FLAG(multihead_options, batch_first), .fallback = "true", .help = "Must be true."},
    {TT_FLAG(multihead_options, add_bias_kv), .fallback = "false", .help = "Must be false."},
    {TT_FLAG(multihead_options, add_zero_attn), .fallback = "false", .help = "Must be false."},
    {0},
};

static bool multihead_check(tt_builder *builder, const multihead_options *options,
                            tt_tensor input) {
    if (!options->batch_first)
        tt_refuse(builder, "batch_first", "must be true: the batch is always the first axis");
    if (options->add_bias_kv || options->add_zero_attn)
        tt_refuse(builder, options->add_bias_kv ? "add_bias_kv" : "add_zero_attn",
                  "must be false; for a further key, join it to k and v with cat, and use "
                  "scaled_dot_product_attention");
    if (!expect_merged_heads(builder, input, options->num_heads))
        return false;
    int64_t width = tt_tensor_shape(input).dims[2];
    return tt_expect_size(builder, "embed_dim", options->embed_dim, width) &&
           tt_expect_size(builder, "kdim", options->kdim, width) &&
           tt_expect_size(builder, "vdim", options->vdim, width);
}

/* `bias_name` is NULL for none. A bias starts at 0. */
static tt_value *multihead_project(tt_builder *builder, tt_value *x, const tt_state *weight,
                                   const char *bias_name) {
    tt_state bias = {.name = bias_name, .shape = TT_SHAPE(weight->shape.dims[0])};
    tt_value *w = tt_layer_state(builder, weight);
    tt_value *b = bias_name ? tt_layer_state(builder, &bias) : NULL;
    return TT_APPLY(builder->graph, &tt_op_linear, NULL, x, w, b);
}

static tt_tensor multihead_build(tt_builder *builder, const void *values, tt_tensor input) {
    const multihead_options *options = values;
    if (!multihead_check(builder, options, input))
        return input;
    tt_value *x = tt_input_for_each_row(builder, 0);
    tt_value *mask = tt_input_for_each_row(builder, 1);
    int64_t width = tt_tensor_shape(input).dims[2];
    tt_state in = {.name = "in_proj_weight",
                   .shape = TT_SHAPE(3 * width, width),
                   .fill = {TT_FILL_UNIFORM, sqrt(6 / (4 * (double)width))}}; /* Xavier's */
    tt_state out = {.name = "out_proj.weight",
                    .shape = TT_SHAPE(width, width),
                    .fill = {TT_FILL_UNIFORM, 1 / sqrt((double)width)}};
    tt_attention attention = {options->num_heads, NAN, options->is_causal,
                              .dropout = attention_dropout(builder, options->dropout),
                              .packing = input.value->packing};
    x = multihead_project(builder, x, &in, options->bias ? "in_proj_bias" : NULL);
    x = TT_APPLY(builder->graph, &tt_op_attention, &attention, x, NULL, NULL, mask);
    x = multihead_project(builder, x, &out, options->bias ? "out_proj.bias" : NULL);
    return (tt_tensor){x, TT_ROW_MAJOR};
}

typedef struct {
    int64_t num_heads, sliding_window;
    double scale, dropout_p;
    bool is_causal, enable_gqa;
} dot_attention_options;

static const tt_option dot_attention_table[] = {
    {TT_FLAG(dot_attention_options, is_causal), .fallback = "false", .help = ATTENTION_CAUSAL_HELP},
    {TT_NUMBER(dot_attention_options, scale), .fallback = "null",
     .help = "The factor on the scores; by default 1 / sqrt(D)."},
    {TT_NUMBER(dot_attention_options, dropout_p), .fallback = "0", .range = TT_ZERO_TO_ONE,
     .help = ATTENTION_DROPOUT_HELP},
    {TT_FLAG(dot_attention_options, enable_gqa), .fallback = "false",
     .help = "Lets k and v have fewer heads than q, each shared by a group of neighbours."},
    {TT_INT(dot_attention_options, num_heads), .fallback = "null", .range = TT_POSITIVE,
     .help = "If given, q and the output are [batch, T, num_heads * D], as a linear layer gives "
             "and takes them. The width of k says how many heads k and v have."},
    {TT_INT(dot_attention_options, sliding_window), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Unless 0, a position attends only to this many: itself and those just before it. "
             "It needs is_causal."},
    {0},
};

static tt_tensor dot_attention_build(tt_builder *builder, const void *values, tt_tensor input) {
    const dot_attention_options *options = values;
    bool merged = options->num_heads != TT_UNSET;
    if (merged && !expect_merged_heads(builder, input, options->num_heads))
        return input;
    if (fabs(options->scale) > FLT_MAX)
        return tt_refuse(builder, "scale", "%g is too large for a float", options->scale);
    if (options->sliding_window && !options->is_causal)
        return tt_refuse(builder, "sliding_window",
                         "looks back only, so it needs \"is_causal\": true");
    tt_value *operands[4];
    for (int i = 0; i < 4; i++)
        operands[i] = tt_input_for_each_row(builder, i);
    tt_attention attention = {merged ? options->num_heads : 0,
                              options->scale,
                              options->is_causal,
                              .dropout = attention_dropout(builder, options->dropout_p),
                              .window = (size_t)options->sliding_window,
                              .packing = input.value->packing};
    tt_value *y =
        tt_graph_add(builder->graph, &tt_op_attention, &attention, operands, 4)->outputs[0];

    /* A single key head needs no option: PyTorch broadcasts it. */
    const tt_shape *q = &operands[0]->shape, *k = &operands[1]->shape;
    if (q->rank == 4 && k->dims[1] != q->dims[1] && k->dims[1] != 1 && !options->enable_gqa)
        return tt_refuse(builder, "enable_gqa",
                         "must be true, since q has %" PRId64 " heads and k has %" PRId64,
                         q->dims[1], k->dims[1]);
    if (options->sliding_window && !tt_graph_failed(builder->graph) &&
        q->dims[q->rank - 2] > k->dims[k->rank - 2])
        return tt_refuse(builder, "sliding_window", "needs a key for each query");
    return (tt_tensor){y, TT_ROW_MAJOR};
}

enum { ROPE_DEFAULT, ROPE_LINEAR, ROPE_LLAMA3 };
static const char *const rope_types[] = {"default", "linear", "llama3", NULL};

typedef struct {
    int64_t num_heads, rotary_dim, rope_type, original_max_position_embeddings;
    double theta, factor, low_freq_factor, high_freq_factor;
    bool interleaved;
} rotary_options;

static const tt_option rotary_table[] = {
    {TT_NUMBER(rotary_options, theta), .fallback = "10000", .range = TT_POSITIVE,
     .help = "The base, at least 1: pair i turns by theta^(-2i / rotary_dim) for each position."},
    {TT_FLAG(rotary_options, interleaved), .fallback = "false",
     .help = "Pairs neighbours, as GPT-J does, rather than the first half with the second."},
    {TT_INT(rotary_options, rotary_dim), .fallback = "null", .range = TT_POSITIVE,
     .help = "How many of a head's first features turn, an even number; by default all."},
    {TT_INT(rotary_options, num_heads), .fallback = "null", .range = TT_POSITIVE,
     .help = "If given, the input is [batch, T, num_heads * D]."},
    {TT_CHOICE(rotary_options, rope_type), .fallback = "\"default\"", .choices = rope_types,
     .help = "Which pairs turn more slowly, for a longer context: none, all, or the slowest."},
    {TT_NUMBER(rotary_options, factor), .fallback = "1", .range = TT_POSITIVE,
     .help = "For linear and llama3: how many times more slowly, at least 1."},
    {TT_INT(rotary_options, original_max_position_embeddings), .fallback = "8192",
     .range = TT_POSITIVE, .help = "For llama3: the context before it was lengthened."},
    {TT_NUMBER(rotary_options, low_freq_factor), .fallback = "1", .range = TT_POSITIVE,
     .help = "For llama3: a pair that makes fewer turns over that context is slowed in full."},
    {TT_NUMBER(rotary_options, high_freq_factor), .fallback = "4", .range = TT_POSITIVE,
     .help = "For llama3: one that makes more is not slowed. Those between are in part."},
    {0},
};

static tt_rotary_scaling read_rotary_scaling(tt_builder *builder, const rotary_options *options) {
    if (options->rope_type == ROPE_DEFAULT)
        return (tt_rotary_scaling){0};
    if (options->factor < 1)
        tt_refuse(builder, "factor", "expected at least 1, found %g", options->factor);
    if (options->rope_type == ROPE_LINEAR)
        return (tt_rotary_scaling){.factor = options->factor};
    if (options->high_freq_factor < options->low_freq_factor)
        tt_refuse(builder, "high_freq_factor", "is %g, which is below low_freq_factor",
                  options->high_freq_factor);
    return (tt_rotary_scaling){options->factor, (double)options->original_max_position_embeddings,
                               options->low_freq_factor, options->high_freq_factor};
}

static tt_tensor rotary_build(tt_builder *builder, const void *values, tt_tensor input) {
    const rotary_options *options = values;
    bool merged = options->num_heads != TT_UNSET, partial = options->rotary_dim != TT_UNSET;
    tt_shape shape = tt_tensor_shape(input);
    if (merged ? !expect_merged_heads(builder, input, options->num_heads)
               : shape.rank != 3 &&
                     !tt_expect_rank(builder, input, 4, "[batch, heads, T, D] or [batch, T, D]"))
        return input;
    if (options->theta < 1)
        return tt_refuse(builder, "theta", "expected at least 1, found %g", options->theta);
    int64_t width = shape.dims[shape.rank - 1] / (merged ? options->num_heads : 1);
    int64_t turned = partial ? options->rotary_dim : width;
    if (turned % 2 || turned == 0 || turned > width)
        return tt_refuse(builder, partial ? "rotary_dim" : NULL,
                         "features turn in pairs, so rotary_dim must be even and within a head's "
                         "width of %" PRId64 "; found %" PRId64,
                         width, turned);
    int64_t positions = shape.dims[shape.rank - 2];
    if (positions * turned > TT_MAX_ROTARY_ANGLES)
        return tt_refuse(builder, NULL,
                         "%" PRId64 " positions of %" PRId64 " features are more than %d",
                         positions, turned, TT_MAX_ROTARY_ANGLES);
    tt_rotary rotary = {.heads = merged ? options->num_heads : 0,
                        .pairs = turned / 2,
                        .theta = options->theta,
                        .interleaved = options->interleaved,
                        .scaling = read_rotary_scaling(builder, options),
                        .packing = input.value->packing};
    rotary.capacity = rotary.packing ? rotary.packing->longest : 0;
    tt_value *x = tt_input_for_each_row(builder, 0);
    x = tt_rotate(builder->graph, x, rotary);
    /* The graph holds a table for each theta and width, and nothing else that could be so large. */
    if (tt_arena_bytes(&builder->graph->arena) > TT_MAX_ROTARY_BYTES)
        return tt_refuse(builder, NULL, "the model's tables of angles take more than %d MiB",
                         TT_MAX_ROTARY_BYTES >> 20);
    return (tt_tensor){x, TT_ROW_MAJOR};
}

const tt_layer tt_attention_layers[] = {
    {TT_LAYER("multihead_attention", multihead_table, multihead_options, multihead_build),
     .min_inputs = 1, .max_inputs = 2, .integer_inputs = 1U << 1,
     .summary = "Self-attention over [batch, T, embed_dim], between learned projections. A second "
                "input, [batch, T], is a mask: no position attends to one where it is 0."},
    {TT_LAYER("scaled_dot_product_attention", dot_attention_table, dot_attention_options,
              dot_attention_build),
     .min_inputs = 3, .max_inputs = 4, .integer_inputs = 1U << 3,
     .summary = "Attention of q [batch, heads, T, D] over k [batch, heads, S, D] and v [batch, "
                "heads, S, E], giving [batch, heads, T, E]; the heads' axis may be left out. A "
                "fourth input, [batch, S], is a mask: keys where it is 0 are not attended to."},
    {TT_ONE_INPUT_LAYER("rotary_embedding", rotary_table, rotary_options, rotary_build),
     .summary = "Turns pairs of features of [batch, heads, T, D] or [batch, T, D] by angles that "
                "grow with the position. Apply it to attention's queries and keys."},
    {0},
};
