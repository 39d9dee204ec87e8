/* The file's "normalizer": rewrites a text before it is split. */
#ifndef TT_TEXT_TOKENIZER_NORMALIZER_H
#define TT_TEXT_TOKENIZER_NORMALIZER_H

#include "text/tokenizer/pattern.h"

/* A zeroed one changes nothing. */
typedef struct {
    struct tt_normalizer_step *steps;
    size_t count;
    tt_arena arena;
} tt_normalizer;

bool tt_normalizer_read(const cJSON *root, tt_normalizer *normalizer, tt_error *error);
void tt_normalizer_free(tt_normalizer *normalizer);

/* A zeroed one is ready. */
typedef struct {
    tt_piece_buffer buffers[2];
    tt_search search;
} tt_normalizer_scratch;

/* The new `text` may lie in `scratch`, until that is used again. */
bool tt_normalize(const tt_normalizer *normalizer, tt_text_piece *text,
                  tt_normalizer_scratch *scratch, tt_error *error);
void tt_normalizer_scratch_free(tt_normalizer_scratch *scratch);

#endif
