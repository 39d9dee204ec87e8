/* A published model's tensors with some of them quantised: what is cached, and what a phone gets in
 * place of the weights' own files. It names those files by size and hash, so that a run which is
 * made from it is a run on the original.
 *
 * The file is "ttrain-q", the length of a JSON header as 8 bytes, that header, each tensor in the
 * header's order, and the XXH64 of all that. The header and the tensors end at multiples of
 * TT_ALIGNMENT. */
#ifndef TT_FORMAT_QUANTIZED_FILE_H
#define TT_FORMAT_QUANTIZED_FILE_H

#include "format/safetensors.h"

typedef struct {
    const char *name;
    uint64_t size, hash;
} tt_replaced_file;

/* The arena of `tensors` holds both lists. Zeroed, it is empty. */
typedef struct {
    tt_safetensors tensors;
    tt_replaced_file *files;
    size_t file_count;
} tt_quantized_contents;

/* The start of the file, up to the first tensor. It lives in the contents' arena. */
bool tt_quantized_file_header(tt_quantized_contents *contents, tt_bytes *header, tt_error *error);

/* What a tensor takes in the file, with its padding. */
uint64_t tt_quantized_file_span(const tt_named_array *tensor);

/* Reads all of the file, to check it, and leaves its pages released. A fault is
 * TTRAIN_ERROR_CHECKPOINT, and the caller adds the file's name and frees the tensors. */
bool tt_quantized_file_parse(const tt_file *file, tt_quantized_contents *contents, tt_error *error);

/* Whether a tensor of the state's shape is quantised as the state is to be. */
static inline bool tt_tensor_is_copy_for(const tt_named_array *tensor, const tt_state *state) {
    return tt_state_is_quantized(state) && tensor->quantized_bits == state->quantized.bits &&
           tensor->is_transposed == state->permuted;
}

#endif
