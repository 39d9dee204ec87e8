/* A table's labels, and the classes that they stand for. */
#include "data/split.h"
#include "data/table/rows.h"
#include "data/table/steps.h"
#include "data/table/vocabulary.h"

#include <math.h>
#include <string.h>

/* "big." beside "big" is a slip, and must not become a class. Only labels from `first` are new. */
static bool check_label_typos(const tt_table *table, int32_t first, tt_error *error) {
    const tt_dictionary *labels = &table->labels;
    for (int32_t i = 0; first < labels->count && i < labels->count; i++) {
        const char *label = labels->words[i];
        size_t length = strlen(label);
        if (!length || label[length - 1] != '.')
            continue;
        char *bare = tt_arena_print(&table->dataset->arena, error, "%.*s", (int)length - 1, label);
        if (!bare)
            return false;
        int32_t twin = tt_dictionary_find(labels, bare);
        if (twin >= 0 && TT_MAX(twin, i) >= first)
            return tt_fail_data(table->dataset, error,
                                "the labels \"%.80s\" and \"%.80s\" differ only in a final period; "
                                "write them alike, or rename one if they are two classes",
                                bare, label);
    }
    return true;
}

/* Gives a class to each of the training examples' labels that has none. */
static bool add_new_labels(tt_table *table, tt_error *error) {
    const tt_subset *used = &table->dataset->used;
    size_t *counts =
        tt_table_allocate(table, (size_t)table->file_labels.words.count, sizeof *counts, error);
    for (size_t i = 0; counts && i < used->count; i++)
        for (size_t j = 0; j < table->target_count; j++)
            counts[(size_t)tt_example_targets(table, used->rows[i])[j]]++;
    int32_t known = table->labels.count;
    return counts &&
           tt_vocabulary_extend_known(table, &table->file_labels, counts, &table->labels, error) &&
           check_label_typos(table, known, error);
}

/* Many labels that are all numbers are likely to be measurements, if they have fractions or hardly
 * repeat. A model of text has no spec that asks for classes, so there even a few fractions are. */
bool tt_table_labels_are_quantity(const tt_table *table) {
    enum { FEW_LABELS = 20, FEW_ROWS_EACH = 5 };
    size_t count = (size_t)table->file_labels.words.count;
    bool fractions = false;
    for (size_t i = 0; i < count; i++) {
        tt_amount amount;
        const char *word = table->file_labels.words.words[i];
        if (!tt_cell_amount_with_either_mark(word, &amount) || tt_is_letter(*amount.unit))
            return false;
        fractions |= amount.value != floor(amount.value);
    }
    return count > (fractions && table->holds_text ? 2U : FEW_LABELS) &&
           !table->targets[0]->is_declared_labels &&
           (fractions || FEW_ROWS_EACH * count > table->rows);
}

static bool check_labels_are_classes(const tt_table *table, tt_error *error) {
    if (!tt_table_labels_are_quantity(table))
        return true;
    return tt_fail_data(
        table->dataset, error,
        "the target \"%s\" holds %d different numbers, which do not seem to be classes; to "
        "predict a number, use a spec whose loss is mse, such as tabular-regression.json, or if "
        "they are classes, name it in data.categorical",
        table->targets[0]->name, table->file_labels.words.count);
}

bool tt_table_fit_labels(tt_table *table, tt_error *error) {
    const char *name = table->targets[0]->name;
    if (!check_labels_are_classes(table, error) || !add_new_labels(table, error))
        return false;
    int32_t count = table->labels.count;
    if (count == 2 || (count > 2 && table->task == TT_TABLE_CLASSES))
        return true;
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: the target \"%s\" has %d label%s, but %s",
                 table->csv.path, name, count, tt_plural((size_t)count),
                 count < 2 ? "a classifier takes at least 2" : "a binary loss takes 2");
    for (int32_t i = 0; i < TT_MIN(count, 8); i++)
        tt_error_append(error, "%s\"%.60s\"", i ? ", " : ": ", table->labels.words[i]);
    return false;
}

static bool find_unknown_examples(tt_table *table, bool *is_unknown, tt_occurrences *unknown,
                                  tt_error *error) {
    for (size_t i = 0, place; i < table->examples; i++) {
        if (!tt_table_seek_example(table, i, &place)) {
            *error = table->dataset->fault;
            return false;
        }
        for (size_t j = 0; !is_unknown[i] && j < table->target_count; j++) {
            size_t word = (size_t)tt_example_targets(table, place)[j];
            is_unknown[i] = table->file_labels.matches[word] < 0;
            if (is_unknown[i] && !unknown->count++)
                *unknown = (tt_occurrences){
                    1, table->block.lines[table->block.target_rows[place]],
                    table->file_labels.words.words[word],
                    tt_table_record_number(table, table->block.target_rows[place])};
        }
    }
    return true;
}

static bool read_class_number(const tt_table *table, const char *word, int32_t *number) {
    double value;
    if (!tt_cell_number(word, '.', &value) || !(value >= 0 && value < table->labels.count))
        return false;
    *number = (int32_t)value;
    return *number == value;
}

/* Only if all the file's labels are such numbers, and none is the name of a class. */
static bool match_labels_by_number(tt_table *table) {
    tt_vocabulary *found = &table->file_labels;
    int32_t number;
    for (int32_t i = 0; i < found->words.count; i++)
        if (found->matches[i] >= 0 || !read_class_number(table, found->words.words[i], &number))
            return false;
    for (int32_t i = 0; i < found->words.count; i++)
        read_class_number(table, found->words.words[i], &found->matches[i]);
    tt_dataset_note(table->dataset,
                    "its labels are the numbers of the model's classes: 0 is \"%.80s\"",
                    table->labels.words[0]);
    return true;
}

static bool refuse_unknown_label(const tt_table *table, tt_occurrences unknown, tt_error *error) {
    enum { LISTED_CLASSES = 8 };
    const tt_dictionary *labels = &table->labels;
    (void)tt_fail_data(table->dataset, error, "%s: the model has no class for the label \"%.80s\"",
                       tt_place_row(unknown.line, unknown.record).text, unknown.cell);
    for (int32_t i = 0; i < TT_MIN(labels->count, LISTED_CLASSES); i++)
        tt_error_append(error, "%s\"%.40s\"", i ? ", " : "; its classes are ", labels->words[i]);
    if (labels->count > LISTED_CLASSES)
        tt_error_append(error, " and %d more", labels->count - LISTED_CLASSES);
    if (table->has_numbered_classes)
        tt_error_append(error, ", or by number 0 to %d", labels->count - 1);
    if (table->dataset->purpose == TTRAIN_FOR_TRAINING)
        tt_error_append(error, ". To add classes, train with %s or start a new run",
                        tt_setting_name("extend"));
    return false;
}

bool tt_table_match_labels(tt_table *table, bool extends, tt_error *error) {
    tt_dataset *dataset = table->dataset;
    if (!(extends && table->task == TT_TABLE_CLASSES
              ? add_new_labels(table, error)
              : tt_vocabulary_match(table, &table->file_labels, &table->labels, error)))
        return false;
    bool all_known = true;
    for (int32_t i = 0; i < table->file_labels.words.count; i++)
        all_known &= table->file_labels.matches[i] >= 0;
    if (all_known || (table->has_numbered_classes && match_labels_by_number(table)))
        return true;
    tt_occurrences unknown = {0};
    bool *is_unknown = tt_table_allocate(table, table->examples, sizeof *is_unknown, error);
    if (!is_unknown || !find_unknown_examples(table, is_unknown, &unknown, error))
        return false;
    if (!unknown.count)
        return true;
    if (unknown.count == table->examples || dataset->purpose == TTRAIN_FOR_TRAINING ||
        dataset->used.count)
        return refuse_unknown_label(table, unknown, error);
    tt_dataset_warn(dataset,
                    "%s: the model has no class for the label \"%.80s\"; the figures count "
                    "%zu %s%s with such a label as wrong",
                    tt_place_row(unknown.line, unknown.record).text, unknown.cell, unknown.count,
                    table->window > 1 ? "window" : "row", tt_plural(unknown.count));
    return tt_table_check_memory(table, (double)table->examples * sizeof(size_t), error) &&
           tt_split_set_unknown_apart(dataset, is_unknown, error);
}
