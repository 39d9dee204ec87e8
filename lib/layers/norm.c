/* Normalisation layers: of channels, which they want last, and of the last axes. */
#include "ops/norm.h"
#include "layers/axes.h"
#include "ops/arithmetic.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* One struct serves all the tables here. */
typedef struct {
    int64_t num_features, num_channels, num_groups;
    tt_ints normalized_shape;
    double eps, momentum, weight_offset;
    bool affine, elementwise_affine, bias, track_running_stats;
} norm_options;

/* clang-format off */
#define NORM_EPS                                                                                   \
    {TT_NUMBER(norm_options, eps), .fallback = "1e-5", .range = TT_NOT_NEGATIVE,                   \
     .help = "Added to the variance, so that it is never 0."}
#define NORM_WEIGHT(field)                                                                         \
    {TT_FLAG(norm_options, field), .fallback = "true",                                             \
     .help = "Whether to scale the result by a learned weight."}
#define NORM_BIAS                                                                                  \
    {TT_FLAG(norm_options, bias), .fallback = "true",                                              \
     .help = "Whether a learned bias goes with the weight."}
#define NORM_CHANNELS(field)                                                                       \
    {TT_INT(norm_options, field), .fallback = "null", .range = TT_POSITIVE,                        \
     .help = "The input's channels; inferred, and checked if given."}
#define NORM_SHAPE                                                                                 \
    {TT_INTS(norm_options, normalized_shape), .fallback = "null", .range = TT_POSITIVE,            \
     .help = "The lengths of the last axes, which are normalised together; by default the "        \
             "last alone."}
/* clang-format on */

typedef struct {
    tt_value *weight, *bias;
} norm_parameters;

static tt_value *norm_state(tt_builder *builder, const char *name, tt_state_kind kind,
                            const tt_shape *shape, double initial) {
    return tt_layer_state(builder, &(tt_state){.name = name,
                                               .kind = kind,
                                               .shape = *shape,
                                               .fill = {TT_FILL_CONSTANT, initial}});
}

static norm_parameters norm_declare(tt_builder *builder, const tt_shape *shape, bool weight,
                                    bool bias, double offset) {
    norm_parameters parameters = {0};
    if (weight)
        parameters.weight = norm_state(builder, "weight", TT_STATE_PARAMETER, shape, 1 - offset);
    if (weight && offset != 0)
        parameters.weight =
            tt_binary_number(builder->graph, TT_BINARY_ADD, parameters.weight, (float)offset);
    if (weight && bias)
        parameters.bias = norm_state(builder, "bias", TT_STATE_PARAMETER, shape, 0);
    return parameters;
}

static const tt_option batch_norm_table[] = {
    NORM_CHANNELS(num_features),
    NORM_EPS,
    {TT_NUMBER(norm_options, momentum), .fallback = "0.1", .nullable = true,
     .range = TT_ZERO_TO_ONE,
     .help = "Each batch's share in the running statistics; null averages all batches equally."},
    NORM_WEIGHT(affine),
    NORM_BIAS,
    {TT_FLAG(norm_options, track_running_stats), .fallback = "true",
     .help = "Whether to keep running statistics. Without them, a prediction depends on the other "
             "rows of its batch."},
    {0},
};

/* The variant counts the spatial axes, of which batch_norm1d may do without its one. */
static tt_tensor batch_norm_build(tt_builder *builder, const void *values, tt_tensor input) {
    const norm_options *options = values;
    int rank = input.value->shape.rank;
    if (builder->layer->variant == 1 && rank != 2 && rank != 3)
        return tt_refuse_shape(builder, input, "[batch, channels] or " TT_SEQUENCE_PATTERN);
    if (builder->layer->variant == 2 && !tt_expect_spatial(builder, input, 2))
        return input;
    tt_graph *graph = builder->graph;
    tt_shape shape = tt_tensor_shape(input), channels = TT_SHAPE(shape.dims[1]);
    if (!tt_expect_size(builder, "num_features", options->num_features, shape.dims[1]))
        return input;
    norm_parameters parameters =
        norm_declare(builder, &channels, options->affine, options->bias, 0);
    tt_value *mean = NULL, *variance = NULL, *batches = NULL;
    if (options->track_running_stats) {
        mean = norm_state(builder, "running_mean", TT_STATE_BUFFER, &channels, 0);
        variance = norm_state(builder, "running_var", TT_STATE_BUFFER, &channels, 1);
        batches = tt_layer_state(
            builder,
            &(tt_state){.name = "num_batches_tracked", .kind = TT_STATE_BUFFER, .dtype = TT_INT64});
    }
    if (tt_graph_failed(graph))
        return input;

    bool stored = mean && (!builder->training ||
                           (parameters.weight ? parameters.weight : mean)->state->frozen);
    size_t count = (size_t)shape.dims[0] * tt_shape_span(&shape, 2, shape.rank);
    if (builder->training && !stored && count == 1)
        return tt_refuse(
            builder, NULL,
            "a batch of 1 row has one value per channel, and training needs at least 2 "
            "to find a variance; use a larger batch, or layer_norm");

    if (!stored)
        tt_note_joined_rows(builder);
    tt_channel_norm norm = {.eps = options->eps, .stored = stored};
    tt_value *x = tt_in_layout(builder, input, TT_CHANNELS_LAST);
    const tt_node *node = TT_NODE(graph, &tt_op_channel_norm, &norm, x, parameters.weight,
                                  parameters.bias, stored ? mean : NULL, stored ? variance : NULL);
    if (mean && !stored) {
        tt_running_statistics running = {options->momentum, count};
        graph->phase = TT_BACKWARD;
        TT_NODE(graph, &tt_op_running_statistics, &running, mean, variance, batches,
                node->outputs[1], node->outputs[2]);
        graph->phase = TT_FORWARD;
    }
    return (tt_tensor){node->outputs[0], shape.rank > 2 ? TT_CHANNELS_LAST : TT_ROW_MAJOR};
}

#define BATCH_NORM_SUMMARY(shapes)                                                              \
    "Brings each channel of " shapes " to mean 0 and variance 1: by the batch's statistics in " \
    "training, and by the running ones otherwise or when its weight is frozen."

static const tt_option group_norm_table[] = {
    {TT_INT(norm_options, num_groups), .range = TT_POSITIVE,
     .help = "How many equal groups the channels form."},
    NORM_CHANNELS(num_channels),
    NORM_EPS,
    NORM_WEIGHT(affine),
    NORM_BIAS,
    {0},
};

static tt_tensor group_norm_build(tt_builder *builder, const void *values, tt_tensor input) {
    const norm_options *options = values;
    tt_shape shape = tt_tensor_shape(input);
    if (shape.rank < 2)
        return tt_refuse_shape(builder, input, "[batch, channels, ...]");
    int64_t channels = shape.dims[1];
    if (!tt_expect_size(builder, "num_channels", options->num_channels, channels))
        return input;
    if (channels % options->num_groups)
        return tt_refuse(builder, "num_groups",
                         "is %" PRId64 ", which does not divide the input's %" PRId64 " channels",
                         options->num_groups, channels);

    norm_parameters parameters =
        norm_declare(builder, &TT_SHAPE(channels), options->affine, options->bias, 0);
    tt_channel_norm norm = {.eps = options->eps, .groups = options->num_groups};
    tt_value *x = tt_in_layout(builder, input, TT_CHANNELS_LAST);
    tt_value *y = TT_APPLY(builder->graph, &tt_op_channel_norm, &norm, x, parameters.weight,
                           parameters.bias, NULL, NULL);
    return (tt_tensor){y, shape.rank > 2 ? TT_CHANNELS_LAST : TT_ROW_MAJOR};
}

/* The variant says whether the mean is taken off. */
static tt_tensor last_axes_norm_build(tt_builder *builder, const void *values, tt_tensor input) {
    const norm_options *options = values;
    bool centred = builder->layer->variant;
    tt_shape shape = tt_tensor_shape(input);
    if (shape.rank < 2)
        return tt_refuse_shape(builder, input, "[batch, ..., features]");
    const tt_ints *given = &options->normalized_shape;
    tt_shape row = {.rank = TT_MAX(given->count, 1)};
    bool fits = row.rank < shape.rank;
    for (int i = 0; fits && i < row.rank; i++) {
        row.dims[i] = shape.dims[shape.rank - row.rank + i];
        fits = given->count == 0 || given->items[i] == row.dims[i];
    }
    if (!fits)
        return tt_refuse(builder, "normalized_shape",
                         "must be the last lengths of the input %s, without the batch; leave it "
                         "out for the last alone",
                         tt_shape_format(&shape).text);

    norm_parameters parameters = norm_declare(builder, &row, options->elementwise_affine,
                                              centred && options->bias, options->weight_offset);
    tt_last_axes_norm norm = {isnan(options->eps) ? FLT_EPSILON : (float)options->eps, row.rank,
                              centred};
    tt_value *x = tt_in_layout(builder, input, TT_ROW_MAJOR);
    return (tt_tensor){
        TT_APPLY(builder->graph, &tt_op_layer_norm, &norm, x, parameters.weight, parameters.bias),
        TT_ROW_MAJOR};
}

static const tt_option layer_norm_table[] = {
    NORM_SHAPE, NORM_EPS, NORM_WEIGHT(elementwise_affine), NORM_BIAS, {0},
};

static const tt_option rms_norm_table[] = {
    NORM_SHAPE,
    {TT_NUMBER(norm_options, eps), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "Added to the mean square; by default a float's epsilon, 1.19e-7."},
    NORM_WEIGHT(elementwise_affine),
    {TT_NUMBER(norm_options, weight_offset), .fallback = "0",
     .help = "Added to the weight, which starts at 1 less this. Gemma's is 1."},
    {0},
};

const tt_layer tt_norm_layers[] = {
    {TT_ONE_INPUT_LAYER("batch_norm1d", batch_norm_table, norm_options, batch_norm_build),
     .variant = 1, .takes_channels_first = true,
     .summary = BATCH_NORM_SUMMARY("[batch, channels] or [batch, channels, length]")},
    {TT_ONE_INPUT_LAYER("batch_norm2d", batch_norm_table, norm_options, batch_norm_build),
     .variant = 2, .takes_channels_first = true,
     .summary = BATCH_NORM_SUMMARY("[batch, channels, height, width]")},
    {TT_ONE_INPUT_LAYER("group_norm", group_norm_table, norm_options, group_norm_build),
     .takes_channels_first = true,
     .summary =
         "Brings each group of channels, in each row of [batch, channels, ...], to mean 0 and "
         "variance 1."},
    {TT_ONE_INPUT_LAYER("layer_norm", layer_norm_table, norm_options, last_axes_norm_build),
     .variant = true,
     .summary = "Brings the last axis, or the last several, to mean 0 and variance 1."},
    {TT_ONE_INPUT_LAYER("rms_norm", rms_norm_table, norm_options, last_axes_norm_build),
     .summary = "Divides the last axis, or the last several, by their root mean square."},
    {0},
};
