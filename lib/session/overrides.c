#include "session/overrides.h"

#include "base/suggest.h"
#include "session/call.h"
#include "spec/document.h"
#include "spec/vars.h"

#include <string.h>

/* Not by strtod, whose decimal mark is the locale's. */
static bool spells_zero(const char *text) {
    return text[0] == '0' && !text[strspn(text, "0.")];
}

static bool apply_override(tt_session *session, cJSON *document, const char *assignment,
                           tt_arena *arena, tt_error *error) {
    const char *equals = assignment ? strchr(assignment, '=') : NULL;
    if (!equals)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "expected an override as PATH=VALUE, found \"%s\"",
                       assignment ? assignment : "");
    const char *path = tt_arena_print(arena, error, "%.*s", (int)(equals - assignment), assignment);
    if (!path)
        return false;
    session->asked_exclude_seen |= strcmp(path, "data.exclude_seen") == 0;
    session->asked_quantize |= strcmp(path, "quantize") == 0;
    /* The length of a run is one setting, in either unit. */
    cJSON *train = tt_json_get(document, "train");
    bool sets_length = strcmp(path, "train.steps") == 0 || strcmp(path, "train.epochs") == 0;
    if (sets_length) {
        session->takes_no_steps = spells_zero(equals + 1);
        if (session->takes_no_steps)
            return true;
    }
    if (sets_length && cJSON_IsObject(train)) {
        cJSON_DeleteItemFromObjectCaseSensitive(train, "steps");
        cJSON_DeleteItemFromObjectCaseSensitive(train, "epochs");
        cJSON_DeleteItemFromObjectCaseSensitive(train, "min_steps");
    }
    return tt_document_set(document, path, equals + 1, error) ||
           tt_fail_at(error, "%s", session->path);
}

/* A var that an override added, and that nothing uses, is a typing mistake. Those that data
 * supplies are let through, so that a script can give them to any spec. */
static bool check_added_vars(const tt_session *session, const cJSON *document, int declared,
                             tt_error *error) {
    const cJSON *vars = tt_json_get(document, "vars");
    const cJSON *added = cJSON_IsObject(vars) ? cJSON_GetArrayItem(vars, declared) : NULL;
    for (; added; added = added->next) {
        if (tt_is_data_var(added->string) || tt_document_uses_var(document, added->string))
            continue;
        tt_suggestion others = {.typed = added->string};
        for (const cJSON *var = vars->child; var != added; var = var->next)
            tt_suggestion_offer(&others, var->string);
        tt_error_set(error, TTRAIN_ERROR_USAGE,
                     "%s: cannot set \"vars.%s\": nothing in the spec uses \"$%s\"", session->path,
                     added->string, added->string);
        tt_suggestion_append(&others, error);
        return false;
    }
    return true;
}

/* Whether an override may leave a published model computing what its config does not describe. */
static bool overrides_arithmetic(const char *assignment) {
    size_t section = strcspn(assignment, ".[="), path = strcspn(assignment, "=");
    if (strncmp(assignment, "vars", section) != 0)
        return strncmp(assignment, "layers", section) == 0 ||
               strncmp(assignment, "blocks", section) == 0;
    const char *dropout = strstr(assignment, "dropout=");
    return !(dropout && dropout < assignment + path) &&
           strncmp(assignment, "vars.classes=", path + 1) != 0 &&
           strncmp(assignment, "vars.context=", path + 1) != 0;
}

bool tt_apply_overrides(tt_session *session, cJSON *document, ttrain_names overrides,
                        tt_error *error) {
    if (!cJSON_IsObject(document))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: expected a spec, which is an object, found %s", session->path,
                       tt_json_describe(document).text);
    int declared = cJSON_GetArraySize(tt_json_get(document, "vars"));
    tt_arena arena = {0};
    bool applied = !overrides.count || tt_require(overrides.names, "overrides", error);
    bool leaves_class = false;
    for (size_t i = 0; applied && i < overrides.count; i++) {
        applied = apply_override(session, document, overrides.names[i], &arena, error);
        leaves_class |= applied && session->base && overrides_arithmetic(overrides.names[i]);
    }
    tt_arena_free(&arena);
    if (!applied || !check_added_vars(session, document, declared, error))
        return false;
    cJSON *vars = tt_json_get(document, "vars");
    if (leaves_class && cJSON_IsObject(vars))
        cJSON_DeleteItemFromObjectCaseSensitive(vars, "class");
    return true;
}
