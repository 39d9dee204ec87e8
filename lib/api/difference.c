#include "api/difference.h"

#include "base/options.h"

#include <stdio.h>
#include <string.h>

static bool trees_differ(const cJSON *first, const cJSON *second, tt_difference *found);

static bool objects_differ(const cJSON *first, const cJSON *second, tt_difference *found) {
    size_t used = strlen(found->path);
    const cJSON *const sides[] = {first, second};
    for (size_t side = 0; side < TT_COUNT(sides); side++) {
        const cJSON *member;
        cJSON_ArrayForEach (member, sides[side]) {
            const char *key = member->string;
            if (tt_is_remark(key) || (side == 1 && tt_json_get(first, key)))
                continue;
            snprintf(found->path + used, sizeof found->path - used, "%s%s", used ? "." : "", key);
            if (trees_differ(tt_json_get(first, key), tt_json_get(second, key), found))
                return true;
        }
    }
    return false;
}

/* Of equal length. */
static bool lists_differ(const cJSON *first, const cJSON *second, tt_difference *found) {
    size_t used = strlen(found->path), index = 0;
    for (const cJSON *a = cJSON_GetArrayItem(first, 0), *b = cJSON_GetArrayItem(second, 0); a && b;
         a = a->next, b = b->next) {
        snprintf(found->path + used, sizeof found->path - used, "[%zu]", index++);
        if (!trees_differ(a, b, found))
            continue;
        if (!found->owner)
            found->owner = cJSON_GetStringValue(tt_json_get(a, "name"));
        return true;
    }
    return false;
}

static bool trees_differ(const cJSON *first, const cJSON *second, tt_difference *found) {
    if ((!first || cJSON_IsObject(first)) && (!second || cJSON_IsObject(second)))
        return objects_differ(first, second, found);
    if (cJSON_IsArray(first) && cJSON_IsArray(second) &&
        cJSON_GetArraySize(first) == cJSON_GetArraySize(second))
        return lists_differ(first, second, found);
    found->first = first;
    found->second = second;
    /* cJSON's own comparison lets numbers differ in the last place. */
    if (cJSON_IsNumber(first) && cJSON_IsNumber(second))
        return cJSON_GetNumberValue(first) != cJSON_GetNumberValue(second);
    return !cJSON_Compare(first, second, true);
}

bool tt_find_difference(const cJSON *first, const cJSON *second, tt_difference *found) {
    *found = (tt_difference){0};
    return trees_differ(first, second, found);
}

void tt_drop_free_keys(cJSON *document, const char *const keys[][2], size_t count) {
    for (size_t i = 0; i < count; i++)
        cJSON_DeleteItemFromObjectCaseSensitive(
            keys[i][0] ? tt_json_get(document, keys[i][0]) : document, keys[i][1]);
    cJSON *inputs = tt_json_get(document, "inputs"), *input;
    cJSON_ArrayForEach (input, inputs)
        cJSON_DeleteItemFromObjectCaseSensitive(input, "example_shape");
}
