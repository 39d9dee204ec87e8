/* Reads a table's rows into memory, all at once or a block at a time, and cuts them into examples.
 * It keeps one float for each cell of an input. */
#ifndef TT_DATA_TABLE_ROWS_H
#define TT_DATA_TABLE_ROWS_H

#include "data/table/table.h"

/* Reads the rows through, and counts the examples. Rows for training, and texts, are all kept;
 * others are streamed if they are many. */
bool tt_table_load_rows(tt_table *table, bool trains, tt_error *error);

/* Reads rows for training again, once they are fitted. */
bool tt_table_encode_rows(tt_table *table, tt_error *error);

static inline bool tt_table_is_streamed(const tt_table *table) {
    return table->block.capacity < table->rows;
}

/* Makes an example one of the block's, and gives its place there. It is quick for examples in
 * rising order. If it fails, the dataset's `fault` is set. */
bool tt_table_seek_example(tt_table *table, size_t example, size_t *place);

/* These identify the inputs: the first rows' cells, and where the first examples start. */
uint64_t tt_table_digest_cells(tt_table *table, size_t rows);
uint64_t tt_table_digest_starts(tt_table *table, size_t examples, uint64_t key);
uint64_t tt_table_digest_value(uint64_t key, float value);

uint64_t tt_table_digest_targets(tt_table *table);

/* Fills row `slot` of a batch's targets, from the example at this place in the block. With no
 * place, or for a label with no class, it writes 0. */
void tt_table_write_targets(const tt_table *table, const size_t *place, size_t slot, void *batch);

/* The targets of the example at this place in the block. */
static inline const float *tt_example_targets(const tt_table *table, size_t place) {
    return table->block.targets + table->block.target_rows[place] * table->target_count;
}

#endif
