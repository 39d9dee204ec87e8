#include "text/tokenizer/pre_tokenizer.h"

#include <stdlib.h>

/* What becomes of a match. */
typedef enum {
    SPLIT_REMOVED,
    SPLIT_ISOLATED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS
} split_behavior;

/* Each of the file's types is a few of these steps. */
typedef struct tt_pre_tokenizer_step {
    enum { WORDS_SPLIT, WORDS_MARK_SPACES, WORDS_SPELL_BYTES } kind;

    tt_pattern pattern;
    split_behavior behavior;
    bool inverts;

    tt_text_piece mark; /* stands for each space, and goes in front of a word that lacks it */
    tt_prepend_scheme scheme;
} word_step;

typedef struct tt_pre_tokenizer_scratch {
    tt_search search;
    tt_piece_buffer buffer;
} word_step_scratch;

/* Takes the step's pattern even if it fails. */
static bool add_word_step(tt_pre_tokenizer *pre_tokenizer, word_step step, tt_error *error) {
    word_step *steps = tt_arena_grow(&pre_tokenizer->arena, pre_tokenizer->steps,
                                     pre_tokenizer->count, sizeof *steps, error);
    if (!steps) {
        tt_pattern_free(&step.pattern);
        return false;
    }
    pre_tokenizer->steps = steps;
    steps[pre_tokenizer->count++] = step;
    return true;
}

static bool add_split_at_trait(tt_pre_tokenizer *pre_tokenizer, tt_char_trait trait,
                               split_behavior behavior, tt_error *error) {
    word_step step = {.kind = WORDS_SPLIT, .pattern.trait = trait, .behavior = behavior};
    return add_word_step(pre_tokenizer, step, error);
}

/* `fallback` is -1 where the key is required. */
static bool read_split_behavior(const cJSON *object, int fallback, split_behavior *behavior,
                                tt_error *error) {
    static const char *const words[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    if (!tt_read_tokenizer_word(object, "behavior", words, &fallback, error))
        return false;
    *behavior = (split_behavior)fallback;
    return true;
}

static bool read_split_step(tt_pre_tokenizer *pre_tokenizer, const cJSON *object, tt_error *error) {
    word_step step = {.kind = WORDS_SPLIT};
    return read_split_behavior(object, -1, &step.behavior, error) &&
           tt_read_tokenizer_flag(object, "invert", &step.inverts, error) &&
           tt_pattern_read(object, &pre_tokenizer->arena, &step.pattern, error) &&
           add_word_step(pre_tokenizer, step, error);
}

/* Each of the two steps that lengthen a text may come once, which bounds how much they can. */
static bool claim_only_step(bool *has_one, const char *type, tt_error *error) {
    if (*has_one)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED, "a second %s is not supported", type);
    *has_one = true;
    return true;
}

static bool read_byte_level_step(tt_pre_tokenizer *pre_tokenizer, const cJSON *object,
                                 tt_error *error) {
    static const char gpt2_words[] =
        "'(?:[stmd]|re|ve|ll)| ?(?:\\p{L}+|\\p{N}+|[^\\s\\p{L}\\p{N}]+)|\\s+(?!\\S)|\\s+";
    bool adds_space = true, splits = true;
    word_step space = {.kind = WORDS_MARK_SPACES, .mark = tt_piece_of(" ")};
    word_step split = {.kind = WORDS_SPLIT, .behavior = SPLIT_ISOLATED};
    return claim_only_step(&pre_tokenizer->is_byte_level, "ByteLevel", error) &&
           tt_read_tokenizer_flag(object, "add_prefix_space", &adds_space, error) &&
           tt_read_tokenizer_flag(object, "use_regex", &splits, error) &&
           (!adds_space || add_word_step(pre_tokenizer, space, error)) &&
           (!splits || (tt_pattern_compile(gpt2_words, &split.pattern, error) &&
                        add_word_step(pre_tokenizer, split, error))) &&
           add_word_step(pre_tokenizer, (word_step){.kind = WORDS_SPELL_BYTES}, error);
}

static bool read_metaspace_step(tt_pre_tokenizer *pre_tokenizer, const cJSON *object,
                                tt_error *error) {
    bool splits = true;
    word_step marks = {.kind = WORDS_MARK_SPACES};
    if (!claim_only_step(&pre_tokenizer->has_metaspace, "Metaspace", error) ||
        !tt_read_metaspace(object, &pre_tokenizer->arena, &marks.mark, &marks.scheme, error) ||
        !tt_read_tokenizer_flag(object, "split", &splits, error))
        return false;
    word_step split = {
        .kind = WORDS_SPLIT, .pattern.literal = marks.mark, .behavior = SPLIT_MERGED_WITH_NEXT};
    return add_word_step(pre_tokenizer, marks, error) &&
           (!splits || add_word_step(pre_tokenizer, split, error));
}

enum {
    WORDS_BYTE_LEVEL,
    WORDS_PATTERN,
    WORDS_METASPACE,
    WORDS_DIGITS,
    WORDS_PUNCTUATION,
    WORDS_BERT,
    WORDS_WHITESPACE,
    WORDS_WHITESPACE_SPLIT
};

static const char *const pre_tokenizer_types[] = {
    "ByteLevel",        "Split",      "Metaspace",       "Digits", "Punctuation",
    "BertPreTokenizer", "Whitespace", "WhitespaceSplit", NULL};

static bool read_pre_tokenizer_step(void *target, int type, const cJSON *object, tt_error *error) {
    bool isolates = false;
    split_behavior behavior;
    switch (type) {
    case WORDS_BYTE_LEVEL:
        return read_byte_level_step(target, object, error);
    case WORDS_PATTERN:
        return read_split_step(target, object, error);
    case WORDS_METASPACE:
        return read_metaspace_step(target, object, error);
    case WORDS_DIGITS:
        return tt_read_tokenizer_flag(object, "individual_digits", &isolates, error) &&
               add_split_at_trait(target, TT_CHAR_NUMERIC,
                                  isolates ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS, error);
    case WORDS_PUNCTUATION:
        return read_split_behavior(object, SPLIT_ISOLATED, &behavior, error) &&
               add_split_at_trait(target, TT_CHAR_PUNCTUATION, behavior, error);
    case WORDS_BERT:
        return add_split_at_trait(target, TT_CHAR_SPACE, SPLIT_REMOVED, error) &&
               add_split_at_trait(target, TT_CHAR_PUNCTUATION, SPLIT_ISOLATED, error);
    case WORDS_WHITESPACE:
        return add_split_at_trait(target, TT_CHAR_SPACE, SPLIT_REMOVED, error) &&
               add_split_at_trait(target, TT_CHAR_WORD, SPLIT_CONTIGUOUS, error);
    default:
        return add_split_at_trait(target, TT_CHAR_SPACE, SPLIT_REMOVED, error);
    }
}

bool tt_pre_tokenizer_read(const cJSON *root, tt_pre_tokenizer *pre_tokenizer, tt_error *error) {
    static const tt_tokenizer_part part = {"pre_tokenizer", "pretokenizers", pre_tokenizer_types,
                                           read_pre_tokenizer_step};
    return tt_read_tokenizer_part(root, &part, pre_tokenizer, error);
}

void tt_pre_tokenizer_free(tt_pre_tokenizer *pre_tokenizer) {
    for (size_t i = 0; i < pre_tokenizer->count; i++)
        tt_pattern_free(&pre_tokenizer->steps[i].pattern);
    tt_arena_free(&pre_tokenizer->arena);
}

static bool run_word_steps(tt_word_splitter *splitter, size_t index, tt_text_piece text,
                           tt_error *error);

/* A text is matches and the stretches between them. A word is held until the next of those shows
 * whether it goes on. */
typedef struct {
    tt_word_splitter *splitter;
    size_t index;
    tt_text_piece text;
    size_t start, end;
    bool ends_in_match;
} held_word;

static bool release_held_word(held_word *word, tt_error *error) {
    bool is_removed = word->ends_in_match &&
                      word->splitter->pre_tokenizer->steps[word->index].behavior == SPLIT_REMOVED;
    tt_text_piece text = tt_piece_slice(word->text, word->start, word->end);
    word->start = word->end;
    return is_removed || run_word_steps(word->splitter, word->index + 1, text, error);
}

static bool add_word_stretch(held_word *word, size_t end, bool is_match, tt_error *error) {
    const word_step *step = &word->splitter->pre_tokenizer->steps[word->index];
    bool before = word->ends_in_match, now = is_match != step->inverts;
    bool goes_on = (step->behavior == SPLIT_MERGED_WITH_PREVIOUS && now && !before) ||
                   (step->behavior == SPLIT_MERGED_WITH_NEXT && before && !now) ||
                   (step->behavior == SPLIT_CONTIGUOUS && before == now);
    if (!goes_on && !release_held_word(word, error))
        return false;
    word->end = end;
    word->ends_in_match = now;
    return true;
}

static bool split_at_matches(tt_word_splitter *splitter, size_t index, tt_text_piece text,
                             tt_error *error) {
    tt_search *search = &splitter->scratch[index].search;
    held_word word = {.splitter = splitter, .index = index, .text = text};
    if (!tt_search_begin(search, &splitter->pre_tokenizer->steps[index].pattern, text, error))
        return false;
    for (bool found = true; found;) {
        if (!tt_search_next(search, &found, error))
            return false;
        size_t start = found ? search->start : text.length;
        if ((start > word.end && !add_word_stretch(&word, start, false, error)) ||
            (found && !add_word_stretch(&word, search->end, true, error)))
            return false;
    }
    return release_held_word(&word, error);
}

static bool mark_word_spaces(const word_step *step, tt_text_piece text, word_step_scratch *scratch,
                             tt_error *error) {
    tt_pattern space = {.literal = tt_piece_of(" ")};
    size_t origin = tt_piece_origin(text, 0);
    bool prepends =
        step->scheme == TT_PREPEND_ALWAYS || (step->scheme == TT_PREPEND_FIRST && origin == 0);
    bool has_mark = *text.text == ' ' || tt_piece_starts_with(text, step->mark);
    return (!prepends || has_mark || tt_piece_put(&scratch->buffer, step->mark, origin, error)) &&
           tt_pattern_replace(&space, step->mark, text, &scratch->search, &scratch->buffer, error);
}

static bool spell_word_bytes(tt_text_piece text, tt_piece_buffer *out, tt_error *error) {
    for (size_t i = 0; i < text.length; i++)
        if (!tt_piece_put_char(out, tt_byte_to_char((uint8_t)text.text[i]),
                               tt_piece_origin(text, i), error))
            return false;
    return true;
}

static bool run_word_steps(tt_word_splitter *splitter, size_t index, tt_text_piece text,
                           tt_error *error) {
    if (!text.length)
        return true;
    if (index == splitter->pre_tokenizer->count)
        return splitter->take_word(splitter->target, text, error);
    const word_step *step = &splitter->pre_tokenizer->steps[index];
    if (step->kind == WORDS_SPLIT)
        return split_at_matches(splitter, index, text, error);
    word_step_scratch *scratch = &splitter->scratch[index];
    tt_piece_buffer_reset(&scratch->buffer, text.length);
    return (step->kind == WORDS_MARK_SPACES ? mark_word_spaces(step, text, scratch, error)
                                            : spell_word_bytes(text, &scratch->buffer, error)) &&
           run_word_steps(splitter, index + 1, tt_piece_written(&scratch->buffer), error);
}

bool tt_split_words(tt_word_splitter *splitter, tt_text_piece text, tt_error *error) {
    if (!splitter->scratch)
        splitter->scratch = calloc(splitter->pre_tokenizer->count + 1, sizeof *splitter->scratch);
    return splitter->scratch ? run_word_steps(splitter, 0, text, error) : tt_fail_memory(error);
}

void tt_word_splitter_free(tt_word_splitter *splitter) {
    for (size_t i = 0; splitter->scratch && i < splitter->pre_tokenizer->count; i++) {
        tt_search_free(&splitter->scratch[i].search);
        tt_piece_buffer_free(&splitter->scratch[i].buffer);
    }
    free(splitter->scratch);
}
