/* The lists through which a spec finds its layers and its loss, in the order of the reference. */
#include "model/layers/layers.h"

const tt_option tt_inplace_option[] = {
    {.name = "inplace",
     .type = TT_OPTION_FLAG,
     .fallback = "false",
     .help = "Has no effect: memory is reused wherever that is safe."},
    {0},
};

const tt_layer *const tt_layers[] = {
    /* activations */
    &tt_layer_relu,
    /* arithmetic */
    &tt_layer_add,
    /* shapes */
    &tt_layer_flatten,
    NULL,
};

const tt_loss *const tt_losses[] = {
    NULL,
};
