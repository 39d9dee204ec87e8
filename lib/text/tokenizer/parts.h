/* A tokenizer is its parts, in the order in which a text meets them. */
#ifndef TT_TEXT_TOKENIZER_PARTS_H
#define TT_TEXT_TOKENIZER_PARTS_H

#include "text/tokenizer/added.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/post_processor.h"
#include "text/tokenizer/pre_tokenizer.h"

struct tt_tokenizer {
    tt_added_tokens added;
    tt_normalizer normalizer;
    tt_pre_tokenizer pre_tokenizer;
    tt_word_model model;
    tt_post_processor post_processor;
    tt_token_decoder decoder;
};

#endif
