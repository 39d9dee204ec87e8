/* Assembles a checkpoint: a run's, a model's between calls, an average or an import. */
#ifndef TT_SESSION_SAVE_H
#define TT_SESSION_SAVE_H

#include "checkpoint/history.h"
#include "session/instance.h"

/* How far a trainer has come. A caller's own loop stores it as the manifest's "loop". */
typedef struct {
    int64_t steps, forwards; /* the latter in training mode */
    bool has_rate;           /* `rate` replaces the optimizer's rate and the schedule */
    double rate;
} tt_loop_position;

/* All is borrowed. Only the document and the weights are required. */
typedef struct {
    const cJSON *document;
    const tt_fitted *fitted;
    const tt_store *weights, *best_weights;
    const tt_store *optimizer; /* the store that holds its states */
    const tt_record *record;
    const tt_history *history;
    const tt_loop_position *loop;
    tt_bytes trained_rows;
    const tt_hub_folder *base; /* see tt_checkpoint_contents */
    bool stands_alone;
} tt_checkpoint_parts;

/* The parts that an instance has itself. */
tt_checkpoint_parts tt_instance_checkpoint_parts(tt_instance *instance);

bool tt_save_checkpoint(const char *path, const tt_checkpoint_parts *parts, tt_error *error);

/* Writes a checkpoint that needs no base. If the model is a run as it was stored, the result can be
 * resumed as that can. The caller has checked `out`. It is in commands/standalone.c. */
bool tt_export_standalone(ttrain_model *model, const char *out, tt_error *error);

#endif
