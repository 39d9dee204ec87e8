/* Reading a tokenizer, and looking up its tokens. */
#include "text/tokenizer/overrides.h"
#include "text/tokenizer/parts.h"

#include <stdlib.h>

static bool read_tokenizer_parts(const tt_tokenizer_document *document, const cJSON *config,
                                 tt_tokenizer *tokenizer, tt_error *error) {
    const cJSON *root = document->root;
    if (!tt_override_tokenizer(document->root, config, error) ||
        !tt_normalizer_read(root, &tokenizer->normalizer, error) ||
        !tt_pre_tokenizer_read(root, &tokenizer->pre_tokenizer, error) ||
        !tt_token_decoder_read(root, &tokenizer->decoder, error))
        return false;
    tokenizer->model.about.is_byte_level = tokenizer->pre_tokenizer.is_byte_level;
    return tt_word_model_read(document, &tokenizer->model, error) &&
           tt_added_tokens_read(root, config, &tokenizer->normalizer, &tokenizer->model,
                                &tokenizer->added, error) &&
           tt_post_processor_read(root, tt_tokenizer_size(tokenizer), &tokenizer->post_processor,
                                  error);
}

tt_tokenizer *tt_tokenizer_parse(tt_bytes json, tt_error *error) {
    return tt_tokenizer_parse_configured(json, NULL, error);
}

tt_tokenizer *tt_tokenizer_parse_configured(tt_bytes json, const cJSON *config, tt_error *error) {
    tt_tokenizer_document document;
    if (!tt_tokenizer_document_read(json, &document, error))
        return NULL;
    tt_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    bool ok = tokenizer ? read_tokenizer_parts(&document, config, tokenizer, error)
                        : tt_fail_memory(error);
    cJSON_Delete(document.root);
    if (ok)
        return tokenizer;
    tt_tokenizer_free(tokenizer);
    return NULL;
}

void tt_tokenizer_free(tt_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    tt_added_tokens_free(&tokenizer->added);
    tt_normalizer_free(&tokenizer->normalizer);
    tt_pre_tokenizer_free(&tokenizer->pre_tokenizer);
    tt_word_model_free(&tokenizer->model);
    tt_token_decoder_free(&tokenizer->decoder);
    free(tokenizer);
}

int32_t tt_tokenizer_size(const tt_tokenizer *tokenizer) {
    return TT_MAX(tokenizer->model.vocabulary.size, tokenizer->added.contents.size);
}

tt_token tt_tokenizer_token(const tt_tokenizer *tokenizer, int32_t id) {
    const tt_added_token *added = tt_added_token_of(&tokenizer->added, id);
    const double *scores = tokenizer->model.scores.data;
    tt_text_piece own = tt_token_table_text(&tokenizer->model.vocabulary, id);
    tt_text_piece text = added ? tt_token_table_text(&tokenizer->added.contents, id) : own;
    return (tt_token){.text = text.text,
                      .length = text.length,
                      .score = scores && own.text ? scores[id] : 0,
                      .is_added = added,
                      .is_special = added && added->is_special};
}

int32_t tt_tokenizer_find(const tt_tokenizer *tokenizer, const char *token) {
    int32_t id = tt_token_table_find(&tokenizer->added.contents, tt_piece_of(token));
    return id >= 0 ? id : tt_token_table_find(&tokenizer->model.vocabulary, tt_piece_of(token));
}

const tt_tokenizer_model *tt_tokenizer_describe(const tt_tokenizer *tokenizer) {
    return &tokenizer->model.about;
}
