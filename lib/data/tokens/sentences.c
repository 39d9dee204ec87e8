/* An encoder's rows: one text, two in one row, or two that are encoded apart. */
#include "data/tokens/encoder.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* The caller frees the result. No letter grows by more than half. */
static char *lower_sentence(const char *text, tt_error *error) {
    size_t length = strlen(text);
    utf8proc_uint8_t *lower = malloc(length + length / 2 + 1), *to = lower;
    if (!lower) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    utf8proc_int32_t code;
    for (utf8proc_ssize_t size; *text; text += size) {
        if ((size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &code)) < 0)
            break;
        to += utf8proc_encode_char(utf8proc_tolower(code), to);
    }
    *to = '\0';
    return (char *)lower;
}

static bool encode_sentence(tt_row_encoder *encoder, const char *text, tt_token_list *tokens,
                            tt_error *error) {
    char *lower = NULL;
    if (encoder->lowers_case && !(text = lower = lower_sentence(text, error)))
        return false;
    bool encoded = tt_encode_row_text(encoder, text, strlen(text), tokens, error);
    free(lower);
    encoder->key = tt_key_of_tokens(encoder->key, tokens->ids, tokens->count);
    return encoded;
}

/* The longer text gives way first, as in the tokenizers library. */
static void cut_sentence_pair(tt_token_list *first, tt_token_list *second, size_t room) {
    tt_token_list *shorter = first->count > second->count ? second : first;
    tt_token_list *longer = shorter == first ? second : first;
    shorter->count = TT_MIN(shorter->count, room / 2);
    longer->count = room - shorter->count;
}

/* Fills `tokens` with one text or two, among the tokenizer's own tokens, and adds to the row's
 * `cut`. */
static bool frame_sentences(tt_row_encoder *encoder, tt_token_list *first, tt_token_list *second,
                            tt_token_list *tokens, tt_token_row *row, tt_error *error) {
    size_t added = tt_tokenizer_added_count(encoder->tokenizer, second != NULL);
    size_t count = added + first->count + (second ? second->count : 0);
    if (!tt_check_row_length(encoder, count, error))
        return false;
    if (count > encoder->limit) {
        size_t room = encoder->limit - TT_MIN(added, encoder->limit);
        row->cut += count - encoder->limit;
        if (second)
            cut_sentence_pair(first, second, room);
        else
            first->count = room;
    }
    tokens->count = encoder->types.count = 0;
    if (!tt_tokenizer_post_process(encoder->tokenizer, first, second, tokens,
                                   second ? &encoder->types : NULL, error))
        return false;
    for (size_t i = 0; i < encoder->types.count; i++)
        if (encoder->types.ids[i] > 1)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "the tokenizer gives a pair the type id %d; only 0 and 1 are supported",
                           encoder->types.ids[i]);
    return tokens->count || tt_fail(error, TTRAIN_ERROR_DATA, "this text gives the model no token");
}

bool tt_encode_sentences(tt_row_encoder *encoder, const tt_sentences *sentences, tt_error *error) {
    tt_token_list *texts = encoder->texts, *rows = encoder->rows;
    bool has_second = sentences->second != NULL, joins = has_second && sentences->joins;
    tt_token_row row = {.line = sentences->line, .target = sentences->target};
    rows[1].count = encoder->key = 0;
    if (!encode_sentence(encoder, sentences->first, &texts[0], error) ||
        (has_second && !encode_sentence(encoder, sentences->second, &texts[1], error)) ||
        !frame_sentences(encoder, &texts[0], joins ? &texts[1] : NULL, &rows[0], &row, error) ||
        (has_second && !joins && !frame_sentences(encoder, &texts[1], NULL, &rows[1], &row, error)))
        return false;
    row.ids = rows[0].ids;
    row.count = rows[0].count;
    row.types = joins ? encoder->types.ids : NULL;
    row.pair = rows[1].ids;
    row.pair_count = rows[1].count;
    if (encoder->sentence_limit && TT_MAX(row.count, row.pair_count) > encoder->sentence_limit)
        tt_tally_row(encoder, &encoder->past_sentence_limit, row.line);
    if (!*sentences->first || (has_second && !*sentences->second))
        tt_tally_row(encoder, &encoder->blank, row.line);
    return tt_emit_row(encoder, &row, error);
}
