/* Finds a table's separator, its first row and whether that is a header, from a sample of rows. */
#include "format/csv.h"
#include "format/csv_scan.h"

#include <string.h>

enum { CSV_SAMPLE_ROWS = 200, CSV_SAMPLE_BYTES = 32 << 20, CSV_MOST_TITLES = 50 };

typedef struct {
    tt_csv_place start;
    const char **cells;
    size_t width, filled, values; /* the last counts the cells that are not empty */
    bool before_blank;
} csv_sample_row;

typedef struct {
    csv_sample_row rows[CSV_SAMPLE_ROWS];
    size_t count;
    size_t width, filled; /* the commonest */
    size_t agreeing;      /* rows of that width */
} csv_sample;

static bool keep_sample_row(const tt_csv_scanner *scanner, csv_sample_row *row, tt_arena *arena,
                            tt_error *error) {
    *row = (csv_sample_row){scanner->start, .width = scanner->width, .filled = scanner->filled};
    char *text = tt_arena_allocate(arena, scanner->text_size, 1, error);
    row->cells = (const char **)tt_arena_allocate(arena, row->width, sizeof *row->cells, error);
    if (!text || !row->cells)
        return false;
    memcpy(text, scanner->text, scanner->text_size);
    for (size_t i = 0; i < row->width; i++) {
        row->cells[i] = text + (scanner->cells[i] - scanner->text);
        row->values += row->cells[i][0] != '\0';
    }
    return true;
}

static void measure_sample(csv_sample *sample) {
    size_t most_filled = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const csv_sample_row *row = &sample->rows[i];
        size_t same_width = 0, same_filled = 0;
        for (size_t j = 0; j < sample->count; j++) {
            same_width += sample->rows[j].width == row->width;
            same_filled += sample->rows[j].filled == row->filled;
        }
        if (same_width > sample->agreeing ||
            (same_width == sample->agreeing && row->width > sample->width)) {
            sample->agreeing = same_width;
            sample->width = row->width;
        }
        if (same_filled > most_filled ||
            (same_filled == most_filled && row->filled > sample->filled)) {
            most_filled = same_filled;
            sample->filled = row->filled;
        }
    }
}

/* A fault in the text ends the sample: the separator may be wrong, and if not, reading finds it. */
static bool take_sample(tt_csv_scanner *scanner, tt_csv_place from, char separator,
                        csv_sample *sample, tt_arena *arena, tt_error *error) {
    *sample = (csv_sample){0};
    scanner->next = from;
    scanner->separator = separator;
    for (size_t bytes = 0;
         sample->count < CSV_SAMPLE_ROWS && (bytes < CSV_SAMPLE_BYTES || sample->count < 3);
         bytes += scanner->text_size + 8 * scanner->width) {
        size_t line = scanner->next.line;
        if (!tt_csv_scan(scanner, error)) {
            if (error->status == TTRAIN_ERROR_MEMORY)
                return false;
            break;
        }
        if (!scanner->width)
            break;
        if (sample->count)
            sample->rows[sample->count - 1].before_blank = scanner->start.line > line;
        if (!keep_sample_row(scanner, &sample->rows[sample->count++], arena, error))
            return false;
    }
    measure_sample(sample);
    return true;
}

static const char *sample_cell(const csv_sample *sample, size_t row, size_t column) {
    return column < sample->rows[row].width ? sample->rows[row].cells[column] : "";
}

/* A number or a date, which is rarely a column's name. */
static bool cell_is_figure(const char *cell) {
    double value;
    return tt_cell_number(cell, '.', &value) || tt_cell_number(cell, ',', &value) ||
           tt_cell_is_date(cell);
}

static bool sample_has_figures_below(const csv_sample *sample, size_t row, size_t column) {
    size_t figures = 0, others = 0;
    while (++row < sample->count) {
        const char *cell = sample_cell(sample, row, column);
        if (!tt_cell_is_missing(cell))
            ++*(cell_is_figure(cell) ? &figures : &others);
    }
    return figures > others;
}

/* Above the columns of figures, how many of the row's cells are words, and how many figures. */
typedef struct {
    size_t words, figures;
} csv_headings;

static csv_headings count_headings(const csv_sample *sample, size_t row) {
    csv_headings headings = {0};
    for (size_t column = 0; column < sample->rows[row].filled; column++) {
        const char *cell = sample_cell(sample, row, column);
        if (!tt_cell_is_missing(cell) && sample_has_figures_below(sample, row, column))
            ++*(cell_is_figure(cell) ? &headings.figures : &headings.words);
    }
    return headings;
}

static bool is_plainly_header(const csv_sample *sample, size_t row) {
    csv_headings headings = count_headings(sample, row);
    return headings.words > headings.figures;
}

/* How many numbers the row has, if each is greater than the one before; else 0. */
static size_t count_rising_numbers(const csv_sample_row *row) {
    size_t count = 0;
    double last = 0, value;
    for (size_t i = 0; i < row->filled; i++) {
        if (!tt_cell_number(row->cells[i], '.', &value))
            continue;
        if (count++ && value <= last)
            return 0;
        last = value;
    }
    return count;
}

/* Names that are numbers: pandas' 0, 1, 2 above fractions, or a long run of years or wavelengths.
 */
static bool is_header_of_numbers(const csv_sample *sample, size_t row) {
    enum { LONG_RUN = 10 };
    if (row + 1 == sample->count)
        return false;
    const csv_sample_row *first = &sample->rows[row];
    size_t rising = count_rising_numbers(first), counted = 0;
    for (size_t i = 0; i < first->filled; i++) {
        double value;
        counted += !strchr(first->cells[i], '.') && tt_cell_number(first->cells[i], '.', &value) &&
                   value == (double)counted && strpbrk(sample_cell(sample, row + 1, i), ".,");
    }
    return (rising >= 2 && counted + 1 >= rising && counted >= 2) ||
           (rising >= LONG_RUN && !count_rising_numbers(first + 1));
}

static bool guess_header(const csv_sample *sample, size_t row) {
    csv_headings headings = count_headings(sample, row);
    if (headings.words && headings.words >= headings.figures)
        return true;
    if (headings.figures)
        return is_header_of_numbers(sample, row);
    /* Among words, a name is one that does not come again. */
    for (size_t column = 0; column < sample->rows[row].filled; column++) {
        const char *cell = sample_cell(sample, row, column);
        if (cell_is_figure(cell))
            return false;
        for (size_t below = row + 1; *cell && below < sample->count; below++)
            if (strcmp(cell, sample_cell(sample, below, column)) == 0)
                return false;
    }
    return true;
}

static bool is_surely_title(const csv_sample *sample, const csv_sample_row *row) {
    return row->width < TT_MIN(sample->width, sample->filled) ||
           (sample->filled > 1 && row->filled == 1 && !cell_is_figure(row->cells[0]) &&
            !tt_cell_is_missing(row->cells[0]));
}

/* A spreadsheet pads a title to the table's width, so only a header below it gives it away. */
static bool may_be_title(const csv_sample *sample, const csv_sample_row *row) {
    return is_surely_title(sample, row) || 2 * row->values <= sample->filled || row->before_blank ||
           row->filled > sample->width || row->cells[0][0] == '#';
}

static size_t count_titles(const csv_sample *sample) {
    size_t most = TT_MIN(sample->count - 1, (size_t)CSV_MOST_TITLES), sure = 0;
    while (sure < most && is_surely_title(sample, &sample->rows[sure]))
        sure++;
    size_t titles = sure;
    for (size_t row = sure; row < most && may_be_title(sample, &sample->rows[row]); row++)
        if (!is_surely_title(sample, &sample->rows[row + 1]) && is_plainly_header(sample, row + 1))
            titles = row + 1;
    return titles;
}

static bool lay_out_sample(const csv_sample *sample, tt_csv_layout *layout, tt_error *error) {
    size_t titles = count_titles(sample);
    const csv_sample_row *first = &sample->rows[titles];
    *layout = (tt_csv_layout){first->start, titles, TT_MAX(first->filled, sample->width),
                              .has_header = guess_header(sample, titles)};
    if (layout->has_header) /* a cell beyond the header's is a fault, unless it is empty */
        layout->columns = TT_MIN(layout->columns, first->width);
    if (!titles || (layout->has_header && is_plainly_header(sample, titles)))
        return true;
    /* What looked like a title may be a header that is too short, or a row that is. */
    const csv_sample_row *above = first - 1;
    if (above->filled + 1 == sample->width && above->filled > 1 && !above->before_blank &&
        !cell_is_figure(above->cells[0]) && !cell_is_figure(above->cells[above->filled - 1])) {
        *layout = (tt_csv_layout){above->start, titles - 1, sample->width, true, true};
        return true;
    }
    return layout->has_header || above->cells[0][0] == '#' || above->before_blank ||
           (2 * above->values <= sample->filled && !cell_is_figure(above->cells[0])) ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "line %zu has %zu cell%s, but the rows below it have %zu", above->start.line,
                   above->width, above->width == 1 ? "" : "s", sample->width);
}

/* Spaces part the words of a text too, so they count only between figures. */
static bool sample_is_table(const csv_sample *sample, char separator) {
    if (sample->width < 2 || separator != ' ')
        return sample->width >= 2;
    const csv_sample_row *last = &sample->rows[sample->count - 1];
    size_t numbers = 0;
    double value;
    for (size_t i = 0; i < last->width; i++)
        numbers += tt_cell_number(last->cells[i], '.', &value);
    return numbers >= 2 && 2 * numbers >= last->width;
}

/* The one that gives the most rows one width. Of equals the first wins: "1,5;2,5" has 2 cells. */
static bool choose_separator(tt_csv_scanner *scanner, tt_csv_place from, csv_sample *sample,
                             char *chosen, tt_error *error) {
    size_t best = 0;
    *chosen = ',';
    for (const char *separator = "\t;,| "; *separator; separator++) {
        tt_arena arena = {0};
        bool taken = take_sample(scanner, from, *separator, sample, &arena, error);
        if (taken && sample->agreeing > best && sample_is_table(sample, *separator)) {
            best = sample->agreeing;
            *chosen = *separator;
        }
        tt_arena_free(&arena);
        if (!taken)
            return false;
    }
    return true;
}

bool tt_csv_find_layout(tt_csv_scanner *scanner, tt_csv_layout *layout, tt_error *error) {
    tt_csv_place from = scanner->next;
    tt_arena arena = {0};
    csv_sample *sample = tt_arena_allocate(&arena, 1, sizeof *sample, error);
    char separator;
    bool found = sample && choose_separator(scanner, from, sample, &separator, error) &&
                 take_sample(scanner, from, separator, sample, &arena, error);
    if (found && sample->count) {
        found = lay_out_sample(sample, layout, error);
    } else if (found) {
        scanner->next = from;
        found = tt_csv_scan(scanner, error) && tt_fail(error, TTRAIN_ERROR_DATA, "it has no rows");
    }
    tt_arena_free(&arena);
    return found;
}
