/* A chat template, then after a form feed a record for it, and after another a
 * tokenizer_config.json. The template is also tried as an expression over the record. */
#include "fuzz/support.h"
#include "hub/text.h"
#include "text/conversation.h"
#include "text/jinja.h"

#include <stdlib.h>
#include <string.h>

static const char tokenizer[] =
    "{\"added_tokens\": [{\"content\": \"<s>\", \"special\": true}, {\"content\": \"</s>\", "
    "\"special\": true}], \"model\": {\"type\": \"BPE\", \"unk_token\": \"?\", \"vocab\": "
    "{\"?\": 0, \"a\": 1, \":\": 2, \":a\": 3}, \"merges\": [\": a\"]}}";

static bool check(bool succeeded) {
    return fuzz_ok(succeeded ? TTRAIN_OK : fuzz_error.status);
}

static void add_file(tt_hub_folder *folder, const char *name, const char *text) {
    tt_bytes bytes = {(const uint8_t *)text, strlen(text)};
    if (*text && !tt_hub_folder_add(folder, name, bytes, &fuzz_error))
        abort();
}

static void encode_record(tt_hub_folder *folder, const cJSON *record) {
    const tt_hub_text_settings *settings = tt_hub_text(folder, &fuzz_error);
    tt_conversation conversation;
    if (!check(settings && tt_conversation_read(record, settings->chat_template != NULL,
                                                &conversation, &fuzz_error)))
        return;
    const tt_chat_format *format = tt_hub_chat_format(folder, &fuzz_error);
    tt_chat_tokens tokens;
    if (check(format) && conversation.kind == TT_CONVERSATION_CHAT &&
        check(tt_chat_encode(format, &conversation.chat, &tokens, &fuzz_error))) {
        if (!memchr(tokens.scored, true, tokens.count))
            abort();
        tt_chat_tokens_free(&tokens);
    }
    tt_conversation_free(&conversation);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = strndup((const char *)bytes, size), *rest = text;
    tt_hub_folder *folder = tt_hub_folder_create("model", &fuzz_error);
    if (!text || !folder)
        abort();
    const char *template = strsep(&rest, "\f"), *json = rest ? strsep(&rest, "\f") : "";
    add_file(folder, "chat_template.jinja", template);
    add_file(folder, "tokenizer.json", tokenizer);
    add_file(folder, "tokenizer_config.json", rest ? rest : "");

    cJSON *record = tt_json_parse(json, strlen(json), TTRAIN_ERROR_DATA, &fuzz_error);
    if (record)
        check(tt_jinja_keep_spelling(record, json, strlen(json), &fuzz_error));
    cJSON *value = tt_jinja_evaluate(template, record, &fuzz_error);
    check(value);
    encode_record(folder, record);
    cJSON_Delete(value);
    cJSON_Delete(record);
    tt_hub_folder_close(folder);
    free(text);
    return 0;
}
