/* utf8proc_map would lose the origins, and sorts a run of accents in quadratic time, so this asks
 * utf8proc about one character or one pair at a time. */
#include "text/tokenizer/forms.h"

#include "text/tokenizer/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

typedef struct {
    int32_t code;
    uint32_t origin;
    uint32_t position; /* in its run, which keeps the sort stable */
    int combining_class;
} decomposed_char;

/* A character of class 0 and the marks after it, which wait to be sorted and composed. */
typedef struct {
    tt_growing chars;
    size_t count;
    bool composes;
    tt_piece_buffer *out;
} combining_run;

static int compare_decomposed_chars(const void *left, const void *right) {
    const decomposed_char *a = left, *b = right;
    if (a->combining_class != b->combining_class)
        return a->combining_class - b->combining_class;
    return a->position < b->position ? -1 : 1;
}

/* Turns `starter` into its composite with `code`, if they have one. */
static bool compose_pair(decomposed_char *starter, int32_t code) {
    enum { FIRST_MARK = 0x300, BEFORE_TRAILING_JAMO = 0x11a7 }; /* utf8proc 2.8 would swallow it */
    utf8proc_int32_t pair[] = {starter->code, code};
    if (starter->combining_class || code < FIRST_MARK || code == BEFORE_TRAILING_JAMO ||
        utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) != 1 ||
        tt_char_is(pair[0], TT_CHAR_INERT))
        return false;
    starter->code = pair[0];
    return true;
}

static void order_and_compose(combining_run *run) {
    decomposed_char *chars = run->chars.data;
    if (run->count < 2)
        return;
    qsort(chars, run->count, sizeof *chars, compare_decomposed_chars);
    size_t kept = 1;
    for (size_t i = 1; i < run->count; i++) {
        bool is_blocked = chars[kept - 1].combining_class == chars[i].combining_class;
        if (!run->composes || is_blocked || !compose_pair(chars, chars[i].code))
            chars[kept++] = chars[i];
    }
    run->count = kept;
}

static bool write_combining_run(combining_run *run, tt_error *error) {
    const decomposed_char *chars = run->chars.data;
    size_t origin = 0;
    for (size_t i = 0; i < run->count; i++) {
        origin = TT_MAX(origin, chars[i].origin);
        if (!tt_piece_put_char(run->out, chars[i].code, origin, error))
            return false;
    }
    run->count = 0;
    return true;
}

static bool add_to_combining_run(combining_run *run, int32_t code, size_t origin, tt_error *error) {
    int combining_class = utf8proc_get_property(code)->combining_class;
    if (combining_class && tt_char_is(code, TT_CHAR_INERT))
        combining_class = 0;
    if (!combining_class) {
        order_and_compose(run);
        if (run->composes && run->count == 1 && compose_pair(run->chars.data, code))
            return true;
        if (!write_combining_run(run, error))
            return false;
    }
    decomposed_char *chars = tt_growing_reserve(&run->chars, run->count + 1, sizeof *chars, error);
    if (!chars)
        return false;
    chars[run->count] =
        (decomposed_char){code, (uint32_t)origin, (uint32_t)run->count, combining_class};
    run->count++;
    return true;
}

bool tt_put_normal_form(tt_normal_form form, tt_text_piece text, tt_piece_buffer *out,
                        tt_error *error) {
    enum { MOST_PARTS = 18 }; /* of U+FDFA; Unicode promises no longer decomposition */
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (form & TT_NFKD ? UTF8PROC_COMPAT : 0);
    combining_run run = {.composes = form & TT_NFC, .out = out};
    bool ok = true;
    for (size_t at = 0; ok && at < text.length;) {
        size_t origin = tt_piece_origin(text, at);
        utf8proc_int32_t parts[MOST_PARTS];
        utf8proc_ssize_t count = 1;
        parts[0] = tt_char_next(text.text, &at);
        if (parts[0] >= 0x80 && !tt_char_is(parts[0], TT_CHAR_INERT))
            count = utf8proc_decompose_char(parts[0], parts, MOST_PARTS, options, NULL);
        for (int i = 0; ok && i < TT_MIN(count, MOST_PARTS); i++)
            ok = add_to_combining_run(&run, parts[i], origin, error);
    }
    if (ok)
        order_and_compose(&run);
    ok = ok && write_combining_run(&run, error);
    free(run.chars.data);
    return ok;
}
