/* The public calls that list, read and write a model's weights, as floats in PyTorch's order. */
#include "api/arguments.h"
#include "base/suggest.h"
#include "format/safetensors.h"
#include "infer/forward.h"
#include "weights/quantize.h"

#include <math.h>
#include <string.h>

/* The names are copied, since ttrain_train replaces the instance. */
static bool list_parameters(ttrain_model *model, tt_error *error) {
    const tt_store *store = &model->instance->network->store;
    ttrain_parameter *list = tt_arena_allocate(&model->arena, store->count, sizeof *list, error);
    size_t count = 0;
    for (size_t i = 0; list && i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (!tt_selection_has(TT_SELECT_WEIGHTS, state))
            continue;
        ttrain_parameter *item = &list[count++];
        *item = (ttrain_parameter){.name = tt_arena_print(&model->arena, error, "%s", state->name),
                                   .rank = state->shape.rank,
                                   .count = tt_shape_elements(&state->shape),
                                   .trains = state->kind == TT_STATE_PARAMETER && !state->frozen};
        memcpy(item->shape, state->shape.dims, (size_t)item->rank * sizeof *item->shape);
        if (!item->name)
            return false;
    }
    model->parameters = list;
    model->parameter_count = count;
    return list != NULL;
}

/* A model that has its list is resolved and has its weights. */
static bool prepare_parameters(ttrain_model *model, tt_error *error) {
    return tt_require(model, "model", error) &&
           (model->parameters ||
            (tt_resolve_for_own_loop(model, error) && list_parameters(model, error)));
}

ttrain_status ttrain_parameter_at(ttrain_model *model, size_t index,
                                  const ttrain_parameter **parameter, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require((const void *)parameter, "parameter", error))
        return error->status;
    *parameter = NULL;
    if (!prepare_parameters(model, error))
        return error->status;
    if (index < model->parameter_count)
        *parameter = &model->parameters[index];
    return TTRAIN_OK;
}

/* A tied weight answers to each of its names. */
static tt_state *find_weight_by_name(const tt_store *store, const char *name, tt_error *error) {
    tt_state *state = tt_store_find(store, name);
    for (size_t i = 0; !state && i < store->alias_count; i++)
        if (strcmp(store->aliases[i].name, name) == 0)
            state = tt_store_find(store, store->aliases[i].state->name);
    if (state && tt_selection_has(TT_SELECT_WEIGHTS, state))
        return state;
    tt_suggestion names = {.typed = name};
    for (size_t i = 0; i < store->count; i++)
        if (tt_selection_has(TT_SELECT_WEIGHTS, store->states[i]))
            tt_suggestion_offer(&names, store->states[i]->name);
    tt_error_set(error, TTRAIN_ERROR_USAGE, "the model has no parameter or buffer \"%s\"", name);
    tt_suggestion_append(&names, error);
    return NULL;
}

tt_state *tt_check_weight_arguments(ttrain_model *model, const char *name, const float *values,
                                    size_t count, tt_error *error) {
    if (!tt_require(name, "name", error) || !tt_require(values, "values", error) ||
        !prepare_parameters(model, error))
        return NULL;
    tt_state *state = find_weight_by_name(&model->instance->network->store, name, error);
    if (!state || count == tt_shape_elements(&state->shape))
        return state;
    tt_error_set(error, TTRAIN_ERROR_USAGE, "%s is %s, so it has %zu elements, not %zu", name,
                 tt_shape_format(&state->shape).text, tt_shape_elements(&state->shape), count);
    return NULL;
}

ttrain_status ttrain_get_parameter(ttrain_model *model, const char *name, float *values,
                                   size_t count, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    const tt_state *state = tt_check_weight_arguments(model, name, values, count, error);
    if (!state || !tt_state_require_floats(state, error))
        return error->status;
    if (state->dtype == TT_FLOAT32)
        tt_state_read(state, 0, count, values);
    else
        tt_array_read(&(tt_array){state->data, state->dtype, .shape = state->shape}, 0, count,
                      TT_FLOAT32, values);
    return TTRAIN_OK;
}

static bool check_new_values(const tt_state *state, const float *values, size_t count,
                             tt_error *error) {
    bool counts = state->dtype != TT_FLOAT32;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]) || (counts && (values[i] < 0 || values[i] != floorf(values[i]))))
            return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: element %zu is %g; expected %s",
                           state->name, i, values[i], counts ? "a count" : "a finite number");
    return true;
}

static bool write_weight(ttrain_model *model, tt_state *state, const float *values, size_t count,
                         tt_error *error) {
    if (!check_new_values(state, values, count, error))
        return false;
    tt_drop_pending_pass(&model->loop, "a parameter was set since the last one");
    ttrain_forget_chat(model);
    state->tuned |= state->origin != NULL;
    if (!tt_state_is_writable(state)) { /* it has a compact type, or lies in a mapped file */
        tt_cache_clear(&model->instance->programs);
        if (!tt_state_reallocate(state, state->dtype, error))
            return false;
    }
    if (state->dtype == TT_FLOAT32)
        tt_state_write(state, 0, count, values);
    else
        tt_array_read(&(tt_array){(const uint8_t *)values, TT_FLOAT32, .shape = state->shape}, 0,
                      count, state->dtype, state->data);
    tt_drop_copies_scaled_by(state, &model->instance->network->store);
    tt_instance_note_new_weights(model->instance);
    return true;
}

ttrain_status ttrain_set_parameter(ttrain_model *model, const char *name, const float *values,
                                   size_t count, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    tt_state *state = tt_check_weight_arguments(model, name, values, count, error);
    return tt_status_of(state && write_weight(model, state, values, count, error), error);
}
