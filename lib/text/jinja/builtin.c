#include "text/jinja/builtin.h"

#include "io/file_limits.h"

const jinja_builtin *tt_jinja_find_builtin(const jinja_builtin *table, jinja_value name) {
    while (table->name && !tt_jinja_spells(name, table->name))
        table++;
    return table->name ? table : NULL;
}

static bool bind_jinja_arguments(const jinja_builtin *builtin, jinja_call *call) {
    jinja_value listed = call->arguments.listed, named = call->arguments.named;
    size_t used = 0;
    for (size_t i = 0; i < JINJA_MOST_PARAMETERS && builtin->parameters[i]; i++) {
        const jinja_value *value =
            i < listed.size
                ? &listed.items[i]
                : tt_jinja_find(call->run, named, tt_jinja_string(builtin->parameters[i]));
        if (value)
            call->given[i] = *value;
        else if (i < builtin->required)
            tt_jinja_fail(call->run, "\"%s\" needs its argument \"%s\"", builtin->name,
                          builtin->parameters[i]);
        used += value != NULL;
    }
    if (used < listed.size + named.size)
        tt_jinja_refuse(call->run, "\"%s\" with these arguments", builtin->name);
    return !call->run->failed;
}

jinja_value tt_jinja_call(jinja_run *run, const jinja_builtin *builtin, const char *kind,
                          jinja_value name, jinja_value self, jinja_arguments arguments) {
    if (name.kind != JINJA_STRING)
        return tt_jinja_mismatch(run, "expected the name of a filter or a test", name);
    if (!builtin)
        return tt_jinja_refuse(run, "the %s \"%.*s\"", kind,
                               (int)TT_MIN(name.size, TT_MAX_TEMPLATE_NAME), name.text);
    if (self.is_safe && strcmp(kind, "test") != 0)
        return tt_jinja_refuse(run, "\"%s\" after the filter \"safe\"", builtin->name);
    jinja_call call = {
        .run = run, .self = self, .arguments = arguments, .variant = builtin->variant};
    bool takes_any = builtin->parameters[0] && *builtin->parameters[0] == '*';
    jinja_value result = tt_jinja_undefined(name);
    if ((takes_any || bind_jinja_arguments(builtin, &call)) && tt_jinja_descend(run)) {
        result = builtin->call(&call);
        run->depth--;
    }
    return result;
}
