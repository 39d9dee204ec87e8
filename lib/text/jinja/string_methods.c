#include "text/jinja/string_methods.h"

#include "text/jinja/convert.h"
#include "text/jinja/operators.h"

#include <utf8proc.h>

enum { JINJA_LEFT = 1, JINJA_RIGHT = 2, JINJA_BOTH_ENDS = 3 };
enum { JINJA_LOWER, JINJA_UPPER, JINJA_CAPITALIZE, JINJA_TITLE_METHOD, JINJA_TITLE_FILTER };

/* Whether the character at `at`, which moves past it, is white space or else in the given set. */
static bool is_stripped_character(const jinja_call *call, size_t *at) {
    size_t start = *at;
    int32_t character = tt_jinja_next_character(call->self, at);
    if (!tt_jinja_is_given(call->given[0]))
        return tt_jinja_is_space(character) && tt_jinja_spend(call->run, 1);
    jinja_value part = tt_jinja_substring(call->self, start, *at);
    return tt_jinja_search(call->run, call->given[0], 0, part) != SIZE_MAX;
}

static jinja_value strip_jinja_string(const jinja_call *call) {
    if (tt_jinja_is_given(call->given[0]) && call->given[0].kind != JINJA_STRING)
        return tt_jinja_mismatch(call->run, "expected the characters to strip", call->given[0]);
    size_t start = 0, end = call->self.size;
    for (size_t at = 0; call->variant & JINJA_LEFT && at < end && is_stripped_character(call, &at);)
        start = at;
    while (call->variant & JINJA_RIGHT && end > start) {
        size_t last = end - 1;
        while (last > start && (call->self.text[last] & 0xc0) == 0x80)
            last--;
        if (!is_stripped_character(call, &(size_t){last}))
            break;
        end = last;
    }
    return tt_jinja_substring(call->self, start, end);
}

jinja_value tt_jinja_trim(jinja_run *run, jinja_value string) {
    return strip_jinja_string(&(jinja_call){run, string, .variant = JINJA_BOTH_ENDS});
}

/* How many times to split or replace. */
static int64_t read_jinja_count(const jinja_call *call, jinja_value count) {
    if (count.kind != JINJA_ABSENT && !tt_jinja_is_whole(count))
        tt_jinja_mismatch(call->run, "expected a count", count);
    return tt_jinja_is_whole(count) && count.integer >= 0 ? count.integer : INT64_MAX;
}

static jinja_value split_at_jinja_spaces(jinja_run *run, jinja_value rest, int64_t splits) {
    jinja_value list = {.kind = JINJA_LIST};
    for (; !run->failed; splits--) {
        rest = strip_jinja_string(&(jinja_call){run, rest, .variant = JINJA_LEFT});
        if (rest.size == 0)
            break;
        size_t end = splits ? 0 : rest.size;
        for (size_t at = end;
             at < rest.size && !tt_jinja_is_space(tt_jinja_next_character(rest, &at));)
            end = at;
        tt_jinja_scan(run, end);
        tt_jinja_push(run, &list, tt_jinja_substring(rest, 0, end));
        rest = tt_jinja_substring(rest, end, rest.size);
    }
    return list;
}

static jinja_value split_jinja_at(jinja_run *run, jinja_value string, jinja_value separator,
                                  int64_t splits) {
    if (separator.kind != JINJA_STRING)
        tt_jinja_mismatch(run, "expected a string to look for", separator);
    else if (separator.size == 0)
        tt_jinja_refuse(run, "looking for an empty string");
    jinja_value list = {.kind = JINJA_LIST};
    size_t start = 0, end;
    for (; splits > 0 && (end = tt_jinja_search(run, string, start, separator)) != SIZE_MAX;
         splits--) {
        tt_jinja_push(run, &list, tt_jinja_substring(string, start, end));
        start = end + separator.size;
    }
    tt_jinja_push(run, &list, tt_jinja_substring(string, start, string.size));
    return list;
}

static jinja_value split_jinja_string(const jinja_call *call) {
    int64_t splits = read_jinja_count(call, call->given[1]);
    return tt_jinja_is_given(call->given[0])
               ? split_jinja_at(call->run, call->self, call->given[0], splits)
               : split_at_jinja_spaces(call->run, call->self, splits);
}

static jinja_value join_jinja_strings(jinja_run *run, jinja_value list, jinja_value separator) {
    jinja_writer writer = {.run = run};
    for (size_t i = 0; i < list.size && !run->failed; i++) {
        if (list.items[i].kind != JINJA_STRING)
            return tt_jinja_mismatch(run, "expected a string to join", list.items[i]);
        if (i > 0)
            tt_jinja_write(&writer, separator);
        tt_jinja_write(&writer, list.items[i]);
    }
    return tt_jinja_written(&writer);
}

static jinja_value join_with_jinja_string(const jinja_call *call) {
    return join_jinja_strings(call->run, tt_jinja_iterate(call->run, call->given[0]), call->self);
}

/* The filter, which is variant 1, takes any values. */
static jinja_value replace_in_jinja_string(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_value old = call->variant ? tt_jinja_str(run, call->given[0]) : call->given[0];
    jinja_value new = call->variant ? tt_jinja_str(run, call->given[1]) : call->given[1];
    if (new.kind != JINJA_STRING)
        return tt_jinja_mismatch(run, "expected a string to put in", new);
    int64_t count = read_jinja_count(call, call->given[2]);
    return join_jinja_strings(run, split_jinja_at(run, call->self, old, count), new);
}

static jinja_value count_in_jinja_string(const jinja_call *call) {
    jinja_value parts = split_jinja_at(call->run, call->self, call->given[0], INT64_MAX);
    return tt_jinja_integer((int64_t)parts.size - 1);
}

static jinja_value find_in_jinja_string(const jinja_call *call) {
    size_t at = tt_jinja_search(call->run, call->self, 0, call->given[0]);
    if (at == SIZE_MAX)
        return tt_jinja_integer(-1);
    jinja_value before = tt_jinja_substring(call->self, 0, at);
    return tt_jinja_integer((int64_t)tt_jinja_count_characters(call->run, before));
}

static jinja_value has_jinja_affix(const jinja_call *call) {
    jinja_value self = call->self, given = call->given[0];
    const jinja_value *affixes = given.kind == JINJA_TUPLE ? given.items : &given;
    size_t count = given.kind == JINJA_TUPLE ? given.size : 1;
    for (size_t i = 0; i < count && tt_jinja_spend(call->run, 1); i++) {
        if (affixes[i].kind != JINJA_STRING)
            return tt_jinja_mismatch(call->run, "expected a string to look for", affixes[i]);
        size_t size = TT_MIN(affixes[i].size, self.size);
        size_t start = call->variant == JINJA_LEFT ? 0 : self.size - size;
        if (tt_jinja_equal(call->run, tt_jinja_substring(self, start, start + size), affixes[i]))
            return tt_jinja_boolean(true);
    }
    return tt_jinja_boolean(false);
}

static bool starts_jinja_word(int style, int32_t before) {
    if (style == JINJA_TITLE_FILTER)
        return tt_jinja_is_space(before) || (before < 0x80 && strchr("-({[<", before));
    utf8proc_category_t category = utf8proc_category(before);
    return style == JINJA_TITLE_METHOD &&
           (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LT);
}

/* Python changes the case of a few letters by their neighbours, or into several letters. */
static bool has_special_case(int32_t character, bool to_upper) {
    int32_t folded[4];
    if (!to_upper)
        return character == 0x130 || character == 0x3a3;
    return utf8proc_decompose_char(character, folded, TT_COUNT(folded), UTF8PROC_CASEFOLD, NULL) >
           1;
}

static jinja_value change_jinja_case(const jinja_call *call) {
    jinja_writer writer = {.run = call->run};
    int style = call->variant;
    int32_t before = 0;
    for (size_t at = 0; at < call->self.size && !call->run->failed;) {
        bool to_upper = style == JINJA_UPPER ||
                        (style != JINJA_LOWER && (at == 0 || starts_jinja_word(style, before)));
        tt_jinja_origin origin = tt_jinja_origin_at(call->self, at);
        int32_t character = before = tt_jinja_next_character(call->self, &at);
        if (has_special_case(character, to_upper))
            return tt_jinja_refuse(call->run, "changing the case of U+%04X", (unsigned)character);
        if (!to_upper)
            character = utf8proc_tolower(character);
        else if (style == JINJA_UPPER || style == JINJA_TITLE_FILTER)
            character = utf8proc_toupper(character);
        else
            character = utf8proc_totitle(character);
        tt_jinja_write_character(&writer, character, origin);
    }
    return tt_jinja_written(&writer);
}

jinja_value tt_jinja_lower(jinja_run *run, jinja_value string) {
    return change_jinja_case(&(jinja_call){run, string, .variant = JINJA_LOWER});
}

/* Variant 1 marks it as safe. */
static jinja_value keep_jinja_string(const jinja_call *call) {
    jinja_value string = call->self;
    string.is_safe = call->variant;
    return string;
}

const jinja_builtin tt_jinja_string_methods[] = {
    {"strip", strip_jinja_string, JINJA_BOTH_ENDS, {"chars"}, 0},
    {"lstrip", strip_jinja_string, JINJA_LEFT, {"chars"}, 0},
    {"rstrip", strip_jinja_string, JINJA_RIGHT, {"chars"}, 0},
    {"startswith", has_jinja_affix, JINJA_LEFT, {"prefix"}, 1},
    {"endswith", has_jinja_affix, JINJA_RIGHT, {"suffix"}, 1},
    {"split", split_jinja_string, 0, {"sep", "maxsplit"}, 0},
    {"join", join_with_jinja_string, 0, {"iterable"}, 1},
    {"replace", replace_in_jinja_string, 0, {"old", "new", "count"}, 2},
    {"count", count_in_jinja_string, 0, {"sub"}, 1},
    {"find", find_in_jinja_string, 0, {"sub"}, 1},
    {"lower", change_jinja_case, JINJA_LOWER, {0}, 0},
    {"upper", change_jinja_case, JINJA_UPPER, {0}, 0},
    {"capitalize", change_jinja_case, JINJA_CAPITALIZE, {0}, 0},
    {"title", change_jinja_case, JINJA_TITLE_METHOD, {0}, 0},
    {0}};

const jinja_builtin tt_jinja_string_filters[] = {
    {"string", keep_jinja_string, 0, {0}, 0},
    {"safe", keep_jinja_string, 1, {0}, 0},
    {"trim", strip_jinja_string, JINJA_BOTH_ENDS, {"chars"}, 0},
    {"replace", replace_in_jinja_string, 1, {"old", "new", "count"}, 2},
    {"lower", change_jinja_case, JINJA_LOWER, {0}, 0},
    {"upper", change_jinja_case, JINJA_UPPER, {0}, 0},
    {"capitalize", change_jinja_case, JINJA_CAPITALIZE, {0}, 0},
    {"title", change_jinja_case, JINJA_TITLE_FILTER, {0}, 0},
    {0}};
