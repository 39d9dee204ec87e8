/* What the reader of text and generation agree on. A token is a byte, and its id is its value. */
#ifndef TT_DATA_TEXT_TEXT_H
#define TT_DATA_TEXT_TEXT_H

#include "data/fitted.h"
#include "layers/signature.h"

enum {
    TT_BYTE_VALUES = 256,
    TT_TEXT_FILLER = '\n' /* fills the part of a window that has no text */
};

typedef struct {
    bool has[TT_BYTE_VALUES];
} tt_byte_set;

/* Drops a byte order mark and the CR of each CRLF. If it `normalizes`, the file must be UTF-8, a
 * lone CR becomes LF, and accents take Unicode's NFC. The text lies in the file, or if that
 * differs in `copy`, which the caller closes. The error names no file. */
bool tt_text_clean(const tt_file *file, bool normalizes, tt_bytes *text, tt_file *copy,
                   tt_error *error);

/* The same for a tokenizer, which has its own rules for accents: only a lone CR becomes LF. */
bool tt_text_clean_line_ends(const tt_file *file, tt_bytes *text, tt_file *copy, tt_error *error);

/* Whether a model's text is normalized so, and not taken as raw bytes. */
bool tt_text_is_normalized(const tt_fitted *fitted);

/* How a model takes text. */
typedef struct {
    size_t window;
    bool every_position; /* it predicts the byte after each one, and not just after the last */
    int limit;           /* it can both read and predict the ids below this */
} tt_language_model;

/* Fails, with no place, unless these are the ports of a language model. */
bool tt_describe_language_model(const tt_signature *signature, tt_language_model *model,
                                tt_error *error);

/* Fails unless they are those of a language model whose ids are bytes. */
bool tt_describe_byte_model(const tt_signature *signature, tt_language_model *model,
                            tt_error *error);

bool tt_fitted_to_text(const tt_fitted *fitted);
bool tt_settings_ask_for_text(const tt_data_settings *settings);

/* The bytes of the training text. The error has no place. */
bool tt_text_known_bytes(const tt_fitted *fitted, tt_byte_set *known, tt_error *error);

#endif
