#include "format/csv/reader.h"

#include "base/dictionary.h"
#include "base/suggest.h"
#include "format/csv/keys.h"
#include "format/csv/layout.h"
#include "format/csv/notes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tt_csv_state {
    tt_csv_scanner scanner;
    tt_csv_layout layout;
    tt_csv_place second_row;
    const char **first_cells; /* [columns] */
    tt_dictionary headings;   /* the names if the first row is a header */
    tt_dictionary numbers;    /* and if it is not */
    tt_dictionary folded;     /* the headings without their case */
    size_t *folded_columns;   /* [folded.count] */
    tt_word_buffer buffer;
    bool has_word_heading, ends_at_semicolon;

    /* What the reading has found so far. */
    bool total_is_value; /* a row of data starts with "Total" */
    const char *first_row, *furthest_row, *furthest_note;
    const char *totals; /* the row that was found to total those above it */
};

/* A bound on the rows: the lines, without the empty ones unless the table has one column. */
static size_t count_csv_lines(const tt_csv *csv, const char *at, const char *end) {
    size_t lines = 0;
    bool semicolon_breaks = csv->state->ends_at_semicolon, counts_empty = csv->columns == 1;
    for (char before = '\n'; at < end; before = *at++) {
        if ((uintptr_t)at % TT_FILE_STRIDE == 0)
            tt_file_release(csv->file);
        bool is_break = *at == '\n' || *at == '\r';
        if (before == '\n' || before == '\r')
            lines += !is_break || (counts_empty && !(before == '\r' && *at == '\n'));
        else
            lines += semicolon_breaks && before == ';' && !is_break;
    }
    return lines;
}

/* A name that is taken gets the column's number after it. */
static bool add_csv_name(tt_csv *csv, tt_dictionary *names, const char *name, tt_error *error) {
    int number = names->count + 1;
    if (!*name)
        name = tt_arena_print(&csv->arena, error, "column %d", number);
    while (name && tt_dictionary_find(names, name) >= 0)
        name = tt_arena_print(&csv->arena, error, "%s (column %d)", name, number);
    return name && tt_dictionary_add(names, name, error) >= 0;
}

static bool index_folded_headings(tt_csv *csv, tt_error *error) {
    struct tt_csv_state *state = csv->state;
    state->folded_columns = tt_arena_allocate(&csv->arena, csv->columns, sizeof(size_t), error);
    for (size_t i = 0; state->folded_columns && i < csv->columns; i++) {
        const char *folded = tt_folded_word(state->headings.words[i], &state->buffer, error);
        int32_t count = state->folded.count;
        if (!folded || tt_dictionary_add(&state->folded, folded, error) < 0)
            return false;
        if (state->folded.count > count)
            state->folded_columns[count] = i;
        double number;
        const char *cell = state->first_cells[i];
        state->has_word_heading |= *cell && !tt_cell_number(cell, '.', &number);
    }
    return state->folded_columns != NULL;
}

static bool read_csv_names(tt_csv *csv, tt_error *error) {
    struct tt_csv_state *state = csv->state;
    tt_csv_scanner *scanner = &state->scanner;
    scanner->next = state->layout.start;
    state->first_cells =
        (const char **)tt_arena_allocate(&csv->arena, csv->columns, sizeof(char *), error);
    csv->cells = (const char **)tt_arena_allocate(&csv->arena, csv->columns, sizeof(char *), error);
    if (!state->first_cells || !csv->cells || !tt_csv_scan(scanner, error))
        return false;
    state->second_row = scanner->next;
    size_t shift = state->layout.names_rows;
    for (size_t i = 0; i < csv->columns; i++) {
        const char *cell =
            i >= shift && i - shift < scanner->width ? scanner->cells[i - shift] : "";
        state->first_cells[i] = tt_arena_print(&csv->arena, error, "%s", cell);
        if (i == 0 && strncmp(cell, "# ", 2) == 0) /* as numpy.savetxt writes a header */
            cell += 2;
        if (!state->first_cells[i] || !add_csv_name(csv, &state->headings, cell, error) ||
            !add_csv_name(csv, &state->numbers, "", error))
            return false;
    }
    tt_csv_set_header(csv, state->layout.has_header);
    return index_folded_headings(csv, error);
}

static bool start_csv(tt_csv *csv, tt_bytes bytes, tt_error *error) {
    const char *text = bytes.size ? (const char *)bytes.data : "", *end = text + bytes.size;
    while (end > text && end[-1] == '\x1a') /* Ctrl-Z, which ends a file from DOS */
        end--;
    while (end - text >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    struct tt_csv_state *state = tt_arena_allocate(&csv->arena, 1, sizeof *state, error);
    if (!(csv->state = state))
        return false;
    state->scanner = (tt_csv_scanner){.next = {text, 1}, .end = end};
    if (!tt_csv_find_layout(&state->scanner, &state->layout, error))
        return false;
    csv->separator = state->scanner.separator;
    csv->columns = state->layout.columns;
    csv->first_line = state->layout.start.line;
    csv->titles = state->layout.titles;
    state->ends_at_semicolon = state->scanner.ends_at_semicolon;
    csv->most_rows = count_csv_lines(csv, state->layout.start.at, end);
    return read_csv_names(csv, error);
}

bool tt_csv_open(tt_csv *csv, tt_bytes bytes, const tt_file *file, const char *path,
                 tt_error *error) {
    *csv = (tt_csv){.path = path, .file = file};
    return start_csv(csv, bytes, error) || tt_fail_at(error, "%s", path);
}

bool tt_csv_open_records(tt_csv *csv, const tt_file *file, double memory_limit, const char *path,
                         tt_error *error) {
    *csv = (tt_csv){.path = path, .file = file, .separator = ',', .has_header = true};
    if (!(csv->keys = tt_arena_allocate(&csv->arena, 1, sizeof *csv->keys, error)))
        return false;
    csv->keys->records = (tt_records){file, .memory_limit = memory_limit};
    if (!tt_csv_keys_open(csv->keys, error))
        return tt_fail_at(error, "%s", path);
    csv->columns = (size_t)csv->keys->names.count;
    csv->names = csv->keys->names.words;
    csv->cells = (const char **)tt_arena_allocate(&csv->arena, csv->columns, sizeof(char *), error);
    return csv->cells != NULL;
}

void tt_csv_close(tt_csv *csv) {
    if (csv->keys)
        tt_csv_keys_close(csv->keys);
    if (csv->state) {
        tt_csv_scanner_free(&csv->state->scanner);
        tt_dictionary_free(&csv->state->headings);
        tt_dictionary_free(&csv->state->numbers);
        tt_dictionary_free(&csv->state->folded);
        free(csv->state->buffer.text);
    }
    tt_arena_free(&csv->arena);
    *csv = (tt_csv){0};
}

void tt_csv_rewind(tt_csv *csv) {
    if (csv->keys)
        tt_records_close(&csv->keys->records);
    else
        csv->state->scanner.next =
            csv->has_header ? csv->state->second_row : csv->state->layout.start;
    csv->failed = false;
}

tt_csv_place tt_csv_tell(const tt_csv *csv) {
    return (tt_csv_place){csv->state->scanner.start.at, csv->line};
}

void tt_csv_seek(tt_csv *csv, tt_csv_place place) {
    csv->state->scanner.next = place;
}

void tt_csv_set_header(tt_csv *csv, bool has_header) {
    if (csv->keys)
        return;
    csv->state->first_row = csv->state->furthest_note = NULL;
    csv->notes = 0;
    csv->has_header = has_header;
    csv->names = has_header ? csv->state->headings.words : csv->state->numbers.words;
    tt_csv_rewind(csv);
}

static ptrdiff_t find_csv_heading(const tt_csv *csv, const char *name) {
    struct tt_csv_state *state = csv->state;
    int32_t found = tt_dictionary_find(&state->headings, name);
    if (found >= 0)
        return found;
    tt_error ignored; /* without memory, only the exact name is found */
    const char *folded = tt_folded_word(name, &state->buffer, &ignored);
    found = folded ? tt_dictionary_find(&state->folded, folded) : -1;
    return found < 0 ? -1 : (ptrdiff_t)state->folded_columns[found];
}

/* Joined files repeat their header. But a header of numbers alone may equal a row of data. */
static bool csv_row_repeats_header(const tt_csv *csv) {
    const struct tt_csv_state *state = csv->state;
    for (size_t i = 0; i < csv->columns; i++) {
        const char *cell = state->scanner.cells[i], *heading = state->first_cells[i];
        if (csv->legacy_rows ? strcmp(cell, heading) != 0 : !tt_equal_in_any_case(cell, heading))
            return false;
    }
    return csv->has_header && csv->columns > 1 && (state->has_word_heading || csv->legacy_rows);
}

/* Whether the row holds the header's names in another order. */
static bool csv_row_is_reordered_header(const tt_csv *csv) {
    const struct tt_csv_state *state = csv->state;
    size_t sum = 0;
    if (!csv->has_header || csv->columns < 2 || !state->has_word_heading || csv->legacy_rows)
        return false;
    for (size_t i = 0; i < csv->columns; i++) {
        int32_t found = tt_dictionary_find(&state->headings, state->scanner.cells[i]);
        if (found < 0)
            return false;
        sum += (size_t)found - i;
    }
    return sum == 0;
}

/* Whether the row is one of units or a rule under the header, or repeats that or a title. */
static bool csv_row_is_preamble(const tt_csv *csv) {
    const tt_csv_layout *layout = &csv->state->layout;
    if (!csv->has_header)
        return false;
    tt_bytes text = tt_csv_row_text(&csv->state->scanner);
    for (size_t i = 0; i < layout->preamble_count; i++)
        if (text.size == layout->preamble[i].size &&
            !memcmp(text.data, layout->preamble[i].data, text.size))
            return true;
    return (const char *)text.data < layout->body;
}

static bool csv_row_starts_with_category(const tt_csv *csv) {
    const tt_csv_scanner *scanner = &csv->state->scanner;
    size_t column = 0;
    while (!*scanner->cells[column])
        column++;
    const tt_dictionary *known =
        csv->categories && column < csv->columns ? csv->categories[column] : NULL;
    for (int32_t i = 0; known && i < known->count; i++)
        if (tt_equal_in_any_case(known->words[i], scanner->cells[column]))
            return true;
    return false;
}

/* Whether a row at the end that reads like a footer's is data after all. */
static bool csv_footer_is_data(const tt_csv *csv, tt_csv_above above) {
    struct tt_csv_state *state = csv->state;
    const tt_csv_scanner *scanner = &state->scanner;
    if (scanner->width < csv->columns || above == TT_BELOW_FOOTER)
        return false;
    if (csv_row_starts_with_category(csv))
        return true;
    if (!tt_csv_is_total(scanner))
        return false;
    if (state->totals != scanner->start.at &&
        tt_csv_row_sums_those_above(scanner, state->first_row, csv->file))
        state->totals = scanner->start.at;
    return state->totals != scanner->start.at;
}

/* Whether only a footer remains, from the scanner's row on. Rows that share the word "Total" are a
 * category's. */
static bool csv_footer_starts(const tt_csv *csv, tt_csv_above above) {
    enum { MOST_FOOTER_ROWS = 20 };
    const struct tt_csv_state *state = csv->state;
    if (!state->first_row || state->scanner.start.at == state->first_row ||
        !tt_csv_may_be_footer(&state->scanner, csv->columns, state->total_is_value, above))
        return false;
    tt_csv_scanner ahead = {state->scanner.next, state->scanner.end, .separator = csv->separator};
    tt_error ignored; /* the reading itself reports any fault */
    bool ends = false;
    for (size_t i = 0; i < MOST_FOOTER_ROWS && tt_csv_scan(&ahead, &ignored); i++)
        if ((ends = !ahead.width) ||
            !tt_csv_may_be_footer(&ahead, csv->columns, state->total_is_value, TT_BELOW_FOOTER) ||
            (tt_csv_is_total(&ahead) && strcmp(ahead.cells[0], state->scanner.cells[0]) == 0))
            break;
    tt_csv_scanner_free(&ahead);
    return ends && !csv_footer_is_data(csv, above);
}

static void count_csv_note(tt_csv *csv) {
    struct tt_csv_state *state = csv->state;
    if (state->furthest_note && state->scanner.start.at <= state->furthest_note)
        return;
    state->furthest_note = state->scanner.start.at;
    csv->first_note = csv->notes++ ? csv->first_note : state->scanner.start.line;
}

typedef enum {
    CSV_ROW_DATA,
    CSV_ROW_EMPTY,
    CSV_ROW_PASSED,
    CSV_ROW_END,
    CSV_ROW_FAULT
} csv_row_kind;

/* A line with nothing on it is a row only where that is how one value is left out. Some programs
 * end every line with CR CR LF. */
static bool is_empty_csv_row(const tt_csv *csv) {
    const tt_csv_scanner *scanner = &csv->state->scanner;
    const char *at = scanner->start.at;
    const tt_csv_layout *layout = &csv->state->layout;
    if (csv->state->first_row && at > csv->state->first_row)
        return scanner->width > 1 || (csv->columns == 1 && !(at[-1] == '\r' && *at == '\r' &&
                                                             scanner->next.at == at + 2));
    bool is_above_units = layout->preamble_count &&
                          at < (const char *)layout->preamble[layout->preamble_count - 1].data;
    return csv->has_header && scanner->width > 1 && !is_above_units;
}

static csv_row_kind read_csv_row(tt_csv *csv, tt_csv_above *above, tt_error *error) {
    tt_csv_scanner *scanner = &csv->state->scanner;
    if (!tt_csv_scan_any(scanner, error))
        return CSV_ROW_FAULT;
    if (!scanner->width)
        return CSV_ROW_END;
    tt_file_scanned(csv->file, scanner->start.at, (size_t)(scanner->next.at - scanner->start.at));
    csv->line = scanner->start.line;
    if (!scanner->filled) {
        *above = TT_MAX(*above, TT_BELOW_BLANK);
        return csv->keeps_empty_rows && is_empty_csv_row(csv) ? CSV_ROW_EMPTY : CSV_ROW_PASSED;
    }
    size_t width = scanner->width;
    bool fits = width >= csv->columns && scanner->filled <= csv->columns;
    if (fits ? csv_row_repeats_header(csv) : strncmp(scanner->cells[0], "# ", 2) == 0)
        return CSV_ROW_PASSED;
    if (!(fits && csv->legacy_rows) &&
        (csv_row_is_preamble(csv) || csv_footer_starts(csv, *above))) {
        count_csv_note(csv);
        *above = csv_row_is_preamble(csv) ? TT_BELOW_BLANK : TT_BELOW_FOOTER;
        return CSV_ROW_PASSED;
    }
    if (!fits)
        tt_error_set(error, TTRAIN_ERROR_DATA,
                     "line %zu, column %zu: this row has %zu cell%s, but the table has %zu; %s",
                     csv->line, TT_MIN(width, csv->columns) + 1, width, width == 1 ? "" : "s",
                     csv->columns,
                     width < csv->columns ? "a missing value still needs its separator"
                                          : "a cell that holds the separator needs quotes");
    else if (csv_row_is_reordered_header(csv))
        tt_error_set(error, TTRAIN_ERROR_DATA,
                     "line %zu repeats the header in another order; give the joined files one "
                     "order of columns",
                     csv->line);
    else
        return CSV_ROW_DATA;
    return CSV_ROW_FAULT;
}

/* Whether anything but empty rows and a footer lies below the scanner's row, where it stays. */
static bool csv_rows_follow(tt_csv *csv) {
    struct tt_csv_state *state = csv->state;
    tt_csv_place start = state->scanner.start, next = state->scanner.next;
    if (state->furthest_row && start.at < state->furthest_row)
        return true;
    tt_error ignored; /* the reading itself reports any fault */
    tt_csv_above above = TT_BELOW_BLANK;
    csv_row_kind kind = CSV_ROW_EMPTY;
    while (kind == CSV_ROW_EMPTY || kind == CSV_ROW_PASSED)
        kind = read_csv_row(csv, &above, &ignored);
    if (kind == CSV_ROW_END)
        return false;
    state->furthest_row = state->scanner.start.at;
    state->scanner.start = start;
    state->scanner.next = next;
    csv->line = start.line;
    return true;
}

static bool read_csv_record(tt_csv *csv, tt_error *error) {
    bool found = tt_csv_keys_next(csv->keys, csv->cells, error);
    csv->line = csv->keys->records.line;
    csv->failed = csv->keys->records.failed;
    return found || (csv->failed && tt_fail_at(error, "%s", csv->path));
}

bool tt_csv_next(tt_csv *csv, tt_error *error) {
    if (csv->keys)
        return read_csv_record(csv, error);
    struct tt_csv_state *state = csv->state;
    tt_csv_scanner *scanner = &state->scanner;
    scanner->joins_any_lines = csv->legacy_rows;
    scanner->keeps_quoted_spaces = csv->keeps_quoted_spaces;
    scanner->ends_at_semicolon =
        state->ends_at_semicolon && !csv->legacy_rows && !csv->legacy_semicolons;
    tt_csv_above above = TT_BELOW_DATA;
    csv_row_kind kind = CSV_ROW_PASSED;
    while (kind == CSV_ROW_PASSED)
        kind = read_csv_row(csv, &above, error);
    if (kind == CSV_ROW_FAULT) {
        csv->failed = true;
        return tt_fail_at(error, "%s", csv->path);
    }
    bool is_empty = kind == CSV_ROW_EMPTY;
    if (kind == CSV_ROW_END || (is_empty && !csv_rows_follow(csv)))
        return false;
    state->total_is_value |= tt_csv_is_total(scanner);
    if (!state->first_row && !is_empty)
        state->first_row = state->furthest_row = scanner->start.at;
    for (size_t i = 0; i < csv->columns; i++)
        csv->cells[i] = is_empty ? "" : scanner->cells[i];
    return true;
}

static bool is_csv_position(const tt_csv *csv, double number) {
    return !csv->keys && number >= 1 && number <= (double)csv->columns &&
           number == (double)(size_t)number;
}

ptrdiff_t tt_csv_column(tt_csv *csv, const char *name) {
    if (csv->keys)
        return tt_dictionary_find(&csv->keys->names, name);
    ptrdiff_t found = tt_dictionary_find(&csv->state->numbers, name);
    double number;
    if (!csv->has_header && (found >= 0 || (tt_cell_number(name, '.', &number) &&
                                            (number == 0 || is_csv_position(csv, number)))))
        return found;
    found = find_csv_heading(csv, name);
    csv->is_named |= found >= 0;
    if (found >= 0 && !csv->has_header)
        tt_csv_set_header(csv, true);
    return found;
}

void tt_csv_append_columns(const tt_csv *csv, tt_error *error) {
    enum { LISTED_BYTES = 500 };
    if (!csv->has_header) {
        tt_error_append(error, "; it has no header, so give a number from 1 to %zu", csv->columns);
        return;
    }
    size_t listed = 0;
    for (size_t bytes = 0; listed < csv->columns && bytes < LISTED_BYTES; listed++) {
        tt_error_append(error, "%s\"%.60s\"",
                        listed      ? ", "
                        : csv->keys ? "; its keys are "
                                    : "; its columns are ",
                        csv->names[listed]);
        bytes += strlen(csv->names[listed]) + 4;
    }
    if (listed < csv->columns)
        tt_error_append(error, " and %zu more", csv->columns - listed);
}

static bool refuse_csv_name(const tt_csv *csv, const char *name, const char *role,
                            tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: %s: there is no %s \"%s\"", csv->path, role,
                 csv->keys ? "key" : "column", name);
    tt_suggestion suggestion = {.typed = name};
    for (size_t i = 0; csv->has_header && i < csv->columns; i++)
        tt_suggestion_offer(&suggestion, csv->names[i]);
    tt_error hint = {0};
    tt_suggestion_append(&suggestion, &hint);
    tt_error_append(error, "%s", hint.message);
    if (!*hint.message)
        tt_csv_append_columns(csv, error);
    return false;
}

bool tt_csv_find(tt_csv *csv, const cJSON *column, const char *setting, size_t *index,
                 tt_error *error) {
    const char *role = tt_setting_name(setting), *name = cJSON_GetStringValue(column);
    double number = cJSON_GetNumberValue(column);
    char digits[32];
    if (cJSON_IsNumber(column) && !is_csv_position(csv, number)) {
        snprintf(digits, sizeof digits, "%.15g", number);
        name = digits;
    }
    ptrdiff_t found = name ? tt_csv_column(csv, name) : -1;
    *index = (size_t)found;
    if (found >= 0)
        return true;
    if (name && (csv->keys || (cJSON_IsString(column) && !tt_cell_number(name, '.', &number))))
        return refuse_csv_name(csv, name, role, error);
    if (!is_csv_position(csv, number))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: %s: expected a column's name or a number from 1 to %zu, found %s",
                       csv->path, role, csv->columns, tt_json_describe(column).text);
    *index = (size_t)number - 1;
    return true;
}

bool tt_csv_fail_on_line(const tt_csv *csv, size_t line, size_t column, tt_error *error,
                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tt_error_set_list(error, TTRAIN_ERROR_DATA, format, arguments);
    va_end(arguments);
    if (csv->keys && csv->keys->records.array_line && line == csv->line)
        return tt_fail_at(error, "%s: line %zu, record %zu: %s", csv->path, line,
                          csv->keys->records.number, csv->names[column]);
    if (csv->keys)
        return tt_fail_at(error, "%s: line %zu: %s", csv->path, line, csv->names[column]);
    if (!csv->has_header)
        return tt_fail_at(error, "%s: line %zu, column %zu", csv->path, line, column + 1);
    return tt_fail_at(error, "%s: line %zu, column %zu (\"%s\")", csv->path, line, column + 1,
                      csv->names[column]);
}
