/* peft's file has three kinds of tensor, each named by its module's path under "base_model.model":
 *   - the factors of the `target_modules`;
 *   - all tensors of the `modules_to_save`, which are the layers that train in full;
 *   - with `bias` set to "all", biases. An adapted module has its own under "base_layer".
 * A shared tensor is written for each layer that uses it, since peft does not know of the tie. */
#include "weights/peft.h"

#include "model/trainable.h"

#include <string.h>

/* A tensor under one of its names. */
typedef struct {
    const tt_state *state;
    size_t entry;
    const char *layer, *local; /* "attn" and "out_proj.bias"; no `local` for a bare parameter */
} peft_tensor;

typedef struct {
    int adapters;
    bool has_tensors, trains_in_full;
} peft_layer;

typedef struct {
    const tt_network *network;
    tt_peft_adapter *adapter;
    peft_layer *layers; /* by entry */
    cJSON *targets, *saved;
    bool has_biases, all_transposed;
} peft_export;

/* The store's states and then its aliases. A name belongs to the longest layer name before it. */
static peft_tensor peft_tensor_at(const tt_network *network, size_t index) {
    const tt_store *store = &network->store;
    tt_state_alias named = index < store->count
                               ? (tt_state_alias){store->states[index]->name, store->states[index]}
                               : store->aliases[index - store->count];
    peft_tensor tensor = {.state = named.state, .layer = ""};
    for (size_t i = 0; i < network->spec->entry_count; i++) {
        const char *layer = network->spec->entries[i].name;
        size_t length = strlen(layer);
        if (length <= strlen(tensor.layer) || strncmp(named.name, layer, length) != 0)
            continue;
        const char *rest = named.name + length;
        if (*rest == '.' || !*rest)
            tensor = (peft_tensor){named.state, i, layer, *rest ? rest + 1 : NULL};
    }
    return tensor;
}

static bool is_peft_bias(const peft_tensor *tensor) {
    return strcmp(tensor->local, "bias") == 0 || strcmp(tensor->local, "in_proj_bias") == 0 ||
           strcmp(tensor->local, "out_proj.bias") == 0;
}

static bool is_tuned_tensor(const peft_export *export, const peft_tensor *tensor) {
    return tensor->state->tuned || tt_state_learns(&export->network->store, tensor->state);
}

static bool classify_peft_tensor(peft_export *export, const peft_tensor *tensor, tt_error *error) {
    peft_layer *layer = &export->layers[tensor->entry];
    layer->has_tensors = true;
    layer->adapters += tt_state_is_adapted(tensor->state);
    if (!is_tuned_tensor(export, tensor))
        return true;
    if (tt_state_is_adapted(tensor->state))
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s has an adapter and is no longer the base model's", tensor->state->name);
    if (!tensor->local)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s was trained, and peft saves only whole modules", tensor->layer);
    layer->trains_in_full |= !is_peft_bias(tensor);
    return true;
}

/* Whether `part` is a run of whole components of `name`. */
static bool has_name_components(const char *name, const char *part) {
    size_t length = strlen(part);
    for (const char *at = name; (at = strstr(at, part)); at++)
        if ((at == name || at[-1] == '.') && (!at[length] || at[length] == '.'))
            return true;
    return false;
}

/* peft takes a name in modules_to_save for every module whose path has it. */
static bool check_saved_name(const peft_export *export, const char *name, tt_error *error) {
    const tt_spec *spec = export->network->spec;
    for (size_t i = 0; i < spec->entry_count; i++)
        if (export->layers[i].has_tensors &&
            (export->layers[i].adapters || !export->layers[i].trains_in_full) &&
            has_name_components(spec->entries[i].name, name))
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "%s was trained in full, and peft would take that name for %s too", name,
                           spec->entries[i].name);
    return true;
}

static bool list_peft_modules(peft_export *export, tt_error *error) {
    const tt_spec *spec = export->network->spec;
    for (size_t i = 0; i < spec->entry_count; i++) {
        const peft_layer *layer = &export->layers[i];
        const char *name = spec->entries[i].name;
        if (layer->adapters == 1 && spec->entries[i].layer &&
            strcmp(spec->entries[i].layer->type, "multihead_attention") == 0)
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "only one projection of %s has an adapter, and peft needs both", name);
        if (layer->trains_in_full && !layer->adapters && !check_saved_name(export, name, error))
            return false;
        cJSON *list = layer->adapters ? export->targets : export->saved;
        if ((layer->adapters || layer->trains_in_full) &&
            !tt_json_push(list, cJSON_CreateString(name), error))
            return false;
    }
    return true;
}

/* Adds the state under the name of the layer, its `wrappers` and `local`. */
static bool add_peft_tensor(peft_export *export, const tt_state *state, const char *layer,
                            const char *wrappers, const char *local, tt_error *error) {
    tt_store *tensors = &export->adapter->tensors;
    tt_state renamed = *state;
    renamed.name =
        tt_arena_print(&tensors->arena, error, "base_model.model.%s%s.%s", layer, wrappers, local);
    renamed.adapter = NULL; /* so that nothing is merged */
    tt_state *added = renamed.name ? tt_store_add(tensors, &renamed, error) : NULL;
    if (added)
        tt_state_borrow(added, state);
    return added != NULL;
}

static bool collect_peft_tensor(peft_export *export, const peft_tensor *tensor, tt_error *error) {
    const peft_layer *layer = &export->layers[tensor->entry];
    bool trained = is_tuned_tensor(export, tensor);
    if (!tensor->local ||
        (!trained && !layer->trains_in_full && !tt_state_is_adapted(tensor->state)))
        return true;
    export->has_biases |= trained && !layer->trains_in_full;
    if (!layer->adapters)
        return add_peft_tensor(export, tensor->state, tensor->layer, "", tensor->local, error);
    /* peft wraps attention for its input projection, and within that its output projection. */
    const char *dot = strrchr(tensor->local, '.'), *inner = dot ? ".base_layer.out_proj" : "";
    const tt_adapter *adapter = tensor->state->adapter;
    if (!adapter)
        return add_peft_tensor(export, tensor->state, tensor->layer,
                               dot ? ".base_layer.out_proj.base_layer" : ".base_layer",
                               dot ? dot + 1 : tensor->local, error);
    export->all_transposed &= tensor->state->permuted;
    return add_peft_tensor(export, adapter->down, tensor->layer, inner, "lora_A.weight", error) &&
           add_peft_tensor(export, adapter->up, tensor->layer, inner, "lora_B.weight", error);
}

static bool visit_peft_tensors(peft_export *export,
                               bool (*visit)(peft_export *, const peft_tensor *, tt_error *),
                               tt_error *error) {
    const tt_store *store = &export->network->store;
    for (size_t i = 0; i < store->count + store->alias_count; i++) {
        peft_tensor tensor = peft_tensor_at(export->network, i);
        /* An embedding model's second pass, over the pair_ inputs, is no module of the original. */
        bool is_twin = i >= store->count && strncmp(tensor.layer, "pair_", strlen("pair_")) == 0;
        if (tt_selection_has(TT_SELECT_MERGED, tensor.state) && !is_twin &&
            !visit(export, &tensor, error))
            return false;
    }
    return true;
}

/* Without a version, or with an older one, peft doubles the adapter of attention's out_proj. */
static bool put_peft_settings(const peft_export *export, tt_error *error) {
    const tt_lora_settings *lora = &export->network->spec->lora;
    cJSON *settings = export->adapter->settings;
    return (cJSON_AddStringToObject(settings, "peft_type", "LORA") &&
            cJSON_AddStringToObject(settings, "peft_version", "0.22.0") &&
            cJSON_AddNumberToObject(settings, "r", (double)lora->rank) &&
            cJSON_AddNumberToObject(settings, "lora_alpha", lora->alpha) &&
            cJSON_AddNumberToObject(settings, "lora_dropout", lora->dropout) &&
            cJSON_AddBoolToObject(settings, "fan_in_fan_out", export->all_transposed) &&
            cJSON_AddStringToObject(settings, "bias", export->has_biases ? "all" : "none")) ||
           tt_fail_memory(error);
}

bool tt_peft_describe(const tt_network *network, tt_peft_adapter *adapter, tt_error *error) {
    *adapter = (tt_peft_adapter){.settings = cJSON_CreateObject()};
    peft_export export = {
        .network = network,
        .adapter = adapter,
        .layers = tt_arena_allocate(&adapter->tensors.arena, network->spec->entry_count,
                                    sizeof(peft_layer), error),
        .targets = cJSON_AddArrayToObject(adapter->settings, "target_modules"),
        .saved = cJSON_AddArrayToObject(adapter->settings, "modules_to_save"),
        .all_transposed = true,
    };
    if (!export.layers || !export.targets || !export.saved)
        return tt_fail_memory(error);
    return visit_peft_tensors(&export, classify_peft_tensor, error) &&
           list_peft_modules(&export, error) &&
           visit_peft_tensors(&export, collect_peft_tensor, error) &&
           put_peft_settings(&export, error);
}

void tt_peft_free(tt_peft_adapter *adapter) {
    cJSON_Delete(adapter->settings);
    tt_store_free(&adapter->tensors);
    *adapter = (tt_peft_adapter){0};
}
