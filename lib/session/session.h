/* The settings that a model is opened with, which hold until it is freed, and the handle on data.
 */
#ifndef TT_SESSION_SESSION_H
#define TT_SESSION_SESSION_H

#include "compute/compute.h"
#include "data/dataset.h"
#include "hub/folder.h"
#include "ttrain_tools.h"

typedef struct {
    const char *path;    /* names the model in messages */
    tt_hub_folder *base; /* the published model that it is made from; NULL for a spec */
    tt_compute compute;
    double memory_limit; /* in bytes; 0 for none */
    /* An override set the run's length to 0. That stays out of the document, so that a later run
     * from the checkpoint has the spec's own length. */
    bool takes_no_steps;
    bool asked_exclude_seen; /* an override set data.exclude_seen, so it is not merely inherited */
    bool asked_quantize;     /* likewise for quantize */
    void (*warn)(const char *message, void *context);
    void (*inform)(const char *message, void *context);
    void *context;
} tt_session;

struct ttrain_data {
    tt_dataset *dataset;

    /* Set when the data is bound to a model. */
    tt_signature signature;
    size_t output;            /* the spec's entry that signature.output describes */
    int slots[TT_MAX_INPUTS]; /* each input's index in the dataset; -1 if it is not needed */
};

bool tt_open_compute(tt_compute *compute, const ttrain_model_options *options, tt_error *error);
ttrain_engine tt_describe_engine(const tt_compute *compute);

/* Passes a message to the caller's `warn` or `inform` callback, if it gave one. */
void tt_say(const tt_session *session, bool is_warning, const char *format, ...) TT_PRINTF(3, 4);
#define tt_warn(session, ...) tt_say(session, true, __VA_ARGS__)
#define tt_inform(session, ...) tt_say(session, false, __VA_ARGS__)

#endif
