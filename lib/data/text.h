/* What the reader of text and generation agree on. A token is a byte, and its id is its value. */
#ifndef TT_DATA_TEXT_H
#define TT_DATA_TEXT_H

#include "base/arena.h"
#include "base/json.h"
#include "format/file.h"
#include "model/signature.h"

enum {
    TT_BYTE_VALUES = 256,
    TT_TEXT_FILLER = '\n' /* fills the part of a window that has no text */
};

typedef struct {
    bool has[TT_BYTE_VALUES];
} tt_byte_set;

/* Drops a byte order mark and the CR of each CRLF. Only text that has CRLF is copied, to the arena.
 * `file` is the one that it lies in, or NULL. The error names no file. */
bool tt_text_clean(tt_bytes *text, const tt_file *file, tt_arena *arena, tt_error *error);

/* How a model takes text. */
typedef struct {
    size_t window;
    bool every_position; /* it predicts the byte after each one, and not just after the last */
    int limit;           /* it can both read and predict the ids below this */
} tt_text_form;

/* Fails, with no place, unless these are the ports of a language model. */
bool tt_token_form_of(const tt_signature *signature, tt_text_form *form, tt_error *error);

/* The same for one whose ids are bytes. */
bool tt_text_form_of(const tt_signature *signature, tt_text_form *form, tt_error *error);

bool tt_fitted_to_text(const cJSON *fitted);

/* The bytes of the training text. The error has no place. */
bool tt_text_known_bytes(const cJSON *fitted, tt_byte_set *known, tt_error *error);

/* What a checkpoint keeps, for a model that knows these. */
cJSON *tt_text_fitted(const tt_byte_set *known, tt_error *error);

#endif
