/* Gives a model back to Python: as peft's adapter, or as a folder like the one it was published in,
 * with its adapters merged in and its own head. */
#include "commands/export/export.h"

#include "weights/peft_names.h"

#include <stdio.h>
#include <string.h>

static const char *stated_class(const ttrain_model *model) {
    const cJSON *vars = tt_json_get(model->instance->document, "vars");
    return model->session.base ? cJSON_GetStringValue(tt_json_get(vars, "class")) : NULL;
}

const char *tt_published_class(const ttrain_model *model, const char *what, tt_error *error) {
    const char *class = stated_class(model);
    if (!class)
        tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED,
                     "%s: %s needs the model's config.json, and %s; its weights can go to a "
                     ".safetensors file",
                     model->session.path, what,
                     model->session.base ? "this model's layers were changed from those"
                                         : "this model comes from a spec, not a model's folder");
    return class;
}

static bool class_has_head(const char *class) {
    return strstr(class, "Classification") || strcmp(class, "timm") == 0;
}

/* ---- The head ---- */

/* `part` is "weight" or "bias". The head is the last linear layer. */
static tt_state *find_head_tensor(const tt_network *network, const tt_store *tensors,
                                  const char *prefix, const char *part) {
    const tt_spec_entry *entry = &network->spec->entries[network->spec->output];
    while (entry->layer && strcmp(entry->layer->type, "linear") != 0)
        entry--;
    char name[2 * TT_MAX_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s.%s", prefix, entry->name, part);
    return tt_store_find(tensors, name);
}

/* Gives a state that borrows its values a copy of them, each row times its factor plus its term. */
static bool rescale_rows(tt_state *state, const double *factors, const double *terms,
                         tt_error *error) {
    tt_state former = *state;
    tt_adapter adapter;
    tt_state_carry_adapter(&former, &adapter);
    if (!tt_state_reallocate(state, TT_FLOAT32, error))
        return false;
    state->adapter = NULL;
    size_t count = tt_shape_elements(&state->shape), columns = count / (size_t)state->shape.dims[0];
    for (size_t i = 0; i < count; i++) {
        float value;
        tt_state_read_merged(&former, i, 1, &value);
        value = (float)(value * factors[i / columns] + (terms ? terms[i / columns] : 0));
        tt_state_write(state, i, 1, &value);
    }
    return true;
}

/* ttrain learns a number in standard units and converts its answers. Python does not, so the
 * conversion goes into the head. */
static bool fold_target_scale(const tt_instance *instance, tt_store *tensors, const char *prefix,
                              tt_error *error) {
    const tt_fitted_target *target = instance->fitted ? &instance->fitted->target : NULL;
    if (!target || !target->std.count)
        return true;
    tt_state *weight = find_head_tensor(instance->network, tensors, prefix, "weight");
    tt_state *bias = find_head_tensor(instance->network, tensors, prefix, "bias");
    if (!weight || !bias || (size_t)bias->shape.dims[0] != target->std.count)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "the target's scale belongs in the head, which did not train in full");
    return rescale_rows(weight, target->std.items, NULL, error) &&
           rescale_rows(bias, target->std.items, target->mean.items, error);
}

/* A lone score of two labels is the second's, and a number or a tag goes by its column. */
static const char *name_output(const tt_fitted_target *target, size_t output, size_t outputs,
                               tt_arena *arena, tt_error *error) {
    const tt_text_list *names =
        target->labels.count && target->names.count <= 1 ? &target->labels : &target->names;
    size_t index = outputs == 1 && target->labels.count == 2 ? 1 : output;
    return index < names->count && names->items[index]
               ? names->items[index]
               : tt_arena_print(arena, error, "LABEL_%zu", output);
}

static bool put_timm_labels(cJSON *config, const tt_fitted_target *target, size_t outputs,
                            tt_arena *arena, tt_error *error) {
    cJSON *preprocessing = tt_json_get(config, "pretrained_cfg");
    cJSON_DeleteItemFromObjectCaseSensitive(config, "label_descriptions");
    bool put =
        tt_json_put(config, "label_names", cJSON_CreateArray(), error) &&
        tt_json_put(config, "num_classes", cJSON_CreateNumber((double)outputs), error) &&
        (!cJSON_IsObject(preprocessing) ||
         tt_json_put(preprocessing, "num_classes", cJSON_CreateNumber((double)outputs), error));
    cJSON *names = tt_json_get(config, "label_names");
    for (size_t i = 0; i < outputs && put; i++) {
        const char *name = name_output(target, i, outputs, arena, error);
        put = name && tt_json_push(names, cJSON_CreateString(name), error);
    }
    return put;
}

static const char *name_problem(const tt_spec *spec) {
    if (!spec->loss || spec->loss->metric == TT_METRIC_CLASSES)
        return "single_label_classification";
    return spec->loss->metric == TT_METRIC_SIGNS ? "multi_label_classification" : "regression";
}

static bool put_transformers_labels(cJSON *config, const char *problem,
                                    const tt_fitted_target *target, size_t outputs, tt_arena *arena,
                                    tt_error *error) {
    cJSON_DeleteItemFromObjectCaseSensitive(config, "num_labels");
    if (!tt_json_put(config, "problem_type", cJSON_CreateString(problem), error) ||
        !tt_json_put(config, "id2label", cJSON_CreateObject(), error) ||
        !tt_json_put(config, "label2id", cJSON_CreateObject(), error))
        return false;
    cJSON *by_id = tt_json_get(config, "id2label"), *by_label = tt_json_get(config, "label2id");
    for (size_t i = 0; i < outputs; i++) {
        const char *name = name_output(target, i, outputs, arena, error);
        char id[24];
        snprintf(id, sizeof id, "%zu", i);
        if (!name || !cJSON_AddStringToObject(by_id, id, name) ||
            !cJSON_AddNumberToObject(by_label, name, (double)i))
            return tt_fail_memory(error);
    }
    return true;
}

/* ---- A merged folder ---- */

/* Makes each number of a tree print as it is spelt in `*text`, which the tree was parsed from.
 * transformers refuses 30 where it expects 30.0. */
static bool keep_number_spellings(cJSON *holder, tt_bytes *text, tt_arena *arena, tt_error *error) {
    for (cJSON *item = holder->child; item; item = item->next) {
        if (!cJSON_IsNumber(item)) {
            if (!keep_number_spellings(item, text, arena, error))
                return false;
            continue;
        }
        const uint8_t *at = text->data, *end = at + text->size;
        for (bool quoted = false; quoted || !strchr("-0123456789", *at); at++)
            if (*at == '"')
                quoted = !quoted;
            else if (*at == '\\')
                at++;
        int length = 0;
        while (strchr("-+.eE0123456789", at[length]))
            length++;
        *text = (tt_bytes){at + length, (size_t)(end - at - length)};
        item->type = cJSON_Raw | cJSON_IsReference;
        if (!(item->valuestring = tt_arena_print(arena, error, "%.*s", length, (const char *)at)))
            return false;
    }
    return true;
}

/* Loaders round the weights to the config's dtype, and 16 bits would lose much of an adapter. */
static bool describe_merged_model(const tt_instance *instance, const char *class, cJSON *config,
                                  tt_arena *arena, tt_error *error) {
    bool is_timm = strcmp(class, "timm") == 0;
    if (!is_timm &&
        (!tt_json_put(config, "architectures", cJSON_CreateStringArray(&class, 1), error) ||
         !tt_json_put(config, "dtype", cJSON_CreateString("float32"), error) ||
         !tt_json_put(config, "torch_dtype", cJSON_CreateString("float32"), error)))
        return false;
    const tt_network *network = instance->network;
    const tt_state *head = find_head_tensor(network, &network->store, "", "weight");
    if (!class_has_head(class) || !head || !instance->fitted ||
        !tt_fitted_has_target(instance->fitted))
        return true;
    const tt_fitted_target *target = &instance->fitted->target;
    size_t outputs = (size_t)head->shape.dims[0];
    return is_timm ? put_timm_labels(config, target, outputs, arena, error)
                   : put_transformers_labels(config, name_problem(instance->spec), target, outputs,
                                             arena, error);
}

/* `view` borrows the weights, so that the head's can be changed in it alone. */
static bool view_weights(const tt_store *store, tt_store *view, tt_error *error) {
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (!tt_selection_has(TT_SELECT_MERGED, state))
            continue;
        tt_state *added = tt_store_add(view, state, error);
        tt_adapter *adapter = tt_arena_allocate(&view->arena, 1, sizeof *adapter, error);
        if (!added || !adapter)
            return false;
        tt_state_borrow(added, state);
        tt_state_carry_adapter(added, adapter);
    }
    return true;
}

/* With a head, a sentence-transformers model is no longer one. */
static bool belongs_in_merged_folder(const char *name, const void *class) {
    return !class_has_head(class) ||
           (!strchr(name, '/') && !strstr(name, "sentence") && strcmp(name, "modules.json") != 0);
}

bool tt_export_merged(ttrain_model *model, const char *folder, tt_error *error) {
    const tt_instance *instance = model->instance;
    const char *class = tt_published_class(model, "a merged folder", error);
    const cJSON *published;
    tt_bytes text;
    if (!class || !tt_hub_json(model->session.base, "config.json", &published, error) ||
        !tt_hub_file(model->session.base, "config.json", &text, error))
        return false;
    cJSON *config = cJSON_Duplicate(published, true);
    tt_store view = {0};
    tt_folder_contents contents = {&tt_merged_folder,        &view, config, model->session.base,
                                   belongs_in_merged_folder, class};
    bool written = (config || tt_fail_memory(error)) &&
                   keep_number_spellings(config, &text, &view.arena, error) &&
                   describe_merged_model(instance, class, config, &view.arena, error) &&
                   view_weights(&instance->network->store, &view, error) &&
                   fold_target_scale(instance, &view, "", error) &&
                   tt_write_export_folder(folder, &contents, error);
    tt_store_free(&view);
    cJSON_Delete(config);
    return written;
}

/* ---- An adapter ---- */

static const char *peft_task_type(const char *class) {
    if (strstr(class, "CausalLM") || strstr(class, "LMHead"))
        return "CAUSAL_LM";
    return strstr(class, "SequenceClassification") ? "SEQ_CLS" : NULL;
}

/* With the base's name and the task, peft's Auto classes load both from the adapter's folder. */
static bool complete_published_adapter(const ttrain_model *model, tt_peft_adapter *adapter,
                                       tt_error *error) {
    const char *class = stated_class(model);
    if (!class)
        return true;
    const char *place = tt_hub_folder_place(model->session.base), *task = peft_task_type(class);
    return tt_json_put(adapter->settings, "base_model_name_or_path", cJSON_CreateString(place),
                       error) &&
           (!task ||
            tt_json_put(adapter->settings, "task_type", cJSON_CreateString(task), error)) &&
           fold_target_scale(model->instance, &adapter->tensors, TT_PEFT_PREFIX ".", error);
}

bool tt_export_adapter(ttrain_model *model, const char *folder, tt_error *error) {
    if (!model->instance->spec->lora.match.count)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s has no adapter: it was not trained with %s",
                       model->session.path, tt_setting_name("lora.match"));
    /* A run from a spec does not know its base, which may well be the model there. */
    if (model->session.base && !tt_check_folder_lacks(folder, &tt_merged_folder, error))
        return false;
    tt_peft_adapter adapter;
    bool described =
        (tt_peft_describe(model->instance->network, &adapter, error) &&
         complete_published_adapter(model, &adapter, error) &&
         tt_peft_use_loaded_names(&adapter, model->session.base, error)) ||
        tt_fail_at(error, "%s: only merged weights can be exported", model->session.path);
    tt_folder_contents contents = {.kind = &tt_adapter_folder,
                                   .tensors = &adapter.tensors,
                                   .settings = adapter.settings,
                                   .base = model->session.base};
    bool written = described && tt_write_export_folder(folder, &contents, error);
    tt_peft_free(&adapter);
    return written;
}
