/* Reading the file, and what is refused. */
#include "text/tokenizer/support.h"

#include "io/file_limits.h"
#include "support/allocations.h"

#include <stdio.h>
#include <stdlib.h>

#define MODEL "'model': {'vocab': {'a': 0}, 'merges': []}"

static void assert_file_refused(ttrain_status status, const char *json, const char *message) {
    tt_error error;
    assert_refused(try_tokenizer(json, &error), status, message);
}

Test(tokenizer_read, takes_escapes_a_byte_order_mark_and_any_order) {
    tt_tokenizer *tokenizer = make_tokenizer(
        "\xef\xbb\xbf{'x': {'model': ['}', '\\'']},\r\n'model' : {'merges': ['\\ud83d\\ude00 \\n'],"
        "'vocab': {'\\ud83d\\ude00': 5, '\\n': 1, '😀\\u000A': 2, '\\u0000\\'': 0}}}\r\n");
    assert_spelled(tokenizer, "😀\n", "😀\n");
    cr_assert(tt_tokenizer_size(tokenizer) == 6 && !tt_tokenizer_token(tokenizer, 3).text);
    tt_token zero = tt_tokenizer_token(tokenizer, 0);
    cr_assert(zero.length == 2 && memcmp(zero.text, "\0\"", 3) == 0);
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_read, damage_is_reported_with_its_place) {
    static const char *const cases[][2] = {
        {"", "found nothing"},
        {"[]", "model: expected an object, found nothing"},
        {"{\n'\xff'}", "line 2, column 2: JSON must be text in UTF-8"},
        {"{'model': {'vocab': {'a': 0", "ends too early"},
        {"{'model': {'vocab': {\n'a': 0\n}, 'merges': [\n]},\n'x': True}", "line 5, column 6"},
        {"{'model': {'merges': [], 'vocab': {\n'a' 0}}}",
         "model: vocab: line 2, column 5: expected ':'"},
        {"{'model': {'merges': [], 'vocab': {'\\ud800': 0}}}", "stands for no character"},
        {"{'model': {'merges': [], 'vocab': {'a': 0, 'b': 0}}}", "two tokens have the id 0"},
        {"{'model': {'merges': [], 'vocab': {'a': 0.5}}}", "a whole number"},
        {"{'model': {'merges': [], 'vocab': {'a': 2000000}}}", "the limit of 2000000"},
        {"{'model': {'vocab': {'a': 0}, 'merges': ['a a']}}", "\"aa\" is not in the vocabulary"},
        {"{'model': {'vocab': {'a': 0}, 'merges': ['aa']}}", "with a space between them"},
        {"{'model': {'unk_id': 1, 'vocab': [['a', 0]]}}", "unk_id: expected the id of a token"},
        {"{'model': {'unk_id': 0, 'vocab': [['a', 1e999]]}}", "the number is too large"},
        {"{'added_tokens': [{'content': 'b', 'lstrip': 1}], " MODEL "}",
         "added_tokens[0]: lstrip: expected true or false, found 1"},
        {"{'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'DAAAAAAA'}, " MODEL "}",
         "cut short"},
        {"{'normalizer': {'type': 'Replace', 'pattern': {'Regex': '(a'}}, " MODEL "}",
         "pattern: at byte 2"},
        {"{'post_processor': {'type': 'BertProcessing', 'cls': ['x', 1]}, " MODEL "}",
         "post_processor: cls: expected the id of a token, found 1"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_file_refused(TTRAIN_ERROR_CHECKPOINT, cases[i][0], cases[i][1]);

    char json[2 * TT_MAX_TOKEN_BYTES];
    snprintf(json, sizeof json, "{'model': {'merges': [], 'vocab': {'%0*d': 0}}}",
             TT_MAX_TOKEN_BYTES + 1, 0);
    assert_file_refused(TTRAIN_ERROR_CHECKPOINT, json, "the limit is 4096 bytes");
}

Test(tokenizer_read, the_rest_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"{'model': {'type': 'WordLevel'}}", "model: type: \"WordLevel\" is not supported"},
        {"{'model': {'vocab': {}, 'merges': [], 'dropout': 0.1}}", "dropout: 0.1 is not"},
        {"{'model': {'vocab': {}, 'merges': [], 'end_of_word_suffix': '</w>'}}",
         "end_of_word_suffix"},
        {"{'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFC'}, {'type': 'Nmt'}]}}",
         "normalizer: normalizers[1]: type: \"Nmt\" is not supported"},
        {"{'pre_tokenizer': {'type': 'UnicodeScripts'}}", "\"UnicodeScripts\""},
        {"{'decoder': {'type': 'CTC'}}", "decoder: type: \"CTC\""},
        {"{'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Fuse'}, {'type': 'WordPiece'}]}}",
         "WordPiece after the tokens have been fused"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_file_refused(TTRAIN_ERROR_UNSUPPORTED, cases[i][0], cases[i][1]);
}

Test(tokenizer_read, syntax_that_oniguruma_reads_otherwise_is_refused) {
    static const char *const cases[][2] = {
        {"\\\\w+", "\\w"}, {"\\\\h", "\\h"},      {"(a)\\\\1", "\\1"}, {"\\\\p{Han}", "\\p{Han}"},
        {"[a[b]]", "[b"},  {"[a&&b]", "&&"},      {"(?m).", "(?m"},    {"a{1,3}+", "{1,3}+"},
        {"a{,3}", "{,3}"}, {"a{5000}", "{5000}"}, {"\\\\xe9", "\\xe9"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        char json[128], message[64];
        snprintf(json, sizeof json,
                 "{'normalizer': {'type': 'Replace', 'pattern': {'Regex': '%s'}}}", cases[i][0]);
        snprintf(message, sizeof message, "\"%s\" in a regular expression", cases[i][1]);
        assert_file_refused(TTRAIN_ERROR_UNSUPPORTED, json, message);
    }
}

typedef tt_tokenizer *configured_parser(tt_bytes, const cJSON *, tt_error *);

static tt_tokenizer *try_configured(configured_parser *parse, const char *file, const char *config,
                                    tt_error *error) {
    char *text = requote(file), *settings = requote(config);
    cJSON *tree = cJSON_Parse(settings);
    cr_assert(tree);
    tt_tokenizer *tokenizer = parse((tt_bytes){(const uint8_t *)text, strlen(text)}, tree, error);
    cJSON_Delete(tree);
    free(settings);
    free(text);
    return tokenizer;
}

Test(tokenizer_read, the_config_adds_tokens_and_makes_some_special) {
    tt_error error;
    tt_tokenizer *tokenizer = try_configured(tt_tokenizer_parse_configured,
                                             "{'added_tokens': [{'content': 'aaa'}], 'model': "
                                             "{'vocab': {'a': 0, 'aa': 1}, 'merges': ['a a']}}",
                                             "{'added_tokens_decoder': {'2': {'content': 'aaa'}, "
                                             "'3': {'content': '<think>'}}, 'pad_token': 'a',"
                                             "'bos_token': 'absent', 'eos_token': {'content': "
                                             "'aa'}, 'additional_special_tokens': ['aaa']}",
                                             &error);
    assert_succeeds(tokenizer);
    cr_assert(tt_tokenizer_size(tokenizer) == 4 && tt_tokenizer_find(tokenizer, "<think>") == 3);
    assert_spelled(tokenizer, "aa<think>", "aa|<think>");
    assert_spelled_plain(tokenizer, "aaa<think>", "a|a|a|<think>");
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_read, a_word_list_is_berts_tokenizer) {
    const char *words = "\xef\xbb\xbf[UNK]\r\n[CLS]\r\n[SEP]\r\ne\r\nÉ\r\n##s\r\n'\r\n\\\r\n";
    tt_error error;
    tt_tokenizer *tokenizer = try_configured(tt_tokenizer_parse_word_list, words, "{}", &error);
    assert_succeeds(tokenizer);
    assert_spelled(tokenizer, "És\"\\ x[SEP]", "e|##s|\"|\\|[UNK]|[SEP]");
    cr_assert(tt_tokenizer_size(tokenizer) == 8 && tt_tokenizer_added_count(tokenizer, true) == 3);
    tt_tokenizer_free(tokenizer);

    tokenizer =
        try_configured(tt_tokenizer_parse_word_list, words, "{'do_lower_case': false}", &error);
    assert_spelled(tokenizer, "És", "É|##s");
    tt_tokenizer_free(tokenizer);
    assert_refused(try_configured(tt_tokenizer_parse_word_list, "[UNK]\n", "{}", &error),
                   TTRAIN_ERROR_CHECKPOINT, "no line has the cls_token \"[CLS]\"");
    assert_refused(try_configured(tt_tokenizer_parse_word_list, words,
                                  "{'tokenizer_class': 'BertJapaneseTokenizer'}", &error),
                   TTRAIN_ERROR_UNSUPPORTED, "tokenizer_class: \"BertJapaneseTokenizer\"");
}

static bool read_encode_and_decode(const char *json, tt_error *error) {
    tt_tokenizer *tokenizer =
        tt_tokenizer_parse((tt_bytes){(const uint8_t *)json, strlen(json)}, error);
    tt_token_list tokens = {.keeps_offsets = true};
    const char *text = "aa <s>\u180eé";
    bool ok =
        tokenizer && tt_tokenizer_encode(tokenizer, text, strlen(text), NULL, 0, &tokens, error);
    char *decoded =
        ok ? tt_tokenizer_decode(tokenizer, tokens.ids, tokens.count, false, NULL, error) : NULL;
    ok = decoded;
    cr_assert(!ok || strcmp(decoded, " aa <s> ") == 0);
    free(decoded);
    tt_token_list_free(&tokens);
    tt_tokenizer_free(tokenizer);
    return ok;
}

Test(tokenizer_read, every_allocation_may_fail) {
    char *json = requote(
        "{'added_tokens': [{'content': '<s>'}], 'normalizer': {'type': 'NFC'}, 'pre_tokenizer':"
        "{'type': 'ByteLevel'}, 'decoder': {'type': 'ByteLevel'}, 'model': {'vocab': {'a': 0, "
        "'aa': 1,"
        "'Ġ': 2}, 'merges': ['a a']}}");
    tt_error error;
    size_t first = allocation_count();
    assert_succeeds(read_encode_and_decode(json, &error));
    for (size_t i = 0, count = allocation_count() - first; i < count; i++) {
        fail_allocation(allocation_count() + i);
        assert_refused(read_encode_and_decode(json, &error), TTRAIN_ERROR_MEMORY, "out of memory");
    }
    free(json);
}
