/* Unicode's normal forms, and SentencePiece's compiled stand-in for them. */
#ifndef TT_TEXT_TOKENIZER_FORMS_H
#define TT_TEXT_TOKENIZER_FORMS_H

#include "base/arena.h"
#include "text/tokenizer/piece.h"

typedef enum { TT_NFD = 0, TT_NFC = 1, TT_NFKD = 2, TT_NFKC = 3 } tt_normal_form;

bool tt_put_normal_form(tt_normal_form form, tt_text_piece text, tt_piece_buffer *out,
                        tt_error *error);

/* A trie of byte strings in a double array, whose values are offsets into `replacements`. */
typedef struct {
    const uint8_t *units;
    size_t unit_count;
    const char *replacements; /* each ends in a zero */
    size_t replacement_bytes;
} tt_charsmap;

bool tt_charsmap_read(const char *base64, tt_arena *arena, tt_charsmap *map, tt_error *error);
bool tt_charsmap_apply(const tt_charsmap *map, tt_text_piece text, tt_piece_buffer *out,
                       tt_error *error);

#endif
