#include "hub/text.h"

#include "base/arena.h"
#include "io/encoding.h"
#include "io/file_limits.h"
#include "text/tokenizer/overrides.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    tt_arena arena;
    cJSON *config; /* tokenizer_config.json, with special_tokens_map.json */
    tt_tokenizer *tokenizer;
    cJSON *named; /* the text of bos_token and the like, by name */
    tt_hub_text_settings settings;
    const char *template_name, *tool_template;
    tt_chat_format *chat;
    int32_t stops[TT_MAX_STOP_TOKENS + 1]; /* with room for the template's end marker */
    size_t stop_count, chat_stop_count;
} hub_text;

static void free_hub_text(void *value) {
    hub_text *text = value;
    tt_chat_format_free(text->chat);
    tt_tokenizer_free(text->tokenizer);
    cJSON_Delete(text->config);
    cJSON_Delete(text->named);
    tt_arena_free(&text->arena);
    free(text);
}

/* ---- The tokenizer ---- */

static bool read_tokenizer_settings(tt_hub_folder *folder, const char *name, cJSON *config,
                                    tt_error *error) {
    const cJSON *file;
    if (!tt_hub_json(folder, name, &file, error))
        return false;
    if (!file)
        return true;
    if (!cJSON_IsObject(file) || cJSON_GetArraySize(file) > TT_MAX_TOKENIZER_SETTINGS ||
        (cJSON_IsObject(tt_json_get(file, "extra_special_tokens")) &&
         cJSON_GetArraySize(tt_json_get(file, "extra_special_tokens")) > TT_MAX_TOKENIZER_SETTINGS))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s/%s: expected an object with at most %d settings and named tokens",
                       tt_hub_folder_path(folder), name, TT_MAX_TOKENIZER_SETTINGS);
    for (const cJSON *member = file->child; member; member = member->next)
        if (!tt_json_put(config, member->string, cJSON_Duplicate(member, true), error))
            return false;
    return true;
}

/* added_tokens.json is older than tokenizer.json, which should hold all that it lists. */
static bool check_old_added_tokens(tt_hub_folder *folder, const tt_tokenizer *tokenizer,
                                   tt_error *error) {
    const cJSON *tokens;
    if (!tt_hub_json(folder, "added_tokens.json", &tokens, error))
        return false;
    for (const cJSON *token = cJSON_IsObject(tokens) ? tokens->child : NULL; token;
         token = token->next)
        if (tt_tokenizer_find(tokenizer, token->string) < 0)
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "%s/added_tokens.json: the tokenizer lacks \"%s\"; load it in "
                           "transformers and save it again",
                           tt_hub_folder_path(folder), token->string);
    return true;
}

static bool parse_hub_tokenizer(tt_hub_folder *folder, hub_text *text, tt_error *error) {
    const char *path = tt_hub_folder_path(folder);
    tt_bytes json, words;
    if (!tt_hub_file(folder, "tokenizer.json", &json, error) ||
        !tt_hub_file(folder, "vocab.txt", &words, error))
        return false;
    if (!json.data && !words.data)
        return tt_fail(
            error, TTRAIN_ERROR_UNSUPPORTED,
            "%s has no tokenizer.json, which text needs; download that file too, or have "
            "transformers write it with AutoTokenizer's save_pretrained",
            path);
    text->tokenizer = json.data ? tt_tokenizer_parse_configured(json, text->config, error)
                                : tt_tokenizer_parse_word_list(words, text->config, error);
    return text->tokenizer ||
           tt_fail_at(error, "%s/%s", path, json.data ? "tokenizer.json" : "vocab.txt");
}

/* As in transformers, the two older files count only where there is no added_tokens_decoder. */
static bool read_hub_tokenizer(tt_hub_folder *folder, hub_text *text, tt_error *error) {
    if (!read_tokenizer_settings(folder, "tokenizer_config.json", text->config, error))
        return false;
    if (tt_json_get(text->config, "added_tokens_decoder"))
        return parse_hub_tokenizer(folder, text, error);
    return read_tokenizer_settings(folder, "special_tokens_map.json", text->config, error) &&
           parse_hub_tokenizer(folder, text, error) &&
           check_old_added_tokens(folder, text->tokenizer, error);
}

/* ---- Special tokens ---- */

static bool is_token_id(const hub_text *text, const cJSON *item) {
    int64_t id;
    return tt_json_integer(item, &id) && id >= 0 && id < tt_tokenizer_size(text->tokenizer);
}

/* A token is a string, or an object with its "content". Its key ends in "_token". */
static bool name_special_tokens(cJSON *named, const cJSON *config, tt_error *error) {
    for (const cJSON *item = cJSON_IsObject(config) ? config->child : NULL; item;
         item = item->next) {
        const char *suffix = strrchr(item->string, '_');
        const cJSON *token = cJSON_IsObject(item) ? tt_json_get(item, "content") : item;
        if (suffix && strcmp(suffix, "_token") == 0 && cJSON_IsString(token) &&
            !tt_json_put(named, item->string, cJSON_Duplicate(token, false), error))
            return false;
    }
    return true;
}

/* The token that the tokenizer names, or else the model's. That one also stands in, under the name,
 * for the default that a tokenizer's class would have. */
static bool find_named_token(hub_text *text, const cJSON *model, const char *name,
                             const char *id_key, int32_t *id, tt_error *error) {
    const cJSON *named = tt_json_get(text->named, name), *number = tt_json_get(model, id_key);
    number = cJSON_IsArray(number) ? number->child : number;
    *id = named ? tt_tokenizer_find(text->tokenizer, named->valuestring) : -1;
    if (*id < 0 && is_token_id(text, number))
        *id = (int32_t)number->valuedouble;
    tt_token token = tt_tokenizer_token(text->tokenizer, *id);
    return tt_json_get(text->config, name) || tt_is_generic_tokenizer(text->config) ||
           !token.is_special ||
           tt_json_put(text->named, name, cJSON_CreateString(token.text), error);
}

static bool lacks_stop_token(const hub_text *text, int32_t id) {
    for (size_t i = 0; i < text->stop_count; i++)
        if (text->stops[i] == id)
            return false;
    return id >= 0;
}

/* An id that is past the vocabulary can never be generated, and small models' configs have such. */
static bool read_stop_tokens(tt_hub_folder *folder, const char *file, hub_text *text,
                             tt_error *error) {
    const cJSON *config;
    if (!tt_hub_json(folder, file, &config, error))
        return false;
    const cJSON *ends = tt_json_get(config, "eos_token_id");
    bool is_list = cJSON_IsArray(ends);
    for (const cJSON *end = is_list ? ends->child : ends; end; end = is_list ? end->next : NULL) {
        if (!cJSON_IsNull(end) && !tt_json_integer(end, &(int64_t){0}))
            return tt_fail(error, TTRAIN_ERROR_SPEC, "%s/%s: eos_token_id: expected ids, found %s",
                           tt_hub_folder_path(folder), file, tt_json_describe(end).text);
        if (!is_token_id(text, end) || !lacks_stop_token(text, (int32_t)end->valuedouble))
            continue;
        if (text->stop_count == TT_MAX_STOP_TOKENS)
            return tt_fail(error, TTRAIN_ERROR_SPEC, "%s/%s: eos_token_id: the limit is %d ids",
                           tt_hub_folder_path(folder), file, TT_MAX_STOP_TOKENS);
        text->stops[text->stop_count++] = (int32_t)end->valuedouble;
    }
    return true;
}

static bool read_special_tokens(tt_hub_folder *folder, hub_text *text, tt_error *error) {
    tt_hub_text_settings *settings = &text->settings;
    const cJSON *model;
    if (!name_special_tokens(text->named, text->config, error) ||
        !name_special_tokens(text->named, tt_json_get(text->config, "extra_special_tokens"),
                             error) ||
        !tt_hub_json(folder, "config.json", &model, error) ||
        !find_named_token(text, model, "bos_token", "bos_token_id", &settings->bos, error) ||
        !find_named_token(text, model, "eos_token", "eos_token_id", &settings->eos, error) ||
        !find_named_token(text, model, "pad_token", "pad_token_id", &settings->pad, error))
        return false;
    if (settings->eos >= 0)
        text->stops[text->stop_count++] = settings->eos;
    return read_stop_tokens(folder, "generation_config.json", text, error) &&
           read_stop_tokens(folder, "config.json", text, error);
}

/* ---- Templates ---- */

/* `*source` stays as it is if there is no such file. */
static bool read_template_file(tt_hub_folder *folder, const char *name, hub_text *text,
                               const char **source, tt_error *error) {
    tt_file file = {0}, decoded = {0};
    if (!tt_hub_file(folder, name, &file.bytes, error))
        return false;
    if (!file.bytes.data)
        return true;
    bool ok = file.bytes.size <= TT_MAX_TEMPLATE_BYTES
                  ? tt_decode(&file, NULL, &decoded, error)
                  : tt_fail(error, TTRAIN_ERROR_SPEC, "has %zu bytes; the limit is %d",
                            file.bytes.size, TT_MAX_TEMPLATE_BYTES);
    tt_bytes bytes = decoded.bytes.data ? decoded.bytes : file.bytes;
    if (ok && tt_measure_utf8(bytes, NULL) < bytes.size)
        ok = tt_fail(error, TTRAIN_ERROR_SPEC, "is not text in UTF-8");
    if (ok) {
        size_t mark = bytes.size >= 3 && memcmp(bytes.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        *source = tt_arena_print(&text->arena, error, "%.*s", (int)(bytes.size - mark),
                                 (const char *)bytes.data + mark);
    }
    tt_file_close(&decoded);
    return (ok && *source) || tt_fail_at(error, "%s/%s", tt_hub_folder_path(folder), name);
}

/* The config has one template, or a list of them with names. */
static bool read_configured_templates(hub_text *text, tt_error *error) {
    const cJSON *member = tt_json_get(text->config, "chat_template");
    text->settings.chat_template = cJSON_GetStringValue(member);
    if (!member || cJSON_IsNull(member) || cJSON_IsString(member))
        return true;
    for (const cJSON *entry = member->child; entry; entry = entry->next) {
        const char *name =
            entry->string ? entry->string : cJSON_GetStringValue(tt_json_get(entry, "name"));
        const char *source =
            cJSON_GetStringValue(entry->string ? entry : tt_json_get(entry, "template"));
        if (name && strcmp(name, "default") == 0)
            text->settings.chat_template = source;
        else if (name && strcmp(name, "tool_use") == 0)
            text->tool_template = source;
    }
    return text->settings.chat_template ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "%s: expected a template, or a list in which one is named \"default\"",
                   text->template_name);
}

static bool read_chat_templates(tt_hub_folder *folder, hub_text *text, tt_error *error) {
    const char **source = &text->settings.chat_template;
    if (!read_template_file(folder, "chat_template.jinja", text, source, error))
        return false;
    text->template_name =
        tt_arena_print(&text->arena, error, "%s/%s", tt_hub_folder_path(folder),
                       *source ? "chat_template.jinja" : "tokenizer_config.json: chat_template");
    bool ok = text->template_name &&
              (*source ? read_template_file(folder, "additional_chat_templates/tool_use.jinja",
                                            text, &text->tool_template, error)
                       : read_configured_templates(text, error));
    if (*source && !**source)
        *source = NULL;
    return ok;
}

/* ---- The interface ---- */

static bool read_hub_text(tt_hub_folder *folder, hub_text *text, tt_error *error) {
    text->config = cJSON_CreateObject();
    text->named = cJSON_CreateObject();
    if (!text->config || !text->named)
        return tt_fail_memory(error);
    return read_hub_tokenizer(folder, text, error) && read_special_tokens(folder, text, error) &&
           read_chat_templates(folder, text, error);
}

static hub_text *get_hub_text(tt_hub_folder *folder, tt_error *error) {
    tt_hub_slot *slot = tt_hub_text_slot(folder);
    if (slot->value)
        return slot->value;
    hub_text *text = calloc(1, sizeof *text);
    if (!text)
        (void)tt_fail_memory(error);
    else if (read_hub_text(folder, text, error))
        *slot = (tt_hub_slot){text, free_hub_text};
    else
        free_hub_text(text);
    return slot->value;
}

const tt_tokenizer *tt_hub_tokenizer(tt_hub_folder *folder, tt_error *error) {
    const hub_text *text = get_hub_text(folder, error);
    return text ? text->tokenizer : NULL;
}

const tt_hub_text_settings *tt_hub_text(tt_hub_folder *folder, tt_error *error) {
    const hub_text *text = get_hub_text(folder, error);
    return text ? &text->settings : NULL;
}

static bool make_hub_chat_format(const tt_hub_folder *folder, hub_text *text, tt_error *error) {
    if (!text->settings.chat_template)
        return tt_fail(
            error, TTRAIN_ERROR_DATA,
            "%s has no chat template, so it cannot take chats; use its instruction-tuned "
            "version, or give it plain text: data may have \"text\", or \"prompt\" and "
            "\"completion\" as strings",
            tt_hub_folder_place(folder));
    if (cJSON_IsTrue(tt_json_get(text->config, "split_special_tokens")))
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s/tokenizer_config.json: split_special_tokens is not supported for chats",
                       tt_hub_folder_path(folder));
    text->chat = tt_chat_format_new(&(tt_chat_settings){.tokenizer = text->tokenizer,
                                                        .name = text->template_name,
                                                        .template = text->settings.chat_template,
                                                        .tool_template = text->tool_template,
                                                        .variables = text->named,
                                                        .stops = text->stops,
                                                        .stop_count = text->stop_count},
                                    error);
    if (!text->chat)
        return false;
    int32_t marker = text->stops[text->stop_count] = tt_chat_end_marker(text->chat);
    text->chat_stop_count = text->stop_count + lacks_stop_token(text, marker);
    return true;
}

const tt_chat_format *tt_hub_chat_format(tt_hub_folder *folder, tt_error *error) {
    hub_text *text = get_hub_text(folder, error);
    return text && (text->chat || make_hub_chat_format(folder, text, error)) ? text->chat : NULL;
}

bool tt_hub_stops(tt_hub_folder *folder, bool chat, tt_hub_stop_tokens *stops, tt_error *error) {
    const hub_text *text = get_hub_text(folder, error);
    if (!text || (chat && !tt_hub_chat_format(folder, error)))
        return false;
    *stops = (tt_hub_stop_tokens){text->stops, chat ? text->chat_stop_count : text->stop_count};
    return true;
}
