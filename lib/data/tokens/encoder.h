/* Turns texts and chats into a model's rows, within its limit on their length, and hands them to
 * the store or to a preview. Messages have no place. */
#ifndef TT_DATA_TOKENS_ENCODER_H
#define TT_DATA_TOKENS_ENCODER_H

#include "base/dictionary.h"
#include "data/tokens/store.h"
#include "hub/text.h"

/* How many rows something is true of, and the place of the first. */
typedef struct {
    size_t count, line, record;
} tt_row_tally;

typedef struct {
    const tt_dataset *dataset;
    const tt_data_context *context;
    tt_token_store *store;
    const tt_tokenizer *tokenizer;
    const tt_hub_text_settings *settings;

    size_t limit;          /* on a row's tokens */
    size_t sentence_limit; /* where sentence-transformers would cut a text, or 0 */
    bool lowers_case;
    bool predicts;       /* so each row is owed a result, even an empty one */
    size_t record;       /* the latest one's number, if it lies in a JSON array; or 0 */
    tt_token_list start; /* the tokens that begin a language model's text */

    tt_token_list texts[2], rows[2], types; /* for each row in turn */
    tt_token_list located;                  /* the same, with offsets */
    bool *scored;
    size_t scored_capacity;

    /* Of the latest record's tokens before they are cut or split, so that its rows stay on one side
     * of a split whatever the limit. */
    tt_row_key key;

    /* The running text that is being split into passages, of which rows[0] is the latest. */
    size_t passage_limit, passage_line, passages;

    size_t row_count, token_count, scored_count, longest;
    tt_row_tally cut, unscored, split, past_sentence_limit, spelling_special, blank;
    tt_row_tally empty_answer; /* in chats that have another answer to score */
    tt_dictionary unread;      /* the first few names of columns or keys that are left out */
    bool has_tried_tools;
} tt_row_encoder;

static inline void tt_tally_row(const tt_row_encoder *encoder, tt_row_tally *tally, size_t line) {
    if (!tally->count++)
        *tally = (tt_row_tally){1, line, encoder->record};
}

/* Close it even if this fails. Its messages name their files. */
bool tt_row_encoder_open(tt_row_encoder *encoder, const tt_dataset *dataset,
                         const tt_data_context *context, tt_token_store *store, tt_error *error);
void tt_row_encoder_close(tt_row_encoder *encoder);

/* For a column or a key that a language model does not get. */
bool tt_note_unread_field(tt_row_encoder *encoder, const char *name, tt_error *error);

/* Tells the user what was cut, split or left out. */
void tt_row_encoder_report(const tt_row_encoder *encoder);

/* sentences.c: an encoder's row. `second` may be NULL, and shares the row if it `joins`. */
typedef struct {
    size_t line;
    const char *first, *second, *target;
    bool joins;
} tt_sentences;

bool tt_encode_sentences(tt_row_encoder *encoder, const tt_sentences *sentences, tt_error *error);

/* language.c: a language model's rows, from a record in a layout of text/conversation.h. */
bool tt_encode_record(tt_row_encoder *encoder, const cJSON *record, size_t line, tt_error *error);

/* The same from a text, which is split if it is too long, and followed by the end token. */
bool tt_encode_document(tt_row_encoder *encoder, const char *text, size_t line, tt_error *error);

/* The same from part of a running text, which lies in `file` and starts on this line. */
bool tt_encode_passages(tt_row_encoder *encoder, tt_bytes text, const tt_file *file, size_t line,
                        tt_error *error);

/* For those two files. The first replaces the contents of `tokens`. */
bool tt_encode_row_text(tt_row_encoder *encoder, const char *text, size_t length,
                        tt_token_list *tokens, tt_error *error);
bool tt_check_encoding_memory(const tt_row_encoder *encoder, size_t text_bytes, tt_error *error);

/* Checkpoints store the keys that come of this, so it must never change. */
tt_row_key tt_key_of_tokens(tt_row_key before, const int32_t *ids, size_t count);

/* Fails for a row of more tokens than the limit, unless it may be cut. */
bool tt_check_row_length(const tt_row_encoder *encoder, size_t count, tt_error *error);

bool tt_emit_row(tt_row_encoder *encoder, const tt_token_row *row, tt_error *error);

#endif
