/* Rows of inputs and targets, whatever files they come from. A dataset is opened, loaded for a
 * model, asked for what the spec leaves to the data, bound to the model's ports, and then gathered
 * from. It owns its files and copies what it is given. Messages name the file. */
#ifndef TT_DATA_DATASET_H
#define TT_DATA_DATASET_H

#include "base/dictionary.h"
#include "data/fitted.h"
#include "data/mapped.h"
#include "data/row_set.h"
#include "data/subset.h"
#include "data/tensors.h"
#include "io/file.h"

typedef struct {
    const char *path;   /* "-" is standard input */
    const char *labels; /* a file of targets, or NULL */
    ttrain_purpose purpose;
    const char *const *more_paths; /* of further images, or folders of them */
    size_t more_path_count;
} tt_data_request;

typedef struct {
    double low, high;
} tt_value_range;

struct tt_dataset {
    tt_arena copies;           /* of what it was opened with */
    const char *path, *labels; /* `path` is as messages show it */
    tt_text_list more_paths;
    ttrain_purpose purpose;
    bool is_folder;
    tt_file stored;     /* no longer gzipped; empty for a folder */
    tt_tensors tensors; /* a program's own, in place of a file or a folder */

    /* The rest is of the latest load. */
    tt_file file;    /* for readers: a borrowed copy of `stored`, or else of `decoded` */
    tt_file decoded; /* the UTF-8 of a table, a log or a text that has another encoding */
    tt_arena arena;
    const tt_reader *reader;
    void *state; /* starts zeroed */
    tt_spec_needs *needs;
    tt_data_settings settings; /* of `needs`, as is the seed */
    uint64_t seed;
    double share, memory_limit;
    bool has_base;      /* the model is a published one */
    bool trains;        /* only then do its rows need keys */
    tt_row_set trained; /* see split.h */
    tt_legacy_run keyless;
    void (*say)(const char *message, bool is_warning, void *context);
    void *context;
    tt_fitted *fitted;

    /* And of its binding. */
    size_t rows;
    tt_subset used, held_out; /* the first is never empty */
    /* Rows to be scored whose label the model has no class for. They are in neither of those, are
     * gathered with a target of 0, and count as wrong answers. */
    tt_subset unknown;
    tt_value_range ranges[TT_MAX_INPUTS];  /* of each input as the model gets it */
    tt_value_range bulks[TT_MAX_INPUTS];   /* optional: the same without a tenth at either end */
    bool divides_fractions[TT_MAX_INPUTS]; /* data.divide_by applies to fractions */
    uint8_t sequence_of[TT_MAX_INPUTS];    /* see the reader's `length` */
    tt_mapped mapped;
    /* What else `gather` will take of memory: in any case, and for each row of a batch. */
    double gather_bytes, gather_row_bytes;
    const char *row_title;
    tt_error fault; /* its status is TTRAIN_OK until `gather` loses a row */
};

tt_dataset *tt_dataset_open(const tt_data_request *request, tt_error *error);
tt_dataset *tt_dataset_from_tensors(const ttrain_tensor *tensors, size_t count, tt_error *error);
void tt_dataset_close(tt_dataset *dataset);

/* Returns it to the state that it was opened in. data/readers.h loads it. */
void tt_dataset_unload(tt_dataset *dataset);

bool tt_dataset_complete_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                tt_error *error);

/* Once after each load. */
bool tt_dataset_bind(tt_dataset *dataset, const tt_signature *signature, tt_error *error);

/* Fails, and sets `fault`, if a file that rows are gathered from has changed in any way. It reads
 * the files through, so call it before a result is stored or reported, and not at each step. */
bool tt_dataset_check_unchanged(tt_dataset *dataset, tt_error *error);

typedef struct {
    char inputs[17], targets[17];
} tt_fingerprint;

tt_fingerprint tt_dataset_fingerprint(const tt_dataset *dataset);

/* For readers: tells the user how the data was read, or warns. */
void tt_dataset_say(const tt_dataset *dataset, bool is_warning, const char *format, ...)
    TT_PRINTF(3, 4);

/* For readers: these put the dataset's path in front of the message. */
#define tt_dataset_note(dataset, format, ...) \
    tt_dataset_say(dataset, false, "%s: " format, (dataset)->path, __VA_ARGS__)
#define tt_dataset_warn(dataset, format, ...) \
    tt_dataset_say(dataset, true, "%s: " format, (dataset)->path, __VA_ARGS__)
#define tt_fail_data(dataset, error, ...) \
    (tt_error_set(error, TTRAIN_ERROR_DATA, __VA_ARGS__), tt_fail_at(error, "%s", (dataset)->path))

/* For readers: fails if the process cannot take `bytes` more within the memory limit. */
bool tt_dataset_check_memory(const tt_dataset *dataset, double bytes, tt_error *error);

/* For readers: tt_dictionary_add, within the limit on labels and items. */
int32_t tt_dataset_add_label(const tt_dataset *dataset, tt_dictionary *labels, const char *label,
                             tt_error *error);

static inline bool tt_dataset_wants_target(const tt_dataset *dataset) {
    return dataset->purpose != TTRAIN_FOR_PREDICTION;
}

#endif
