/* base.json: writing it, reading it, and comparing a folder with it. */
#ifndef TT_CHECKPOINT_BASE_RECORD_H
#define TT_CHECKPOINT_BASE_RECORD_H

#include "checkpoint/archive.h"

/* The content of base.json, which the caller deletes. `store` is NULL for a run that stands alone.
 * Only the first call for a folder reads its files. */
cJSON *tt_describe_base(const tt_hub_folder *base, const tt_store *store, tt_error *error);

/* Sets the checkpoint's `base_record`, whose "place", "files" and "tensors" are then well formed.
 */
bool tt_read_base_record(tt_checkpoint *checkpoint, tt_error *error);

/* Fails with TTRAIN_ERROR_MISMATCH, naming a file that differs, is gone or is new. Weights are
 * compared only if both sides have them. The message does not name the checkpoint. */
bool tt_match_base_files(const tt_checkpoint *checkpoint, const tt_hub_folder *folder,
                         tt_error *error);

#endif
