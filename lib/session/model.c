#include "session/model.h"

#include "session/sizes.h"
#include "spec/document.h"
#include "spec/vars.h"

bool tt_model_commit(ttrain_model *model, tt_instance *candidate, bool accepted) {
    tt_instance *former = model->instance;
    if (!candidate || candidate == former)
        return accepted;
    if (accepted) {
        candidate->holds_former_weights = false;
        candidate->trained_rows = former->trained_rows;
        former->trained_rows = (tt_trained_rows){0};
        model->instance = candidate;
    } else {
        /* The next call must not be charged for the memory that this one took. */
        former->programs.budget.peak = candidate->programs.budget.peak;
        if (candidate->holds_former_weights)
            tt_store_take(&former->network->store, &candidate->network->store);
    }
    tt_instance_free(accepted ? former : candidate);
    return accepted;
}

tt_fitted *tt_load_fitted(tt_checkpoint *checkpoint, tt_error *error) {
    cJSON *json = tt_checkpoint_json(checkpoint, TT_MEMBER_DATA, error);
    tt_fitted *fitted = json ? tt_fitted_from_json(json, error) : NULL;
    if (json && !fitted)
        tt_error_locate(error, "%s: " TT_MEMBER_DATA, checkpoint->path);
    return fitted;
}

bool tt_take_fitted(tt_instance *candidate, tt_checkpoint *checkpoint, bool replaces_layers,
                    bool *taken, tt_error *error) {
    if (!checkpoint || !tt_checkpoint_has(checkpoint, TT_MEMBER_DATA))
        return true;
    tt_fitted *fitted = tt_load_fitted(checkpoint, error);
    if (!fitted)
        return false;
    if (replaces_layers && fitted->reader && fitted->reader->refits_new_layers) {
        tt_fitted_free(fitted);
        return true;
    }
    tt_fitted_free(candidate->fitted);
    candidate->fitted = fitted;
    if (taken)
        *taken = true;
    return true;
}

tt_instance *tt_model_candidate(ttrain_model *model, tt_error *error) {
    tt_model_form form = model->loop.training ? TT_FORM_TRAINS_WITHOUT_DATA : TT_FORM_PREDICTS;
    if (!tt_hub_folder_check(model->session.base, error) || !tt_model_take_form(model, form, error))
        return NULL;
    if (model->instance->network && !model->instance->needs_init)
        return model->instance;
    tt_init *init = &model->init;
    tt_instance *candidate = tt_instance_copy(model->instance, error);
    if (!candidate || !candidate->needs_init ||
        (tt_init_open(init, error) &&
         tt_take_fitted(candidate, init->file.checkpoint, init->rules.reinit.count, NULL, error)))
        return candidate;
    tt_instance_free(candidate);
    return NULL;
}

bool tt_model_resolve_candidate(ttrain_model *model, tt_instance *candidate,
                                const ttrain_data *data, bool trains, tt_error *error) {
    if (candidate == model->instance)
        return true;
    if (model->instance->network) /* so its sizes stay */
        data = NULL;
    if (!candidate->needs_init)
        return tt_instance_resolve(candidate, data, error);
    tt_init *init = &model->init;
    return tt_take_vars_from_weights(candidate->document, model->session.path, data,
                                     &init->file.tensors, &init->rules, init->path, error) &&
           tt_instance_resolve(candidate, data, error) &&
           tt_instance_take_weights(candidate, model->instance, false, error) &&
           tt_init_load(init, candidate, trains, error) && tt_model_commit(model, candidate, true);
}

bool tt_model_resolve(ttrain_model *model, tt_error *error) {
    tt_instance *candidate = tt_model_candidate(model, error);
    return candidate &&
           tt_model_commit(model, candidate,
                           tt_model_resolve_candidate(model, candidate, NULL, false, error));
}

/* Data to predict from has no targets, so it cannot show how many classes there are. */
static bool explain_unknown_classes(const tt_instance *instance, tt_error *error) {
    if (!tt_instance_is_trained(instance) && error->status == TTRAIN_ERROR_DATA &&
        tt_document_lacks_var(instance->document, "classes"))
        tt_error_set(error, TTRAIN_ERROR_SPEC,
                     "%s has not been trained, and leaves \"$classes\" to the targets; train it "
                     "first, or give %s vars.classes=N",
                     instance->session->path, tt_setting_name("the override"));
    return false;
}

bool tt_model_bind_data(ttrain_model *model, ttrain_data *data, tt_data_use use, tt_error *error) {
    tt_instance *candidate = tt_model_candidate(model, error);
    use.fitted_file = tt_init_fitted_file(&model->init);
    bool bound = candidate && tt_load_data(candidate, data, &use, error) &&
                 (tt_model_resolve_candidate(model, candidate, data, false, error) ||
                  (use.purpose == TT_PREDICT && explain_unknown_classes(model->instance, error))) &&
                 tt_bind_data(candidate, data, &use, error);
    return tt_model_commit(model, candidate, bound);
}
