/* Small tokenizers for tests. Their JSON is written with ' for ", and ` for '. */
#ifndef TESTS_TEXT_TOKENIZER_SUPPORT_H
#define TESTS_TEXT_TOKENIZER_SUPPORT_H

#include "support/expect.h"
#include "text/tokenizer.h"

#define MARK "\xe2\x96\x81" /* what SentencePiece has for a space */
#define BROKEN "\xef\xbf\xbd"

/* The caller frees it. */
char *requote(const char *json);

tt_tokenizer *try_tokenizer(const char *json, tt_error *error);
tt_tokenizer *make_tokenizer(const char *format, ...) TT_PRINTF(1, 2);

/* `parts` and a model whose ids below 256 are those bytes. Added tokens are numbered from 256. */
tt_tokenizer *make_byte_tokenizer(const char *parts);

/* The tokens' texts with | between them, which last until the next call. */
const char *spell(const tt_tokenizer *tokenizer, const char *text, const tt_text_range *plain,
                  size_t plain_count);

#define assert_spelled(tokenizer, text, expected) \
    cr_assert_str_eq(spell(tokenizer, text, NULL, 0), expected)

#define assert_spelled_plain(tokenizer, text, expected) \
    cr_assert_str_eq(spell(tokenizer, text, &(tt_text_range){0, strlen(text)}, 1), expected)

/* For a byte tokenizer: the bytes as they are, with each added token in [brackets]. */
const char *rewrite(const tt_tokenizer *tokenizer, const char *text, const tt_text_range *plain,
                    size_t plain_count);

#endif
