#include "data/table/profile.h"

#include "data/table/vocabulary.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool text_is_missing(const tt_column *column) {
    return column->has_given_role && column->role == TT_COLUMN_NUMBER;
}

/* Legacy: 0.1.0 took an amount for text, which in such a column is missing. */
static bool read_table_amount(const tt_table *table, const tt_column *column, char mark,
                              tt_amount *amount) {
    const char *cell = table->csv.cells[column->at];
    amount->unit[0] = '\0';
    return tt_cell_number(cell, mark, &amount->value) ||
           (!(table->is_legacy && text_is_missing(column)) && tt_cell_amount(cell, mark, amount));
}

bool tt_table_read_number(const tt_table *table, const tt_column *column, double *value,
                          tt_error *error) {
    const char *cell = table->csv.cells[column->at];
    tt_amount amount;
    if (read_table_amount(table, column, column->mark, &amount) &&
        (!*amount.unit || (column->file_unit && strcmp(amount.unit, column->file_unit) == 0))) {
        *value = amount.value;
        return fabs(*value) <= FLT_MAX || tt_csv_fail(&table->csv, (size_t)column->at, error,
                                                      "%s is too large for float32", cell);
    }
    *value = NAN;
    return tt_cell_missingness(cell) != TT_MISSING_NEVER || text_is_missing(column) ||
           tt_csv_fail(&table->csv, (size_t)column->at, error,
                       "expected a number, found \"%.80s\"%s", cell,
                       column->role == TT_COLUMN_TARGET
                           ? "; to predict labels, use a spec whose loss is cross_entropy"
                           : "; leave the cell empty if the value is missing");
}

static double greatest_common_divisor(double a, double b) {
    while (b > 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

static void profile_number(tt_column_profile *profile, double value) {
    if (!profile->numbers++)
        profile->first = profile->low = profile->high = value;
    else
        profile->increments += value == profile->latest + 1;
    profile->latest = value;
    profile->low = TT_MIN(profile->low, value);
    profile->high = TT_MAX(profile->high, value);
    profile->fractions += value != floor(value);
    if (!profile->fractions && profile->step != 1 && fabs(value) <= FLT_MAX)
        profile->step = greatest_common_divisor(fabs(value - profile->first), profile->step);
    if (profile->distinct_count > TT_FEW_VALUES)
        return;
    for (int i = 0; i < profile->distinct_count; i++)
        if (profile->distinct[i] == value)
            return;
    if (profile->distinct_count++ < TT_FEW_VALUES)
        profile->distinct[profile->distinct_count - 1] = value;
}

static bool profile_amount(const tt_table *table, tt_column *column, const tt_amount *amount,
                           tt_error *error) {
    tt_column_profile *profile = &column->profile;
    profile_number(profile, amount->value);
    if (!*amount->unit) {
        profile->bare += amount->value != 0;
        return true;
    }
    if (!profile->unit &&
        !(profile->unit = tt_arena_print(&table->dataset->arena, error, "%s", amount->unit)))
        return false;
    bool is_same = strcmp(amount->unit, profile->unit) == 0;
    return tt_table_count_cell(table, column, is_same ? &profile->units : &profile->other_units,
                               error);
}

static bool profile_word(const tt_table *table, tt_column *column, tt_error *error) {
    const char *cell = table->csv.cells[column->at];
    tt_column_profile *profile = &column->profile;
    bool is_date = tt_cell_is_date(cell);
    profile->dates += is_date;
    if (is_date && table->window > 1) {
        if (!profile->date_evidence && !(profile->date_evidence = tt_table_allocate(
                                             table, 1, sizeof(tt_date_evidence), error)))
            return false;
        tt_date_evidence_add(profile->date_evidence, cell);
    }
    return tt_table_count_cell(table, column, &profile->words, error);
}

static bool profile_cell(const tt_table *table, tt_column *column, tt_error *error) {
    const char *cell = table->csv.cells[column->at];
    tt_column_profile *profile = &column->profile;
    tt_missingness gap = tt_cell_missingness(cell);
    profile->placeholders += gap == TT_MISSING_IN_NUMBERS;
    if (gap != TT_MISSING_NEVER)
        return true;
    profile->values++;
    /* Once the column has shown its mark, a cell that agrees need not be tried with the other. */
    bool leans_to_comma = profile->commas.count > profile->points.count;
    tt_occurrences *leading = leans_to_comma ? &profile->commas : &profile->points;
    tt_occurrences *trailing = leans_to_comma ? &profile->points : &profile->commas;
    tt_amount amount, other;
    bool fits = read_table_amount(table, column, leans_to_comma ? ',' : '.', &amount);
    if (fits && leading->count) {
        leading->count += strchr(cell, leans_to_comma ? ',' : '.') != NULL;
        return profile_amount(table, column, &amount, error);
    }
    bool fits_other = read_table_amount(table, column, leans_to_comma ? '.' : ',', &other);
    if (!fits && !fits_other)
        return profile_word(table, column, error);
    if (!profile_amount(table, column, fits ? &amount : &other, error))
        return false;
    if (fits && fits_other)
        return amount.value == other.value ||
               tt_table_count_cell(table, column, &profile->either, error);
    return tt_table_count_cell(table, column, fits ? leading : trailing, error);
}

tt_occurrences tt_column_odd_cells(const tt_column *column) {
    const tt_column_profile *profile = &column->profile;
    const tt_occurrences kinds[] = {profile->words, profile->other_units,
                                    column->file_unit ? (tt_occurrences){0} : profile->units,
                                    column->mark == '.' ? profile->commas : profile->points};
    tt_occurrences odd = {0};
    for (size_t i = 0; i < TT_COUNT(kinds); i++) {
        if (odd.count)
            odd.count += kinds[i].count;
        else
            odd = kinds[i];
    }
    return odd;
}

bool tt_column_fits_unix_time(const tt_column *column) {
    const tt_column_profile *profile = &column->profile;
    static const double units[] = {1, 1e3, 1e6, 1e9}; /* in a second */
    for (size_t i = 0; i < TT_COUNT(units); i++)
        if (profile->low >= 6.3e8 * units[i] &&
            profile->high <= 4.1e9 * units[i]) /* 1990 to 2100 */
            return true;
    return false;
}

/* "response_time" and "sales_to_date" are measurements, whatever their size. */
bool tt_column_holds_timestamps(const tt_column *column) {
    const tt_column_profile *profile = &column->profile;
    const char *name = column->name;
    bool is_date = tt_match_name(name, "date|datetime|timestamp").any &&
                   !tt_match_name(name, "to|since|until|diff|delta").any;
    bool is_time = tt_match_name(name, "time|ts|epoch|created|updated").any &&
                   tt_match_name(name, "time|ts|epoch|created|updated|at|unix|utc|event|start|"
                                       "end|stamp|s|ms|us|ns")
                       .all;
    bool are_digits = !profile->fractions && profile->low >= 19000101 && profile->high <= 21001231;
    bool are_spreadsheet_days = profile->low > 2e4 && profile->high < 7e4;
    return ((is_date || is_time) && tt_column_fits_unix_time(column)) ||
           (is_date && (are_digits || are_spreadsheet_days));
}

static bool column_holds_numbers(const tt_column *column) {
    return column->role != TT_COLUMN_UNUSED &&
           2 * column->profile.words.count < column->profile.values;
}

/* 1,234 is read as the rest of its column shows, or else as the other columns do. Beside a dollar
 * or a pound sign, the decimal mark is a point. */
static bool choose_decimal_marks(tt_table *table, tt_error *error) {
    bool points = false, commas = false;
    TT_EACH_COLUMN (column, table) {
        const tt_column_profile *profile = &column->profile;
        points |= column_holds_numbers(column) && profile->points.count > profile->commas.count;
        commas |= column_holds_numbers(column) && profile->commas.count > profile->points.count;
    }
    int64_t given = table->dataset->settings.decimal;
    TT_EACH_COLUMN (column, table) {
        const tt_column_profile *profile = &column->profile;
        const tt_occurrences *either = &profile->either;
        bool shown = profile->points.count || profile->commas.count ||
                     (!commas && table->csv.separator == ',' && profile->unit &&
                      (strcmp(profile->unit, "$") == 0 || strcmp(profile->unit, "\xc2\xa3") == 0));
        bool comma = shown ? profile->commas.count > profile->points.count : commas && !points;
        column->mark = (given == TT_UNSET ? comma : given == TT_DECIMAL_COMMA) ? ',' : '.';
        if (given != TT_UNSET || shown || points != commas || !either->count ||
            !column_holds_numbers(column) ||
            (!commas && table->csv.separator != ';' && !strchr(either->cell, ',')))
            continue;
        return tt_csv_fail_on_line(
            &table->csv, either->line, (size_t)column->at, error,
            "the mark in %s may be a decimal one or group thousands; say which is "
            "the decimal mark, with %s data.decimal=point or comma",
            either->cell, tt_setting_name("the override"));
    }
    return true;
}

/* A unit is the column's if every number but 0 has it. A currency's sign may be left off some,
 * since it changes no value. */
static bool choose_column_unit(const tt_table *table, tt_column *column, tt_error *error) {
    const tt_column_profile *profile = &column->profile;
    if (!profile->unit)
        return true;
    bool is_currency =
        strstr("$ \xe2\x82\xac \xc2\xa3 \xc2\xa5 \xe2\x82\xb9", profile->unit) != NULL;
    bool is_fitted = column->unit && strcmp(column->unit, profile->unit) == 0;
    if (!is_fitted && (profile->other_units.count || (profile->bare && !is_currency)))
        return true;
    column->file_unit = profile->unit;
    return !column->unit || is_fitted ||
           tt_csv_fail_on_line(&table->csv, profile->units.line, (size_t)column->at, error,
                               "\"%.80s\" has another unit than the training file's \"%s\"; "
                               "convert the column to that",
                               profile->units.cell, column->unit);
}

static bool profile_table_row(tt_table *table, tt_error *error) {
    TT_EACH_COLUMN (column, table) {
        bool is_label = column->role == TT_COLUMN_TARGET && tt_table_has_labels(table);
        if (column->at < 0 || column->role == TT_COLUMN_RECORDING ||
            column->role == TT_COLUMN_TEXT ||
            (column->role == TT_COLUMN_TARGET && !table->reads_targets))
            continue;
        if (!(is_label || column->role == TT_COLUMN_CATEGORY
                  ? tt_vocabulary_add(table, column,
                                      is_label ? &table->file_labels : &column->vocabulary, error)
                  : profile_cell(table, column, error)))
            return false;
    }
    return true;
}

bool tt_table_profile_columns(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    csv->categories = (const tt_dictionary **)tt_table_allocate(table, csv->columns,
                                                                sizeof(tt_dictionary *), error);
    if (!csv->categories)
        return false;
    TT_EACH_COLUMN (column, table)
        if (column->at >= 0)
            csv->categories[column->at] =
                column->role == TT_COLUMN_TARGET ? &table->labels : &column->categories;
    /* Each row is owed an answer. In a series, only a lone column's empty row is a reading. */
    csv->keeps_empty_rows = table->window == 1 ? table->dataset->purpose == TTRAIN_FOR_PREDICTION
                                               : csv->columns == 1 && !table->is_legacy;
    int32_t latest = 0;
    for (tt_csv_rewind(csv); tt_csv_next(csv, error); table->rows++) {
        if (!profile_table_row(table, error))
            return false;
        if (!tt_table_reads_labels(table))
            continue;
        int32_t label =
            tt_dictionary_find(&table->file_labels.cells, csv->cells[table->targets[0]->at]);
        table->label_changes += label != latest;
        latest = label;
    }
    if (csv->failed)
        return false;
    tt_table_note_skipped_lines(table);
    if (!table->rows)
        return tt_fail_data(table->dataset, error, "it has a header but no rows");
    TT_EACH_COLUMN (column, table)
        if (!choose_column_unit(table, column, error) ||
            (column->role == TT_COLUMN_CATEGORY &&
             !tt_vocabulary_canonicalize(table, column, &column->vocabulary, error)))
            return false;
    return choose_decimal_marks(table, error) &&
           (!tt_table_reads_labels(table) ||
            tt_vocabulary_canonicalize(table, table->targets[0], &table->file_labels, error));
}
