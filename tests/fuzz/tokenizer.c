/* A tokenizer.json, or a vocab.txt if it does not start with a brace. What follows a form feed is
 * more text to encode. */
#include "fuzz/support.h"

#include "text/tokenizer.h"
#include "text/tokenizer/unicode.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    return fuzz_mutate_json(bytes, size, room, seed);
}

static bool succeeds(bool ok) {
    return fuzz_ok(ok ? TTRAIN_OK : fuzz_error.status);
}

static void promise(bool holds) {
    if (!holds)
        abort();
}

/* Each piece is UTF-8, and together they are the whole text. */
static void check_decoding(const tt_tokenizer *tokenizer, const tt_token_list *tokens) {
    size_t length, at = 0;
    char *whole =
        tt_tokenizer_decode(tokenizer, tokens->ids, tokens->count, false, &length, &fuzz_error);
    if (!succeeds(whole))
        return;
    tt_detokenizer *stream = tt_detokenizer_create(tokenizer, false, &fuzz_error);
    for (size_t i = 0; i <= tokens->count; i++) {
        tt_bytes piece;
        promise(i < tokens->count ? tt_detokenizer_push(stream, tokens->ids[i], &piece, &fuzz_error)
                                  : tt_detokenizer_finish(stream, &piece, &fuzz_error));
        promise(tt_valid_utf8((const char *)piece.data, piece.size) == piece.size);
        promise(piece.size <= length - at && memcmp(whole + at, piece.data, piece.size) == 0);
        at += piece.size;
    }
    promise(at == length);
    tt_detokenizer_free(stream);
    free(whole);
}

static void check_encoding(const tt_tokenizer *tokenizer, const char *text, size_t length,
                           bool is_plain) {
    tt_token_list tokens = {.keeps_offsets = true}, row = {0};
    tt_text_range plain = {is_plain ? 0 : length / 2, length};
    if (succeeds(tt_tokenizer_encode(tokenizer, text, length, &plain, 1, &tokens, &fuzz_error))) {
        for (size_t i = 0; i < tokens.count; i++) {
            tt_token token = tt_tokenizer_token(tokenizer, tokens.ids[i]);
            promise(token.text && tokens.offsets[i] < length);
            promise(i == 0 || tokens.offsets[i - 1] <= tokens.offsets[i]);
            promise(!is_plain || !token.is_special ||
                    tokens.ids[i] == tt_tokenizer_describe(tokenizer)->unknown);
        }
        promise(tt_tokenizer_post_process(tokenizer, &tokens, is_plain ? &tokens : NULL, &row, NULL,
                                          &fuzz_error));
        check_decoding(tokenizer, &row);
    }
    tt_token_list_free(&tokens);
    tt_token_list_free(&row);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char sample[] =
        " ab<s>  Aa's 12\n\n\te\u0301\u0323 \ufb01\u4e2d\u180e\U0001f600\0[SEP] <s> abab!";
    const uint8_t *feed = memchr(bytes, '\f', size);
    tt_bytes file = {bytes, feed ? (size_t)(feed - bytes) : size};
    tt_tokenizer *tokenizer = size && *bytes == '{'
                                  ? tt_tokenizer_parse(file, &fuzz_error)
                                  : tt_tokenizer_parse_word_list(file, NULL, &fuzz_error);
    if (!succeeds(tokenizer))
        return 0;
    for (int is_plain = 0; is_plain < 2; is_plain++) {
        check_encoding(tokenizer, sample, sizeof sample - 1, is_plain);
        if (feed)
            check_encoding(tokenizer, (const char *)feed + 1, size - file.size - 1, is_plain);
    }
    tt_token_list all = {0};
    for (int32_t id = TT_MIN(tt_tokenizer_size(tokenizer), 64); id >= 0; id--)
        promise(tt_token_list_push(&all, id, 0, &fuzz_error));
    check_decoding(tokenizer, &all);
    tt_token_list_free(&all);
    tt_tokenizer_free(tokenizer);
    return 0;
}
