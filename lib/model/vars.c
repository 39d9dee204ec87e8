#include "model/vars.h"

#include "base/options.h"

#include <stdio.h>
#include <string.h>

enum { VARS_MAX_DEPTH = 128, VARS_MAX_VALUES = 1000000 };

typedef struct {
    char path[256];
    size_t values;
    tt_error *error;
} substitution;

const char *const tt_data_vars[TT_DATA_VAR_COUNT] = {"features", "classes", "vocab"};

bool tt_is_data_var(const char *name) {
    for (size_t i = 0; i < TT_COUNT(tt_data_vars); i++)
        if (strcmp(name, tt_data_vars[i]) == 0)
            return true;
    return false;
}

const char *tt_var_reference(const cJSON *item) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    const char *text = cJSON_GetStringValue(item);
    return text && text[0] == '$' && strspn(text + 1, letters) > 0 ? text + 1 : NULL;
}

static void report_unknown_var(const char *name, const tt_bindings *bindings, tt_error *error) {
    if (tt_is_data_var(name)) {
        tt_error_set(error, TTRAIN_ERROR_SPEC,
                     "\"$%s\" comes from the data; without data, give it as vars.%s", name, name);
        return;
    }
    tt_suggestion suggestion = {.typed = name};
    const cJSON *known;
    cJSON_ArrayForEach (known, bindings->arguments)
        tt_suggestion_offer(&suggestion, known->string);
    cJSON_ArrayForEach (known, bindings->vars)
        tt_suggestion_offer(&suggestion, known->string);
    tt_error_set(error, TTRAIN_ERROR_SPEC, "no var or block argument is named \"%s\"", name);
    tt_suggestion_append(&suggestion, error);
}

static cJSON *substitute_value(substitution *work, const cJSON *item, const tt_bindings *bindings,
                               int depth);

static bool substitute_children(substitution *work, const cJSON *item, const tt_bindings *bindings,
                                int depth, cJSON *copy) {
    size_t used = strlen(work->path), room = sizeof work->path - used, index = 0;
    bool keyed = cJSON_IsObject(item);
    for (const cJSON *child = item->child; child; child = child->next, index++) {
        if (keyed && tt_is_remark(child->string))
            continue;
        if (keyed)
            snprintf(work->path + used, room, "%s%s", used ? "." : "", child->string);
        else
            snprintf(work->path + used, room, "[%zu]", index);
        cJSON *value = substitute_value(work, child, bindings, depth + 1);
        if (!value)
            return false;
        if (keyed ? !cJSON_AddItemToObject(copy, child->string, value)
                  : !cJSON_AddItemToArray(copy, value)) {
            cJSON_Delete(value);
            return tt_fail_memory(work->error);
        }
    }
    return true;
}

static cJSON *substitute_value(substitution *work, const cJSON *item, const tt_bindings *bindings,
                               int depth) {
    if (depth > VARS_MAX_DEPTH || ++work->values > VARS_MAX_VALUES) {
        tt_error_set(work->error, TTRAIN_ERROR_SPEC,
                     depth > VARS_MAX_DEPTH ? "a var refers to itself"
                                            : "more than a million values, with vars replaced");
        return NULL;
    }
    const char *name = tt_var_reference(item);
    if (name) {
        const cJSON *value = tt_json_get(bindings->arguments, name);
        value = value ? value : tt_json_get(bindings->vars, name);
        if (value)
            return substitute_value(work, value, &(tt_bindings){bindings->vars, NULL}, depth + 1);
        report_unknown_var(name, bindings, work->error);
        return NULL;
    }
    cJSON *copy = cJSON_Duplicate(item, false);
    if (copy ? substitute_children(work, item, bindings, depth, copy) : tt_fail_memory(work->error))
        return copy;
    cJSON_Delete(copy);
    return NULL;
}

cJSON *tt_substitute(const cJSON *item, const tt_bindings *bindings, const char *place,
                     tt_error *error) {
    substitution work = {.error = error};
    snprintf(work.path, sizeof work.path, "%s", place);
    cJSON *copy = substitute_value(&work, item, bindings, 0);
    if (!copy && *work.path)
        tt_error_locate(error, "%s", work.path);
    return copy;
}
