/* The file's "decoder": steps that turn tokens back into text. Each takes one token at a time, and
 * passes on what is certain. */
#ifndef TT_TEXT_TOKENIZER_DECODER_H
#define TT_TEXT_TOKENIZER_DECODER_H

#include "text/tokenizer/pattern.h"

typedef struct {
    struct tt_decoder_step *steps;
    size_t count;
    bool is_fused; /* after its steps the tokens are pieces of one text */
    tt_arena arena;
} tt_token_decoder;

bool tt_token_decoder_read(const cJSON *root, tt_token_decoder *decoder, tt_error *error);
void tt_token_decoder_free(tt_token_decoder *decoder);

/* One text that is being decoded. Start with the first field. */
typedef struct {
    const tt_token_decoder *decoder;
    tt_growing text; /* the caller takes it from here, and may set `length` to 0 */
    size_t length;
    struct tt_decoder_state *states; /* for each step */
    size_t bytes_pushed;             /* bounds what a step may make of a token */
} tt_decoding;

/* Both leave a zero after the text. */
bool tt_decoding_push(tt_decoding *decoding, tt_text_piece token, tt_error *error);
bool tt_decoding_finish(tt_decoding *decoding, tt_error *error);
void tt_decoding_free(tt_decoding *decoding);

#endif
