#include "text/tokenizer/settings.h"

#include "io/file_limits.h"
#include "text/tokenizer/unicode.h"

bool tt_fail_tokenizer_key(const cJSON *object, const char *key, const char *expected,
                           tt_error *error) {
    return tt_fail_tokenizer(error, "%s: expected %s, found %s", key, expected,
                             tt_json_describe(tt_json_get(object, key)).text);
}

bool tt_refuse_tokenizer_key(const cJSON *object, const char *key, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED, "%s: %s is not supported", key,
                   tt_json_describe(tt_json_get(object, key)).text);
}

const cJSON *tt_tokenizer_setting(const cJSON *object, const char *key) {
    const cJSON *item = tt_json_get(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

bool tt_read_tokenizer_flag(const cJSON *object, const char *key, bool *value, tt_error *error) {
    const cJSON *item = tt_tokenizer_setting(object, key);
    if (item && !cJSON_IsBool(item))
        return tt_fail_tokenizer_key(object, key, "true or false", error);
    *value = item ? cJSON_IsTrue(item) : *value;
    return true;
}

bool tt_read_tokenizer_count(const cJSON *object, const char *key, int32_t *value,
                             tt_error *error) {
    const cJSON *item = tt_tokenizer_setting(object, key);
    int64_t number = *value;
    if (item && (!tt_json_integer(item, &number) || number < 0 || number > INT32_MAX))
        return tt_fail_tokenizer_key(object, key, "a whole number of 0 or more", error);
    *value = (int32_t)number;
    return true;
}

bool tt_read_tokenizer_text(const cJSON *object, const char *key, tt_arena *arena,
                            tt_text_piece *value, tt_error *error) {
    const cJSON *item = tt_tokenizer_setting(object, key);
    if (!item && value->text)
        return true;
    if (!item || !cJSON_IsString(item))
        return tt_fail_tokenizer_key(object, key, "a string", error);
    if (strlen(item->valuestring) > TT_MAX_TOKEN_BYTES)
        return tt_fail_tokenizer(error, "%s: has %zu bytes; the limit is %d", key,
                                 strlen(item->valuestring), TT_MAX_TOKEN_BYTES);
    const char *copy = tt_arena_print(arena, error, "%s", item->valuestring);
    if (copy)
        *value = tt_piece_of(copy);
    return copy;
}

bool tt_read_tokenizer_char(const cJSON *object, const char *key, tt_arena *arena,
                            tt_text_piece *value, tt_error *error) {
    return tt_read_tokenizer_text(object, key, arena, value, error) &&
           (tt_char_end(value->text, 0) == value->length ||
            tt_fail_tokenizer_key(object, key, "one character", error));
}

bool tt_read_tokenizer_word(const cJSON *object, const char *key, const char *const *words,
                            int *value, tt_error *error) {
    const cJSON *item = tt_tokenizer_setting(object, key);
    if (!item && *value >= 0)
        return true;
    if (!item || !cJSON_IsString(item))
        return tt_fail_tokenizer_key(object, key, "a string", error);
    for (*value = 0; words[*value]; ++*value)
        if (strcmp(words[*value], item->valuestring) == 0)
            return true;
    tt_refuse_tokenizer_key(object, key, error);
    for (int i = 0; words[i]; i++)
        tt_error_append(error, "%s%s", i ? ", " : "; there are ", words[i]);
    return false;
}

const char *tt_configured_token(const cJSON *item) {
    return cJSON_GetStringValue(cJSON_IsObject(item) ? tt_json_get(item, "content") : item);
}

bool tt_read_metaspace(const cJSON *object, tt_arena *arena, tt_text_piece *replacement,
                       tt_prepend_scheme *scheme, tt_error *error) {
    static const char *const schemes[] = {"always", "first", "never", NULL};
    int word = TT_PREPEND_ALWAYS;
    bool adds_space = true; /* what older files have in place of a scheme */
    if (!tt_read_tokenizer_char(object, "replacement", arena, replacement, error) ||
        !tt_read_tokenizer_word(object, "prepend_scheme", schemes, &word, error) ||
        !tt_read_tokenizer_flag(object, "add_prefix_space", &adds_space, error))
        return false;
    *scheme = adds_space ? (tt_prepend_scheme)word : TT_PREPEND_NEVER;
    return true;
}

static bool read_tokenizer_steps(const cJSON *item, const tt_tokenizer_part *part, void *target,
                                 int *count, tt_error *error) {
    if (!cJSON_IsObject(item))
        return tt_fail_tokenizer(error, "expected an object, found %s",
                                 tt_json_describe(item).text);
    const char *name = cJSON_GetStringValue(tt_json_get(item, "type"));
    if (!name || strcmp(name, "Sequence") != 0) {
        int type = -1;
        if (++*count > TT_MAX_TOKENIZER_STEPS)
            return tt_fail_tokenizer(error, "too many steps; the limit is %d",
                                     TT_MAX_TOKENIZER_STEPS);
        return tt_read_tokenizer_word(item, "type", part->types, &type, error) &&
               part->read_step(target, type, item, error);
    }
    const cJSON *steps = tt_json_get(item, part->sequence_key);
    if (!cJSON_IsArray(steps))
        return tt_fail_tokenizer_key(item, part->sequence_key, "a list", error);
    size_t index = 0;
    for (const cJSON *step = steps->child; step; step = step->next, index++)
        if (!read_tokenizer_steps(step, part, target, count, error))
            return tt_fail_at(error, "%s[%zu]", part->sequence_key, index);
    return true;
}

bool tt_read_tokenizer_part(const cJSON *root, const tt_tokenizer_part *part, void *target,
                            tt_error *error) {
    const cJSON *item = tt_tokenizer_setting(root, part->key);
    int count = 0;
    return !item || read_tokenizer_steps(item, part, target, &count, error) ||
           tt_fail_at(error, "%s", part->key);
}
