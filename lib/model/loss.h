/* Losses, which are what a spec's "loss" names. */
#ifndef TT_MODEL_LOSS_H
#define TT_MODEL_LOSS_H

#include "model/layer.h"
#include "model/signature.h"

/* Two float scalars. */
typedef struct {
    tt_value *loss;
    /* What a mean was divided by, such as the number of targets that are not ignored. Batches are
     * averaged by it, and a batch whose weight is 0 has loss 0 and updates nothing. */
    tt_value *weight;
} tt_loss_values;

typedef struct {
    const char *type;
    const char *summary;
    const tt_option *options;
    size_t options_size;
    /* The target that goes with an input whose rows have this shape. The name is left out. */
    tt_port (*target)(const void *options, const tt_shape *input_row);
    /* Both are row-major, and the target has the shape and dtype that `target` gave. */
    tt_loss_values (*build)(tt_builder *builder, const void *options, tt_value *input,
                            tt_value *target);
} tt_loss;

extern const tt_loss *const tt_losses[]; /* ends with NULL */

#endif
