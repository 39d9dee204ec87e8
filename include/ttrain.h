/* ttrain: train and run neural networks.
 *
 * - A call that can fail returns a status, and fills its last argument unless that is NULL. Its
 *   handles stay usable. A handle that could not be made is NULL, which may be freed.
 * - A handle copies what it needs and refers to no other, so handles can be freed in any order.
 *   Each is for one thread at a time, ttrain_cancel aside; separate handles share nothing.
 * - Callbacks run on the caller's thread and must return. Of the functions of the handles in use
 *   they may call only ttrain_cancel. A `context` is passed on and never read.
 * - Option structs may grow. Zero one, set `size` to its sizeof, then set what you need. Zero asks
 *   for the default, and NULL options for all the defaults.
 * - A struct that the library hands out alone, by pointer, may grow at its end. All others are
 *   fixed. Enums keep their numbers and may gain more. */
#ifndef TTRAIN_H
#define TTRAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TTRAIN_VERSION "0.2.0"

/* Why a call failed. */
typedef enum ttrain_status {
    TTRAIN_OK = 0,
    TTRAIN_ERROR_USAGE = 1,       /* a wrong call: a bad argument, option or order of calls */
    TTRAIN_ERROR_SPEC = 2,        /* the model spec is wrong */
    TTRAIN_ERROR_DATA = 3,        /* the data is damaged or does not fit the model */
    TTRAIN_ERROR_CHECKPOINT = 4,  /* a checkpoint or weights file is damaged or does not fit */
    TTRAIN_ERROR_IO = 5,          /* the system refused a read or a write */
    TTRAIN_ERROR_MEMORY = 6,      /* out of memory */
    TTRAIN_ERROR_UNSUPPORTED = 7, /* this build or this CPU cannot do it */
    TTRAIN_ERROR_EXISTS = 8,      /* it would replace a file, unasked */
    TTRAIN_ERROR_MISMATCH = 9,    /* a run cannot be resumed with this data or these settings */
    TTRAIN_ERROR_DIVERGED = 10,   /* a result is not finite, or the loss has blown up */
    TTRAIN_ERROR_INTERNAL = 11,   /* a bug in ttrain */
    TTRAIN_ERROR_BUSY = 12        /* a run that is still going writes to that file */
} ttrain_status;

/* Filled by a call that fails. The message names the file, the place and the cause. */
typedef struct ttrain_error {
    ttrain_status status;
    char message[1020];
} ttrain_error;

/* The library's version, which for a shared one may differ from TTRAIN_VERSION. */
const char *ttrain_version(void);

/* A stable word for the status, such as "diverged". */
const char *ttrain_status_name(ttrain_status status);

/* Tensors */

#define TTRAIN_MAX_RANK 8

typedef enum ttrain_dtype {
    TTRAIN_FLOAT32 = 0,
    TTRAIN_INT32 = 1,
    TTRAIN_INT64 = 2,
    TTRAIN_UINT8 = 3
} ttrain_dtype;

/* A view of dense, row-major elements, in PyTorch's order of axes. */
typedef struct ttrain_tensor {
    const char *name; /* an input's, or "y" for the target */
    const void *data;
    ttrain_dtype dtype;
    int32_t rank;
    int64_t shape[TTRAIN_MAX_RANK];
} ttrain_tensor;

/* Models */

typedef struct ttrain_model ttrain_model;

typedef struct ttrain_names {
    const char *const *names;
    size_t count;
} ttrain_names;

/* What became of starting weights. It lasts until the callback returns. */
typedef struct ttrain_init_report {
    const char *path;
    const char *file_prefix, *model_prefix; /* the file's was replaced by the model's */
    /* Each of the model's tensors is in one of these. */
    ttrain_names loaded;
    ttrain_names fresh;   /* at initial values by design: `reinit`, new adapters, counters */
    ttrain_names missing; /* not in the file, so left as they were */
    /* Each of the file's tensors that was not loaded is in one of these. */
    ttrain_names ignored; /* not needed: replaced by `reinit`, copies of tied ones, masks */
    ttrain_names skipped; /* not in the model */
} ttrain_init_report;

typedef struct ttrain_model_options {
    size_t size;
    const char *const *overrides; /* changes to the spec, in order: "optimizer.lr=0.01" */
    size_t override_count;
    const char *isa;  /* "avx2", "portable", ...; default: the best that the CPU has */
    const char *gemm; /* "native" or "openblas" */
    int64_t threads;  /* default: the usable fast cores */
    /* Told of what is allowed but may be a mistake, such as inputs on another scale. */
    void (*warn)(const char *message, void *context);
    /* Told how data was read, such as what became of each column of a table. */
    void (*inform)(const char *message, void *context);
    void *context;
    bool last_weights; /* of a checkpoint that also keeps its best ones */
    /* Starting weights: safetensors, an index of shards, a folder with either, or a checkpoint. The
     * first call that needs weights reads them, unless it resumes a run. A weight that the file
     * lacks must train, and a tensor that the model lacks is refused, unless `reinit` names it. */
    const char *init;
    /* "FILE" or "FILE=MODEL": how names start in the file and in the model; default: detected */
    const char *init_prefix;
    const char *const *reinit; /* globs for tensors that start afresh, or the file's to leave out */
    size_t reinit_count;
    void (*report_init)(const ttrain_init_report *report, void *context);
    /* Bytes for the whole process to stay within. Training then recomputes activations or, failing
     * that, runs each batch in parts. Evaluation and prediction take fewer rows at a time. */
    uint64_t memory_limit;
    /* Where the published model that a run was made from is now, if it has moved: a folder, or
     * ORG/NAME in the hub's cache. Its files must be those that the run recorded. */
    const char *base;
    /* What a saved run records as that model's place, for a run that will be used on another
     * machine; default: its ORG/NAME, or else the absolute path that it was read from. */
    const char *base_place;
} ttrain_model_options;

/* Opens a spec or a checkpoint. The sizes that a spec leaves open come from the first data or
 * batch that the model accepts. */
ttrain_status ttrain_model_open(ttrain_model **model, const char *path,
                                const ttrain_model_options *options, ttrain_error *error);

/* The same for `size` bytes that hold a spec's text or a checkpoint. */
ttrain_status ttrain_model_open_memory(ttrain_model **model, const void *bytes, size_t size,
                                       const ttrain_model_options *options, ttrain_error *error);

void ttrain_model_free(ttrain_model *model);

/* Writes a checkpoint of the model as it stands. The file always holds its old content or the new,
 * whole. An existing file is an error unless `replace` is set. */
ttrain_status ttrain_save(ttrain_model *model, const char *path, bool replace, ttrain_error *error);

/* Writes the weights if `path` ends in ".safetensors", the spec if it ends in ".json", or with
 * ".ttrain" a checkpoint that needs no base. A published model also goes to ".gguf", for llama.cpp,
 * or to a folder for transformers or timm if `path` has no such ending. All but the checkpoint have
 * the LoRA adapters merged in. An existing file is an error unless `replace` is set. */
ttrain_status ttrain_export(ttrain_model *model, const char *path, bool replace,
                            ttrain_error *error);

/* Data */

typedef struct ttrain_data ttrain_data;

typedef enum ttrain_purpose {
    TTRAIN_FOR_TRAINING = 0,   /* takes a folder's training part */
    TTRAIN_FOR_EVALUATION = 1, /* takes its test part; also for validation */
    TTRAIN_FOR_PREDICTION = 2  /* the same, and needs no targets */
} ttrain_purpose;

typedef struct ttrain_data_options {
    size_t size;
    const char *labels; /* the file with the targets of a lone array */
    ttrain_purpose purpose;
    const char *const *more_paths; /* further images, or folders of them */
    size_t more_path_count;
} ttrain_data_options;

/* Opens a file or a folder: arrays, a table, interactions, text or images. A file is opened here,
 * and unpacked if it is gzipped. Each call that is given the data then parses and checks it for its
 * own model, so faults in the content are that call's errors. The files must not change while the
 * handle lives. */
ttrain_status ttrain_data_open(ttrain_data **data, const char *path,
                               const ttrain_data_options *options, ttrain_error *error);

/* Copies the tensors, whose first axis counts rows. They are treated as an .npz file's arrays. */
ttrain_status ttrain_data_from_tensors(ttrain_data **data, const ttrain_tensor *tensors,
                                       size_t count, ttrain_error *error);

void ttrain_data_free(ttrain_data *data);

/* Reports */

typedef enum ttrain_event {
    TTRAIN_EVENT_START = 0, /* all is checked; `step` is above 0 if the run was resumed */
    TTRAIN_EVENT_STEP = 1,  /* "loss" is that batch's, before the update */
    TTRAIN_EVENT_EPOCH = 2, /* "loss" is the epoch's mean; "val_" metrics follow it */
    TTRAIN_EVENT_DONE = 3,  /* the last metrics, then the "best_" ones */
    TTRAIN_EVENT_EVAL = 4,  /* "loss", then the metrics that suit the task */
    TTRAIN_EVENT_PAUSE = 5  /* the report's `pause` has changed */
} ttrain_event;

typedef enum ttrain_ending {
    TTRAIN_RUNNING = 0,
    TTRAIN_FINISHED_EPOCHS = 1,
    TTRAIN_FINISHED_STEPS = 2,
    TTRAIN_FINISHED_EARLY = 3,     /* the spec's "patience" ran out */
    TTRAIN_STOPPED_TIME_LIMIT = 4, /* a run that stopped can be resumed */
    TTRAIN_STOPPED_CANCELLED = 5
} ttrain_ending;

typedef enum ttrain_pause {
    TTRAIN_NO_PAUSE = 0,
    TTRAIN_PAUSE_HOT = 1,
    TTRAIN_PAUSE_LOW_BATTERY = 2,
    TTRAIN_PAUSE_NOT_CHARGING = 3
} ttrain_pause;

typedef struct ttrain_metric {
    const char *name;
    double value;
} ttrain_metric;

typedef struct ttrain_class_score {
    const char *label;        /* the user's, or else the class's number */
    double precision, recall; /* NaN if it was never predicted, or never occurred */
    int64_t support;          /* how often it occurred */
} ttrain_class_score;

typedef struct ttrain_target_score {
    const char *name;
    double rmse, mae, r2;
} ttrain_target_score;

/* The model owns a report, which lasts until the callback returns or the model's next call. Ignore
 * events that you do not know. */
typedef struct ttrain_report {
    ttrain_event event;
    ttrain_ending ending;
    int64_t step, total_steps;   /* from 1, over the whole run */
    int64_t epoch, total_epochs; /* likewise */
    int64_t rows;                /* that this call has been through */
    double seconds;              /* that this call has taken */
    double lr;
    const ttrain_metric *metrics;
    size_t metric_count;
    int64_t best_epoch; /* by the spec's "monitor"; 0 until one has been measured */
    ttrain_pause pause;

    /* From ttrain_evaluate alone, and NULL where they do not suit the task. */
    const ttrain_class_score *classes;
    size_t class_count;
    const int64_t *confusion; /* [actual, predicted], in the order of `classes`; up to 1,024 */
    const ttrain_target_score *targets; /* a regression's named columns */
    size_t target_count;
} ttrain_report;

/* NaN if the report has no such metric. */
double ttrain_report_metric(const ttrain_report *report, const char *name);

/* Training, evaluation and prediction */

typedef struct ttrain_train_options {
    size_t size;
    const char *out;         /* the checkpoint; default: none is written */
    ttrain_data *validation; /* evaluated after each epoch */
    double validation_share; /* or else this share of the training data, held out */
    double time_limit;       /* in seconds */
    int64_t save_every;      /* steps; default: by time, at an epoch's end and at the end */
    bool resume;             /* continue the run in `out`, if there is one */
    bool replace;            /* start anew although `out` exists */
    /* As `resume` while the data is the same. When it has changed, train the spec's epochs or steps
     * more on it, and append its new items and classes to the model's. */
    bool extend;
    /* Called for each event, after any save that was due at it. */
    void (*progress)(const ttrain_report *report, void *context);
    void *context;
    /* Save and pause while the battery is not charging, or is hotter, in degrees Celsius, or lower,
     * in percent. Training is refused if the device gives no such reading. */
    bool only_charging;
    double max_temperature, min_battery;
} ttrain_train_options;

/* Starts a run on the model's present weights, or resumes one. Stopping early is a success: see
 * the report's `ending`. `report` may be NULL. If the spec keeps the best weights, the model is
 * left with those. After TTRAIN_ERROR_DIVERGED `out` holds the last good save, and the weights
 * that the run left in the model cannot be saved. */
ttrain_status ttrain_train(ttrain_model *model, ttrain_data *data,
                           const ttrain_train_options *options, const ttrain_report **report,
                           ttrain_error *error);

/* Makes the model's running ttrain_train, or else its next, save and return after the step that it
 * is in. Safe from any thread and from a signal handler. */
void ttrain_cancel(ttrain_model *model);

/* Reports the loss and the metrics that suit the task, over all of the data. */
ttrain_status ttrain_evaluate(ttrain_model *model, ttrain_data *data, const ttrain_report **report,
                              ttrain_error *error);

/* Consecutive rows' results, which last until the callback returns. */
typedef struct ttrain_predictions {
    size_t first_row, rows;
    const float *outputs; /* [rows, outputs_per_row]: the model's raw output */
    size_t outputs_per_row;
    /* [rows, classes_per_row]; NULL unless the model is a classifier. A row has a class for each
     * of its answers, or with `top` its best ones in order; -1 where no class is left to give. */
    const int32_t *classes;
    size_t classes_per_row;
    const double *probabilities;     /* of each of `classes` */
    const char *const *labels;       /* by class; NULL if the data had none */
    const double *values;            /* without classes: the outputs, in the target's units */
    const char *const *target_names; /* [outputs_per_row], if there are several; or NULL */
    const char *const *row_names;    /* [rows], or NULL */
    const char *row_title;           /* what those name: "user", "file" */
    /* Rows of text differ in length. If the output is for each of their tokens, they come one at a
     * time, and the row's outputs and classes are those of so many positions in turn. Else 0. */
    size_t positions;
} ttrain_predictions;

typedef struct ttrain_predict_options {
    size_t size;
    const char *out; /* an .npy file for the raw output */
    bool replace;    /* although `out` exists */
    void (*receive)(const ttrain_predictions *predictions, void *context);
    void *context;
    const char *layer; /* whose output to give, in place of the model's */
    size_t top;        /* how many of a row's likeliest classes to give; default: one */
} ttrain_predict_options;

/* Gives each batch's results, in the data's order, to `receive`, to `out`, or to both. */
ttrain_status ttrain_predict(ttrain_model *model, ttrain_data *data,
                             const ttrain_predict_options *options, ttrain_error *error);

/* A loop of your own */

/* A model starts in evaluation mode. In training mode a forward pass uses dropout, updates batch
 * norm's statistics, and can be followed by a backward pass. */
void ttrain_set_training(ttrain_model *model, bool training);

/* Runs one batch, of any number of rows, whose tensors are checked and scaled as data is. With the
 * target among them it also gives the spec's loss, and otherwise NaN. The model owns the output's
 * elements (float32) until its next forward. `output` and `loss` may be NULL. In evaluation mode
 * this is the way to predict from buffers. */
ttrain_status ttrain_forward(ttrain_model *model, const ttrain_tensor *batch, size_t count,
                             ttrain_tensor *output, double *loss, ttrain_error *error);

/* Adds the last forward's gradients to the parameters': with NULL and 0 those of the spec's loss,
 * or else of the caller's own, given as its gradient by each of the output's `count` elements. */
ttrain_status ttrain_backward(ttrain_model *model, const float *output_gradient, size_t count,
                              ttrain_error *error);

/* Applies the spec's clipping and optimizer, and leaves the gradients as they are. If one is not
 * finite, it fails and changes nothing. */
ttrain_status ttrain_step(ttrain_model *model, ttrain_error *error);
void ttrain_zero_gradients(ttrain_model *model);

/* Sets the rate of every later ttrain_step, in place of the optimizer's rate and of the schedule.
 * Groups keep their ratios to it. */
ttrain_status ttrain_set_learning_rate(ttrain_model *model, double lr, ttrain_error *error);

/* Parameters and buffers, by their names in a state_dict */

typedef struct ttrain_parameter {
    const char *name;
    int32_t rank;
    int64_t shape[TTRAIN_MAX_RANK];
    size_t count; /* of elements */
    bool trains;
} ttrain_parameter;

/* Describes the parameter or buffer at `index`, or gives NULL past the last. The description lasts
 * as long as the model. */
ttrain_status ttrain_parameter_at(ttrain_model *model, size_t index,
                                  const ttrain_parameter **parameter, ttrain_error *error);

/* These copy all `count` elements, in PyTorch's order. */
ttrain_status ttrain_get_parameter(ttrain_model *model, const char *name, float *values,
                                   size_t count, ttrain_error *error);
ttrain_status ttrain_set_parameter(ttrain_model *model, const char *name, const float *values,
                                   size_t count, ttrain_error *error);
ttrain_status ttrain_get_gradient(ttrain_model *model, const char *name, float *values,
                                  size_t count, ttrain_error *error);
ttrain_status ttrain_set_gradient(ttrain_model *model, const char *name, const float *values,
                                  size_t count, ttrain_error *error);

/* Text */

typedef enum ttrain_text_ending {
    TTRAIN_TEXT_LENGTH = 0,     /* it has the `length` that was asked for */
    TTRAIN_TEXT_STOP_TOKEN = 1, /* which is the last of the tokens, and no part of the text */
    TTRAIN_TEXT_CONTEXT = 2,    /* with its prompt, it fills a published model's context */
    TTRAIN_TEXT_CANCELLED = 3   /* by a callback */
} ttrain_text_ending;

/* What was generated. The model owns it until its next call in this section. */
typedef struct ttrain_generation {
    ttrain_text_ending ending;
    /* What was added, and then a zero. A tokenizer's text is valid UTF-8, without special tokens.
     * A model of bytes gives its bytes as they are, and a prompt of ids gives no text. */
    const char *text;
    size_t text_size;
    const int32_t *prompt_tokens, *tokens; /* the prompt's, and the new ones */
    size_t prompt_token_count, token_count;
    /* From ttrain_chat alone. */
    size_t reused_tokens;    /* of the prompt, which an earlier call had already read */
    size_t dropped_messages; /* that were left out, counted from the first that is no "system" */
} ttrain_generation;

typedef struct ttrain_generate_options {
    size_t size;
    const char *prompt; /* the text to continue; default: the start of a line, or of a text */
    int64_t length;     /* to add; default: 500 bytes, 512 tokens of text, or 50 after `tokens` */
    double temperature; /* 1 draws by the model's probabilities; default: take the likeliest */
    int64_t top_k;      /* draw among this many of the likeliest; default: all */
    bool (*receive)(uint8_t byte, void *context); /* returns false to end the text */
    void *context;
    /* In place of `prompt` and `receive`: the ids to continue, at least one, and each new one. */
    const int32_t *tokens;
    size_t token_count;
    bool (*receive_token)(int32_t token, void *context); /* also gets those of a tokenizer's text */
    uint64_t seed;                                       /* of the draws */
    /* Gets the text in whole characters of UTF-8, with U+FFFD for bytes that make none. A zero
     * follows each piece. It returns false to end the text. */
    bool (*receive_text)(const char *text, size_t size, void *context);
    /* Asked before each token, and between the pieces in which a long prompt is read. */
    bool (*should_stop)(void *context);
    const ttrain_generation **result; /* is set after a success */
    const int32_t *stop_tokens;       /* a tokenizer's text also ends at the model's own */
    size_t stop_token_count;
    /* Draw among the fewest of the likeliest whose probabilities reach this sum; default: all. */
    double top_p;
    /* Divides the positive score of each id that the prompt or the text has, and multiplies a
     * negative one. It comes before the temperature, `top_k` and `top_p`; default: 1. */
    double repetition_penalty;
} ttrain_generate_options;

/* Sets `temperature`, `top_k`, `top_p` and `repetition_penalty` to what the command uses for text.
 * For a published model they are those of its generation_config.json, which takes the likeliest
 * unless it has "do_sample". For any other the temperature is 1. */
ttrain_status ttrain_suggest_sampling(ttrain_model *model, ttrain_generate_options *options,
                                      ttrain_error *error);

/* Continues a prompt, a token at a time. Give a callback that receives it, or `result`. Text needs
 * a published model with its tokenizer, or one whose tokens are bytes, such as one that was trained
 * on a text file. Ids suit any model that predicts the next id of its input. */
ttrain_status ttrain_generate(ttrain_model *model, const ttrain_generate_options *options,
                              ttrain_error *error);

typedef struct ttrain_message {
    const char *role;    /* "system", "user" or "assistant" */
    const char *content; /* UTF-8, which never becomes a special token */
} ttrain_message;

/* Writes the assistant's next message, through a published model's chat template. The options have
 * no `prompt` and no `tokens`. To go on, add the answer and the user's reply, and call again: the
 * model remembers what it has read, and reads only from where the chat differs.
 *
 * If the chat leaves too little of the context or of the memory limit for an answer, its oldest
 * turns are left out until it is half as long as would fit. Remove those `dropped_messages` from
 * your list, so that the next call finds the same beginning. */
ttrain_status ttrain_chat(ttrain_model *model, const ttrain_message *messages, size_t count,
                          const ttrain_generate_options *options, ttrain_error *error);

/* Frees what the model remembers of a chat. That changes no later answer. */
void ttrain_forget_chat(ttrain_model *model);

/* A published model's ids for `size` bytes of UTF-8. With `special` they are those of a prompt: the
 * tokenizer adds its special tokens, and finds those that the text spells. The model owns the ids
 * until its next call in this section, to which they may be given. */
ttrain_status ttrain_encode_text(ttrain_model *model, const char *text, size_t size, bool special,
                                 const int32_t **tokens, size_t *count, ttrain_error *error);

/* The reverse, which spells special tokens only with `special`. The text is valid UTF-8, ends with
 * a zero and is owned likewise. `size` may be NULL. */
ttrain_status ttrain_decode_tokens(ttrain_model *model, const int32_t *tokens, size_t count,
                                   bool special, const char **text, size_t *size,
                                   ttrain_error *error);

#ifdef __cplusplus
}
#endif

#endif
