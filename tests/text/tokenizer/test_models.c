/* BPE, WordPiece and Unigram, added tokens, and the post-processors. */
#include "text/tokenizer/support.h"

#include <stdio.h>

#define SPECIAL(content) "{'content': '" content "', 'special': true}"
#define ABC \
    "'vocab': {'a': 0, 'b': 1, 'c': 2, 'ab': 3, 'bc': 4, 'aa': 5, 'abc': 6, '?': 7, '<0x78>': 8}"

Test(tokenizer_models, bpe_merges_by_rank_and_then_from_the_left) {
    static const char *const spellings[] = {"'b c', 'a b', 'a a', 'ab c'",
                                            "['b', 'c'], ['a', 'b'], ['a', 'a'], ['ab', 'c']"};
    for (size_t i = 0; i < TT_COUNT(spellings); i++) {
        tt_tokenizer *tokenizer =
            make_tokenizer("{'model': {'merges': [%s], " ABC "}}", spellings[i]);
        assert_spelled(tokenizer, "abc", "a|bc");
        assert_spelled(tokenizer, "aaacaab", "aa|a|c|a|ab");
        assert_spelled(tokenizer, "azb", "ab");
        const tt_tokenizer_model *model = tt_tokenizer_describe(tokenizer);
        cr_assert(model->kind == TT_TOKENIZER_BPE && model->merge_count == 4);
        cr_assert(model->merges[3].left == 3 && model->merges[3].right == 2 &&
                  model->merges[3].merged == 6);
        tt_tokenizer_free(tokenizer);
    }
}

Test(tokenizer_models, bpe_options) {
    static const char *const cases[][3] = {
        {"'ignore_merges': true", "abc", "abc"},
        {"'ignore_merges': true", "abca", "a|bc|a"},
        {"'unk_token': '?'", "axyb", "a|?|?|b"},
        {"'unk_token': '?', 'fuse_unk': true", "axyb", "a|?|b"},
        {"'unk_token': '?', 'byte_fallback': true", "axyb", "a|<0x78>|?|b"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_tokenizer *tokenizer =
            make_tokenizer("{'model': {" ABC ", 'merges': ['b c'], %s}}", cases[i][0]);
        assert_spelled(tokenizer, cases[i][1], cases[i][2]);
        tt_tokenizer_free(tokenizer);
    }
}

Test(tokenizer_models, wordpiece_takes_the_longest_or_gives_up_on_the_word) {
    tt_tokenizer *tokenizer = make_tokenizer(
        "{'pre_tokenizer': {'type': 'WhitespaceSplit'}, 'model': {'unk_token': '?',"
        "'max_input_chars_per_word': 4, 'vocab': {'?': 0, 'a': 1, 'ab': 2, '##b': 3, '##é': 4,"
        "'##bc': 5}}}");
    assert_spelled(tokenizer, "abbé aébc", "ab|##b|##é|a|##é|##bc");
    assert_spelled(tokenizer, "abc b abbbb a", "?|?|?|a");
    tt_tokenizer_free(tokenizer);
}

#define SCORED                                                                            \
    "'vocab': [['?', 0], ['a', -2], ['b', -2], ['c', -2], ['ab', -3.5], ['bc', -25e-1], " \
    "['aa', -4], ['<0x78>', -9]]"

Test(tokenizer_models, unigram_takes_the_best_sum) {
    tt_tokenizer *tokenizer = make_tokenizer("{'model': {'unk_id': 0, " SCORED "}}");
    assert_spelled(tokenizer, "abcab", "a|bc|ab");
    assert_spelled(tokenizer, "aaa", "a|aa"); /* a tie */
    assert_spelled(tokenizer, "xéaxyzb€", "?|a|?|b|?");
    cr_assert_eq(tt_tokenizer_token(tokenizer, 5).score, -2.5);
    tt_tokenizer_free(tokenizer);

    tokenizer = make_tokenizer("{'model': {'unk_id': null, 'byte_fallback': true, " SCORED "}}");
    assert_spelled(tokenizer, "axx", "a|<0x78>|<0x78>");
    tt_error error;
    tt_token_list tokens = {0};
    assert_refused(tt_tokenizer_encode_plain(tokenizer, "y", 1, &tokens, &error), TTRAIN_ERROR_DATA,
                   "cannot spell \"y\"");
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_models, no_model_spells_a_special_token) {
    static const char *const cases[][2] = {
        {"'vocab': {'<': 0, 's': 1, '>': 2, '<s': 3, '<s>': 4}, 'merges': ['< s', '<s >'],"
         "'ignore_merges': true",
         "<s|>"},
        {"'type': 'WordPiece', 'vocab': {'<s>': 0, '<': 1, '##s>': 2}", "<|##s>"},
        {"'unk_id': 0, 'vocab': [['?', 0], ['<s>', 0], ['<', -5], ['s>', -5]]", "<|s>"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_tokenizer *tokenizer = make_tokenizer(
            "{'added_tokens': [" SPECIAL("<s>") "], 'normalizer': {'type': 'NFKC'}, 'model': {%s}}",
            cases[i][0]);
        assert_spelled(tokenizer, "<s>", "<s>");
        assert_spelled_plain(tokenizer, "<s>", cases[i][1]);
        assert_spelled_plain(tokenizer, "＜s＞", cases[i][1]);
        tt_tokenizer_free(tokenizer);
    }
}

Test(tokenizer_models, added_tokens_follow_their_flags) {
    tt_tokenizer *tokenizer = make_byte_tokenizer(
        "'normalizer': {'type': 'Lowercase'}, 'added_tokens': [{'content': 'ab'}, {'content': "
        "'abc'},"
        "{'content': 'bcde'}, {'content': 'RAW', 'normalized': false}, {'content': 'Low'},"
        "{'content': '<l>', 'lstrip': true}, {'content': '<r>', 'rstrip': true},"
        "{'content': 'it', 'single_word': true}]");
    cr_assert_str_eq(rewrite(tokenizer, "abcde ab", NULL, 0), "[abc]de [ab]");
    cr_assert_str_eq(rewrite(tokenizer, "RAW Raw LOW", NULL, 0), "[RAW] raw [Low]");
    cr_assert_str_eq(rewrite(tokenizer, "x \t<l> x <r>\u3000 x<r> <l>", NULL, 0),
                     "x[<l>] x [<r>]x[<r>][<l>]");
    cr_assert_str_eq(rewrite(tokenizer, "it, its éit it", NULL, 0), "[it], its éit [it]");
    cr_assert_eq(tt_tokenizer_size(tokenizer), 264);
    cr_assert_eq(tt_tokenizer_find(tokenizer, "Low"), 260);
    cr_assert(tt_tokenizer_token(tokenizer, 260).is_added &&
              !tt_tokenizer_token(tokenizer, 0).is_added);
    cr_assert(!tt_tokenizer_token(tokenizer, 264).text && !tt_tokenizer_token(tokenizer, -1).text);
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_models, special_tokens_cover_no_plain_byte) {
    tt_tokenizer *tokenizer =
        make_byte_tokenizer("'normalizer': {'type': 'NFKC'}, 'added_tokens': [" SPECIAL(
            "<s>") "," SPECIAL("x<s") ", {'content': '<n>', 'special': true, 'normalized': true}, "
                                      "{'content': '<t>'}]");
    cr_assert_str_eq(rewrite(tokenizer, "<s><s><t><s>", &(tt_text_range){3, 9}, 1),
                     "[<s>]<s>[<t>][<s>]");
    cr_assert_str_eq(rewrite(tokenizer, "<s><s>", &(tt_text_range){2, 3}, 1), "<s>[<s>]");
    cr_assert_str_eq(rewrite(tokenizer, "<s>", &(tt_text_range){1, 1}, 1), "[<s>]");
    cr_assert_str_eq(rewrite(tokenizer, "x<s>", &(tt_text_range){0, 1}, 1), "x[<s>]");
    tt_text_range ranges[] = {{0, 3}, {6, 13}};
    cr_assert_str_eq(rewrite(tokenizer, "ﬁ<n>＜n＞<n>", ranges, 2), "fi[<n>]<n>[<n>]");
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_models, offsets_are_in_the_text_as_given) {
    tt_tokenizer *tokenizer = make_byte_tokenizer(
        "'added_tokens': [" SPECIAL("<s>") "], 'normalizer': {'type': 'BertNormalizer'},"
                                           "'pre_tokenizer': {'type': 'BertPreTokenizer'}");
    const char *text = "É\u200b a<s>ß";
    static const size_t expected[] = {0, 6, 7, 10, 10};
    tt_error error;
    tt_token_list tokens = {.keeps_offsets = true};
    assert_succeeds(tt_tokenizer_encode(tokenizer, text, strlen(text), NULL, 0, &tokens, &error));
    cr_assert_eq(tokens.count, TT_COUNT(expected));
    cr_assert_arr_eq(tokens.offsets, expected, sizeof expected);
    tt_token_list_free(&tokens);
    tt_tokenizer_free(tokenizer);
}

/* The texts are "a" and "b", and each id and type is shown as a character. */
static void assert_processed(const char *processor, bool is_pair, const char *ids,
                             const char *types) {
    char parts[1024];
    snprintf(parts, sizeof parts, "'post_processor': %s", processor);
    tt_tokenizer *tokenizer = make_byte_tokenizer(parts);
    tt_token_list first = {.ids = (int32_t[]){'a'}, .count = 1}, row = {0}, row_types = {0};
    tt_token_list second = {.ids = (int32_t[]){'b'}, .count = 1};
    tt_error error;
    assert_succeeds(tt_tokenizer_post_process(tokenizer, &first, is_pair ? &second : NULL, &row,
                                              &row_types, &error));
    cr_assert(row.count == strlen(ids) && row_types.count == row.count);
    for (size_t i = 0; i < row.count; i++)
        cr_assert(row.ids[i] == ids[i] && row_types.ids[i] == types[i] - '0', "%s at %zu", ids, i);
    cr_assert_eq(tt_tokenizer_added_count(tokenizer, is_pair), row.count - 1 - is_pair);
    tt_token_list_free(&row);
    tt_token_list_free(&row_types);
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_models, post_processors) {
    const char *bert = "{'type': 'BertProcessing', 'cls': ['<', 60], 'sep': ['>', 62]}";
    const char *roberta = "{'type': 'RobertaProcessing', 'cls': ['<', 60], 'sep': ['>', 62]}";
    const char *sequence =
        "{'type': 'Sequence', 'processors': [{'type': 'ByteLevel'}, {'type': 'TemplateProcessing',"
        "'single': [{'SpecialToken': {'id': 's', 'type_id': 0}}, {'Sequence': {'id': 'A'}}],"
        "'pair': [{'Sequence': {'id': 'B', 'type_id': 2}}, {'Sequence': {'id': 'A', 'type_id': "
        "1}}],"
        "'special_tokens': {'s': {'ids': [60, 62]}}}]}";
    assert_processed("null", true, "ab", "01");
    assert_processed(bert, false, "<a>", "000");
    assert_processed(bert, true, "<a>b>", "00011");
    assert_processed(roberta, true, "<a>>b>", "000000");
    assert_processed(sequence, false, "<>a", "000");
    assert_processed(sequence, true, "ba", "21");
}
