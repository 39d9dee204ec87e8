#include "text/tokenizer/pattern.h"

#include "io/file_limits.h"

#include <ctype.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static size_t measure_foreign_escape(const char *at) {
    if (at[1] == 'p' || at[1] == 'P') /* only general categories, such as \p{L} and \p{Lu} */
        return at[2] == '{' && at[3] && strchr("LMNPSZC", at[3]) && strcspn(at, "}") <= 5
                   ? 0
                   : strcspn(at, "}") + 1;
    if (at[1] == 'x') /* Oniguruma takes \x80 and above for bytes */
        return at[2] == '{' || (at[2] >= '0' && at[2] < '8') ? 0 : 4;
    return isalnum((unsigned char)at[1]) && !strchr("sSdDrntfAz", at[1]) ? 2 : 0;
}

static size_t measure_foreign_group(const char *at) {
    static const char *const shared[] = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
    for (size_t i = 0; i < TT_COUNT(shared); i++)
        if (strncmp(at, shared[i], strlen(shared[i])) == 0)
            return 0;
    return at[1] == '?' || at[1] == '*' ? 3 : 0;
}

/* To Oniguruma {,3} is a count, {1,3}+ repeats a repetition, and {3}? makes one optional. A large
 * least count is refused too, since nothing charges for the search that falls short of it. */
static size_t measure_foreign_count(const char *at) {
    size_t end = 1 + strspn(at + 1, "0123456789, ");
    if (at[end] != '}')
        return 0;
    if (at[1] == ',' || memchr(at, ' ', end) || strtol(at + 1, NULL, 10) > TT_MAX_REGEX_STEPS)
        return end + 1;
    return at[end + 1] == '+' || (at[end + 1] == '?' && !memchr(at, ',', end)) ? end + 2 : 0;
}

/* The length of the construct at `at` if the two libraries may disagree on it, or else 0. */
static size_t measure_foreign_syntax(const char *at, bool in_class) {
    if (*at == '\\')
        return measure_foreign_escape(at);
    if (in_class)
        return *at == '[' || (*at == '&' && at[1] == '&') ? 2 : 0;
    return *at == '(' ? measure_foreign_group(at) : *at == '{' ? measure_foreign_count(at) : 0;
}

static bool check_regex_syntax(const char *source, tt_error *error) {
    const char *class_items = NULL; /* where those of the open [...] start */
    for (const char *at = source; *at; at++) {
        size_t foreign = measure_foreign_syntax(at, class_items);
        if (foreign)
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "\"%.*s\" in a regular expression is not supported", (int)foreign, at);
        if (*at == '\\' && at[1] && strchr("pPx", at[1]) && at[2] == '{' && strchr(at, '}'))
            at = strchr(at, '}');
        else if (*at == '\\' && at[1])
            at++;
        else if (*at == '[')
            class_items = at + 1 + (at[1] == '^');
        else if (*at == ']' && at != class_items)
            class_items = NULL;
    }
    return true;
}

bool tt_pattern_compile(const char *source, tt_pattern *pattern, tt_error *error) {
    if (!check_regex_syntax(source, error))
        return false;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context)
        return tt_fail_memory(error);
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    /* A callout before each item counts the work, and the optimisations would search uncounted. */
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NO_AUTO_CAPTURE |
                       PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE;
    int code;
    PCRE2_SIZE offset;
    pattern->regex =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, options, &code, &offset, context);
    pcre2_compile_context_free(context);
    if (pattern->regex)
        return true;
    if (code == PCRE2_ERROR_HEAP_FAILED)
        return tt_fail_memory(error);
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return tt_fail_tokenizer(error, "at byte %zu of the regular expression: %s", (size_t)offset,
                             (const char *)cause);
}

bool tt_pattern_read(const cJSON *step, tt_arena *arena, tt_pattern *pattern, tt_error *error) {
    const cJSON *object = tt_json_get(step, "pattern");
    bool is_regex = tt_json_get(object, "Regex");
    const char *key = is_regex ? "Regex" : "String";
    tt_text_piece text = {0};
    if (!tt_read_tokenizer_text(object, key, arena, &text, error) ||
        (!text.length && !tt_refuse_tokenizer_key(object, key, error)) ||
        (is_regex && !tt_pattern_compile(text.text, pattern, error)))
        return tt_fail_at(error, "pattern");
    if (!is_regex)
        pattern->literal = text;
    return true;
}

void tt_pattern_free(tt_pattern *pattern) {
    pcre2_code_free(pattern->regex);
}

/* PCRE2's own limit starts again at each position, so it would allow quadratic time. This charges
 * each item of the expression, and each byte that the match moves over, to the whole text. */
static int charge_regex_step(pcre2_callout_block *block, void *data) {
    tt_search *search = data;
    size_t position = block->current_position;
    search->steps_left -=
        1 + (int64_t)(TT_MAX(position, search->position) - TT_MIN(position, search->position));
    search->position = position;
    return search->steps_left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static bool prepare_regex_search(tt_search *search, tt_error *error) {
    if (!search->match_data)
        search->match_data = pcre2_match_data_create_from_pattern(search->pattern->regex, NULL);
    if (!search->context)
        search->context = pcre2_match_context_create(NULL);
    if (!search->match_data || !search->context)
        return tt_fail_memory(error);
    pcre2_set_match_limit(search->context, UINT32_MAX);
    pcre2_set_heap_limit(search->context, TT_MAX_REGEX_MEMORY >> 10);
    pcre2_set_callout(search->context, charge_regex_step, search);
    search->steps_left = ((int64_t)search->subject.length + 1) * TT_MAX_REGEX_STEPS;
    search->position = 0;
    return true;
}

/* Replaces the characters that PCRE2 would put in another category than Oniguruma does. */
static bool disguise_subject(tt_search *search, tt_error *error) {
    tt_text_piece text = search->subject;
    char *copy = NULL;
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        int32_t code = tt_char_next(text.text, &at);
        int32_t stand_in = code < 0x80 ? code : tt_char_for_patterns(code);
        if (stand_in == code)
            continue;
        if (!copy) {
            copy = tt_growing_reserve(&search->disguise, text.length, 1, error);
            if (!copy)
                return false;
            search->subject.text = memcpy(copy, text.text, text.length);
        }
        tt_char_write(stand_in, copy + start);
    }
    return true;
}

bool tt_search_begin(tt_search *search, const tt_pattern *pattern, tt_text_piece text,
                     tt_error *error) {
    search->pattern = pattern;
    search->subject = text;
    search->start = search->end = 0;
    search->has_matched = false;
    return !pattern->regex ||
           (prepare_regex_search(search, error) && disguise_subject(search, error));
}

static bool match_regex(tt_search *search, size_t from, bool *found, tt_error *error) {
    int result = pcre2_match(search->pattern->regex, (PCRE2_SPTR)search->subject.text,
                             search->subject.length, from, PCRE2_NO_UTF_CHECK, search->match_data,
                             search->context);
    *found = result >= 0;
    if (*found) {
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search->match_data);
        search->start = bounds[0];
        search->end = bounds[1];
    }
    if (*found || result == PCRE2_ERROR_NOMATCH)
        return true;
    if (result == PCRE2_ERROR_NOMEMORY)
        return tt_fail_memory(error);
    if (result == PCRE2_ERROR_MATCHLIMIT)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "the tokenizer's regular expression takes more than %d steps for each byte "
                       "of this text",
                       TT_MAX_REGEX_STEPS);
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "the tokenizer's regular expression needs more than %d MiB for this text",
                   TT_MAX_REGEX_MEMORY >> 20);
}

static bool search_regex(tt_search *search, bool *found, tt_error *error) {
    size_t from = search->end;
    bool follows_match = search->has_matched;
    search->has_matched = true;
    *found = false;
    /* At the end only an empty match is left, and one that touches the last does not count. */
    if (from == search->subject.length)
        return true;
    if (!match_regex(search, from, found, error))
        return false;
    bool touches_last = *found && follows_match && search->end == from;
    return !touches_last ||
           match_regex(search, tt_char_end(search->subject.text, from), found, error);
}

bool tt_search_next(tt_search *search, bool *found, tt_error *error) {
    const tt_pattern *pattern = search->pattern;
    tt_text_piece text = search->subject;
    if (pattern->regex)
        return search_regex(search, found, error);
    if (pattern->literal.text) {
        const char *match = memmem(text.text + search->end, text.length - search->end,
                                   pattern->literal.text, pattern->literal.length);
        *found = match;
        search->start = match ? (size_t)(match - text.text) : text.length;
        search->end = match ? search->start + pattern->literal.length : text.length;
        return true;
    }
    for (*found = false; !*found && search->end < text.length;) {
        search->start = search->end;
        *found = tt_char_is(tt_char_next(text.text, &search->end), pattern->trait);
    }
    return true;
}

void tt_search_free(tt_search *search) {
    pcre2_match_data_free(search->match_data);
    pcre2_match_context_free(search->context);
    free(search->disguise.data);
}

bool tt_pattern_replace(const tt_pattern *pattern, tt_text_piece content, tt_text_piece text,
                        tt_search *search, tt_piece_buffer *out, tt_error *error) {
    if (!tt_search_begin(search, pattern, text, error))
        return false;
    for (size_t done = 0;; done = search->end) {
        bool found;
        if (!tt_search_next(search, &found, error) ||
            !tt_piece_copy(out, tt_piece_slice(text, done, found ? search->start : text.length),
                           error))
            return false;
        if (!found)
            return true;
        size_t origin = tt_piece_origin(text, TT_MIN(search->start, text.length - 1));
        if (!tt_piece_put(out, content, origin, error))
            return false;
    }
}
