/* Layers that cut, pad and join tensors along an axis. They keep a channels-last layout. */
#include "ops/slice.h"
#include "layers/axes.h"
#include "ops/arithmetic.h"
#include "ops/packed.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    int64_t dim, start, end, step;
} slice_options;

static const tt_option slice_table[] = {
    {TT_INT(slice_options, dim), .help = "The axis to cut."},
    {TT_LONG(slice_options, start), .fallback = "null",
     .help = "The first position; a negative one counts from the end. By default 0."},
    {TT_LONG(slice_options, end), .fallback = "null",
     .help = "The position to stop before, counted likewise. By default the axis's length."},
    {TT_INT(slice_options, step), .fallback = "1", .range = TT_POSITIVE,
     .help = "The distance between the positions taken."},
    {0},
};

static int64_t slice_bound(int64_t given, int64_t fallback, int64_t length) {
    if (given == TT_UNSET)
        return fallback;
    return given < 0 ? TT_MAX(given + length, 0) : TT_MIN(given, length);
}

static tt_tensor slice_build(tt_builder *builder, const void *values, tt_tensor x) {
    const slice_options *options = values;
    int axis;
    if (!tt_resolve_inner_dim(builder, "dim", options->dim, x, &axis))
        return x;
    int64_t length = tt_tensor_shape(x).dims[axis];
    int64_t start = slice_bound(options->start, 0, length);
    int64_t end = slice_bound(options->end, length, length);
    if (start >= end)
        return tt_refuse(builder, NULL,
                         "takes nothing: it runs from %" PRId64 " to %" PRId64
                         " on an axis of length %" PRId64,
                         start, end, length);
    tt_slice slice = {.axis = tt_stored_axis(x, axis),
                      .start = start,
                      .step = options->step,
                      .length = (end - start - 1) / options->step + 1};
    return (tt_tensor){tt_slice_of(builder->graph, x.value, &slice), x.layout};
}

static int follow_sliced_axis(const void *values, const tt_shape *input, const tt_shape *output,
                              int axis) {
    (void)values;
    return output->dims[axis] == input->dims[axis] ? axis : -1;
}

typedef struct {
    int64_t dim, index;
} select_options;

static const tt_option select_table[] = {
    {TT_INT(select_options, dim), .help = "The axis to pick from, which is dropped."},
    {TT_INT(select_options, index), .help = "The position; -1 is the last."},
    {0},
};

static tt_tensor select_build(tt_builder *builder, const void *values, tt_tensor x) {
    const select_options *options = values;
    int axis;
    if (!tt_resolve_inner_dim(builder, "dim", options->dim, x, &axis))
        return x;
    int64_t length = tt_tensor_shape(x).dims[axis], index = options->index;
    if (index < -length || index >= length)
        return tt_refuse(builder, "index", "expected %" PRId64 " to %" PRId64 ", found %" PRId64,
                         -length, length - 1, index);
    if (tt_packed_axes(x) >> axis & 1)
        x.value = tt_pool_packed(builder->graph, x.value, index ? TT_ROW_LAST : TT_ROW_FIRST);
    x.value = tt_narrow(builder->graph, x.value, tt_stored_axis(x, axis),
                        index < 0 ? index + length : index, 1);
    return tt_drop_axes(builder, x, 1U << axis);
}

static int follow_selected_axis(const void *values, const tt_shape *input, const tt_shape *output,
                                int axis) {
    (void)output;
    int dropped = tt_axis_from_dim(((const select_options *)values)->dim, input->rank);
    return axis == dropped ? -1 : axis - (axis > dropped);
}

typedef struct {
    tt_ints pad;
    int64_t mode;
    double value;
} pad_options;

/* In the order of tt_edge. */
static const char *const pad_modes[] = {"constant", "reflect", "replicate", "circular", NULL};

static const tt_option pad_table[] = {
    {TT_INTS(pad_options, pad),
     .help = "How much to add before and after the last axis, then the one before it, and so on. "
             "A negative amount crops."},
    {TT_CHOICE(pad_options, mode), .fallback = "\"constant\"", .choices = pad_modes,
     .help = "What the new positions hold."},
    {TT_NUMBER(pad_options, value), .fallback = "null",
     .help = "The number for the constant mode; by default 0."},
    {0},
};

static tt_tensor pad_axis(tt_builder *builder, tt_tensor x, int axis, tt_slice slice,
                          int64_t before, int64_t after) {
    int64_t length = tt_tensor_shape(x).dims[axis];
    int64_t kept = length + TT_MIN(before, 0) + TT_MIN(after, 0);
    if (kept < 1)
        return tt_refuse(builder, "pad", "crops all of axis %d, of length %" PRId64, axis, length);
    int64_t most = slice.edge == TT_EDGE_REFLECT    ? length - 1
                   : slice.edge == TT_EDGE_CIRCULAR ? kept
                                                    : INT64_MAX;
    if (TT_MAX(before, after) > most)
        return tt_refuse(builder, "pad", "the %s mode can add at most %" PRId64 " to axis %d",
                         pad_modes[slice.edge], most, axis);
    slice.axis = tt_stored_axis(x, axis);
    slice.start = -before;
    slice.length = length + before + after;
    if (slice.edge == TT_EDGE_CIRCULAR) { /* alone among the modes, it sees only what is kept */
        x.value = tt_narrow(builder->graph, x.value, slice.axis, TT_MAX(-before, 0), kept);
        slice.start = TT_MIN(-before, 0);
    }
    return (tt_tensor){tt_slice_of(builder->graph, x.value, &slice), x.layout};
}

static tt_tensor pad_build(tt_builder *builder, const void *values, tt_tensor x) {
    const pad_options *options = values;
    int rank = x.value->shape.rank, count = options->pad.count;
    double value = isnan(options->value) ? 0 : options->value;
    tt_slice slice = {.edge = (tt_edge)options->mode, .step = 1, .value = value};
    if (count % 2 || count / 2 > rank)
        return tt_refuse(builder, "pad",
                         "expected two amounts for each of up to %d axes, found %d amounts",
                         rank - 1, count);
    if (value != 0 && slice.edge != TT_EDGE_CONSTANT)
        return tt_refuse(builder, "value", "is only for the constant mode");
    if (x.value->dtype == TT_INT32 && (value != floor(value) || fabs(value) > INT32_MAX))
        return tt_refuse(builder, "value",
                         "expected a whole number within 32 bits, since the "
                         "input is int64");
    for (int i = 0; i < count; i += 2) {
        int64_t before = options->pad.items[i], after = options->pad.items[i + 1];
        int axis;
        if ((before || after) && tt_resolve_inner_dim(builder, "pad", rank - 1 - i / 2, x, &axis))
            x = pad_axis(builder, x, axis, slice, before, after);
    }
    return x;
}

typedef struct {
    int64_t dim;
} join_options;

static const tt_option join_table[] = {
    {TT_INT(join_options, dim), .help = "The axis of the result along which the inputs lie."},
    {0},
};

/* The input that sets the batch and the layout: the largest that has rows, if any has. */
static tt_tensor choose_main_part(tt_builder *builder, tt_tensor main_part) {
    const tt_tensor *parts = builder->inputs;
    size_t most = 0;
    for (int i = 0; i < builder->input_count; i++) {
        if (tt_value_elements(parts[i].value) > most && tt_has_rows(builder, parts[i])) {
            main_part = parts[i];
            most = tt_value_elements(main_part.value);
        }
    }
    return main_part;
}

/* The part's value, in the layout of `main_part` and repeated for its rows. */
static tt_value *fit_part(tt_builder *builder, tt_tensor part, tt_tensor main_part, int axis) {
    tt_shape own = tt_tensor_shape(part), wanted = tt_tensor_shape(main_part), compared = own;
    bool repeats =
        own.dims[0] == 1 && !tt_has_rows(builder, part) && tt_has_rows(builder, main_part);
    compared.dims[0] = repeats ? wanted.dims[0] : own.dims[0];
    compared.dims[axis] = wanted.dims[axis];
    if (!tt_shape_equal(&compared, &wanted))
        tt_refuse(builder, "inputs", "the shapes %s and %s may differ only along axis %d",
                  tt_shape_format(&wanted).text, tt_shape_format(&own).text, axis);
    if (!tt_expect_rows_in_line(builder, part, main_part))
        return part.value;
    tt_value *x = tt_in_layout(builder, part, main_part.layout);
    tt_shape stored = x->shape;
    stored.dims[0] = repeats ? wanted.dims[0] : own.dims[0];
    return tt_broadcast(builder->graph, x, &stored);
}

static tt_tensor cat_build(tt_builder *builder, const void *values, tt_tensor first) {
    const join_options *options = values;
    const tt_tensor *inputs = builder->inputs;
    int input_count = builder->input_count;
    tt_graph *graph = builder->graph;
    tt_tensor main_part = choose_main_part(builder, first);
    tt_value **parts =
        tt_arena_allocate(&graph->arena, (size_t)input_count, sizeof(tt_value *), &graph->error);
    int axis;
    if (!parts || !tt_resolve_inner_dim(builder, "dim", options->dim, main_part, &axis))
        return main_part;
    bool has_floats = false;
    for (int i = 0; i < input_count; i++)
        has_floats |= inputs[i].value->dtype == TT_FLOAT32;
    for (int i = 0; i < input_count; i++) {
        tt_value *part = fit_part(builder, inputs[i], main_part, axis);
        parts[i] = has_floats ? tt_to_float(graph, part) : part;
    }
    axis = tt_stored_axis(main_part, axis);
    tt_node *node = tt_graph_add(graph, &tt_op_concatenate, &axis, parts, input_count);
    return (tt_tensor){node->outputs[0], main_part.layout};
}

static tt_tensor stack_build(tt_builder *builder, const void *options, tt_tensor input) {
    tt_graph *graph = builder->graph;
    tt_tensor *parts = tt_arena_allocate(&graph->arena, (size_t)builder->input_count, sizeof *parts,
                                         &graph->error);
    if (!parts)
        return input;
    for (int i = 0; i < builder->input_count; i++)
        parts[i] =
            tt_insert_axis(builder, builder->inputs[i], ((const join_options *)options)->dim);
    builder->inputs = parts;
    return cat_build(builder, options, parts[0]);
}

const tt_layer tt_slice_layers[] = {
    {TT_ONE_INPUT_LAYER("slice", slice_table, slice_options, slice_build),
     .integer_inputs = 1U << 0, .follow_axis = follow_sliced_axis,
     .summary = "A range of positions along an axis, as Python's start:end:step."},
    {TT_ONE_INPUT_LAYER("select", select_table, select_options, select_build),
     .integer_inputs = 1U << 0, .follow_axis = follow_selected_axis,
     .summary = "One position along an axis: [batch, T, D] with dim 1 becomes [batch, D]."},
    {TT_ONE_INPUT_LAYER("pad", pad_table, pad_options, pad_build), .integer_inputs = 1U << 0,
     .summary = "Adds positions at the ends of the last axes, or crops them."},
    {TT_LAYER("cat", join_table, join_options, cat_build), .min_inputs = 1,
     .max_inputs = TT_ANY_INPUT_COUNT, .integer_inputs = TT_ALL_INPUTS,
     .summary = "Joins its inputs along an axis. A parameter or a constant is repeated for each "
                "row, as a class token is."},
    {TT_LAYER("stack", join_table, join_options, stack_build), .min_inputs = 1,
     .max_inputs = TT_ANY_INPUT_COUNT, .integer_inputs = TT_ALL_INPUTS,
     .summary = "Joins inputs of one shape along a new axis. A parameter or a constant is repeated "
                "for each row."},
    {0},
};
