/* A model that is opened from a published model's folder. Its spec has two forms. To predict, it is
 * the model as published, with every weight left in its file. To train, it has its family's
 * defaults, such as adapters or a new head. It changes form until it has been resolved to train. */
#include "session/model.h"

#include "hub/architecture.h"
#include "session/head.h"
#include "session/overrides.h"
#include "spec/document.h"
#include "weights/adapter_settings.h"

#include <stdlib.h>
#include <string.h>

/* ---- Overrides ---- */

/* Takes `text` from tt_arena_print, which may have failed. */
static bool keep_published_override(ttrain_model *model, const char *text, tt_error *error) {
    return text && tt_add_name(&model->overrides, text, &model->arena, error);
}

/* The model gets the adapters that its starting weights hold, unless the user says otherwise. */
static bool adopt_starting_adapters(ttrain_model *model, tt_error *error) {
    if (!tt_init_open(&model->init, error))
        return false;
    if (!tt_weights_hold_factors(&model->init.file))
        return true;
    cJSON *lora = tt_adapter_settings_read(&model->init.file, error);
    char *text = lora ? tt_json_print(lora, false, error) : NULL;
    bool adopted = text && keep_published_override(
                               model, tt_arena_print(&model->arena, error, "lora=%s", text), error);
    free(text);
    cJSON_Delete(lora);
    return adopted;
}

static bool keep_published_overrides(ttrain_model *model, const ttrain_model_options *options,
                                     tt_error *error) {
    if (options->init && !adopt_starting_adapters(model, error))
        return false;
    for (size_t i = 0; i < options->override_count; i++) {
        if (!tt_require(options->overrides, "overrides", error))
            return false;
        const char *given = options->overrides[i] ? options->overrides[i] : "";
        if (!keep_published_override(model, tt_arena_print(&model->arena, error, "%s", given),
                                     error))
            return false;
    }
    return true;
}

/* One that has no place in a tree of objects is left out. Its faults show when it is applied. */
static cJSON *gather_overrides(ttrain_names overrides, tt_error *error) {
    cJSON *settings = cJSON_CreateObject();
    bool gathered = settings != NULL;
    for (size_t i = 0; gathered && i < overrides.count; i++) {
        const char *assignment = overrides.names[i];
        size_t length = strcspn(assignment, "=");
        char *path = strndup(assignment, length);
        gathered = path && (!assignment[length] ||
                            tt_document_set(settings, path, assignment + length + 1, error) ||
                            error->status != TTRAIN_ERROR_MEMORY);
        free(path);
    }
    if (gathered)
        return settings;
    cJSON_Delete(settings);
    (void)tt_fail_memory(error);
    return NULL;
}

/* ---- Forms ---- */

static bool read_base_globs(const cJSON *list, ttrain_names *globs, tt_arena *arena,
                            tt_error *error) {
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsString(item))
            continue;
        const char *glob = tt_arena_print(arena, error, "%s", item->valuestring);
        if (!glob || !tt_add_name(globs, glob, arena, error))
            return false;
    }
    return true;
}

/* From an architecture's "weights", which may be NULL. */
static const tt_weights_rules *read_base_rules(const cJSON *weights, tt_arena *arena,
                                               tt_error *error) {
    tt_weights_rules *rules = tt_arena_allocate(arena, 1, sizeof *rules, error);
    const char *prefix = cJSON_GetStringValue(tt_json_get(weights, "prefix"));
    if (!rules || (prefix && !(rules->prefix = tt_arena_print(arena, error, "%s", prefix))) ||
        !read_base_globs(tt_json_get(weights, "fresh"), &rules->fresh, arena, error) ||
        !read_base_globs(tt_json_get(weights, "unused"), &rules->unused, arena, error))
        return NULL;
    rules->is_base = true;
    return rules;
}

static bool expand_for_form(ttrain_model *model, tt_model_form form, tt_architecture *expanded,
                            tt_error *error) {
    tt_init *init = &model->init;
    if (init->path && !tt_init_open(init, error))
        return false;
    tt_checkpoint *run = init->file.checkpoint;
    bool may_bring_head = (run || init->file.is_peft) && !init->rules.reinit.count;
    cJSON *spec = NULL;
    if (may_bring_head && run && !(spec = tt_checkpoint_json(run, TT_MEMBER_MODEL, error)))
        return false;
    cJSON *settings = gather_overrides(model->overrides, error);
    tt_architecture_request request = {settings,
                                       form != TT_FORM_PREDICTS,
                                       "weights",
                                       .has_data = form == TT_FORM_TRAINS,
                                       .starting_tensors =
                                           may_bring_head ? &init->file.tensors : NULL,
                                       .starting_spec = spec};
    bool is_expanded =
        settings && tt_architecture_expand(model->session.base, &request, expanded, error);
    cJSON_Delete(settings);
    cJSON_Delete(spec);
    return is_expanded;
}

/* Gives a new instance the document of its form. */
static bool expand_published(ttrain_model *model, tt_instance *instance, tt_error *error) {
    tt_architecture expanded;
    if (!expand_for_form(model, instance->form, &expanded, error))
        return false;
    instance->document = expanded.document;
    instance->base_rules = read_base_rules(expanded.section, &model->arena, error);
    bool is_ready =
        instance->base_rules &&
        tt_apply_overrides(&model->session, instance->document, model->overrides, error) &&
        tt_head_prepare(instance, tt_json_get(expanded.section, "head"), &model->arena, error);
    cJSON_Delete(expanded.section);
    return is_ready;
}

static bool replace_published_instance(ttrain_model *model, tt_model_form form, tt_error *error) {
    tt_instance *instance = tt_instance_create(&model->session, error);
    if (!instance)
        return false;
    instance->form = form;
    instance->needs_init = true;
    instance->programs.budget.peak = model->instance->programs.budget.peak;
    bool expanded = expand_published(model, instance, error);
    if (expanded) {
        tt_drop_pending_pass(&model->loop, "the model has been set up to train since");
        model->parameters = NULL;
    }
    return tt_model_commit(model, instance, expanded);
}

/* A model whose own pooling or head ttrain lacks can still be trained with a new head. It is then
 * refused only when it is used as published. */
static bool take_first_published_form(ttrain_model *model, tt_error *error) {
    return replace_published_instance(model, TT_FORM_PREDICTS, error) ||
           (error->status == TTRAIN_ERROR_UNSUPPORTED &&
            replace_published_instance(model, TT_FORM_TRAINS, error));
}

bool tt_model_open_published(ttrain_model *model, const ttrain_model_options *options,
                             tt_error *error) {
    tt_session *session = &model->session;
    session->base = model->init.published = model->init.base.open =
        tt_hub_folder_open(session->path, error);
    return session->base &&
           (!options->base_place ||
            tt_hub_folder_set_place(session->base, options->base_place, error)) &&
           keep_published_overrides(model, options, error) &&
           take_first_published_form(model, error);
}

bool tt_model_take_form(ttrain_model *model, tt_model_form form, tt_error *error) {
    const tt_instance *instance = model->instance;
    if (instance->form == TT_FORM_FIXED || instance->form == form ||
        (instance->network && instance->form != TT_FORM_PREDICTS))
        return true;
    if (!instance->base_rules)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s was set up to predict, and its weights have been changed since; to "
                       "train it, call ttrain_set_training before changing them",
                       model->session.path);
    return replace_published_instance(model, form, error);
}
