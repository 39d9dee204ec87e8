#include "text/jinja/operators.h"

#include "base/scalar_math.h"
#include "text/jinja/convert.h"

#include <math.h>

static bool is_jinja_array(jinja_value value) {
    return value.kind == JINJA_LIST || value.kind == JINJA_TUPLE;
}

/* ---- Arithmetic ---- */

static bool raise_whole_number(int64_t base, int64_t exponent, int64_t *power) {
    for (*power = 1; exponent > 0; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*power, base, power)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return false;
    return true;
}

/* No integer is INT64_MIN, so each can be negated. */
static jinja_value combine_jinja_integers(jinja_run *run, const char *symbol, int64_t a,
                                          int64_t b) {
    int64_t result;
    bool fits = true;
    if (*symbol == '+') {
        fits = !__builtin_add_overflow(a, b, &result);
    } else if (*symbol == '-') {
        fits = !__builtin_sub_overflow(a, b, &result);
    } else if (*symbol == '*') {
        fits =
            symbol[1] ? raise_whole_number(a, b, &result) : !__builtin_mul_overflow(a, b, &result);
    } else if (b == 0) {
        return tt_jinja_fail(run, "division by zero");
    } else { /* Python rounds a quotient down */
        bool steps_down = a % b != 0 && (a < 0) != (b < 0);
        result = *symbol == '/' ? a / b - steps_down : a % b + (steps_down ? b : 0);
    }
    return fits && result != INT64_MIN ? tt_jinja_integer(result)
                                       : tt_jinja_refuse(run, "an integer of more than 64 bits");
}

/* libm's pow differs between machines, and sqrt does not. */
static jinja_value raise_jinja_float(jinja_run *run, double base, double exponent) {
    double size = fabs(exponent);
    if (size != 0.5 && (size != floor(size) || size > (double)TT_JSON_MAX_INTEGER))
        return tt_jinja_refuse(run, "a power whose exponent is not whole, 0.5 or -0.5");
    double power = size == 0.5 ? sqrt(base + 0.0) : tt_power(base, (int64_t)size);
    return tt_jinja_float(run, exponent < 0 ? 1 / power : power);
}

/* fmod and round are exact, so they are the same everywhere. */
static jinja_value combine_jinja_floats(jinja_run *run, const char *symbol, double a, double b) {
    if (*symbol == '+' || *symbol == '-')
        return tt_jinja_float(run, *symbol == '+' ? a + b : a - b);
    if (*symbol == '*')
        return symbol[1] ? raise_jinja_float(run, a, b) : tt_jinja_float(run, a * b);
    if (b == 0)
        return tt_jinja_fail(run, "division by zero");
    if (strcmp(symbol, "/") == 0)
        return tt_jinja_float(run, a / b);
    double rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) {
        rest += b;
        quotient--;
    }
    return tt_jinja_float(run,
                          *symbol == '%' ? copysign(rest, b) : copysign(round(quotient), a / b));
}

/* Joins strings, or lists, of which there are `count`, so many times over. */
static jinja_value join_jinja_parts(jinja_run *run, const jinja_value *parts, size_t count,
                                    int64_t times) {
    jinja_writer writer = {.run = run};
    jinja_value list = {.kind = parts->kind};
    for (; times > 0 && tt_jinja_spend(run, 1); times--) {
        for (const jinja_value *part = parts; part < parts + count; part++) {
            if (part->kind == JINJA_STRING)
                tt_jinja_write(&writer, *part);
            for (size_t i = 0; is_jinja_array(*part) && i < part->size; i++)
                tt_jinja_push(run, &list, part->items[i]);
        }
    }
    return parts->kind == JINJA_STRING ? tt_jinja_written(&writer) : list;
}

jinja_value tt_jinja_combine(jinja_run *run, const char *symbol, jinja_value a, jinja_value b) {
    if (*symbol == '~')
        return join_jinja_parts(run, (jinja_value[]){tt_jinja_str(run, a), tt_jinja_str(run, b)}, 2,
                                1);
    if (a.is_safe || b.is_safe)
        return tt_jinja_refuse(run, "\"%s\" after the filter \"safe\"", symbol);
    if (tt_jinja_is_number(a) && tt_jinja_is_number(b)) {
        bool is_whole = tt_jinja_is_whole(a) && tt_jinja_is_whole(b) && strcmp(symbol, "/") != 0 &&
                        (strcmp(symbol, "**") != 0 || b.integer >= 0);
        return is_whole ? combine_jinja_integers(run, symbol, a.integer, b.integer)
                        : combine_jinja_floats(run, symbol, tt_jinja_real(a), tt_jinja_real(b));
    }
    bool repeats = strcmp(symbol, "*") == 0;
    if (repeats && tt_jinja_is_whole(a) && (b.kind == JINJA_STRING || is_jinja_array(b)))
        return join_jinja_parts(run, &b, 1, a.integer);
    if (a.kind == JINJA_STRING && *symbol == '%')
        return tt_jinja_refuse(run, "formatting a string with %%");
    if ((a.kind != JINJA_STRING && !is_jinja_array(a)) || (!repeats && *symbol != '+'))
        return tt_jinja_mismatch(run, "expected a number", tt_jinja_is_number(a) ? b : a);
    if (repeats)
        return tt_jinja_is_whole(b) ? join_jinja_parts(run, &a, 1, b.integer)
                                    : tt_jinja_mismatch(run, "expected an integer after *", b);
    if (a.kind == b.kind)
        return join_jinja_parts(run, (jinja_value[]){a, b}, 2, 1);
    return tt_jinja_mismatch(
        run, a.kind == JINJA_STRING ? "expected a string after +" : "expected a list after +", b);
}

jinja_value tt_jinja_sign(jinja_run *run, char sign, jinja_value number) {
    if (!tt_jinja_is_number(number))
        return tt_jinja_mismatch(run, "expected a number", number);
    return tt_jinja_combine(run, "*", number, tt_jinja_integer(sign == '-' ? -1 : 1));
}

/* ---- Comparisons ---- */

size_t tt_jinja_search(jinja_run *run, jinja_value string, size_t from, jinja_value part) {
    if (part.kind != JINJA_STRING)
        tt_jinja_mismatch(run, "expected a string to look for", part);
    if (run->failed)
        return SIZE_MAX;
    const char *found = memmem(string.text + from, string.size - from, part.text, part.size);
    size_t at = found ? (size_t)(found - string.text) : string.size;
    return tt_jinja_scan(run, at - from + part.size) && found ? at : SIZE_MAX;
}

static bool holds_jinja_value(jinja_run *run, jinja_value whole, jinja_value part) {
    if (whole.kind == JINJA_STRING)
        return tt_jinja_search(run, whole, 0, part) != SIZE_MAX;
    if (whole.kind == JINJA_DICT)
        return tt_jinja_find(run, whole, part) != NULL;
    jinja_value list = tt_jinja_iterate(run, whole);
    for (size_t i = 0; i < list.size && !run->failed; i++)
        if (tt_jinja_equal(run, list.items[i], part))
            return true;
    return false;
}

/* Negative, zero or positive. UTF-8 sorts as its characters do. */
static int order_jinja_values(jinja_run *run, jinja_value a, jinja_value b) {
    if (tt_jinja_is_whole(a) && tt_jinja_is_whole(b))
        return (a.integer > b.integer) - (a.integer < b.integer);
    if (tt_jinja_is_number(a) && tt_jinja_is_number(b))
        return (tt_jinja_real(a) > tt_jinja_real(b)) - (tt_jinja_real(a) < tt_jinja_real(b));
    size_t shared = TT_MIN(a.size, b.size);
    int order = 0;
    if (a.kind == JINJA_STRING && b.kind == JINJA_STRING) {
        order = tt_jinja_scan(run, shared) ? memcmp(a.text, b.text, shared) : 0;
    } else if (!is_jinja_array(a) || a.kind != b.kind) {
        tt_jinja_mismatch(run, "expected two numbers, strings or lists to compare",
                          a.kind <= JINJA_NONE ? a : b);
    } else if (tt_jinja_descend(run)) {
        for (size_t i = 0; i < shared && order == 0 && !run->failed; i++)
            if (!tt_jinja_equal(run, a.items[i], b.items[i]))
                order = order_jinja_values(run, a.items[i], b.items[i]);
        run->depth--;
    }
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool tt_jinja_relate(jinja_run *run, const char *relation, jinja_value a, jinja_value b) {
    if (*relation == '=' || *relation == '!')
        return tt_jinja_equal(run, a, b) == (*relation == '=');
    if (*relation == 'i' || *relation == 'n')
        return holds_jinja_value(run, b, a) == (*relation == 'i');
    int order = order_jinja_values(run, a, b);
    return order == 0 ? relation[1] == '=' : (order < 0) == (*relation == '<');
}

/* ---- Items and attributes ---- */

static jinja_value describe_jinja_loop(jinja_run *run, jinja_value loop, jinja_value name) {
    int64_t index = (int64_t)loop.size, length = (int64_t)loop.inner->size;
    const struct {
        const char *name;
        int64_t number;
    } numbers[] = {{"index0", index},
                   {"index", index + 1},
                   {"length", length},
                   {"revindex", length - index},
                   {"revindex0", length - index - 1},
                   {"depth", 1},
                   {"depth0", 0}};
    for (size_t i = 0; i < TT_COUNT(numbers); i++)
        if (tt_jinja_spells(name, numbers[i].name))
            return tt_jinja_integer(numbers[i].number);
    if (tt_jinja_spells(name, "first"))
        return tt_jinja_boolean(index == 0);
    if (tt_jinja_spells(name, "last"))
        return tt_jinja_boolean(index == length - 1);
    if (tt_jinja_spells(name, "previtem") && index > 0)
        return loop.inner->items[index - 1];
    if (tt_jinja_spells(name, "nextitem") && index < length - 1)
        return tt_jinja_item(run, *loop.inner, tt_jinja_integer(index + 1));
    return tt_jinja_undefined(name);
}

/* A dict's methods hide its keys, so that `schema.items` is defined whatever the schema holds. */
static bool names_dict_method(jinja_value name) {
    static const char *const methods[] = {"items", "keys", "values", "get", "copy"};
    for (size_t i = 0; i < TT_COUNT(methods); i++)
        if (tt_jinja_spells(name, methods[i]))
            return true;
    return false;
}

jinja_value tt_jinja_attribute(jinja_run *run, jinja_value value, jinja_value name) {
    if (value.kind != JINJA_DICT || !names_dict_method(name))
        return tt_jinja_item(run, value, name);
    return (jinja_value){.kind = JINJA_FUNCTION, .text = "method"};
}

/* The byte at which character `index` starts. */
static size_t locate_jinja_character(jinja_value string, int64_t index) {
    size_t at = 0;
    for (; index > 0 && at < string.size; index--)
        tt_jinja_next_character(string, &at);
    return at;
}

static jinja_value cut_jinja_string(jinja_value string, int64_t start, int64_t count) {
    string = tt_jinja_substring(string, locate_jinja_character(string, start), string.size);
    return tt_jinja_substring(string, 0, locate_jinja_character(string, count));
}

jinja_value tt_jinja_item(jinja_run *run, jinja_value value, jinja_value key) {
    if (value.kind == JINJA_UNDEFINED)
        return tt_jinja_mismatch(run, "expected a list or a dict", value);
    if (value.kind == JINJA_LOOP)
        return describe_jinja_loop(run, value, key);
    if (value.kind == JINJA_VIEW)
        return tt_jinja_refuse(run, "an item of a range or of a dict's view");
    if (value.kind == JINJA_NAMESPACE || value.kind == JINJA_DICT) {
        bool is_dict = value.kind == JINJA_DICT,
             is_key = key.kind != JINJA_LIST && key.kind != JINJA_DICT;
        const jinja_value *found =
            is_key ? tt_jinja_find(run, is_dict ? value : *value.inner, key) : NULL;
        if (found)
            return *found;
        if (is_dict && names_dict_method(key))
            return tt_jinja_attribute(run, value, key);
    } else if (tt_jinja_is_whole(key) && (value.kind == JINJA_STRING || is_jinja_array(value))) {
        bool is_string = value.kind == JINJA_STRING;
        int64_t length = (int64_t)(is_string ? tt_jinja_count_characters(run, value) : value.size);
        int64_t index = key.integer < 0 ? key.integer + length : key.integer;
        if (index >= 0 && index < length)
            return is_string ? cut_jinja_string(value, index, 1) : value.items[index];
    }
    return tt_jinja_undefined(key);
}

static int64_t clamp_jinja_bound(jinja_value bound, int64_t length, int64_t step, bool is_start) {
    int64_t least = step > 0 ? 0 : -1, most = least + length;
    if (!tt_jinja_is_given(bound))
        return is_start == (step > 0) ? least : most;
    int64_t index = bound.integer < 0 ? bound.integer + length : bound.integer;
    return index < least ? least : TT_MIN(index, most);
}

jinja_value tt_jinja_slice(jinja_run *run, jinja_value value, const jinja_value bounds[3]) {
    bool is_string = value.kind == JINJA_STRING;
    if (!is_string && !is_jinja_array(value))
        return tt_jinja_mismatch(run, "expected a string or a list to slice", value);
    for (int i = 0; i < 3; i++)
        if (tt_jinja_is_given(bounds[i]) && !tt_jinja_is_whole(bounds[i]))
            return tt_jinja_mismatch(run, "expected an integer in a slice", bounds[i]);
    int64_t step = tt_jinja_is_given(bounds[2]) ? bounds[2].integer : 1;
    if (step == 0)
        return tt_jinja_fail(run, "a slice's step is zero");
    int64_t length = (int64_t)(is_string ? tt_jinja_count_characters(run, value) : value.size);
    int64_t start = clamp_jinja_bound(bounds[0], length, step, true);
    int64_t span = clamp_jinja_bound(bounds[1], length, step, false) - start;
    int64_t count =
        span != 0 && (span > 0) == (step > 0) ? (span - (span > 0 ? 1 : -1)) / step + 1 : 0;
    if (step == 1 && is_string)
        return cut_jinja_string(value, start, count);
    if (step == 1) {
        value.items = count ? value.items + start : NULL;
        value.size = (size_t)count;
        return value;
    }
    jinja_value all = tt_jinja_iterate(run, value);
    jinja_value picked = tt_jinja_sequence(run, value.kind, (size_t)count);
    jinja_writer writer = {.run = run};
    for (size_t i = 0; i < picked.size; i++) {
        picked.items[i] = all.items[start + (int64_t)i * step];
        if (is_string)
            tt_jinja_write(&writer, picked.items[i]);
    }
    return is_string ? tt_jinja_written(&writer) : picked;
}
