#include "text/tokenizer/added.h"

#include <stdlib.h>

const tt_added_token *tt_added_token_of(const tt_added_tokens *added, int32_t id) {
    return tt_token_table_text(&added->contents, id).text
               ? (const tt_added_token *)added->tokens.data + id
               : NULL;
}

static bool read_added_flags(const cJSON *object, tt_added_token *token, tt_error *error) {
    if (!tt_read_tokenizer_flag(object, "special", &token->is_special, error))
        return false;
    token->is_normalized = !token->is_special;
    return tt_read_tokenizer_flag(object, "normalized", &token->is_normalized, error) &&
           tt_read_tokenizer_flag(object, "single_word", &token->is_single_word, error) &&
           tt_read_tokenizer_flag(object, "lstrip", &token->strips_left, error) &&
           tt_read_tokenizer_flag(object, "rstrip", &token->strips_right, error);
}

/* `tokenizers` ignores the id in the file. A token has the model's id for its text, or else the
 * next after the model's and those added before it. */
static int32_t number_added_token(const tt_added_tokens *added, const tt_word_model *model,
                                  tt_text_piece content) {
    const tt_token_table *vocabulary = &model->vocabulary;
    int32_t id = tt_token_table_find(vocabulary, content);
    int32_t count =
        model->about.kind == TT_TOKENIZER_UNIGRAM ? vocabulary->size : vocabulary->count;
    return id >= 0 ? id : TT_MAX(count, added->contents.size);
}

/* A token that is there already can only become special. */
static bool add_added_token(tt_added_tokens *added, const tt_word_model *model,
                            tt_text_piece content, tt_added_token token, tt_error *error) {
    int32_t id = tt_token_table_find(&added->contents, content);
    if (id >= 0)
        ((tt_added_token *)added->tokens.data)[id].is_special |= token.is_special;
    if (id >= 0 || !content.length)
        return true;
    id = number_added_token(added, model, content);
    tt_added_token *tokens =
        tt_growing_reserve(&added->tokens, (size_t)id + 1, sizeof token, error);
    if (!tokens)
        return false;
    tokens[id] = token;
    return tt_token_table_add(&added->contents, content, id, error);
}

static bool read_added_token(const cJSON *object, const tt_word_model *model,
                             tt_added_tokens *added, tt_error *error) {
    const char *text = cJSON_GetStringValue(tt_json_get(object, "content"));
    tt_added_token token = {0};
    if (!text)
        return tt_fail_tokenizer_key(object, "content", "a string", error);
    return read_added_flags(object, &token, error) &&
           add_added_token(added, model, tt_piece_of(text), token, error);
}

/* One character stays ordinary whatever its role, since plain text has no other way to spell it. */
static bool make_token_special(const cJSON *item, const tt_word_model *model,
                               tt_added_tokens *added, tt_error *error) {
    const char *text = tt_configured_token(item);
    tt_text_piece content = tt_piece_of(text ? text : "");
    bool exists = tt_token_table_find(&added->contents, content) >= 0 ||
                  tt_token_table_find(&model->vocabulary, content) >= 0;
    return !exists || tt_char_end(content.text, 0) >= content.length ||
           add_added_token(added, model, content, (tt_added_token){.is_special = true}, error);
}

static bool read_configured_tokens(const cJSON *config, const tt_word_model *model,
                                   tt_added_tokens *added, tt_error *error) {
    static const char *const roles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    const cJSON *numbered = tt_json_get(config, "added_tokens_decoder"), *item;
    for (item = cJSON_IsObject(numbered) ? numbered->child : NULL; item; item = item->next)
        if (!read_added_token(item, model, added, error))
            return tt_fail_at(error, "added_tokens_decoder.%s", item->string);
    for (size_t i = 0; i < TT_COUNT(roles); i++)
        if (!make_token_special(tt_json_get(config, roles[i]), model, added, error))
            return false;
    for (size_t i = 0; i < TT_COUNT(lists); i++) {
        const cJSON *list = tt_json_get(config, lists[i]);
        cJSON_ArrayForEach (item, list)
            if (!make_token_special(item, model, added, error))
                return false;
    }
    return true;
}

static bool index_added_tokens(const tt_normalizer *normalizer, tt_word_model *model,
                               tt_added_tokens *added, tt_error *error) {
    tt_normalizer_scratch scratch = {0};
    bool ok = true;
    for (int32_t id = 0; ok && id < added->contents.size; id++) {
        const tt_added_token *token = tt_added_token_of(added, id);
        tt_text_piece text = tt_token_table_text(&added->contents, id);
        if (!token)
            continue;
        if (id < model->vocabulary.size)
            model->is_special[id] = token->is_special;
        tt_token_table *table = token->is_normalized ? &added->normalized : &added->raw;
        ok = (!token->is_normalized || tt_normalize(normalizer, &text, &scratch, error)) &&
             tt_token_table_add(table, text, id, error);
    }
    tt_normalizer_scratch_free(&scratch);
    return ok || tt_fail_at(error, "added_tokens");
}

bool tt_added_tokens_read(const cJSON *root, const cJSON *config, const tt_normalizer *normalizer,
                          tt_word_model *model, tt_added_tokens *added, tt_error *error) {
    const cJSON *list = tt_tokenizer_setting(root, "added_tokens"), *object;
    if (list && !cJSON_IsArray(list))
        return tt_fail_tokenizer_key(root, "added_tokens", "a list", error);
    size_t index = 0;
    cJSON_ArrayForEach (object, list) {
        if (!read_added_token(object, model, added, error))
            return tt_fail_at(error, "added_tokens[%zu]", index);
        index++;
    }
    return (read_configured_tokens(config, model, added, error) ||
            tt_fail_at(error, "tokenizer_config.json")) &&
           index_added_tokens(normalizer, model, added, error);
}

void tt_added_tokens_free(tt_added_tokens *added) {
    tt_token_table_free(&added->contents);
    tt_token_table_free(&added->raw);
    tt_token_table_free(&added->normalized);
    free(added->tokens.data);
}

typedef enum { NOT_PLAIN, PARTLY_PLAIN, WHOLLY_PLAIN } plain_share;

/* How much of the caller's text behind the `length` bytes at `at` is plain. */
static plain_share measure_plain_share(const tt_added_search *search, size_t length) {
    size_t first = tt_piece_origin(search->text, search->at);
    size_t last = tt_piece_origin(search->text, search->at + length - 1);
    size_t low = 0, high = search->plain_count;
    while (low < high) { /* finds the first range that ends after `first` */
        size_t middle = low + (high - low) / 2;
        if (search->plain[middle].end <= first)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < search->plain_count && search->plain[low].start <= last; low++) {
        tt_text_range range = search->plain[low];
        if (range.start < range.end)
            return range.start <= first && last < range.end ? WHOLLY_PLAIN : PARTLY_PLAIN;
    }
    return NOT_PLAIN;
}

static bool touches_word(tt_text_piece text, size_t start, size_t end) {
    size_t before = start ? tt_char_start(text.text, start) : 0;
    return (start && tt_char_is(tt_char_next(text.text, &before), TT_CHAR_WORD)) ||
           (end < text.length && tt_char_is(tt_char_next(text.text, &end), TT_CHAR_WORD));
}

/* Steps over the longest token at `at`, or else one character, and returns the id if that is a
 * token to cut out. A special token in plain text is stepped over whole, as `tokenizers` does. One
 * that is partly plain is no match, so that plain text cannot hide a token that follows it. */
static int32_t step_over_added_token(tt_added_search *search) {
    tt_text_piece text = search->text;
    size_t start = search->at, end = tt_char_end(text.text, start);
    tt_prefix_walk walk = tt_prefix_walk_begin(search->table, tt_piece_of(""),
                                               tt_piece_slice(text, start, text.length));
    int32_t longest = -1;
    for (int32_t id; (id = tt_prefix_walk_next(&walk)) >= 0;) {
        const tt_added_token *token = tt_added_token_of(search->added, id);
        plain_share share =
            token->is_special ? measure_plain_share(search, walk.length) : NOT_PLAIN;
        if (share != PARTLY_PLAIN) {
            end = start + walk.length;
            bool is_inside_word = token->is_single_word && touches_word(text, start, end);
            longest = share == WHOLLY_PLAIN || is_inside_word ? -1 : id;
        }
    }
    search->at = end;
    return longest;
}

bool tt_added_search_next(tt_added_search *search) {
    tt_text_piece text = search->text;
    while (search->table->count && search->at < text.length) {
        size_t start = search->at, done = search->end;
        search->id = step_over_added_token(search);
        if (search->id < 0)
            continue;
        const tt_added_token *token = tt_added_token_of(search->added, search->id);
        /* A token of white space may lie in what the last one stripped. */
        start = TT_MAX(start, done);
        size_t end = TT_MAX(search->at, done);
        if (token->strips_left)
            start =
                done + tt_piece_skip_spaces_back(tt_piece_slice(text, done, start), start - done);
        search->start = start;
        search->end = token->strips_right ? tt_piece_skip_spaces(text, end) : end;
        return true;
    }
    return false;
}
