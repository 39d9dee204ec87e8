#include "data/table/rows.h"

#include "base/random.h"
#include "base/scalar_math.h"
#include "data/table/order.h"
#include "data/table/profile.h"
#include "data/table/vocabulary.h"

#include <math.h>
#include <string.h>

static bool encode_table_number(const tt_table *table, tt_column *column, double value, float *cell,
                                tt_error *error) {
    double score = (value - column->mean) / column->std;
    if (column->role == TT_COLUMN_TARGET) {
        *cell = (float)score;
        return !isinf(*cell) || tt_csv_fail(&table->csv, (size_t)column->at, error,
                                            "%g is too far from the training data's values", value);
    }
    double excess = TT_MIN(1e300, fabs(score) - TT_TABLE_LINEAR_RANGE);
    *cell =
        (float)(excess > 0 ? copysign(TT_TABLE_LINEAR_RANGE + tt_log(1 + excess), score) : score);
    if (isnan(value))
        return column->flagged || tt_table_count_cell(table, column, &column->filled, error);
    return excess <= 0 || tt_table_count_cell(table, column, &column->far, error);
}

/* FNV-1a, whatever the case of ASCII letters. */
static uint64_t hash_table_word(const char *word) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *word; word++)
        hash = (hash ^ (uint64_t)tt_lower_letter(*word)) * UINT64_C(0x100000001b3);
    return hash;
}

/* Encodes the latest row's cell, as far as the table is fitted, and identifies its raw value. */
static bool read_table_cell(const tt_table *table, tt_column *column, float *cell, uint64_t *raw,
                            tt_error *error) {
    if (column->role == TT_COLUMN_TEXT) {
        *raw = hash_table_word(table->csv.cells[column->at]);
        return true;
    }
    bool is_label = column->role == TT_COLUMN_TARGET && tt_table_has_labels(table);
    if (!is_label && column->role != TT_COLUMN_CATEGORY) {
        double value;
        if (!tt_table_read_number(table, column, &value, error))
            return false;
        memcpy(raw, &(double){isnan(value) ? INFINITY : value}, sizeof *raw);
        *cell = (float)value;
        return !table->is_fitted || encode_table_number(table, column, value, cell, error);
    }
    const tt_vocabulary *vocabulary = is_label ? &table->file_labels : &column->vocabulary;
    int32_t word;
    if (!tt_vocabulary_read(table, column, vocabulary, &word, error))
        return false;
    *raw = word >= 0 && table->block.hashes ? hash_table_word(vocabulary->words.words[word]) : 0;
    *cell = word < 0 ? NAN : (float)word;
    if (is_label || !table->is_fitted)
        return true;
    *cell = (float)vocabulary->matches[word];
    return *cell >= 0 || tt_table_count_cell(table, column, &column->unseen, error);
}

/* A text is the same text in a column of any name. */
static uint64_t hash_column_name(const tt_column *column) {
    return column->role == TT_COLUMN_TEXT ? column->is_second_text : hash_table_word(column->name);
}

/* A row's hash is a sum, so that the order of the columns does not matter. */
static bool read_table_row(tt_table *table, size_t row, tt_error *error) {
    tt_table_block *block = &table->block;
    size_t inputs = table->input_count, targets = tt_table_targets_read(table);
    uint64_t hash = 0, target_hash = 0;
    for (size_t i = 0; i < inputs + targets; i++) {
        tt_column *column = i < inputs ? table->inputs[i] : table->targets[i - inputs];
        float *cell = i < inputs ? &block->cells[row * inputs + i]
                                 : &block->targets[row * targets + i - inputs];
        uint64_t raw;
        if (!read_table_cell(table, column, cell, &raw, error))
            return false;
        if (block->hashes && !column->counts_rows)
            *(i < inputs ? &hash : &target_hash) += tt_random_bits(hash_column_name(column), raw);
    }
    if (block->hashes) {
        block->hashes[row] = hash;
        block->target_hashes[row] = (uint32_t)target_hash;
    }
    block->lines[row] = table->csv.line;
    block->begins[row] = table->starts_recording;
    return true;
}

static bool row_has_target(const tt_table *table, size_t row) {
    for (size_t i = 0; table->reads_targets && i < table->target_count; i++)
        if (isnan(table->block.targets[row * table->target_count + i]))
            return false;
    return true;
}

static size_t *votes_for_row(const tt_table *table, size_t row) {
    return table->block.votes + (size_t)table->block.targets[row * table->target_count];
}

/* Returns a row with the window's commonest label, or its last row. */
static size_t find_majority_row(const tt_table *table, size_t start) {
    size_t end = start + table->window, best = end - 1, most = 0;
    for (size_t row = start; row < end; row++) {
        if (row_has_target(table, row) && ++*votes_for_row(table, row) >= most) {
            most = *votes_for_row(table, row);
            best = row;
        }
    }
    for (size_t row = start; row < end; row++)
        if (row_has_target(table, row))
            *votes_for_row(table, row) = 0;
    return best;
}

/* Lists the example that ends in this row, if one does. */
static void add_example_ending_at(tt_table *table, size_t row) {
    const tt_data_settings *settings = &table->dataset->settings;
    tt_table_block *block = &table->block;
    size_t length = table->window, stride = length > 1 ? (size_t)settings->stride : 1;
    block->short_recordings += block->begins[row];
    block->run = block->begins[row] ? 1 : block->run + 1;
    block->short_recordings -= block->run == length;
    if (block->run < length || (block->run - length) % stride)
        return;
    bool by_vote = settings->window_label == TT_LABEL_MAJORITY && tt_table_reads_labels(table);
    size_t start = row + 1 - length, target_row = by_vote ? find_majority_row(table, start) : row;
    if (row_has_target(table, target_row)) {
        block->starts[block->examples] = start;
        block->target_rows[block->examples++] = target_row;
    } else if (!block->unlabelled.count++) {
        block->unlabelled =
            (tt_occurrences){1, block->lines[row], .record = tt_table_record_number(table, row)};
    }
}

static void move_rows_to_front(void *rows, size_t row_bytes, size_t first, size_t count) {
    memmove(rows, (char *)rows + first * row_bytes, count * row_bytes);
}

static bool read_next_block(tt_table *table, tt_error *error) {
    tt_table_block *block = &table->block;
    size_t carried = TT_MIN(block->rows, table->window - 1), first = block->rows - carried;
    size_t targets = tt_table_targets_read(table);
    move_rows_to_front(block->lines, sizeof *block->lines, first, carried);
    move_rows_to_front(block->begins, sizeof *block->begins, first, carried);
    move_rows_to_front(block->cells, table->input_count * sizeof(float), first, carried);
    move_rows_to_front(block->targets, targets * sizeof(float), first, carried);
    block->first_row += first;
    block->first_example += block->examples;
    block->rows = block->carried = carried;
    block->examples = 0;
    for (; block->rows < TT_MIN(block->capacity, table->rows - block->first_row); block->rows++) {
        if (!tt_table_next_row(table, error))
            return !table->csv.failed && tt_table_refuse_change(table, error);
        if (!read_table_row(table, block->rows, error))
            return false;
        add_example_ending_at(table, block->rows);
    }
    return true;
}

static bool read_first_block(tt_table *table, tt_error *error) {
    tt_table_block *block = &table->block;
    block->rows = block->first_row = block->examples = block->first_example = 0;
    block->run = block->short_recordings = block->unlabelled.count = 0;
    tt_table_rewind(table);
    return read_next_block(table, error);
}

static bool block_is_last(const tt_table *table) {
    return table->block.first_row + table->block.rows == table->rows;
}

/* Whether rows that are read once, in order, take too many bytes to be kept in memory. */
static bool should_stream_rows(const tt_table *table, double bytes) {
    enum { MOST_KEPT_BYTES = 16 << 20, LIMIT_ONE_IN = 16 };
    double limit = table->dataset->memory_limit;
    return bytes > MOST_KEPT_BYTES || (limit > 0 && bytes > limit / LIMIT_ONE_IN);
}

static bool allocate_block(tt_table *table, bool trains, tt_error *error) {
    enum { STREAMED_BLOCK_BYTES = 1 << 18, KEY_BYTES_A_ROW = 35, HOLDING_OUT_BYTES_A_ROW = 55 };
    tt_table_block *block = &table->block;
    size_t inputs = table->input_count, targets = tt_table_targets_read(table);
    size_t row_bytes = (inputs + targets) * sizeof(float) + 3 * sizeof(size_t) + sizeof(bool);
    size_t rows = table->rows;
    if (!trains && !table->holds_text &&
        should_stream_rows(table, (double)rows * (double)row_bytes))
        rows = TT_MIN(rows, table->window + STREAMED_BLOCK_BYTES / row_bytes);
    block->capacity = rows;
    if (trains) /* so that a refusal asks for enough to split the rows too */
        row_bytes += table->dataset->share > 0 ? HOLDING_OUT_BYTES_A_ROW : KEY_BYTES_A_ROW;
    return tt_table_check_memory(table, (double)rows * (double)row_bytes, error) &&
           (block->lines = tt_table_allocate(table, rows, sizeof(size_t), error)) &&
           (block->begins = tt_table_allocate(table, rows, sizeof(bool), error)) &&
           (block->cells = tt_table_allocate(table, rows, inputs * sizeof(float), error)) &&
           (block->targets = tt_table_allocate(table, rows, targets * sizeof(float), error)) &&
           (block->starts = tt_table_allocate(table, rows, sizeof(size_t), error)) &&
           (block->target_rows = tt_table_allocate(table, rows, sizeof(size_t), error)) &&
           (block->votes = tt_table_allocate(table, (size_t)table->file_labels.words.count,
                                             sizeof(size_t), error)) &&
           (!trains ||
            ((block->hashes = tt_table_allocate(table, rows, sizeof(uint64_t), error)) &&
             (block->target_hashes = tt_table_allocate(table, rows, sizeof(uint32_t), error))));
}

static bool report_dropped_rows(const tt_table *table, tt_error *error) {
    const char *noun = table->window > 1 ? "window" : "row";
    tt_occurrences unlabelled = table->block.unlabelled;
    size_t too_short = table->block.short_recordings;
    if (!table->examples && unlabelled.count)
        return tt_fail_data(table->dataset, error, "no %s has a value for the target", noun);
    if (!table->examples)
        return tt_fail_data(table->dataset, error, "a window takes %zu rows, but %s has fewer",
                            table->window, too_short > 1 ? "each recording" : "the file");
    if (unlabelled.count)
        tt_dataset_warn(table->dataset, "dropped %zu %s%s with no target, %s", unlabelled.count,
                        noun, tt_plural(unlabelled.count),
                        tt_place_rows(unlabelled.count, unlabelled.line, unlabelled.record).text);
    if (too_short)
        tt_dataset_warn(table->dataset, "dropped %zu recording%s shorter than a window of %zu rows",
                        too_short, tt_plural(too_short), table->window);
    return true;
}

bool tt_table_load_rows(tt_table *table, bool trains, tt_error *error) {
    if (!allocate_block(table, trains, error) || !read_first_block(table, error))
        return false;
    while (!block_is_last(table))
        if (!read_next_block(table, error))
            return false;
    table->dataset->rows = table->examples = table->block.first_example + table->block.examples;
    return report_dropped_rows(table, error);
}

bool tt_table_encode_rows(tt_table *table, tt_error *error) {
    table->is_fitted = true;
    table->block.hashes = NULL;
    return read_first_block(table, error);
}

/* These two are false at the end, or with the dataset's `fault` set. */
static bool rewind_table_stream(tt_table *table) {
    tt_error *fault = &table->dataset->fault;
    return !tt_table_is_streamed(table) ||
           (fault->status == TTRAIN_OK && read_first_block(table, fault));
}

static bool advance_table_stream(tt_table *table) {
    tt_error *fault = &table->dataset->fault;
    return !block_is_last(table) && fault->status == TTRAIN_OK && read_next_block(table, fault);
}

bool tt_table_seek_example(tt_table *table, size_t example, size_t *place) {
    const tt_table_block *block = &table->block;
    bool found = example >= block->first_example || rewind_table_stream(table);
    while (found && example >= block->first_example + block->examples)
        found = advance_table_stream(table);
    *place = example - block->first_example;
    tt_error *fault = &table->dataset->fault;
    return found || (fault->status == TTRAIN_OK && tt_table_refuse_change(table, fault));
}

/* NaN has several spellings, so it goes in as the infinity that no cell holds. */
uint64_t tt_table_digest_value(uint64_t key, float value) {
    uint32_t bits;
    value = isnan(value) ? INFINITY : value;
    memcpy(&bits, &value, sizeof bits);
    return tt_random_bits(key, bits);
}

uint64_t tt_table_digest_cells(tt_table *table, size_t rows) {
    const tt_table_block *block = &table->block;
    uint64_t key = 0;
    for (bool more = rewind_table_stream(table); more; more = advance_table_stream(table))
        for (size_t row = block->carried; row < block->rows && block->first_row + row < rows; row++)
            for (size_t i = 0; i < table->input_count; i++)
                key = tt_table_digest_value(key, block->cells[row * table->input_count + i]);
    return key;
}

uint64_t tt_table_digest_starts(tt_table *table, size_t examples, uint64_t key) {
    for (size_t i = 0, place; i < examples && tt_table_seek_example(table, i, &place); i++)
        key = tt_random_bits(key, table->block.first_row + table->block.starts[place]);
    return key;
}

/* Returns a target of the example at this place in the block. A label with no class gives -1. */
static float table_target(const tt_table *table, size_t place, size_t column) {
    float value = tt_example_targets(table, place)[column];
    return tt_table_has_labels(table) ? (float)table->file_labels.matches[(size_t)value] : value;
}

void tt_table_write_targets(const tt_table *table, const size_t *place, size_t slot, void *batch) {
    size_t targets = tt_table_targets_read(table);
    for (size_t i = 0; i < targets; i++) {
        float value = place ? table_target(table, *place, i) : 0;
        if (tt_table_has_labels(table))
            value = TT_MAX(value, 0);
        if (table->task == TT_TABLE_CLASSES)
            ((int32_t *)batch)[slot * targets + i] = (int32_t)value;
        else
            ((float *)batch)[slot * targets + i] = value;
    }
}

uint64_t tt_table_digest_targets(tt_table *table) {
    uint64_t key = 0;
    size_t examples = table->reads_targets ? table->examples : 0;
    for (size_t example = 0, place;
         example < examples && tt_table_seek_example(table, example, &place); example++)
        for (size_t i = 0; i < table->target_count; i++)
            key = tt_table_digest_value(key, table_target(table, place, i));
    return key;
}
