/* What the files of the CSV reader share: cutting text into rows, and finding where a table starts.
 * A scanner borrows its text, and owns its latest row until tt_csv_scanner_free. */
#ifndef TT_FORMAT_CSV_SCAN_H
#define TT_FORMAT_CSV_SCAN_H

#include "format/file.h"

typedef struct {
    const char *at;
    size_t line;
} tt_csv_place;

typedef struct {
    tt_csv_place next;
    const char *end;
    char separator; /* a space stands for any run of spaces and tabs */

    tt_csv_place start; /* of the latest row */
    const char **cells; /* [width] */
    size_t width;       /* 0 at the end of the text */
    size_t filled;      /* the width without the empty cells at the end; never 0 for a row */

    char *text; /* the cells, one after another */
    size_t text_size, text_capacity, cell_capacity;
} tt_csv_scanner;

/* Reads the next row that is not blank. The message gives the line and column. */
bool tt_csv_scan(tt_csv_scanner *scanner, tt_error *error);

void tt_csv_scanner_free(tt_csv_scanner *scanner);

typedef struct {
    tt_csv_place start; /* of the header or the first row */
    size_t titles, columns;
    bool has_header;
    bool names_rows; /* as R writes: the header has no cell above the first column */
} tt_csv_layout;

/* Judges by the first rows from the scanner's place on, and sets its separator. */
bool tt_csv_find_layout(tt_csv_scanner *scanner, tt_csv_layout *layout, tt_error *error);

#endif
