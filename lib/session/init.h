/* The starting weights that a model was opened with. They are read into the first instance that
 * needs weights, unless that resumes a run. */
#ifndef TT_SESSION_INIT_H
#define TT_SESSION_INIT_H

#include "session/instance.h"
#include "weights/import.h"
#include "weights/source.h"

/* Part of a model, whose arena holds the strings. */
typedef struct {
    tt_hub_folder *published; /* the session's base, if that is the model: it is read first */
    const char *path;         /* NULL for none */
    tt_bytes bytes;           /* of a checkpoint from memory, which `path` then only names */
    tt_weights_rules rules;
    bool last_weights;
    tt_base_hint base; /* for a checkpoint that needs one */
    void (*report)(const ttrain_init_report *report, void *context);
    bool is_open;
    tt_weights_file file;
} tt_init;

bool tt_init_take_options(tt_init *init, const ttrain_model_options *options, tt_arena *arena,
                          tt_error *error);

/* Unless the file is open already. It can be opened again after it was closed. */
bool tt_init_open(tt_init *init, tt_error *error);
void tt_init_close(tt_init *init);

/* The file's path, if it is an open checkpoint that holds what was fitted; or else NULL. */
static inline const char *tt_init_fitted_file(const tt_init *init) {
    tt_checkpoint *checkpoint = init->file.checkpoint;
    return checkpoint && tt_checkpoint_has(checkpoint, TT_MEMBER_DATA) ? init->path : NULL;
}

/* Loads the weights into a resolved candidate, and tells the user what became of each. */
bool tt_init_load(tt_init *init, tt_instance *instance, bool trains, tt_error *error);

#endif
