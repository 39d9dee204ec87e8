/* The first pass over a table: its rows, recordings and labels, and what each column's cells hold.
 */
#include "data/table.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool tt_table_sight(const tt_table *table, const tt_column *column, tt_sighting *sighting,
                    tt_error *error) {
    if (sighting->count++)
        return true;
    sighting->line = table->csv.line;
    sighting->cell =
        tt_arena_print(&table->dataset->arena, error, "%s", table->csv.cells[column->at]);
    return sighting->cell != NULL;
}

bool tt_table_number(const tt_table *table, const tt_column *column, double *value,
                     tt_error *error) {
    const char *cell = table->csv.cells[column->at];
    if (tt_cell_number(cell, column->mark, value))
        return fabs(*value) <= FLT_MAX || tt_csv_fail(&table->csv, (size_t)column->at, error,
                                                      "%s is too large for float32", cell);
    *value = NAN;
    return tt_cell_is_missing(cell) || (column->forced && column->role == TT_COLUMN_NUMBER) ||
           tt_csv_fail(&table->csv, (size_t)column->at, error,
                       "expected a number, found \"%.80s\"%s", cell,
                       column->role == TT_COLUMN_TARGET
                           ? "; to predict labels, use a spec whose loss is cross_entropy"
                           : "; leave the cell empty if the value is missing");
}

const char *tt_table_word(const tt_table *table, const tt_column *column, tt_label_room *room) {
    const char *cell = table->csv.cells[column->at];
    char mark = table->csv.separator != ',' && strchr(cell, ',') ? ',' : '.';
    double value;
    if (!strchr(cell, mark) || !tt_cell_number(cell, mark, &value))
        return tt_cell_is_missing(cell) ? "" : cell;
    snprintf(room->text, sizeof room->text, "%.15g", value);
    char *point = room->text + strspn(room->text, "-0123456789");
    if (*point && *point != 'e') { /* the locale's mark */
        const char *fraction = point + strcspn(point, "0123456789");
        memmove(point + 1, fraction, strlen(fraction) + 1);
        *point = '.';
    }
    return room->text;
}

/* "$5", "12%" or "40.3 mm", but not a code such as "12B" or a class such as "1st". */
static bool is_number_with_unit(const char *cell) {
    static const char *const signs[] = {"%", "$", "\xe2\x82\xac", "\xc2\xa3", "\xc2\xa5"};
    static const char figure[] = "0123456789.,-+ \xc2\xa0";
    const char *after = cell + strspn(cell, "0123456789.,-+");
    if (after > cell && after[-1] >= '0' && *after == ' ' && strlen(after) <= 5)
        return !strpbrk(after, "0123456789");
    if (!strpbrk(cell, "%$\xe2\xc2") || !strpbrk(cell, "0123456789"))
        return false;
    for (size_t i = 0; i < TT_COUNT(signs); i++) {
        const char *sign = strstr(cell, signs[i]), *rest = sign ? sign + strlen(signs[i]) : NULL;
        if (sign && cell + strspn(cell, figure) >= sign && !rest[strspn(rest, figure)])
            return true;
    }
    return false;
}

/* "(4.5)" or "4.5-", as accounts have them. */
static bool is_ledger_negative(const char *cell) {
    const char *digits = cell + (*cell == '(');
    size_t length = strspn(digits, "0123456789.,");
    return length && strcmp(digits + length, digits == cell ? "-" : ")") == 0;
}

static void survey_number(tt_column_survey *survey, double value) {
    bool follows = survey->values - survey->words.count > 1;
    survey->fractions += value != floor(value);
    survey->rises += follows && value > survey->latest;
    survey->increments += follows && value == survey->latest + 1;
    survey->latest = value;
}

static bool survey_cell(const tt_table *table, tt_column *column, tt_error *error) {
    const char *cell = table->csv.cells[column->at];
    tt_column_survey *survey = &column->survey;
    if (tt_cell_is_missing(cell))
        return true;
    survey->values++;
    /* Once the column has shown its mark, a cell that agrees need not be tried with the other. */
    bool leans_to_comma = survey->commas.count > survey->points.count;
    tt_sighting *leading = leans_to_comma ? &survey->commas : &survey->points;
    tt_sighting *trailing = leans_to_comma ? &survey->points : &survey->commas;
    double value, other;
    bool fits = tt_cell_number(cell, leans_to_comma ? ',' : '.', &value);
    if (fits && leading->count) {
        survey_number(survey, value);
        leading->count += strchr(cell, leans_to_comma ? ',' : '.') != NULL;
        return true;
    }
    bool fits_other = tt_cell_number(cell, leans_to_comma ? '.' : ',', &other);
    if (!fits && !fits_other) {
        survey->dates += tt_cell_is_date(cell);
        if (is_ledger_negative(cell) && !tt_table_sight(table, column, &survey->negatives, error))
            return false;
        return tt_table_sight(table, column, &survey->words, error) &&
               (!is_number_with_unit(cell) || tt_table_sight(table, column, &survey->units, error));
    }
    survey_number(survey, fits ? value : other);
    if (fits && fits_other)
        return value == other || tt_table_sight(table, column, &survey->either, error);
    return tt_table_sight(table, column, fits ? leading : trailing, error);
}

tt_sighting tt_column_strays(const tt_column *column) {
    const tt_column_survey *survey = &column->survey;
    tt_sighting marks = column->mark == '.' ? survey->commas : survey->points;
    tt_sighting strays = survey->words.count ? survey->words : marks;
    strays.count = survey->words.count + marks.count;
    return strays;
}

static bool column_holds_numbers(const tt_column *column) {
    return 2 * column->survey.words.count < column->survey.values;
}

/* 1,234 is read as the rest of its column shows, or else as the other columns do. */
static bool settle_decimal_marks(tt_table *table, tt_error *error) {
    bool points = false, commas = false;
    tt_column *end = table->columns + table->column_count;
    for (const tt_column *column = table->columns; column < end; column++) {
        const tt_column_survey *survey = &column->survey;
        points |= column_holds_numbers(column) && survey->points.count > survey->commas.count;
        commas |= column_holds_numbers(column) && survey->commas.count > survey->points.count;
    }
    int64_t given = table->dataset->settings.decimal;
    for (tt_column *column = table->columns; column < end; column++) {
        const tt_column_survey *survey = &column->survey;
        const tt_sighting *either = &survey->either;
        bool shown = survey->points.count || survey->commas.count;
        bool comma = shown ? survey->commas.count > survey->points.count : commas && !points;
        column->mark = (given == TT_UNSET ? comma : given == TT_DECIMAL_COMMA) ? ',' : '.';
        if (given != TT_UNSET || shown || points != commas || !either->count ||
            !column_holds_numbers(column) ||
            (!commas && table->csv.separator != ';' && !strchr(either->cell, ',')))
            continue;
        table->csv.line = either->line;
        return tt_csv_fail(&table->csv, (size_t)column->at, error,
                           "the mark in %s may be a decimal one or group thousands; say which is "
                           "the decimal mark, with --set data.decimal=point or comma",
                           either->cell);
    }
    return true;
}

/* A number's place is held by 0 until it can be standardised. */
static bool survey_targets(tt_table *table, tt_error *error) {
    float *values = table->row_targets + table->rows * table->target_count;
    for (size_t i = 0; i < table->target_count; i++) {
        tt_column *column = table->targets[i];
        tt_label_room room;
        values[i] = tt_cell_is_missing(table->csv.cells[column->at]) ? NAN : 0;
        if (isnan(values[i]))
            continue;
        if (!tt_table_has_labels(table)) {
            if (!survey_cell(table, column, error))
                return false;
            continue;
        }
        int32_t label = tt_dataset_add_label(table->dataset, &table->found,
                                             tt_table_word(table, column, &room), error);
        if (label < 0)
            return false;
        values[i] = (float)label;
    }
    return true;
}

static bool survey_recording(tt_table *table, const char **current, tt_error *error) {
    const tt_column *column = table->recording;
    const char *cell = column && column->at >= 0 ? table->csv.cells[column->at] : "";
    /* An empty cell continues the recording above it. */
    if (*current && (!*cell || strcmp(cell, *current) == 0))
        return true;
    table->begins[table->rows] = true;
    table->recordings++;
    *current = tt_arena_print(&table->dataset->arena, error, "%s", cell);
    return *current != NULL;
}

bool tt_table_survey(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    size_t most = csv->most_rows, targets = table->reads_targets ? table->target_count : 0;
    if (!(table->lines = tt_table_allocate(table, most, sizeof *table->lines, error)) ||
        !(table->begins = tt_table_allocate(table, most, sizeof *table->begins, error)) ||
        !(table->row_targets = tt_table_allocate(table, most, targets * sizeof(float), error)))
        return false;
    const char *recording = NULL;
    for (tt_csv_rewind(csv); tt_csv_next(csv, error); table->rows++) {
        table->lines[table->rows] = csv->line;
        for (size_t i = 0; i < table->input_count; i++)
            if (table->inputs[i]->role != TT_COLUMN_CATEGORY &&
                !survey_cell(table, table->inputs[i], error))
                return false;
        if (!survey_recording(table, &recording, error) ||
            (targets && !survey_targets(table, error)))
            return false;
    }
    if (csv->failed)
        return false;
    return table->rows
               ? settle_decimal_marks(table, error)
               : tt_fail(error, TTRAIN_ERROR_DATA, "%s: it has a header but no rows", csv->path);
}
