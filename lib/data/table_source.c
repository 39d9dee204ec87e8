/* A table of numbers as arrays, for a model that was trained on arrays or scales its own inputs. */
#include "data/declared.h"
#include "data/table.h"

#include <string.h>

typedef struct {
    tt_array x, y;
} table_arrays;

static bool find_table_field(tt_source *source, const char *name, tt_field *field,
                             tt_error *error) {
    const table_arrays *arrays = source->state;
    *field = (tt_field){source->path, strcmp(name, "y") == 0 ? arrays->y : arrays->x};
    return field->array.data || tt_fail(error, TTRAIN_ERROR_USAGE,
                                        "%s: name the target's column with --target", source->path);
}

static const tt_source_type table_source_type = {.named = true, .field = find_table_field};

static bool copy_table_columns(tt_table *table, tt_column *const *columns, size_t count,
                               tt_array *array, tt_error *error) {
    float *values = tt_table_allocate(table, table->rows, count * sizeof *values, error);
    *array = (tt_array){(const uint8_t *)values, TT_FLOAT32,
                        .shape = TT_SHAPE((int64_t)table->rows, (int64_t)count)};
    tt_csv *csv = &table->csv;
    tt_csv_rewind(csv);
    for (size_t row = 0; values && row < table->rows && tt_csv_next(csv, error); row++) {
        for (size_t i = 0; i < count; i++) {
            const char *cell = csv->cells[columns[i]->at];
            double value;
            if (!tt_cell_number(cell, columns[i]->mark, &value))
                return tt_csv_fail(csv, (size_t)columns[i]->at, error,
                                   "expected a number, found \"%.80s\"; this model was trained on "
                                   "arrays or has its own scaling, so it takes a table only as "
                                   "plain numbers",
                                   cell);
            *values++ = (float)value;
        }
    }
    return values && !csv->failed;
}

static bool read_table_arrays(tt_table *table, const cJSON *document, table_arrays *arrays,
                              tt_error *error) {
    size_t width = tt_declared_width(document);
    table->reads_targets &= !table->dataset->labels;
    if (cJSON_GetArraySize(tt_json_get(document, "inputs")) > 1)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: a table feeds a model with one input; give this one an .npz",
                       table->csv.path);
    if (!tt_table_name_columns(table, table->reads_targets || table->csv.columns != width, error))
        return false;
    if (width && table->input_count != width)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: it has %zu column%s of inputs, but the model takes %zu numbers%s",
                       table->csv.path, table->input_count, tt_plural(table->input_count), width,
                       table->input_count > width ? "; leave the others out with --ignore" : "");
    return tt_table_survey(table, error) &&
           copy_table_columns(table, table->inputs, table->input_count, &arrays->x, error) &&
           (!table->reads_targets ||
            copy_table_columns(table, table->targets, table->target_count, &arrays->y, error));
}

tt_source *tt_table_as_source(tt_dataset *dataset, const cJSON *document, tt_error *error) {
    table_arrays *arrays = tt_arena_allocate(&dataset->arena, 1, sizeof *arrays, error);
    tt_source *source = tt_arena_allocate(&dataset->arena, 1, sizeof *source, error);
    if (!arrays || !source)
        return NULL;
    *source = (tt_source){
        .type = &table_source_type, .path = dataset->path, .borrows_file = true, .state = arrays};
    tt_table table;
    bool read = tt_table_open(&table, dataset, document, error);
    if (tt_table_has_labels(&table))
        table.task = TT_TABLE_VALUES; /* the labels are numbers like the rest */
    read = read && read_table_arrays(&table, document, arrays, error);
    tt_table_close(&table);
    return read ? source : NULL;
}
