/* Cuts a table into examples, which are rows or windows of rows, and holds some out. */
#include "data/declared.h"
#include "data/table.h"

#include <math.h>
#include <string.h>

static bool first_layer_is_1d(const cJSON *document) {
    const cJSON *first = cJSON_GetArrayItem(tt_json_get(document, "layers"), 0);
    const char *type = cJSON_GetStringValue(tt_json_get(first, "type"));
    return type && strstr(type, "1d");
}

/* An input with two axes takes windows, unless one row fills it. */
bool tt_table_choose_window(tt_table *table, const cJSON *document, tt_error *error) {
    tt_shape shape;
    int channel_axis = tt_declared_shape(document, tt_declared_first_input(document), &shape);
    int64_t columns = (int64_t)table->input_count, *dims = shape.dims;
    if (shape.rank != 2 || (channel_axis < 0 && tt_declared_width(document) == table->input_count))
        return true;
    if (channel_axis < 0 && (dims[0] <= columns) != (dims[1] <= columns))
        channel_axis = dims[1] <= columns;
    else if (channel_axis < 0)
        channel_axis = dims[0] > 0 && (dims[1] < 0 || !first_layer_is_1d(document));
    if (dims[1 - channel_axis] < 0 || dims[1 - channel_axis] > INT32_MAX)
        return tt_fail(
            error, TTRAIN_ERROR_SPEC,
            "%s: the input's shape must give the length of a window, as in "
            "[\"$features\", 64] for conv1d or [64, \"$features\"] for a recurrent layer",
            table->csv.path);
    table->length = (size_t)dims[1 - channel_axis];
    table->channels_first = channel_axis == 0;
    return true;
}

static bool row_has_target(const tt_table *table, size_t row) {
    for (size_t i = 0; table->reads_targets && i < table->target_count; i++)
        if (isnan(table->row_targets[row * table->target_count + i]))
            return false;
    return true;
}

static size_t label_of_row(const tt_table *table, size_t row) {
    return (size_t)table->row_targets[row * table->target_count];
}

/* A row with the window's commonest label, or its last row. `votes` is [labels] and zeroed. */
static size_t find_majority_row(const tt_table *table, size_t start, size_t *votes) {
    size_t end = start + table->length, best = end - 1, most = 0;
    for (size_t row = start; row < end; row++) {
        if (row_has_target(table, row) && ++votes[label_of_row(table, row)] >= most) {
            most = votes[label_of_row(table, row)];
            best = row;
        }
    }
    for (size_t row = start; row < end; row++)
        if (row_has_target(table, row))
            votes[label_of_row(table, row)] = 0;
    return best;
}

static bool list_examples(tt_table *table, tt_error *error) {
    const tt_data_settings *settings = &table->dataset->settings;
    bool by_vote = settings->window_label == TT_LABEL_MAJORITY && table->reads_targets &&
                   tt_table_has_labels(table);
    size_t length = table->length, stride = length > 1 ? (size_t)settings->stride : 1;
    size_t *votes = tt_table_allocate(table, (size_t)table->found.count, sizeof *votes, error);
    if (!votes || !(table->starts = tt_table_allocate(table, table->rows, sizeof(size_t), error)) ||
        !(table->answers = tt_table_allocate(table, table->rows, sizeof(size_t), error)))
        return false;
    size_t unlabelled = 0, too_short = 0, first_line = 0;
    for (size_t row = 0, run = 0; row < table->rows; row++) {
        run = table->begins[row] ? 1 : run + 1;
        too_short += run < length && (row + 1 == table->rows || table->begins[row + 1]);
        if (run < length || (run - length) % stride)
            continue;
        size_t start = row + 1 - length,
               answer = by_vote ? find_majority_row(table, start, votes) : row;
        if (row_has_target(table, answer)) {
            table->starts[table->examples] = start;
            table->answers[table->examples++] = answer;
        } else if (!unlabelled++) {
            first_line = table->lines[row];
        }
    }
    const char *path = table->csv.path, *noun = length > 1 ? "window" : "row";
    if (!table->examples && unlabelled)
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s: no %s has a value for the target", path,
                       noun);
    if (!table->examples)
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s: a window takes %zu rows, but %s has fewer",
                       path, length, too_short > 1 ? "each recording" : "the file");
    if (unlabelled)
        tt_dataset_say(table->dataset, true,
                       "%s: dropped %zu %s%s with no target, from line %zu on", path, unlabelled,
                       noun, tt_plural(unlabelled), first_line);
    if (too_short)
        tt_dataset_say(table->dataset, true,
                       "%s: dropped %zu recording%s shorter than a window of %zu rows", path,
                       too_short, tt_plural(too_short), length);
    return true;
}

typedef enum { EXAMPLE_TRAINS, EXAMPLE_HELD_OUT, EXAMPLE_OVERLAPS } example_part;

/* Marks, in `parts` [count], a share chosen by the seed. */
static bool hold_out_at_random(const tt_table *table, size_t count, uint8_t *parts,
                               tt_error *error) {
    tt_subset kept, held;
    if (!tt_subset_split(count, table->dataset->share, table->dataset->seed, &kept, &held, error))
        return tt_fail_at(error, "%s", table->csv.path);
    for (size_t i = 0; i < held.count; i++)
        parts[held.rows[i]] = EXAMPLE_HELD_OUT;
    tt_subset_free(&kept);
    tt_subset_free(&held);
    return true;
}

static bool example_opens_recording(const tt_table *table, size_t example) {
    for (size_t row = table->starts[example]; example && row > table->starts[example - 1]; row--)
        if (table->begins[row])
            return true;
    return example == 0;
}

static bool examples_are_labelled(const tt_table *table) {
    return table->reads_targets && tt_table_has_labels(table);
}

static size_t label_of_example(const tt_table *table, size_t example) {
    return examples_are_labelled(table) ? label_of_row(table, table->answers[example]) : 0;
}

/* Holds out the end of each stretch. A long stretch ends where the label changes, so that a file
 * with one activity after another validates on them all. */
static void hold_out_stretch_ends(const tt_table *table, uint8_t *parts) {
    double share = table->dataset->share, long_enough = 2 * (double)table->length / share;
    for (size_t first = 0, end = 1; end <= table->examples; end++) {
        if (end < table->examples && !example_opens_recording(table, end) &&
            (label_of_example(table, end) == label_of_example(table, end - 1) ||
             (double)(table->starts[end] - table->starts[first]) < long_enough))
            continue;
        size_t held = (size_t)((double)(end - first) * share + 0.5);
        memset(parts + end - held, EXAMPLE_HELD_OUT, held);
        first = end;
    }
}

static bool hold_out_windows(const tt_table *table, uint8_t *parts, tt_error *error) {
    enum { MANY_RECORDINGS = 10 };
    size_t recordings = 0;
    for (size_t i = 0; i < table->examples; i++)
        recordings += example_opens_recording(table, i);
    if (recordings < MANY_RECORDINGS) {
        hold_out_stretch_ends(table, parts);
        return true;
    }
    uint8_t *chosen = tt_table_allocate(table, recordings, 1, error);
    if (!chosen || !hold_out_at_random(table, recordings, chosen, error))
        return false;
    for (size_t i = 0, opened = 0; i < table->examples; i++) {
        opened += example_opens_recording(table, i);
        parts[i] = chosen[opened - 1];
    }
    return true;
}

/* A window that shares a row with a held-out one is used for neither part. */
static void mark_overlapping_windows(const tt_table *table, uint8_t *parts) {
    const size_t *starts = table->starts;
    for (size_t i = 0, free_from = 0; i < table->examples; i++) {
        if (parts[i] != EXAMPLE_HELD_OUT) {
            parts[i] = starts[i] < free_from ? EXAMPLE_OVERLAPS : EXAMPLE_TRAINS;
            continue;
        }
        free_from = starts[i] + table->length;
        for (size_t j = i;
             j-- && parts[j] == EXAMPLE_TRAINS && starts[j] + table->length > starts[i];)
            parts[j] = EXAMPLE_OVERLAPS;
    }
}

/* The examples of a label that training would never see go to training instead. */
static bool keep_rare_labels(const tt_table *table, uint8_t *parts, tt_error *error) {
    bool *trained = tt_table_allocate(table, (size_t)table->found.count, sizeof(bool), error);
    if (!trained)
        return false;
    for (size_t i = 0; i < table->examples; i++)
        trained[label_of_example(table, i)] |= parts[i] == EXAMPLE_TRAINS;
    for (size_t i = 0; i < table->examples; i++)
        if (!trained[label_of_example(table, i)])
            parts[i] = EXAMPLE_TRAINS;
    return true;
}

static bool collect_examples(const tt_table *table, const uint8_t *parts, example_part part,
                             tt_subset *subset, tt_error *error) {
    if (!tt_subset_all(table->examples, subset, error))
        return false;
    subset->count = 0;
    for (size_t i = 0; i < table->examples; i++)
        if (parts[i] == part)
            subset->rows[subset->count++] = i;
    return subset->count ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: its %zu %s are too few to hold out a share of %g and train on the rest%s",
                   table->csv.path, table->examples, table->length > 1 ? "windows" : "rows",
                   table->dataset->share, examples_are_labelled(table) ? ", with every label" : "");
}

bool tt_table_make_examples(tt_table *table, tt_error *error) {
    tt_dataset *dataset = table->dataset;
    if (!list_examples(table, error))
        return false;
    dataset->rows = table->examples;
    if (dataset->share == 0)
        return tt_subset_all(table->examples, &dataset->used, error);
    /* A share that is out of range is left for the random split to refuse. */
    bool by_windows =
        (table->length > 1 || table->recording) && dataset->share > 0 && dataset->share < 1;
    uint8_t *parts = tt_table_allocate(table, table->examples, 1, error);
    if (!parts || !(by_windows ? hold_out_windows(table, parts, error)
                               : hold_out_at_random(table, table->examples, parts, error)))
        return false;
    mark_overlapping_windows(table, parts);
    if (examples_are_labelled(table) && !keep_rare_labels(table, parts, error))
        return false;
    mark_overlapping_windows(table, parts);
    return collect_examples(table, parts, EXAMPLE_TRAINS, &dataset->used, error) &&
           collect_examples(table, parts, EXAMPLE_HELD_OUT, &dataset->held_out, error);
}
