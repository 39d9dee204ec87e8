#include "text/tokenizer/piece.h"

#include "base/size.h"
#include "io/file_limits.h"
#include "text/tokenizer/unicode.h"

#include <stdlib.h>

size_t tt_piece_skip_spaces(tt_text_piece piece, size_t at) {
    for (size_t next = at;
         at < piece.length && tt_char_is(tt_char_next(piece.text, &next), TT_CHAR_SPACE);)
        at = next;
    return at;
}

size_t tt_piece_skip_spaces_back(tt_text_piece piece, size_t at) {
    while (at > 0) {
        size_t start = tt_char_start(piece.text, at), next = start;
        if (!tt_char_is(tt_char_next(piece.text, &next), TT_CHAR_SPACE))
            break;
        at = start;
    }
    return at;
}

void tt_piece_buffer_reset(tt_piece_buffer *buffer, size_t length) {
    uint64_t limit = ((uint64_t)length + 8) * TT_MAX_TOKENIZER_GROWTH;
    buffer->limit = (size_t)TT_MIN(limit, INT32_MAX);
    buffer->length = 0;
}

void tt_piece_buffer_free(tt_piece_buffer *buffer) {
    free(buffer->text);
    free(buffer->origins);
    *buffer = (tt_piece_buffer){0};
}

static bool reserve_piece(tt_piece_buffer *buffer, size_t more, tt_error *error) {
    size_t needed = buffer->length + more, origin_bytes;
    if (buffer->limit && needed > buffer->limit)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "the tokenizer makes the text more than %d times as long",
                       TT_MAX_TOKENIZER_GROWTH);
    if (needed < buffer->capacity)
        return true;
    size_t capacity = needed + needed / 2 + 64;
    char *text = tt_size_multiply(capacity, sizeof *buffer->origins, &origin_bytes)
                     ? realloc(buffer->text, capacity)
                     : NULL;
    if (!text)
        return tt_fail_memory(error);
    buffer->text = text;
    uint32_t *origins = realloc(buffer->origins, origin_bytes);
    if (!origins)
        return tt_fail_memory(error);
    buffer->origins = origins;
    buffer->capacity = capacity;
    return true;
}

bool tt_piece_copy(tt_piece_buffer *buffer, tt_text_piece piece, tt_error *error) {
    if (!reserve_piece(buffer, piece.length, error))
        return false;
    memcpy(buffer->text + buffer->length, piece.text, piece.length);
    for (size_t i = 0; i < piece.length; i++)
        buffer->origins[buffer->length++] = (uint32_t)tt_piece_origin(piece, i);
    return true;
}

bool tt_piece_put(tt_piece_buffer *buffer, tt_text_piece piece, size_t origin, tt_error *error) {
    if (!reserve_piece(buffer, piece.length, error))
        return false;
    for (size_t i = 0; i < piece.length; i++, buffer->length++) {
        buffer->text[buffer->length] = piece.text[i];
        buffer->origins[buffer->length] = (uint32_t)origin;
    }
    return true;
}

bool tt_piece_put_char(tt_piece_buffer *buffer, int32_t code, size_t origin, tt_error *error) {
    char bytes[4];
    size_t length = tt_char_write(code, bytes);
    return tt_piece_put(buffer, (tt_text_piece){.text = bytes, .length = length}, origin, error);
}

void *tt_growing_reserve(tt_growing *memory, size_t count, size_t size, tt_error *error) {
    size_t bytes;
    bool fits = tt_size_multiply(count, size, &bytes) && bytes < PTRDIFF_MAX / 2;
    if (fits && bytes < memory->bytes)
        return memory->data;
    bytes = TT_MAX(bytes + 64, memory->bytes + memory->bytes / 2);
    void *data = fits ? realloc(memory->data, bytes) : NULL;
    if (!data) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    *memory = (tt_growing){data, bytes};
    return data;
}
