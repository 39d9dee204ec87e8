/* Rows of delimited UTF-8 text, as people and spreadsheets save it: with commas, semicolons, tabs,
 * bars, "::" or spaces between cells, any line ending, a byte-order mark, quoted line breaks, blank
 * rows, comments, a title, units, a footer or no header at all. A tt_csv borrows the bytes and the
 * path, and owns the rest until tt_csv_close. Messages name the file, the line and the column.
 *
 *     while (tt_csv_next(&csv, error))
 *         use(csv.cells[column]);
 *     return !csv.failed;
 */
#ifndef TT_FORMAT_CSV_READER_H
#define TT_FORMAT_CSV_READER_H

#include "base/arena.h"
#include "base/json.h"
#include "format/cell.h"
#include "format/csv/scan.h"
#include "format/words.h"
#include "io/file.h"

typedef struct {
    const char *path;
    const tt_file *file;
    char separator;
    size_t columns;
    bool has_header;    /* a guess, until tt_csv_find or tt_csv_set_header decides it */
    bool is_named;      /* tt_csv_column has found a name in the first row, so it is no guess */
    const char **names; /* [columns], distinct; "column 3" where the file gives none */
    size_t first_line;  /* of the header, or without one of the first row */
    size_t titles;      /* how many lines of text above that were skipped */
    size_t most_rows;   /* the file has no more than this */

    /* A caller sets this to be given the rows between others that hold no value, such as ",,". */
    bool keeps_empty_rows;
    bool keeps_quoted_spaces; /* and this, for the spaces at the ends of a quoted cell */
    /* Two rules of 0.1.0. By the first, units and totals are rows, and any lines between two quotes
     * are one cell. By either, a semicolon at the end of a row belongs to the last cell. */
    bool legacy_rows, legacy_semicolons;
    /* NULL, or [columns], each of which may be NULL: words that make a row data, as "Total" does
     * where it is a brand. */
    const tt_dictionary **categories;
    size_t notes, first_note; /* the lines of units and footers passed so far, and the first one */

    /* The latest row, until the next is read. */
    const char **cells; /* [columns], unquoted, without the spaces around them */
    size_t line;        /* where it starts, from 1 */
    bool failed;

    struct tt_csv_keys *keys; /* of JSON records (keys.h); NULL for delimited text */
    struct tt_csv_state *state;
    tt_arena arena;
} tt_csv;

/* `file`, which may be NULL, is the one that the bytes lie in. Close it even if this fails. Closing
 * a zeroed one does nothing. */
bool tt_csv_open(tt_csv *csv, tt_bytes bytes, const tt_file *file, const char *path,
                 tt_error *error);
void tt_csv_close(tt_csv *csv);

/* The same for JSON records, whose keys are the columns. They go by name alone, the header cannot
 * be overruled, and there is no seeking. */
bool tt_csv_open_records(tt_csv *csv, const tt_file *file, double memory_limit, const char *path,
                         tt_error *error);

/* False at the end, or with `failed` and the error set. Blank rows are passed over. */
bool tt_csv_next(tt_csv *csv, tt_error *error);

/* Goes back to before the first row. */
void tt_csv_rewind(tt_csv *csv);

/* Where the latest row starts. After a seek to it, tt_csv_next reads that row again. */
tt_csv_place tt_csv_tell(const tt_csv *csv);
void tt_csv_seek(tt_csv *csv, tt_csv_place place);

/* Overrules the guess, and rewinds. */
void tt_csv_set_header(tt_csv *csv, bool has_header);

/* The index of the column of this name, or -1. Case and Unicode form matter only between names that
 * differ in nothing else. A name that the first row holds shows that row to be the header, unless
 * it could be a column's number. */
ptrdiff_t tt_csv_column(tt_csv *csv, const char *name);

/* Finds the column that a user gave for a `setting` such as "data.target": a name, or a number from
 * 1, as a JSON number or string. On failure the message suggests a name or lists them. */
bool tt_csv_find(tt_csv *csv, const cJSON *column, const char *setting, size_t *index,
                 tt_error *error);

/* Appends `; its columns are "a", "b"` to the message. */
void tt_csv_append_columns(const tt_csv *csv, tt_error *error);

/* Fail with `my.csv: line 7, column 3 ("age"): <message>`. The second is for the latest row. */
bool tt_csv_fail_on_line(const tt_csv *csv, size_t line, size_t column, tt_error *error,
                         const char *format, ...) TT_PRINTF(5, 6);
#define tt_csv_fail(csv, ...) tt_csv_fail_on_line(csv, (csv)->line, __VA_ARGS__)

#endif
