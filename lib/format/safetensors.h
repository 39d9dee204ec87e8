/* The safetensors format: a strict reader, and a streaming writer of a store's states. */
#ifndef TT_FORMAT_SAFETENSORS_H
#define TT_FORMAT_SAFETENSORS_H

#include "format/array.h"
#include "graph/state.h"

typedef struct tt_named_array {
    const char *name;
    tt_array array;
    bool tuned;         /* the metadata says so of it: see tt_state */
    tt_shared *mapping; /* keeps the array's file mapped, if states may share it; or NULL */
    const struct tt_named_array *origin; /* the tensor of a published model that this is; or NULL */
    /* If not 0, the array's `data` is a quantised matrix, and its dtype and shape are only what the
     * original had: see quantized_file.h. */
    int quantized_bits;
    bool is_transposed; /* the rows of that matrix are the array's columns */
} tt_named_array;

/* Owns the list and the names, and borrows the elements. Zeroed, it is empty. */
typedef struct {
    tt_arena arena;
    tt_named_array *tensors; /* sorted by name */
    size_t count, header_bytes;
} tt_safetensors;

/* A fault is TTRAIN_ERROR_CHECKPOINT, and the caller adds the file's name. */
bool tt_safetensors_parse(tt_bytes bytes, tt_safetensors *file, tt_error *error);
const tt_named_array *tt_safetensors_find(const tt_safetensors *file, const char *name);
void tt_safetensors_free(tt_safetensors *file);

/* For tensors of another base than the model's own, which must be copied and saved. */
static inline void tt_forget_origins(tt_safetensors *file) {
    for (size_t i = 0; i < file->count; i++)
        file->tensors[i].origin = NULL;
}

/* Parsing in steps, for shards: add each, which lies in `source`, and then sort them all, which
 * refuses a name that two have. The caller frees the set even if these fail. */
bool tt_safetensors_add(tt_safetensors *file, tt_bytes bytes, const tt_file *source,
                        tt_error *error);
bool tt_safetensors_sort(tt_safetensors *file, tt_error *error);

/* The bytes depend on the names, types, shapes and values alone, not on the order of the store or
 * on layouts. A state that has no memory yet is written as zeros. */
bool tt_safetensors_write(tt_sink sink, const tt_store *store, tt_selection selection,
                          tt_error *error);

#endif
