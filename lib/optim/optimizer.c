#include "optim/optimizer.h"

#include "base/names.h"

typedef struct {
    const char *type;
    const cJSON *groups;
} optimizer_keys;

const tt_option tt_common_optimizer_options[] = {
    {TT_STRING(optimizer_keys, type), .help = "Which optimizer."},
    {TT_LIST(optimizer_keys, groups), .fallback = "null",
     .help = "Other options for some parameters: a list of objects, each with `match` and any of "
             "the optimizer's options. The first match wins."},
    {0},
};

typedef struct {
    tt_strings match;
    double lr_scale;
} optimizer_group_keys;

const tt_option tt_group_options[] = {
    {TT_STRINGS(optimizer_group_keys, match),
     .help = "A glob for the names of its parameters, or a list of them."},
    {TT_NUMBER(optimizer_group_keys, lr_scale), .fallback = "1", .range = TT_NOT_NEGATIVE,
     .help = "Multiplies its `lr`, which is the optimizer's unless it has its own."},
    {0},
};

/* Reads the optimizer's own options, beside the `keys` that this kind of object has too. */
static tt_update_common *read_optimizer_options(const tt_optimizer *optimizer, const cJSON *object,
                                                const char *place, tt_option_target keys,
                                                tt_arena *arena, tt_error *error) {
    tt_update_common *options = tt_arena_allocate(arena, 1, optimizer->options_size, error);
    tt_option_target targets[] = {keys, {optimizer->options, options}};
    if (!options || !tt_options_read(object, place, targets, TT_COUNT(targets), arena, error))
        return NULL;
    if (!optimizer->check || optimizer->check(options, error))
        return options;
    tt_error_locate(error, "%s", place);
    return NULL;
}

/* A group is read as if it repeated each of the `defaults` that it does not set. */
static bool read_optimizer_group(const tt_optimizer *optimizer, const cJSON *defaults,
                                 const cJSON *object, const char *place, tt_optimizer_group *group,
                                 tt_arena *arena, tt_error *error) {
    cJSON *merged = cJSON_Duplicate(object, true);
    bool ok = merged || tt_fail_memory(error);
    for (const tt_option *option = optimizer->options; ok && cJSON_IsObject(merged) && option->name;
         option++) {
        const cJSON *inherited = tt_json_get(defaults, option->name);
        if (inherited && !tt_json_get(merged, option->name))
            ok = tt_json_put(merged, option->name, cJSON_Duplicate(inherited, true), error);
    }
    optimizer_group_keys keys = {0};
    tt_option_target target = {tt_group_options, &keys};
    tt_update_common *options =
        ok ? read_optimizer_options(optimizer, merged, place, target, arena, error) : NULL;
    cJSON_Delete(merged);
    if (!options)
        return false;
    options->lr *= keys.lr_scale;
    *group = (tt_optimizer_group){keys.match, options};
    return true;
}

bool tt_optimizer_read(const cJSON *object, tt_optimizer_settings *settings, tt_arena *arena,
                       tt_error *error) {
    tt_suggestion types;
    if (!tt_read_type(object, "optimizer", &types, error))
        return false;
    const tt_optimizer *const *found = tt_optimizers;
    while (*found && !tt_suggestion_offer(&types, (*found)->type))
        found++;
    if (!*found)
        return tt_fail_type("optimizer", "optimizer", &types, error);

    optimizer_keys keys = {0};
    const tt_update_common *options = read_optimizer_options(
        *found, object, "optimizer", (tt_option_target){tt_common_optimizer_options, &keys}, arena,
        error);
    tt_optimizer_group *groups =
        tt_arena_allocate(arena, (size_t)cJSON_GetArraySize(keys.groups), sizeof *groups, error);
    if (!options || !groups)
        return false;
    *settings = (tt_optimizer_settings){*found, options, options->lr, groups, 0};
    const cJSON *group;
    cJSON_ArrayForEach (group, keys.groups) {
        const char *place =
            tt_arena_print(arena, error, "optimizer.groups[%zu]", settings->group_count);
        if (!place || !read_optimizer_group(*found, object, group, place,
                                            &groups[settings->group_count++], arena, error))
            return false;
    }
    return true;
}

const void *tt_optimizer_options_for(const tt_optimizer_settings *settings, const char *name) {
    for (size_t i = 0; i < settings->group_count; i++)
        for (int j = 0; j < settings->groups[i].match.count; j++)
            if (tt_glob_matches(settings->groups[i].match.items[j], name))
                return settings->groups[i].options;
    return settings->options;
}
