/* Reads CSV and TSV tables, and series of rows. Cells are spread into features and windows only
 * when a batch is gathered. */
#include "data/readers.h"
#include "data/table/order.h"
#include "data/table/profile.h"
#include "data/table/rows.h"
#include "data/table/steps.h"
#include "data/table/vocabulary.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TABLE_GATHERED_LINES = 1 << 16 };

/* Windows are named after their batch was gathered, when a stream has moved on from them. */
struct tt_gathered_line {
    size_t example, line;
};

static void warn_of_new_cells(const tt_table *table, const tt_column *column) {
    const tt_dataset *dataset = table->dataset;
    const tt_occurrences *unseen = &column->unseen, *filled = &column->filled, *far = &column->far;
    if (unseen->count)
        tt_dataset_warn(dataset,
                        "line %zu: \"%s\" has no category \"%.80s\"; %zu such cell%s taken as none "
                        "of its categories",
                        unseen->line, column->name, unseen->cell, unseen->count,
                        unseen->count == 1 ? " is" : "s are");
    if (filled->count)
        tt_dataset_warn(
            dataset, "line %zu: \"%s\" is missing; %zu such cell%s filled with its mean",
            filled->line, column->name, filled->count, filled->count == 1 ? " is" : "s are");
    if (2 * far->count > table->rows)
        tt_dataset_warn(dataset,
                        "line %zu: \"%s\" is %s, far from its mean of %g in the training data; is "
                        "it in other units?",
                        far->line, column->name, far->cell, column->mean);
}

/* A column that has gained or lost its unit since training may have changed its scale with it, as
 * 77.8% does when it becomes 0.778. */
static bool check_scale_unchanged(const tt_table *table, const tt_column *column, tt_error *error) {
    const tt_column_profile *profile = &column->profile;
    if (!profile->numbers || !column->unit == !column->file_unit)
        return true;
    double reach = TT_TABLE_LINEAR_RANGE * column->std, typical = fabs(column->mean) + column->std;
    double largest = TT_MAX(fabs(profile->low), fabs(profile->high));
    bool is_percent = strcmp(column->unit ? column->unit : column->file_unit, "%") == 0;
    bool is_far = profile->low > column->mean + reach || profile->high < column->mean - reach;
    bool is_share = is_percent && (column->unit ? largest <= 1 && profile->fractions && typical > 5
                                                : largest > 5 && typical <= 1.5);
    return !(is_far || is_share) ||
           tt_fail_data(table->dataset, error,
                        "\"%s\" is in %s %s, and its numbers here, from %g to %g, are unlike the "
                        "training file's mean of %g; write it as that file did",
                        column->name, column->unit ? column->unit : column->file_unit,
                        column->unit ? "only in the training file" : "only in this file",
                        profile->low, profile->high, column->mean);
}

static bool fit_and_load_table(tt_table *table, const tt_data_context *context, tt_error *error) {
    table->reads_targets = table->task != TT_TABLE_UNLABELLED;
    if (!tt_table_assign_columns(table, true, error) || !tt_table_choose_window(table, error))
        return false;
    size_t width = tt_needed_row_size(context->needs) / table->window;
    return tt_table_profile_columns(table, error) && tt_table_decide_roles(table, width, error) &&
           tt_table_order_rows(table, error) && tt_table_load_rows(table, true, error) &&
           tt_table_split(table, error) && tt_table_fit(table, width, error) &&
           tt_table_encode_rows(table, error);
}

static bool load_table_as_fitted(tt_table *table, const tt_data_context *context, tt_error *error) {
    const tt_dataset *dataset = table->dataset;
    if (!tt_table_read_fitted(table, context->fitted, error))
        return tt_fail_at(error, "%s: data.json", context->fitted_file);
    if (!tt_table_match_columns(table, error) || !tt_table_profile_columns(table, error))
        return false;
    TT_EACH_COLUMN (column, table)
        if ((column->std > 0 && !check_scale_unchanged(table, column, error)) ||
            (column->role == TT_COLUMN_CATEGORY &&
             !tt_vocabulary_match(table, &column->vocabulary, &column->categories, error)))
            return false;
    table->is_fitted = true;
    bool trains = dataset->trains || dataset->share != 0 || context->extends;
    if (!tt_table_order_rows(table, error) || !tt_table_load_rows(table, trains, error) ||
        (trains && !tt_table_split(table, error)) ||
        (dataset->trains && !tt_table_check_categories(table, error)))
        return false;
    TT_EACH_INPUT (column, table)
        warn_of_new_cells(table, column);
    return true;
}

static bool load_table(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    tt_table *table = dataset->state;
    if (dataset->labels)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: a table holds its own target; name the column with %s, in place of %s",
                       dataset->path, tt_setting_name("data.target"), tt_setting_name("labels"));
    if (!tt_table_open(table, dataset, error) ||
        !(context->fitted ? load_table_as_fitted : fit_and_load_table)(table, context, error) ||
        (tt_table_reads_labels(table) && !tt_table_match_labels(table, context->extends, error)))
        return false;
    if (table->window > 1 && tt_table_is_streamed(table) &&
        !(table->gathered_lines =
              tt_table_allocate(table, TABLE_GATHERED_LINES, sizeof *table->gathered_lines, error)))
        return false;
    return tt_table_write_fitted(table, error);
}

static void unload_table(tt_dataset *dataset) {
    tt_table_close(dataset->state);
}

static bool measure_table(const tt_dataset *dataset, tt_data_size size, int64_t *value,
                          tt_error *error) {
    const tt_table *table = dataset->state;
    if (size == TT_SIZE_FEATURES)
        *value = (int64_t)table->features;
    else if (size == TT_SIZE_CLASSES && table->task != TT_TABLE_UNLABELLED)
        *value = tt_table_output_count(table);
    else
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s is a table, which gives this model no $%s",
                       dataset->path, tt_data_vars[size]);
    return true;
}

static bool complete_table_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                  tt_error *error) {
    const tt_table *table = dataset->state;
    if (input_count != 1 || inputs->dtype != TT_FLOAT32)
        return tt_fail_data(dataset, error,
                            "a table feeds a model with one float32 input; give this one an .npz");
    for (int axis = 0; axis < inputs->shape.rank; axis++)
        if (inputs->shape.dims[axis] < 0)
            inputs->shape.dims[axis] = (int64_t)table->features;
    return true;
}

static bool check_table_input(const tt_table *table, const tt_port *input, tt_error *error) {
    size_t elements = tt_shape_elements(&input->shape);
    if (elements % table->window == 0 && elements / table->window == table->features)
        return true;
    return tt_fail_data(
        table->dataset, error,
        "its columns give %zu feature%s, but the model's input %s has shape %s; write "
        "\"$features\" for that length in the spec, or leave columns out with %s",
        table->features, tt_plural(table->features), input->name,
        tt_shape_format(&input->shape).text, tt_setting_name("data.ignore"));
}

static bool bind_table(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    const tt_table *table = dataset->state;
    if (!check_table_input(table, signature->inputs, error) ||
        (signature->has_target && !tt_table_check_target(table, &signature->target, error)))
        return false;
    /* The reader warns of far values itself, by column. */
    dataset->ranges[0] = (tt_value_range){-TT_TABLE_LINEAR_RANGE, TT_TABLE_LINEAR_RANGE};
    if (tt_table_is_streamed(table))
        tt_mapped_add(&dataset->mapped, &dataset->file, dataset->file.bytes.data, TT_FILE_STRIDE);
    dataset->row_title = table->window > 1 ? "line" : NULL;
    return true;
}

/* Writes a row's features, `step` apart, over zeros. */
static void write_row_features(const tt_table *table, size_t row, float *to, size_t step) {
    const float *cells = table->block.cells + row * table->input_count;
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

static size_t last_line_of_example(const tt_table *table, size_t place) {
    return table->block.lines[table->block.starts[place] + table->window - 1];
}

static void gather_table(tt_dataset *dataset, const size_t *rows, size_t count,
                         const tt_batch *batch) {
    tt_table *table = dataset->state;
    size_t length = table->window, size = length * table->features;
    size_t time_step = table->channels_first ? 1 : table->features;
    for (size_t i = 0, place; i < count; i++) {
        bool is_read = tt_table_seek_example(table, rows[i], &place);
        if (is_read && table->gathered_lines)
            table->gathered_lines[rows[i] % TABLE_GATHERED_LINES] =
                (struct tt_gathered_line){rows[i], last_line_of_example(table, place)};
        float *window = batch->inputs[0] ? (float *)batch->inputs[0] + i * size : NULL;
        if (window)
            memset(window, 0, size * sizeof *window);
        for (size_t time = 0; window && is_read && time < length; time++)
            write_row_features(table, table->block.starts[place] + time, window + time * time_step,
                               table->channels_first ? length : 1);
        if (batch->target)
            tt_table_write_targets(table, is_read ? &place : NULL, i, batch->target);
    }
}

static uint64_t digest_table(const tt_dataset *dataset, bool of_targets) {
    tt_table *table = dataset->state;
    if (!of_targets)
        return tt_table_digest_starts(table, table->examples,
                                      tt_table_digest_cells(table, table->rows));
    return tt_table_digest_targets(table);
}

/* A window is named by the line of its last row. */
static const char *name_table_row(const tt_dataset *dataset, size_t row) {
    tt_table *table = dataset->state;
    size_t place, line = 0;
    if (table->gathered_lines && table->gathered_lines[row % TABLE_GATHERED_LINES].example == row)
        line = table->gathered_lines[row % TABLE_GATHERED_LINES].line;
    if (!line && tt_table_seek_example(table, row, &place))
        line = last_line_of_example(table, place);
    snprintf(table->row_name, sizeof table->row_name, "%zu", line);
    return table->row_name;
}

static tt_data_claim claim_table(const tt_dataset *dataset) {
    (void)dataset;
    return TT_CLAIM_BY_DEFAULT;
}

/* Fitting a table would change what the inputs of a trained model mean, or scale them twice. */
static const tt_reader *delegate_plain_numbers(const tt_dataset *dataset,
                                               const tt_data_context *context) {
    const tt_data_settings *settings = &dataset->settings;
    bool scales = settings->divide_by != 1;
    for (int i = 0; i < settings->mean.count; i++)
        scales |= settings->mean.items[i] != 0;
    for (int i = 0; i < settings->std.count; i++)
        scales |= settings->std.items[i] != 1;
    bool is_plain = !context->fitted && (scales || context->trained || !context->may_fit);
    return is_plain ? &tt_reader_arrays : NULL;
}

const tt_reader tt_reader_table = {
    .name = "table",
    .claim = claim_table,
    .settings =
        (const char *const[]){"target", "ignore", "numeric", "categorical", "recording", NULL},
    .borrowed_settings = (const char *const[]){"time", NULL},
    .encodes_inputs = true,
    .delegate = delegate_plain_numbers,
    .state_size = sizeof(tt_table),
    .load = load_table,
    .measure = measure_table,
    .complete_shapes = complete_table_shapes,
    .bind = bind_table,
    .gather = gather_table,
    .digest = digest_table,
    .row_name = name_table_row,
    .unload = unload_table,
};
