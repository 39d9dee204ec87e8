#include "text/tokenizer/post_processor.h"

typedef struct {
    tt_post_processor *processor;
    int32_t token_count;
    bool has_template;
} post_processor_reader;

static bool read_template_id(const post_processor_reader *reader, const cJSON *item, int32_t *id,
                             tt_error *error) {
    int64_t number;
    if (!tt_json_integer(item, &number) || number < 0 || number >= reader->token_count)
        return tt_fail_tokenizer(error, "expected the id of a token, found %s",
                                 tt_json_describe(item).text);
    *id = (int32_t)number;
    return true;
}

static bool add_template_item(tt_token_template *layout, int32_t id, int32_t type,
                              tt_error *error) {
    if (layout->count == TT_COUNT(layout->items))
        return tt_fail_tokenizer(error, "too many tokens; the limit is %d", TT_MAX_TOKENIZER_STEPS);
    layout->items[layout->count].id = id;
    layout->items[layout->count++].type = type;
    return true;
}

/* {"Sequence": {"id": "A", "type_id": 0}}, or the same for a "SpecialToken" of `specials`. */
static bool read_template_item(const post_processor_reader *reader, const cJSON *item,
                               const cJSON *specials, tt_token_template *layout, tt_error *error) {
    static const char *const texts[] = {"A", "B", NULL};
    const cJSON *text = tt_json_get(item, "Sequence"), *special = tt_json_get(item, "SpecialToken");
    int32_t type = 0;
    if (!tt_read_tokenizer_count(text ? text : special, "type_id", &type, error))
        return false;
    if (text) {
        int which = -1;
        return tt_read_tokenizer_word(text, "id", texts, &which, error) &&
               (!which || layout == &reader->processor->pair ||
                tt_fail_tokenizer(error, "only a pair has a text B")) &&
               add_template_item(layout, which ? TT_SECOND_TEXT : TT_FIRST_TEXT, type, error);
    }
    const char *name = cJSON_GetStringValue(tt_json_get(special, "id"));
    const cJSON *ids = name ? tt_json_get(tt_json_get(specials, name), "ids") : NULL;
    if (!ids || !cJSON_IsArray(ids) || !ids->child)
        return tt_fail_tokenizer_key(special, "id", "a key of special_tokens", error);
    for (const cJSON *number = ids->child; number; number = number->next) {
        int32_t id;
        if (!read_template_id(reader, number, &id, error) ||
            !add_template_item(layout, id, type, error))
            return false;
    }
    return true;
}

static bool read_token_template(const post_processor_reader *reader, const cJSON *object,
                                const char *key, tt_token_template *layout, tt_error *error) {
    const cJSON *items = tt_json_get(object, key);
    if (!cJSON_IsArray(items))
        return tt_fail_tokenizer_key(object, key, "a list", error);
    layout->count = 0;
    size_t index = 0;
    for (const cJSON *item = items->child; item; item = item->next, index++)
        if (!read_template_item(reader, item, tt_json_get(object, "special_tokens"), layout, error))
            return tt_fail_at(error, "%s[%zu]", key, index);
    return true;
}

/* "cls" and "sep" are each a token's text and its id. */
static bool read_bert_processor(const post_processor_reader *reader, const cJSON *object,
                                bool is_roberta, tt_error *error) {
    int32_t cls, sep;
    if (!read_template_id(reader, cJSON_GetArrayItem(tt_json_get(object, "cls"), 1), &cls, error))
        return tt_fail_at(error, "cls");
    if (!read_template_id(reader, cJSON_GetArrayItem(tt_json_get(object, "sep"), 1), &sep, error))
        return tt_fail_at(error, "sep");
    tt_token_template bert = {
        {{cls, 0}, {TT_FIRST_TEXT, 0}, {sep, 0}, {TT_SECOND_TEXT, 1}, {sep, 1}}, 5};
    tt_token_template roberta = {
        {{cls, 0}, {TT_FIRST_TEXT, 0}, {sep, 0}, {sep, 0}, {TT_SECOND_TEXT, 0}, {sep, 0}}, 6};
    reader->processor->single = reader->processor->pair = is_roberta ? roberta : bert;
    reader->processor->single.count = 3;
    return true;
}

enum { PROCESS_TEMPLATE, PROCESS_BERT, PROCESS_ROBERTA, PROCESS_BYTE_LEVEL };
static const char *const post_processor_types[] = {"TemplateProcessing", "BertProcessing",
                                                   "RobertaProcessing", "ByteLevel", NULL};

static bool read_post_processor_step(void *target, int type, const cJSON *object, tt_error *error) {
    post_processor_reader *reader = target;
    if (type == PROCESS_BYTE_LEVEL) /* it only trims offsets */
        return true;
    if (reader->has_template)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "a second step that adds tokens is not supported");
    reader->has_template = true;
    if (type != PROCESS_TEMPLATE)
        return read_bert_processor(reader, object, type == PROCESS_ROBERTA, error);
    return read_token_template(reader, object, "single", &reader->processor->single, error) &&
           read_token_template(reader, object, "pair", &reader->processor->pair, error);
}

bool tt_post_processor_read(const cJSON *root, int32_t token_count, tt_post_processor *processor,
                            tt_error *error) {
    static const tt_tokenizer_part part = {"post_processor", "processors", post_processor_types,
                                           read_post_processor_step};
    processor->single = (tt_token_template){{{TT_FIRST_TEXT, 0}}, 1};
    processor->pair = (tt_token_template){{{TT_FIRST_TEXT, 0}, {TT_SECOND_TEXT, 1}}, 2};
    post_processor_reader reader = {.processor = processor, .token_count = token_count};
    return tt_read_tokenizer_part(root, &part, &reader, error);
}
