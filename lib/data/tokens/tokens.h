/* What the reader of tokens offers beside data/reader.h. */
#ifndef TT_DATA_TOKENS_TOKENS_H
#define TT_DATA_TOKENS_TOKENS_H

#include "data/dataset.h"

/* A row, as it is made. All is borrowed. */
typedef struct tt_token_row {
    size_t line; /* where it starts in the file */
    const int32_t *ids;
    size_t count;
    const bool *scored;   /* [count]; NULL for an encoder's */
    const int32_t *types; /* [count] for two texts in one row; otherwise NULL */
    const int32_t *pair;  /* [pair_count]: the second text of an embedding model */
    size_t pair_count;
    size_t cut;           /* how many tokens were cut off */
    const char *rendered; /* a chat by its template, or NULL */
    const char *target;   /* as the file spells it, or NULL */
} tt_token_row;

/* How many texts each row of a loaded dataset of tokens was made from: 1 or 2. */
size_t tt_tokens_text_count(const tt_dataset *dataset);

#endif
