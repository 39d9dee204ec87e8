#include "session/quantize.h"

#include "weights/quantize.h"

static bool awaits_quantized_copy(const tt_state *state) {
    return tt_state_is_quantized(state) && !state->quantized.data;
}

/* A memory limit is kept by measuring the process, which counts only pages that have been read. */
static void map_quantized_copy(tt_state *state, const tt_named_array *tensor,
                               const tt_session *session) {
    enum { LEAST_PAGE = 4096 };
    if (!tensor || !tt_tensor_is_copy_for(tensor, state))
        return;
    state->quantized.data = tensor->array.data;
    for (size_t at = 0; session->memory_limit > 0 && at < state->quantized.bytes; at += LEAST_PAGE)
        (void)((const volatile char *)state->quantized.data)[at];
}

/* Makes the file if it is missing or damaged. NULL if that fails. */
static const tt_safetensors *open_cached_weights(tt_quantized_cache *cache,
                                                 const tt_session *session, tt_error *error) {
    enum { MEGABYTE = 1000 * 1000 };
    const tt_safetensors *tensors =
        tt_hub_open_quantized(cache->base, cache->path, cache->header, error);
    if (tensors || error->status == TTRAIN_ERROR_MEMORY)
        return tensors;
    if (error->status == TTRAIN_ERROR_CHECKPOINT)
        tt_warn(session, "%s; making it again", error->message);
    else if (cache->size >= MEGABYTE)
        tt_inform(session, "quantising the weights once, into %s (%.0f MB)", cache->path,
                  (double)cache->size / MEGABYTE);
    return tt_quantized_cache_write(cache, &session->compute, error)
               ? tt_hub_open_quantized(cache->base, cache->path, cache->header, error)
               : NULL;
}

/* The cache only saves time, so one that cannot be written is no failure. */
static bool map_cached_weights(const tt_session *session, const tt_store *store, tt_error *error) {
    tt_quantized_cache cache;
    tt_error fault = {0};
    bool planned = tt_quantized_cache_plan(&cache, session->base, store, error);
    const tt_safetensors *tensors =
        planned && cache.path ? open_cached_weights(&cache, session, &fault) : NULL;
    tt_quantized_cache_free(&cache);
    if (!planned || !tt_hub_folder_check(session->base, error))
        return false;
    if (!tensors && fault.status == TTRAIN_ERROR_MEMORY)
        return tt_fail_memory(error);
    if (!tensors && fault.status != TTRAIN_OK)
        tt_inform(session, "%s; so the quantised weights stay in memory", fault.message);
    for (size_t i = 0; tensors && i < store->count; i++) {
        tt_state *state = store->states[i];
        if (awaits_quantized_copy(state) && tt_is_quantized_from_base(state, store))
            map_quantized_copy(state, tt_safetensors_find(tensors, state->origin->name), session);
    }
    return true;
}

bool tt_quantize_weights(const tt_session *session, const tt_store *store, tt_error *error) {
    bool uses_base = false;
    for (size_t i = 0; i < store->count; i++) {
        tt_state *state = store->states[i];
        if (state->lacks_floats && !state->quantized.data) {
            if (tt_is_quantized_from_base(state, store))
                map_quantized_copy(state, state->origin, session);
            if (!state->quantized.data)
                return tt_fail_without_floats(state->name, error);
        }
        uses_base |= awaits_quantized_copy(state) && tt_is_quantized_from_base(state, store);
    }
    if (uses_base && !tt_hub_folder_is_quantized(session->base) &&
        !map_cached_weights(session, store, error))
        return false;
    for (size_t i = 0; i < store->count; i++)
        if (awaits_quantized_copy(store->states[i]) &&
            !tt_quantize_in_memory(store->states[i], store, &session->compute, error))
            return false;
    return true;
}

bool tt_inherit_quantization(const tt_session *session, cJSON *document, const cJSON *resumed,
                             tt_error *error) {
    if (!resumed || !session->base || session->asked_quantize)
        return true;
    const cJSON *setting = tt_json_get(resumed, "quantize");
    if (!setting)
        cJSON_DeleteItemFromObjectCaseSensitive(document, "quantize");
    return !setting || tt_json_put(document, "quantize", cJSON_Duplicate(setting, true), error);
}
