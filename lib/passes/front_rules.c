#include "passes/front_rules.h"

#include "compute/conv_winograd.h"
#include "compute/gemm.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/constant.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/gated.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/packed.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/slice.h"

static bool has_axis_beside_features(const tt_node *node) {
    return node->inputs[0]->shape.rank > 1;
}

static bool has_stack_of_matrices(const tt_node *node) {
    return node->outputs[0]->shape.rank > 2;
}

static bool joins_along_later_axis(const tt_node *node) {
    return *(const int *)node->attributes > 0;
}

static bool slices_later_axis(const tt_node *node) {
    return ((const tt_slice *)node->attributes)->axis > 0;
}

static bool takes_softmax_of_later_axis(const tt_node *node) {
    return ((const tt_softmax *)node->attributes)->axis > 0;
}

static bool sums_later_axes(const tt_node *node) {
    return ((const tt_summation *)node->attributes)->first > 0;
}

static bool permutes_later_axes(const tt_node *node) {
    return ((const tt_axes *)node->attributes)->from[0] == 0;
}

static bool normalizes_later_axes(const tt_node *node) {
    return ((const tt_last_axes_norm *)node->attributes)->axes < node->inputs[0]->shape.rank;
}

static bool needs_no_batch_statistics(const tt_node *node) {
    const tt_channel_norm *norm = node->attributes;
    return (norm->stored || norm->groups > 0) && has_axis_beside_features(node);
}

static uint64_t rounding_of_linear(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    const tt_shape *x = &node->inputs[0]->shape;
    return tt_shape_span(x, 0, x->rank - 1) <= TT_GEMM_DOT_ROWS;
}

static uint64_t rounding_of_conv(const tt_node *node, const tt_compute *compute) {
    return tt_winograd_is_faster(compute, node->attributes);
}

/* For an operator that promises the same bits only at one size of batch. */
static uint64_t rounding_by_batch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return (uint64_t)node->inputs[0]->shape.dims[0];
}

static uint64_t rounding_of_channel_norm(const tt_node *node, const tt_compute *compute) {
    const tt_channel_norm *norm = node->attributes;
    return norm->stored ? 0 : rounding_by_batch(node, compute);
}

enum {
    WEIGHT_AND_BIAS = 1 << 1 | 1 << 2,
    STORED_STATISTICS = 1 << 3 | 1 << 4,
    SWEEP_WEIGHTS = 1 << TT_SWEEP_WEIGHT | 1 << TT_SWEEP_BIAS
};

static const tt_front_rule FRONT_RULES[] = {
    {.op = &tt_op_add},
    {.op = &tt_op_attention},
    {.op = &tt_op_average_pool},
    {.op = &tt_op_binary},
    {.op = &tt_op_broadcast},
    {&tt_op_channel_norm, WEIGHT_AND_BIAS | STORED_STATISTICS, needs_no_batch_statistics,
     .rounding = rounding_of_channel_norm},
    {.op = &tt_op_channel_dropout},
    {.op = &tt_op_clamp},
    {&tt_op_concatenate, .keeps_rows_apart = joins_along_later_axis},
    {&tt_op_conv, WEIGHT_AND_BIAS, .rounding = rounding_of_conv},
    {&tt_op_conv_transpose, WEIGHT_AND_BIAS, .rounding = rounding_of_conv},
    {.op = &tt_op_dropout},
    {&tt_op_embedding, .weights = 1 << 1},
    {.op = &tt_op_full},
    {.op = &tt_op_gated},
    {&tt_op_layer_norm, WEIGHT_AND_BIAS, .keeps_rows_apart = normalizes_later_axes},
    {&tt_op_linear, WEIGHT_AND_BIAS, has_axis_beside_features, .rounding = rounding_of_linear},
    {.op = &tt_op_literal},
    {&tt_op_matmul, .keeps_rows_apart = has_stack_of_matrices},
    {.op = &tt_op_max_pool},
    {.op = &tt_op_packed_pool},
    {.op = &tt_op_packed_positions},
    {&tt_op_permute, .keeps_rows_apart = permutes_later_axes},
    {&tt_op_recurrent, SWEEP_WEIGHTS | SWEEP_WEIGHTS << TT_SWEEP_SLOTS,
     .rounding = rounding_by_batch, .output = TT_RECURRENT_OUTPUT},
    {.op = &tt_op_rotary},
    {&tt_op_slice, .keeps_rows_apart = slices_later_axis},
    {&tt_op_softmax, .keeps_rows_apart = takes_softmax_of_later_axis},
    {&tt_op_sum, .keeps_rows_apart = sums_later_axes},
    {.op = &tt_op_to_float},
    {.op = &tt_op_unary},
    {.op = &tt_op_upsample},
    {.op = &tt_op_widen},
};

const tt_front_rule *tt_find_front_rule(const tt_node *node) {
    for (size_t i = 0; i < TT_COUNT(FRONT_RULES); i++)
        if (FRONT_RULES[i].op == node->op)
            return &FRONT_RULES[i];
    return NULL;
}

bool tt_node_has_dropout(const tt_node *node) {
    if (node->op == &tt_op_attention)
        return ((const tt_attention *)node->attributes)->dropout.probability > 0;
    return node->op == &tt_op_dropout || node->op == &tt_op_channel_dropout;
}
