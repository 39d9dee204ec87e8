/* A run's base: the published model that it was made from. A checkpoint of format 2 leaves out the
 * weights that are still the base's, and says in base.json where that is and what its files hash
 * to. One that stands alone has format 1, all its weights, and the base's small files under base/.
 */
#ifndef TT_CHECKPOINT_BASE_H
#define TT_CHECKPOINT_BASE_H

#include "checkpoint/archive.h"

/* Where to look first. Either may be NULL. */
typedef struct {
    tt_hub_folder *open;  /* one that the caller has, which is shared if it is the run's */
    const char *moved_to; /* the option "base" */
} tt_base_hint;

/* Sets the checkpoint's `base`, unless it has none. Reading its weights does so with no hint. A
 * base that is not found is TTRAIN_ERROR_IO, and one that has changed is TTRAIN_ERROR_MISMATCH. */
bool tt_checkpoint_open_base(tt_checkpoint *checkpoint, tt_base_hint hint, tt_error *error);

/* Fails unless the run was made from the files of `base`, or with NULL from a spec. If the run
 * needs weights from its base and `base` has them, that becomes the checkpoint's. */
bool tt_checkpoint_share_base(tt_checkpoint *checkpoint, tt_hub_folder *base, tt_error *error);

/* Opens the base as a model's options ask, and gives the caller a reference to it, or NULL. */
bool tt_checkpoint_give_base(tt_checkpoint *checkpoint, const ttrain_model_options *options,
                             tt_hub_folder **base, tt_error *error);

/* tt_checkpoint_tensors, and for weights also those that were left in the base, under the model's
 * names. */
bool tt_checkpoint_whole_tensors(tt_checkpoint *checkpoint, const char *member,
                                 tt_safetensors *tensors, tt_error *error);

#endif
