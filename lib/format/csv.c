#include "format/csv.h"

#include "base/dictionary.h"
#include "base/suggest.h"
#include "format/csv_scan.h"

#include <string.h>

struct tt_csv_state {
    tt_csv_scanner scanner;
    tt_csv_layout layout;
    tt_csv_place second_row;
    const char **first_cells; /* [columns] */
    tt_dictionary headings;   /* the names if the first row is a header */
    tt_dictionary numbers;    /* and if it is not */
    tt_case_index heading_index;
};

/* Those that are not empty. */
static size_t count_csv_lines(const tt_file *file, const char *at, const char *end) {
    size_t lines = 0;
    for (bool follows_break = true; at < end; at++) {
        if ((uintptr_t)at % TT_FILE_STRIDE == 0)
            tt_file_release(file);
        bool is_break = *at == '\n' || *at == '\r';
        lines += follows_break && !is_break;
        follows_break = is_break;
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
    return tt_case_index_make(&state->heading_index, &state->headings, &csv->arena, error);
}

static bool start_csv(tt_csv *csv, tt_bytes bytes, tt_error *error) {
    const char *text = bytes.size ? (const char *)bytes.data : "", *end = text + bytes.size;
    if (bytes.size >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "line 1, column 1: this is UTF-16 text; save the file as CSV in UTF-8");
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
    csv->most_rows = count_csv_lines(csv->file, state->layout.start.at, end);
    return read_csv_names(csv, error);
}

bool tt_csv_open(tt_csv *csv, tt_bytes bytes, const tt_file *file, const char *path,
                 tt_error *error) {
    *csv = (tt_csv){.path = path, .file = file};
    if (!start_csv(csv, bytes, error))
        return tt_fail_at(error, "%s", path);
    tt_csv_set_header(csv, csv->state->layout.has_header);
    return true;
}

void tt_csv_close(tt_csv *csv) {
    if (csv->state) {
        tt_csv_scanner_free(&csv->state->scanner);
        tt_dictionary_free(&csv->state->headings);
        tt_dictionary_free(&csv->state->numbers);
    }
    tt_arena_free(&csv->arena);
    *csv = (tt_csv){0};
}

void tt_csv_rewind(tt_csv *csv) {
    csv->state->scanner.next = csv->has_header ? csv->state->second_row : csv->state->layout.start;
    csv->failed = false;
}

void tt_csv_set_header(tt_csv *csv, bool has_header) {
    csv->has_header = has_header;
    csv->names = has_header ? csv->state->headings.words : csv->state->numbers.words;
    tt_csv_rewind(csv);
}

/* As in files that were joined end to end. */
static bool csv_row_repeats_header(const tt_csv *csv) {
    for (size_t i = 0; i < csv->columns; i++)
        if (strcmp(csv->cells[i], csv->state->first_cells[i]) != 0)
            return false;
    return csv->has_header && csv->columns > 1;
}

static bool refuse_csv_width(const tt_csv *csv, tt_error *error) {
    size_t width = csv->state->scanner.width;
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "line %zu, column %zu: this row has %zu cell%s, but the table has %zu; %s",
                   csv->line, TT_MIN(width, csv->columns) + 1, width, width == 1 ? "" : "s",
                   csv->columns,
                   width < csv->columns ? "a missing value still needs its separator"
                                        : "a cell that holds the separator needs quotes");
}

bool tt_csv_next(tt_csv *csv, tt_error *error) {
    tt_csv_scanner *scanner = &csv->state->scanner;
    while (tt_csv_scan(scanner, error)) {
        if (!scanner->width)
            return false;
        tt_file_scanned(csv->file, scanner->start.at,
                        (size_t)(scanner->next.at - scanner->start.at));
        csv->line = scanner->start.line;
        if (scanner->width >= csv->columns && scanner->filled <= csv->columns) {
            memcpy((void *)csv->cells, (const void *)scanner->cells,
                   csv->columns * sizeof *csv->cells);
            if (!csv_row_repeats_header(csv))
                return true;
        } else if (strncmp(scanner->cells[0], "# ", 2) != 0) {
            refuse_csv_width(csv, error);
            break;
        }
    }
    csv->failed = true;
    return tt_fail_at(error, "%s", csv->path);
}

static ptrdiff_t find_csv_heading(const tt_csv *csv, const char *name) {
    return tt_find_in_any_case(&csv->state->headings, &csv->state->heading_index, name);
}

ptrdiff_t tt_csv_column(tt_csv *csv, const char *name) {
    if (csv->has_header)
        return find_csv_heading(csv, name);
    ptrdiff_t found = tt_dictionary_find(&csv->state->numbers, name);
    double number;
    if (found >= 0 || tt_cell_number(name, '.', &number))
        return found;
    found = find_csv_heading(csv, name);
    if (found >= 0)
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
        tt_error_append(error, "%s\"%.60s\"", listed ? ", " : "; its columns are ",
                        csv->names[listed]);
        bytes += strlen(csv->names[listed]) + 4;
    }
    if (listed < csv->columns)
        tt_error_append(error, " and %zu more", csv->columns - listed);
}

void tt_csv_explain_absence(const tt_csv *csv, const char *name, tt_error *error) {
    const char *twice =
        tt_find_two_spellings((ttrain_names){&name, 1}, tt_words_of(&csv->state->headings));
    if (twice)
        tt_error_append(error, "; " TT_TWO_SPELLINGS, twice);
    tt_csv_append_columns(csv, error);
}

static bool refuse_csv_name(const tt_csv *csv, const char *name, const char *role,
                            tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: %s: there is no column \"%s\"", csv->path, role,
                 name);
    tt_suggestion suggestion = {.typed = name};
    bool differs_visibly =
        !tt_find_two_spellings((ttrain_names){&name, 1}, tt_words_of(&csv->state->headings));
    for (size_t i = 0; csv->has_header && differs_visibly && i < csv->columns; i++)
        tt_suggestion_offer(&suggestion, csv->names[i]);
    size_t length = strlen(error->message);
    tt_suggestion_append(&suggestion, error);
    if (strlen(error->message) == length)
        tt_csv_explain_absence(csv, name, error);
    return false;
}

bool tt_csv_find(tt_csv *csv, const cJSON *column, const char *role, size_t *index,
                 tt_error *error) {
    const char *name = cJSON_GetStringValue(column);
    ptrdiff_t found = name ? tt_csv_column(csv, name) : -1;
    *index = (size_t)found;
    if (found >= 0)
        return true;
    double number = cJSON_GetNumberValue(column);
    if (name && !tt_cell_number(name, '.', &number))
        return refuse_csv_name(csv, name, role, error);
    if (!(number >= 1 && number <= (double)csv->columns) || number != (double)(size_t)number)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: %s: expected a column's name or a number from 1 to %zu, found %s",
                       csv->path, role, csv->columns, tt_json_describe(column).text);
    *index = (size_t)number - 1;
    return true;
}

bool tt_csv_fail(const tt_csv *csv, size_t column, tt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tt_error_set_list(error, TTRAIN_ERROR_DATA, format, arguments);
    va_end(arguments);
    if (!csv->has_header)
        return tt_fail_at(error, "%s: line %zu, column %zu", csv->path, csv->line, column + 1);
    return tt_fail_at(error, "%s: line %zu, column %zu (\"%s\")", csv->path, csv->line, column + 1,
                      csv->names[column]);
}
