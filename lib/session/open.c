/* Fills a new model from a spec, a checkpoint or a published model, with the options' overrides. */
#include "session/model.h"

#include "checkpoint/base.h"
#include "session/overrides.h"
#include "spec/document.h"
#include "weights/adapter_settings.h"

#include <float.h>
#include <string.h>

static bool apply_overrides(ttrain_model *model, const ttrain_model_options *options,
                            tt_error *error) {
    ttrain_names overrides = {options->overrides, options->override_count};
    return tt_apply_overrides(&model->session, model->instance->document, overrides, error);
}

/* Starting weights are read later, when a caller's bytes may be gone. */
static bool keep_starting_bytes(ttrain_model *model, tt_bytes bytes, tt_error *error) {
    void *copy = tt_arena_allocate(&model->arena, bytes.size, 1, error);
    if (copy)
        model->init.bytes = (tt_bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
    return copy != NULL;
}

/* With layers to replace, a checkpoint is a spec and its own starting weights. Unless it keeps what
 * was fitted, its classes are counted again. */
static bool start_from_checkpoint(ttrain_model *model, tt_checkpoint *checkpoint, tt_error *error) {
    tt_instance *instance = model->instance;
    model->init.path = model->session.path;
    instance->needs_init = true;
    cJSON *vars = tt_json_get(instance->document, "vars");
    if (!instance->fitted && cJSON_IsObject(vars))
        cJSON_DeleteItemFromObjectCaseSensitive(vars, "classes");
    const tt_file *file = &checkpoint->file;
    return !file->borrowed || keep_starting_bytes(model, file->bytes, error);
}

/* Takes the position of a caller's own loop, and a copy of its optimizer's states. */
static bool read_saved_loop(tt_own_loop *own, tt_checkpoint *checkpoint, tt_error *error) {
    tt_loop_position *position = &own->saved_position;
    const cJSON *loop = tt_json_get(checkpoint->manifest, "loop");
    if (!loop)
        return true;
    const cJSON *rate = tt_json_get(loop, "lr");
    position->has_rate = rate != NULL;
    position->rate = rate ? cJSON_GetNumberValue(rate) : 0;
    if (!tt_json_integer(tt_json_get(loop, "steps"), &position->steps) || position->steps < 0 ||
        !tt_json_integer(tt_json_get(loop, "forwards"), &position->forwards) ||
        position->forwards < 0 || !(position->rate >= 0 && position->rate <= FLT_MAX))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: " TT_MEMBER_MANIFEST " is damaged in its \"loop\"", checkpoint->path);
    if (!position->steps)
        return true;
    tt_bytes bytes;
    if (!tt_checkpoint_bytes(checkpoint, TT_MEMBER_OPTIMIZER, &bytes, error) ||
        !tt_scratch_reserve(&own->saved_optimizer, bytes.size, error))
        return false;
    memcpy(own->saved_optimizer.data, bytes.data, bytes.size);
    return true;
}

static bool restore_checkpoint_weights(tt_instance *instance, tt_checkpoint *checkpoint,
                                       const ttrain_model_options *options, tt_error *error) {
    tt_store *store = &instance->network->store;
    const char *member = tt_checkpoint_weights_member(checkpoint, options->last_weights);
    instance->has_weights = true;
    instance->is_as_stored =
        !options->override_count && !options->init && !checkpoint->file.borrowed;
    instance->record.best_epoch.is_kept =
        !options->last_weights && tt_checkpoint_has(checkpoint, TT_MEMBER_BEST);
    bool may_refreeze = options->override_count && tt_instance_tracks_tuned(instance);
    return tt_weights_restore(checkpoint, member, store, error) &&
           (!may_refreeze || tt_adapter_mark_tuned(checkpoint, store, error)) &&
           tt_trained_rows_read(&instance->trained_rows, checkpoint, error);
}

static bool load_from_checkpoint(ttrain_model *model, tt_checkpoint *checkpoint,
                                 const ttrain_model_options *options, tt_error *error) {
    tt_instance *instance = model->instance;
    bool replaces_layers = options->reinit_count && !options->init;
    if (!tt_record_read(&instance->record, checkpoint, error) ||
        !tt_checkpoint_give_base(checkpoint, options, &model->session.base, error))
        return false;
    if (!tt_take_fitted(instance, checkpoint, replaces_layers, NULL, error) ||
        !(instance->document = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error)))
        return false;
    if (replaces_layers)
        return start_from_checkpoint(model, checkpoint, error) &&
               apply_overrides(model, options, error);
    return apply_overrides(model, options, error) && tt_instance_resolve(instance, NULL, error) &&
           restore_checkpoint_weights(instance, checkpoint, options, error) &&
           (options->init || read_saved_loop(&model->loop, checkpoint, error));
}

static bool load_model_file(ttrain_model *model, const tt_bytes *given,
                            const ttrain_model_options *options, tt_error *error) {
    const char *path = model->session.path, *folder = NULL;
    if (!given && !tt_hub_locate(path, &model->arena, &folder, error))
        return false;
    if (folder)
        return tt_model_open_published(model, options, error);
    tt_file file;
    if (given)
        file = (tt_file){*given, .borrowed = true};
    else if (!tt_file_open(&file, path, error))
        return false;
    if (tt_file_identify(file.bytes) == TT_FILE_OTHER && !tt_has_extension(path, ".ttrain")) {
        tt_bytes text = file.bytes;
        if (given && text.size && !text.data[text.size - 1]) /* sizeof counts a string's end */
            text.size--;
        model->instance->document = tt_document_parse((const char *)text.data, text.size, error);
        tt_file_close(&file);
        if (model->instance->document)
            return apply_overrides(model, options, error);
        tt_error_set_subject(error, path);
        return tt_fail_at(error, "%s", path);
    }
    tt_checkpoint *checkpoint = tt_checkpoint_adopt(&file, path, error);
    if (!checkpoint)
        tt_error_set_subject(error, path);
    bool loaded = checkpoint && load_from_checkpoint(model, checkpoint, options, error);
    tt_checkpoint_close(checkpoint);
    return loaded;
}

/* Leaves the model an unresolved instance without a document. */
static bool begin_session(ttrain_model *model, const char *path,
                          const ttrain_model_options *options, tt_error *error) {
    tt_session *session = &model->session;
    *session = (tt_session){.path = tt_arena_print(&model->arena, error, "%s", path),
                            .memory_limit = (double)options->memory_limit,
                            .warn = options->warn,
                            .inform = options->inform,
                            .context = options->context};
    return session->path && (model->instance = tt_instance_create(session, error)) &&
           (!options->memory_limit || tt_budget_begin(&model->instance->programs.budget, error)) &&
           tt_open_compute(&session->compute, options, error);
}

bool tt_model_open(ttrain_model *model, const char *path, const tt_bytes *bytes,
                   const ttrain_model_options *options, tt_error *error) {
    bool has_init = options->init || options->init_prefix || options->reinit_count;
    if ((has_init && !tt_init_take_options(&model->init, options, &model->arena, error)) ||
        !begin_session(model, path, options, error))
        return false;
    model->instance->needs_init = options->init != NULL;
    if (!load_model_file(model, bytes, options, error))
        return false;
    model->init.base.open = model->session.base;
    return !options->reinit_count || model->init.path || model->init.published ||
           tt_fail(error, TTRAIN_ERROR_USAGE,
                   "%s is a spec, so all its weights start afresh; to replace only some (%s), "
                   "give starting weights (%s)",
                   path, tt_setting_name("reinit"), tt_setting_name("init"));
}

bool tt_model_open_document(ttrain_model *model, const cJSON *document, const tt_fitted *fitted,
                            const char *path, const ttrain_model_options *options,
                            tt_error *error) {
    if (!begin_session(model, path, options, error))
        return false;
    tt_instance *instance = model->instance;
    instance->document = cJSON_Duplicate(document, true);
    return (instance->document || tt_fail_memory(error)) &&
           (!fitted || (instance->fitted = tt_fitted_copy(fitted, error))) &&
           apply_overrides(model, options, error) && tt_instance_resolve(instance, NULL, error);
}
