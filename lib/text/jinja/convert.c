#include "text/jinja/convert.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { JINJA_MOST_DIGITS = 100 };

static bool has_digit_at(jinja_value string, size_t at) {
    return at < string.size && string.text[at] >= '0' && string.text[at] <= '9';
}

static bool has_one_of_at(jinja_value string, size_t at, const char *set) {
    return at < string.size && string.text[at] && strchr(set, string.text[at]);
}

/* Appends to `digits` those at `at`, which single underscores may separate. Returns their count. */
static int copy_jinja_digits(jinja_run *run, jinja_value string, size_t *at, char *digits) {
    size_t start = strlen(digits), count = start;
    for (; has_digit_at(string, *at) && count < JINJA_MOST_DIGITS; ++*at) {
        digits[count++] = string.text[*at];
        *at += has_one_of_at(string, *at + 1, "_") && has_digit_at(string, *at + 2);
    }
    if (has_digit_at(string, *at))
        tt_jinja_refuse(run, "a number of more than %d digits", JINJA_MOST_DIGITS);
    digits[count] = '\0';
    return (int)(count - start);
}

jinja_value tt_jinja_read_number(jinja_run *run, jinja_value string, size_t *at) {
    char digits[JINJA_MOST_DIGITS + 16] = "", power[JINJA_MOST_DIGITS + 1] = "";
    if (copy_jinja_digits(run, string, at, digits) == 0)
        return (jinja_value){0};
    int decimals = 0;
    if (has_one_of_at(string, *at, ".") && has_digit_at(string, *at + 1)) {
        ++*at;
        decimals = copy_jinja_digits(run, string, at, digits);
    }
    size_t sign = has_one_of_at(string, *at + 1, "+-");
    if (has_one_of_at(string, *at, "eE") && has_digit_at(string, *at + 1 + sign)) {
        power[0] = (char)(sign ? string.text[*at + 1] : '+');
        *at += 1 + sign;
        copy_jinja_digits(run, string, at, power);
    }
    if (decimals == 0 && !*power) {
        errno = 0;
        int64_t integer = strtoll(digits, NULL, 10);
        return errno ? tt_jinja_refuse(run, "an integer of more than 64 bits")
                     : tt_jinja_integer(integer);
    }
    /* With no decimal point, strtod does not depend on the locale. */
    double exponent = fmax(fmin(strtod(power, NULL), 9999), -9999);
    snprintf(digits + strlen(digits), 16, "e%d", (int)exponent - decimals);
    return tt_jinja_float(run, strtod(digits, NULL));
}

static jinja_value import_jinja_number(jinja_run *run, const cJSON *item) {
    int64_t integer;
    if (tt_json_integer(item, &integer))
        return tt_jinja_integer(integer);
    if (!cJSON_IsRaw(item) || strpbrk(item->valuestring, ".eE"))
        return tt_jinja_float(run, item->valuedouble);
    size_t sign = *item->valuestring == '-', at = sign;
    jinja_value value = tt_jinja_read_number(run, tt_jinja_string(item->valuestring), &at);
    return value.kind == JINJA_INTEGER && sign ? tt_jinja_integer(-value.integer) : value;
}

static jinja_value import_jinja_item(jinja_run *run, const tt_jinja_context *context,
                                     const cJSON *item, tt_jinja_origin origin) {
    if (context->origin_of)
        origin = context->origin_of(context->user, item, origin);
    jinja_value value = {.kind = JINJA_NONE};
    if (cJSON_IsString(item)) {
        value = tt_jinja_string(item->valuestring);
    } else if (cJSON_IsBool(item)) {
        value = tt_jinja_boolean(cJSON_IsTrue(item));
    } else if (cJSON_IsNumber(item) || cJSON_IsRaw(item)) {
        value = import_jinja_number(run, item);
    } else if (!cJSON_IsNull(item) && tt_jinja_descend(run)) {
        jinja_kind kind = cJSON_IsObject(item) ? JINJA_DICT : JINJA_LIST;
        value = tt_jinja_sequence(run, kind, (size_t)cJSON_GetArraySize(item));
        jinja_value *next = value.items;
        for (const cJSON *child = item->child; next && child; child = child->next) {
            if (kind == JINJA_DICT) {
                *next = tt_jinja_string(child->string);
                next++->origin = origin;
            }
            *next++ = import_jinja_item(run, context, child, origin);
        }
        run->depth--;
    }
    value.origin = origin;
    return value;
}

jinja_value tt_jinja_import(jinja_run *run, const tt_jinja_context *context) {
    jinja_value empty = {.kind = JINJA_DICT};
    if (!cJSON_IsObject(context->variables))
        return empty;
    jinja_value variables = import_jinja_item(run, context, context->variables, 0);
    return run->failed ? empty : variables;
}

static const char *terminate_jinja_string(jinja_run *run, jinja_value string) {
    if (string.kind != JINJA_STRING) {
        tt_jinja_mismatch(run, "expected a string as a key", string);
        return "";
    }
    char *text = tt_jinja_allocate(run, string.size + 1, 1);
    return text ? memcpy(text, string.text, string.size) : "";
}

static cJSON *export_jinja_items(jinja_run *run, jinja_value value) {
    if (!tt_jinja_descend(run))
        return NULL;
    bool is_dict = value.kind == JINJA_DICT;
    cJSON *json = is_dict ? cJSON_CreateObject() : cJSON_CreateArray();
    for (size_t i = 0; json && i < value.size && !run->failed; i++) {
        const char *key = is_dict ? terminate_jinja_string(run, value.items[2 * i]) : NULL;
        cJSON *item = tt_jinja_export(run, value.items[is_dict ? 2 * i + 1 : i]);
        if (item &&
            !(key ? cJSON_AddItemToObject(json, key, item) : cJSON_AddItemToArray(json, item))) {
            cJSON_Delete(item);
            run->failed = !tt_fail_memory(run->error);
        }
    }
    run->depth--;
    return json;
}

cJSON *tt_jinja_export(jinja_run *run, jinja_value value) {
    cJSON *json = NULL;
    if (!tt_jinja_spend(run, sizeof *json)) /* so that the steps bound this memory too */
        return NULL;
    if (value.kind == JINJA_NONE)
        json = cJSON_CreateNull();
    else if (value.kind == JINJA_BOOLEAN)
        json = cJSON_CreateBool(value.integer != 0);
    else if (value.kind == JINJA_INTEGER &&
             (value.integer > TT_JSON_MAX_INTEGER || value.integer < -TT_JSON_MAX_INTEGER))
        tt_jinja_fail(run, "the result is too large for JSON");
    else if (tt_jinja_is_number(value))
        json = cJSON_CreateNumber(tt_jinja_real(value));
    else if (value.kind == JINJA_STRING)
        json = cJSON_CreateString(terminate_jinja_string(run, value));
    else if (value.kind >= JINJA_LIST && value.kind <= JINJA_DICT)
        json = export_jinja_items(run, value);
    else
        tt_jinja_mismatch(run, "expected data as the result", value);
    if (!json && !run->failed)
        run->failed = !tt_fail_memory(run->error);
    if (!run->failed)
        return json;
    cJSON_Delete(json);
    return NULL;
}

/* The next number of a JSON text. `at` moves past it. */
static jinja_value find_json_spelling(jinja_value text, size_t *at) {
    bool quoted = false;
    for (; *at < text.size && (quoted || !has_one_of_at(text, *at, "-0123456789")); ++*at) {
        if (text.text[*at] == '\\' && *at + 1 < text.size)
            ++*at;
        else if (text.text[*at] == '"')
            quoted = !quoted;
    }
    size_t start = *at;
    while (has_one_of_at(text, *at, "+-.eE0123456789"))
        ++*at;
    return tt_jinja_substring(text, start, *at);
}

static bool keep_json_spelling(cJSON *item, jinja_value text, size_t *at, tt_error *error) {
    for (cJSON *child = item->child; child; child = child->next)
        if (!keep_json_spelling(child, text, at, error))
            return false;
    if (!cJSON_IsNumber(item))
        return true;
    jinja_value spelling = find_json_spelling(text, at);
    bool is_spelled_whole = true;
    for (size_t i = 0; i < spelling.size; i++)
        is_spelled_whole &= !has_one_of_at(spelling, i, ".eE");
    int64_t integer;
    if (is_spelled_whole == tt_json_integer(item, &integer))
        return true;
    item->valuestring = cJSON_malloc(spelling.size + 1);
    if (!item->valuestring)
        return tt_fail_memory(error);
    memcpy(item->valuestring, spelling.text, spelling.size);
    item->valuestring[spelling.size] = '\0';
    item->type = cJSON_Raw;
    return true;
}

bool tt_jinja_keep_spelling(cJSON *root, const char *text, size_t size, tt_error *error) {
    size_t at = 0;
    jinja_value source = {.kind = JINJA_STRING, .text = text, .size = size};
    return keep_json_spelling(root, source, &at, error);
}
