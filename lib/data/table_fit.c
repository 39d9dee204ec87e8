/* Decides what each column is, learns its scale or categories from the training rows, and says so.
 */
#include "base/random.h"
#include "data/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIT_SAMPLE = 2048,          /* numbers of a column that quantiles are taken from */
    FIT_MOST_CATEGORIES = 256,  /* the rarer ones count as unseen */
    FIT_MOST_DISTINCT = 100000, /* beyond this, texts are ids */
    FIT_FEW_ROWS = 10           /* too few to show a pattern */
};

typedef struct {
    size_t count, missing, first_missing_line;
    double first, sum, squares; /* the sums are of differences from the first */
    double low, high;
    double *sample;
    size_t sampled;
    bool has_outliers;

    tt_dictionary words;
    size_t *counts; /* [words.count] */
    size_t bytes, spaces;
} column_tally;

static bool refuse_sighting(tt_table *table, const tt_column *column, tt_sighting sighting,
                            const char *cause, tt_error *error) {
    table->csv.line = sighting.line;
    return tt_csv_fail(&table->csv, (size_t)column->at, error, "\"%.80s\" %s", sighting.cell,
                       cause);
}

static void leave_column_out(tt_column *column, const char *reason) {
    column->role = TT_COLUMN_UNUSED;
    column->reason = reason;
}

static bool decide_column_kind(tt_table *table, tt_column *column, tt_error *error) {
    enum { FEW_STRAYS = 3, STRAYS_ONE_IN = 20 };
    const tt_column_survey *survey = &column->survey;
    tt_sighting strays = tt_column_strays(column);
    bool mostly_numbers = 2 * survey->words.count < survey->values;
    column->role = strays.count ? TT_COLUMN_CATEGORY : TT_COLUMN_NUMBER;
    if (2 * survey->dates > survey->values) {
        leave_column_out(column, "dates or times");
    } else if (2 * survey->units.count > survey->values) {
        return refuse_sighting(table, column, survey->units,
                               "is a number with a unit; save the column as plain numbers, or name "
                               "it in --ignore or data.categorical",
                               error);
    } else if (survey->negatives.count && survey->negatives.count == survey->words.count) {
        return refuse_sighting(table, column, survey->negatives,
                               "seems to be a negative number; save the column with a minus in "
                               "front, or name it in --ignore or data.categorical",
                               error);
    } else if (strays.count && mostly_numbers) {
        if (survey->words.count <= TT_MAX(survey->values / STRAYS_ONE_IN, (size_t)FEW_STRAYS))
            return refuse_sighting(table, column, strays,
                                   "is not a number as the rest of its column are; correct it, or "
                                   "name the column in data.numeric to take such cells as missing, "
                                   "in data.categorical or in --ignore",
                                   error);
        tt_dataset_say(
            table->dataset, true,
            "%s: line %zu: \"%s\" is read as text, since %zu cells such as \"%.80s\" are "
            "not numbers; naming it in data.numeric takes them as missing",
            table->csv.path, strays.line, column->name, strays.count, strays.cell);
    }
    return true;
}

static void tally_number(column_tally *tally, double value) {
    if (!tally->count++)
        tally->first = tally->low = tally->high = value;
    double difference = value - tally->first;
    tally->sum += difference;
    tally->squares += difference * difference;
    tally->low = TT_MIN(tally->low, value);
    tally->high = TT_MAX(tally->high, value);
}

static bool tally_word(const tt_table *table, column_tally *tally, const char *word,
                       tt_error *error) {
    tally->count++;
    tally->missing += !*word;
    for (const char *at = word; *at; at++) {
        tally->bytes++;
        tally->spaces += *at == ' ';
    }
    int32_t known = tally->words.count;
    if (known == FIT_MOST_DISTINCT)
        return true;
    int32_t index = tt_dictionary_add(&tally->words, word, error);
    if (index == known)
        tally->counts = tt_arena_grow(&table->dataset->arena, tally->counts, (size_t)known,
                                      sizeof(size_t), error);
    if (index < 0 || !tally->counts)
        return false;
    tally->counts[index]++;
    return true;
}

/* `draw` is random, and keeps the sample an even one of all the numbers so far. */
static bool tally_cell(const tt_table *table, const tt_column *column, column_tally *tally,
                       uint32_t draw, tt_error *error) {
    tt_label_room room;
    double value;
    if (column->role == TT_COLUMN_CATEGORY)
        return tally_word(table, tally, tt_table_word(table, column, &room), error);
    if (!tally->sample)
        return true;
    if (!tt_table_number(table, column, &value, error))
        return false;
    if (isnan(value)) {
        if (!tally->missing++)
            tally->first_missing_line = table->csv.line;
        return true;
    }
    tally_number(tally, value);
    uint64_t slot =
        tally->sampled < FIT_SAMPLE ? tally->sampled++ : (uint64_t)draw * tally->count >> 32;
    if (slot < FIT_SAMPLE)
        tally->sample[slot] = value;
    return true;
}

static bool tally_training_rows(tt_table *table, column_tally *tallies, tt_error *error) {
    for (size_t i = 0; i < table->column_count; i++) {
        tt_column_role role = table->columns[i].role;
        if ((role == TT_COLUMN_NUMBER ||
             (role == TT_COLUMN_TARGET && table->task == TT_TABLE_VALUES)) &&
            !(tallies[i].sample = tt_table_allocate(table, TT_MIN(table->rows, (size_t)FIT_SAMPLE),
                                                    sizeof(double), error)))
            return false;
    }
    const tt_subset *used = &table->dataset->used;
    size_t next = 0, covered_to = 0, taken = 0;
    tt_csv_rewind(&table->csv);
    for (size_t row = 0; tt_csv_next(&table->csv, error); row++) {
        if (next < used->count && table->starts[used->rows[next]] == row) {
            covered_to = row + table->length;
            next++;
        }
        if (row >= covered_to)
            continue;
        uint32_t draw = (uint32_t)tt_random_bits(0, taken++);
        for (size_t i = 0; i < table->column_count; i++)
            if (!tally_cell(table, &table->columns[i], &tallies[i], draw, error))
                return false;
    }
    return !table->csv.failed;
}

static int compare_sampled_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void scale_by_tally(tt_column *column, const column_tally *tally) {
    double count = (double)TT_MAX(tally->count, 1), shift = tally->sum / count;
    double variance = tally->squares / count - shift * shift;
    column->mean = tally->first + shift;
    column->std = variance > 0 ? sqrt(variance) : 1;
}

/* One wild value would squeeze all the others together, so those that lie far beyond the middle
 * nine tenths of the sample do not count. */
static void scale_without_outliers(tt_column *column, column_tally *tally) {
    enum { FAR_SPANS = 10, TAIL_ONE_IN = 20 };
    scale_by_tally(column, tally);
    if (tally->sampled < FIT_FEW_ROWS)
        return;
    size_t tail = TT_MAX(tally->sampled / TAIL_ONE_IN, 1);
    double low = tally->sample[tail], high = tally->sample[tally->sampled - 1 - tail];
    double margin = FAR_SPANS * (high - low);
    tally->has_outliers = margin > 0 && (tally->low < low - margin || tally->high > high + margin);
    if (!tally->has_outliers)
        return;
    column_tally inliers = {0};
    for (size_t i = 0; i < tally->sampled; i++)
        if (tally->sample[i] >= low - margin && tally->sample[i] <= high + margin)
            tally_number(&inliers, tally->sample[i]);
    scale_by_tally(column, &inliers);
}

/* Whether the last word of a name, such as "user_id" or "PassengerId", is one of these. */
static bool name_ends_in(const char *name, const char *const *words) {
    size_t length = strlen(name);
    for (; *words; words++) {
        if (strlen(*words) > length)
            continue;
        const char *end = name + length - strlen(*words);
        if (tt_equal_in_any_case(end, *words) &&
            (end == name || strchr(" _-.", end[-1]) || (*end < 'a' && end[-1] >= 'a')))
            return true;
    }
    return false;
}

/* Why a column of numbers says nothing about its row, or NULL. */
static const char *fault_of_numbers(const tt_table *table, const tt_column *column,
                                    const column_tally *tally) {
    static const char *const ids[] = {"id", NULL};
    static const char *const counters[] = {"id", "index", "number", "no", "nr", "row", NULL};
    static const char *const clocks[] = {"timestamp", "date", "time", NULL};
    const tt_column_survey *survey = &column->survey;
    size_t distinct = 1, steps = survey->values - 1;
    for (size_t i = 1; i < tally->sampled; i++)
        distinct += tally->sample[i] != tally->sample[i - 1];
    bool whole = !survey->fractions, many = survey->values >= FIT_FEW_ROWS;
    bool unnamed = (table->named && strcmp(column->name, "column 1") == 0) ||
                   strncmp(column->name, "Unnamed: 0", 10) == 0;
    if (whole && unnamed)
        return "a row index";
    if (whole && many && survey->increments == steps)
        return "an id: it counts the rows";
    if (whole && name_ends_in(column->name, ids) && 5 * distinct > 2 * tally->sampled)
        return "an id";
    if (whole && name_ends_in(column->name, counters) && survey->increments > steps - steps / 10)
        return "an id: it counts the rows";
    /* Seconds since 1970 or 20240131, and then a spreadsheet's days since 1900. */
    if ((name_ends_in(column->name, clocks) && tally->low > 1e7) ||
        ((strstr(column->name, "Date") || strncmp(column->name, "date", 4) == 0 ||
          strstr(column->name, "_date")) &&
         tally->low > 2e4 && tally->high < 7e4))
        return "dates or times";
    bool keeps_rising = many && survey->rises + table->recordings >= steps - steps / 20;
    return table->length > 1 && keeps_rising ? "a clock: it keeps rising" : NULL;
}

static const char *fault_of_words(const column_tally *tally) {
    enum { SENTENCE_BYTES = 25, SENTENCE_SPACES = 3, FEW_WORDS = 20, FEW_SENTENCES = 5 };
    size_t values = tally->count - tally->missing;
    size_t distinct = (size_t)tally->words.count - (tt_dictionary_find(&tally->words, "") >= 0);
    bool sentences =
        tally->bytes / values >= SENTENCE_BYTES && tally->spaces / values >= SENTENCE_SPACES;
    bool rarely_repeats = (distinct > FEW_WORDS && 5 * distinct > 2 * values) ||
                          (distinct == values && values >= FIT_FEW_ROWS) ||
                          tally->words.count == FIT_MOST_DISTINCT;
    if (sentences && (rarely_repeats || (distinct >= FEW_SENTENCES && 10 * distinct > values)))
        return "free text";
    return rarely_repeats ? "an id or a name: its values rarely repeat" : NULL;
}

typedef struct {
    const char *word; /* first, for tt_compare_labels */
    size_t count;
} counted_category;

static int compare_category_counts(const void *first, const void *second) {
    const counted_category *a = first, *b = second;
    return a->count == b->count ? tt_compare_labels(a, b)
                                : (a->count < b->count) - (a->count > b->count);
}

static bool keep_categories(const tt_table *table, tt_column *column, const column_tally *tally,
                            tt_error *error) {
    size_t count = (size_t)tally->words.count;
    counted_category *categories = tt_table_allocate(table, count, sizeof *categories, error);
    if (!categories)
        return false;
    for (size_t i = 0; i < count; i++)
        categories[i] = (counted_category){tally->words.words[i], tally->counts[i]};
    qsort(categories, count, sizeof *categories, compare_category_counts);
    count = TT_MIN(count, (size_t)FIT_MOST_CATEGORIES);
    qsort(categories, count, sizeof *categories, tt_compare_labels);
    for (size_t i = 0; i < count; i++)
        if (tt_dictionary_add(&column->categories, categories[i].word, error) < 0)
            return false;
    return tt_case_index_make(&column->category_index, &column->categories, &table->dataset->arena,
                              error);
}

static bool fit_input_column(const tt_table *table, tt_column *column, column_tally *tally,
                             tt_error *error) {
    bool is_number = column->role == TT_COLUMN_NUMBER;
    const char *fault;
    if (is_number) {
        qsort(tally->sample, tally->sampled, sizeof(double), compare_sampled_numbers);
        scale_without_outliers(column, tally);
        column->flagged = tally->missing > 0;
    }
    if (column->forced)
        fault = NULL;
    else if (tally->count == (is_number ? 0 : tally->missing))
        fault = "empty";
    else if (is_number ? tally->low == tally->high && !tally->missing : tally->words.count == 1)
        fault = "constant";
    else if (is_number)
        fault = table->input_count > 1 ? fault_of_numbers(table, column, tally) : NULL;
    else
        fault = fault_of_words(tally);
    if (fault)
        leave_column_out(column, fault);
    return fault || is_number || keep_categories(table, column, tally, error);
}

/* A spec with room for exactly one number from each column gets that: none left out or flagged. */
static bool fit_declared_width(tt_table *table, size_t width, tt_error *error) {
    size_t features = 0;
    for (size_t i = 0; i < table->input_count; i++)
        if (table->inputs[i]->role != TT_COLUMN_UNUSED)
            features += tt_column_features(table->inputs[i]);
    size_t kept = 0, numbers = 0;
    for (size_t i = 0; i < table->input_count; i++) {
        const tt_column *column = table->inputs[i];
        numbers += column->std > 0;
        kept += column->role == TT_COLUMN_CATEGORY ? tt_column_features(column)
                                                   : column->role == TT_COLUMN_NUMBER;
    }
    bool takes_all = numbers == table->input_count && numbers == width;
    for (size_t i = 0; features != width && (takes_all || kept == width) && i < table->input_count;
         i++) {
        table->inputs[i]->flagged = false;
        if (takes_all)
            table->inputs[i]->role = TT_COLUMN_NUMBER;
    }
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
                            const column_tally *tally, tt_error *text) {
    if (column->role == TT_COLUMN_UNUSED) {
        tt_error_append(text, "left out (%s)", column->reason);
    } else if (column->role == TT_COLUMN_RECORDING) {
        tt_error_append(text, "separates the recordings");
    } else if (column->role == TT_COLUMN_CATEGORY) {
        if (tally->words.count > column->categories.count)
            tt_error_append(text, "the commonest ");
        describe_words(&column->categories, "categories", text);
    } else if (column->role == TT_COLUMN_TARGET && tt_table_has_labels(table)) {
        tt_error_append(text, "the target, with ");
        describe_words(&table->labels, "labels", text);
    } else {
        tt_error_append(text, "%s, mean %.4g, standard deviation %.4g%s",
                        column->role == TT_COLUMN_TARGET ? "the target, a number" : "number",
                        column->mean, column->std,
                        tally->has_outliers ? " without its outliers" : "");
        if (tally->missing && column->role == TT_COLUMN_NUMBER)
            tt_error_append(text, "; %zu missing from line %zu, filled%s", tally->missing,
                            tally->first_missing_line, column->flagged ? " and flagged" : "");
    }
}

/* "Male" and "male" may be a slip, or may differ as "a" and "A" can. */
static void warn_of_near_twins(const tt_table *table, const tt_column *column) {
    const char *twins[2];
    if (tt_find_case_twins(column->role == TT_COLUMN_TARGET ? &table->label_index
                                                            : &column->category_index,
                           twins))
        tt_dataset_say(table->dataset, true,
                       "%s: \"%s\" has both \"%s\" and \"%s\", which count as different",
                       table->csv.path, column->name, twins[0], twins[1]);
    tt_dataset_compare_spellings(table->dataset, &column->categories, (ttrain_names){0});
}

static void describe_table(const tt_table *table, const column_tally *tallies) {
    enum { MOST_PLAIN_NUMBERS = 40 };
    const tt_dataset *dataset = table->dataset;
    tt_dataset_say(dataset, false, "%s: %zu row%s%s; %zu of its %zu columns give %zu feature%s",
                   dataset->path, table->rows, tt_plural(table->rows),
                   table->named ? "" : " and no header", table->input_count, table->column_count,
                   table->features, tt_plural(table->features));
    size_t plain = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const tt_column *column = &table->columns[i];
        if (column->role == TT_COLUMN_NUMBER && !tallies[i].missing && ++plain > MOST_PLAIN_NUMBERS)
            continue;
        tt_error text = {0};
        describe_column(table, column, &tallies[i], &text);
        tt_dataset_say(dataset, false, "  %s: %s", column->name, text.message);
        warn_of_near_twins(table, column);
    }
    if (plain > MOST_PLAIN_NUMBERS)
        tt_dataset_say(dataset, false, "  the other %zu: numbers", plain - MOST_PLAIN_NUMBERS);
    if (table->length > 1)
        tt_dataset_say(dataset, false, "  %zu windows of %zu rows: %zu to train on, %zu held out",
                       table->examples, table->length, dataset->used.count,
                       dataset->held_out.count);
}

static bool fit_tallied_columns(tt_table *table, column_tally *tallies, size_t width,
                                tt_error *error) {
    for (size_t i = 0; i < table->column_count; i++) {
        tt_column *column = &table->columns[i];
        if (column->role == TT_COLUMN_TARGET)
            scale_by_tally(column, &tallies[i]);
        else if ((column->role == TT_COLUMN_NUMBER || column->role == TT_COLUMN_CATEGORY) &&
                 !fit_input_column(table, column, &tallies[i], error))
            return false;
    }
    if (!fit_declared_width(table, width, error))
        return false;
    describe_table(table, tallies);
    return table->input_count ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: no column is left to learn from; data.numeric and data.categorical name "
                   "columns to keep",
                   table->csv.path);
}

bool tt_table_fit(tt_table *table, size_t width, tt_error *error) {
    for (size_t i = 0; i < table->input_count; i++)
        if (!table->inputs[i]->forced && !decide_column_kind(table, table->inputs[i], error))
            return false;
    column_tally *tallies = tt_table_allocate(table, table->column_count, sizeof *tallies, error);
    bool fitted = tallies && (!tt_table_has_labels(table) || tt_table_fit_labels(table, error)) &&
                  tally_training_rows(table, tallies, error) &&
                  fit_tallied_columns(table, tallies, width, error);
    for (size_t i = 0; tallies && i < table->column_count; i++)
        tt_dictionary_free(&tallies[i].words);
    return fitted;
}
