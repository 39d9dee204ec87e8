/* What the files of the tables' reader share. A table is read in up to three passes: a survey of
 * what its cells hold, statistics of the training rows if it is being fitted, and the encoding. An
 * example is a window of rows, of length 1 unless the table is a series. All but the dictionaries
 * and the CSV reader lives in the dataset's arena. */
#ifndef TT_DATA_TABLE_H
#define TT_DATA_TABLE_H

#include "base/dictionary.h"
#include "data/dataset.h"
#include "data/source.h"
#include "format/csv.h"

typedef enum {
    TT_COLUMN_UNUSED,
    TT_COLUMN_NUMBER,
    TT_COLUMN_CATEGORY,
    TT_COLUMN_TARGET,
    TT_COLUMN_RECORDING,
    TT_COLUMN_UNDECIDED /* an input, until it has been surveyed */
} tt_column_role;

/* How often something occurs, and where first. */
typedef struct {
    size_t count, line;
    const char *cell;
} tt_sighting;

typedef struct {
    size_t values, dates;  /* the cells that are not missing, and those of them that are dates */
    tt_sighting words;     /* not a number, whichever the decimal mark */
    tt_sighting units;     /* of those, a number but for a unit */
    tt_sighting negatives; /* or but for brackets or a minus behind it */
    tt_sighting points, commas, either;  /* a number with only that mark; another with each */
    size_t fractions, rises, increments; /* the last two from the number before */
    double latest;
} tt_column_survey;

typedef struct {
    const char *name;
    tt_column_role role;

    /* Fitted */
    double mean, std;
    bool flagged;             /* a further feature says whether the number is missing */
    tt_dictionary categories; /* "" stands for a missing one */
    tt_case_index category_index;

    /* In this file */
    ptrdiff_t at;       /* -1 if it is absent, or not needed */
    char mark;          /* decimal */
    bool forced;        /* the spec gave it its role */
    const char *reason; /* why it is unused */
    tt_column_survey survey;
    tt_sighting unseen, filled, far;
} tt_column;

typedef enum {
    TT_TABLE_UNLABELLED,
    TT_TABLE_CLASSES,
    TT_TABLE_BINARY,
    TT_TABLE_VALUES
} tt_table_task;

typedef struct {
    tt_dataset *dataset;
    tt_csv csv;
    tt_table_task task;
    bool named;         /* the training file had a header */
    tt_column *columns; /* in the order of the training file */
    size_t column_count;
    tt_column **inputs, **targets, *recording;
    size_t input_count, target_count, features;
    bool reads_targets;
    tt_dictionary labels; /* the model's classes */
    tt_case_index label_index;
    size_t length; /* of a window */
    bool channels_first;

    size_t rows, recordings;
    size_t *lines;       /* [rows] */
    bool *begins;        /* [rows]: whether a recording begins here */
    tt_dictionary found; /* the labels of this file */
    float *cells;        /* [rows, input_count]: standardised, a category's index or -1, or NaN */
    float *row_targets;  /* [rows, target_count]: standardised, an index into `found`, or NaN */

    size_t examples;
    size_t *starts;   /* [examples]: the first row of each */
    size_t *answers;  /* [examples]: the row that holds its target */
    int32_t *classes; /* [found.count]: the class of each label, or -1 */
    char *row_name;   /* room for the latest that was asked for */
} tt_table;

static inline bool tt_table_has_labels(const tt_table *table) {
    return table->task == TT_TABLE_CLASSES || table->task == TT_TABLE_BINARY;
}

static inline size_t tt_column_features(const tt_column *column) {
    return column->role == TT_COLUMN_CATEGORY ? (size_t)column->categories.count
                                              : 1U + column->flagged;
}

static inline int32_t tt_find_category(const tt_column *column, const char *word) {
    return tt_find_in_any_case(&column->categories, &column->category_index, word);
}

static inline void *tt_table_allocate(const tt_table *table, size_t count, size_t size,
                                      tt_error *error) {
    return tt_arena_allocate(&table->dataset->arena, count, size, error);
}

/* For "%zu row%s". */
static inline const char *tt_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* table_columns.c: which column is what. */

bool tt_table_open(tt_table *table, tt_dataset *dataset, const cJSON *document, tt_error *error);
void tt_table_close(tt_table *table);

/* Makes the file's columns the table's, with the roles that the settings give them. */
bool tt_table_name_columns(tt_table *table, bool with_target, tt_error *error);

/* Finds the fitted columns in the file. */
bool tt_table_match_columns(tt_table *table, tt_error *error);

/* Lists the inputs and targets by their present roles, and counts the features. */
bool tt_table_list_columns(tt_table *table, tt_error *error);

/* table_survey.c: the first pass. */

bool tt_table_survey(tt_table *table, tt_error *error);

/* The cells of a surveyed column that are not numbers. */
tt_sighting tt_column_strays(const tt_column *column);

/* Counts the latest row's cell. */
bool tt_table_sight(const tt_table *table, const tt_column *column, tt_sighting *sighting,
                    tt_error *error);

/* The latest row's cell; NaN if it is missing. */
bool tt_table_number(const tt_table *table, const tt_column *column, double *value,
                     tt_error *error);

typedef struct {
    char text[32];
} tt_label_room;

/* The latest row's cell as a label or category: "" if it is missing, and 3 for 3.0. */
const char *tt_table_word(const tt_table *table, const tt_column *column, tt_label_room *room);

/* table_examples.c: windows, and which are held out. */

bool tt_table_choose_window(tt_table *table, const cJSON *document, tt_error *error);

/* Also sets the dataset's `rows`, `used` and `held_out`. */
bool tt_table_make_examples(tt_table *table, tt_error *error);

/* table_labels.c */

bool tt_table_fit_labels(tt_table *table, tt_error *error);

/* Gives this file's labels their classes, and sets aside the examples of those that have none. */
bool tt_table_match_labels(tt_table *table, bool extends, tt_error *error);

/* For qsort, of `const char *`: numbers by value, then texts, with "a2" before "a10". */
int tt_compare_labels(const void *first, const void *second);

/* table_fit.c: the second pass. `width` is how many features the spec asks for, or 0. */

bool tt_table_fit(tt_table *table, size_t width, tt_error *error);

/* table_fitted.c: to and from the dataset's `fitted`. */

bool tt_table_write_fitted(const tt_table *table, tt_error *error);
bool tt_table_read_fitted(tt_table *table, const cJSON *fitted, tt_error *error);

/* table_source.c: a table of numbers as the arrays x and y, for a model that fits nothing. */

tt_source *tt_table_as_source(tt_dataset *dataset, const cJSON *document, tt_error *error);

#endif
