/* Some bytes for each of a dataset's rows, in memory that is reserved at the start. The rows that
 * come first stay. Once they have filled it, further ones are *passing*: they last for two rounds.
 */
#ifndef TT_SESSION_ROW_STORE_H
#define TT_SESSION_ROW_STORE_H

#include "base/error.h"

typedef struct {
    size_t dataset_rows;
    size_t lasting_bytes;
    size_t round_rows, round_bytes; /* the most that pass in a round; no bytes if all rows last */
} tt_row_store_sizes;

typedef struct {
    unsigned char *memory;
    size_t size, used;
} tt_row_area;

typedef struct {
    tt_row_area area;
    size_t *rows, count;
} tt_passing_rows;

/* Zeroed, it can be freed. */
typedef struct {
    unsigned char **places; /* by row; NULL for one that it does not hold */
    tt_row_area lasting;
    tt_passing_rows rounds[2]; /* the latest first */
} tt_row_store;

/* All that it will take of memory. */
double tt_row_store_bytes(const tt_row_store_sizes *sizes);

bool tt_row_store_create(tt_row_store *store, const tt_row_store_sizes *sizes, tt_error *error);
void tt_row_store_free(tt_row_store *store);

/* Drops the passing rows of the round before the latest. */
void tt_row_store_begin_round(tt_row_store *store);

/* The place for a row that it does not hold, for the caller to fill. NULL if there is no room. */
unsigned char *tt_row_store_add(tt_row_store *store, size_t row, size_t bytes);

#endif
