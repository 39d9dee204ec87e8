/* A checkpoint of a model between calls. Unlike a run's, it cannot be resumed: the weights may have
 * been replaced since the last step, if only by the best ones. */
#include "api/model.h"

#include "base/half.h"
#include "format/safetensors.h"

#include <math.h>

static bool is_finite_weight(const tt_state *state) {
    if (!tt_selection_has(TT_SELECT_WEIGHTS, state) || state->dtype != TT_FLOAT32)
        return true;
    const float *values = state->data;
    const uint16_t *halves = state->data;
    bool finite = true, is_half = tt_dtype_is_half(state->half);
    for (size_t i = 0, count = tt_shape_elements(&state->shape); i < count; i++)
        finite &= is_half ? tt_half_is_finite(halves[i], state->half) : isfinite(values[i]) != 0;
    return finite;
}

const char *tt_model_spoilt_weight(const ttrain_model *model) {
    const tt_store *store = &model->network->store;
    for (size_t i = 0; i < store->count; i++)
        if (!is_finite_weight(store->states[i]))
            return store->states[i]->name;
    return NULL;
}

static bool write_snapshot(ttrain_model *model, const char *path, tt_error *error) {
    const char *spoilt = tt_model_spoilt_weight(model);
    if (spoilt)
        return tt_fail(error, TTRAIN_ERROR_DIVERGED, "%s was not written, since %s is not finite",
                       path, spoilt);
    const tt_manual *manual = &model->manual;
    if (manual->saved_optimizer.data && !tt_learner_prepare(model, error))
        return false;
    cJSON *manifest = tt_record_write(&model->record, error);
    tt_checkpoint_contents contents = {
        .manifest = manifest,
        .model = model->document,
        .others = &(tt_json_member){TT_MEMBER_DATA, model->fitted},
        .other_count = model->fitted != NULL,
        .store = &model->network->store,
        .with_optimizer = manual->steps > 0,
        .optimizer = &manual->learner.sums.store,
    };
    bool saved = manifest && tt_manual_write(manual, manifest, error) &&
                 tt_checkpoint_write(path, &contents, error);
    cJSON_Delete(manifest);
    return saved;
}

ttrain_status ttrain_save(ttrain_model *model, const char *path, bool replace,
                          ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require_full_build("ttrain_save", error))
        return error->status;
    bool saved = tt_require(model, "model", error) && tt_require(path, "path", error) &&
                 tt_check_checkpoint_name(path, error) &&
                 tt_check_destination(path, replace, error) &&
                 tt_model_settle(model, NULL, error) &&
                 tt_network_initialize(model->network, error) && write_snapshot(model, path, error);
    return tt_status_of(saved, error);
}
