/* The tensors that a user points to as starting weights: a safetensors file, an index of shards, a
 * model's or an adapter's folder, or a checkpoint. It owns the open files; zeroed, it is empty.
 * Messages name the path. */
#ifndef TT_WEIGHTS_SOURCE_H
#define TT_WEIGHTS_SOURCE_H

#include "checkpoint/base.h"

#define TT_PEFT_TENSORS "adapter_model.safetensors"
#define TT_PEFT_PREFIX "base_model.model"

typedef struct {
    const char *path; /* as it was given, and borrowed, or of the file that was found in a folder */
    tt_safetensors tensors;    /* of all the shards */
    tt_checkpoint *checkpoint; /* NULL unless it is one */
    /* It is peft's, and its tensors now go by the base model's names, without peft's wrappers. */
    bool is_peft, adapts_attention; /* the second: an out_proj within MultiheadAttention */
    tt_hub_folder *base; /* if they are its tensors, which must then be left as they are */
    tt_shared **shards;
    size_t shard_count;
    tt_arena arena;
} tt_weights_file;

/* A checkpoint gives its preferred weights, or with `last` its last. Those that it left in its base
 * have an `origin` only if that is the hint's open one. Failure leaves it empty. */
bool tt_weights_file_open(tt_weights_file *weights, const char *path, bool last, tt_base_hint hint,
                          tt_error *error);

/* The same for a checkpoint's bytes, which it borrows. `path` only names them. */
bool tt_weights_file_view(tt_weights_file *weights, tt_bytes bytes, const char *path, bool last,
                          tt_base_hint hint, tt_error *error);

/* The weights of a published model. A state that is loaded from one of these tensors, or from a
 * copy of it under another name, remembers that as its `origin`, and stays in the file if it is
 * frozen. */
bool tt_weights_file_of_base(tt_weights_file *weights, tt_hub_folder *base, tt_error *error);

void tt_weights_file_close(tt_weights_file *weights);

/* The path of the file `name` in the folder that holds `path`. */
const char *tt_path_beside(const char *path, const char *name, tt_arena *arena, tt_error *error);

#endif
