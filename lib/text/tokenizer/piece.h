/* Text on its way through a tokenizer, which remembers where in the caller's text each of its bytes
 * came from. */
#ifndef TT_TEXT_TOKENIZER_PIECE_H
#define TT_TEXT_TOKENIZER_PIECE_H

#include "base/error.h"

#include <string.h>

/* Borrowed UTF-8. Origins never decrease. */
typedef struct {
    const char *text;
    size_t length;
    const uint32_t *origins; /* [length]; NULL if this is the caller's own text, from `start` on */
    size_t start;
} tt_text_piece;

static inline tt_text_piece tt_piece_of(const char *text) {
    return (tt_text_piece){.text = text, .length = strlen(text)};
}

static inline tt_text_piece tt_piece_slice(tt_text_piece piece, size_t from, size_t to) {
    return (tt_text_piece){piece.text + from, to - from,
                           piece.origins ? piece.origins + from : NULL, piece.start + from};
}

static inline size_t tt_piece_origin(tt_text_piece piece, size_t at) {
    return piece.origins ? piece.origins[at] : piece.start + at;
}

static inline bool tt_piece_starts_with(tt_text_piece piece, tt_text_piece prefix) {
    return piece.length >= prefix.length && memcmp(piece.text, prefix.text, prefix.length) == 0;
}

/* Where the white space that starts at `at` ends, and where that which ends there starts. */
size_t tt_piece_skip_spaces(tt_text_piece piece, size_t at);
size_t tt_piece_skip_spaces_back(tt_text_piece piece, size_t at);

/* A piece that is being written. A zeroed one is empty and ready. */
typedef struct {
    char *text;
    uint32_t *origins;
    size_t length, capacity;
    size_t limit; /* on the length, if not 0 */
} tt_piece_buffer;

/* Empties the buffer, and limits it to what a tokenizer's steps may make of `length` bytes. */
void tt_piece_buffer_reset(tt_piece_buffer *buffer, size_t length);
void tt_piece_buffer_free(tt_piece_buffer *buffer);

/* The first keeps the piece's origins, and the others give all their bytes the one. */
bool tt_piece_copy(tt_piece_buffer *buffer, tt_text_piece piece, tt_error *error);
bool tt_piece_put(tt_piece_buffer *buffer, tt_text_piece piece, size_t origin, tt_error *error);
bool tt_piece_put_char(tt_piece_buffer *buffer, int32_t code, size_t origin, tt_error *error);

static inline tt_text_piece tt_piece_written(const tt_piece_buffer *buffer) {
    return (tt_text_piece){buffer->text ? buffer->text : "", buffer->length, buffer->origins, 0};
}

/* Memory that grows and keeps its contents. A zeroed one is empty; free `data`. */
typedef struct {
    void *data;
    size_t bytes;
} tt_growing;

/* Returns `data`, with space for `count` items of `size` bytes. */
void *tt_growing_reserve(tt_growing *memory, size_t count, size_t size, tt_error *error);

#endif
