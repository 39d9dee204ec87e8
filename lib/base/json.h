/* Strict JSON over cJSON, which on its own accepts trailing junk and duplicate keys, cuts strings
 * at \u0000, ignores the case of keys and loses digits when it prints. Trees are ordinary cJSON
 * trees, released with cJSON_Delete. */
#ifndef TT_BASE_JSON_H
#define TT_BASE_JSON_H

#include "base/error.h"

#include <cjson/cJSON.h>

/* Every whole number up to this size is exact in JSON's doubles. */
#define TT_JSON_MAX_INTEGER ((INT64_C(1) << 53) - 1)

#define TT_JSON_MAX_DEPTH 64

/* A fault in the text is reported under `status`, with its line and column or its path. These are
 * the library's only way to cJSON's parser, which is not safe on two threads at once. A value takes
 * about 100 bytes, though its text may take 2, so the second form bounds their number. */
cJSON *tt_json_parse(const char *text, size_t length, ttrain_status status, tt_error *error);
cJSON *tt_json_parse_within(const char *text, size_t length, size_t most_values,
                            ttrain_status status, tt_error *error);

/* The same for a part of a longer text, such as one record. Every fault is given a line. */
typedef struct {
    size_t line, column; /* from 1 */
} tt_json_place;

cJSON *tt_json_parse_at(const char *text, size_t length, tt_json_place start, size_t most_values,
                        ttrain_status status, tt_error *error);

/* Checks every value of a tree. A failure gets the path of its value. */
typedef bool tt_json_check(const cJSON *item, tt_error *error);
bool tt_json_check_each(const cJSON *root, tt_json_check *check, tt_error *error);

/* The way to a fault, "layers[3].stride", written while returning from it. */
typedef struct {
    char text[256];
} tt_json_path;

/* Puts a key in front, or with NULL an index. */
void tt_json_path_prepend(tt_json_path *path, const char *key, size_t index);

/* Text from which every number reads back exactly. The caller frees it. Numbers that are not
 * finite become null. */
char *tt_json_print(const cJSON *item, bool indented, tt_error *error);

/* NULL when there is no such key, or `object` is NULL or not an object. */
cJSON *tt_json_get(const cJSON *object, const char *key);

/* Adds or replaces a key. It takes `item` whatever happens, and reports a NULL one as out of
 * memory, so that a cJSON_Create call can be the argument. */
bool tt_json_put(cJSON *object, const char *key, cJSON *item, tt_error *error);

/* The same for the end of an array. */
bool tt_json_push(cJSON *array, cJSON *item, tt_error *error);

/* False unless `item` is a whole number that a double holds exactly. */
bool tt_json_integer(const cJSON *item, int64_t *value);

/* What was found, for a message: `3.5`, `"same"`, `a list of 3`, `an object`, `nothing`. */
typedef struct {
    char text[80];
} tt_json_summary;

tt_json_summary tt_json_describe(const cJSON *item);

#endif
