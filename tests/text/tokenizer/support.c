#include "text/tokenizer/support.h"

#include <stdio.h>
#include <stdlib.h>

char *requote(const char *json) {
    char *copy = strdup(json);
    cr_assert(copy);
    for (char *at = copy; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at == '`' ? '\'' : *at);
    return copy;
}

tt_tokenizer *try_tokenizer(const char *json, tt_error *error) {
    char *text = requote(json);
    tt_tokenizer *tokenizer =
        tt_tokenizer_parse((tt_bytes){(const uint8_t *)text, strlen(text)}, error);
    free(text);
    return tokenizer;
}

tt_tokenizer *make_tokenizer(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *json;
    cr_assert(vasprintf(&json, format, arguments) > 0);
    va_end(arguments);
    tt_error error;
    tt_tokenizer *tokenizer = try_tokenizer(json, &error);
    assert_succeeds(tokenizer);
    free(json);
    return tokenizer;
}

tt_tokenizer *make_byte_tokenizer(const char *parts) {
    char vocab[256 * 16];
    int used = 0;
    for (unsigned byte = 0; byte < 256; byte++)
        used += snprintf(vocab + used, sizeof vocab - (size_t)used, ",'<0x%02X>':%u", byte, byte);
    return make_tokenizer("{%s, 'model': {'vocab': {%s}, 'merges': [], 'byte_fallback': true}}",
                          parts, vocab + 1);
}

static const char *show_tokens(const tt_tokenizer *tokenizer, const char *text,
                               const tt_text_range *plain, size_t plain_count, bool as_bytes) {
    static char shown[1024];
    tt_error error;
    tt_token_list tokens = {0};
    assert_succeeds(
        tt_tokenizer_encode(tokenizer, text, strlen(text), plain, plain_count, &tokens, &error));
    *shown = '\0';
    for (size_t i = 0, used = 0; i < tokens.count; i++, used = strlen(shown)) {
        const char *token = tt_tokenizer_token(tokenizer, tokens.ids[i]).text;
        if (!as_bytes)
            snprintf(shown + used, sizeof shown - used, "%s%s", i ? "|" : "", token);
        else if (tokens.ids[i] < 256)
            snprintf(shown + used, sizeof shown - used, "%c", tokens.ids[i]);
        else
            snprintf(shown + used, sizeof shown - used, "[%s]", token);
    }
    tt_token_list_free(&tokens);
    return shown;
}

const char *spell(const tt_tokenizer *tokenizer, const char *text, const tt_text_range *plain,
                  size_t plain_count) {
    return show_tokens(tokenizer, text, plain, plain_count, false);
}

const char *rewrite(const tt_tokenizer *tokenizer, const char *text, const tt_text_range *plain,
                    size_t plain_count) {
    return show_tokens(tokenizer, text, plain, plain_count, true);
}
