/* The lists through which a spec finds its layers and its loss, in the order of the reference. */
#include "model/layers/layers.h"

const tt_option tt_inplace_option[] = {
    {.name = "inplace", .type = TT_OPTION_FLAG, .fallback = "false", .help = TT_INPLACE_HELP},
    {0},
};

const tt_layer *const tt_layers[] = {
    /* pooling */
    &tt_layer_max_pool2d,
    &tt_layer_avg_pool2d,
    /* dropout */
    &tt_layer_dropout,
    /* recurrent */
    &tt_layer_rnn,
    &tt_layer_gru,
    &tt_layer_lstm,
    /* products */
    &tt_layer_linear,
    &tt_layer_conv2d,
    /* activations */
    &tt_layer_relu,
    /* arithmetic */
    &tt_layer_add,
    /* shapes */
    &tt_layer_flatten,
    NULL,
};

const tt_loss *const tt_losses[] = {
    &tt_loss_cross_entropy,
    &tt_loss_mse,
    NULL,
};
