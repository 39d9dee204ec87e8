/* Reading the small objects of tokenizer.json. Like `tokenizers`, these ignore other keys. */
#ifndef TT_TEXT_TOKENIZER_SETTINGS_H
#define TT_TEXT_TOKENIZER_SETTINGS_H

#include "base/arena.h"
#include "base/json.h"
#include "text/tokenizer/piece.h"

#define tt_fail_tokenizer(error, ...) tt_fail(error, TTRAIN_ERROR_CHECKPOINT, __VA_ARGS__)

/* Says that the key's value is not `expected`. */
bool tt_fail_tokenizer_key(const cJSON *object, const char *key, const char *expected,
                           tt_error *error);

/* Says that the key's value asks for something that is not implemented. */
bool tt_refuse_tokenizer_key(const cJSON *object, const char *key, tt_error *error);

/* NULL if the key is absent or null. */
const cJSON *tt_tokenizer_setting(const cJSON *object, const char *key);

/* For such a key these leave the value as it is. A text that then is NULL is an error. */
bool tt_read_tokenizer_flag(const cJSON *object, const char *key, bool *value, tt_error *error);
bool tt_read_tokenizer_count(const cJSON *object, const char *key, int32_t *value, tt_error *error);
bool tt_read_tokenizer_text(const cJSON *object, const char *key, tt_arena *arena,
                            tt_text_piece *value, tt_error *error);
bool tt_read_tokenizer_char(const cJSON *object, const char *key, tt_arena *arena,
                            tt_text_piece *value, tt_error *error);

/* The index of the key's word in `words`, which end in NULL. A value that stays -1 is an error. */
bool tt_read_tokenizer_word(const cJSON *object, const char *key, const char *const *words,
                            int *value, tt_error *error);

/* tokenizer_config.json gives a token as a string, or as an object with "content". NULL for
 * neither. */
const char *tt_configured_token(const cJSON *item);

/* Metaspace's settings, which its pre-tokenizer and its decoder share. */
typedef enum { TT_PREPEND_ALWAYS, TT_PREPEND_FIRST, TT_PREPEND_NEVER } tt_prepend_scheme;
bool tt_read_metaspace(const cJSON *object, tt_arena *arena, tt_text_piece *replacement,
                       tt_prepend_scheme *scheme, tt_error *error);

/* A part of the file, such as "normalizer", which is null, one step, or a Sequence of steps. */
typedef struct {
    const char *key, *sequence_key;
    const char *const *types; /* ends in NULL */
    bool (*read_step)(void *target, int type, const cJSON *step, tt_error *error);
} tt_tokenizer_part;

/* Calls `read_step` for each step in order, with the index of its type. */
bool tt_read_tokenizer_part(const cJSON *root, const tt_tokenizer_part *part, void *target,
                            tt_error *error);

#endif
