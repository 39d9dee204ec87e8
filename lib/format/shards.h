/* What the readers of published weights share: the index that lists a model's safetensors files,
 * and the check that a file is one. A fault is TTRAIN_ERROR_CHECKPOINT. */
#ifndef TT_FORMAT_SHARDS_H
#define TT_FORMAT_SHARDS_H

#include "base/dictionary.h"
#include "base/json.h"
#include "format/safetensors.h"

#define TT_WEIGHTS_FILE "model.safetensors"
#define TT_WEIGHTS_INDEX "model.safetensors.index.json"

/* Adds the names of the shards, which lie beside the index. The caller adds the index's name to
 * messages. */
bool tt_list_shards(const cJSON *index, tt_dictionary *names, tt_error *error);

/* tt_safetensors_add for a whole file, which is refused by what it is if it is of another kind. If
 * it is mapped, its tensors get `keeper` as their `mapping`. Messages name the path. */
bool tt_add_shard(tt_safetensors *tensors, const tt_file *file, const char *path, tt_shared *keeper,
                  tt_error *error);

#endif
