#include "session/instance.h"

#include "format/safetensors.h"
#include "session/sizes.h"
#include "weights/growth.h"

#include <stdlib.h>

tt_instance *tt_instance_create(const tt_session *session, tt_error *error) {
    tt_instance *instance = calloc(1, sizeof *instance);
    if (instance || tt_fail_memory(error))
        instance->session = instance->programs.budget.session = session;
    return instance;
}

tt_instance *tt_instance_copy(const tt_instance *instance, tt_error *error) {
    tt_instance *copy = tt_instance_create(instance->session, error);
    if (!copy)
        return NULL;
    copy->document = cJSON_Duplicate(instance->document, true);
    copy->form = instance->form;
    copy->base_rules = instance->base_rules;
    copy->head = instance->head;
    copy->has_weights = instance->has_weights;
    copy->needs_init = instance->needs_init;
    copy->has_diverged = instance->has_diverged;
    copy->record = instance->record;
    copy->programs.budget.peak = instance->programs.budget.peak;
    if ((copy->document || tt_fail_memory(error)) &&
        (!instance->fitted || (copy->fitted = tt_fitted_copy(instance->fitted, error))))
        return copy;
    tt_instance_free(copy);
    return NULL;
}

void tt_instance_free(tt_instance *instance) {
    if (!instance)
        return;
    tt_cache_clear(&instance->programs);
    tt_row_set_free(&instance->trained_rows.keys);
    tt_network_free(instance->network);
    tt_spec_free(instance->spec);
    cJSON_Delete(instance->document);
    tt_fitted_free(instance->fitted);
    free(instance);
}

bool tt_instance_resolve(tt_instance *instance, const ttrain_data *data, tt_error *error) {
    const tt_session *session = instance->session;
    instance->spec = tt_read_sized_spec(instance->document, session->path, data, error);
    if (!instance->spec || !(instance->network = tt_network_create(instance->spec, error)))
        return false;
    instance->network->store.memory_limit = session->memory_limit;
    instance->programs.budget.network = instance->network;
    tt_store *store = &instance->network->store;
    for (size_t i = 0; instance->form == TT_FORM_PREDICTS && i < store->count; i++)
        store->states[i]->frozen = true; /* so that it stays in its file */
    if (session->asked_quantize && instance->spec->quantized_bits &&
        !tt_store_quantized_bytes(store))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: %s acts on the frozen weights of linear layers, and it has none",
                       session->path, tt_setting_name("quantize"));
    if (instance->spec->loss_repeats_activation)
        tt_warn(session,
                "%s: ttrain 0.1.0 trained this with the last softmax or sigmoid applied twice, "
                "and it goes on so; to apply it once, give it as the model of a new run",
                session->path);
    return true;
}

/* A state that has memory takes none from the former instance. Two copies of every weight would
 * not fit under a memory limit, nor would two of a large model's frozen ones. */
static bool allocate_trainable_weights(tt_instance *instance, tt_error *error) {
    const tt_store *store = &instance->network->store;
    for (size_t i = 0; instance->session->memory_limit <= 0 && i < store->count; i++) {
        tt_state *state = store->states[i];
        if (tt_selection_has(TT_SELECT_WEIGHTS, state) && !tt_state_is_fixed(state) &&
            !tt_state_allocate(state, error))
            return false;
    }
    return true;
}

bool tt_instance_take_weights(tt_instance *candidate, tt_instance *former, bool resumes,
                              tt_error *error) {
    bool will_load = resumes || former->needs_init;
    if (!former->network || (will_load && !former->has_weights))
        return true;
    if (resumes && !allocate_trainable_weights(candidate, error))
        return false;
    tt_store *store = &candidate->network->store;
    tt_store_take(store, &former->network->store);
    candidate->holds_former_weights = true;
    return resumes || tt_store_grow(store, &former->network->store, error) ||
           tt_fail_at(error, "%s", candidate->session->path);
}

void tt_instance_note_new_weights(tt_instance *instance) {
    instance->has_weights = true;
    instance->has_diverged = instance->is_as_stored = false;
    instance->base_rules = NULL;
    instance->record.last.count = instance->record.best.count = 0;
    instance->record.best_epoch.is_kept = false;
}
