#include "ops/linear.h"

#include "compute/gemm.h"
#include "ops/quantized.h"

/* A tensor [..., columns] is a matrix with this many rows. */
static size_t linear_rows(const tt_value *value) {
    return tt_shape_span(&value->shape, 0, value->shape.rank - 1);
}

/* Each of the three products has the elements of input 0 times the last axis of the output. */
static double linear_flops(const tt_node *node) {
    return 2 * (double)tt_value_elements(node->inputs[0]) *
           (double)tt_shape_last(&node->outputs[0]->shape);
}

static tt_quantized_problem describe_quantized_linear(const tt_node *node) {
    return (tt_quantized_problem){tt_quantized_of(node->inputs[1]),
                                  .backward = node->op == &tt_op_linear_input_gradient,
                                  .rows = linear_rows(node->inputs[0])};
}

static void run_quantized_linear(const tt_call *call, const float *bias) {
    tt_quantized_problem problem = describe_quantized_linear(call->node);
    problem.x = call->inputs[0];
    problem.y = call->outputs[0];
    problem.bias = bias;
    problem.epilogue = call->epilogue;
    tt_quantized_multiply(call->compute, &problem, call->scratch);
}

static size_t linear_scratch(const tt_node *node, const tt_compute *compute) {
    const tt_value *x = node->inputs[0];
    if (tt_value_is_quantized(node->inputs[1])) {
        tt_quantized_problem problem = describe_quantized_linear(node);
        return tt_quantized_scratch(compute, &problem);
    }
    return tt_gemm_scratch(compute, linear_rows(x), tt_shape_last(&node->outputs[0]->shape),
                           tt_shape_last(&x->shape));
}

/* Input 0 times the weight, whose axis `summed` is contracted with the last of input 0. */
static bool linear_infer_along(tt_node *node, int summed, tt_error *error) {
    const tt_shape *x = &node->inputs[0]->shape, *weight = &node->inputs[1]->shape;
    if (x->rank < 1 || weight->rank != 2 || x->dims[x->rank - 1] != weight->dims[summed])
        return tt_fail(error, TTRAIN_ERROR_SPEC, "an input of shape %s does not fit the weight %s",
                       tt_shape_format(x).text, tt_shape_format(weight).text);
    node->outputs[0]->shape = *x;
    node->outputs[0]->shape.dims[x->rank - 1] = weight->dims[1 - summed];
    return true;
}

static void linear_run_along(const tt_call *call, int summed, const float *bias) {
    const tt_node *node = call->node;
    if (tt_value_is_quantized(node->inputs[1])) {
        run_quantized_linear(call, bias);
        return;
    }
    size_t n = tt_shape_last(&node->outputs[0]->shape), k = tt_shape_last(&node->inputs[0]->shape);
    tt_matrix weight = {call->inputs[1], tt_shape_last(&node->inputs[1]->shape), 1};
    tt_gemm_problem problem = {.m = linear_rows(node->inputs[0]),
                               .n = n,
                               .k = k,
                               .a = {call->inputs[0], k, 1},
                               .b = summed == 0 ? weight : tt_matrix_transposed(weight),
                               .c = call->outputs[0],
                               .c_step = n,
                               .bias = bias,
                               .epilogue = call->epilogue,
                               .b_dtype = tt_value_stored_dtype(node->inputs[1])};
    tt_gemm(call->compute, &problem, call->scratch);
}

bool tt_check_bias(const tt_value *bias, int64_t length, tt_error *error) {
    return !bias || tt_shape_equal(&bias->shape, &TT_SHAPE(length)) ||
           tt_fail(error, TTRAIN_ERROR_SPEC, "expected a bias of shape [%lld], found %s",
                   (long long)length, tt_shape_format(&bias->shape).text);
}

static bool linear_infer(tt_node *node, tt_error *error) {
    return linear_infer_along(node, 1, error) &&
           tt_check_bias(node->inputs[2], node->inputs[1]->shape.dims[0], error);
}

static void linear_run(const tt_call *call) {
    linear_run_along(call, 1, call->inputs[2]);
}

static void linear_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                            tt_value **of_inputs) {
    tt_value *x = node->inputs[0], *weight = node->inputs[1], *dy = of_outputs[0];
    if (tt_needs_gradient(node->inputs[2]))
        of_inputs[2] = TT_APPLY(graph, &tt_op_bias_gradient, NULL, dy);
    if (x->needs_gradient)
        of_inputs[0] = TT_APPLY(graph, &tt_op_linear_input_gradient, NULL, dy, weight);
    if (weight->needs_gradient)
        of_inputs[1] = TT_APPLY(graph, &tt_op_linear_weight_gradient, NULL, dy, x);
}

const tt_op tt_op_linear = {
    .name = "linear",
    .output_count = 1,
    .infer = linear_infer,
    .run = linear_run,
    .scratch = linear_scratch,
    .flops = linear_flops,
    .takes_epilogue = true,
    .widens = 1U << 1,
};

static bool linear_input_gradient_infer(tt_node *node, tt_error *error) {
    return linear_infer_along(node, 0, error);
}

static void linear_input_gradient_run(const tt_call *call) {
    linear_run_along(call, 0, NULL);
}

const tt_op tt_op_linear_input_gradient = {
    .name = "linear_input_gradient",
    .output_count = 1,
    .infer = linear_input_gradient_infer,
    .run = linear_input_gradient_run,
    .scratch = linear_scratch,
    .flops = linear_flops,
    .takes_epilogue = true,
    .widens = 1U << 1,
};

static bool linear_weight_gradient_infer(tt_node *node, tt_error *error) {
    const tt_shape *dy = &node->inputs[0]->shape, *x = &node->inputs[1]->shape;
    if (dy->rank < 1 || x->rank < 1 || linear_rows(node->inputs[0]) != linear_rows(node->inputs[1]))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "the shapes %s and %s differ in their rows",
                       tt_shape_format(dy).text, tt_shape_format(x).text);
    node->outputs[0]->shape = TT_SHAPE(dy->dims[dy->rank - 1], x->dims[x->rank - 1]);
    return true;
}

static size_t linear_weight_gradient_scratch(const tt_node *node, const tt_compute *compute) {
    const int64_t *dims = node->outputs[0]->shape.dims;
    return tt_gemm_scratch(compute, (size_t)dims[0], (size_t)dims[1], linear_rows(node->inputs[0]));
}

static void linear_weight_gradient_run(const tt_call *call) {
    const int64_t *dims = call->node->outputs[0]->shape.dims;
    size_t out = (size_t)dims[0], in = (size_t)dims[1];
    tt_gemm_problem problem = {.m = out,
                               .n = in,
                               .k = linear_rows(call->node->inputs[0]),
                               .a = {call->inputs[0], 1, out},
                               .b = {call->inputs[1], in, 1},
                               .c = call->outputs[0],
                               .c_step = in,
                               .epilogue = call->epilogue};
    tt_gemm(call->compute, &problem, call->scratch);
}

const tt_op tt_op_linear_weight_gradient = {
    .name = "linear_weight_gradient",
    .output_count = 1,
    .infer = linear_weight_gradient_infer,
    .run = linear_weight_gradient_run,
    .scratch = linear_weight_gradient_scratch,
    .flops = linear_flops,
    .takes_epilogue = true,
};

static bool bias_gradient_infer(tt_node *node, tt_error *error) {
    const tt_shape *dy = &node->inputs[0]->shape;
    if (dy->rank < 1)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "a scalar has no axis for a bias");
    node->outputs[0]->shape = TT_SHAPE(dy->dims[dy->rank - 1]);
    return true;
}

static size_t bias_gradient_scratch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return tt_sum_rows_scratch(linear_rows(node->inputs[0]), tt_value_elements(node->outputs[0]));
}

static void bias_gradient_run(const tt_call *call) {
    tt_sum_rows(call->compute, call->outputs[0], call->inputs[0],
                linear_rows(call->node->inputs[0]), tt_value_elements(call->node->outputs[0]),
                call->scratch);
}

const tt_op tt_op_bias_gradient = {
    .name = "bias_gradient",
    .output_count = 1,
    .infer = bias_gradient_infer,
    .run = bias_gradient_run,
    .scratch = bias_gradient_scratch,
};

const tt_gradient_rule tt_linear_gradients[] = {{&tt_op_linear, linear_gradient}, {0}};
