/* What the command asks of a model beside the calls of ttrain.h. */
#include "session/model.h"

#include "spec/vars.h"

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
