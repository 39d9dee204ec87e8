#include "format/csv/scan.h"

#include "base/size.h"
#include "base/utf8.h"
#include "format/ascii.h"
#include "io/file_limits.h"

#include <stdlib.h>
#include <string.h>

#define refuse_csv_cell(scanner, error, ...)              \
    (tt_error_set(error, TTRAIN_ERROR_DATA, __VA_ARGS__), \
     tt_fail_at(error, "line %zu, column %zu", (scanner)->start.line, (scanner)->width + 1))

static bool ends_csv_line(char c) {
    return c == '\n' || c == '\r';
}

static bool ends_csv_row(const tt_csv_scanner *scanner, char c) {
    return ends_csv_line(c) ||
           (c == ';' && scanner->ends_at_semicolon && scanner->width + 1 >= scanner->columns);
}

static bool ends_csv_cell(const tt_csv_scanner *scanner, const char *at) {
    if (*at == scanner->separator)
        return *at != ':' || (at + 1 < scanner->end && at[1] == ':');
    return ends_csv_row(scanner, *at) || (*at == '\t' && scanner->separator == ' ');
}

static size_t measure_csv_separator(const tt_csv_scanner *scanner) {
    return scanner->separator == ':' ? 2 : 1;
}

static bool is_csv_space(char c) {
    return c == ' ' || c == '\t';
}

static const char *skip_csv_spaces(const tt_csv_scanner *scanner, const char *at) {
    while (at < scanner->end && is_csv_space(*at) && !(*at == '\t' && scanner->separator == '\t'))
        at++;
    return at;
}

/* Returns what follows the line ending at `at`, which may be two bytes. */
static const char *skip_csv_line_end(tt_csv_scanner *scanner, const char *at) {
    scanner->next.line++;
    return at + 1 + (*at == '\r' && at + 1 < scanner->end && at[1] == '\n');
}

/* Drops the spaces at either end, the no-break space among them. */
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

static bool store_csv_cell(tt_csv_scanner *scanner, const char *from, const char *to, bool quoted,
                           tt_error *error) {
    if (to - from > TT_MAX_CELL_BYTES)
        return refuse_csv_cell(scanner, error, "this cell is longer than %d MiB",
                               TT_MAX_CELL_BYTES >> 20);
    if (scanner->width == TT_MAX_COLUMNS)
        return tt_fail(error, TTRAIN_ERROR_DATA, "line %zu has more than %d cells",
                       scanner->start.line, TT_MAX_COLUMNS);
    if (!quoted || !scanner->keeps_quoted_spaces)
        trim_csv_cell(&from, &to);
    if (!reserve_csv_text(scanner, (size_t)(to - from) + 1, error))
        return false;
    char *cell = scanner->text + scanner->text_size, *out = cell;
    bool is_ascii = true;
    for (; from < to; from++) {
        is_ascii &= (uint8_t)(*from - 1) < 0x7f;
        *out = *from;
        if (quoted && ends_csv_line(*from)) {
            from = skip_csv_line_end(scanner, from) - 1;
            *out = '\n';
        } else if (quoted && *from == '"') {
            from++;
        }
        out++;
    }
    *out = '\0';
    for (size_t length = 0; !is_ascii && cell < out; cell += length)
        if (!(length = tt_utf8_length(cell)))
            return refuse_csv_cell(
                scanner, error,
                *cell
                    ? "this is not UTF-8 text; if Excel saved it, give %s windows-1252, or else "
                      "the name of its encoding"
                    : "this is not UTF-8 text, since it holds a zero byte; if it is UTF-16 with no "
                      "byte order mark, give %s utf-16le",
                tt_setting_name("data.encoding"));
    scanner->width++;
    if (out > scanner->text + scanner->text_size)
        scanner->filled = scanner->width;
    scanner->text_size = (size_t)(out + 1 - scanner->text);
    return true;
}

/* The end of a cell that is not quoted. It gives up on one that is too long. */
static const char *find_csv_cell_end(const tt_csv_scanner *scanner, const char *at) {
    const char *end =
        scanner->end - at > TT_MAX_CELL_BYTES ? at + TT_MAX_CELL_BYTES + 1 : scanner->end;
    while (at < end && !ends_csv_cell(scanner, at))
        at++;
    return at;
}

/* The first quote after the one at `open` that is not doubled, or NULL. */
static const char *find_closing_quote(const char *open, const char *end) {
    const char *at = open + 1;
    while ((at = memchr(at, '"', (size_t)(end - at))) && at + 1 < end && at[1] == '"')
        at += 2;
    return at;
}

/* Where the cell ends, or NULL if text follows the quote. */
static const char *skip_closing_quote(const tt_csv_scanner *scanner, const char *close) {
    const char *after = scanner->separator == ' ' ? close + 1 : skip_csv_spaces(scanner, close + 1);
    return after == scanner->end || ends_csv_cell(scanner, after) ? after : NULL;
}

static const char *find_csv_line_end(const char *at, const char *end) {
    while (at < end && !ends_csv_line(*at))
        at++;
    return at;
}

/* What a line would hold if it were a row of its own. */
typedef struct {
    size_t width;
    uint64_t figures; /* a bit for each of the first cells that holds digits and no word */
} csv_line_shape;

static bool is_made_of_digits(const char *from, const char *to) {
    bool has_digit = false;
    for (; from < to && *from && strchr("0123456789+-.,:/ T", *from); from++)
        has_digit |= tt_is_digit(*from);
    return has_digit && from == to;
}

static csv_line_shape measure_csv_line(const tt_csv_scanner *scanner, const char *at,
                                       const char *end) {
    for (csv_line_shape shape = {0};; at += measure_csv_separator(scanner)) {
        const char *from = skip_csv_spaces(scanner, at);
        const char *close = from < end && *from == '"' ? find_closing_quote(from, end) : NULL;
        if (!close || !(at = skip_closing_quote(scanner, close)))
            at = find_csv_cell_end(scanner, from);
        if (shape.width < 64 && is_made_of_digits(from, at))
            shape.figures |= UINT64_C(1) << shape.width;
        shape.width++;
        if (at >= end || (*at != scanner->separator && *at != '\t') || !ends_csv_cell(scanner, at))
            return shape;
    }
}

/* Programs that write these often quote nothing, and a text rarely holds one. */
static bool is_rare_separator(char separator) {
    return separator == '\t' || separator == '|' || separator == ':';
}

/* Whether the lines from the row's first to the one that holds `close` are rows themselves, so that
 * the two quotes are only text, as in `"red lid` and `15"`. The first and the last must be as wide
 * as the table, and most of the others. Since prose has commas too, those need more proof. */
static bool quotes_span_rows(const tt_csv_scanner *scanner, const char *close) {
    if (scanner->joins_any_lines || scanner->columns < 2 ||
        scanner->next.line != scanner->start.line)
        return false;
    const char *at = scanner->start.at, *end = find_csv_line_end(at, scanner->end);
    csv_line_shape first = measure_csv_line(scanner, at, end), line = first;
    size_t rows = 1, alike = 1, others = 0;
    while (first.width == scanner->columns && end < close) {
        at = end + 1;
        if ((end = find_csv_line_end(at, scanner->end)) == at)
            continue;
        line = measure_csv_line(scanner, at, end);
        rows += line.width == first.width;
        others += line.width != first.width;
        alike += line.width == first.width && (line.figures & first.figures);
    }
    if (rows < 2 || line.width != first.width || 4 * others > rows)
        return false;
    if (is_rare_separator(scanner->separator) || 2 * alike > rows + 1)
        return rows > 2 || !scanner->expects_quoting;
    return !first.figures && rows > 2 && !scanner->expects_quoting;
}

static bool store_plain_csv_cell(tt_csv_scanner *scanner, const char *from, tt_error *error) {
    scanner->next.at = find_csv_cell_end(scanner, from);
    return store_csv_cell(scanner, from, scanner->next.at, false, error);
}

/* Leaves the scanner at whatever ends the cell. */
static bool scan_csv_cell(tt_csv_scanner *scanner, tt_error *error) {
    const char *from = skip_csv_spaces(scanner, scanner->next.at);
    if (from == scanner->end || *from != '"')
        return store_plain_csv_cell(scanner, from, error);
    const char *close = find_closing_quote(from, scanner->end);
    const char *after = close ? skip_closing_quote(scanner, close) : NULL;
    const char *plain_end = find_csv_cell_end(scanner, from);
    if (after && !(find_csv_line_end(from, close) < close && quotes_span_rows(scanner, close))) {
        scanner->needed_quotes +=
            plain_end < close || memchr(from + 1, '"', (size_t)(close - from - 1));
        scanner->next.at = after;
        return store_csv_cell(scanner, from + 1, close, true, error);
    }
    scanner->literal_quotes++;
    if (after || (close && close < plain_end) || is_rare_separator(scanner->separator))
        return store_plain_csv_cell(scanner, from, error);
    return refuse_csv_cell(
        scanner, error,
        close && find_csv_line_end(from, close) == close
            ? "text follows the closing quote; a quote inside a quoted cell is written twice (\"\")"
            : "the quote that opens this cell is never closed");
}

/* Files that were joined keep the byte-order mark that began each, and the Ctrl-Z that ended it. */
static const char *skip_file_marks(const char *at, const char *end) {
    while (at < end && (*at == '\x1a' || (end - at >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)))
        at += *at == '\x1a' ? 1 : 3;
    return at;
}

static bool scan_csv_line(tt_csv_scanner *scanner, tt_error *error) {
    for (;; scanner->next.at += measure_csv_separator(scanner)) {
        if (!scan_csv_cell(scanner, error))
            return false;
        const char *at = scanner->next.at, *end = scanner->end;
        if (scanner->separator == ' ')
            at = skip_csv_spaces(scanner, at);
        if (at == end || ends_csv_row(scanner, *at)) {
            while (at < end && (*at == ';' || is_csv_space(*at)))
                at++;
            scanner->next.at = at < end && ends_csv_line(*at) ? skip_csv_line_end(scanner, at) : at;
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

bool tt_csv_scan_any(tt_csv_scanner *scanner, tt_error *error) {
    scanner->next.at = skip_file_marks(scanner->next.at, scanner->end);
    scanner->start = scanner->next;
    scanner->width = scanner->filled = scanner->text_size = 0;
    return scanner->next.at == scanner->end ||
           (scan_csv_line(scanner, error) && list_csv_cells(scanner, error));
}

bool tt_csv_scan(tt_csv_scanner *scanner, tt_error *error) {
    do {
        while (scanner->next.at < scanner->end && ends_csv_line(*scanner->next.at))
            scanner->next.at = skip_csv_line_end(scanner, scanner->next.at);
        if (!tt_csv_scan_any(scanner, error))
            return false;
    } while (scanner->width && !scanner->filled);
    return true;
}

tt_bytes tt_csv_row_text(const tt_csv_scanner *scanner) {
    const char *from = scanner->start.at, *to = scanner->next.at;
    while (to > from && ends_csv_line(to[-1]))
        to--;
    return (tt_bytes){(const uint8_t *)from, (size_t)(to - from)};
}

void tt_csv_scanner_free(tt_csv_scanner *scanner) {
    free(scanner->text);
    free((void *)scanner->cells);
    *scanner = (tt_csv_scanner){0};
}
