/* Text to ids. Added tokens are cut out of the text as it is, and again once the stretches between
 * them are normalized. What remains is split into words, which the model spells. */
#include "text/tokenizer/parts.h"

#include "base/size.h"

#include <stdlib.h>

static bool grow_token_list(tt_token_list *list, tt_error *error) {
    size_t capacity = list->capacity + list->capacity / 2 + 64, offset_bytes;
    int32_t *ids = tt_size_multiply(capacity, sizeof *list->offsets, &offset_bytes)
                       ? realloc(list->ids, capacity * sizeof *ids)
                       : NULL;
    if (!ids)
        return tt_fail_memory(error);
    list->ids = ids;
    if (list->keeps_offsets) {
        size_t *offsets = realloc(list->offsets, offset_bytes);
        if (!offsets)
            return tt_fail_memory(error);
        list->offsets = offsets;
    }
    list->capacity = capacity;
    return true;
}

bool tt_token_list_push(tt_token_list *list, int32_t id, size_t offset, tt_error *error) {
    if (list->count == list->capacity && !grow_token_list(list, error))
        return false;
    if (list->keeps_offsets)
        list->offsets[list->count] = offset;
    list->ids[list->count++] = id;
    return true;
}

void tt_token_list_free(tt_token_list *list) {
    free(list->ids);
    free(list->offsets);
    *list = (tt_token_list){.keeps_offsets = list->keeps_offsets};
}

typedef struct {
    const tt_tokenizer *tokenizer;
    const tt_text_range *plain;
    size_t plain_count;
    tt_normalizer_scratch normalizing;
    tt_word_splitter splitter;
    tt_speller speller;
} text_encoder;

typedef bool stretch_encoder(text_encoder *encoder, tt_text_piece text, tt_error *error);

/* Appends the added tokens of `table`, and gives the stretches between them to `encode_rest`. */
static bool encode_around_added(text_encoder *encoder, const tt_token_table *table,
                                tt_text_piece text, stretch_encoder *encode_rest, tt_error *error) {
    tt_added_search search = {.added = &encoder->tokenizer->added,
                              .table = table,
                              .text = text,
                              .plain = encoder->plain,
                              .plain_count = encoder->plain_count};
    size_t done = 0;
    for (; tt_added_search_next(&search); done = search.end) {
        size_t origin = tt_piece_origin(text, TT_MIN(search.start, text.length - 1));
        if (!encode_rest(encoder, tt_piece_slice(text, done, search.start), error) ||
            !tt_token_list_push(encoder->speller.tokens, search.id, origin, error))
            return false;
    }
    return encode_rest(encoder, tt_piece_slice(text, done, text.length), error);
}

static bool encode_words(text_encoder *encoder, tt_text_piece text, tt_error *error) {
    return tt_split_words(&encoder->splitter, text, error);
}

static bool encode_normalized(text_encoder *encoder, tt_text_piece text, tt_error *error) {
    const tt_tokenizer *tokenizer = encoder->tokenizer;
    return tt_normalize(&tokenizer->normalizer, &text, &encoder->normalizing, error) &&
           encode_around_added(encoder, &tokenizer->added.normalized, text, encode_words, error);
}

static bool check_text_to_encode(const char *text, size_t length, tt_error *error) {
    if (length > TT_MAX_TOKENIZED_BYTES)
        return tt_fail(error, TTRAIN_ERROR_DATA, "a text has %zu bytes; the limit is %d", length,
                       TT_MAX_TOKENIZED_BYTES);
    size_t valid = tt_valid_utf8(text, length);
    return valid == length ||
           tt_fail(error, TTRAIN_ERROR_DATA, "the text is not UTF-8 at byte %zu", valid + 1);
}

bool tt_tokenizer_encode(const tt_tokenizer *tokenizer, const char *text, size_t length,
                         const tt_text_range *plain, size_t plain_count, tt_token_list *tokens,
                         tt_error *error) {
    if (!length)
        return true;
    text_encoder encoder = {
        .tokenizer = tokenizer,
        .plain = plain,
        .plain_count = plain_count,
        .splitter = {&tokenizer->pre_tokenizer, tt_spell_word, &encoder.speller, NULL},
        .speller = {.model = &tokenizer->model, .tokens = tokens}};
    size_t first = tokens->count;
    bool ok = check_text_to_encode(text, length, error) &&
              encode_around_added(&encoder, &tokenizer->added.raw,
                                  (tt_text_piece){.text = text, .length = length},
                                  encode_normalized, error);
    /* A token of bytes may begin inside a character. */
    for (size_t i = first; tokens->keeps_offsets && i < tokens->count; i++)
        tokens->offsets[i] = tt_char_start(text, tokens->offsets[i] + 1);
    tt_normalizer_scratch_free(&encoder.normalizing);
    tt_word_splitter_free(&encoder.splitter);
    tt_speller_free(&encoder.speller);
    return ok;
}

bool tt_tokenizer_encode_plain(const tt_tokenizer *tokenizer, const char *text, size_t length,
                               tt_token_list *tokens, tt_error *error) {
    return tt_tokenizer_encode(tokenizer, text, length, &(tt_text_range){0, length}, 1, tokens,
                               error);
}

static const tt_token_template *choose_token_template(const tt_tokenizer *tokenizer, bool is_pair) {
    return is_pair ? &tokenizer->post_processor.pair : &tokenizer->post_processor.single;
}

bool tt_tokenizer_post_process(const tt_tokenizer *tokenizer, const tt_token_list *first,
                               const tt_token_list *second, tt_token_list *row,
                               tt_token_list *types, tt_error *error) {
    const tt_token_template *layout = choose_token_template(tokenizer, second);
    for (size_t i = 0; i < layout->count; i++) {
        int32_t id = layout->items[i].id;
        tt_token_list one = {.ids = &id, .count = 1};
        const tt_token_list *part = id >= 0                          ? &one
                                    : id == TT_SECOND_TEXT && second ? second
                                                                     : first;
        for (size_t j = 0; j < part->count; j++) {
            size_t offset = part->keeps_offsets ? part->offsets[j] : 0;
            if (!tt_token_list_push(row, part->ids[j], offset, error) ||
                (types && !tt_token_list_push(types, layout->items[i].type, offset, error)))
                return false;
        }
    }
    return true;
}

size_t tt_tokenizer_added_count(const tt_tokenizer *tokenizer, bool is_pair) {
    const tt_token_template *layout = choose_token_template(tokenizer, is_pair);
    size_t count = 0;
    for (size_t i = 0; i < layout->count; i++)
        count += layout->items[i].id >= 0;
    return count;
}
