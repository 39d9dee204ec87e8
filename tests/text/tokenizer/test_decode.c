#include "text/tokenizer/support.h"

#include <stdio.h>
#include <stdlib.h>

/* Pushes the ids from 0 of `tokens`, twice over. `expected` has a | after each one's piece, and
 * ends in what finishing gives. The special token "<s>" is skipped. */
static void assert_streamed(const char *decoder, const char *tokens, const char *expected) {
    char vocab[512] = "", pieces[256], whole[256] = "", *copy = strdup(tokens), *rest = copy;
    int32_t ids[16], count = 0;
    for (const char *token; (token = strsep(&rest, ",")); count++) {
        snprintf(vocab + strlen(vocab), sizeof vocab - strlen(vocab), ",['%s', 0]", token);
        ids[count] = count;
    }
    free(copy);
    tt_tokenizer *tokenizer =
        make_tokenizer("{'decoder': %s, 'added_tokens': [{'content': '<s>', 'special': true}],"
                       "'model': {'type': 'Unigram', 'vocab': [%s]}}",
                       decoder, vocab + 1);
    tt_error error;
    tt_detokenizer *stream = tt_detokenizer_create(tokenizer, true, &error);
    for (int round = 0; round < 2; round++) {
        *pieces = *whole = '\0';
        for (int32_t i = 0; i <= count; i++) {
            tt_bytes piece;
            assert_succeeds(i < count ? tt_detokenizer_push(stream, i, &piece, &error)
                                      : tt_detokenizer_finish(stream, &piece, &error));
            const char *text = (const char *)piece.data;
            cr_assert_eq(strlen(text), piece.size);
            snprintf(pieces + strlen(pieces), sizeof pieces - strlen(pieces), "%s%s", text,
                     i < count ? "|" : "");
            snprintf(whole + strlen(whole), sizeof whole - strlen(whole), "%s", text);
        }
        cr_assert_str_eq(pieces, expected);
    }
    char *text = tt_tokenizer_decode(tokenizer, ids, (size_t)count, true, NULL, &error);
    cr_assert_str_eq(text, whole);
    free(text);
    tt_detokenizer_free(stream);
    tt_tokenizer_free(tokenizer);
}

Test(tokenizer_decode, byte_level_holds_back_part_of_a_character) {
    const char *decoder = "{'type': 'ByteLevel'}";
    assert_streamed(decoder, "Ġaâ,Ĥ,<s>,¬Ċ,中 Ġ", " a|||€\n|中 Ġ|");
    /* Cut short, a byte that starts nothing, a surrogate, and cut short at the end. */
    assert_streamed(decoder, "âĤ,a,ÿ,íł,ðŁĺ", "|" BROKEN "a|" BROKEN "|" BROKEN BROKEN "||" BROKEN);
}

Test(tokenizer_decode, byte_fallback_holds_back_a_run_of_bytes) {
    const char *llama =
        "{'type': 'Sequence', 'decoders': [{'type': 'Replace', 'pattern': {'String': '" MARK "'},"
        "'content': ' '}, {'type': 'ByteFallback'}, {'type': 'Fuse'},"
        "{'type': 'Strip', 'content': ' ', 'start': 1, 'stop': 0}]}";
    assert_streamed(llama, "<s>," MARK MARK "a,<0xC3>,<0xA9>," MARK "b", "| a|||é b|");
    assert_streamed(llama, "a," MARK "b,<0x41>,<0xC3>", "a| b|||" BROKEN BROKEN);
}

Test(tokenizer_decode, words_are_joined) {
    assert_streamed("null", "a,<s>,b", "a|| b|");
    assert_streamed("{'type': 'WordPiece'}", "##a,b,##c,.,n`t", "##a| b|c|.|n't|");
    assert_streamed("{'type': 'WordPiece', 'cleanup': false}", "a,.", "a| .|");
    assert_streamed("{'type': 'Metaspace', 'replacement': '_'}", "_a,b,_c", "a|b| c|");
    assert_streamed("{'type': 'Metaspace', 'replacement': '_', 'prepend_scheme': 'never'}", "_a",
                    " a|");
}

Test(tokenizer_decode, keeps_special_tokens_and_zeros_and_passes_over_other_ids) {
    tt_tokenizer *tokenizer =
        make_byte_tokenizer("'decoder': {'type': 'ByteFallback'}, 'added_tokens': [{'content': "
                            "'<s>', 'special': true}]");
    tt_error error;
    size_t length;
    char *text = tt_tokenizer_decode(tokenizer, (int32_t[]){256, 0, -1, 257, 'a'}, 5, false,
                                     &length, &error);
    cr_assert(length == 5 && memcmp(text, "<s>\0a", 6) == 0);
    free(text);
    tt_tokenizer_free(tokenizer);
}
