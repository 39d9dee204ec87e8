/* Every layer and loss, by the file that defines it, and what those files have in common. */
#ifndef TT_MODEL_LAYERS_LAYERS_H
#define TT_MODEL_LAYERS_LAYERS_H

#include "model/loss.h"

/* PyTorch's "inplace", which fills a bool that nothing reads: the planner decides that. */
extern const tt_option tt_inplace_option[];
#define TT_INPLACE_HELP "Has no effect: memory is reused wherever that is safe."

/* activation.c */
extern const tt_layer tt_layer_relu;
/* arithmetic.c */
extern const tt_layer tt_layer_add;
/* dropout.c */
extern const tt_layer tt_layer_dropout;
/* losses.c */
extern const tt_loss tt_loss_cross_entropy, tt_loss_mse;
/* pooling.c */
extern const tt_layer tt_layer_max_pool2d, tt_layer_avg_pool2d;
/* conv.c */
extern const tt_layer tt_layer_conv2d;
/* linear.c */
extern const tt_layer tt_layer_linear;
/* recurrent.c */
extern const tt_layer tt_layer_rnn, tt_layer_gru, tt_layer_lstm;
/* reshape.c */
extern const tt_layer tt_layer_flatten;

#endif
