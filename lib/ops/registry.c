#include "ops/registry.h"

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/constant.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/gradients.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/loss.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/slice.h"
#include "ops/update.h"
#include "ops/upsample.h"

const tt_op *const tt_ops[] = {
    /* elementwise */
    &tt_op_add,
    &tt_op_clamp,
    &tt_op_gate,
    &tt_op_widen,
    /* layout */
    &tt_op_reshape,
    &tt_op_permute,
    /* constant */
    &tt_op_full,
    &tt_op_literal,
    /* arithmetic */
    &tt_op_binary,
    &tt_op_broadcast,
    &tt_op_sum,
    &tt_op_to_float,
    &tt_op_matmul,
    /* slice */
    &tt_op_slice,
    &tt_op_slice_gradient,
    &tt_op_concatenate,
    /* update */
    &tt_op_sgd,
    &tt_op_adam,
    &tt_op_rmsprop,
    &tt_op_increment,
    /* activation */
    &tt_op_unary,
    &tt_op_unary_backward,
    &tt_op_softmax,
    &tt_op_softmax_backward,
    /* norm */
    &tt_op_channel_norm,
    &tt_op_channel_norm_backward,
    &tt_op_running_statistics,
    &tt_op_layer_norm,
    &tt_op_layer_norm_backward,
    /* gradients */
    &tt_op_accumulate,
    &tt_op_sum_squares,
    &tt_op_gradient_scale,
    /* embedding */
    &tt_op_embedding,
    &tt_op_embedding_gradient,
    &tt_op_accumulate_rows,
    /* dropout */
    &tt_op_dropout,
    &tt_op_channel_dropout,
    /* loss */
    &tt_op_cross_entropy,
    &tt_op_cross_entropy_backward,
    &tt_op_linear_cross_entropy,
    &tt_op_element_loss,
    &tt_op_element_loss_backward,
    &tt_op_scale_rows,
    &tt_op_scale_rows_backward,
    &tt_op_row_numbers,
    /* attention */
    &tt_op_attention,
    &tt_op_attention_backward,
    &tt_op_rotary,
    /* pooling */
    &tt_op_max_pool,
    &tt_op_max_pool_backward,
    &tt_op_average_pool,
    &tt_op_average_pool_backward,
    /* upsample */
    &tt_op_upsample,
    &tt_op_upsample_backward,
    /* linear */
    &tt_op_linear,
    &tt_op_linear_input_gradient,
    &tt_op_linear_weight_gradient,
    &tt_op_bias_gradient,
    /* recurrent */
    &tt_op_recurrent,
    &tt_op_recurrent_backward,
    /* conv */
    &tt_op_conv,
    &tt_op_conv_transpose,
    &tt_op_conv_weight_gradient,
    NULL,
};
