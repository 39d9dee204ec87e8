/* Layers that reduce each window of a sequence or an image to one number per channel. */
#include "ops/pooling.h"
#include "layers/axes.h"
#include "ops/elementwise.h"
#include "ops/packed.h"

#include <inttypes.h>

/* What a layer's table lacks stays zero. */
typedef struct {
    tt_ints kernel_size, stride, padding, dilation;
    bool ceil_mode, count_include_pad, return_indices;
    int64_t divisor_override;
    const cJSON *output_size;
} pooling_options;

/* clang-format off */
#define POOLING_WINDOW_OPTIONS(axes)                                                               \
    {TT_INTS(pooling_options, kernel_size), .range = TT_POSITIVE, .length = (axes),                \
     .help = "The size of a window."},                                                             \
    {TT_INTS(pooling_options, stride), .fallback = "null", .range = TT_POSITIVE, .length = (axes), \
     .help = "The distance between windows; by default their size."},                              \
    {TT_INTS(pooling_options, padding), .fallback = "0", .range = TT_NOT_NEGATIVE,                 \
     .length = (axes),                                                                             \
     .help = "How far a window may start outside the input; at most half of kernel_size."},        \
    {TT_FLAG(pooling_options, ceil_mode), .fallback = "false",                                     \
     .help = "Keeps a last window that runs past the edge."}

#define POOLING_INDICES_OPTION                                                                     \
    {TT_FLAG(pooling_options, return_indices), .fallback = "false",                                \
     .help = "Must be false: a layer has one output."}

#define MAX_POOL_OPTIONS(axes)                                                                     \
    POOLING_WINDOW_OPTIONS(axes),                                                                  \
    {TT_INTS(pooling_options, dilation), .fallback = "1", .range = TT_POSITIVE, .length = (axes),  \
     .help = "The distance between the elements of a window."},                                    \
    POOLING_INDICES_OPTION

#define AVERAGE_POOL_OPTIONS(axes)                                                                 \
    POOLING_WINDOW_OPTIONS(axes),                                                                  \
    {TT_FLAG(pooling_options, count_include_pad), .fallback = "true",                              \
     .help = "Counts the padding in the average, as zeros."}

#define POOLING_SIZE_OPTION                                                                        \
    {TT_ANY(pooling_options, output_size),                                                         \
     .help = "A whole number, or a list with one for each axis, where null keeps the input's."}
/* clang-format on */

static const tt_option max_pool1d_table[] = {MAX_POOL_OPTIONS(1), {0}};
static const tt_option max_pool2d_table[] = {MAX_POOL_OPTIONS(2), {0}};
static const tt_option avg_pool1d_table[] = {AVERAGE_POOL_OPTIONS(1), {0}};
static const tt_option avg_pool2d_table[] = {
    AVERAGE_POOL_OPTIONS(2),
    {TT_INT(pooling_options, divisor_override), .fallback = "null", .range = TT_POSITIVE,
     .help = "Divides each sum by this, not by the window's size."},
    {0},
};
static const tt_option adaptive_max_table[] = {POOLING_SIZE_OPTION, POOLING_INDICES_OPTION, {0}};
static const tt_option adaptive_average_table[] = {POOLING_SIZE_OPTION, {0}};

/* Both of these refuse what does not fit. A sequence is the second axis of `pooling`. */

static void place_sliding_windows(tt_builder *builder, const pooling_options *options, int axes,
                                  tt_pooling *pooling) {
    for (int i = 0, axis = 2 - axes; i < axes; i++, axis++) {
        int64_t kernel = options->kernel_size.items[i], padding = options->padding.items[i];
        if (padding > kernel / 2)
            tt_refuse(builder, "padding",
                      "expected at most %" PRId64 ", half of kernel_size, found %" PRId64,
                      kernel / 2, padding);
        pooling->kernel[axis] = kernel;
        pooling->padding[axis] = padding;
        pooling->stride[axis] = options->stride.count ? options->stride.items[i] : kernel;
        pooling->dilation[axis] = options->dilation.count ? options->dilation.items[i] : 1;
    }
}

static void place_adaptive_windows(tt_builder *builder, const cJSON *size, tt_shape input,
                                   tt_pooling *pooling) {
    int axes = input.rank - 2;
    bool list = cJSON_IsArray(size), ok = !list || cJSON_GetArraySize(size) == axes;
    for (int i = 0; ok && i < axes; i++) {
        const cJSON *item = list ? cJSON_GetArrayItem(size, i) : size;
        int64_t length = input.dims[2 + i];
        ok = ((list && cJSON_IsNull(item)) || tt_json_integer(item, &length)) && length > 0 &&
             length <= INT32_MAX;
        size = ok ? size : item;
        pooling->output[2 - axes + i] = length;
    }
    if (!ok)
        tt_refuse(builder, "output_size",
                  "expected a whole number from 1 to %" PRId32
                  ", or a list of %d such numbers or nulls, found %s",
                  INT32_MAX, axes, tt_json_describe(size).text);
}

/* The largest of some clamped numbers is their largest, clamped. Pooling first leaves a ReLU and
 * its gradient only the small tensor, so the large one need not live until the backward phase. The
 * exception is a window of nothing but padding, which takes dilation. */
static tt_value *apply_max_pool(tt_graph *graph, const tt_pooling *pooling, tt_value *x) {
    const tt_node *clamp = x->producer;
    if (!clamp || clamp->op != &tt_op_clamp || pooling->dilation[0] * pooling->dilation[1] > 1)
        return TT_APPLY(graph, &tt_op_max_pool, pooling, x);
    tt_value *pooled = TT_APPLY(graph, &tt_op_max_pool, pooling, clamp->inputs[0]);
    return TT_APPLY(graph, &tt_op_clamp, clamp->attributes, pooled);
}

/* A layer's variant counts its spatial axes, plus this if it takes the largest, not the average. */
enum { POOL_MAX = 4 };

static tt_tensor pooling_build(tt_builder *builder, const void *values, tt_tensor input) {
    const pooling_options *options = values;
    int axes = builder->layer->variant & ~POOL_MAX;
    if (!tt_expect_spatial(builder, input, axes))
        return input;
    if (options->return_indices)
        return tt_refuse(builder, "return_indices",
                         "true is not supported: a layer has one output");
    tt_pooling pooling = TT_POOLING_IDENTITY;
    pooling.ceil_mode = options->ceil_mode;
    pooling.count_include_pad = options->count_include_pad;
    pooling.divisor_override = TT_MAX(options->divisor_override, 0);
    if (options->output_size)
        place_adaptive_windows(builder, options->output_size, tt_tensor_shape(input), &pooling);
    else
        place_sliding_windows(builder, options, axes, &pooling);
    tt_value *x = tt_in_layout(builder, input, TT_CHANNELS_LAST);
    const cJSON *size = options->output_size;
    if (x->packing && axes == 1 && size &&
        cJSON_GetNumberValue(cJSON_IsArray(size) ? size->child : size) == 1)
        x = tt_pool_packed(builder->graph, x,
                           builder->layer->variant & POOL_MAX ? TT_ROW_MAXIMUM : TT_ROW_MEAN);
    return (tt_tensor){builder->layer->variant & POOL_MAX
                           ? apply_max_pool(builder->graph, &pooling, x)
                           : TT_APPLY(builder->graph, &tt_op_average_pool, &pooling, x),
                       TT_CHANNELS_LAST};
}

#define POOLING_LAYER(name, table, kind)                                                \
    TT_ONE_INPUT_LAYER(name, table, pooling_options, pooling_build), .variant = (kind), \
                                                                     .takes_channels_first = true

const tt_layer tt_pooling_layers[] = {
    {POOLING_LAYER("max_pool1d", max_pool1d_table, 1 | POOL_MAX),
     .summary = "The largest element of each window of " TT_SEQUENCE_PATTERN "."},
    {POOLING_LAYER("max_pool2d", max_pool2d_table, 2 | POOL_MAX),
     .summary = "The largest element of each window of " TT_IMAGE_PATTERN "."},
    {POOLING_LAYER("avg_pool1d", avg_pool1d_table, 1),
     .summary = "The average of each window of " TT_SEQUENCE_PATTERN "."},
    {POOLING_LAYER("avg_pool2d", avg_pool2d_table, 2),
     .summary = "The average of each window of " TT_IMAGE_PATTERN "."},
    {POOLING_LAYER("adaptive_max_pool1d", adaptive_max_table, 1 | POOL_MAX),
     .summary = "Cuts " TT_SEQUENCE_PATTERN
                " into output_size windows, and takes the largest element of each."},
    {POOLING_LAYER("adaptive_max_pool2d", adaptive_max_table, 2 | POOL_MAX),
     .summary = "Cuts " TT_IMAGE_PATTERN
                " into output_size windows, and takes the largest element of each."},
    {POOLING_LAYER("adaptive_avg_pool1d", adaptive_average_table, 1),
     .summary =
         "Cuts " TT_SEQUENCE_PATTERN " into output_size windows, and takes the average of each."},
    {POOLING_LAYER("adaptive_avg_pool2d", adaptive_average_table, 2),
     .summary =
         "Cuts " TT_IMAGE_PATTERN " into output_size windows, and takes the average of each."},
    {0},
};
