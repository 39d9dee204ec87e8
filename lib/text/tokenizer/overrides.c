#include "text/tokenizer/overrides.h"

#include <string.h>

static bool has_tokenizer_word(const cJSON *object, const char *key, const char *word) {
    const char *text = cJSON_GetStringValue(tt_json_get(object, key));
    return text && strcmp(text, word) == 0;
}

bool tt_is_generic_tokenizer(const cJSON *config) {
    return has_tokenizer_word(config, "tokenizer_class", "PreTrainedTokenizerFast") ||
           has_tokenizer_word(config, "tokenizer_class", "TokenizersBackend");
}

/* A step may be a sequence of others. */
static bool override_tokenizer_step(cJSON *step, const cJSON *config, tt_error *error) {
    static const struct {
        const char *type, *setting, *key;
    } copied[] = {{"BertNormalizer", "do_lower_case", "lowercase"},
                  {"BertNormalizer", "strip_accents", "strip_accents"},
                  {"BertNormalizer", "tokenize_chinese_chars", "handle_chinese_chars"},
                  {"ByteLevel", "add_prefix_space", "add_prefix_space"},
                  {"Metaspace", "add_prefix_space", "add_prefix_space"}};
    for (size_t i = 0; i < TT_COUNT(copied); i++) {
        const cJSON *setting = tt_json_get(config, copied[i].setting);
        if (has_tokenizer_word(step, "type", copied[i].type) && cJSON_IsBool(setting) &&
            !tt_json_put(step, copied[i].key, cJSON_Duplicate(setting, false), error))
            return false;
    }
    const cJSON *adds_space = tt_json_get(config, "add_prefix_space");
    if (cJSON_IsFalse(adds_space) && has_tokenizer_word(step, "type", "Prepend"))
        return tt_json_put(step, "prepend", cJSON_CreateString(""), error);
    if (cJSON_IsTrue(adds_space) && has_tokenizer_word(step, "prepend_scheme", "never")) {
        const char *scheme = cJSON_IsTrue(tt_json_get(config, "legacy")) ? "always" : "first";
        return tt_json_put(step, "prepend_scheme", cJSON_CreateString(scheme), error);
    }
    for (cJSON *inner = step ? step->child : NULL; inner; inner = inner->next)
        if (!override_tokenizer_step(inner, config, error))
            return false;
    return true;
}

bool tt_override_tokenizer(cJSON *root, const cJSON *config, tt_error *error) {
    return tt_is_generic_tokenizer(config) ||
           (override_tokenizer_step(tt_json_get(root, "normalizer"), config, error) &&
            override_tokenizer_step(tt_json_get(root, "pre_tokenizer"), config, error));
}
