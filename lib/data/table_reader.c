/* Reads CSV and TSV tables, and series of rows. It keeps one float for each cell of an input, and
 * spreads those into features and windows only when a batch is gathered. */
#include "base/random.h"
#include "base/scalar_math.h"
#include "data/declared.h"
#include "data/readers.h"
#include "data/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* In standard deviations. Beyond this a number grows only as its logarithm. */
enum { TABLE_LINEAR_RANGE = 5, TABLE_ROW_NAME_BYTES = 24 };

static bool encode_table_cell(const tt_table *table, tt_column *column, float *cell,
                              tt_error *error) {
    if (column->role == TT_COLUMN_CATEGORY) {
        tt_label_room room;
        int32_t index = tt_find_category(column, tt_table_word(table, column, &room));
        *cell = (float)index;
        return index >= 0 || tt_table_sight(table, column, &column->unseen, error);
    }
    double value;
    if (!tt_table_number(table, column, &value, error))
        return false;
    double score = (value - column->mean) / column->std;
    if (column->role == TT_COLUMN_TARGET) {
        *cell = (float)score;
        return !isinf(*cell) || tt_csv_fail(&table->csv, (size_t)column->at, error,
                                            "%g is too far from the training data's values", value);
    }
    double excess = TT_MIN(1e300, fabs(score) - TABLE_LINEAR_RANGE);
    *cell = (float)(excess > 0 ? copysign(TABLE_LINEAR_RANGE + tt_log(1 + excess), score) : score);
    if (isnan(value))
        return column->flagged || tt_table_sight(table, column, &column->filled, error);
    return excess <= 0 || tt_table_sight(table, column, &column->far, error);
}

static bool encode_table(tt_table *table, tt_error *error) {
    size_t targets = table->reads_targets && !tt_table_has_labels(table) ? table->target_count : 0;
    float *cell = tt_table_allocate(table, table->rows, table->input_count * sizeof *cell, error);
    float *target = table->row_targets;
    if (!(table->cells = cell))
        return false;
    tt_csv_rewind(&table->csv);
    for (size_t row = 0; row < table->rows && tt_csv_next(&table->csv, error); row++) {
        for (size_t i = 0; i < table->input_count; i++)
            if (!encode_table_cell(table, table->inputs[i], cell++, error))
                return false;
        for (size_t i = 0; i < targets; i++)
            if (!encode_table_cell(table, table->targets[i], target++, error))
                return false;
    }
    return !table->csv.failed;
}

static void warn_of_new_cells(const tt_table *table, const tt_column *column) {
    const tt_dataset *dataset = table->dataset;
    const tt_sighting *unseen = &column->unseen, *filled = &column->filled, *far = &column->far;
    if (unseen->count)
        tt_dataset_say(dataset, true,
                       "%s: line %zu: \"%s\" has no category \"%.80s\"; %zu such cell%s taken as "
                       "none of its categories",
                       dataset->path, unseen->line, column->name, unseen->cell, unseen->count,
                       unseen->count == 1 ? " is" : "s are");
    if (unseen->count)
        tt_dataset_compare_spellings(dataset, &column->categories,
                                     (ttrain_names){&unseen->cell, 1});
    if (filled->count)
        tt_dataset_say(dataset, true,
                       "%s: line %zu: \"%s\" is missing; %zu such cell%s filled with its mean",
                       dataset->path, filled->line, column->name, filled->count,
                       filled->count == 1 ? " is" : "s are");
    if (2 * far->count > table->rows)
        tt_dataset_say(dataset, true,
                       "%s: line %zu: \"%s\" is %s, far from its mean of %g in the training data; "
                       "is it in other units?",
                       dataset->path, far->line, column->name, far->cell, column->mean);
}

static bool teach_table(tt_table *table, const tt_data_context *context, tt_error *error) {
    table->reads_targets = table->task != TT_TABLE_UNLABELLED;
    return tt_table_name_columns(table, true, error) &&
           tt_table_choose_window(table, context->document, error) &&
           tt_table_survey(table, error) && tt_table_make_examples(table, error) &&
           tt_table_fit(table, tt_declared_width(context->document) / table->length, error);
}

static bool recall_table(tt_table *table, const tt_data_context *context, tt_error *error) {
    if (!tt_table_read_fitted(table, context->fitted, error))
        return tt_fail_at(error, "%s: data.json", context->fitted_file);
    return tt_table_match_columns(table, error) && tt_table_survey(table, error) &&
           tt_table_make_examples(table, error);
}

static bool load_table(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    tt_table *table = dataset->state;
    if (dataset->labels)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: a table holds its own target; name the column with --target, in place "
                       "of --labels",
                       dataset->path);
    if (!tt_table_open(table, dataset, context->document, error) ||
        !(context->fitted ? recall_table : teach_table)(table, context, error) ||
        (table->reads_targets && tt_table_has_labels(table) &&
         !tt_table_match_labels(table, context->extends, error)) ||
        !encode_table(table, error))
        return false;
    for (size_t i = 0; context->fitted && i < table->input_count; i++)
        warn_of_new_cells(table, table->inputs[i]);
    table->row_name = tt_table_allocate(table, TABLE_ROW_NAME_BYTES, 1, error);
    return table->row_name && tt_table_write_fitted(table, error);
}

static void unload_table(tt_dataset *dataset) {
    tt_table_close(dataset->state);
}

static bool table_variable(const tt_dataset *dataset, const cJSON *document, const char *name,
                           int64_t *value, tt_error *error) {
    (void)document;
    const tt_table *table = dataset->state;
    if (strcmp(name, "features") == 0)
        *value = (int64_t)table->features;
    else if (strcmp(name, "classes") == 0 && table->task != TT_TABLE_UNLABELLED)
        *value =
            table->task == TT_TABLE_CLASSES ? table->labels.count : (int64_t)table->target_count;
    else
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s is a table, which gives this model no $%s",
                       dataset->path, name);
    return true;
}

static bool complete_table_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                  tt_error *error) {
    const tt_table *table = dataset->state;
    if (input_count != 1 || inputs->dtype != TT_FLOAT32)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: a table feeds a model with one float32 input; give this one an .npz",
                       dataset->path);
    for (int axis = 0; axis < inputs->shape.rank; axis++)
        if (inputs->shape.dims[axis] < 0)
            inputs->shape.dims[axis] = (int64_t)table->features;
    return true;
}

static bool check_table_input(const tt_table *table, const tt_port *input, tt_error *error) {
    size_t elements = tt_shape_elements(&input->shape);
    if (elements % table->length == 0 && elements / table->length == table->features)
        return true;
    return tt_fail(
        error, TTRAIN_ERROR_DATA,
        "%s: its columns give %zu feature%s, but the model's input %s has shape %s; write "
        "\"$features\" for that length in the spec, or leave columns out with --ignore",
        table->csv.path, table->features, tt_plural(table->features), input->name,
        tt_shape_format(&input->shape).text);
}

static bool check_table_target(const tt_table *table, const tt_port *target, tt_error *error) {
    const char *path = table->csv.path;
    size_t elements = tt_shape_elements(&target->shape);
    if (!table->reads_targets || elements != table->target_count ||
        (target->dtype == TT_INT32) != (table->task == TT_TABLE_CLASSES))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: it has %zu target column%s, but the model's loss takes a target of "
                       "shape %s; %s",
                       path, table->target_count, tt_plural(table->target_count),
                       tt_shape_format(&target->shape).text,
                       table->length > 1 && elements % table->length == 0
                           ? "a window has one target, so end with a select or mean over time"
                           : "write \"$classes\" for the width of the last layer");
    return table->task != TT_TABLE_CLASSES || table->labels.count <= target->limit ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: the target \"%s\" has %d labels, but the model has %" PRId64
                   " outputs; write \"$classes\" for the width of the last layer",
                   path, table->targets[0]->name, table->labels.count, target->limit);
}

static bool bind_table(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    const tt_table *table = dataset->state;
    if (!check_table_input(table, signature->inputs, error) ||
        (signature->has_target && !check_table_target(table, &signature->target, error)))
        return false;
    /* The reader warns of far values itself, by column. */
    dataset->ranges[0] = (tt_value_range){-TABLE_LINEAR_RANGE, TABLE_LINEAR_RANGE};
    dataset->row_title = table->length > 1 ? "line" : NULL;
    return true;
}

/* Writes a row's features, `step` apart, over zeros. */
static void spread_table_row(const tt_table *table, size_t row, float *to, size_t step) {
    const float *cells = table->cells + row * table->input_count;
    for (size_t i = 0, at = 0; i < table->input_count; i++) {
        const tt_column *column = table->inputs[i];
        if (column->role == TT_COLUMN_CATEGORY) {
            if (cells[i] >= 0)
                to[(at + (size_t)cells[i]) * step] = 1;
        } else if (!isnan(cells[i])) {
            to[at * step] = cells[i];
        } else if (column->flagged) {
            to[(at + 1) * step] = 1;
        }
        at += tt_column_features(column);
    }
}

static float table_target(const tt_table *table, size_t example, size_t column) {
    float value = table->row_targets[table->answers[example] * table->target_count + column];
    return tt_table_has_labels(table) ? (float)table->classes[(size_t)value] : value;
}

static void gather_table(tt_dataset *dataset, const size_t *rows, size_t count,
                         const tt_batch *batch) {
    const tt_table *table = dataset->state;
    size_t length = table->length, size = length * table->features;
    size_t time_step = table->channels_first ? 1 : table->features;
    for (size_t i = 0; batch->inputs[0] && i < count; i++) {
        float *window = memset((float *)batch->inputs[0] + i * size, 0, size * sizeof(float));
        for (size_t time = 0; time < length; time++)
            spread_table_row(table, table->starts[rows[i]] + time, window + time * time_step,
                             table->channels_first ? length : 1);
    }
    size_t targets = table->reads_targets && batch->target ? table->target_count : 0;
    for (size_t i = 0; i < count * targets; i++) {
        float value = table_target(table, rows[i / targets], i % targets);
        if (table->task == TT_TABLE_CLASSES)
            ((int32_t *)batch->target)[i] = (int32_t)value;
        else
            ((float *)batch->target)[i] = value;
    }
}

/* NaN has several spellings, so it goes in as the infinity that no cell holds. */
static uint64_t mix_table_value(uint64_t key, float value) {
    uint32_t bits;
    value = isnan(value) ? INFINITY : value;
    memcpy(&bits, &value, sizeof bits);
    return tt_random_bits(key, bits);
}

static uint64_t digest_table(const tt_dataset *dataset, bool of_targets) {
    const tt_table *table = dataset->state;
    uint64_t key = 0;
    if (of_targets) {
        for (size_t example = 0; table->reads_targets && example < table->examples; example++)
            for (size_t i = 0; i < table->target_count; i++)
                key = mix_table_value(key, table_target(table, example, i));
        return key;
    }
    for (size_t i = 0; i < table->rows * table->input_count; i++)
        key = mix_table_value(key, table->cells[i]);
    for (size_t example = 0; example < table->examples; example++)
        key = tt_random_bits(key, table->starts[example]);
    return key;
}

/* The line of a window's last row. */
static const char *name_table_row(const tt_dataset *dataset, size_t row) {
    const tt_table *table = dataset->state;
    snprintf(table->row_name, TABLE_ROW_NAME_BYTES, "%zu",
             table->lines[table->starts[row] + table->length - 1]);
    return table->row_name;
}

const tt_reader tt_reader_table = {
    .state_size = sizeof(tt_table),
    .load = load_table,
    .variable = table_variable,
    .complete_shapes = complete_table_shapes,
    .bind = bind_table,
    .gather = gather_table,
    .digest = digest_table,
    .row_name = name_table_row,
    .unload = unload_table,
};
