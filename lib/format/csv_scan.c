#include "format/csv_scan.h"

#include "base/size.h"
#include "base/utf8.h"
#include "format/file_limits.h"

#include <stdlib.h>
#include <string.h>

static bool refuse_csv_cell(const tt_csv_scanner *scanner, const char *cause, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA, "line %zu, column %zu: %s", scanner->start.line,
                   scanner->width + 1, cause);
}

static bool ends_csv_line(char c) {
    return c == '\n' || c == '\r';
}

static bool ends_csv_cell(char c, char separator) {
    return c == separator || ends_csv_line(c) || (c == '\t' && separator == ' ');
}

static bool is_csv_space(char c) {
    return c == ' ' || c == '\t';
}

static const char *skip_csv_spaces(const tt_csv_scanner *scanner, const char *at) {
    while (at < scanner->end && is_csv_space(*at) && !(*at == '\t' && scanner->separator == '\t'))
        at++;
    return at;
}

/* From a line ending, which may be two bytes, to what follows it. */
static const char *pass_csv_line_end(tt_csv_scanner *scanner, const char *at) {
    scanner->next.line++;
    return at + 1 + (*at == '\r' && at + 1 < scanner->end && at[1] == '\n');
}

/* Without spaces at either end, the no-break space among them. */
static void trim_csv_cell(const char **from, const char **to) {
    while (*from < *to &&
           (is_csv_space(**from) || (*to - *from > 1 && !memcmp(*from, "\xc2\xa0", 2))))
        *from += is_csv_space(**from) ? 1 : 2;
    while (*from < *to &&
           (is_csv_space((*to)[-1]) || (*to - *from > 1 && !memcmp(*to - 2, "\xc2\xa0", 2))))
        *to -= is_csv_space((*to)[-1]) ? 1 : 2;
}

static bool reserve_csv_text(tt_csv_scanner *scanner, size_t more, tt_error *error) {
    size_t capacity;
    if (more <= scanner->text_capacity - scanner->text_size)
        return true;
    char *text = tt_size_multiply(scanner->text_size + more, 2, &capacity)
                     ? realloc(scanner->text, capacity)
                     : NULL;
    if (!text)
        return tt_fail_memory(error);
    scanner->text = text;
    scanner->text_capacity = capacity;
    return true;
}

static bool keep_csv_cell(tt_csv_scanner *scanner, const char *from, const char *to, bool quoted,
                          tt_error *error) {
    if (to - from > TT_MAX_CELL_BYTES)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "line %zu, column %zu: this cell is longer than %d MiB", scanner->start.line,
                       scanner->width + 1, TT_MAX_CELL_BYTES >> 20);
    if (scanner->width == TT_MAX_COLUMNS)
        return tt_fail(error, TTRAIN_ERROR_DATA, "line %zu has more than %d cells",
                       scanner->start.line, TT_MAX_COLUMNS);
    trim_csv_cell(&from, &to);
    if (!reserve_csv_text(scanner, (size_t)(to - from) + 1, error))
        return false;
    char *cell = scanner->text + scanner->text_size, *out = cell;
    bool is_ascii = true;
    for (; from < to; from++) {
        is_ascii &= (uint8_t)(*from - 1) < 0x7f;
        *out = *from;
        if (quoted && ends_csv_line(*from)) {
            from = pass_csv_line_end(scanner, from) - 1;
            *out = '\n';
        } else if (quoted && *from == '"') {
            from++;
        }
        out++;
    }
    *out = '\0';
    for (size_t length = 0; !is_ascii && cell < out; cell += length)
        if (!(length = tt_utf8_length(cell)))
            return refuse_csv_cell(scanner, "this is not UTF-8 text; save the file as CSV in UTF-8",
                                   error);
    scanner->width++;
    if (out > scanner->text + scanner->text_size)
        scanner->filled = scanner->width;
    scanner->text_size = (size_t)(out + 1 - scanner->text);
    return true;
}

/* Leaves the scanner at whatever ends the cell. */
static bool scan_csv_cell(tt_csv_scanner *scanner, tt_error *error) {
    const char *from = skip_csv_spaces(scanner, scanner->next.at), *to = from, *end = scanner->end;
    if (from == end || *from != '"') {
        end = end - from > TT_MAX_CELL_BYTES ? from + TT_MAX_CELL_BYTES + 1 : end;
        while (to < end && !ends_csv_cell(*to, scanner->separator))
            to++;
        scanner->next.at = to;
        return keep_csv_cell(scanner, from, to, false, error);
    }
    for (to = ++from; (to = memchr(to, '"', (size_t)(end - to))) && to + 1 < end && to[1] == '"';)
        to += 2;
    if (!to)
        return refuse_csv_cell(scanner, "the quote that opens this cell is never closed", error);
    const char *after = scanner->separator == ' ' ? to + 1 : skip_csv_spaces(scanner, to + 1);
    if (after < end && !ends_csv_cell(*after, scanner->separator))
        return refuse_csv_cell(scanner,
                               "text follows the closing quote; a quote inside a quoted cell is "
                               "written twice (\"\")",
                               error);
    scanner->next.at = after;
    return keep_csv_cell(scanner, from, to, true, error);
}

static bool scan_csv_line(tt_csv_scanner *scanner, tt_error *error) {
    scanner->start = scanner->next;
    scanner->width = scanner->text_size = 0;
    for (;; scanner->next.at++) {
        if (!scan_csv_cell(scanner, error))
            return false;
        const char *at = scanner->next.at;
        if (scanner->separator == ' ')
            at = skip_csv_spaces(scanner, at);
        if (at == scanner->end || ends_csv_line(*at)) {
            scanner->next.at = at == scanner->end ? at : pass_csv_line_end(scanner, at);
            return true;
        }
    }
}

static bool list_csv_cells(tt_csv_scanner *scanner, tt_error *error) {
    if (scanner->width > scanner->cell_capacity) {
        free((void *)scanner->cells);
        scanner->cells = (const char **)calloc(scanner->width, sizeof *scanner->cells);
        scanner->cell_capacity = scanner->cells ? scanner->width : 0;
        if (!scanner->cells)
            return tt_fail_memory(error);
    }
    const char *cell = scanner->text;
    for (size_t i = 0; i < scanner->width; i++, cell += strlen(cell) + 1)
        scanner->cells[i] = cell;
    return true;
}

bool tt_csv_scan(tt_csv_scanner *scanner, tt_error *error) {
    for (scanner->filled = 0; !scanner->filled;) {
        scanner->width = 0;
        while (scanner->next.at < scanner->end && ends_csv_line(*scanner->next.at))
            scanner->next.at = pass_csv_line_end(scanner, scanner->next.at);
        if (scanner->next.at == scanner->end)
            return true;
        if (!scan_csv_line(scanner, error))
            return false;
    }
    return list_csv_cells(scanner, error);
}

void tt_csv_scanner_free(tt_csv_scanner *scanner) {
    free(scanner->text);
    free((void *)scanner->cells);
    *scanner = (tt_csv_scanner){0};
}
