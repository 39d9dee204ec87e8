#include "base/json.h"

#include "base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each parse by cJSON writes a global, for cJSON_GetErrorPtr, so threads take turns. */
static pthread_mutex_t json_parser_lock = PTHREAD_MUTEX_INITIALIZER;

/* Here and below, a `start` on line 0 stands for a whole text. */
static bool fail_at_offset(const char *text, tt_json_place start, size_t offset, const char *cause,
                           ttrain_status status, tt_error *error) {
    size_t line = TT_MAX(start.line, 1), column = TT_MAX(start.column, 1);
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

/* `rest` follows a backslash. cJSON takes a faulty \u for \u0000, and ends the string at either. */
static const char *find_escape_fault(const char *rest, size_t length) {
    if (length == 0 || *rest != 'u')
        return length && !strchr("\"\\/bfnrt", *rest) ? "a backslash must be written twice" : NULL;
    for (size_t i = 1; i <= 4; i++)
        if (i == length || !isxdigit((unsigned char)rest[i]))
            return "\\u takes four hexadecimal digits; a backslash must be written twice";
    return memcmp(rest, "u0000", 5) == 0 ? "a string may not hold \\u0000" : NULL;
}

/* Finds what cJSON would misread or would report without a cause. Returns the cause, or NULL. It
 * also counts the values, before they take any memory. */
static const char *find_json_fault(const char *text, size_t length, size_t *offset,
                                   size_t *values) {
    bool quoted = false;
    int depth = 0;
    size_t last = 0; /* the latest character that is not a space */
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        *offset = i;
        if (c == '\0')
            return "a zero byte; JSON must be text in UTF-8";
        if (quoted && c == '\\') {
            i++;
            const char *fault = find_escape_fault(text + i, length - i);
            if (fault)
                return fault;
        } else if (c == '"') {
            quoted = !quoted;
        } else if (quoted) {
            if (c == '\n')
                return "the line ends inside a string; a quote is missing";
        } else if (c == '/' || c == '#') {
            return "JSON has no comments; use a \"comment\" key";
        } else if (c == '\'') {
            return "JSON strings take double quotes";
        } else if ((c == '[' || c == '{') && ++depth > TT_JSON_MAX_DEPTH) {
            return "nested more than 64 deep";
        } else if (c == ']' || c == '}') {
            depth--;
            *offset = last;
            if (text[last] == ',')
                return "JSON allows no comma before a closing bracket";
            *values += text[last] != '[' && text[last] != '{';
        }
        *values += !quoted && c == ',';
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

static bool check_json_item(const cJSON *item, tt_error *error) {
    if (cJSON_IsNumber(item) && !isfinite(item->valuedouble))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "the number is too large");
    const char *duplicate = NULL;
    if (cJSON_IsObject(item) && !find_duplicate_key(item, &duplicate, error))
        return false;
    return !duplicate || tt_fail(error, TTRAIN_ERROR_SPEC, "duplicate key \"%s\"", duplicate);
}

void tt_json_path_prepend(tt_json_path *path, const char *key, size_t index) {
    tt_json_path rest = *path;
    const char *dot = *rest.text && *rest.text != '[' ? "." : "";
    int used =
        key ? snprintf(path->text, sizeof path->text, "%.*s%s", tt_utf8_prefix(key, 128), key, dot)
            : snprintf(path->text, sizeof path->text, "[%zu]%s", index, dot);
    int available = (int)sizeof path->text - used;
    snprintf(path->text + used, (size_t)available, "%.*s", tt_utf8_prefix(rest.text, available - 1),
             rest.text);
}

static bool check_json_tree(const cJSON *item, tt_json_check *check, tt_json_path *path,
                            tt_error *error) {
    if (!check(item, error))
        return false;
    size_t index = 0;
    for (const cJSON *child = item->child; child; child = child->next, index++) {
        if (!check_json_tree(child, check, path, error)) {
            tt_json_path_prepend(path, cJSON_IsObject(item) ? child->string : NULL, index);
            return false;
        }
    }
    return true;
}

bool tt_json_check_each(const cJSON *root, tt_json_check *check, tt_error *error) {
    tt_json_path path = {""};
    return check_json_tree(root, check, &path, error) ||
           (*path.text && tt_fail_at(error, "%s", path.text));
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
        {"\xe2\x80", "JSON takes straight quotes and plain spaces"},
        {"\xc2\xa0", "JSON takes straight quotes and plain spaces"},
        {"```", "this is Markdown; keep only what is between its fences"},
        {"(", "a JSON list takes square brackets"},
    };
    for (size_t i = 0; i < TT_COUNT(words); i++)
        if (strlen(words[i][0]) <= length && memcmp(rest, words[i][0], strlen(words[i][0])) == 0)
            return words[i][1];
    return "not valid JSON";
}

static bool fail_on_json_line(tt_json_place start, tt_error *error) {
    return start.line && tt_fail_at(error, "line %zu", start.line);
}

static bool parse_json_text(const char *text, size_t length, tt_json_place start,
                            size_t most_values, ttrain_status status, cJSON **root,
                            tt_error *error) {
    size_t offset, values = 1;
    const char *fault = find_json_fault(text, length, &offset, &values);
    if (fault)
        return fail_at_offset(text, start, offset, fault, status, error);
    if (values > most_values)
        return tt_fail(error, status, "holds %zu JSON values; the limit is %zu", values,
                       most_values) ||
               fail_on_json_line(start, error);

    const char *end = text;
    pthread_mutex_lock(&json_parser_lock);
    errno = 0; /* cJSON does not say why it fails, but malloc does */
    *root = cJSON_ParseWithLengthOpts(text, length, &end, false);
    bool lacks_memory = errno == ENOMEM;
    pthread_mutex_unlock(&json_parser_lock);
    offset = (size_t)(end - text);
    if (!*root && lacks_memory)
        return tt_fail_memory(error);
    if (!*root)
        return fail_at_offset(text, start, offset, explain_json_syntax(end, length - offset),
                              status, error);
    while (offset < length && is_json_space(text[offset]))
        offset++;
    if (offset < length)
        return fail_at_offset(text, start, offset, "more text after the end of the JSON", status,
                              error);

    if (tt_json_check_each(*root, check_json_item, error))
        return true;
    if (error->status != TTRAIN_ERROR_MEMORY)
        error->status = status;
    return fail_on_json_line(start, error);
}

cJSON *tt_json_parse_at(const char *text, size_t length, tt_json_place start, size_t most_values,
                        ttrain_status status, tt_error *error) {
    cJSON *root = NULL;
    if (length == 0) {
        tt_error_set(error, status, "expected JSON, found nothing");
    } else if (!parse_json_text(text, length, start, most_values, status, &root, error)) {
        cJSON_Delete(root);
        root = NULL;
    }
    return root;
}

cJSON *tt_json_parse_within(const char *text, size_t length, size_t most_values,
                            ttrain_status status, tt_error *error) {
    return tt_json_parse_at(text, length, (tt_json_place){0}, most_values, status, error);
}

cJSON *tt_json_parse(const char *text, size_t length, ttrain_status status, tt_error *error) {
    return tt_json_parse_within(text, length, SIZE_MAX, status, error);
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

static bool format_numbers_exactly(cJSON *item) {
    if (cJSON_IsNumber(item) && isfinite(item->valuedouble)) {
        enum { CAPACITY = 32 };
        item->valuestring = cJSON_malloc(CAPACITY);
        if (!item->valuestring)
            return false;
        format_json_number(item->valuedouble, item->valuestring, CAPACITY);
        item->type = cJSON_Raw | (item->type & cJSON_StringIsConst);
    }
    for (cJSON *child = item->child; child; child = child->next)
        if (!format_numbers_exactly(child))
            return false;
    return true;
}

char *tt_json_print(const cJSON *item, bool indented, tt_error *error) {
    cJSON *copy = cJSON_Duplicate(item, true);
    char *text = NULL;
    if (copy && format_numbers_exactly(copy))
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
    else if (cJSON_IsRaw(item))
        snprintf(text, capacity, "%s", item->valuestring);
    else if (cJSON_IsNumber(item))
        format_json_number(item->valuedouble, text, capacity);
    else if (cJSON_IsString(item))
        snprintf(text, capacity, "\"%.*s\"", tt_utf8_prefix(item->valuestring, 64),
                 item->valuestring);
    else if (cJSON_IsArray(item))
        snprintf(text, capacity, "a list of %d", cJSON_GetArraySize(item));
    else if (cJSON_IsBool(item))
        snprintf(text, capacity, "%s", cJSON_IsTrue(item) ? "true" : "false");
    else
        snprintf(text, capacity, "%s", cJSON_IsObject(item) ? "an object" : "null");
    return summary;
}
