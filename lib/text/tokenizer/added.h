/* The file's "added_tokens", which are cut out of a text before the rest is split into words. */
#ifndef TT_TEXT_TOKENIZER_ADDED_H
#define TT_TEXT_TOKENIZER_ADDED_H

#include "text/tokenizer/model.h"
#include "text/tokenizer/normalizer.h"

typedef struct {
    bool is_special, is_normalized, is_single_word, strips_left, strips_right;
} tt_added_token;

/* The tables go by the tokens' ids. A zeroed one has no tokens. */
typedef struct {
    tt_token_table contents;
    tt_growing tokens; /* a tt_added_token for each id in `contents` */
    /* What to look for in the text as it was given, and after the normalizer. */
    tt_token_table raw, normalized;
} tt_added_tokens;

/* `config` is tokenizer_config.json, or NULL. This also tells the model which of its tokens are
 * special. */
bool tt_added_tokens_read(const cJSON *root, const cJSON *config, const tt_normalizer *normalizer,
                          tt_word_model *model, tt_added_tokens *added, tt_error *error);
void tt_added_tokens_free(tt_added_tokens *added);

/* NULL unless `id` is an added token's. */
const tt_added_token *tt_added_token_of(const tt_added_tokens *added, int32_t id);

/* A search of `text` for the tokens of one table. Start with the first five fields. */
typedef struct {
    const tt_added_tokens *added;
    const tt_token_table *table;
    tt_text_piece text;
    const tt_text_range *plain;
    size_t plain_count;

    /* The latest token, with the white space that it strips. */
    int32_t id;
    size_t start, end;

    size_t at;
} tt_added_search;

/* Finds the leftmost token, and there the longest. False if none is left. */
bool tt_added_search_next(tt_added_search *search);

#endif
