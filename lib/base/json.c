#include "base/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { JSON_MAX_DEPTH = 64 };

static bool fail_at_offset(const char *text, size_t offset, const char *cause, ttrain_status status,
                           tt_error *error) {
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text[i] == '\n';
        /* Bytes that continue a UTF-8 character take no column. */
        column = text[i] == '\n' ? 1 : column + ((text[i] & 0xc0) != 0x80);
    }
    return tt_fail(error, status, "line %zu, column %zu: %s", line, column, cause);
}

static bool is_json_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Finds what cJSON would misread or would report without a cause. Returns the cause, or NULL. */
static const char *find_json_trap(const char *text, size_t length, size_t *offset) {
    bool quoted = false;
    int depth = 0;
    size_t last = 0; /* the latest character that is not a space */
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        *offset = i;
        if (c == '\0')
            return "a zero byte; JSON must be text in UTF-8";
        if (quoted && c == '\\') {
            if (length - i >= 6 && memcmp(text + i, "\\u0000", 6) == 0)
                return "a string may not hold \\u0000";
            i++;
        } else if (c == '"') {
            quoted = !quoted;
        } else if (quoted) {
            if (c == '\n')
                return "the line ends inside a string; a quote is missing";
        } else if (c == '/' || c == '#') {
            return "JSON has no comments; use a \"comment\" key";
        } else if (c == '\'') {
            return "JSON strings take double quotes";
        } else if ((c == '[' || c == '{') && ++depth > JSON_MAX_DEPTH) {
            return "nested more than 64 deep";
        } else if (c == ']' || c == '}') {
            depth--;
            *offset = last;
            if (text[last] == ',')
                return "JSON allows no comma before a closing bracket";
        }
        last = is_json_space(c) ? last : i;
    }
    *offset = length;
    return quoted || depth > 0 ? "the text ends too early; a quote or bracket is not closed" : NULL;
}

static int compare_json_keys(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorts, because a safetensors header has thousands of keys. */
static bool find_duplicate_key(const cJSON *object, const char **duplicate, tt_error *error) {
    size_t count = (size_t)cJSON_GetArraySize(object), filled = 0;
    const char **keys = calloc(count + 1, sizeof *keys);
    if (!keys)
        return tt_fail_memory(error);
    for (const cJSON *member = object->child; member; member = member->next)
        keys[filled++] = member->string;
    qsort(keys, count, sizeof *keys, compare_json_keys);
    for (size_t i = 1; i < count && !*duplicate; i++)
        if (strcmp(keys[i - 1], keys[i]) == 0)
            *duplicate = keys[i];
    free(keys);
    return true;
}

/* `path` holds the way to `item`, and on failure the way to the fault. */
static bool check_json_tree(const cJSON *item, char *path, size_t capacity, ttrain_status status,
                            tt_error *error) {
    if (cJSON_IsNumber(item) && !isfinite(item->valuedouble))
        return tt_fail(error, status, "the number is too large");
    const char *duplicate = NULL;
    if (cJSON_IsObject(item) && !find_duplicate_key(item, &duplicate, error))
        return false;
    if (duplicate)
        return tt_fail(error, status, "duplicate key \"%s\"", duplicate);

    size_t used = strlen(path), index = 0;
    for (const cJSON *child = item->child; child; child = child->next, index++) {
        if (cJSON_IsObject(item))
            snprintf(path + used, capacity - used, "%s%s", used ? "." : "", child->string);
        else
            snprintf(path + used, capacity - used, "[%zu]", index);
        if (!check_json_tree(child, path, capacity, status, error))
            return false;
    }
    return true;
}

/* What Python prints, or writes with json.dump, where JSON has another word or none. */
static const char *explain_json_syntax(const char *rest, size_t length) {
    static const char *const words[][2] = {
        {"True", "JSON spells it true"},
        {"False", "JSON spells it false"},
        {"None", "JSON spells it null"},
        {"NaN", "JSON has no NaN"},
        {"Infinity", "JSON has no Infinity"},
        {"-Infinity", "JSON has no Infinity"},
        {"(", "a JSON list takes square brackets"},
    };
    for (size_t i = 0; i < TT_COUNT(words); i++)
        if (strlen(words[i][0]) <= length && memcmp(rest, words[i][0], strlen(words[i][0])) == 0)
            return words[i][1];
    return "not valid JSON";
}

static bool parse_json_text(const char *text, size_t length, ttrain_status status, cJSON **root,
                            tt_error *error) {
    size_t offset;
    const char *trap = find_json_trap(text, length, &offset);
    if (trap)
        return fail_at_offset(text, offset, trap, status, error);

    /* cJSON also notes a fault's place in a global, which other threads overwrite: never read it.
     */
    const char *end = text;
    *root = cJSON_ParseWithLengthOpts(text, length, &end, false);
    offset = (size_t)(end - text);
    if (!*root)
        return fail_at_offset(text, offset, explain_json_syntax(end, length - offset), status,
                              error);
    while (offset < length && is_json_space(text[offset]))
        offset++;
    if (offset < length)
        return fail_at_offset(text, offset, "more text after the end of the JSON", status, error);

    char path[256] = "";
    if (check_json_tree(*root, path, sizeof path, status, error))
        return true;
    return *path && tt_fail_at(error, "%s", path);
}

cJSON *tt_json_parse(const char *text, size_t length, ttrain_status status, tt_error *error) {
    cJSON *root = NULL;
    if (length == 0) {
        tt_error_set(error, status, "expected JSON, found nothing");
    } else if (!parse_json_text(text, length, status, &root, error)) {
        cJSON_Delete(root);
        root = NULL;
    }
    return root;
}

/* The shortest of 15, 16 and 17 digits that reads back, with a point whatever the locale. */
static void format_json_number(double number, char *text, size_t capacity) {
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, capacity, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
}

static bool spell_out_numbers(cJSON *item) {
    if (cJSON_IsNumber(item) && isfinite(item->valuedouble)) {
        enum { CAPACITY = 32 };
        item->valuestring = cJSON_malloc(CAPACITY);
        if (!item->valuestring)
            return false;
        format_json_number(item->valuedouble, item->valuestring, CAPACITY);
        item->type = cJSON_Raw | (item->type & cJSON_StringIsConst);
    }
    for (cJSON *child = item->child; child; child = child->next)
        if (!spell_out_numbers(child))
            return false;
    return true;
}

char *tt_json_print(const cJSON *item, bool indented, tt_error *error) {
    cJSON *copy = cJSON_Duplicate(item, true);
    char *text = NULL;
    if (copy && spell_out_numbers(copy))
        text = indented ? cJSON_Print(copy) : cJSON_PrintUnformatted(copy);
    cJSON_Delete(copy);
    if (!text)
        (void)tt_fail_memory(error);
    return text;
}

cJSON *tt_json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

bool tt_json_put(cJSON *object, const char *key, cJSON *item, tt_error *error) {
    cJSON *old = tt_json_get(object, key);
    if (!item || !cJSON_AddItemToObject(object, key, item)) {
        cJSON_Delete(item);
        return tt_fail_memory(error);
    }
    if (old) /* the key keeps its position */
        cJSON_ReplaceItemViaPointer(object, old, cJSON_DetachItemViaPointer(object, item));
    return true;
}

bool tt_json_push(cJSON *array, cJSON *item, tt_error *error) {
    if (item && cJSON_AddItemToArray(array, item))
        return true;
    cJSON_Delete(item);
    return tt_fail_memory(error);
}

bool tt_json_integer(const cJSON *item, int64_t *value) {
    if (!item || !cJSON_IsNumber(item) || item->valuedouble != floor(item->valuedouble) ||
        fabs(item->valuedouble) > (double)TT_JSON_MAX_INTEGER)
        return false;
    *value = (int64_t)item->valuedouble;
    return true;
}

tt_json_summary tt_json_describe(const cJSON *item) {
    tt_json_summary summary;
    char *text = summary.text;
    size_t capacity = sizeof summary.text;
    if (!item)
        snprintf(text, capacity, "nothing");
    else if (cJSON_IsNumber(item))
        format_json_number(item->valuedouble, text, capacity);
    else if (cJSON_IsString(item))
        snprintf(text, capacity, "\"%.64s\"", item->valuestring);
    else if (cJSON_IsArray(item))
        snprintf(text, capacity, "a list of %d", cJSON_GetArraySize(item));
    else if (cJSON_IsBool(item))
        snprintf(text, capacity, "%s", cJSON_IsTrue(item) ? "true" : "false");
    else
        snprintf(text, capacity, "%s", cJSON_IsObject(item) ? "an object" : "null");
    return summary;
}
