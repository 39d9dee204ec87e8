/* Layers that sum along axes. */
#include "layers/axes.h"
#include "ops/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/packed.h"

#include <float.h>
#include <math.h>

/* The shape of the tensor's value, with length 1 along `dims`. */
static bool shape_summed_over(tt_builder *builder, tt_tensor tensor, tt_ints dims, unsigned *axes,
                              tt_shape *shape) {
    if (!tt_resolve_inner_dims(builder, "dim", dims, tensor, axes))
        return false;
    if (!*axes)
        tt_refuse(builder, "dim", "expected at least one axis");
    *shape = tensor.value->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (*axes >> axis & 1)
            shape->dims[tt_stored_axis(tensor, axis)] = 1;
    return *axes != 0;
}

typedef struct {
    tt_ints dim;
    bool keepdim;
} axis_sum_options;

static const tt_option axis_sum_table[] = {
    {TT_INTS(axis_sum_options, dim), .help = "The axis, or a list of axes."},
    {TT_FLAG(axis_sum_options, keepdim), .fallback = "false",
     .help = "Whether those axes stay, with length 1."},
    {0},
};

/* The variant says whether it averages. */
static tt_tensor sum_build(tt_builder *builder, const void *values, tt_tensor x) {
    const axis_sum_options *options = values;
    unsigned axes;
    tt_shape shape;
    if (!shape_summed_over(builder, x, options->dim, &axes, &shape))
        return x;
    if (axes & tt_packed_axes(x)) {
        x.value = tt_pool_packed(builder->graph, x.value,
                                 builder->layer->variant ? TT_ROW_MEAN : TT_ROW_SUM);
        shape.dims[0] = builder->rows;
    }
    size_t count = tt_value_elements(x.value) / TT_MAX(tt_shape_elements(&shape), 1);
    x.value = tt_sum_to(builder->graph, tt_to_float(builder->graph, x.value), &shape,
                        builder->layer->variant ? (float)count : 1);
    return options->keepdim ? x : tt_drop_axes(builder, x, axes);
}

typedef struct {
    double p, eps;
    tt_ints dim;
} unit_length_options;

static const tt_option unit_length_table[] = {
    {TT_NUMBER(unit_length_options, p), .fallback = "2", .help = "The norm's order; only 2."},
    {TT_INTS(unit_length_options, dim), .fallback = "1", .help = "The axis, or a list of axes."},
    {TT_NUMBER(unit_length_options, eps), .fallback = "1e-12", .range = TT_NOT_NEGATIVE,
     .help = "The least length to divide by."},
    {0},
};

static tt_tensor normalize_layer_build(tt_builder *builder, const void *values, tt_tensor x) {
    const unit_length_options *options = values;
    tt_graph *graph = builder->graph;
    unsigned axes;
    tt_shape shape;
    if (options->p != 2)
        return tt_refuse(builder, "p", "only 2 is supported; found %g", options->p);
    if (!shape_summed_over(builder, x, options->dim, &axes, &shape))
        return x;
    /* Bounded before the root, whose derivative at 0 is infinite. */
    tt_bounds bounds = {TT_MAX((float)(options->eps * options->eps), FLT_MIN), INFINITY};
    tt_value *squares = tt_binary(graph, TT_BINARY_MULTIPLY, x.value, x.value);
    tt_value *sum = TT_APPLY(graph, &tt_op_clamp, &bounds, tt_sum_to(graph, squares, &shape, 1));
    tt_value *length = tt_binary_number(graph, TT_BINARY_POWER, sum, 0.5F);
    return (tt_tensor){tt_binary(graph, TT_BINARY_DIVIDE, x.value, length), x.layout};
}

/* A stack of matrices times a single one is one tall product, and so is each gradient. */
static tt_value *multiply_stacks(tt_graph *graph, tt_value *a, tt_value *b, const tt_shape *y) {
    tt_shape left = tt_shape_with_rank(&a->shape, y->rank);
    tt_shape right = tt_shape_with_rank(&b->shape, y->rank);
    if (tt_shape_span(&right, 0, y->rank - 2) == 1) {
        int64_t k = left.dims[y->rank - 1];
        left = TT_SHAPE((int64_t)tt_shape_span(&left, 0, y->rank - 1), k);
        right = TT_SHAPE(k, y->dims[y->rank - 1]);
    }
    a = tt_reshape(graph, a, &left);
    b = tt_reshape(graph, b, &right);
    return tt_reshape(graph, TT_APPLY(graph, &tt_op_matmul, &(tt_matmul){0}, a, b), y);
}

static bool shape_of_product(tt_shape a, tt_shape b, tt_shape *y) {
    int64_t m = a.dims[a.rank - 2], n = b.dims[b.rank - 1];
    bool inner_match = a.dims[a.rank - 1] == b.dims[b.rank - 2];
    a.rank -= 2;
    b.rank -= 2;
    if (!inner_match || !tt_broadcast_shapes(&a, &b, y))
        return false;
    y->dims[y->rank++] = m;
    y->dims[y->rank++] = n;
    return true;
}

/* A parameter on the right sheds its batch axis where that is in the way, so that [batch, K] times
 * one of shape [K, N] is [batch, N], and times one of shape [K] is [batch]. */
static tt_tensor matmul_right_operand(tt_builder *builder, const tt_shape *left, tt_tensor b) {
    const tt_shape *shape = &b.value->shape;
    bool in_the_way = shape->rank > left->rank || (shape->rank == 2 && tt_shape_last(left) != 1);
    return in_the_way && shape->dims[0] == 1 && !tt_has_rows(builder, b)
               ? tt_drop_axes(builder, b, 1U << 0)
               : b;
}

static tt_tensor matmul_build(tt_builder *builder, const void *options, tt_tensor a) {
    (void)options;
    tt_shape first = tt_tensor_shape(a), second = tt_tensor_shape(builder->inputs[1]), shape;
    tt_tensor b = matmul_right_operand(builder, &first, builder->inputs[1]);
    tt_shape left = tt_shape_with_rank(&first, 2), right = tt_tensor_shape(b);
    if ((first.rank == 1 && tt_has_rows(builder, a)) ||
        (right.rank <= 2 && tt_has_rows(builder, b)))
        return tt_refuse(builder, "inputs",
                         "the product of %s and %s would sum over the batch; use unsqueeze to "
                         "make each row a matrix",
                         tt_shape_format(&first).text, tt_shape_format(&second).text);
    bool left_is_vector = first.rank == 1, right_is_vector = right.rank == 1;
    if (right_is_vector)
        right = TT_SHAPE(right.dims[0], 1);
    if (!shape_of_product(left, right, &shape))
        return tt_refuse(builder, "inputs", "expected [..., M, K] and [..., K, N], found %s and %s",
                         tt_shape_format(&first).text, tt_shape_format(&second).text);
    /* Each row of a lone matrix on the left is multiplied by the whole of a lone one on the right.
     */
    if ((left.rank > 2 || right.rank > 2) && !tt_expect_rows_in_line(builder, a, b))
        return a;
    a = tt_reshaped(builder, a, &left);
    b = tt_reshaped(builder, b, &right);
    if (tt_graph_failed(builder->graph))
        return a;
    tt_tensor y = {multiply_stacks(builder->graph, a.value, b.value, &shape), TT_ROW_MAJOR};
    return tt_drop_axes(builder, y,
                        ((unsigned)left_is_vector | (unsigned)right_is_vector << 1)
                            << (shape.rank - 2));
}

const tt_layer tt_reduction_layers[] = {
    {TT_ONE_INPUT_LAYER("sum", axis_sum_table, axis_sum_options, sum_build),
     .integer_inputs = 1U << 0,
     .summary = "The sum along some axes: [batch, T, D] with dim 1 becomes [batch, D]."},
    {TT_ONE_INPUT_LAYER("mean", axis_sum_table, axis_sum_options, sum_build),
     .integer_inputs = 1U << 0, .variant = true,
     .summary = "The mean along some axes: [batch, C, H, W] with dim [2, 3] becomes [batch, C]."},
    {TT_ONE_INPUT_LAYER("normalize", unit_length_table, unit_length_options, normalize_layer_build),
     .summary = "Scales the vectors along an axis to length 1, as for cosine similarity."},
    {.type = "matmul",
     .min_inputs = 2,
     .max_inputs = 2,
     .build = matmul_build,
     .summary =
         "The matrix product of [batch, ..., M, K] and [batch, ..., K, N], whose leading axes "
         "broadcast. Either may be a parameter or a constant."},
    {0},
};
