/* What a reader of data may ask about a spec's loss. */
#ifndef TT_LAYERS_LOSSES_H
#define TT_LAYERS_LOSSES_H

#include "layers/loss.h"

/* Whether it would sample so many classes, and so wants the common ones to have the low ids. `loss`
 * may be NULL. */
bool tt_loss_samples(const tt_loss *loss, const void *options, size_t classes);

#endif
