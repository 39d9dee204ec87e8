/* Layers that give a tensor's elements another shape or order. */
#include "layers/axes.h"
#include "ops/arithmetic.h"
#include "ops/layout.h"

#include <inttypes.h>

typedef struct {
    int64_t start_dim, end_dim;
} flatten_options;

static const tt_option flatten_table[] = {
    {TT_INT(flatten_options, start_dim), .fallback = "1", .help = "The first axis to join."},
    {TT_INT(flatten_options, end_dim), .fallback = "-1", .help = "The last axis to join."},
    {0},
};

static tt_tensor flatten_build(tt_builder *builder, const void *options, tt_tensor input) {
    const flatten_options *flatten = options;
    tt_shape shape = tt_tensor_shape(input);
    int first, last;
    if (!tt_resolve_dim(builder, "start_dim", flatten->start_dim, shape.rank, &first) ||
        !tt_resolve_dim(builder, "end_dim", flatten->end_dim, shape.rank, &last) || first > last)
        return tt_refuse(builder, "start_dim", "may not come after \"end_dim\"");
    shape.dims[first] = (int64_t)tt_shape_span(&shape, first, last + 1);
    for (int axis = last; axis > first; axis--)
        shape = tt_shape_remove(&shape, axis);
    return tt_reshaped(builder, input, &shape);
}

/* Appends `lengths`, whose product must be `total`. One may be -1, for what is left. */
static bool append_factors(tt_builder *builder, const char *option, tt_shape *shape,
                           tt_ints lengths, int64_t total) {
    int first = shape->rank, open = -1;
    if (!tt_append_lengths(builder, option, shape, lengths))
        return false;
    int64_t rest = total;
    for (int axis = first; axis < shape->rank; axis++) {
        int64_t length = shape->dims[axis];
        if (length == -1 && open < 0) {
            open = axis;
        } else if (length < 1) {
            tt_refuse(builder, option, "expected lengths above 0, and at most one -1");
            return false;
        } else {
            rest = rest % length ? 0 : rest / length;
        }
    }
    if (open >= 0)
        shape->dims[open] = rest;
    if (open >= 0 ? rest == 0 : rest != 1)
        tt_refuse(builder, option,
                  "the product of the lengths must be %" PRId64 ", the batch not counted", total);
    return !tt_graph_failed(builder->graph);
}

typedef struct {
    tt_ints shape;
} reshape_options;

static const tt_option reshape_table[] = {
    {TT_INTS(reshape_options, shape),
     .help = "The new shape, without the batch. One length may be -1, for what is left."},
    {0},
};

static tt_tensor reshape_build(tt_builder *builder, const void *options, tt_tensor input) {
    tt_shape shape = TT_SHAPE(tt_has_rows(builder, input) ? tt_row_count(builder, input) : 1);
    int64_t total = (int64_t)tt_value_elements(input.value) / shape.dims[0];
    if (!append_factors(builder, "shape", &shape, ((const reshape_options *)options)->shape, total))
        return input;
    return tt_reshaped(builder, input, &shape);
}

typedef struct {
    int64_t dim;
    tt_ints sizes, unflattened_size;
} unflatten_options;

static const tt_option unflatten_table[] = {
    {TT_INT(unflatten_options, dim), .help = "The axis to split."},
    {TT_INTS(unflatten_options, sizes), .fallback = "null",
     .help = "The lengths to split it into. One may be -1, for what is left."},
    {TT_INTS(unflatten_options, unflattened_size), .fallback = "null",
     .help = "Another name for sizes, as in nn.Unflatten."},
    {0},
};

static tt_tensor unflatten_build(tt_builder *builder, const void *values, tt_tensor input) {
    const unflatten_options *options = values;
    tt_ints sizes = options->sizes.count ? options->sizes : options->unflattened_size;
    if (!options->sizes.count == !options->unflattened_size.count)
        return tt_refuse(builder, NULL, "needs either \"sizes\" or \"unflattened_size\"");
    tt_shape from = tt_tensor_shape(input), shape = from;
    int axis;
    if (!tt_resolve_dim(builder, "dim", options->dim, from.rank, &axis))
        return input;
    /* Axis 0 may give back what a flatten joined to the batch, and no more. */
    bool splits_rows = axis == 0 && tt_has_rows(builder, input);
    int64_t rows = splits_rows ? tt_row_count(builder, input) : 1;
    if (splits_rows && sizes.items[0] != -1)
        return tt_refuse(builder, "sizes", "must start with -1 for the batch, whose size varies");
    shape.rank = axis;
    if (!append_factors(builder, "sizes", &shape, sizes, from.dims[axis] / rows) ||
        !tt_append_lengths(builder, "sizes", &shape,
                           (tt_ints){from.rank - axis - 1, from.dims + axis + 1}))
        return input;
    shape.dims[0] *= rows;
    return tt_reshaped(builder, input, &shape);
}

typedef struct {
    tt_ints dim;
} squeeze_options;

static const tt_option squeeze_table[] = {
    {TT_INTS(squeeze_options, dim), .fallback = "null",
     .help = "The axis or axes to drop if of length 1; by default all but the batch."},
    {0},
};

static tt_tensor squeeze_build(tt_builder *builder, const void *values, tt_tensor input) {
    const squeeze_options *options = values;
    tt_shape shape = tt_tensor_shape(input);
    unsigned named = ~1U, axes = 0;
    if (options->dim.count && !tt_resolve_inner_dims(builder, "dim", options->dim, input, &named))
        return input;
    for (int axis = 0; axis < shape.rank; axis++)
        axes |= (unsigned)(shape.dims[axis] == 1) << axis;
    return tt_drop_axes(builder, input, axes & named);
}

typedef struct {
    int64_t dim;
} unsqueeze_options;

static const tt_option unsqueeze_table[] = {
    {TT_INT(unsqueeze_options, dim), .help = "Where the new axis is in the result."},
    {0},
};

static tt_tensor unsqueeze_build(tt_builder *builder, const void *options, tt_tensor input) {
    return tt_insert_axis(builder, input, ((const unsqueeze_options *)options)->dim);
}

/* Moves nothing if the value, as it is stored, stands for the result in either layout. So going
 * between a convolution's [batch, C, T] and a sequence's [batch, T, C] is free. */
static tt_tensor permute_tensor(tt_builder *builder, tt_tensor x, tt_axes axes) {
    int rank = x.value->shape.rank;
    bool is_channels_last = rank > 2;
    for (int axis = 0; axis < rank; axis++) {
        axes.from[axis] = tt_stored_axis(x, axes.from[axis]);
        is_channels_last &=
            axes.from[axis] == tt_stored_axis((tt_tensor){x.value, TT_CHANNELS_LAST}, axis);
    }
    if (is_channels_last)
        return (tt_tensor){x.value, TT_CHANNELS_LAST};
    return (tt_tensor){tt_permute(builder->graph, x.value, &axes), TT_ROW_MAJOR};
}

typedef struct {
    int64_t dim0, dim1;
} transpose_options;

static const tt_option transpose_table[] = {
    {TT_INT(transpose_options, dim0), .help = "One axis."},
    {TT_INT(transpose_options, dim1), .help = "The other."},
    {0},
};

static tt_tensor transpose_build(tt_builder *builder, const void *values, tt_tensor input) {
    const transpose_options *options = values;
    int first, second;
    if (!tt_resolve_inner_dim(builder, "dim0", options->dim0, input, &first) ||
        !tt_resolve_inner_dim(builder, "dim1", options->dim1, input, &second))
        return input;
    tt_axes axes = tt_axes_identity();
    axes.from[first] = second;
    axes.from[second] = first;
    return permute_tensor(builder, input, axes);
}

static int follow_transposed_axis(const void *values, const tt_shape *input, const tt_shape *output,
                                  int axis) {
    const transpose_options *options = values;
    int first = tt_axis_from_dim(options->dim0, input->rank);
    int second = tt_axis_from_dim(options->dim1, output->rank);
    return axis == first ? second : axis == second ? first : axis;
}

typedef struct {
    tt_ints dims;
} permute_options;

static const tt_option permute_table[] = {
    {TT_INTS(permute_options, dims),
     .help = "The input's axes in their new order, starting with the batch, 0."},
    {0},
};

static tt_tensor permute_build(tt_builder *builder, const void *options, tt_tensor input) {
    tt_ints dims = ((const permute_options *)options)->dims;
    int rank = input.value->shape.rank;
    tt_axes axes = tt_axes_identity();
    unsigned seen = 0;
    for (int i = 0; i < rank && dims.count == rank; i++)
        if (tt_resolve_dim(builder, "dims", dims.items[i], rank, &axes.from[i]))
            seen |= 1U << axes.from[i];
    if (seen != (1U << rank) - 1)
        return tt_refuse(builder, "dims", "expected each of the axes 0 to %d once", rank - 1);
    if (axes.from[0] != 0 && tt_has_rows(builder, input))
        return tt_refuse(builder, "dims", "must start with 0, since the batch stays first");
    return permute_tensor(builder, input, axes);
}

static int follow_permuted_axis(const void *values, const tt_shape *input, const tt_shape *output,
                                int axis) {
    const permute_options *options = values;
    for (int i = 0; i < output->rank; i++)
        if (tt_axis_from_dim(options->dims.items[i], input->rank) == axis)
            return i;
    return -1;
}

typedef struct {
    tt_ints size;
} expand_options;

static const tt_option expand_table[] = {
    {TT_INTS(expand_options, size),
     .help = "The new length of each axis, or -1 to keep it. The first, the batch's, is -1."},
    {0},
};

static tt_tensor expand_build(tt_builder *builder, const void *options, tt_tensor x) {
    tt_ints size = ((const expand_options *)options)->size;
    tt_shape shape = tt_tensor_shape(x), stored = x.value->shape;
    if (size.count != shape.rank || size.items[0] != -1)
        return tt_refuse(builder, "size", "expected %d lengths for %s, the first -1 for the batch",
                         shape.rank, tt_shape_format(&shape).text);
    for (int axis = 1; axis < shape.rank; axis++) {
        int64_t length = size.items[axis] == -1 ? shape.dims[axis] : size.items[axis];
        if (length < 1 || (shape.dims[axis] != 1 && shape.dims[axis] != length))
            return tt_refuse(builder, "size", "cannot expand axis %d of %s to %" PRId64, axis,
                             tt_shape_format(&shape).text, length);
        stored.dims[tt_stored_axis(x, axis)] = length;
    }
    return (tt_tensor){tt_broadcast(builder->graph, x.value, &stored), x.layout};
}

/* Each of these layers has one input, of floats or integers. */
#define RESHAPING_LAYER(name) \
    TT_ONE_INPUT_LAYER(#name, name##_table, name##_options, name##_build), .integer_inputs = 1U << 0

const tt_layer tt_reshape_layers[] = {
    {RESHAPING_LAYER(flatten), .follow_axis = tt_follow_reshaped_axis,
     .summary = "Joins a range of axes into one: [batch, C, H, W] becomes [batch, C * H * W]."},
    {RESHAPING_LAYER(reshape), .follow_axis = tt_follow_reshaped_axis,
     .summary = "Gives each row another shape, with the same elements in the same order."},
    {RESHAPING_LAYER(unflatten), .follow_axis = tt_follow_reshaped_axis,
     .summary = "Splits an axis into several: [batch, H * W] becomes [batch, H, W]."},
    {RESHAPING_LAYER(squeeze), .follow_axis = tt_follow_reshaped_axis,
     .summary = "Drops axes of length 1: [batch, 1, D] becomes [batch, D]."},
    {RESHAPING_LAYER(unsqueeze), .follow_axis = tt_follow_reshaped_axis,
     .summary = "Adds an axis of length 1: [batch, T] with dim -1 becomes [batch, T, 1]."},
    {RESHAPING_LAYER(transpose), .follow_axis = follow_transposed_axis,
     .summary = "Swaps two axes: [batch, C, T] becomes [batch, T, C]."},
    {RESHAPING_LAYER(permute), .follow_axis = follow_permuted_axis,
     .summary = "Reorders the axes: [0, 2, 3, 1] takes [batch, C, H, W] to [batch, H, W, C]."},
    {RESHAPING_LAYER(expand),
     .summary = "Repeats axes of length 1: [batch, 1, D] becomes [batch, T, D]."},
    {0},
};
