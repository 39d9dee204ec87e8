#include "text/tokenizer/normalizer.h"

#include "text/tokenizer/forms.h"

/* The first are the file's types, and begin with those of tt_normal_form. The others are parts of
 * BertNormalizer. */
typedef enum {
    NORMALIZE_NFD,
    NORMALIZE_NFC,
    NORMALIZE_NFKD,
    NORMALIZE_NFKC,
    NORMALIZE_BERT,
    NORMALIZE_LOWERCASE,
    NORMALIZE_STRIP,
    NORMALIZE_STRIP_MARKS,
    NORMALIZE_REPLACE,
    NORMALIZE_PREPEND,
    NORMALIZE_PRECOMPILED,
    NORMALIZE_CLEAN,
    NORMALIZE_SPACE_IDEOGRAPHS,
    NORMALIZE_STRIP_ACCENTS
} normalizer_kind;

static const char *const normalizer_types[] = {
    "NFD",   "NFC",          "NFKD",    "NFKC",    "BertNormalizer", "Lowercase",
    "Strip", "StripAccents", "Replace", "Prepend", "Precompiled",    NULL};

typedef struct tt_normalizer_step {
    normalizer_kind kind;
    bool strips_left, strips_right;
    tt_pattern pattern;
    tt_text_piece content;
    tt_charsmap charsmap;
} normalizer_step;

static normalizer_step *add_normalizer_step(tt_normalizer *normalizer, normalizer_kind kind,
                                            tt_error *error) {
    normalizer_step *steps = tt_arena_grow(&normalizer->arena, normalizer->steps, normalizer->count,
                                           sizeof *steps, error);
    if (!steps)
        return NULL;
    normalizer->steps = steps;
    steps[normalizer->count] = (normalizer_step){.kind = kind};
    return &steps[normalizer->count++];
}

static bool read_bert_normalizer(tt_normalizer *normalizer, const cJSON *object, tt_error *error) {
    bool cleans = true, spaces_ideographs = true, lowers = true;
    if (!tt_read_tokenizer_flag(object, "clean_text", &cleans, error) ||
        !tt_read_tokenizer_flag(object, "handle_chinese_chars", &spaces_ideographs, error) ||
        !tt_read_tokenizer_flag(object, "lowercase", &lowers, error))
        return false;
    bool strips = lowers;
    return tt_read_tokenizer_flag(object, "strip_accents", &strips, error) &&
           (!cleans || add_normalizer_step(normalizer, NORMALIZE_CLEAN, error)) &&
           (!spaces_ideographs ||
            add_normalizer_step(normalizer, NORMALIZE_SPACE_IDEOGRAPHS, error)) &&
           (!strips || (add_normalizer_step(normalizer, NORMALIZE_NFD, error) &&
                        add_normalizer_step(normalizer, NORMALIZE_STRIP_ACCENTS, error))) &&
           (!lowers || add_normalizer_step(normalizer, NORMALIZE_LOWERCASE, error));
}

static bool read_precompiled(const cJSON *object, tt_arena *arena, tt_charsmap *map,
                             tt_error *error) {
    const char *key = "precompiled_charsmap";
    const char *base64 = cJSON_GetStringValue(tt_json_get(object, key));
    if (!base64)
        return tt_fail_tokenizer_key(object, key, "a string", error);
    return tt_charsmap_read(base64, arena, map, error) || tt_fail_at(error, "%s", key);
}

static bool read_normalizer_step(void *target, int type, const cJSON *object, tt_error *error) {
    tt_normalizer *normalizer = target;
    tt_arena *arena = &normalizer->arena;
    if (type == NORMALIZE_BERT)
        return read_bert_normalizer(normalizer, object, error);
    normalizer_step *step = add_normalizer_step(normalizer, (normalizer_kind)type, error);
    if (!step)
        return false;
    switch (step->kind) {
    case NORMALIZE_STRIP:
        return tt_read_tokenizer_flag(object, "strip_left", &step->strips_left, error) &&
               tt_read_tokenizer_flag(object, "strip_right", &step->strips_right, error);
    case NORMALIZE_REPLACE:
        return tt_pattern_read(object, arena, &step->pattern, error) &&
               tt_read_tokenizer_text(object, "content", arena, &step->content, error);
    case NORMALIZE_PREPEND:
        return tt_read_tokenizer_text(object, "prepend", arena, &step->content, error);
    case NORMALIZE_PRECOMPILED:
        return read_precompiled(object, arena, &step->charsmap, error);
    default:
        return true;
    }
}

bool tt_normalizer_read(const cJSON *root, tt_normalizer *normalizer, tt_error *error) {
    static const tt_tokenizer_part part = {"normalizer", "normalizers", normalizer_types,
                                           read_normalizer_step};
    return tt_read_tokenizer_part(root, &part, normalizer, error);
}

void tt_normalizer_free(tt_normalizer *normalizer) {
    for (size_t i = 0; i < normalizer->count; i++)
        tt_pattern_free(&normalizer->steps[i].pattern);
    tt_arena_free(&normalizer->arena);
}

/* The blocks that `tokenizers` lists, which starts one at U+2B920 where BERT has U+2B820. */
static bool is_bert_ideograph(int32_t code) {
    static const int32_t blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (size_t i = 0; i < TT_COUNT(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1])
            return true;
    return false;
}

/* Writes what a character becomes, and returns how many characters that is. */
static int normalize_char(normalizer_kind kind, int32_t code, int32_t result[3]) {
    enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307, REPLACEMENT_CHARACTER = 0xfffd };
    result[0] = code;
    switch (kind) {
    case NORMALIZE_LOWERCASE:
        result[0] = code == DOTTED_CAPITAL_I ? 'i' : tt_char_lower(code);
        result[1] = DOT_ABOVE;
        return code == DOTTED_CAPITAL_I ? 2 : 1;
    case NORMALIZE_CLEAN:
        result[0] = tt_char_is(code, TT_CHAR_SPACE) ? ' ' : code;
        return code == '\t' || code == '\n' || code == '\r' ||
               (code != REPLACEMENT_CHARACTER && !tt_char_is(code, TT_CHAR_CONTROL));
    case NORMALIZE_SPACE_IDEOGRAPHS:
        if (!is_bert_ideograph(code))
            return 1;
        result[0] = result[2] = ' ';
        result[1] = code;
        return 3;
    default:
        return !tt_char_is(code, kind == NORMALIZE_STRIP_MARKS ? TT_CHAR_MARK : TT_CHAR_ACCENT);
    }
}

static bool normalize_each_char(normalizer_kind kind, tt_text_piece text, tt_piece_buffer *out,
                                tt_error *error) {
    for (size_t at = 0; at < text.length;) {
        size_t origin = tt_piece_origin(text, at);
        int32_t result[3];
        int count = normalize_char(kind, tt_char_next(text.text, &at), result);
        for (int i = 0; i < count; i++)
            if (!tt_piece_put_char(out, result[i], origin, error))
                return false;
    }
    return true;
}

static tt_text_piece strip_spaces_around(const normalizer_step *step, tt_text_piece text) {
    if (step->strips_left)
        text = tt_piece_slice(text, tt_piece_skip_spaces(text, 0), text.length);
    if (step->strips_right)
        text.length = tt_piece_skip_spaces_back(text, text.length);
    return text;
}

static bool run_normalizer_step(const normalizer_step *step, tt_text_piece text, tt_search *search,
                                tt_piece_buffer *out, tt_error *error) {
    switch (step->kind) {
    case NORMALIZE_NFD:
    case NORMALIZE_NFC:
    case NORMALIZE_NFKD:
    case NORMALIZE_NFKC:
        return tt_put_normal_form((tt_normal_form)step->kind, text, out, error);
    case NORMALIZE_STRIP:
        return tt_piece_copy(out, strip_spaces_around(step, text), error);
    case NORMALIZE_REPLACE:
        return tt_pattern_replace(&step->pattern, step->content, text, search, out, error);
    case NORMALIZE_PREPEND:
        return tt_piece_put(out, step->content, tt_piece_origin(text, 0), error) &&
               tt_piece_copy(out, text, error);
    case NORMALIZE_PRECOMPILED:
        return tt_charsmap_apply(&step->charsmap, text, out, error);
    default:
        return normalize_each_char(step->kind, text, out, error);
    }
}

bool tt_normalize(const tt_normalizer *normalizer, tt_text_piece *text,
                  tt_normalizer_scratch *scratch, tt_error *error) {
    size_t first_length = text->length;
    for (size_t i = 0; i < normalizer->count && text->length; i++) {
        tt_piece_buffer *out = &scratch->buffers[i % 2];
        tt_piece_buffer_reset(out, first_length);
        if (!run_normalizer_step(&normalizer->steps[i], *text, &scratch->search, out, error))
            return false;
        *text = tt_piece_written(out);
    }
    return true;
}

void tt_normalizer_scratch_free(tt_normalizer_scratch *scratch) {
    tt_piece_buffer_free(&scratch->buffers[0]);
    tt_piece_buffer_free(&scratch->buffers[1]);
    tt_search_free(&scratch->search);
}
