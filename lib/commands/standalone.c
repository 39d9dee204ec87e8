/* Writes a run with all its weights and its base's small files, so that it needs nothing else. */
#include "session/model.h"

#include "checkpoint/base.h"
#include "session/divergence.h"

/* The JSON members of a checkpoint, and stores whose states borrow its tensors. */
typedef struct {
    tt_checkpoint *checkpoint;
    tt_checkpoint_contents contents;
    cJSON *model, *history, *fitted;
    tt_store weights, best, optimizer;
} run_copy;

static bool copy_run_json(run_copy *copy, const char *member, cJSON **json, tt_error *error) {
    return !tt_checkpoint_has(copy->checkpoint, member) ||
           (*json = tt_checkpoint_json(copy->checkpoint, member, error));
}

/* Sets `result`, if there is such a member. */
static bool view_run_tensors(run_copy *copy, const char *member, tt_state_kind kind,
                             tt_store *store, const tt_store **result, tt_error *error) {
    if (!tt_checkpoint_has(copy->checkpoint, member))
        return true;
    tt_safetensors file = {0};
    bool viewed = tt_checkpoint_whole_tensors(copy->checkpoint, member, &file, error);
    for (size_t i = 0; viewed && i < file.count; i++) {
        const tt_named_array *tensor = &file.tensors[i];
        tt_state view = {.name = tensor->name,
                         .kind = kind,
                         .dtype = tensor->array.dtype,
                         .shape = tensor->array.shape,
                         .frozen = true, /* so that it keeps its mark */
                         .tuned = tensor->tuned,
                         .data = (void *)tensor->array.data,
                         .storage = tensor->array.dtype};
        tt_state *state = tt_store_add(store, &view, error);
        viewed = state != NULL;
        if (state)
            tt_state_borrow(state, &view);
    }
    tt_safetensors_free(&file);
    *result = store;
    return viewed;
}

static bool gather_run_copy(run_copy *copy, bool keeps_best, tt_error *error) {
    tt_checkpoint *checkpoint = copy->checkpoint;
    tt_checkpoint_contents *contents = &copy->contents;
    tt_bytes weights;
    if (!tt_checkpoint_bytes(checkpoint, TT_MEMBER_WEIGHTS, &weights, error) ||
        !(copy->model = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error)) ||
        !copy_run_json(copy, TT_MEMBER_HISTORY, &copy->history, error) ||
        !copy_run_json(copy, TT_MEMBER_DATA, &copy->fitted, error))
        return false;
    *contents = (tt_checkpoint_contents){
        checkpoint->manifest,     copy->model,         copy->history, copy->fitted,
        .base = checkpoint->base, .stands_alone = true};
    return view_run_tensors(copy, TT_MEMBER_WEIGHTS, TT_STATE_PARAMETER, &copy->weights,
                            &contents->store, error) &&
           (!keeps_best || view_run_tensors(copy, TT_MEMBER_BEST, TT_STATE_PARAMETER, &copy->best,
                                            &contents->best, error)) &&
           view_run_tensors(copy, TT_MEMBER_OPTIMIZER, TT_STATE_OPTIMIZER, &copy->optimizer,
                            &contents->optimizer, error) &&
           (!tt_checkpoint_has(checkpoint, TT_MEMBER_TRAINED_ROWS) ||
            tt_checkpoint_bytes(checkpoint, TT_MEMBER_TRAINED_ROWS, &contents->trained_rows,
                                error));
}

/* A model has neither its run's history nor its optimizer, so these come from the file. */
static bool copy_stored_run(const ttrain_model *model, const char *out, tt_error *error) {
    run_copy copy = {.checkpoint = tt_checkpoint_open(model->session.path, error)};
    bool copied = copy.checkpoint &&
                  tt_checkpoint_open_base(copy.checkpoint,
                                          (tt_base_hint){.open = model->session.base}, error) &&
                  gather_run_copy(&copy, model->instance->record.best_epoch.is_kept, error) &&
                  tt_checkpoint_write(out, &copy.contents, error);
    tt_store_free(&copy.weights);
    tt_store_free(&copy.best);
    tt_store_free(&copy.optimizer);
    cJSON_Delete(copy.model);
    cJSON_Delete(copy.history);
    cJSON_Delete(copy.fitted);
    tt_checkpoint_close(copy.checkpoint);
    return copied;
}

bool tt_export_standalone(ttrain_model *model, const char *out, tt_error *error) {
    if (!tt_model_resolve(model, error))
        return false;
    tt_instance *instance = model->instance;
    if (instance->is_as_stored && !model->loop.trainer && tt_is_regular_file(model->session.path))
        return copy_stored_run(model, out, error);
    tt_checkpoint_parts parts = tt_instance_checkpoint_parts(instance);
    parts.stands_alone = true;
    return tt_network_initialize(instance->network, error) &&
           tt_check_weights_are_finite(instance, out, error) &&
           tt_save_checkpoint(out, &parts, error);
}
