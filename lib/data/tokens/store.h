/* Rows of tokens, at 3 bytes a token. Past the first MiB they lie in a temporary file, so only
 * their index takes memory. Zeroed, a store is empty; it owns all until tt_token_store_free. */
#ifndef TT_DATA_TOKENS_STORE_H
#define TT_DATA_TOKENS_STORE_H

#include "data/tokens/tokens.h"
#include "io/spool.h"

enum { TT_STORED_TOKEN_BYTES = 3, TT_STORED_ID_BITS = 23 };

typedef struct {
    size_t start;       /* in tokens */
    uint32_t counts[2]; /* of its text and of its pair, which follows that */
    tt_row_key key;
} tt_stored_row;

typedef struct {
    tt_stored_row *rows;
    size_t row_count, capacity;
    size_t tokens, longest[2];
    uint64_t digest;
    bool has_types; /* the rows have them, and are not scored */
    int32_t largest_id;
    size_t largest_id_line;

    tt_spool spool;
    uint8_t buffer[TT_SPOOL_PIECE];
    size_t buffered;
    tt_file file; /* once it is finished */
} tt_token_store;

/* A token's mark says that it is scored, or else that it is of the second type. */
typedef struct {
    int32_t id;
    bool is_marked;
} tt_stored_token;

bool tt_token_store_add(tt_token_store *store, const tt_dataset *dataset, const tt_token_row *row,
                        tt_row_key key, tt_error *error);

bool tt_token_store_finish(tt_token_store *store, tt_error *error);
void tt_token_store_free(tt_token_store *store);

static inline tt_stored_token tt_token_store_get(const tt_token_store *store, size_t token) {
    const uint8_t *bytes = store->file.bytes.data + token * TT_STORED_TOKEN_BYTES;
    return (tt_stored_token){bytes[0] | bytes[1] << 8 | (bytes[2] & 0x7f) << 16, bytes[2] >> 7};
}

#endif
