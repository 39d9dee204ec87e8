/* A table's labels, and the classes that they stand for. */
#include "data/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_label_texts(const char *a, const char *b) {
    while (*a && *b) {
        size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
        if (a_digits && b_digits && a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
        size_t length = a_digits && b_digits ? a_digits : 1;
        int order = memcmp(a, b, length);
        if (order)
            return order;
        a += length;
        b += length;
    }
    return (uint8_t)*a - (uint8_t)*b;
}

int tt_compare_labels(const void *first, const void *second) {
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    double x, y;
    bool a_is_number = tt_cell_number(a, '.', &x), b_is_number = tt_cell_number(b, '.', &y);
    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (a_is_number && x != y)
        return x < y ? -1 : 1;
    return compare_label_texts(a, b);
}

static int32_t find_table_label(const tt_table *table, const char *word) {
    return tt_find_in_any_case(&table->labels, &table->label_index, word);
}

static const float *labels_of_example(const tt_table *table, size_t example) {
    return table->row_targets + table->answers[example] * table->target_count;
}

/* Appends, in their natural order, the training examples' labels that have no class. */
static bool add_new_labels(tt_table *table, tt_error *error) {
    size_t most = (size_t)table->found.count, count = 0;
    const char **words = (const char **)tt_table_allocate(table, most, sizeof *words, error);
    if (!words)
        return false;
    const tt_subset *used = &table->dataset->used;
    for (size_t i = 0; i < used->count; i++) {
        for (size_t j = 0; j < table->target_count; j++) {
            size_t label = (size_t)labels_of_example(table, used->rows[i])[j];
            words[label] = table->found.words[label];
        }
    }
    for (size_t i = 0; i < most; i++)
        if (words[i] && find_table_label(table, words[i]) < 0)
            words[count++] = words[i];
    qsort((void *)words, count, sizeof *words, tt_compare_labels);
    for (size_t i = 0; i < count; i++)
        if (tt_dataset_add_label(table->dataset, &table->labels, words[i], error) < 0)
            return false;
    return tt_case_index_make(&table->label_index, &table->labels, &table->dataset->arena, error);
}

/* Many labels that are all numbers are likely to be measurements, and surely if they have fractions
 * or hardly repeat. */
static bool check_labels_are_classes(const tt_table *table, tt_error *error) {
    enum { FEW_LABELS = 20, FEW_ROWS_EACH = 5 };
    size_t count = (size_t)table->found.count;
    bool fractions = false;
    for (size_t i = 0; i < count; i++) {
        double value;
        if (!tt_cell_number(table->found.words[i], '.', &value))
            return true;
        fractions |= value != floor(value);
    }
    if (count <= FEW_LABELS || (!fractions && FEW_ROWS_EACH * count <= table->rows))
        return true;
    bool surely = fractions || 2 * count > table->rows;
    tt_error_set(error, TTRAIN_ERROR_DATA,
                 "%s: the target \"%s\" holds %zu different numbers, which %s classes; to predict "
                 "a number, use a spec whose loss is mse, such as tabular-regression.json",
                 table->csv.path, table->targets[0]->name, count,
                 surely ? "are not" : "are taken as");
    if (!surely)
        tt_dataset_say(table->dataset, true, "%s", error->message);
    return !surely;
}

bool tt_table_fit_labels(tt_table *table, tt_error *error) {
    const char *path = table->csv.path, *name = table->targets[0]->name;
    if (!check_labels_are_classes(table, error) || !add_new_labels(table, error))
        return false;
    int32_t count = table->labels.count;
    if (count == 2 || (count > 2 && table->task == TT_TABLE_CLASSES))
        return true;
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: the target \"%s\" has %d label%s, but %s", path,
                 name, count, tt_plural((size_t)count),
                 count < 2 ? "a classifier takes at least 2" : "a binary loss takes 2");
    for (int32_t i = 0; i < TT_MIN(count, 8); i++)
        tt_error_append(error, "%s\"%.60s\"", i ? ", " : ": ", table->labels.words[i]);
    return false;
}

static void set_aside_unknown_labels(const tt_table *table, tt_subset *subset,
                                     tt_sighting *unknown) {
    size_t kept = 0;
    for (size_t i = 0; i < subset->count; i++) {
        size_t example = subset->rows[i], known = 0;
        const float *labels = labels_of_example(table, example);
        while (known < table->target_count && table->classes[(size_t)labels[known]] >= 0)
            known++;
        if (known == table->target_count)
            subset->rows[kept++] = example;
        else if (!unknown->count++)
            *unknown = (tt_sighting){1, table->lines[table->answers[example]],
                                     table->found.words[(size_t)labels[known]]};
    }
    subset->count = kept;
}

bool tt_table_match_labels(tt_table *table, bool extends, tt_error *error) {
    tt_dataset *dataset = table->dataset;
    if (extends && table->task == TT_TABLE_CLASSES && !add_new_labels(table, error))
        return false;
    table->classes = tt_table_allocate(table, (size_t)table->found.count, sizeof(int32_t), error);
    if (!table->classes)
        return false;
    for (int32_t i = 0; i < table->found.count; i++)
        table->classes[i] = find_table_label(table, table->found.words[i]);

    tt_dataset_compare_spellings(dataset, &table->labels, tt_words_of(&table->found));
    tt_sighting unknown = {0};
    set_aside_unknown_labels(table, &dataset->used, &unknown);
    if (!dataset->used.count || (unknown.count && dataset->purpose == TT_DATA_TRAIN))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: line %zu: the model has no class for the label \"%.80s\"; its first is "
                       "\"%.80s\". To add classes, train with --continue or again from the spec",
                       dataset->path, unknown.line, unknown.cell, table->labels.words[0]);
    set_aside_unknown_labels(table, &dataset->held_out, &unknown);
    if (unknown.count)
        tt_dataset_say(dataset, true,
                       "%s: line %zu: the model has no class for the label \"%.80s\"; the figures "
                       "leave out %zu %s%s with such a label, which it cannot get right",
                       dataset->path, unknown.line, unknown.cell, unknown.count,
                       table->length > 1 ? "window" : "row", tt_plural(unknown.count));
    return true;
}
