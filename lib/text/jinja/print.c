#include "text/jinja/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { JINJA_FLOAT_DIGITS = 17, JINJA_NUMBER_SIZE = 48, JINJA_FLOAT_STEPS = 200 };

/* The fewest digits that read back as `real`, and the power of ten of the first. No decimal point
 * is read or kept, since the locale chooses it. */
static int find_shortest_digits(double real, char digits[JINJA_FLOAT_DIGITS + 1]) {
    for (int count = 1;; count++) {
        char text[JINJA_NUMBER_SIZE];
        snprintf(text, sizeof text, "%.*e", count - 1, real);
        const char *end = strchr(text, 'e');
        int exponent = (int)strtol(end + 1, NULL, 10);
        digits[0] = text[0];
        memcpy(digits + 1, end - (count - 1), (size_t)count - 1);
        digits[count] = '\0';
        snprintf(text, sizeof text, "%se%d", digits, exponent - (count - 1));
        if (count == JINJA_FLOAT_DIGITS || strtod(text, NULL) == real)
            return exponent;
    }
}

static void format_python_float(double real, char text[JINJA_NUMBER_SIZE]) {
    static const char zeros[] = "0000000000000000";
    char digits[JINJA_FLOAT_DIGITS + 1];
    int exponent = find_shortest_digits(fabs(real), digits), count = (int)strlen(digits);
    const char *sign = signbit(real) ? "-" : "";
    if (exponent < -4 || exponent >= 16)
        snprintf(text, JINJA_NUMBER_SIZE, "%s%c%s%se%+03d", sign, digits[0], count > 1 ? "." : "",
                 digits + 1, exponent);
    else if (exponent < 0)
        snprintf(text, JINJA_NUMBER_SIZE, "%s0.%.*s%s", sign, -exponent - 1, zeros, digits);
    else if (count <= exponent + 1)
        snprintf(text, JINJA_NUMBER_SIZE, "%s%s%.*s.0", sign, digits, exponent + 1 - count, zeros);
    else
        snprintf(text, JINJA_NUMBER_SIZE, "%s%.*s.%s", sign, exponent + 1, digits,
                 digits + exponent + 1);
}

static bool is_python_printable(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return character == ' ' ||
           (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

/* Leaves `escape` empty for a character that stands for itself. `json` is NULL for repr(). */
static void escape_jinja_character(int32_t character, char quote, const jinja_json_style *json,
                                   char escape[16]) {
    static const char controls[] = "\b\f\n\r\t", letters[] = "bfnrt";
    const char *control = character < ' ' ? strchr(controls + (json ? 0 : 2), character) : NULL;
    unsigned code = (unsigned)character, beyond = code - 0x10000;
    if (character == quote || character == '\\')
        snprintf(escape, 16, "\\%c", character);
    else if (control && *control)
        snprintf(escape, 16, "\\%c", letters[control - controls]);
    else if (json && json->ensure_ascii && code > 0xffff)
        snprintf(escape, 16, "\\u%04x\\u%04x", 0xd800 | (beyond >> 10 & 0x3ff),
                 0xdc00 | (beyond & 0x3ff));
    else if (json && (code < ' ' || (json->ensure_ascii && code > '~')))
        snprintf(escape, 16, "\\u%04x", code);
    else if (!json && !is_python_printable(character) && code <= 0xff)
        snprintf(escape, 16, "\\x%02x", code);
    else if (!json && !is_python_printable(character))
        snprintf(escape, 16, code <= 0xffff ? "\\u%04x" : "\\U%08x", code);
}

static void write_quoted_string(jinja_writer *writer, jinja_value string,
                                const jinja_json_style *json) {
    if (!tt_jinja_scan(writer->run, string.size))
        return;
    bool avoids_single =
        memchr(string.text, '\'', string.size) && !memchr(string.text, '"', string.size);
    char quote = json || avoids_single ? '"' : '\'';
    tt_jinja_write_character(writer, quote, string.origin);
    size_t written = 0;
    for (size_t at = 0; at < string.size && !writer->run->failed;) {
        size_t start = at;
        char escape[16] = "";
        escape_jinja_character(tt_jinja_next_character(string, &at), quote, json, escape);
        if (*escape) {
            tt_jinja_write(writer, tt_jinja_substring(string, written, start));
            tt_jinja_write_text(writer, escape, tt_jinja_origin_at(string, start));
            written = at;
        }
    }
    tt_jinja_write(writer, tt_jinja_substring(string, written, string.size));
    tt_jinja_write_character(writer, quote, string.origin);
}

static void write_jinja_value(jinja_writer *writer, jinja_value value, const jinja_json_style *json,
                              int level);

static void start_json_line(jinja_writer *writer, const jinja_json_style *json, int level) {
    if (!json || json->indent.kind == JINJA_ABSENT)
        return;
    tt_jinja_write_text(writer, "\n", 0);
    for (int i = 0; i < level; i++)
        tt_jinja_write(writer, json->indent);
}

static void write_jinja_key(jinja_writer *writer, jinja_value key, const jinja_json_style *json) {
    bool needs_quotes = json && key.kind != JINJA_STRING;
    if (needs_quotes && key.kind != JINJA_NONE && !tt_jinja_is_number(key))
        tt_jinja_mismatch(writer->run, "expected a key that JSON can hold", key);
    tt_jinja_write_text(writer, needs_quotes ? "\"" : "", key.origin);
    write_jinja_value(writer, key, json, 0);
    tt_jinja_write_text(writer, needs_quotes ? "\"" : "", key.origin);
    tt_jinja_write(writer, json ? json->colon : tt_jinja_string(": "));
}

static void write_jinja_items(jinja_writer *writer, jinja_value value, const jinja_json_style *json,
                              int level) {
    if (!tt_jinja_descend(writer->run))
        return;
    bool is_dict = value.kind == JINJA_DICT, is_tuple = value.kind == JINJA_TUPLE && !json;
    const char *brackets = is_tuple ? "()" : "[]";
    if (is_dict)
        brackets = "{}";
    tt_jinja_write_character(writer, brackets[0], value.origin);
    for (size_t i = 0; i < value.size && !writer->run->failed; i++) {
        if (i > 0)
            tt_jinja_write(writer, json ? json->comma : tt_jinja_string(", "));
        start_json_line(writer, json, level + 1);
        if (is_dict)
            write_jinja_key(writer, value.items[2 * i], json);
        write_jinja_value(writer, value.items[is_dict ? 2 * i + 1 : i], json, level + 1);
    }
    if (value.size > 0)
        start_json_line(writer, json, level);
    tt_jinja_write_text(writer, is_tuple && value.size == 1 ? "," : "", value.origin);
    tt_jinja_write_character(writer, brackets[1], value.origin);
    writer->run->depth--;
}

/* As json.dumps() writes it, or if `json` is NULL as repr() does. */
static void write_jinja_value(jinja_writer *writer, jinja_value value, const jinja_json_style *json,
                              int level) {
    static const char *const truths[2][2] = {{"False", "True"}, {"false", "true"}};
    char text[JINJA_NUMBER_SIZE] = "";
    if (value.kind == JINJA_STRING)
        write_quoted_string(writer, value, json);
    else if (value.kind == JINJA_LIST || value.kind == JINJA_TUPLE || value.kind == JINJA_DICT)
        write_jinja_items(writer, value, json, level);
    else if (value.kind == JINJA_NONE)
        snprintf(text, sizeof text, "%s", json ? "null" : "None");
    else if (value.kind == JINJA_BOOLEAN)
        snprintf(text, sizeof text, "%s", truths[json != NULL][value.integer]);
    else if (value.kind == JINJA_INTEGER)
        snprintf(text, sizeof text, "%" PRId64, value.integer);
    else if (value.kind == JINJA_FLOAT && tt_jinja_spend(writer->run, JINJA_FLOAT_STEPS))
        format_python_float(value.real, text);
    else if (value.kind == JINJA_UNDEFINED && !json)
        snprintf(text, sizeof text, "Undefined");
    else
        tt_jinja_mismatch(writer->run, "expected data to print", value);
    tt_jinja_write_text(writer, text, value.origin);
}

jinja_value tt_jinja_str(jinja_run *run, jinja_value value) {
    if (value.kind == JINJA_STRING)
        return value;
    jinja_writer writer = {.run = run};
    if (value.kind != JINJA_UNDEFINED)
        write_jinja_value(&writer, value, NULL, 0);
    return tt_jinja_written(&writer);
}

jinja_value tt_jinja_dump(jinja_run *run, jinja_value value, const jinja_json_style *style) {
    jinja_writer writer = {.run = run};
    write_jinja_value(&writer, value, style, 0);
    return tt_jinja_written(&writer);
}
