/* Texts by their ids, and ids by their texts, in about 16 bytes for each beside the text. A zeroed
 * table is empty and ready. */
#ifndef TT_TEXT_TOKENIZER_TABLE_H
#define TT_TEXT_TOKENIZER_TABLE_H

#include "text/tokenizer/piece.h"

typedef struct {
    int32_t size;  /* the largest id, plus 1 */
    int32_t count; /* of distinct texts */

    tt_growing entries, texts;
    size_t text_bytes;
    int32_t *slots; /* an id plus 1, or 0 */
    size_t capacity;
    uint64_t key;
    uint16_t longest[256]; /* the longest text that has this first byte */
} tt_token_table;

/* The id must be new. A text that is there already is from then on found under this id. */
bool tt_token_table_add(tt_token_table *table, tt_text_piece text, int32_t id, tt_error *error);
void tt_token_table_free(tt_token_table *table);

/* A zero follows the text, which is NULL if there is no such id. It moves as the table grows. */
tt_text_piece tt_token_table_text(const tt_token_table *table, int32_t id);
int32_t tt_token_table_find(const tt_token_table *table, tt_text_piece text); /* -1 if absent */

/* Finds the entries that are `lead` and then a start of `text`, the shortest first. */
typedef struct {
    size_t length; /* the bytes of `text` in the latest */

    const tt_token_table *table;
    tt_text_piece lead, text;
    uint64_t hash;
} tt_prefix_walk;

tt_prefix_walk tt_prefix_walk_begin(const tt_token_table *table, tt_text_piece lead,
                                    tt_text_piece text);
int32_t tt_prefix_walk_next(tt_prefix_walk *walk); /* -1 at the end */

#endif
