#include "weights/peft_names.h"

#include "hub/architecture.h"

#include <string.h>

typedef struct {
    cJSON *pairs;
    bool to_stored;
    tt_arena *arena;
} module_renaming;

/* The result is `name` itself or lies in the arena; NULL on failure. */
static const char *rename_module(const module_renaming *renaming, const char *name,
                                 tt_error *error) {
    const cJSON *pair;
    cJSON_ArrayForEach (pair, renaming->pairs) {
        const char *from = cJSON_GetStringValue(cJSON_GetArrayItem(pair, renaming->to_stored));
        const char *to = cJSON_GetStringValue(cJSON_GetArrayItem(pair, !renaming->to_stored));
        const char *at = from ? strstr(name, from) : NULL;
        if (at && !to) {
            tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED,
                         "transformers splits %s in two, so peft has no place for it", name);
            return NULL;
        }
        if (at && !(name = tt_arena_print(renaming->arena, error, "%.*s%s%s", (int)(at - name),
                                          name, to, at + strlen(from))))
            return NULL;
    }
    return name;
}

static bool rename_listed_modules(const module_renaming *renaming, cJSON *list, tt_error *error) {
    cJSON *item;
    cJSON_ArrayForEach (item, list) {
        const char *name = rename_module(renaming, item->valuestring, error);
        if (!name)
            return false;
        if (name != item->valuestring && !cJSON_SetValuestring(item, name))
            return tt_fail_memory(error);
    }
    return true;
}

bool tt_peft_use_loaded_names(tt_peft_adapter *adapter, tt_hub_folder *base, tt_error *error) {
    if (!base)
        return true;
    tt_store *tensors = &adapter->tensors;
    module_renaming renaming = {tt_architecture_section(base, "renamed", error),
                                .arena = &tensors->arena};
    bool renamed =
        renaming.pairs &&
        rename_listed_modules(&renaming, tt_json_get(adapter->settings, "target_modules"), error) &&
        rename_listed_modules(&renaming, tt_json_get(adapter->settings, "modules_to_save"), error);
    for (size_t i = 0; renamed && i < tensors->count; i++) {
        const char *name = rename_module(&renaming, tensors->states[i]->name, error);
        if ((renamed = name != NULL))
            tensors->states[i]->name = name;
    }
    cJSON_Delete(renaming.pairs);
    return renamed;
}

bool tt_peft_use_stored_names(tt_weights_file *weights, tt_hub_folder *base, tt_error *error) {
    if (!base || !weights->is_peft)
        return true;
    tt_safetensors *file = &weights->tensors;
    module_renaming renaming = {tt_architecture_section(base, "renamed", error), true,
                                &weights->arena};
    bool renamed = renaming.pairs != NULL;
    for (size_t i = 0; renamed && i < file->count; i++) {
        const char *name = rename_module(&renaming, file->tensors[i].name, error);
        if ((renamed = name != NULL))
            file->tensors[i].name = name;
    }
    cJSON_Delete(renaming.pairs);
    return renamed && (tt_safetensors_sort(file, error) || tt_fail_at(error, "%s", weights->path));
}
