#include "data/table/table.h"

#include "format/csv/keys.h"
#include "io/file_limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static tt_table_task find_table_task(const tt_spec_needs *needs) {
    if (!needs->has_target)
        return TT_TABLE_UNLABELLED;
    if (tt_needs_class_indices(needs))
        return TT_TABLE_CLASSES;
    return needs->target.zero_to_one ? TT_TABLE_BINARY : TT_TABLE_VALUES;
}

static void begin_table(tt_table *table, tt_dataset *dataset) {
    *table = (tt_table){.dataset = dataset, .task = find_table_task(dataset->needs), .window = 1};
    table->reads_targets = table->task != TT_TABLE_UNLABELLED && tt_dataset_wants_target(dataset);
}

bool tt_table_open_records(tt_table *table, tt_dataset *dataset, tt_error *error) {
    begin_table(table, dataset);
    return tt_csv_open_records(&table->csv, &dataset->file, dataset->memory_limit, dataset->path,
                               error);
}

bool tt_table_open(tt_table *table, tt_dataset *dataset, tt_error *error) {
    begin_table(table, dataset);
    tt_csv *csv = &table->csv;
    if (!tt_csv_open(csv, dataset->file.bytes, &dataset->file, dataset->path, error))
        return false;
    if (csv->titles)
        tt_dataset_note(dataset, "skipped %zu line%s above the table, which starts on line %zu",
                        csv->titles, tt_plural(csv->titles), csv->first_line);
    return true;
}

void tt_vocabulary_free(tt_vocabulary *vocabulary) {
    tt_dictionary_free(&vocabulary->cells);
    tt_dictionary_free(&vocabulary->words);
    *vocabulary = (tt_vocabulary){0};
}

void tt_table_close(tt_table *table) {
    TT_EACH_COLUMN (column, table) {
        tt_dictionary_free(&column->categories);
        tt_vocabulary_free(&column->vocabulary);
    }
    tt_dictionary_free(&table->labels);
    tt_vocabulary_free(&table->file_labels);
    tt_csv_close(&table->csv);
}

bool tt_table_check_memory(const tt_table *table, double bytes, tt_error *error) {
    double scanned = TT_MIN((double)table->dataset->file.bytes.size, TT_FILE_READ_AROUND);
    if (table->dataset->memory_limit > 0)
        tt_file_release(&table->dataset->file);
    return tt_dataset_check_memory(table->dataset, bytes + scanned, error);
}

bool tt_table_check_growth(const tt_table *table, int32_t count, double bytes_each,
                           tt_error *error) {
    enum { ITEMS_A_CHECK = 1024 };
    return count % ITEMS_A_CHECK != ITEMS_A_CHECK - 1 ||
           tt_table_check_memory(table, count * bytes_each, error);
}

/* The limit is checked against the pages in use, so the memory is touched at once. */
void *tt_table_allocate(const tt_table *table, size_t count, size_t size, tt_error *error) {
    enum { BYTES_A_CHECK = 1 << 18 };
    tt_dataset *dataset = table->dataset;
    if (dataset->memory_limit <= 0)
        return tt_arena_allocate(&dataset->arena, count, size, error);
    double bytes = (double)count * (double)size;
    if (bytes >= BYTES_A_CHECK && !tt_table_check_memory(table, bytes, error))
        return NULL;
    void *memory = tt_arena_allocate(&dataset->arena, count, size, error);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void tt_table_note_skipped_lines(const tt_table *table) {
    const tt_csv *csv = &table->csv;
    if (csv->notes)
        tt_dataset_note(table->dataset,
                        "skipped %zu line%s of units, totals or notes, from line %zu on",
                        csv->notes, tt_plural(csv->notes), csv->first_note);
}

int64_t tt_table_output_count(const tt_table *table) {
    return table->task == TT_TABLE_CLASSES ? table->labels.count : (int64_t)table->target_count;
}

bool tt_table_check_target(const tt_table *table, const tt_port *target, tt_error *error) {
    size_t elements = tt_shape_elements(&target->shape);
    if (!table->reads_targets || elements != table->target_count ||
        (target->dtype == TT_INT32) != (table->task == TT_TABLE_CLASSES))
        return tt_fail_data(
            table->dataset, error,
            "it has %zu target column%s, but the model's loss takes a target of shape %s; %s",
            table->target_count, tt_plural(table->target_count),
            tt_shape_format(&target->shape).text,
            table->window > 1 && elements % table->window == 0
                ? "a window has one target, so end with a select or mean over time"
                : "write \"$classes\" for the width of the last layer");
    return table->task != TT_TABLE_CLASSES || table->labels.count <= target->limit ||
           tt_fail_data(table->dataset, error,
                        "the target \"%s\" has %d labels, but the model has %" PRId64
                        " outputs; write \"$classes\" for the width of the last layer",
                        table->targets[0]->name, table->labels.count, target->limit);
}

bool tt_table_list_columns(tt_table *table, tt_error *error) {
    size_t count = table->column_count;
    table->inputs = (tt_column **)tt_table_allocate(table, count, 2 * sizeof(tt_column *), error);
    if (!table->inputs)
        return false;
    table->targets = table->inputs + count;
    table->input_count = table->target_count = table->features = table->text_count = 0;
    table->recording = table->texts[0] = table->texts[1] = NULL;
    TT_EACH_COLUMN (column, table) {
        if (column->role == TT_COLUMN_TEXT) {
            table->texts[column->is_second_text] = column;
            table->text_count++;
        }
        if (tt_column_is_input(column)) {
            table->inputs[table->input_count++] = column;
            table->features += tt_column_features(column);
        } else if (column->role == TT_COLUMN_TARGET) {
            table->targets[table->target_count++] = column;
        } else if (column->role == TT_COLUMN_RECORDING && !table->recording) {
            table->recording = column;
        } else if (column->role == TT_COLUMN_RECORDING) {
            return tt_fail(error, TTRAIN_ERROR_SPEC, "data.recording: expected one column");
        }
    }
    if (table->features > TT_MAX_FEATURES)
        return tt_fail_data(table->dataset, error, "its columns give %zu features; the limit is %d",
                            table->features, TT_MAX_FEATURES);
    /* Several targets of a text are tags, and its model's head is chosen by what is fitted. */
    if (table->holds_text && table->task == TT_TABLE_CLASSES && table->target_count > 1)
        table->task = TT_TABLE_BINARY;
    return table->task != TT_TABLE_CLASSES || table->target_count <= 1 ||
           tt_fail(error, TTRAIN_ERROR_USAGE, "%s: cross_entropy takes one target column, not %zu",
                   table->csv.path, table->target_count);
}

bool tt_table_count_cell(const tt_table *table, const tt_column *column,
                         tt_occurrences *occurrences, tt_error *error) {
    if (occurrences->count++)
        return true;
    occurrences->line = table->csv.line;
    occurrences->cell =
        tt_arena_print(&table->dataset->arena, error, "%s", table->csv.cells[column->at]);
    return occurrences->cell != NULL;
}

bool tt_table_refuse_change(const tt_table *table, tt_error *error) {
    return tt_fail_data(table->dataset, error, "it changed while it was being read");
}

size_t tt_table_record_number(const tt_table *table, size_t row) {
    return table->csv.keys && table->csv.keys->is_array ? row + 1 : 0;
}

tt_row_place tt_place_row(size_t line, size_t record) {
    tt_row_place place;
    snprintf(place.text, sizeof place.text, record ? "line %zu, record %zu" : "line %zu", line,
             record);
    return place;
}

tt_row_place tt_place_rows(size_t count, size_t line, size_t record) {
    tt_row_place place;
    snprintf(place.text, sizeof place.text, "%son %.60s", count > 1 ? "the first " : "",
             tt_place_row(line, record).text);
    return place;
}
