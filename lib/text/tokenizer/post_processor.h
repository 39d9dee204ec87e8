/* The file's "post_processor": the tokens that go around a text or a pair, and their type ids. */
#ifndef TT_TEXT_TOKENIZER_POST_PROCESSOR_H
#define TT_TEXT_TOKENIZER_POST_PROCESSOR_H

#include "io/file_limits.h"
#include "text/tokenizer/settings.h"

enum { TT_FIRST_TEXT = -1, TT_SECOND_TEXT = -2 };

typedef struct {
    struct {
        int32_t id; /* a token's, or one of the above */
        int32_t type;
    } items[TT_MAX_TOKENIZER_STEPS];
    size_t count;
} tt_token_template;

typedef struct {
    tt_token_template single, pair;
} tt_post_processor;

/* An id must be below `token_count`. */
bool tt_post_processor_read(const cJSON *root, int32_t token_count, tt_post_processor *processor,
                            tt_error *error);

#endif
