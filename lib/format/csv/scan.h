/* Cuts delimited text into rows of cells. A scanner borrows its text, and owns its latest row until
 * tt_csv_scanner_free. */
#ifndef TT_FORMAT_CSV_SCAN_H
#define TT_FORMAT_CSV_SCAN_H

#include "io/file.h"

typedef struct {
    const char *at;
    size_t line;
} tt_csv_place;

typedef struct {
    tt_csv_place next;
    const char *end;
    char separator;         /* a space stands for any run of spaces and tabs, and a colon for two */
    size_t columns;         /* the usual width of a line, or 0 */
    bool ends_at_semicolon; /* as a row does at a line break */
    bool expects_quoting;   /* the first rows have cells that needed their quotes */
    bool keeps_quoted_spaces; /* at the ends of a cell */
    bool joins_any_lines;     /* between two quotes, even if they look like rows */

    /* How many cells have started with a quote that they needed, and with one that is only text. */
    size_t needed_quotes, literal_quotes;

    tt_csv_place start; /* of the latest row */
    const char **cells; /* [width] */
    size_t width;       /* 0 at the end of the text */
    size_t filled;      /* the width without the empty cells at the end */

    char *text; /* the cells, one after another */
    size_t text_size, text_capacity, cell_capacity;
} tt_csv_scanner;

/* Reads the next row, which may be blank. The message gives the line and column. */
bool tt_csv_scan_any(tt_csv_scanner *scanner, tt_error *error);

/* Reads the next row that holds a value. */
bool tt_csv_scan(tt_csv_scanner *scanner, tt_error *error);

void tt_csv_scanner_free(tt_csv_scanner *scanner);

/* The text of the latest row, without a byte-order mark or a line break. */
tt_bytes tt_csv_row_text(const tt_csv_scanner *scanner);

#endif
