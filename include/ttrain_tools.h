/* What the ttrain command needs beyond ttrain.h. It is never installed and may change freely. A
 * model owns the lists and strings that these calls give, until it is freed. No error is NULL. */
#ifndef TTRAIN_TOOLS_H
#define TTRAIN_TOOLS_H

#include "ttrain.h"

#include <stdio.h>

/* The bytes of an error's buffer that its message may fill. The rest hold its subject. */
enum { TTRAIN_MESSAGE_SIZE = 1012 };

/* Whether the error blames `subject`: a file, by the path that the caller gave, or a spec's key. */
bool ttrain_error_is_about(const ttrain_error *error, const char *subject);

/* What messages call a setting. The library's definition returns `term`. A program that has its
 * own words for settings defines this too, and the linker takes that definition. */
const char *ttrain_setting_name(const char *term);

/* The bytes in the character at `text`; 0 if it is broken, or is the string's end. */
size_t ttrain_utf8_length(const char *text);

/* Whether a terminal would obey the character at `text` rather than show it. */
bool ttrain_utf8_is_control(const char *text);

/* Appends `; did you mean "x"?` or the list of `words` to the error's message. */
void ttrain_suggest(const char *typed, const char *const *words, size_t count, ttrain_error *error);

/* Resolves the sizes that the spec leaves to the data. `data` may be NULL if that is nothing. */
ttrain_status ttrain_model_resolve(ttrain_model *model, ttrain_data *data, ttrain_error *error);

const char *ttrain_model_name(const ttrain_model *model);

/* False for a spec whose weights are neither trained nor given. */
bool ttrain_model_has_weights(const ttrain_model *model);

/* What computations run on. */
typedef struct {
    int threads;
    const char *isa, *gemm;
} ttrain_engine;

typedef struct {
    ttrain_engine engine;
    char cpu[128];
    const char *isas[8]; /* that this CPU can run, best first */
    size_t isa_count;
    char blas[256]; /* the library in use; empty with native kernels */
} ttrain_system;

ttrain_status ttrain_describe_system(const ttrain_model_options *options, ttrain_system *system,
                                     ttrain_error *error);

typedef struct {
    const char *name, *type;
    const int64_t *shape; /* of its output, with the batch */
    int rank;
    size_t parameters;
    double flops; /* of the forward pass */
} ttrain_layer_row;

typedef struct {
    const ttrain_layer_row *layers;
    size_t layer_count, parameters, trainable_parameters;
    int64_t batch_size;
    bool trains; /* else a step is one of inference */
    double flops_per_step, peak_bytes;
    const ttrain_report *progress; /* NULL for a spec */
    const char *base;              /* its place; NULL if the model was not made from one */
    bool stands_alone;             /* it holds all that it needs of that */
} ttrain_inspection;

/* For a run that ttrain_model_open has refused with an error about "base". The model has none of
 * its weights, and serves only ttrain_inspect and ttrain_plot. */
ttrain_status ttrain_model_open_outline(ttrain_model **model, const char *path,
                                        const ttrain_model_options *options, ttrain_error *error);

ttrain_status ttrain_inspect(ttrain_model *model, ttrain_inspection *inspection,
                             ttrain_error *error);

typedef struct {
    int64_t steps;
    bool inference, profile;
} ttrain_bench_options;

/* One call of a step. */
typedef struct {
    const char *phase, *operation, *layer;
    double seconds, flops; /* a step */
} ttrain_profile_row;

typedef struct {
    ttrain_engine engine;
    int64_t batch_size;
    double median_seconds, fastest_seconds, flops_per_step, peak_bytes;
    const ttrain_profile_row *profile; /* the slowest first */
    size_t profile_count;
} ttrain_timing;

/* Timing training steps changes the model's weights. */
ttrain_status ttrain_bench(ttrain_model *model, const ttrain_bench_options *options,
                           ttrain_timing *timing, ttrain_error *error);

typedef enum {
    TTRAIN_GRADIENT_OK,
    TTRAIN_GRADIENT_UNCLEAR, /* it shows no fault, but cannot be measured well */
    TTRAIN_GRADIENT_WRONG
} ttrain_gradient_verdict;

typedef struct {
    const char *name; /* of the parameter */
    ttrain_gradient_verdict verdict;
    double norm;
    double error, uncertainty; /* shares of the derivative */
} ttrain_gradient_row;

typedef struct {
    ttrain_engine engine;
    int64_t batch_size;
    const ttrain_gradient_row *rows;
    size_t row_count;
} ttrain_gradient_check;

/* A `batch_size` of 0 picks a small one. It may change the model's weights and buffers. */
ttrain_status ttrain_check_gradients(ttrain_model *model, int64_t batch_size,
                                     ttrain_gradient_check *check, ttrain_error *error);

typedef struct {
    const char *text; /* UTF-8, which may hold zeros; one more follows it */
    size_t size;
} ttrain_token_piece;

typedef struct {
    const int32_t *ids;
    size_t count;
    /* [count + 1] if asked for: the text that each token completes, and what is left at the end. */
    const ttrain_token_piece *pieces;
} ttrain_token_text;

/* It lasts only as long as the call that is given it. */
typedef struct {
    size_t line;
    ttrain_token_text text, pair; /* the second is empty unless a pair is encoded apart */
    const bool *scored;           /* [text.count]; NULL unless it is for a language model */
    const int32_t *types;         /* [text.count]; NULL unless it holds two texts */
    size_t scored_count, cut;
    const char *rendered, *target; /* a chat's text, and the row's label; either may be NULL */
} ttrain_token_row;

typedef struct {
    bool decodes; /* rows come with their pieces */
    void (*receive)(const ttrain_token_row *row, void *context);
    void *context;
} ttrain_tokenize_options;

typedef struct {
    size_t rows, tokens, scored, cut_rows, longest, longest_line;
} ttrain_token_totals;

/* Gives each row of data that was opened for prediction, as training would make it. It neither
 * resolves the model nor reads its weights. */
ttrain_status ttrain_tokenize(ttrain_model *model, ttrain_data *data,
                              const ttrain_tokenize_options *options, ttrain_token_totals *totals,
                              ttrain_error *error);

/* Draws the learning curves of a model that was opened from a checkpoint, replacing `path`. */
ttrain_status ttrain_plot(ttrain_model *model, const char *path, ttrain_error *error);

/* Writes what a LoRA run trained into `folder`, which is made if need be, as peft loads it. */
ttrain_status ttrain_export_adapter(ttrain_model *model, const char *folder, bool replace,
                                    ttrain_error *error);

typedef struct {
    const char *const *runs; /* the paths of at least one checkpoint */
    size_t run_count;
    const double *weights; /* one for each run; NULL weighs each by its training rows */
    const char *out;
    bool replace;
    bool last_weights; /* even of a run that keeps its best */
    const char *base;  /* as in ttrain_model_options */
} ttrain_average_options;

/* Writes the weighted mean of runs of one model as a checkpoint. `shares` gets each run's part in
 * it, and they add up to 1. */
ttrain_status ttrain_average(const ttrain_average_options *options, double *shares,
                             ttrain_error *error);

/* Writes the model as an ONNX file for inference. */
ttrain_status ttrain_export_onnx(ttrain_model *model, const char *path, bool replace,
                                 ttrain_error *error);

typedef struct {
    const char *out;
    bool replace;
    const char *output_name; /* any value of the graph; NULL for its first output */
    const char *dims;        /* "NAME=LENGTH,..." for dynamic axes, or NULL */
    int batch_axis;          /* of every input; -1 if they are one example */
    /* Optional: is given each cause of a refusal, since the error may hold only some. */
    void (*report)(const char *line, void *context);
    void *context;
} ttrain_import_options;

/* Writes an ONNX model as a checkpoint. `for_model` gives the overrides and takes the warnings. */
ttrain_status ttrain_import(const char *path, const ttrain_import_options *options,
                            const ttrain_model_options *for_model, ttrain_error *error);

/* Gives `found` the name of each file of the model's external data, relative to the model's folder.
 * Fails for one that ttrain_import would not open. */
ttrain_status ttrain_list_external_data(const char *path,
                                        void (*found)(const char *name, void *context),
                                        void *context, ttrain_error *error);

/* Fails as training or export would if `path` cannot be written, or may not be replaced. */
ttrain_status ttrain_check_output(const char *path, bool replace, ttrain_error *error);
ttrain_status ttrain_check_export_output(const char *path, bool is_adapter, bool replace,
                                         ttrain_error *error);

/* Whether ttrain_export takes `path` for a folder's name. */
bool ttrain_names_folder(const char *path);

/* Folders to look in for a base that is not in its place, with colons between them. */
#define TTRAIN_BASES_VARIABLE "TTRAIN_BASES"

typedef struct {
    const char *folder;       /* that has its files */
    const char *place;        /* as a run records it */
    ttrain_names files;       /* those that matter, as paths within the folder */
    bool is_named;            /* `model` is the base itself, and not a run on it */
    ttrain_names small_files; /* those of `files` that are not its weights */
} ttrain_base;

/* Calls `found` if `model` is a published model, or a run that needs one. A run's is checked, and
 * looked for as ttrain_model_open does with `moved_to` as its option "base". */
ttrain_status ttrain_find_base(const char *model, const char *moved_to,
                               void (*found)(const ttrain_base *base, void *context), void *context,
                               ttrain_error *error);

/* In a copy of a base's small files, a quantised file of this name takes the place of the weights.
 */
#define TTRAIN_QUANTIZED_FILE "model.quantized"

/* Sets `path` to the cached file with the base's weights as the model quantises them, and makes it
 * if need be. It is NULL if there can be none, and lasts as long as the model. */
ttrain_status ttrain_find_quantized_file(ttrain_model *model, bool trains, const char **path,
                                         ttrain_error *error);

/* `to` always holds its old content or the new, whole. */
ttrain_status ttrain_copy_file(const char *from, const char *to, ttrain_error *error);

/* Writes the JSON Schema of specs, or their reference page. */
void ttrain_describe_specs(FILE *out, bool markdown);

#endif
