/* Ids to text. */
#include "text/tokenizer/parts.h"

#include <stdlib.h>

struct tt_detokenizer {
    const tt_tokenizer *tokenizer;
    bool skips_special;
    tt_decoding decoding;
};

tt_detokenizer *tt_detokenizer_create(const tt_tokenizer *tokenizer, bool skips_special,
                                      tt_error *error) {
    tt_detokenizer *detokenizer = malloc(sizeof *detokenizer);
    if (detokenizer)
        *detokenizer = (tt_detokenizer){tokenizer, skips_special, {.decoder = &tokenizer->decoder}};
    else
        (void)tt_fail_memory(error);
    return detokenizer;
}

void tt_detokenizer_free(tt_detokenizer *detokenizer) {
    if (detokenizer)
        tt_decoding_free(&detokenizer->decoding);
    free(detokenizer);
}

static bool decode_token_id(tt_detokenizer *detokenizer, int32_t id, tt_error *error) {
    tt_token token = tt_tokenizer_token(detokenizer->tokenizer, id);
    if (!token.text || (token.is_special && detokenizer->skips_special))
        return true;
    /* An added token that is matched after the normalizer stands for the normalized text. */
    tt_text_piece text = tt_token_table_text(&detokenizer->tokenizer->added.normalized, id);
    if (!text.text)
        text = (tt_text_piece){.text = token.text, .length = token.length};
    return tt_decoding_push(&detokenizer->decoding, text, error);
}

static bool take_decoded_piece(tt_decoding *decoding, tt_bytes *piece) {
    *piece = (tt_bytes){decoding->length ? decoding->text.data : "", decoding->length};
    decoding->length = 0;
    return true;
}

bool tt_detokenizer_push(tt_detokenizer *detokenizer, int32_t id, tt_bytes *piece,
                         tt_error *error) {
    return decode_token_id(detokenizer, id, error) &&
           take_decoded_piece(&detokenizer->decoding, piece);
}

bool tt_detokenizer_finish(tt_detokenizer *detokenizer, tt_bytes *piece, tt_error *error) {
    return tt_decoding_finish(&detokenizer->decoding, error) &&
           take_decoded_piece(&detokenizer->decoding, piece);
}

char *tt_tokenizer_decode(const tt_tokenizer *tokenizer, const int32_t *ids, size_t count,
                          bool skips_special, size_t *length, tt_error *error) {
    tt_detokenizer detokenizer = {tokenizer, skips_special, {.decoder = &tokenizer->decoder}};
    tt_decoding *decoding = &detokenizer.decoding;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = decode_token_id(&detokenizer, ids[i], error);
    char *text = NULL;
    if (ok && tt_decoding_finish(decoding, error)) {
        text = decoding->text.data;
        decoding->text.data = NULL;
    }
    if (length)
        *length = decoding->length;
    tt_decoding_free(decoding);
    return text;
}
