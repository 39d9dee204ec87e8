/* An instance: a model with its sizes, its weights and its compiled programs.
 *
 * A model's instance keeps its shape and its meaning. To change either, copy it, edit and resolve
 * the copy, and hand that candidate to tt_model_commit. A failure on the way leaves the model as it
 * was. */
#ifndef TT_SESSION_INSTANCE_H
#define TT_SESSION_INSTANCE_H

#include "checkpoint/record.h"
#include "data/readers.h"
#include "session/cache.h"
#include "weights/import.h"

/* What a published model's spec was made for: see published.c. */
typedef enum {
    TT_FORM_FIXED, /* it is a spec's or a checkpoint's */
    TT_FORM_PREDICTS,
    TT_FORM_TRAINS,
    TT_FORM_TRAINS_WITHOUT_DATA
} tt_model_form;

typedef struct {
    const tt_session *session;

    /* What it is. A model opened from a spec is unresolved at first: its document may lack sizes,
     * and it has no spec and no network. */
    cJSON *document; /* the spec as JSON, with the overrides */
    /* What its training data taught it: see data/fitted.h. An instance that was resolved with
     * none (NULL) takes that of the first data that teaches it anything. */
    tt_fitted *fitted;
    tt_model_form form;
    tt_spec *spec;
    tt_network *network; /* whose store holds the weights */

    /* Where its weights come from. These follow the weights' values. */
    bool has_weights;  /* trained or loaded, as opposed to initial values */
    bool needs_init;   /* the model's starting weights have yet to be read */
    bool has_diverged; /* so the weights are of no use, even if they are finite */
    tt_record record;  /* of the run that made them; zeroed if none did */
    /* How a published model's are read, until the caller changes one. The model owns it. */
    const tt_weights_rules *base_rules;
    tt_trained_rows trained_rows;
    const struct tt_head *head; /* likewise, if the data is to choose one: see head.h */
    bool is_as_stored; /* it is the checkpoint at the session's path, with nothing changed */
    bool holds_former_weights; /* a candidate has taken the memory of the model's instance */

    tt_program_cache programs;
} tt_instance;

/* An unresolved one, without a document. */
tt_instance *tt_instance_create(const tt_session *session, tt_error *error);

/* An unresolved copy, without the weights or the trained rows. */
tt_instance *tt_instance_copy(const tt_instance *instance, tt_error *error);

void tt_instance_free(tt_instance *instance);

/* Completes the document with the sizes of `data`, which is loaded or NULL, and builds the spec and
 * the network. It allocates no weights. */
bool tt_instance_resolve(tt_instance *instance, const ttrain_data *data, tt_error *error);

/* Moves the weights of `former` into a resolved candidate, and extends those that have grown. If a
 * checkpoint is about to overwrite them (`resumes`), it moves only those of which there can be no
 * second copy. */
bool tt_instance_take_weights(tt_instance *candidate, tt_instance *former, bool resumes,
                              tt_error *error);

/* Whether it has weights, or will once the starting weights are read. */
static inline bool tt_instance_is_trained(const tt_instance *instance) {
    return instance->has_weights || instance->needs_init;
}

/* For when the caller has changed a weight. The record's metrics were of other weights. */
void tt_instance_note_new_weights(tt_instance *instance);

/* Whether an adapter of this resolved model, or of a later run on it, must know what has changed.
 */
static inline bool tt_instance_tracks_tuned(const tt_instance *instance) {
    return instance->spec->lora.match.count || instance->session->base;
}

#endif
