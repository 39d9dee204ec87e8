/* A table while it is read: the state that every file of this folder works on. reader.c takes it
 * through the steps in steps.h, which are built on four parts, each on those before it:
 * vocabulary.h (labels and categories), profile.h (what each column's cells hold), order.h (a
 * series' clock) and rows.h (encoded rows in memory).
 *
 * An example is a window of rows, of length 1 unless the table is a series. All but the
 * dictionaries and the CSV reader lives in the dataset's arena. */
#ifndef TT_DATA_TABLE_TABLE_H
#define TT_DATA_TABLE_TABLE_H

#include "data/dataset.h"
#include "format/csv/reader.h"
#include "format/timestamp.h"

typedef enum {
    TT_COLUMN_UNUSED,
    TT_COLUMN_NUMBER,
    TT_COLUMN_CATEGORY,
    TT_COLUMN_TARGET,
    TT_COLUMN_RECORDING,
    TT_COLUMN_TEXT,     /* see texts.h */
    TT_COLUMN_UNDECIDED /* an input, until its cells have been read */
} tt_column_role;

/* What an unused column holds, where that lets a message give advice. */
typedef enum { TT_UNUSED_OTHER, TT_UNUSED_ID, TT_UNUSED_TIME, TT_UNUSED_TEXT } tt_unused_kind;

/* How often a kind of cell occurs, and where first. */
typedef struct {
    size_t count, line;
    const char *cell;
    size_t record; /* see tt_table_record_number */
} tt_occurrences;

enum { TT_FEW_VALUES = 16 };

/* Beyond this many standard deviations, a number grows only as its logarithm. */
enum { TT_TABLE_LINEAR_RANGE = 5 };

/* What the first pass found in a column. */
typedef struct {
    size_t values, dates; /* the cells that are not missing, and those of them that are dates */
    size_t placeholders;  /* such as "None", which are missing only among numbers */
    tt_occurrences words; /* not a number, whichever the decimal mark */
    tt_occurrences units, other_units;     /* numbers with `unit`, and with another */
    tt_occurrences points, commas, either; /* fits that mark alone; differs with each */
    const char *unit;                      /* the first that was seen */
    tt_date_evidence *date_evidence;       /* of a series' dates, or NULL */

    size_t numbers, bare;         /* the second have no unit and are not 0 */
    size_t fractions, increments; /* the second are 1 more than the number before */
    double first, latest, low, high;
    double step; /* that divides the differences between whole numbers */
    double distinct[TT_FEW_VALUES];
    int distinct_count; /* one more than that if there are more */
} tt_column_profile;

/* The labels or categories in one file. */
typedef struct {
    tt_dictionary cells;   /* as they are written */
    tt_occurrences *seen;  /* [cells.count] */
    int32_t *word_of_cell; /* [cells.count]: an index into `words`, or -1 for a missing label */
    tt_dictionary words;   /* as they are stored; "" stands for a missing category */
    int32_t *matches;      /* [words.count]: the model's class or category, or -1 */
} tt_vocabulary;

typedef struct {
    const char *name;
    tt_column_role role;

    /* Fitted */
    double mean, std;
    const char *unit;    /* or NULL */
    bool flagged;        /* a further feature says whether the number is missing */
    bool is_clock;       /* a series is put in order of the sum of these */
    bool is_second_text; /* of a pair */
    bool counts_rows;    /* so it is no part of a row's key */
    tt_dictionary categories;

    /* In this file */
    ptrdiff_t at;          /* -1 if it is absent, or not needed */
    char mark;             /* the decimal mark */
    const char *file_unit; /* that its numbers have, or NULL */
    tt_date_order date_order;
    bool has_given_role;     /* the spec gave it its role */
    bool is_declared_labels; /* a target that data.categorical names */
    const char *reason;      /* why it is unused */
    tt_unused_kind unused_kind;
    tt_column_profile profile;
    tt_vocabulary vocabulary;
    tt_occurrences unseen, filled, far; /* cells that are a new category, missing, or outliers */
} tt_column;

typedef enum {
    TT_TABLE_UNLABELLED,
    TT_TABLE_CLASSES,
    TT_TABLE_BINARY,
    TT_TABLE_VALUES
} tt_table_task;

/* The rows that are in memory, and the examples that end in them. Unless the table is streamed,
 * these are all of them. */
typedef struct {
    size_t capacity, rows, first_row;
    size_t carried;   /* rows that the block before also had, since windows span the two */
    size_t *lines;    /* [rows] */
    bool *begins;     /* [rows]: whether a recording begins here */
    float *cells;     /* [rows, input_count]: standardised, a category's index or -1, or NaN */
    float *targets;   /* [rows, target_count]: standardised, an index into `file_labels`, or NaN */
    uint64_t *hashes; /* [rows]: of their raw inputs; NULL unless they will be split */
    uint32_t *target_hashes; /* [rows], likewise */

    size_t examples, first_example;
    size_t *starts;      /* [examples]: the first row of each */
    size_t *target_rows; /* [examples]: the row that holds its target */
    size_t *votes;       /* [file_labels.words.count] */

    /* Up to this block's end. */
    size_t run; /* the rows so far of the latest recording */
    size_t short_recordings;
    tt_occurrences unlabelled;
} tt_table_block;

typedef struct {
    tt_dataset *dataset;
    tt_csv csv;
    tt_table_task task;
    bool had_header;    /* the training file had a header */
    bool is_legacy;     /* 0.1.0 fitted it, so files are read by that version's rules */
    bool must_repeat;   /* its equal rows are no copies; see tt_split_must_repeat */
    tt_column *columns; /* in the order of the training file */
    size_t column_count;
    tt_column **inputs, **targets, *recording;
    size_t input_count, target_count, features;
    bool reads_targets;
    tt_dictionary labels;      /* the model's classes */
    tt_vocabulary file_labels; /* the labels of this file */
    size_t window;             /* its length, in rows */
    bool channels_first;

    /* Of a table of texts. A language model's answer is its second text. */
    bool holds_text, takes_one_text;
    bool has_numbered_classes; /* as a published model's are, so a label may be that number */
    const cJSON *given_text, *given_answer;
    tt_column *texts[2];
    size_t text_count;

    size_t rows, examples;
    struct tt_ordered_row *order; /* [rows], or NULL if that is the file's */
    size_t label_changes;         /* from one row of the file to the next */
    size_t next_row, jumps;
    char *recording_name; /* of the latest row */
    size_t recording_name_size;
    bool starts_recording; /* the latest row does */
    bool is_fitted;        /* the scales and categories are known */
    tt_table_block block;
    char row_name[24];                       /* holds the latest that was asked for */
    struct tt_gathered_line *gathered_lines; /* of a streamed series, or NULL */
} tt_table;

#define TT_EACH_COLUMN(column, table)             \
    for (tt_column * (column) = (table)->columns; \
         (column) && (column) < (table)->columns + (table)->column_count; (column)++)
#define TT_EACH_INPUT(column, table)                   \
    for (tt_column **at_ = (table)->inputs, *(column); \
         at_ < (table)->inputs + (table)->input_count && ((column) = *at_); at_++)

static inline bool tt_table_has_labels(const tt_table *table) {
    return table->task == TT_TABLE_CLASSES || table->task == TT_TABLE_BINARY;
}

static inline bool tt_table_reads_labels(const tt_table *table) {
    return table->reads_targets && tt_table_has_labels(table);
}

static inline size_t tt_table_targets_read(const tt_table *table) {
    return table->reads_targets ? table->target_count : 0;
}

static inline bool tt_column_is_input(const tt_column *column) {
    return column->role == TT_COLUMN_NUMBER || column->role == TT_COLUMN_CATEGORY ||
           column->role == TT_COLUMN_TEXT || column->role == TT_COLUMN_UNDECIDED;
}

static inline void tt_column_leave_out(tt_column *column, tt_unused_kind kind, const char *reason) {
    column->role = TT_COLUMN_UNUSED;
    column->unused_kind = kind;
    column->reason = reason;
}

static inline size_t tt_column_features(const tt_column *column) {
    return column->role == TT_COLUMN_CATEGORY ? (size_t)column->categories.count
                                              : 1U + column->flagged;
}

/* For "%zu row%s". */
static inline const char *tt_plural(size_t count) {
    return count == 1 ? "" : "s";
}

bool tt_table_open(tt_table *table, tt_dataset *dataset, tt_error *error);
bool tt_table_open_records(tt_table *table, tt_dataset *dataset, tt_error *error); /* of JSON */
void tt_table_close(tt_table *table);
void tt_vocabulary_free(tt_vocabulary *vocabulary);

/* Once its rows have been read through. */
void tt_table_note_skipped_lines(const tt_table *table);

/* How many outputs its targets ask of a model, and whether this one has them. */
int64_t tt_table_output_count(const tt_table *table);
bool tt_table_check_target(const tt_table *table, const tt_port *target, tt_error *error);

/* Lists the inputs and targets by their present roles, and counts the features. */
bool tt_table_list_columns(tt_table *table, tt_error *error);

/* Fails unless the memory limit allows `bytes` more, beside the pages that a scan brings in. */
bool tt_table_check_memory(const tt_table *table, double bytes, tt_error *error);

/* Before a list of `count` grows, checks now and then that `bytes_each` more an item fit. */
bool tt_table_check_growth(const tt_table *table, int32_t count, double bytes_each,
                           tt_error *error);

/* Allocates from the dataset's arena, within the memory limit. */
void *tt_table_allocate(const tt_table *table, size_t count, size_t size, tt_error *error);

/* Counts the column's cell in the latest row among the `occurrences`. */
bool tt_table_count_cell(const tt_table *table, const tt_column *column,
                         tt_occurrences *occurrences, tt_error *error);

/* Fails, since a later pass did not find in the file what the first one did. */
bool tt_table_refuse_change(const tt_table *table, tt_error *error);

/* A JSON array may be all on one line, so its records go by number too. 0 for any other file. */
size_t tt_table_record_number(const tt_table *table, size_t row);

typedef struct {
    char text[80];
} tt_row_place;

/* For messages: "line 3", or "line 1, record 3" unless `record` is 0. The second is for some rows
 * of which that is the first: "on line 3", or for several "the first on line 3". */
tt_row_place tt_place_row(size_t line, size_t record);
tt_row_place tt_place_rows(size_t count, size_t line, size_t record);

#endif
