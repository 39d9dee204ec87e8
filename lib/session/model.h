/* The public handle on a model, and the way from one of its instances to the next. */
#ifndef TT_SESSION_MODEL_H
#define TT_SESSION_MODEL_H

#include "session/binding.h"
#include "session/call.h"
#include "session/init.h"
#include "session/save.h"

#include <stdatomic.h>

/* What a caller's own loop keeps from one call to the next. Zeroed, it has not begun. */
typedef struct {
    bool training;
    struct tt_batch_input *input; /* infer/forward.h; NULL until the first forward pass */
    struct tt_trainer *trainer;   /* train/trainer.h; NULL until one is needed */
    tt_scratch output;            /* the copy that the caller reads */

    tt_program *pending;         /* a forward pass that awaits its backward pass, or NULL */
    const char *why_not_pending; /* completes "there is no forward pass to go back through: " */

    /* From the checkpoint that was opened, until the trainer takes them. */
    tt_loop_position saved_position;
    tt_scratch saved_optimizer;
} tt_own_loop;

/* The keys and values that a language model has computed for the start of a text. They are right
 * only until a weight changes. Zeroed, it is empty. */
typedef struct {
    tt_store states; /* see tt_pieces */
    tt_scratch ids;  /* int32_t [capacity] */
    size_t count, capacity;
} tt_key_cache;

static inline void tt_key_cache_free(tt_key_cache *cache) {
    tt_store_free(&cache->states);
    tt_scratch_free(&cache->ids);
    cache->count = cache->capacity = 0;
}

struct ttrain_model {
    tt_session session;
    tt_init init;
    ttrain_names overrides; /* of a published model, whose spec may be made again */
    tt_instance *instance;
    tt_own_loop loop;
    tt_key_cache chat; /* from one turn to the next */
    atomic_bool cancelled;

    /* What the caller is handed. */
    tt_arena arena; /* for all that lasts as long as the model */
    tt_report report;
    tt_arena text;                /* the result of the last call that gave text or tokens */
    ttrain_parameter *parameters; /* NULL until they are asked for */
    size_t parameter_count;
};

static inline void tt_drop_pending_pass(tt_own_loop *loop, const char *reason) {
    if (loop->pending)
        loop->why_not_pending = reason;
    loop->pending = NULL;
}

/* Fills a zeroed model from a spec, a checkpoint or a published model. It must be freed even after
 * a failure. `bytes` is the caller's memory, or NULL to read `path`. */
bool tt_model_open(ttrain_model *model, const char *path, const tt_bytes *bytes,
                   const ttrain_model_options *options, tt_error *error);

/* The same from a copy of a spec, with what was fitted for it, which may be NULL. It resolves the
 * model, and `path` only names it in messages. */
bool tt_model_open_document(ttrain_model *model, const cJSON *document, const tt_fitted *fitted,
                            const char *path, const ttrain_model_options *options, tt_error *error);

/* Ends a change, and returns `accepted`. An accepted candidate replaces the model's instance. Any
 * other gives back the weights that it took, and is freed. NULL and the model's own instance are
 * left alone. */
bool tt_model_commit(ttrain_model *model, tt_instance *candidate, bool accepted);

/* For a model whose session has begun, and whose path is a folder or a name in the hub's cache. */
bool tt_model_open_published(ttrain_model *model, const ttrain_model_options *options,
                             tt_error *error);

/* Comes before the model's instance is copied for a use. A published model's may be replaced by an
 * unresolved one of this form; any other model is left as it is. */
bool tt_model_take_form(ttrain_model *model, tt_model_form form, tt_error *error);

/* For a call that uses the model as it is: its instance, if that is resolved and has read any
 * starting weights. Otherwise a candidate, with what was fitted for those weights. */
tt_instance *tt_model_candidate(ttrain_model *model, tt_error *error);

/* Resolves such a candidate, with sizes from the starting weights and from `data`, which is loaded
 * or NULL. It then reads those weights. They confirm its sizes, so that commits it at once. */
bool tt_model_resolve_candidate(ttrain_model *model, tt_instance *candidate,
                                const ttrain_data *data, bool trains, tt_error *error);

/* Both, and the commit: afterwards the model's instance is resolved and has its weights. */
bool tt_model_resolve(ttrain_model *model, tt_error *error);

/* The same with data to evaluate or predict, which it loads and binds. */
bool tt_model_bind_data(ttrain_model *model, ttrain_data *data, tt_data_use use, tt_error *error);

/* Parses a checkpoint's data.json. The caller frees the result. */
tt_fitted *tt_load_fitted(tt_checkpoint *checkpoint, tt_error *error);

/* Gives a candidate what a checkpoint has fitted, if anything. With `replaces_layers` it leaves out
 * the classes of images, since the head is likely among those layers. Sets `taken`, if not NULL. */
bool tt_take_fitted(tt_instance *candidate, tt_checkpoint *checkpoint, bool replaces_layers,
                    bool *taken, tt_error *error);

/* The spec that goes with exported weights, which have their adapters merged in. The instance is
 * resolved, and the caller deletes the result. */
cJSON *tt_merged_spec(tt_instance *instance, tt_error *error);

#endif
