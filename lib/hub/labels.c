#include "hub/labels.h"

#include "base/arena.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* NULL if the config has none. */
static const cJSON *find_listed_labels(const cJSON *config) {
    const cJSON *places[] = {tt_json_get(config, "label_names"),
                             tt_json_get(tt_json_get(config, "pretrained_cfg"), "label_names"),
                             tt_json_get(config, "labels"), tt_json_get(config, "id2label")};
    for (size_t i = 0; i < TT_COUNT(places); i++)
        if (places[i] && !cJSON_IsNull(places[i]))
            return places[i];
    return NULL;
}

/* -1 if it is not a number. */
static int64_t label_key_number(const char *key) {
    enum { MOST_KEY_DIGITS = 9 };
    size_t digits = strspn(key, "0123456789");
    return digits && digits <= MOST_KEY_DIGITS && !key[digits] ? strtol(key, NULL, 10) : -1;
}

/* From a list, or from an object whose keys are the outputs' numbers in any order. */
static bool order_listed_labels(const cJSON *listed, int64_t count, const char **names,
                                tt_error *error) {
    if (cJSON_GetArraySize(listed) != count)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "expected a name for each of the head's %" PRId64 " outputs, found %d",
                       count, cJSON_GetArraySize(listed));
    int64_t place = 0;
    for (const cJSON *item = listed->child; item; item = item->next, place++) {
        int64_t number = cJSON_IsObject(listed) ? label_key_number(item->string) : place;
        if (number < 0 || number >= count || names[number])
            return tt_fail(error, TTRAIN_ERROR_SPEC,
                           "expected the keys 0 to %" PRId64 " once each, found \"%s\"", count - 1,
                           item->string);
        if (!(names[number] = cJSON_GetStringValue(item)))
            return tt_fail(error, TTRAIN_ERROR_SPEC, "%" PRId64 ": expected a string, found %s",
                           number, tt_json_describe(item).text);
    }
    return true;
}

/* One without a name gets the name that transformers gives it. */
static bool add_output_label(tt_dictionary *labels, const char *name, tt_arena *arena,
                             tt_error *error) {
    int32_t number = labels->count;
    if (!name)
        name = tt_arena_print(arena, error, "LABEL_%" PRId32, number);
    else if (tt_dictionary_find(labels, name) >= 0)
        name = tt_arena_print(arena, error, "%s (%" PRId32 ")", name, number);
    return name && tt_dictionary_add(labels, name, error) >= 0 &&
           (labels->count > number ||
            tt_fail(error, TTRAIN_ERROR_SPEC, "two outputs are named \"%s\"", name));
}

bool tt_hub_labels(tt_hub_folder *folder, int64_t count, tt_dictionary *labels, tt_error *error) {
    const cJSON *config = NULL;
    if (folder && !tt_hub_json(folder, "config.json", &config, error))
        return false;
    const cJSON *listed = find_listed_labels(config);
    if (!listed && tt_json_get(config, "architecture"))
        return true;
    tt_arena arena = {0};
    const char **names =
        (const char **)tt_arena_allocate(&arena, (size_t)count, sizeof *names, error);
    bool named = names && (!listed || order_listed_labels(listed, count, names, error));
    for (int64_t i = 0; named && i < count; i++)
        named = add_output_label(labels, names[i], &arena, error);
    tt_arena_free(&arena);
    return named || (listed && tt_fail_at(error, "%s/config.json: %s", tt_hub_folder_path(folder),
                                          listed->string));
}
