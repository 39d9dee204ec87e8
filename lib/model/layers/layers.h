/* Every layer and loss, by the file that defines it, and what those files have in common. */
#ifndef TT_MODEL_LAYERS_LAYERS_H
#define TT_MODEL_LAYERS_LAYERS_H

#include "model/loss.h"

/* PyTorch's "inplace", which fills a bool that nothing reads: the planner decides that. */
extern const tt_option tt_inplace_option[];

/* activation.c */
extern const tt_layer tt_layer_relu;
/* arithmetic.c */
extern const tt_layer tt_layer_add;
/* reshape.c */
extern const tt_layer tt_layer_flatten;

#endif
