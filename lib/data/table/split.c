/* Chooses which of a table's examples are held out, by the rules of data/split.h. */
#include "data/split.h"
#include "base/random.h"
#include "data/table/rows.h"
#include "data/table/steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The part that an example is in. One that overlaps a held-out window is used for nothing. */
enum { EXAMPLE_TRAINS, EXAMPLE_HELD_OUT, EXAMPLE_OVERLAPS };
enum { MANY_RECORDINGS = 10 }; /* enough to hold some out whole */

typedef struct {
    tt_table *table;
    tt_row_set *trained;
    tt_row_key *keys; /* [rows]: of the window that starts at each, where there is one */
    uint8_t *parts;   /* [examples] */
    bool *marks;      /* [rows], for each step's own use */
} table_split;

/* ---- Keys ---- */

static double count_possible_values(const tt_table *table, const tt_column *column) {
    const tt_column_profile *profile = &column->profile;
    double missing = profile->numbers < table->rows;
    if (column->role == TT_COLUMN_TEXT)
        return INFINITY;
    if (column->role == TT_COLUMN_CATEGORY)
        return column->vocabulary.words.count;
    if (profile->distinct_count <= TT_FEW_VALUES)
        return profile->distinct_count + missing;
    return profile->fractions ? INFINITY
                              : (profile->high - profile->low) / profile->step + 1 + missing;
}

/* Stops counting once there are more than the table has rows. */
static double count_window_combinations(const tt_table *table) {
    double of_a_row = 1, of_a_window = 1, rows = (double)table->rows;
    TT_EACH_INPUT (column, table)
        if (!column->counts_rows)
            of_a_row *= count_possible_values(table, column);
    for (size_t i = 0; i < TT_MIN(table->window, table->rows) && of_a_window <= rows; i++)
        of_a_window *= of_a_row;
    return of_a_window;
}

/* A window's hash is a polynomial of its rows' hashes, so each follows from the one before. */
static void hash_table_windows(const table_split *split) {
    const uint64_t base = UINT64_C(0x9e3779b97f4a7c15);
    const tt_table *table = split->table;
    const uint64_t *hashes = table->block.hashes;
    size_t length = table->window;
    uint64_t sum = 0, leaving = 1;
    for (size_t row = 0; row < table->rows; row++) {
        sum = sum * base + hashes[row];
        if (row < length)
            leaving *= base;
        else
            sum -= leaving * hashes[row - length];
        if (row + 1 >= length)
            split->keys[row + 1 - length] = (tt_row_key)tt_random_bits(sum, 0);
    }
}

/* Rows that must repeat are also known by their targets, since only those that agree in all are
 * interchangeable. Whether they must is decided once, so that later files give the same keys. */
static bool make_window_keys(const table_split *split, tt_error *error) {
    tt_table *table = split->table;
    size_t count = table->rows + 1 - table->window;
    hash_table_windows(split);
    if ((!table->is_fitted || table->is_legacy) &&
        !tt_split_must_repeat(split->keys, count, count_window_combinations(table),
                              &table->must_repeat, error))
        return false;
    /* A steady signal gives the same window again and again, and those are no copies. */
    if (!table->must_repeat)
        return table->window == 1 ||
               tt_split_tell_repeats_apart(split->keys, count, 2 * table->window, error);
    for (size_t row = 0; row < table->rows; row++)
        table->block.hashes[row] += table->block.target_hashes[row];
    hash_table_windows(split);
    return tt_split_tell_repeats_apart(split->keys, count, SIZE_MAX, error);
}

static tt_row_key key_of_example(const table_split *split, size_t example) {
    return split->keys[split->table->block.starts[example]];
}

/* Adds the keys of those among the first `count` examples that train, and marks the new ones. */
static bool record_training_keys(const table_split *split, size_t count, tt_error *error) {
    for (size_t i = 0; i < count; i++)
        split->marks[i] = split->parts[i] == EXAMPLE_TRAINS &&
                          !tt_row_set_has(split->trained, key_of_example(split, i));
    for (size_t i = 0; i < count; i++)
        if (split->marks[i] && !tt_row_set_add(split->trained, key_of_example(split, i), error))
            return false;
    return true;
}

/* ---- Choosing the parts ---- */

static bool example_starts_recording(const tt_table *table, size_t example) {
    const tt_table_block *block = &table->block;
    for (size_t row = block->starts[example]; example && row > block->starts[example - 1]; row--)
        if (block->begins[row])
            return true;
    return example == 0;
}

static size_t example_label(const tt_table *table, size_t example) {
    return tt_table_reads_labels(table) ? (size_t)*tt_example_targets(table, example) : 0;
}

static size_t count_recordings(const tt_table *table, size_t count) {
    size_t recordings = 0;
    for (size_t i = 0; i < count; i++)
        recordings += example_starts_recording(table, i);
    return recordings;
}

/* A segment ends with its recording. A long one also ends where the label changes, so that a file
 * with one activity after another validates on them all. */
static void hold_out_segment_ends(const table_split *split, size_t count, double share) {
    const tt_table *table = split->table;
    const size_t *starts = table->block.starts;
    double long_enough = 2 * (double)table->window / share;
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && !example_starts_recording(table, end) &&
            (example_label(table, end) == example_label(table, end - 1) ||
             (double)(starts[end] - starts[first]) < long_enough))
            continue;
        size_t held = (size_t)((double)(end - first) * share + 0.5);
        memset(split->parts + end - held, EXAMPLE_HELD_OUT, held);
        first = end;
    }
}

static void mark_overlapping_windows(const tt_table *table, size_t count, uint8_t *parts) {
    const size_t *starts = table->block.starts;
    for (size_t i = 0, free_from = 0; i < count; i++) {
        if (parts[i] != EXAMPLE_HELD_OUT) {
            parts[i] = starts[i] < free_from ? EXAMPLE_OVERLAPS : EXAMPLE_TRAINS;
            continue;
        }
        free_from = starts[i] + table->window;
        for (size_t j = i;
             j-- && parts[j] == EXAMPLE_TRAINS && starts[j] + table->window > starts[i];)
            parts[j] = EXAMPLE_OVERLAPS;
    }
}

/* Sets aside the windows that overlap held-out ones, and gives training every label. */
static bool drop_overlaps(const tt_table *table, size_t count, uint8_t *parts, tt_error *error) {
    mark_overlapping_windows(table, count, parts);
    if (!tt_table_reads_labels(table))
        return true;
    bool *trained = calloc((size_t)table->file_labels.words.count, sizeof *trained);
    if (!trained)
        return tt_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        trained[example_label(table, i)] |= parts[i] == EXAMPLE_TRAINS;
    for (size_t i = 0; i < count; i++)
        if (!trained[example_label(table, i)])
            parts[i] = EXAMPLE_TRAINS;
    free(trained);
    mark_overlapping_windows(table, count, parts);
    return true;
}

/* Holds out the examples from `first` to `end` that `marks` has, or whose recordings it has. */
static void hold_out_marked(const table_split *split, size_t first, size_t end,
                            bool by_recordings) {
    for (size_t i = first, unit = 0; i < end; i++) {
        unit += i > first && (!by_recordings || example_starts_recording(split->table, i));
        split->parts[i] = split->marks[unit] ? EXAMPLE_HELD_OUT : EXAMPLE_TRAINS;
    }
}

/* Holds out a share of the examples from `first` on, or of their recordings. A recording goes by
 * the key of its first window. */
static bool hold_out_by_key(const table_split *split, size_t first, bool by_recordings,
                            tt_error *error) {
    const tt_table *table = split->table;
    tt_row_key *keys = calloc(table->examples, sizeof *keys);
    if (!keys)
        return tt_fail_memory(error);
    size_t count = 0;
    for (size_t i = first; i < table->examples; i++)
        if (!by_recordings || example_starts_recording(table, i))
            keys[count++] = key_of_example(split, i);
    memset(split->marks, 0, count * sizeof *split->marks);
    bool chosen = tt_split_choose(table->dataset, keys, count, split->marks, error);
    free(keys);
    hold_out_marked(split, first, table->examples, by_recordings);
    return chosen;
}

/* Training must see every label, so one row of each counts as trained from the start. */
static bool reserve_row_of_each_label(const table_split *split, tt_error *error) {
    const tt_table *table = split->table;
    size_t count = (size_t)table->file_labels.words.count;
    struct {
        tt_row_key least;
        bool occurs, is_trained;
    } *labels = tt_table_allocate(table, count, sizeof *labels, error);
    for (size_t i = 0; labels && i < table->examples; i++) {
        size_t label = example_label(table, i);
        tt_row_key key = key_of_example(split, i);
        labels[label].least = labels[label].occurs ? TT_MIN(labels[label].least, key) : key;
        labels[label].occurs = true;
        labels[label].is_trained |= tt_row_set_has(split->trained, key);
    }
    for (size_t i = 0; labels && i < count; i++)
        if (labels[i].occurs && !labels[i].is_trained &&
            !tt_row_set_add(split->trained, labels[i].least, error))
            return false;
    return labels != NULL;
}

/* Gives back to training the windows that share a row with any window that was trained on, wherever
 * that one starts. */
static void unhold_trained_windows(const table_split *split) {
    const tt_table *table = split->table;
    const size_t *starts = table->block.starts;
    size_t length = table->window, windows = table->rows + 1 - length, next = 0, trained_to = 0;
    for (size_t i = 0; i < table->examples; i++) {
        if (split->parts[i] != EXAMPLE_HELD_OUT)
            continue;
        next = TT_MAX(next + length, starts[i] + 1) - length;
        for (; next < TT_MIN(starts[i] + length, windows); next++)
            if (tt_row_set_has(split->trained, split->keys[next]))
                trained_to = next + length;
        if (starts[i] < trained_to)
            split->parts[i] = EXAMPLE_TRAINS;
    }
}

/* A held-out window may be a copy of one that trains. So the split is made again until it adds no
 * key, and a resumed run, which starts with all those keys, then makes the same one. */
static bool split_table_windows(const table_split *split, tt_error *error) {
    enum { MOST_ROUNDS = 16 };
    const tt_table *table = split->table;
    size_t count = table->examples;
    bool by_recordings = count_recordings(table, count) >= MANY_RECORDINGS;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        memset(split->parts, EXAMPLE_TRAINS, count);
        if (!by_recordings)
            hold_out_segment_ends(split, count, table->dataset->share);
        else if (!hold_out_by_key(split, 0, true, error))
            return false;
        unhold_trained_windows(split);
        if (!drop_overlaps(table, count, split->parts, error) ||
            !record_training_keys(split, count, error))
            return false;
        if (!memchr(split->marks, true, count))
            return true;
    }
    memset(split->parts, EXAMPLE_TRAINS, count); /* it is copies throughout */
    return record_training_keys(split, count, error);
}

static bool splits_by_windows(const tt_table *table) {
    return table->window > 1 || table->recording;
}

/* ---- Legacy: a run that 0.1.0 stored, which has no keys ---- */

/* Divides the first `count` examples as that run did. */
static bool repeat_legacy_split(const table_split *split, size_t count, tt_error *error) {
    const tt_table *table = split->table;
    const tt_legacy_run *run = &table->dataset->keyless;
    bool by_recordings = splits_by_windows(table);
    size_t units = by_recordings ? count_recordings(table, count) : count;
    if (!(run->share > 0 && run->share < 1))
        return true;
    if (by_recordings && units < MANY_RECORDINGS)
        hold_out_segment_ends(split, count, run->share);
    else if (tt_split_choose_legacy(units, run->share, run->seed, split->marks, error))
        hold_out_marked(split, 0, count, by_recordings);
    else
        return tt_fail_at(error, "%s", table->csv.path);
    return drop_overlaps(table, count, split->parts, error);
}

/* Whether this file starts with the legacy run's. That may have ended in rows that are part of no
 * example, which its digest covers too. */
static bool starts_with_legacy_data(tt_table *table) {
    enum { MOST_SPARE_ROWS = 256 };
    const tt_legacy_run *run = &table->dataset->keyless;
    const tt_table_block *block = &table->block;
    if (run->rows > table->examples)
        return false;
    bool is_whole = run->rows == table->examples;
    size_t most = is_whole ? table->rows : block->starts[run->rows] + table->window - 1;
    size_t rows = block->starts[run->rows - 1] + table->window;
    uint64_t key = tt_table_digest_cells(table, rows);
    for (size_t spare = 0; rows <= most; rows++, spare++) {
        if ((spare <= MOST_SPARE_ROWS || rows == most) &&
            tt_table_digest_starts(table, run->rows, key) == run->digest)
            return true;
        for (size_t i = 0; rows < most && i < table->input_count; i++)
            key = tt_table_digest_value(key, block->cells[rows * table->input_count + i]);
    }
    return false;
}

/* Adds the keys that the legacy run may have trained on, unless that run itself goes on. Appended
 * rows are divided among themselves, so that the others keep their sides. */
static bool record_legacy_keys(const table_split *split, bool *is_final, tt_error *error) {
    tt_table *table = split->table;
    const tt_legacy_run *run = &table->dataset->keyless;
    bool is_known = starts_with_legacy_data(table);
    if (is_known && !repeat_legacy_split(split, run->rows, error))
        return false;
    *is_final = is_known && run->resumes && run->rows == table->examples;
    if (*is_final)
        return true;
    if (!record_training_keys(split, is_known ? run->rows : table->examples, error))
        return false;
    return !is_known || splits_by_windows(table) ||
           (hold_out_by_key(split, run->rows, false, error) &&
            record_training_keys(split, table->examples, error));
}

/* ---- The whole split ---- */

static bool divide_table_examples(const table_split *split, tt_error *error) {
    const tt_table *table = split->table;
    const tt_dataset *dataset = table->dataset;
    bool is_final = false;
    if (dataset->keyless.rows && table->is_fitted && !record_legacy_keys(split, &is_final, error))
        return false;
    if (is_final)
        return true;
    memset(split->parts, EXAMPLE_TRAINS, table->examples);
    if (dataset->share == 0)
        return record_training_keys(split, table->examples, error);
    if (splits_by_windows(table))
        return split_table_windows(split, error);
    return (!tt_table_reads_labels(table) || reserve_row_of_each_label(split, error)) &&
           hold_out_by_key(split, 0, false, error) &&
           record_training_keys(split, table->examples, error);
}

static bool set_table_subsets(const table_split *split, tt_error *error) {
    tt_dataset *dataset = split->table->dataset;
    for (size_t i = 0; i < dataset->rows; i++)
        split->marks[i] = split->parts[i] != EXAMPLE_TRAINS;
    if (!tt_split_divide(dataset, NULL, split->marks, error))
        return false;
    dataset->held_out.count = 0; /* the overlapping windows are dropped from it */
    for (size_t i = 0; i < dataset->rows; i++)
        if (split->parts[i] == EXAMPLE_HELD_OUT)
            dataset->held_out.rows[dataset->held_out.count++] = i;
    return true;
}

bool tt_table_split(tt_table *table, tt_error *error) {
    enum { SORTING_BYTES_A_ROW = 4 * sizeof(size_t) };
    tt_dataset *dataset = table->dataset;
    if (!(dataset->share >= 0 && dataset->share < 1))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: a held-out share must be between 0 and 1, not %g", dataset->path,
                       dataset->share);
    table_split split = {.table = table, .trained = &dataset->trained};
    if (!(split.keys = tt_table_allocate(table, table->rows, sizeof *split.keys, error)) ||
        !(split.parts = tt_table_allocate(table, table->examples, 1, error)) ||
        !(split.marks = tt_table_allocate(table, table->rows, sizeof *split.marks, error)) ||
        ((table->must_repeat || table->window > 1 ||
          count_window_combinations(table) <= (double)table->rows) &&
         !tt_table_check_memory(table, (double)table->rows * SORTING_BYTES_A_ROW, error)) ||
        !tt_split_check_memory(dataset, table->rows, error) || !make_window_keys(&split, error) ||
        !divide_table_examples(&split, error) || !set_table_subsets(&split, error))
        return false;
    return dataset->used.count ||
           tt_fail_data(dataset, error,
                        "its %zu %s are too few to hold out a share of %g and train on the rest",
                        table->examples, table->window > 1 ? "windows" : "rows", dataset->share);
}
