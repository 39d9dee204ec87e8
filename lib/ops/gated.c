/* An activation times a second tensor, as in a gated MLP. Its gradient computes the activation
 * again, so that neither that nor its derivative is kept or goes through memory. */
#include "ops/gated.h"

#include "base/size.h"
#include "ops/elementwise.h"

enum {
    GATED_BLOCK = TT_ELEMENTWISE_BLOCK / 2,
    GATED_PIECE = 256, /* elements that go through all the kernels together */
    GATED_LINE_FLOATS = 16
};

/* Asks for the piece of each tensor that starts at `at`, to be read or written next. */
static void gated_fetch_piece(const tt_call *call, size_t at, size_t end) {
    const tt_node *node = call->node;
    end = TT_MIN(end, at + GATED_PIECE);
    for (int i = 0; i < node->input_count + node->op->output_count; i++) {
        const float *data =
            i < node->input_count ? call->inputs[i] : call->outputs[i - node->input_count];
        for (size_t line = at; data && line < end; line += GATED_LINE_FLOATS)
            __builtin_prefetch(data + line);
    }
}

static void gated_multiply(const tt_call *call, float *y, const float *a, const float *b,
                           size_t n) {
    call->compute->kernels->arithmetic->binary(TT_BINARY_MULTIPLY, y,
                                               &(tt_binary_operand){.data = a},
                                               &(tt_binary_operand){.data = b}, 1, n);
}

static void gated_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_unary *unary = call->attributes;
    const float *gate = call->inputs[0], *x = call->inputs[1];
    _Alignas(TT_ALIGNMENT) float activated[GATED_PIECE];
    for (size_t at = first; at < end; at += GATED_PIECE) {
        size_t n = TT_MIN(end - at, GATED_PIECE);
        gated_fetch_piece(call, at + n, end);
        call->compute->kernels->activation->unary[unary->function](activated, gate + at, unary, n);
        gated_multiply(call, (float *)call->outputs[0] + at, activated, x + at, n);
    }
}

static void gated_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]), GATED_BLOCK,
                    gated_task, call);
}

static void gated_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                           tt_value **of_inputs) {
    const tt_node *backward = TT_NODE(graph, &tt_op_gated_backward, node->attributes, of_outputs[0],
                                      node->inputs[0], node->inputs[1]);
    of_inputs[0] = backward->outputs[0];
    of_inputs[1] = backward->outputs[1];
}

const tt_op tt_op_gated = {
    .name = "gated",
    .attributes_size = sizeof(tt_unary),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = gated_run,
    .overwrites = 1U << 0 | 1U << 1,
};

bool tt_can_gate_with(const tt_unary *unary) {
    return unary->function == TT_UNARY_SILU || unary->function == TT_UNARY_GELU ||
           unary->function == TT_UNARY_GELU_TANH;
}

static void gated_backward_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_unary *unary = call->attributes;
    const float *dy = call->inputs[0], *gate = call->inputs[1], *x = call->inputs[2];
    float *d_gate = call->outputs[0], *dx = call->outputs[1];
    _Alignas(TT_ALIGNMENT) float activated[GATED_PIECE], derivative[GATED_PIECE];
    for (size_t at = first; at < end; at += GATED_PIECE) {
        size_t n = TT_MIN(end - at, GATED_PIECE);
        gated_fetch_piece(call, at + n, end);
        call->compute->kernels->activation_backward->unary[unary->function].with_derivative(
            activated, derivative, gate + at, unary, n);
        if (dx)
            gated_multiply(call, dx + at, dy + at, activated, n);
        if (!d_gate)
            continue;
        gated_multiply(call, activated, dy + at, x + at, n);
        gated_multiply(call, d_gate + at, activated, derivative, n);
    }
}

static void gated_backward_run(const tt_call *call) {
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]), GATED_BLOCK,
                    gated_backward_task, call);
}

static bool gated_backward_infer(tt_node *node, tt_error *error) {
    node->outputs[1]->shape = node->inputs[0]->shape;
    return tt_infer_like_input(node, error);
}

const tt_op tt_op_gated_backward = {
    .name = "gated_backward",
    .attributes_size = sizeof(tt_unary),
    .output_count = 2,
    .infer = gated_backward_infer,
    .run = gated_backward_run,
    .overwrites = 1U << 0 | 1U << 1 | 1U << 2,
    .optional_outputs = 1U << 0 | 1U << 1,
};

const tt_gradient_rule tt_gated_gradients[] = {{&tt_op_gated, gated_gradient}, {0}};
