/* The two public handles. Each owns all that it points to. */
#ifndef TT_API_MODEL_H
#define TT_API_MODEL_H

#include "api/call.h"
#include "api/record.h"
#include "model/program.h"
#include "ttrain_tools.h"

#include <stdatomic.h>

struct ttrain_model {
    tt_arena arena;
    const char *path;
    cJSON *document; /* the spec, with overrides and whatever the data settled */
    tt_compute compute;
    tt_spec *spec;       /* NULL until it is settled */
    tt_network *network; /* likewise */
    bool has_weights;    /* trained or loaded */
    tt_record record;    /* of the run that made the weights; zeroed if none did */
    tt_report report;
    atomic_bool cancelled;
    void (*warn)(const char *message, void *context);
    void *context;
};

struct ttrain_data {
    tt_dataset *dataset;
    char *path;
    ttrain_purpose purpose;

    /* As the model that it last met sees it. */
    tt_signature signature;
    size_t output;            /* the spec's entry that signature.output describes */
    int slots[TT_MAX_INPUTS]; /* each input's index in the dataset; -1 if the model does not need it
                               */
};

bool tt_open_compute(tt_compute *compute, const ttrain_model_options *options, tt_error *error);
ttrain_engine tt_describe_engine(const tt_compute *compute);

/* Builds the spec and the network, unless that was done. `data` may be NULL. */
bool tt_model_settle(ttrain_model *model, const ttrain_data *data, tt_error *error);

/* Settles the model and readies the data for it, with every check that the two allow. `layer` may
 * name another output than the model's, for prediction. */
bool tt_model_meet(ttrain_model *model, ttrain_data *data, tt_purpose purpose, const char *layer,
                   tt_error *error);

/* Warns if bound data is on another scale than that of the model's record. */
void tt_model_compare_ranges(const ttrain_model *model, const ttrain_data *data);

void tt_model_warn(const ttrain_model *model, const char *format, ...) TT_PRINTF(2, 3);

#endif
