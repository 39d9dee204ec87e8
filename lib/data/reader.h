/* What a kind of data implements, and what it is given. To add a kind, define a tt_reader in a
 * folder of its own, and name it in TT_EACH_DATA_KIND (spec/data_settings.h). */
#ifndef TT_DATA_READER_H
#define TT_DATA_READER_H

#include "io/file.h"
#include "spec/needs.h"
#include "spec/vars.h"

struct tt_fitted;
struct tt_token_row;
struct tt_hub_folder;

/* A run that 0.1.0 stored. It held rows out by their places, and recorded no keys. On the same data
 * a reader holds out those same rows, and adds no key to `trained`. On other data it first adds the
 * keys of all rows that the run may have trained on. */
typedef struct {
    size_t rows; /* of its data; 0 if the weights come from no such run */
    double share;
    uint64_t seed;
    uint64_t digest; /* of its inputs */
    bool resumes;    /* that run goes on; otherwise even the same data counts as other */
} tt_legacy_run;

/* What a model tells its data. All is borrowed for the call, except the callback. */
typedef struct {
    tt_spec_needs *needs; /* which the dataset retains */
    const char *spec_file;
    const struct tt_fitted *fitted; /* to earlier data; NULL if nothing was */
    const char *fitted_file;        /* the checkpoint that holds that */
    bool may_fit;                   /* with none, whether it may be fitted to this data */
    bool trained;                   /* a run has already made its weights */
    bool extends;                   /* new items and classes are appended to those of `fitted` */
    double share;                   /* to hold out for validation, or 0 */
    bool validated_elsewhere;       /* so nothing is held out by default either */
    int threads;                    /* that the model computes with */
    double memory_limit;            /* in bytes, for the whole process; 0 for none */
    bool trains;                    /* a run is about to train on this data */
    tt_bytes trained_rows;          /* if so, the keys of the rows that earlier runs trained on */
    tt_legacy_run keyless;          /* or else what is known of those rows */
    bool asked_exclude_seen; /* data.exclude_seen was given for this call, and not inherited */
    void (*say)(const char *message, bool is_warning, void *context); /* optional */
    /* Optional: is given each row of tokens as it is made, and then none is kept. */
    bool (*preview)(const struct tt_token_row *row, void *context, tt_error *error);
    void *context;
    struct tt_hub_folder *base; /* the published model, with its tokenizer; NULL for a spec */
} tt_data_context;

/* Where a batch goes: for each port [count, the port's shape] of float or int32_t, row-major. A
 * NULL one is skipped. Rows that have a `length` lie end to end instead, with no padding. */
typedef struct {
    void *inputs[TT_MAX_INPUTS];
    void *target;
    /* In training, a row may vary, by a crop or a shift, as a function of this key and its number.
     */
    bool varies;
    uint64_t epoch_key;
    size_t
        upcoming; /* how many rows after this batch's, in the same list, will be asked for next */
    struct tt_pool *pool; /* idle threads that a reader may use, or NULL */
} tt_batch;

typedef struct tt_dataset tt_dataset;

/* How sure a reader is that some data is its own. The strongest claim wins, or among equals the
 * last in the registry. */
typedef enum {
    TT_CLAIM_NONE,
    TT_CLAIM_BY_DEFAULT,
    TT_CLAIM_BY_INPUTS,   /* the model's inputs suit it */
    TT_CLAIM_BY_SETTINGS, /* one of its own settings is given */
    TT_CLAIM_BY_NAME,     /* the model was fitted to it, or data.type names it */
    TT_CLAIM_BY_FILE,     /* the file's name or first bytes, or that it is a folder */
    TT_CLAIM_CERTAIN
} tt_data_claim;

/* One kind of data: all that the rest of the library knows of it. */
typedef struct tt_reader {
    const char *name; /* in data.type, data.json and messages */
    tt_data_claim (*claim)(const tt_dataset *dataset);

    /* Keys of "data", ending with NULL; either list may be NULL. Giving one of its `settings` for
     * another kind is a mistake, unless that kind has it among its `borrowed_settings`. */
    const char *const *settings, *const *borrowed_settings;
    bool settings_only_augment; /* such a mistake earns a warning, even in a first run */

    bool holds_model_inputs;  /* as they are, so it can feed a model fitted to another kind */
    bool encodes_inputs;      /* a model fitted to it can be fed by no other kind, nor by tensors */
    bool reads_binary_files;  /* so data.encoding does not apply */
    bool takes_several_paths; /* see tt_data_request */
    bool gathers_slowly;      /* so a diagnosis looks at one batch only */
    bool refits_new_layers;   /* what was fitted is dropped when a model's layers are replaced */

    /* Optional: the key of its own fitted part that may differ between models that are averaged. */
    const char *local_key;

    /* Optional: a resumed run keeps `stored` in place of what it has just fitted. This carries over
     * whatever may change in the middle of a run, and sets `changed` if anything did. */
    bool (*resume_fitted)(struct tt_fitted *stored, const struct tt_fitted *fitted, bool *changed,
                          tt_error *error);

    /* Optional: another reader that should read this data in its place, or NULL. */
    const struct tt_reader *(*delegate)(const tt_dataset *dataset, const tt_data_context *context);

    /* A reader's state is dataset->state. It goes through the functions below in order. */
    size_t state_size;

    /* Reads the data. Unless it has nothing to learn, it leaves dataset->fitted: a copy of the
     * context's, or else made from the rows that are not held out. */
    bool (*load)(tt_dataset *dataset, const tt_data_context *context, tt_error *error);

    /* Only the sizes that a spec uses are asked for, since one may take a pass over the data. */
    bool (*measure)(const tt_dataset *dataset, tt_data_size size, int64_t *value, tt_error *error);

    /* Optional: replaces each length of -1 in the shapes of a model's inputs. */
    bool (*complete_shapes)(const tt_dataset *dataset, tt_port *inputs, int input_count,
                            tt_error *error);

    /* Checks every value against the ports, and sets `rows` and `ranges`. It may set `used` and
     * `held_out` too, here or in `load`; otherwise a share is held out at random. */
    bool (*bind)(tt_dataset *dataset, const tt_signature *signature, tt_error *error);

    /* Optional, for rows of mixed length: the positions, at least 1, of a row's text (`sequence` 0)
     * or of its pair (1). Every input then has one value for each position of the sequence that
     * dataset->sequence_of names, and `complete_shapes` gives it the longest row's length. The
     * target has either a fixed shape, or one value for each position of sequence 0. */
    size_t (*length)(const tt_dataset *dataset, size_t row, int sequence);

    /* Allocates nothing, except to decode an image. A row that can no longer be read sets
     * dataset->fault. */
    void (*gather)(tt_dataset *dataset, const size_t *rows, size_t count, const tt_batch *batch);

    /* Optional: whether a row may differ from epoch to epoch in training. See tt_batch. */
    bool (*varies)(const tt_dataset *dataset);

    /* Identifies the inputs or the targets that the model reads, whatever the files are called and
     * however they are packed; 0 for targets that are not apart from the inputs. Checkpoints store
     * it, so it must never change. */
    uint64_t (*digest)(const tt_dataset *dataset, bool of_targets);

    /* Optional: the user or the file that a row stands for, under the heading `row_title`. */
    const char *(*row_name)(const tt_dataset *dataset, size_t row);

    /* Optional: the classes that must not be ranked for a row. They may repeat. */
    size_t (*excluded)(const tt_dataset *dataset, size_t row, const int32_t **classes);

    /* Optional: frees what is not in the arena. Also called after `load` failed. */
    void (*unload)(tt_dataset *dataset);
} tt_reader;

#endif
