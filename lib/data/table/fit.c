/* Learns each column's scale or categories from the training rows, and tells the user. */
#include "base/random.h"
#include "data/table/order.h"
#include "data/table/profile.h"
#include "data/table/steps.h"
#include "data/table/vocabulary.h"

#include <math.h>
#include <stdlib.h>

enum {
    FIT_SAMPLE = 2048, /* numbers of a column that quantiles are taken from */
    FIT_FEW_ROWS = 10  /* too few to show a pattern */
};

typedef struct {
    size_t count, missing, first_missing_line;
    double first, sum, squares; /* the sums are of differences from the first */
    double low, high;
    double *sample;
    size_t sampled;
    bool has_outliers;

    size_t *counts; /* of each of a column's words */
} column_stats;

static void add_number_to_stats(column_stats *stats, double value) {
    if (!stats->count++)
        stats->first = stats->low = stats->high = value;
    double difference = value - stats->first;
    stats->sum += difference;
    stats->squares += difference * difference;
    stats->low = TT_MIN(stats->low, value);
    stats->high = TT_MAX(stats->high, value);
}

/* `draw` is random, and keeps the sample an even one of all the numbers so far. */
static bool add_cell_to_stats(const tt_table *table, const tt_column *column, column_stats *stats,
                              uint32_t draw, tt_error *error) {
    double value;
    int32_t word;
    if (stats->counts) {
        if (!tt_vocabulary_read(table, column, &column->vocabulary, &word, error))
            return false;
        stats->counts[word]++;
    }
    if (!stats->sample)
        return true;
    if (!tt_table_read_number(table, column, &value, error))
        return false;
    if (isnan(value)) {
        if (!stats->missing++)
            stats->first_missing_line = table->csv.line;
        return true;
    }
    add_number_to_stats(stats, value);
    uint64_t slot =
        stats->sampled < FIT_SAMPLE ? stats->sampled++ : (uint64_t)draw * stats->count >> 32;
    if (slot < FIT_SAMPLE)
        stats->sample[slot] = value;
    return true;
}

static bool collect_training_stats(tt_table *table, column_stats *stats, tt_error *error) {
    size_t sample = TT_MIN(table->rows, (size_t)FIT_SAMPLE);
    if (!tt_table_check_memory(table, (double)table->input_count * (double)sample * sizeof(double),
                               error))
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        tt_column_role role = table->columns[i].role;
        if ((role == TT_COLUMN_NUMBER ||
             (role == TT_COLUMN_TARGET && table->task == TT_TABLE_VALUES)) &&
            !(stats[i].sample = tt_table_allocate(table, sample, sizeof(double), error)))
            return false;
        if (role == TT_COLUMN_CATEGORY &&
            !(stats[i].counts = tt_table_allocate(
                  table, (size_t)table->columns[i].vocabulary.words.count, sizeof(size_t), error)))
            return false;
    }
    const tt_subset *used = &table->dataset->used;
    size_t next = 0, covered_to = 0, taken = 0;
    tt_table_rewind(table);
    for (size_t row = 0; tt_table_next_row(table, error); row++) {
        if (next < used->count && table->block.starts[used->rows[next]] == row) {
            covered_to = row + table->window;
            next++;
        }
        if (row >= covered_to)
            continue;
        uint32_t draw = (uint32_t)tt_random_bits(0, taken++);
        for (size_t i = 0; i < table->column_count; i++)
            if (!add_cell_to_stats(table, &table->columns[i], &stats[i], draw, error))
                return false;
    }
    return !table->csv.failed;
}

static int compare_sampled_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void set_mean_and_std(tt_column *column, const column_stats *stats) {
    double count = (double)TT_MAX(stats->count, 1), shift = stats->sum / count;
    double variance = stats->squares / count - shift * shift;
    column->mean = stats->first + shift;
    column->std = variance > 0 ? sqrt(variance) : 1;
}

/* One wild value would squeeze all the others together, so those that lie far beyond the middle
 * nine tenths of the sample do not count. */
static void set_robust_mean_and_std(tt_column *column, column_stats *stats) {
    enum { FAR_SPANS = 10, TAIL_ONE_IN = 20 };
    set_mean_and_std(column, stats);
    if (stats->sampled < FIT_FEW_ROWS)
        return;
    size_t tail = TT_MAX(stats->sampled / TAIL_ONE_IN, 1);
    double low = stats->sample[tail], high = stats->sample[stats->sampled - 1 - tail];
    double margin = FAR_SPANS * (high - low);
    stats->has_outliers = margin > 0 && (stats->low < low - margin || stats->high > high + margin);
    if (!stats->has_outliers)
        return;
    column_stats inliers = {0};
    for (size_t i = 0; i < stats->sampled; i++)
        if (stats->sample[i] >= low - margin && stats->sample[i] <= high + margin)
            add_number_to_stats(&inliers, stats->sample[i]);
    set_mean_and_std(column, &inliers);
}

/* Among many words, one that training has only once can teach nothing but its own row's target. It
 * gets no feature, so that the model learns what to answer for a word that it has never seen. */
static bool fit_categories(const tt_table *table, tt_column *column, size_t *counts,
                           tt_error *error) {
    enum { MANY_CATEGORIES = 256 };
    size_t words = (size_t)column->vocabulary.words.count, singles = 0, rows = 0;
    for (size_t i = 0; i < words; i++) {
        singles += counts[i] == 1;
        rows += counts[i];
    }
    bool has_long_tail = singles > MANY_CATEGORIES && 2 * singles > words && singles < rows;
    for (size_t i = 0; has_long_tail && !column->has_given_role && i < words; i++)
        counts[i] -= counts[i] == 1;
    return tt_vocabulary_extend_known(table, &column->vocabulary, counts, &column->categories,
                                      error);
}

/* A spec whose input is too narrow for the flags of missing numbers gets none. */
static bool drop_flags_to_fit_width(tt_table *table, size_t width, tt_error *error) {
    size_t unflagged = 0;
    TT_EACH_INPUT (column, table)
        unflagged += tt_column_features(column) - column->flagged;
    for (size_t i = 0; unflagged == width && i < table->input_count; i++)
        table->inputs[i]->flagged = false;
    return tt_table_list_columns(table, error);
}

static void describe_words(const tt_dictionary *words, const char *noun, tt_error *text) {
    enum { SHOWN = 6 };
    tt_error_append(text, "%d %s", words->count, noun);
    for (int32_t i = 0; i < TT_MIN(words->count, SHOWN); i++) {
        const char *word = words->words[i];
        tt_error_append(text, "%s%s", i ? ", " : ": ", *word ? word : "(missing)");
    }
    tt_error_append(text, "%s", words->count > SHOWN ? ", ..." : "");
}

static void describe_column(const tt_table *table, const tt_column *column,
                            const column_stats *stats, tt_error *text) {
    if (column->role == TT_COLUMN_UNUSED) {
        tt_error_append(text, "left out (%s)", column->reason);
    } else if (column->role == TT_COLUMN_TEXT) {
        tt_error_append(text, "the %stext", column->is_second_text ? "second " : "");
    } else if (column->role == TT_COLUMN_RECORDING) {
        tt_error_append(text, "separates the recordings");
    } else if (column->role == TT_COLUMN_CATEGORY) {
        describe_words(&column->categories, "categories", text);
    } else if (column->role == TT_COLUMN_TARGET && tt_table_has_labels(table)) {
        tt_error_append(text, "the target, with ");
        describe_words(&table->labels, "labels", text);
    } else {
        tt_error_append(text, "%s, mean %.4g, standard deviation %.4g%s",
                        column->role == TT_COLUMN_TARGET ? "the target, a number" : "number",
                        column->mean, column->std,
                        stats->has_outliers ? " without its outliers" : "");
        if (column->unit)
            tt_error_append(text, ", in %s", column->unit);
        if (stats->missing && column->role == TT_COLUMN_NUMBER)
            tt_error_append(text, "; %zu missing from line %zu, filled%s", stats->missing,
                            stats->first_missing_line, column->flagged ? " and flagged" : "");
    }
}

static void describe_table(const tt_table *table, const column_stats *stats) {
    enum { MOST_PLAIN_NUMBERS = 40 };
    const tt_dataset *dataset = table->dataset;
    if (table->holds_text)
        tt_dataset_note(dataset, "%zu row%s%s", table->rows, tt_plural(table->rows),
                        table->had_header ? "" : " and no header");
    else
        tt_dataset_note(dataset, "%zu row%s%s; %zu of its %zu columns give %zu feature%s",
                        table->rows, tt_plural(table->rows),
                        table->had_header ? "" : " and no header", table->input_count,
                        table->column_count, table->features, tt_plural(table->features));
    size_t plain = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const tt_column *column = &table->columns[i];
        if (column->role == TT_COLUMN_NUMBER && !stats[i].missing && ++plain > MOST_PLAIN_NUMBERS)
            continue;
        tt_error text = {0};
        describe_column(table, column, &stats[i], &text);
        tt_dataset_say(dataset, false, "  %s: %s", column->name, text.message);
    }
    if (plain > MOST_PLAIN_NUMBERS)
        tt_dataset_say(dataset, false, "  the other %zu: numbers", plain - MOST_PLAIN_NUMBERS);
    if (table->window > 1)
        tt_dataset_say(dataset, false, "  %zu windows of %zu rows: %zu to train on, %zu held out",
                       table->examples, table->window, dataset->used.count,
                       dataset->held_out.count);
}

static bool fit_column(const tt_table *table, tt_column *column, column_stats *stats,
                       tt_error *error) {
    if (column->role == TT_COLUMN_CATEGORY)
        return fit_categories(table, column, stats->counts, error);
    if (!stats->sample)
        return true;
    column->unit = column->file_unit;
    if (column->role == TT_COLUMN_TARGET) {
        set_mean_and_std(column, stats);
        return true;
    }
    qsort(stats->sample, stats->sampled, sizeof(double), compare_sampled_numbers);
    set_robust_mean_and_std(column, stats);
    column->flagged = stats->missing > 0;
    return true;
}

bool tt_table_fit(tt_table *table, size_t width, tt_error *error) {
    column_stats *stats = tt_table_allocate(table, table->column_count, sizeof *stats, error);
    if (!stats || (tt_table_has_labels(table) && !tt_table_fit_labels(table, error)) ||
        !collect_training_stats(table, stats, error))
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (!fit_column(table, &table->columns[i], &stats[i], error))
            return false;
    if (!drop_flags_to_fit_width(table, width, error))
        return false;
    describe_table(table, stats);
    return true;
}

static bool check_few_new_categories(const tt_table *table, const tt_column *column,
                                     const size_t *counts, tt_error *error) {
    enum { NEW_ONE_IN = 20 };
    const tt_vocabulary *vocabulary = &column->vocabulary;
    size_t cells = 0, lacking = 0;
    int32_t commonest = -1;
    for (int32_t i = 0; i < vocabulary->words.count; i++) {
        cells += counts[i];
        if (vocabulary->matches[i] >= 0 || counts[i] < 2 || !*vocabulary->words.words[i])
            continue;
        lacking += counts[i];
        if (commonest < 0 || counts[i] > counts[commonest])
            commonest = i;
    }
    return lacking * NEW_ONE_IN <= cells ||
           tt_fail_data(table->dataset, error,
                        "in %zu of the %zu rows to train on, \"%s\" has a category that the model "
                        "lacks, such as \"%.80s\"; a model's inputs cannot grow, so train again "
                        "from the spec, to a new %s or with %s",
                        lacking, cells, column->name, vocabulary->words.words[commonest],
                        tt_setting_name("out"), tt_setting_name("replace"));
}

/* Held-out rows do not count, since the model's own data may have had categories only there. */
bool tt_table_check_categories(tt_table *table, tt_error *error) {
    const tt_legacy_run *run = &table->dataset->keyless;
    size_t unseen = 0;
    TT_EACH_INPUT (column, table)
        unseen += column->unseen.count;
    if (!unseen || (run->resumes && run->rows == table->examples))
        return true;
    column_stats *stats = tt_table_allocate(table, table->column_count, sizeof *stats, error);
    if (!stats || !collect_training_stats(table, stats, error))
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (stats[i].counts &&
            !check_few_new_categories(table, &table->columns[i], stats[i].counts, error))
            return false;
    return true;
}
