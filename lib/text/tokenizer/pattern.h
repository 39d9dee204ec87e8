/* What a tokenizer splits at or replaces: a string, a regular expression or a kind of character. */
#ifndef TT_TEXT_TOKENIZER_PATTERN_H
#define TT_TEXT_TOKENIZER_PATTERN_H

#include "text/tokenizer/settings.h"
#include "text/tokenizer/unicode.h"

/* One of these is set. */
typedef struct {
    tt_text_piece literal;
    void *regex;
    tt_char_trait trait; /* each character that has it is a match */
} tt_pattern;

/* Reads the key "pattern", which is {"String": ...} or {"Regex": ...}. */
bool tt_pattern_read(const cJSON *step, tt_arena *arena, tt_pattern *pattern, tt_error *error);

/* `source` is in Oniguruma's syntax. What PCRE2 would read in another way is refused. */
bool tt_pattern_compile(const char *source, tt_pattern *pattern, tt_error *error);
void tt_pattern_free(tt_pattern *pattern);

/* A search through one text, whose memory serves the next. A zeroed one is ready to begin. */
typedef struct {
    size_t start, end; /* of the latest match */

    const tt_pattern *pattern;
    tt_text_piece subject;
    bool has_matched;
    tt_growing disguise; /* the text as PCRE2 must see it, if that differs */
    void *match_data, *context;
    int64_t steps_left;
    size_t position;
} tt_search;

bool tt_search_begin(tt_search *search, const tt_pattern *pattern, tt_text_piece text,
                     tt_error *error);

/* Finds the next match. All the calls for a text take time in proportion to its length: a regular
 * expression that needs more is an error. */
bool tt_search_next(tt_search *search, bool *found, tt_error *error);
void tt_search_free(tt_search *search);

/* Appends `text` to `out`, with `content` in place of each match. */
bool tt_pattern_replace(const tt_pattern *pattern, tt_text_piece content, tt_text_piece text,
                        tt_search *search, tt_piece_buffer *out, tt_error *error);

#endif
