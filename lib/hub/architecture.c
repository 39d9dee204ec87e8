#include "hub/architecture.h"

#include "base/names.h"
#include "base/options.h"
#include "base/utf8.h"
#include "format/ascii.h"
#include "hub/architecture_template.h"
#include "io/file_limits.h"
#include "spec/document.h"

#include <stdlib.h>
#include <string.h>

/* The files of architectures/, each named without its ending. */
static const struct {
    const char *name, *text;
} architecture_files[] = {
#include <architectures.inc>
};

/* ---- The built-in files ---- */

static cJSON *parse_architecture_file(size_t index, tt_error *error) {
    const char *text = architecture_files[index].text;
    cJSON *file = tt_json_parse(text, strlen(text), TTRAIN_ERROR_SPEC, error);
    if (!file)
        tt_error_locate(error, "the architecture %s", architecture_files[index].name);
    return file;
}

static const cJSON *get_hub_key(const cJSON *file, const char *key) {
    return tt_json_get(tt_json_get(file, "hub"), key);
}

/* Moves the members of `child` into `parent`. One that replaces another takes its place. */
static void merge_architectures(cJSON *parent, cJSON *child) {
    bool keeps_null = child->string && tt_is_listed(child->string, "defaults|args");
    for (cJSON *member = child->child, *next; member; member = next) {
        next = member->next;
        cJSON *earlier = tt_json_get(parent, member->string);
        if (cJSON_IsObject(earlier) && cJSON_IsObject(member)) {
            merge_architectures(earlier, member);
        } else if (cJSON_IsNull(member) && !keeps_null) {
            cJSON_DeleteItemFromObjectCaseSensitive(parent, member->string);
        } else if (earlier) {
            cJSON_ReplaceItemViaPointer(parent, earlier, cJSON_DetachItemViaPointer(child, member));
        } else {
            cJSON_AddItemToArray(parent, cJSON_DetachItemViaPointer(child, member));
        }
    }
}

/* Takes a file, which may be NULL, and returns it laid over those that it extends. */
static cJSON *extend_architecture(cJSON *file, tt_error *error) {
    const char *name = cJSON_GetStringValue(get_hub_key(file, "extends"));
    if (!name)
        return file;
    cJSON *parent = NULL;
    tt_error_set(error, TTRAIN_ERROR_SPEC, "there is no architecture \"%s\" to extend", name);
    for (size_t i = 0; i < TT_COUNT(architecture_files); i++)
        if (strcmp(architecture_files[i].name, name) == 0)
            parent = extend_architecture(parse_architecture_file(i, error), error);
    if (parent)
        merge_architectures(parent, file);
    cJSON_Delete(file);
    return parent;
}

static bool fail_unknown_family(const cJSON *config, const char *known, tt_error *error) {
    const cJSON *type = tt_json_get(config, "model_type");
    type = type ? type : tt_json_get(config, "architecture"); /* timm's */
    if (!type)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "it has no \"model_type\" to say which family the model is of");
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "%s is %s, which ttrain does not implement; it has %s", type->string,
                   tt_json_describe(type).text, known);
}

static cJSON *choose_architecture(tt_template_scope *scope, const cJSON *config) {
    tt_error known = {0};
    for (size_t i = 0; i < TT_COUNT(architecture_files); i++) {
        cJSON *file = parse_architecture_file(i, scope->error);
        const cJSON *condition = get_hub_key(file, "serves");
        bool serves = false;
        bool tested =
            file && (!condition || tt_template_test(scope, condition->valuestring, &serves));
        if (serves)
            return extend_architecture(file, scope->error);
        const char *families = cJSON_GetStringValue(get_hub_key(file, "families"));
        if (families)
            tt_error_append(&known, "%s%s", known.message[0] ? ", " : "", families);
        cJSON_Delete(file);
        if (!tested)
            return NULL;
    }
    (void)fail_unknown_family(config, known.message, scope->error);
    return NULL;
}

/* ---- What expressions see ---- */

/* The scope borrows the value, and NULL is none. */
static bool lend_to_template(tt_template_scope *scope, const char *name, const cJSON *value) {
    cJSON *lent = cJSON_IsObject(value)  ? cJSON_CreateObjectReference(value->child)
                  : cJSON_IsArray(value) ? cJSON_CreateArrayReference(value->child)
                  : value                ? cJSON_Duplicate(value, false)
                                         : cJSON_CreateNull();
    return tt_template_bind(scope, name, lent);
}

static bool lend_config(tt_template_scope *scope, const cJSON *config) {
    if (!cJSON_IsObject(config))
        return tt_fail(scope->error, TTRAIN_ERROR_SPEC, "expected an object, found %s",
                       tt_json_describe(config).text);
    if (!tt_check_count(config, TT_MAX_CONFIG_KEYS, scope->error))
        return tt_fail_at(scope->error, "its keys");
    for (const cJSON *member = config->child; member; member = member->next)
        if (!lend_to_template(scope, member->string, member))
            return false;
    return lend_to_template(scope, "config", config);
}

/* `tensors` may be NULL. */
static bool bind_tensor_shapes(tt_template_scope *scope, const char *name,
                               const tt_safetensors *tensors) {
    cJSON *shapes = cJSON_CreateObject();
    if (!tt_template_bind(scope, name, shapes))
        return false;
    for (size_t i = 0; tensors && i < tensors->count; i++) {
        const tt_shape *shape = &tensors->tensors[i].array.shape;
        cJSON *lengths = cJSON_AddArrayToObject(shapes, tensors->tensors[i].name);
        if (!lengths)
            return tt_fail_memory(scope->error);
        for (int axis = 0; axis < shape->rank; axis++)
            if (!tt_json_push(lengths, cJSON_CreateNumber((double)shape->dims[axis]), scope->error))
                return false;
    }
    return true;
}

static bool bind_architecture_request(tt_template_scope *scope,
                                      const tt_architecture_request *request) {
    static const char *const always[] = {"data", "train", "vars"};
    cJSON *settings =
        request->settings ? cJSON_Duplicate(request->settings, true) : cJSON_CreateObject();
    if (!tt_template_bind(scope, "settings", settings))
        return false;
    for (size_t i = 0; i < TT_COUNT(always); i++)
        if (!cJSON_IsObject(tt_json_get(settings, always[i])) &&
            !tt_json_put(settings, always[i], cJSON_CreateObject(), scope->error))
            return false;
    return tt_template_bind(scope, "has_data", cJSON_CreateBool(request->has_data)) &&
           tt_template_bind(scope, "trains", cJSON_CreateBool(request->trains)) &&
           bind_tensor_shapes(scope, "starting_tensors", request->starting_tensors) &&
           lend_to_template(scope, "starting_spec", request->starting_spec);
}

/* NULL if the value can stand where the default does. A size may be one for each axis. */
static const char *kind_of_default(const cJSON *fallback, const cJSON *value) {
    if (cJSON_IsNull(value))
        return NULL;
    if (cJSON_IsBool(fallback))
        return cJSON_IsBool(value) ? NULL : "true or false";
    if (cJSON_IsNumber(fallback))
        return cJSON_IsNumber(value) || cJSON_IsArray(value) ? NULL : "a number";
    return cJSON_IsString(fallback) && !cJSON_IsString(value) ? "a string" : NULL;
}

static bool lend_config_defaults(tt_template_scope *scope, const cJSON *config,
                                 const cJSON *defaults) {
    const cJSON *fallback;
    cJSON_ArrayForEach (fallback, defaults) {
        const cJSON *value = tt_json_get(config, fallback->string);
        const char *kind = value ? kind_of_default(fallback, value) : NULL;
        if (kind)
            return tt_fail(scope->error, TTRAIN_ERROR_SPEC, "%s: expected %s, found %s",
                           fallback->string, kind, tt_json_describe(value).text);
        if (!value && !lend_to_template(scope, fallback->string, fallback))
            return false;
    }
    return true;
}

static bool check_config_sizes(const cJSON *config, const cJSON *keys, tt_error *error) {
    const cJSON *key;
    cJSON_ArrayForEach (key, keys) {
        const cJSON *value = tt_json_get(config, key->valuestring);
        int64_t size;
        if (value && !cJSON_IsNull(value) &&
            !(tt_json_integer(value, &size) && size > 0 && size <= INT32_MAX))
            return tt_fail(error, TTRAIN_ERROR_SPEC,
                           "%s: expected a whole number from 1 to %d, found %s", key->valuestring,
                           INT32_MAX, tt_json_describe(value).text);
    }
    return true;
}

static bool lend_other_configs(tt_template_scope *scope, tt_hub_folder *folder,
                               const cJSON *files) {
    const cJSON *file, *json;
    cJSON_ArrayForEach (file, files)
        if (!tt_hub_json(folder, file->valuestring, &json, scope->error) ||
            !lend_to_template(scope, file->string, json))
            return false;
    return true;
}

/* ---- Refusals ---- */

static bool refuse_config_value(const char *key, const cJSON *value, const char *advice,
                                tt_error *error) {
    enum { SHOWN = 120 };
    char *text = tt_json_print(value, false, error);
    if (!text)
        return false;
    tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED,
                 "%s is %.*s%s, which ttrain does not implement%s%s", key,
                 tt_utf8_prefix(text, SHOWN), text, strlen(text) > SHOWN ? "..." : "",
                 advice ? "; " : "", advice ? advice : "");
    free(text);
    return false;
}

/* With these, a model of any family is not what its model_type says. */
static bool check_config_is_plain(const cJSON *config, tt_error *error) {
    static const char *const refused[][2] = {
        {"quantization_config", "use the model that this one was quantised from"},
        {"auto_map", "the model runs Python code of its own"},
        {"per_layer_config", NULL}};
    for (size_t i = 0; i < TT_COUNT(refused); i++) {
        const cJSON *value = tt_json_get(config, refused[i][0]);
        if (value && !cJSON_IsNull(value) && (!cJSON_IsObject(value) || value->child))
            return refuse_config_value(refused[i][0], value, refused[i][1], error);
    }
    return true;
}

static bool check_requirements(tt_template_scope *scope, const cJSON *requirements) {
    const cJSON *requirement;
    cJSON_ArrayForEach (requirement, requirements) {
        const cJSON *condition = requirement->child ? requirement->child : requirement;
        const cJSON *advice = requirement->child ? condition->next : NULL;
        bool holds = true;
        if (!tt_is_remark(requirement->string) &&
            !tt_template_test(scope, condition->valuestring, &holds))
            return false;
        if (holds)
            continue;
        cJSON *value = tt_template_evaluate(scope, requirement->string);
        if (value)
            (void)refuse_config_value(requirement->string, value, cJSON_GetStringValue(advice),
                                      scope->error);
        cJSON_Delete(value);
        return false;
    }
    return true;
}

/* ---- The spec ---- */

static bool expand_into_object(tt_template_scope *scope, const cJSON *member, cJSON *object) {
    cJSON *value;
    if (!tt_template_expand(scope, member, &value))
        return false;
    if (value && !cJSON_IsNull(value))
        return tt_json_put(object, member->string, value, scope->error);
    cJSON_Delete(value);
    return true;
}

/* Adds to `blocks` those of `defined` that the layers use, and those that they use in turn. */
static bool expand_used_blocks(tt_template_scope *scope, const cJSON *layers, const cJSON *defined,
                               cJSON *blocks) {
    const cJSON *layer;
    cJSON_ArrayForEach (layer, layers) {
        const char *type = cJSON_GetStringValue(tt_json_get(layer, "type"));
        const cJSON *block = type && !tt_json_get(blocks, type) ? tt_json_get(defined, type) : NULL;
        if (block && (!expand_into_object(scope, block, blocks) ||
                      !expand_used_blocks(scope, tt_json_get(tt_json_get(blocks, type), "layers"),
                                          defined, blocks)))
            return false;
    }
    return true;
}

/* A var that nothing uses could be set to no effect. An export reads "class". */
static bool expand_used_vars(tt_template_scope *scope, const cJSON *defined, cJSON *document) {
    const cJSON *var;
    cJSON_ArrayForEach (var, defined)
        if ((strcmp(var->string, "class") == 0 || tt_document_uses_var(document, var->string)) &&
            !expand_into_object(scope, var, tt_json_get(document, "vars")))
            return false;
    return true;
}

/* The last part of the folder's place, unless a spec could not hold that as a name. */
static const char *name_after_folder(const tt_hub_folder *folder) {
    const char *place = tt_hub_folder_place(folder), *name = place + tt_folder_length(place);
    bool fits = *name && *name != '$' &&
                tt_document_check(&(cJSON){.string = (char *)name}, &(tt_error){0});
    return fits ? name : "model";
}

static bool expand_architecture_sections(tt_template_scope *scope, const cJSON *file,
                                         const char *name, cJSON **made) {
    tt_error *error = scope->error;
    cJSON *document = *made = cJSON_CreateObject();
    if (!document)
        return tt_fail_memory(error);
    if (!tt_json_put(document, "format", cJSON_CreateNumber(TT_SPEC_FORMAT), error) ||
        !tt_json_put(document, "name", cJSON_CreateString(name), error) ||
        !tt_json_put(document, "vars", cJSON_CreateObject(), error) ||
        !tt_json_put(document, "blocks", cJSON_CreateObject(), error))
        return false;
    for (const cJSON *section = file->child; section; section = section->next)
        if (!tt_is_remark(section->string) && !tt_is_listed(section->string, "hub|vars|blocks") &&
            !expand_into_object(scope, section, document))
            return false;
    return expand_used_blocks(scope, tt_json_get(document, "layers"), tt_json_get(file, "blocks"),
                              tt_json_get(document, "blocks")) &&
           expand_used_vars(scope, tt_json_get(file, "vars"), document) &&
           tt_document_check(document, error);
}

static bool expand_architecture_file(tt_template_scope *scope, const cJSON *file,
                                     const cJSON *config, const char *name,
                                     const tt_architecture_request *request,
                                     tt_architecture *result) {
    scope->parts = get_hub_key(file, "parts");
    return lend_config_defaults(scope, config, get_hub_key(file, "defaults")) &&
           check_config_sizes(config, get_hub_key(file, "sizes"), scope->error) &&
           tt_template_let(scope, get_hub_key(file, "let")) &&
           (request->skips_spec ||
            (check_requirements(scope, get_hub_key(file, "requires")) &&
             expand_architecture_sections(scope, file, name, &result->document))) &&
           tt_template_expand(scope, get_hub_key(file, request->section), &result->section);
}

static bool fail_in_config(const tt_hub_folder *folder, tt_error *error) {
    return tt_fail_at(error, "%s/config.json", tt_hub_folder_path(folder));
}

static bool expand_for_folder(tt_template_scope *scope, tt_hub_folder *folder, const cJSON *file,
                              const cJSON *config, const tt_architecture_request *request,
                              tt_architecture *result) {
    tt_error unweighted;
    const tt_safetensors *tensors = tt_hub_tensors(folder, &unweighted);
    if (!tensors && unweighted.status == TTRAIN_ERROR_MEMORY)
        return tt_fail_memory(scope->error);
    if (!bind_tensor_shapes(scope, "tensors", tensors) ||
        !lend_other_configs(scope, folder, get_hub_key(file, "files")))
        return false;
    if (expand_architecture_file(scope, file, config, name_after_folder(folder), request, result))
        return true;
    /* A family may take its sizes from the weights, so their absence explains most faults. */
    if (tensors || scope->error->status != TTRAIN_ERROR_SPEC)
        return fail_in_config(folder, scope->error);
    *scope->error = unweighted;
    return false;
}

bool tt_architecture_expand(tt_hub_folder *folder, const tt_architecture_request *request,
                            tt_architecture *result, tt_error *error) {
    *result = (tt_architecture){0};
    const cJSON *config;
    if (!tt_hub_json(folder, "config.json", &config, error))
        return false;
    tt_template_scope scope = {cJSON_CreateObject(), .error = error};
    cJSON *file = NULL;
    bool is_chosen = (scope.names || tt_fail_memory(error)) && lend_config(&scope, config) &&
                     (file = choose_architecture(&scope, config)) &&
                     check_config_is_plain(config, error);
    bool expanded = (is_chosen || fail_in_config(folder, error)) &&
                    bind_architecture_request(&scope, request) &&
                    expand_for_folder(&scope, folder, file, config, request, result);
    cJSON_Delete(scope.names);
    cJSON_Delete(file);
    if (!expanded) {
        cJSON_Delete(result->document);
        result->document = NULL;
    }
    return expanded;
}

cJSON *tt_architecture_section(tt_hub_folder *folder, const char *key, tt_error *error) {
    tt_architecture expanded;
    tt_architecture_request request = {.section = key, .skips_spec = true};
    if (!tt_architecture_expand(folder, &request, &expanded, error))
        return NULL;
    cJSON *section = expanded.section ? expanded.section : cJSON_CreateNull();
    if (!section)
        (void)tt_fail_memory(error);
    return section;
}
