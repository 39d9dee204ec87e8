/* Rows of inputs and targets, whatever files they come from. A dataset is opened, asked for what
 * the spec leaves to the data, bound to a model, and then gathered from. It owns its files and
 * copies what it is given. Messages name the file. */
#ifndef TT_DATA_DATASET_H
#define TT_DATA_DATASET_H

#include "base/json.h"
#include "model/spec.h"

typedef enum {
    TT_DATA_TRAIN,    /* takes the train-* files of an MNIST-style folder */
    TT_DATA_EVALUATE, /* takes its t10k-* files; also for validation */
    TT_DATA_PREDICT   /* the same, and no target is needed or read */
} tt_data_purpose;

typedef struct {
    const char *path;   /* --data */
    const char *labels; /* --labels, or NULL */
    tt_data_purpose purpose;
} tt_data_request;

typedef struct tt_dataset tt_dataset;

tt_dataset *tt_dataset_open(const tt_data_request *request, tt_error *error);
void tt_dataset_close(tt_dataset *dataset);

/* ---- Before the spec is read ---- */

/* Whether data can supply this var: "features", "classes" or "vocab". */
bool tt_dataset_supplies(const char *name);

/* The value of such a var. `document` is the spec's JSON, which tells what the inputs are called
 * and where the var stands in their shapes. */
bool tt_dataset_variable(const tt_dataset *dataset, const cJSON *document, const char *name,
                         int64_t *value, tt_error *error);

/* Replaces each length of -1 in the shapes of a model's inputs by the data's. */
bool tt_dataset_complete_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                tt_error *error);

/* ---- With a model ---- */

/* Matches the data to the ports and checks every value, so that gathering cannot fail. It may be
 * called again, for another model. */
bool tt_dataset_bind(tt_dataset *dataset, const tt_signature *signature,
                     const tt_data_settings *settings, tt_error *error);

/* The rest needs a bound dataset. There is at least one row. */
size_t tt_dataset_rows(const tt_dataset *dataset);

/* Identifies the content that the model reads, whatever it is called and however it is packed. */
typedef struct {
    char text[17];
} tt_fingerprint;

tt_fingerprint tt_dataset_fingerprint(const tt_dataset *dataset);

typedef struct {
    double low, high;
} tt_value_range;

/* The least and greatest value of an input as the model gets it, after scaling. */
tt_value_range tt_dataset_range(const tt_dataset *dataset, int input);

/* Where a batch goes: for each port [count, the port's shape] of float or int32_t, row-major. A
 * NULL one is skipped. */
typedef struct {
    void *inputs[TT_MAX_INPUTS];
    void *target;
} tt_batch;

/* Allocates nothing and changes nothing in the dataset, so threads may share the work. */
void tt_dataset_gather(const tt_dataset *dataset, const size_t *rows, size_t count,
                       const tt_batch *batch);

#endif
