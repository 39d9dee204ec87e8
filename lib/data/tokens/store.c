#include "data/tokens/store.h"

#include "base/machine.h"
#include "base/random.h"
#include "base/size.h"

#include <stdlib.h>

static bool reserve_stored_row(tt_token_store *store, const tt_dataset *dataset, tt_error *error) {
    enum { FIRST_CAPACITY = 1024 };
    if (store->row_count < store->capacity)
        return true;
    size_t capacity = TT_MAX(store->capacity + store->capacity / 2, (size_t)FIRST_CAPACITY), bytes;
    if (!tt_size_multiply(capacity, sizeof *store->rows, &bytes))
        return tt_fail_memory(error);
    if (!tt_check_memory_limit(dataset->memory_limit, (double)bytes, error))
        return false;
    tt_stored_row *rows = realloc(store->rows, bytes);
    if (!rows)
        return tt_fail_memory(error);
    store->rows = rows;
    store->capacity = capacity;
    return true;
}

static bool flush_stored_tokens(tt_token_store *store, tt_error *error) {
    size_t size = store->buffered;
    store->buffered = 0;
    return tt_spool_write(&store->spool, store->buffer, size, error);
}

static bool store_token(tt_token_store *store, tt_stored_token token, size_t line, uint64_t *hash,
                        tt_error *error) {
    if (token.id >> TT_STORED_ID_BITS)
        return tt_fail(error, TTRAIN_ERROR_DATA, "the token id %d is too large; the limit is %d",
                       token.id, (1 << TT_STORED_ID_BITS) - 1);
    if (token.id > store->largest_id) {
        store->largest_id = token.id;
        store->largest_id_line = line;
    }
    if (store->buffered + TT_STORED_TOKEN_BYTES > sizeof store->buffer &&
        !flush_stored_tokens(store, error))
        return false;
    uint32_t packed = (uint32_t)token.id | (uint32_t)token.is_marked << TT_STORED_ID_BITS;
    for (int byte = 0; byte < TT_STORED_TOKEN_BYTES; byte++)
        store->buffer[store->buffered++] = (uint8_t)(packed >> 8 * byte);
    store->tokens++;
    *hash = tt_random_bits(*hash, packed);
    return true;
}

bool tt_token_store_add(tt_token_store *store, const tt_dataset *dataset, const tt_token_row *row,
                        tt_row_key key, tt_error *error) {
    if (!reserve_stored_row(store, dataset, error))
        return false;
    size_t start = store->tokens;
    uint64_t hash = tt_random_bits(row->count, row->pair_count);
    for (size_t i = 0; i < row->count; i++) {
        bool is_marked = row->scored ? row->scored[i] : row->types && row->types[i];
        if (!store_token(store, (tt_stored_token){row->ids[i], is_marked}, row->line, &hash, error))
            return false;
    }
    for (size_t i = 0; i < row->pair_count; i++)
        if (!store_token(store, (tt_stored_token){.id = row->pair[i]}, row->line, &hash, error))
            return false;
    store->rows[store->row_count++] =
        (tt_stored_row){start, {(uint32_t)row->count, (uint32_t)row->pair_count}, key};
    store->longest[0] = TT_MAX(store->longest[0], row->count);
    store->longest[1] = TT_MAX(store->longest[1], row->pair_count);
    store->has_types = row->types != NULL;
    store->digest = tt_random_bits(store->digest, hash);
    return true;
}

bool tt_token_store_finish(tt_token_store *store, tt_error *error) {
    return flush_stored_tokens(store, error) && tt_spool_finish(&store->spool, &store->file, error);
}

void tt_token_store_free(tt_token_store *store) {
    free(store->rows);
    tt_spool_discard(&store->spool);
    tt_file_close(&store->file);
}
