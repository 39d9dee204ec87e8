/* What a tokenizer asks about a character, answered as the `tokenizers` library answers it,
 * whichever version of Unicode utf8proc and PCRE2 were built with. */
#ifndef TT_TEXT_TOKENIZER_UNICODE_H
#define TT_TEXT_TOKENIZER_UNICODE_H

#include "base/prelude.h"

typedef enum {
    TT_CHAR_PUNCTUATION = 1, /* with ASCII's symbols */
    TT_CHAR_ACCENT = 2,      /* a mark that takes no space */
    TT_CHAR_MARK = 4,
    TT_CHAR_CONTROL = 8, /* with format and private characters */
    TT_CHAR_NUMERIC = 16,
    TT_CHAR_WORD = 32,
    TT_CHAR_SPACE = 64,
    TT_CHAR_INERT = 128, /* newer than their normal forms, which leave it as it is */
    TT_CHAR_JOINS = 256  /* continues a grapheme, though utf8proc may not know that */
} tt_char_trait;

bool tt_char_is(int32_t code, tt_char_trait trait);
int32_t tt_char_lower(int32_t code);
bool tt_char_breaks_grapheme(int32_t before, int32_t code, int32_t *state);

/* A character of the same length that PCRE2 puts in the category where Oniguruma puts this one. It
 * is nearly always the character itself. */
int32_t tt_char_for_patterns(int32_t code);

/* Reads the character at `*at` in valid UTF-8, and steps over it. */
static inline int32_t tt_char_next(const char *text, size_t *at) {
    const uint8_t *bytes = (const uint8_t *)text + *at;
    size_t length = *bytes < 0x80 ? 1 : 2U + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    int32_t code = length == 1 ? *bytes : *bytes & 0x7f >> length;
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    *at += length;
    return code;
}

/* Where the character that starts at `at` ends, and where the one that ends there starts. */
static inline size_t tt_char_end(const char *text, size_t at) {
    tt_char_next(text, &at);
    return at;
}

static inline size_t tt_char_start(const char *text, size_t at) {
    do
        at--;
    while ((text[at] & 0xc0) == 0x80);
    return at;
}

/* Returns the number of bytes. */
size_t tt_char_write(int32_t code, char bytes[4]);

/* How many of the bytes, from the first, are UTF-8. Zeros are. */
size_t tt_valid_utf8(const char *text, size_t length);

/* GPT-2's alphabet, which has a printable character for each byte. The second gives -1 for a
 * character outside it. */
int32_t tt_byte_to_char(uint8_t byte);
int tt_char_to_byte(int32_t code);

#endif
