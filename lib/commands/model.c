/* What the command asks of a model beside the calls of ttrain.h. */
#include "session/model.h"

#include "spec/vars.h"

#include <stdlib.h>

ttrain_status ttrain_model_resolve(ttrain_model *model, ttrain_data *data, ttrain_error *error) {
    if (!tt_model_take_form(model, data ? TT_FORM_TRAINS : TT_FORM_TRAINS_WITHOUT_DATA, error))
        return error->status;
    if (model->instance->network)
        return TTRAIN_OK;
    tt_instance *candidate = tt_instance_copy(model->instance, error);
    bool resolved =
        candidate &&
        (!data || tt_load_data(candidate, data, &(tt_data_use){.purpose = TT_TRAIN}, error)) &&
        tt_instance_resolve(candidate, data, error);
    return tt_status_of(tt_model_commit(model, candidate, resolved), error);
}

static bool open_run_outline(ttrain_model *model, tt_checkpoint *checkpoint,
                             const ttrain_model_options *options, tt_error *error) {
    cJSON *document = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    bool opened = document &&
                  tt_model_open_document(model, document, NULL, checkpoint->path, options, error) &&
                  tt_record_read(&model->instance->record, checkpoint, error);
    cJSON_Delete(document);
    if (opened) {
        model->instance->has_weights = true;
        model->instance->record.best_epoch.is_kept = tt_checkpoint_has(checkpoint, TT_MEMBER_BEST);
    }
    return opened;
}

ttrain_status ttrain_model_open_outline(ttrain_model **model, const char *path,
                                        const ttrain_model_options *options, ttrain_error *error) {
    tt_checkpoint *checkpoint = tt_checkpoint_open(path, error);
    *model = checkpoint ? calloc(1, sizeof **model) : NULL;
    bool opened = checkpoint && (*model || tt_fail_memory(error)) &&
                  open_run_outline(*model, checkpoint, options, error);
    tt_checkpoint_close(checkpoint);
    if (!opened) {
        ttrain_model_free(*model);
        *model = NULL;
    }
    return tt_status_of(opened, error);
}

const char *ttrain_model_name(const ttrain_model *model) {
    if (model->instance->spec)
        return model->instance->spec->name;
    const cJSON *name = tt_json_get(model->instance->document, "name");
    if (tt_var_reference(name))
        name = tt_json_get(tt_json_get(model->instance->document, "vars"), tt_var_reference(name));
    return cJSON_IsString(name) ? name->valuestring : "model";
}

bool ttrain_model_has_weights(const ttrain_model *model) {
    return tt_instance_is_trained(model->instance);
}
