#include "data/table/vocabulary.h"

#include "format/csv/keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_label_texts(const char *a, const char *b) {
    while (*a && *b) {
        size_t a_digits = tt_count_leading_digits(a), b_digits = tt_count_leading_digits(b);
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

enum { GROWTH_BYTES_A_WORD = 96 }; /* what a dictionary takes to double */

bool tt_vocabulary_add(const tt_table *table, const tt_column *column, tt_vocabulary *vocabulary,
                       tt_error *error) {
    tt_dictionary *cells = &vocabulary->cells;
    const char *cell = table->csv.cells[column->at];
    int32_t index = tt_dictionary_find(cells, cell);
    if (index < 0) {
        if (!tt_table_check_growth(table, cells->count, GROWTH_BYTES_A_WORD, error) ||
            (index = tt_dataset_add_label(table->dataset, cells, cell, error)) < 0 ||
            !(vocabulary->seen = tt_arena_grow(&cells->arena, vocabulary->seen, (size_t)index,
                                               sizeof *vocabulary->seen, error)))
            return false;
        const tt_csv_keys *keys = table->csv.keys;
        vocabulary->seen[index] =
            (tt_occurrences){0, table->csv.line, cells->words[index],
                             keys && keys->is_array ? keys->records.number : 0};
    }
    vocabulary->seen[index].count++;
    return true;
}

static bool is_all_capitals(const char *cell) {
    return !cell[strspn(cell, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

/* Whether NA stands among codes like itself, as it does beside EU and APAC. */
static bool holds_codes_like_na(const tt_dictionary *cells) {
    enum { LONGEST_CODE = 5 };
    bool has_code = false;
    for (int32_t i = 0; i < cells->count; i++) {
        const char *cell = cells->words[i];
        if (!is_all_capitals(cell) || tt_cell_is_missing(cell))
            continue;
        if (tt_is_listed(cell, "true|false|yes|male|female"))
            return false;
        has_code |= strlen(cell) >= 2 && strlen(cell) <= LONGEST_CODE;
    }
    return has_code;
}

/* Whether NA is plainly North America or Namibia: it stands beside a region, or only among the
 * codes of countries and continents. SI and NO, or AM and PM, are such codes only by chance. */
static bool holds_region_codes(const tt_dictionary *cells) {
    static const char places[] =
        "ad|ae|af|ag|ai|al|am|an|ao|aq|ar|as|at|au|aw|ax|az|ba|bb|bd|be|bf|bg|bh|bi|bj|bl|bm|bn|bo|"
        "bq|br|bs|bt|bv|bw|by|bz|ca|cc|cd|cf|cg|ch|ci|ck|cl|cm|cn|co|cr|cu|cv|cw|cx|cy|cz|de|dj|dk|"
        "dm|do|dz|ec|ee|eg|eh|er|es|et|fi|fj|fk|fm|fo|fr|ga|gb|gd|ge|gf|gg|gh|gi|gl|gm|gn|gp|gq|gr|"
        "gs|gt|gu|gw|gy|hk|hm|hn|hr|ht|hu|id|ie|il|im|in|io|iq|ir|is|it|je|jm|jo|jp|ke|kg|kh|ki|km|"
        "kn|kp|kr|kw|ky|kz|la|lb|lc|li|lk|lr|ls|lt|lu|lv|ly|ma|mc|md|me|mf|mg|mh|mk|ml|mm|mn|mo|mp|"
        "mq|mr|ms|mt|mu|mv|mw|mx|my|mz|nc|ne|nf|ng|ni|nl|no|np|nr|nu|nz|oc|om|pa|pe|pf|pg|ph|pk|pl|"
        "pm|pn|pr|ps|pt|pw|py|qa|re|ro|rs|ru|rw|sa|sb|sc|sd|se|sg|sh|si|sj|sk|sl|sm|sn|so|sr|ss|st|"
        "sv|sx|sy|sz|tc|td|tf|tg|th|tj|tk|tl|tm|tn|to|tr|tt|tv|tw|tz|ua|ug|uk|um|us|uy|uz|va|vc|ve|"
        "vg|vi|vn|vu|wf|ws|xk|ye|yt|za|zm|zw";
    size_t codes = 0, least_codes = 2, others = 0;
    for (int32_t i = 0; i < cells->count; i++) {
        const char *cell = cells->words[i];
        if (tt_cell_is_missing(cell))
            continue;
        if (is_all_capitals(cell) && tt_is_listed(cell, "eu|apac|emea|latam"))
            return true;
        ++*(is_all_capitals(cell) && tt_is_listed(cell, places) ? &codes : &others);
        least_codes = tt_is_listed(cell, "no|pm") ? 3 : least_codes;
    }
    return !others && codes >= least_codes;
}

/* A category that is written as a missing value is one, unless it is NA the name. */
static bool category_is_missing(const tt_table *table, const tt_column *column, const char *cell) {
    if (table->is_legacy || tt_cell_missingness(cell) != TT_MISSING_NA)
        return tt_cell_is_missing(cell);
    return tt_dictionary_find(&column->categories, cell) < 0 &&
           !holds_codes_like_na(&column->vocabulary.cells);
}

/* A label such as N/A is refused in training, since it may be a class or a missing value.
 * In a file to be scored it stays a label, and so counts. */
static bool decide_if_label_is_missing(tt_table *table, const tt_column *column,
                                       tt_occurrences seen, bool *is_missing, tt_error *error) {
    int64_t choice = table->dataset->settings.na_label;
    *is_missing = tt_cell_is_missing(seen.cell);
    if (!*is_missing || !*seen.cell || table->is_legacy)
        return true;
    bool is_class = tt_dictionary_find(&table->labels, seen.cell) >= 0;
    *is_missing = !is_class && choice == TT_NA_IS_MISSING;
    char record[40] = "";
    if (seen.record)
        snprintf(record, sizeof record, " in record %zu", seen.record);
    return is_class || choice != TT_UNSET || table->dataset->purpose != TTRAIN_FOR_TRAINING ||
           (tt_cell_missingness(seen.cell) == TT_MISSING_NA &&
            holds_region_codes(&table->file_labels.cells)) ||
           tt_csv_fail_on_line(&table->csv, seen.line, (size_t)column->at, error,
                               "\"%.80s\"%s may be a class or a missing label; say which, with %s "
                               "data.na_label=class or missing",
                               seen.cell, record, tt_setting_name("the override"));
}

static bool canonicalize_cell(tt_table *table, const tt_column *column, tt_vocabulary *vocabulary,
                              int32_t index, tt_word_buffer *buffer, tt_error *error) {
    const char *word = vocabulary->cells.words[index];
    bool is_label = column->role == TT_COLUMN_TARGET, is_missing;
    if (!is_label)
        is_missing = category_is_missing(table, column, word);
    else if (!decide_if_label_is_missing(table, column, vocabulary->seen[index], &is_missing,
                                         error))
        return false;
    vocabulary->word_of_cell[index] = -1;
    if (is_missing && is_label)
        return true;
    bool decimal_comma = table->csv.separator != ',';
    word = is_missing         ? ""
           : table->is_legacy ? tt_legacy_word(word, decimal_comma, buffer, error)
                              : tt_canonical_word(word, decimal_comma, buffer, error);
    return word &&
           tt_table_check_growth(table, vocabulary->words.count, GROWTH_BYTES_A_WORD, error) &&
           (vocabulary->word_of_cell[index] = tt_dictionary_add(&vocabulary->words, word, error)) >=
               0;
}

bool tt_vocabulary_canonicalize(tt_table *table, const tt_column *column, tt_vocabulary *vocabulary,
                                tt_error *error) {
    tt_word_buffer buffer = {0};
    vocabulary->word_of_cell =
        tt_table_allocate(table, (size_t)vocabulary->cells.count, sizeof(int32_t), error);
    bool done = vocabulary->word_of_cell != NULL;
    for (int32_t i = 0; done && i < vocabulary->cells.count; i++)
        done = canonicalize_cell(table, column, vocabulary, i, &buffer, error);
    free(buffer.text);
    return done;
}

bool tt_vocabulary_read(const tt_table *table, const tt_column *column,
                        const tt_vocabulary *vocabulary, int32_t *word, tt_error *error) {
    int32_t index = tt_dictionary_find(&vocabulary->cells, table->csv.cells[column->at]);
    *word = index < 0 ? -1 : vocabulary->word_of_cell[index];
    return index >= 0 || tt_table_refuse_change(table, error);
}

bool tt_vocabulary_match(const tt_table *table, tt_vocabulary *vocabulary,
                         const tt_dictionary *known, tt_error *error) {
    enum { MATCHING_BYTES_A_WORD = 128 };
    tt_word_rules rules = {.decimal_comma = table->csv.separator != ',',
                           .any_case = true,
                           .equal_value = !table->is_legacy,
                           .legacy_first_match = table->is_legacy};
    size_t count = (size_t)vocabulary->words.count;
    return (vocabulary->matches = tt_table_allocate(table, count, sizeof(int32_t), error)) &&
           tt_table_check_memory(table, (double)known->count * MATCHING_BYTES_A_WORD, error) &&
           tt_match_words(known, tt_words_of(&vocabulary->words), rules, vocabulary->matches,
                          error);
}

typedef struct {
    const char *word; /* first, for tt_compare_labels */
    size_t count;
} counted_word;

/* Brings a word's spellings together, the commonest first. */
static int compare_word_spellings(const void *first, const void *second) {
    const counted_word *a = first, *b = second;
    int order = tt_compare_in_any_case(a->word, b->word);
    if (order)
        return order;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : strcmp(a->word, b->word);
}

/* It is true of "male", "Male" and "MALE", but not of "mPa" or "AaBb". */
static bool is_ordinarily_cased(const char *word) {
    bool has_lower = false, has_inner_capital = false;
    for (const char *at = word; *at; at++) {
        has_lower |= *at >= 'a' && *at <= 'z';
        has_inner_capital |= at > word && *at >= 'A' && *at <= 'Z' && !strchr(" -_", at[-1]);
    }
    return !has_lower || !has_inner_capital;
}

/* Keeps one spelling of "Male" and "male", unless case seems to mean something in this column, as
 * it does in "a" and "A" or in genotypes. Returns how many words are left. */
static size_t merge_word_spellings(counted_word *words, size_t count) {
    enum { SHORTEST_WORD = 3 };
    qsort(words, count, sizeof *words, compare_word_spellings);
    bool are_words = false;
    for (size_t i = 1; i < count; i++) {
        if (!tt_equal_in_any_case(words[i - 1].word, words[i].word))
            continue;
        if (!is_ordinarily_cased(words[i - 1].word) || !is_ordinarily_cased(words[i].word))
            return count;
        are_words |= strlen(words[i].word) >= SHORTEST_WORD;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!are_words || !kept || !tt_equal_in_any_case(words[kept - 1].word, words[i].word))
            words[kept++] = words[i];
    return kept;
}

bool tt_vocabulary_extend_known(const tt_table *table, tt_vocabulary *vocabulary,
                                const size_t *counts, tt_dictionary *known, tt_error *error) {
    size_t count = 0;
    counted_word *words =
        tt_table_allocate(table, (size_t)vocabulary->words.count, sizeof *words, error);
    if (!words || !tt_vocabulary_match(table, vocabulary, known, error))
        return false;
    for (int32_t i = 0; i < vocabulary->words.count; i++)
        if (counts[i] && vocabulary->matches[i] < 0)
            words[count++] = (counted_word){vocabulary->words.words[i], counts[i]};
    if (!table->is_legacy)
        count = merge_word_spellings(words, count);
    qsort(words, count, sizeof *words, tt_compare_labels);
    for (size_t i = 0; i < count; i++)
        if (!tt_table_check_growth(table, known->count, GROWTH_BYTES_A_WORD, error) ||
            tt_dataset_add_label(table->dataset, known, words[i].word, error) < 0)
            return false;
    return tt_vocabulary_match(table, vocabulary, known, error);
}
