/* The file's "pre_tokenizer": cuts a text into the words that the model spells one by one. */
#ifndef TT_TEXT_TOKENIZER_PRE_TOKENIZER_H
#define TT_TEXT_TOKENIZER_PRE_TOKENIZER_H

#include "text/tokenizer/pattern.h"

/* A zeroed one takes the whole text for one word. */
typedef struct {
    struct tt_pre_tokenizer_step *steps;
    size_t count;
    bool is_byte_level, has_metaspace;
    tt_arena arena;
} tt_pre_tokenizer;

bool tt_pre_tokenizer_read(const cJSON *root, tt_pre_tokenizer *pre_tokenizer, tt_error *error);
void tt_pre_tokenizer_free(tt_pre_tokenizer *pre_tokenizer);

/* Each word goes through all the steps as soon as it is found, so no list of words is kept. Start
 * with the first three fields. */
typedef struct {
    const tt_pre_tokenizer *pre_tokenizer;
    bool (*take_word)(void *target, tt_text_piece word, tt_error *error); /* no word is empty */
    void *target;
    struct tt_pre_tokenizer_scratch *scratch; /* for each step */
} tt_word_splitter;

bool tt_split_words(tt_word_splitter *splitter, tt_text_piece text, tt_error *error);
void tt_word_splitter_free(tt_word_splitter *splitter);

#endif
