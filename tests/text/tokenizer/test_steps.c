/* Normalizers and pre-tokenizers. */
#include "text/tokenizer/support.h"

#include <stdio.h>
#include <stdlib.h>

#define ACUTE "\xcc\x81"
#define DOT_BELOW "\xcc\xa3"

static void assert_rewritten(const char *parts, const char *text, const char *expected) {
    tt_tokenizer *tokenizer = make_byte_tokenizer(parts);
    const char *found = rewrite(tokenizer, text, NULL, 0);
    cr_expect(strcmp(found, expected) == 0, "%s gives \"%s\", not \"%s\"", parts, found, expected);
    tt_tokenizer_free(tokenizer);
}

static void assert_normalized(const char *step, const char *text, const char *expected) {
    char parts[4096];
    snprintf(parts, sizeof parts, "'normalizer': {'type': %s}", step);
    assert_rewritten(parts, text, expected);
}

/* A last step puts a | before each word. */
static void assert_split(const char *step, const char *text, const char *expected) {
    char parts[512];
    snprintf(parts, sizeof parts,
             "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [{'type': %s},"
             "{'type': 'Metaspace', 'replacement': '|', 'split': false}]}",
             step);
    assert_rewritten(parts, text, expected);
}

Test(tokenizer_steps, normal_forms_order_and_compose) {
    assert_normalized("'NFD'", "é한", "e" ACUTE "\u1112\u1161\u11ab");
    assert_normalized("'NFC'", "e" ACUTE "\u1112\u1161\u11ab", "é한");
    assert_normalized("'NFC'", "e" ACUTE DOT_BELOW, "\u1eb9" ACUTE);
    assert_normalized("'NFC'", "a\u0305" ACUTE, "a\u0305" ACUTE); /* blocked by one of its class */
    assert_normalized("'NFC'", "\u0958\uac00\u11a7", "\u0915\u093c\uac00\u11a7");
    assert_normalized("'NFKC'", "ﬁ①ｶﾞ", "fi1ガ");
    assert_normalized("'NFKD'", "ｶﾞ", "\u30ab\u3099");
}

Test(tokenizer_steps, characters_have_the_age_that_tokenizers_gives_them) {
    assert_normalized("'NFKC'", "\u32ff", "\u32ff");        /* Unicode 12 decomposes it */
    assert_normalized("'Lowercase'", "\ua7dc", "\u019b");   /* a capital of Unicode 16 */
    assert_split("'Punctuation'", "a\u061db", "|a\u061db"); /* punctuation since Unicode 14 */
    const char *letters = "'Split', 'pattern': {'Regex': '\\\\p{L}+|\\\\s'}, 'behavior': 'Removed'";
    assert_split(letters,
                 "1\U000105c0"
                 "2\u180e3",
                 "|1|2\u180e3");
}

Test(tokenizer_steps, simple_normalizers) {
    assert_normalized("'Lowercase'", "İ ΟΣ É", "i\u0307 οσ é");
    assert_normalized("'StripAccents'", "e" ACUTE "é\u093e", "eé");
    assert_normalized("'Strip', 'strip_left': true, 'strip_right': false", "\u3000 a ", "a ");
    assert_normalized("'Strip', 'strip_left': false, 'strip_right': true", " a\n\t", " a");
    assert_normalized("'Prepend', 'prepend': '_'", "a", "_a");
    assert_normalized("'Replace', 'pattern': {'String': '.*'}, 'content': 'x'", "a.*.*", "axx");
    assert_normalized("'Replace', 'pattern': {'Regex': ' {2,}'}, 'content': ' '", "a   b c",
                      "a b c");
    assert_normalized("'Sequence', 'normalizers': [{'type': 'Strip', 'strip_left': true},"
                      "{'type': 'Prepend', 'prepend': '_'}]",
                      "  ", "");
}

Test(tokenizer_steps, bert_normalizer) {
    const char *text = "É\t\x01\u200b" BROKEN "中\u2003x";
    assert_normalized("'BertNormalizer'", text, "e  中  x");
    assert_normalized("'BertNormalizer', 'lowercase': false", text, "É  中  x");
    assert_normalized("'BertNormalizer', 'strip_accents': false, 'handle_chinese_chars': false",
                      text, "é 中 x");
}

Test(tokenizer_steps, charsmap_replaces_short_graphemes_whole) {
    /* The root's children start at 0, and the key 0x01 has its value in unit 2: offset 0, "xy". */
    const char *step = "'Precompiled', 'precompiled_charsmap': 'DAAAAAAAAAABDQAAAAAAgHh5AA=='";
    assert_normalized(step, "a\x01\x02é", "axy\x02é");
    /* The same for the key "a", whose unit is 1 as the root's children start at 0x60. */
    step = "'Precompiled', 'precompiled_charsmap': 'DAAAAACAAQBhDQAAAAAAgHh5AA=='";
    assert_normalized(step, "a" ACUTE "b", "xyb");
    assert_normalized(step, "a" ACUTE ACUTE ACUTE, "xy" ACUTE ACUTE ACUTE);
}

Test(tokenizer_steps, split_behaviors) {
    static const char *const cases[][3] = {
        {"Removed", "|a|b", "|-|-|-|-"},
        {"Isolated", "|-|a|-|-|b|-", "|-|a|-|-|b|-"},
        {"MergedWithPrevious", "|-|a-|-|b-", "|-a|-|-b|-"},
        {"MergedWithNext", "|-a|-|-b|-", "|-|a-|-|b-"},
        {"Contiguous", "|-|a|--|b|-", "|-|a|--|b|-"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        for (int inverts = 0; inverts < 2; inverts++) {
            char step[128];
            snprintf(step, sizeof step,
                     "'Split', 'pattern': {'String': '-'}, 'behavior': '%s', 'invert': %s",
                     cases[i][0], inverts ? "true" : "false");
            assert_split(step, "-a--b-", cases[i][1 + inverts]);
        }
    }
    assert_split("'Split', 'pattern': {'Regex': 'x*'}, 'behavior': 'Isolated'", "éxxab",
                 "|é|xx|a|b");
}

Test(tokenizer_steps, splits_at_kinds_of_character) {
    assert_split("'Digits', 'individual_digits': true", "a12½b", "|a|1|2|½|b");
    assert_split("'Digits', 'individual_digits': false", "a12½b", "|a|12½|b");
    assert_split("'WhitespaceSplit'", " a,\u2003b\n", "|a,|b");
    assert_split("'Whitespace'", "a_1?! b€", "|a_1|?!|b|€");
    assert_split("'BertPreTokenizer'", "a$b¿? c€", "|a|$|b|¿|?|c€");
    assert_split("'Punctuation', 'behavior': 'Removed'", "a,b", "|a|b");
}

Test(tokenizer_steps, byte_level_splits_as_gpt2) {
    assert_split("'ByteLevel', 'add_prefix_space': false", "I'll  go 42!\n\né",
                 "|I|'ll|Ġ|Ġgo|Ġ42|!|Ċ|Ċ|Ã©");
    assert_split("'ByteLevel', 'use_regex': false", "a b\x7f\xc2\xad", "|ĠaĠbġÂŃ");
}

Test(tokenizer_steps, metaspace_prepends_by_its_scheme) {
    static const char *const cases[][2] = {{"'prepend_scheme': 'always'", "_a_b[<s>]_c"},
                                           {"'prepend_scheme': 'first'", "_a_b[<s>]c"},
                                           {"'prepend_scheme': 'never'", "a_b[<s>]c"},
                                           {"'add_prefix_space': false", "a_b[<s>]c"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        char parts[256];
        snprintf(parts, sizeof parts,
                 "'added_tokens': [{'content': '<s>'}],"
                 "'pre_tokenizer': {'type': 'Metaspace', 'replacement': '_', %s}",
                 cases[i][0]);
        assert_rewritten(parts, "a b<s>c", cases[i][1]);
    }
}

static char *repeat_text(const char *unit, size_t count) {
    size_t length = strlen(unit);
    char *text = calloc(count + 1, length);
    for (size_t i = 0; i < count; i++)
        memcpy(text + i * length, unit, length + 1);
    return text;
}

/* Quadratic work on these would take hours. */
Test(tokenizer_steps, long_runs_are_encoded) {
    tt_tokenizer *tokenizer = make_tokenizer(
        "{'normalizer': {'type': 'NFC'}, 'pre_tokenizer': {'type': 'ByteLevel',"
        "'add_prefix_space': false}, 'model': {'vocab': {'a': 0, 'aa': 1, 'Ġ': 2, 'ĠĠ': 3, 'Ì': 4},"
        "'merges': ['a a', 'Ġ Ġ']}}");
    enum { COUNT = 100000 };
    static const struct {
        const char *unit;
        size_t tokens;
    } cases[] = {{"aa", COUNT}, {"  ", COUNT}, {ACUTE DOT_BELOW, 2 * (size_t)COUNT}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        char *text = repeat_text(cases[i].unit, COUNT);
        tt_error error;
        tt_token_list tokens = {0};
        assert_succeeds(tt_tokenizer_encode_plain(tokenizer, text, strlen(text), &tokens, &error));
        cr_assert_eq(tokens.count, cases[i].tokens);
        tt_token_list_free(&tokens);
        free(text);
    }
    tt_tokenizer_free(tokenizer);
}

static void assert_text_refused(const char *parts, const char *text, const char *message) {
    tt_tokenizer *tokenizer = make_byte_tokenizer(parts);
    tt_error error;
    tt_token_list tokens = {0};
    assert_refused(tt_tokenizer_encode_plain(tokenizer, text, strlen(text), &tokens, &error),
                   TTRAIN_ERROR_DATA, message);
    tt_token_list_free(&tokens);
    tt_tokenizer_free(tokenizer);
}

#define SPLIT_AT(regex)                                                                            \
    "'pre_tokenizer': {'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '" regex "'}" \
    "}"
#define EIGHT_FOR_ONE "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaaaaaa'}"

Test(tokenizer_steps, work_out_of_proportion_is_refused) {
    char *text = repeat_text("a", 3000);
    assert_text_refused(SPLIT_AT("(a+)+b"), text, "more than 1000 steps for each byte");
    assert_text_refused(SPLIT_AT("a*b"), text, "more than 1000 steps for each byte");
    assert_text_refused("'normalizer': {'type': 'Sequence', 'normalizers': [" EIGHT_FOR_ONE
                        "," EIGHT_FOR_ONE "]}",
                        text, "more than 32 times as long");
    assert_text_refused("'normalizer': null", "ab\xc3(", "not UTF-8 at byte 3");
    free(text);
}
