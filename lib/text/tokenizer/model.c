#include "text/tokenizer/model.h"

#include "io/file_limits.h"

#include <stdio.h>
#include <stdlib.h>

/* Older files name no type, and only their keys tell. */
static bool read_word_model_kind(const cJSON *object, tt_word_model *model, tt_error *error) {
    static const char *const types[] = {"BPE", "WordPiece", "Unigram", NULL};
    int kind = tt_json_get(object, "merges")                     ? TT_TOKENIZER_BPE
               : tt_json_get(object, "max_input_chars_per_word") ? TT_TOKENIZER_WORDPIECE
               : tt_json_get(object, "unk_id")                   ? TT_TOKENIZER_UNIGRAM
                                                                 : -1;
    if (!tt_read_tokenizer_word(object, "type", types, &kind, error))
        return false;
    model->about.kind = (tt_tokenizer_kind)kind;
    return true;
}

static bool scan_token_and_id(tt_scanner *scanner, void *vocabulary, tt_error *error) {
    char text[TT_MAX_TOKEN_BYTES];
    tt_text_piece token = {.text = text};
    double id;
    if (!tt_scan_string(scanner, text, sizeof text, &token.length, error) ||
        !tt_scan_expect(scanner, ':', error) || !tt_scan_number(scanner, &id, error))
        return false;
    if (id < 0 || id >= TT_MAX_TOKENS || id != (int32_t)id)
        return tt_fail_scan(scanner, error, "an id must be a whole number below the limit of %d",
                            TT_MAX_TOKENS);
    return tt_token_table_add(vocabulary, token, (int32_t)id, error) ||
           tt_scan_locate(scanner, error);
}

/* For BPE and WordPiece, which list each token with its id and name the unknown one. */
static bool read_numbered_tokens(const cJSON *object, tt_scanner vocab, tt_word_model *model,
                                 tt_error *error) {
    if (!tt_scan_each(&vocab, '{', scan_token_and_id, &model->vocabulary, error))
        return tt_fail_at(error, "vocab");
    tt_text_piece unknown = {0};
    if (!tt_tokenizer_setting(object, "unk_token"))
        return true;
    if (!tt_read_tokenizer_text(object, "unk_token", &model->arena, &unknown, error))
        return false;
    model->about.unknown = tt_token_table_find(&model->vocabulary, unknown);
    model->names_unknown = true;
    return true;
}

static bool read_word_model(const cJSON *object, const tt_tokenizer_document *document,
                            tt_word_model *model, tt_error *error) {
    if (!read_word_model_kind(object, model, error) ||
        !tt_read_tokenizer_flag(object, "byte_fallback", &model->about.byte_fallback, error))
        return false;
    if (!document->vocab.at)
        return tt_fail_tokenizer_key(object, "vocab", "the tokens", error);
    if (model->about.kind == TT_TOKENIZER_UNIGRAM)
        return tt_unigram_read(object, document->vocab, model, error);
    return read_numbered_tokens(object, document->vocab, model, error) &&
           (model->about.kind == TT_TOKENIZER_BPE
                ? tt_bpe_read(object, document->merges, model, error)
                : tt_wordpiece_read(object, model, error));
}

bool tt_word_model_read(const tt_tokenizer_document *document, tt_word_model *model,
                        tt_error *error) {
    const cJSON *object = tt_json_get(document->root, "model");
    if (!cJSON_IsObject(object))
        return tt_fail_tokenizer_key(document->root, "model", "an object", error);
    model->about.unknown = -1;
    if (!read_word_model(object, document, model, error))
        return tt_fail_at(error, "model");
    for (unsigned byte = 0; byte < TT_COUNT(model->byte_tokens); byte++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        model->byte_tokens[byte] = tt_token_table_find(&model->vocabulary, tt_piece_of(name));
    }
    model->is_special =
        tt_arena_allocate(&model->arena, (size_t)model->vocabulary.size + 1, sizeof(bool), error);
    return model->is_special;
}

void tt_word_model_free(tt_word_model *model) {
    tt_token_table_free(&model->vocabulary);
    free(model->merges.data);
    free(model->scores.data);
    tt_arena_free(&model->arena);
}

bool tt_spell_word(void *speller, tt_text_piece word, tt_error *error) {
    switch (((tt_speller *)speller)->model->about.kind) {
    case TT_TOKENIZER_BPE:
        return tt_bpe_spell(speller, word, error);
    case TT_TOKENIZER_WORDPIECE:
        return tt_wordpiece_spell(speller, word, error);
    default:
        return tt_unigram_spell(speller, word, error);
    }
}

void tt_speller_free(tt_speller *speller) {
    free(speller->nodes.data);
    free(speller->queue.data);
}

bool tt_can_spell_bytes(const tt_word_model *model, tt_text_piece text) {
    if (!model->about.byte_fallback)
        return false;
    for (size_t i = 0; i < text.length; i++)
        if (!tt_is_ordinary_token(model, model->byte_tokens[(uint8_t)text.text[i]]))
            return false;
    return true;
}

bool tt_spell_unknown(tt_speller *speller, tt_text_piece text, tt_error *error) {
    int32_t unknown = speller->model->about.unknown;
    if (unknown < 0)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "the tokenizer cannot spell \"%.*s\", and has no token for unknown text",
                       (int)TT_MIN(text.length, 40), text.text);
    return tt_token_list_push(speller->tokens, unknown, tt_piece_origin(text, 0), error);
}
