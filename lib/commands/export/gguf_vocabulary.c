/* A tokenizer as GGUF describes it. llama.cpp does not read tokenizer.json. It has a BPE over
 * bytes, whose way of splitting words is chosen by a name, and SentencePiece's BPE, which merges by
 * the tokens' scores. */
#include "commands/export/export.h"

#include "hub/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GGUF_KEY(name) "tokenizer.ggml." name
#define GGUF_SPACE "\xe2\x96\x81" /* SentencePiece's sign for a space */

enum { GGUF_NORMAL = 1, GGUF_UNKNOWN, GGUF_CONTROL, GGUF_USER_DEFINED, GGUF_UNUSED, GGUF_BYTE };

typedef struct {
    tt_hub_folder *base;
    const tt_tokenizer *tokenizer;
    const tt_tokenizer_model *model;
    int32_t size;
    cJSON *metadata, *reals;
} gguf_vocabulary;

#define GGUF_WORDS(digits)                                               \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* `first` is the step that comes before ByteLevel: none, Digits, or the pattern of a Split. */
static const struct {
    const char *name, *first;
    bool ignores_merges;
} gguf_pre_tokenizers[] = {
    {"gpt-2", "", false},
    {"smollm", "Digits", false},
    {"qwen2", GGUF_WORDS("\\p{N}"), false},
    {"llama-bpe", GGUF_WORDS("\\p{N}{1,3}"), true},
    {"smaug-bpe", GGUF_WORDS("\\p{N}{1,3}"), false},
};

static bool json_text_is(const cJSON *object, const char *key, const char *text) {
    const char *found = cJSON_GetStringValue(tt_json_get(object, key));
    return found && strcmp(found, text) == 0;
}

/* The `first` of the table above for a tokenizer.json, or NULL if it is of no such form. */
static const char *first_splitting_step(const cJSON *json) {
    const cJSON *normalizer = tt_json_get(json, "normalizer");
    const cJSON *last = tt_json_get(json, "pre_tokenizer"), *first = NULL;
    const cJSON *steps = tt_json_get(last, "pretokenizers");
    if (cJSON_GetArraySize(steps) == 1 || cJSON_GetArraySize(steps) == 2) {
        first = steps->child->next ? steps->child : NULL;
        last = steps->child->prev;
    }
    if ((cJSON_IsObject(normalizer) && !json_text_is(normalizer, "type", "NFC")) ||
        !json_text_is(last, "type", "ByteLevel") ||
        cJSON_IsTrue(tt_json_get(last, "add_prefix_space")))
        return NULL;
    if (cJSON_IsFalse(tt_json_get(last, "use_regex")))
        return json_text_is(first, "behavior", "Isolated")
                   ? cJSON_GetStringValue(tt_json_get(tt_json_get(first, "pattern"), "Regex"))
                   : NULL;
    return !first ? "" : cJSON_IsTrue(tt_json_get(first, "individual_digits")) ? "Digits" : NULL;
}

static bool put_gguf_text(const gguf_vocabulary *out, const char *key, const char *text,
                          tt_error *error) {
    return tt_json_put(out->metadata, key, cJSON_CreateStringReference(text), error);
}

static bool put_gguf_merges(const gguf_vocabulary *out, tt_error *error) {
    cJSON *merges = cJSON_AddArrayToObject(out->metadata, GGUF_KEY("merges"));
    tt_arena arena = {0};
    bool put = merges || tt_fail_memory(error);
    for (size_t i = 0; i < out->model->merge_count && put; i++) {
        tt_token_merge merge = out->model->merges[i];
        const char *pair = tt_arena_print(&arena, error, "%s %s",
                                          tt_tokenizer_token(out->tokenizer, merge.left).text,
                                          tt_tokenizer_token(out->tokenizer, merge.right).text);
        put = pair && tt_json_push(merges, cJSON_CreateString(pair), error);
    }
    tt_arena_free(&arena);
    return put;
}

static bool describe_byte_level_bpe(const gguf_vocabulary *out, tt_error *error) {
    const cJSON *json;
    if (!tt_hub_json(out->base, "tokenizer.json", &json, error))
        return false;
    const char *first = first_splitting_step(json);
    for (size_t i = 0; first && i < TT_COUNT(gguf_pre_tokenizers); i++)
        if (strcmp(first, gguf_pre_tokenizers[i].first) == 0 &&
            out->model->ignore_merges == gguf_pre_tokenizers[i].ignores_merges)
            return put_gguf_text(out, GGUF_KEY("model"), "gpt2", error) &&
                   put_gguf_text(out, GGUF_KEY("pre"), gguf_pre_tokenizers[i].name, error) &&
                   put_gguf_merges(out, error);
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "%s/tokenizer.json: GGUF has no name for its normalizer and pre_tokenizer, so "
                   "llama.cpp would split text otherwise",
                   tt_hub_folder_path(out->base));
}

/* A token scores the lower, the later the first merge that makes it. */
static bool put_gguf_scores(const gguf_vocabulary *out, tt_error *error) {
    float *scores = tt_allocate_aligned((size_t)out->size * sizeof *scores, error);
    if (!scores)
        return false;
    for (int32_t id = 0; id < out->size; id++)
        scores[id] = -(float)out->model->merge_count;
    for (size_t i = out->model->merge_count; i--;)
        if (out->model->merges[i].merged < out->size)
            scores[out->model->merges[i].merged] = -(float)i;
    cJSON *list = cJSON_CreateFloatArray(scores, out->size);
    free(scores);
    return tt_json_put(out->reals, GGUF_KEY("scores"), list, error);
}

static bool describe_sentencepiece_bpe(const gguf_vocabulary *out, tt_error *error) {
    tt_token_list word = {0};
    bool encoded = tt_tokenizer_encode_plain(out->tokenizer, "a", 1, &word, error);
    bool adds_space = encoded && word.count &&
                      strstr(tt_tokenizer_token(out->tokenizer, word.ids[0]).text, GGUF_SPACE);
    tt_token_list_free(&word);
    return encoded && put_gguf_text(out, GGUF_KEY("model"), "llama", error) &&
           put_gguf_text(out, GGUF_KEY("pre"), "default", error) &&
           tt_json_put(out->metadata, GGUF_KEY("add_space_prefix"), cJSON_CreateBool(adds_space),
                       error) &&
           put_gguf_scores(out, error);
}

static bool is_made_by_merging(const tt_tokenizer_model *model, int32_t id) {
    for (size_t i = 0; i < model->merge_count; i++)
        if (model->merges[i].merged == id)
            return true;
    return false;
}

/* Gemma adds runs of the sign for a space. llama.cpp would print a user-defined token as it is, and
 * would merge spaces into a normal one even if no merge makes it. */
static int gguf_token_type(const gguf_vocabulary *out, int32_t id, tt_token token) {
    if (!token.text || !token.length || strlen(token.text) != token.length)
        return GGUF_UNUSED;
    if (token.is_special)
        return id == out->model->unknown ? GGUF_UNKNOWN : GGUF_CONTROL;
    if (out->model->byte_fallback && token.length == 6 && strncmp(token.text, "<0x", 3) == 0)
        return GGUF_BYTE;
    if (!token.is_added || !strstr(token.text, GGUF_SPACE) || out->model->is_byte_level)
        return token.is_added ? GGUF_USER_DEFINED : GGUF_NORMAL;
    return strcmp(token.text, GGUF_SPACE) == 0 || is_made_by_merging(out->model, id) ? GGUF_NORMAL
                                                                                     : GGUF_UNUSED;
}

static bool put_gguf_tokens(const gguf_vocabulary *out, tt_error *error) {
    cJSON *texts = cJSON_AddArrayToObject(out->metadata, GGUF_KEY("tokens"));
    cJSON *types = cJSON_AddArrayToObject(out->metadata, GGUF_KEY("token_type"));
    bool put = (texts && types) || tt_fail_memory(error);
    for (int32_t id = 0; id < out->size && put; id++) {
        tt_token token = tt_tokenizer_token(out->tokenizer, id);
        int type = gguf_token_type(out, id, token);
        char filler[24];
        snprintf(filler, sizeof filler, "[PAD%d]", (int)id);
        put = tt_json_push(texts,
                           type == GGUF_UNUSED ? cJSON_CreateString(filler)
                                               : cJSON_CreateStringReference(token.text),
                           error) &&
              tt_json_push(types, cJSON_CreateNumber(type), error);
    }
    return put;
}

static bool put_gguf_id(const gguf_vocabulary *out, const char *key, int32_t id, tt_error *error) {
    return id < 0 || id >= out->size ||
           tt_json_put(out->metadata, key, cJSON_CreateNumber(id), error);
}

/* Beside the end token, llama.cpp stops at an "end of turn" and at an "end of message". */
static bool put_gguf_stops(const gguf_vocabulary *out, const tt_hub_text_settings *text,
                           tt_error *error) {
    static const char *const keys[] = {GGUF_KEY("eot_token_id"), GGUF_KEY("eom_token_id")};
    tt_hub_stop_tokens stops;
    if (!put_gguf_id(out, GGUF_KEY("eos_token_id"), text->eos, error) ||
        !tt_hub_stops(out->base, text->chat_template != NULL, &stops, error))
        return false;
    for (size_t i = stops.count, used = 0; i-- && used < TT_COUNT(keys);)
        if (stops.ids[i] != text->eos && !put_gguf_id(out, keys[used++], stops.ids[i], error))
            return false;
    return true;
}

static bool put_gguf_special_tokens(const gguf_vocabulary *out, tt_error *error) {
    const tt_hub_text_settings *text = tt_hub_text(out->base, error);
    int32_t none = -1;
    tt_token_list lone = {.ids = &none, .count = 1}, row = {0};
    bool put = text && tt_tokenizer_post_process(out->tokenizer, &lone, NULL, &row, NULL, error) &&
               tt_json_put(out->metadata, GGUF_KEY("add_bos_token"),
                           cJSON_CreateBool(row.ids[0] != none), error) &&
               tt_json_put(out->metadata, GGUF_KEY("add_eos_token"),
                           cJSON_CreateBool(row.ids[row.count - 1] != none), error) &&
               put_gguf_id(out, GGUF_KEY("bos_token_id"),
                           row.ids[0] != none ? row.ids[0] : text->bos, error) &&
               put_gguf_id(out, GGUF_KEY("padding_token_id"), text->pad, error) &&
               put_gguf_id(out, GGUF_KEY("unknown_token_id"), out->model->unknown, error) &&
               put_gguf_stops(out, text, error) &&
               (!text->chat_template ||
                put_gguf_text(out, "tokenizer.chat_template", text->chat_template, error));
    tt_token_list_free(&row);
    return put;
}

bool tt_describe_gguf_vocabulary(tt_hub_folder *base, int32_t size, cJSON *metadata, cJSON *reals,
                                 tt_error *error) {
    const tt_tokenizer *tokenizer = tt_hub_tokenizer(base, error);
    if (!tokenizer)
        return false;
    gguf_vocabulary out = {base, tokenizer, tt_tokenizer_describe(tokenizer),
                           size, metadata,  reals};
    if (out.model->kind != TT_TOKENIZER_BPE ||
        !(out.model->is_byte_level || out.model->byte_fallback))
        return tt_fail(
            error, TTRAIN_ERROR_UNSUPPORTED,
            "%s/tokenizer.json: GGUF needs a BPE that is over bytes or falls back on them",
            tt_hub_folder_path(base));
    return (out.model->is_byte_level ? describe_byte_level_bpe(&out, error)
                                     : describe_sentencepiece_bpe(&out, error)) &&
           put_gguf_tokens(&out, error) && put_gguf_special_tokens(&out, error);
}
