#include "text/jinja/library.h"

#include "text/jinja/convert.h"
#include "text/jinja/operators.h"
#include "text/jinja/string_methods.h"

#include <math.h>

/* ---- Tests ---- */

#define JINJA_KIND(name) (1 << JINJA_##name)
enum {
    JINJA_NUMBERS = JINJA_KIND(BOOLEAN) | JINJA_KIND(INTEGER) | JINJA_KIND(FLOAT),
    JINJA_SEQUENCES = JINJA_KIND(UNDEFINED) | JINJA_KIND(STRING) | JINJA_KIND(LIST) |
                      JINJA_KIND(TUPLE) | JINJA_KIND(DICT),
    JINJA_ITERABLES = JINJA_SEQUENCES | JINJA_KIND(VIEW) | JINJA_KIND(GENERATOR) | JINJA_KIND(LOOP)
};

static jinja_value test_jinja_kind(const jinja_call *call) {
    return tt_jinja_boolean((1 << call->self.kind & call->variant) != 0);
}

static jinja_value test_jinja_boolean(const jinja_call *call) {
    return tt_jinja_boolean(call->self.kind == JINJA_BOOLEAN &&
                            call->self.integer == call->variant);
}

static jinja_value test_jinja_remainder(const jinja_call *call) {
    jinja_value divisor = call->given[0].kind ? call->given[0] : tt_jinja_integer(2);
    jinja_value rest = tt_jinja_combine(call->run, "%", call->self, divisor);
    return tt_jinja_boolean(tt_jinja_equal(call->run, rest, tt_jinja_integer(call->variant)));
}

/* Each relation's symbol, and then the names of its test. */
static const char *const jinja_relations[][3] = {
    {"==", "eq", "equalto"},    {"!=", "ne", "ne"}, {"<", "lt", "lessthan"}, {"<=", "le", "le"},
    {">", "gt", "greaterthan"}, {">=", "ge", "ge"}, {"in", "in", "in"}};

static const jinja_builtin jinja_tests[] = {
    {"defined", test_jinja_kind, ~JINJA_KIND(UNDEFINED), {0}, 0},
    {"undefined", test_jinja_kind, JINJA_KIND(UNDEFINED), {0}, 0},
    {"none", test_jinja_kind, JINJA_KIND(NONE), {0}, 0},
    {"string", test_jinja_kind, JINJA_KIND(STRING), {0}, 0},
    {"mapping", test_jinja_kind, JINJA_KIND(DICT), {0}, 0},
    {"boolean", test_jinja_kind, JINJA_KIND(BOOLEAN), {0}, 0},
    {"integer", test_jinja_kind, JINJA_KIND(INTEGER), {0}, 0},
    {"float", test_jinja_kind, JINJA_KIND(FLOAT), {0}, 0},
    {"number", test_jinja_kind, JINJA_NUMBERS, {0}, 0},
    {"sequence", test_jinja_kind, JINJA_SEQUENCES, {0}, 0},
    {"iterable", test_jinja_kind, JINJA_ITERABLES, {0}, 0},
    {"true", test_jinja_boolean, 1, {0}, 0},
    {"false", test_jinja_boolean, 0, {0}, 0},
    {"odd", test_jinja_remainder, 1, {0}, 0},
    {"even", test_jinja_remainder, 0, {0}, 0},
    {"divisibleby", test_jinja_remainder, 0, {"num"}, 1},
    {0}};

static jinja_value test_jinja_relation(const jinja_call *call) {
    const char *relation = jinja_relations[call->variant][0];
    return tt_jinja_boolean(tt_jinja_relate(call->run, relation, call->self, call->given[0]));
}

jinja_value tt_jinja_test(jinja_run *run, jinja_value name, jinja_value self,
                          jinja_arguments arguments) {
    const jinja_builtin *test = tt_jinja_find_builtin(jinja_tests, name);
    jinja_builtin relation;
    for (int i = 0; !test && i < (int)TT_COUNT(jinja_relations); i++) {
        for (size_t k = 0; k < TT_COUNT(*jinja_relations); k++) {
            if (tt_jinja_spells(name, jinja_relations[i][k])) {
                relation =
                    (jinja_builtin){jinja_relations[i][k], test_jinja_relation, i, {"other"}, 1};
                test = &relation;
            }
        }
    }
    return tt_jinja_call(run, test, "test", name, self, arguments);
}

/* ---- Numbers ---- */

/* The number that a string spells. It is absent if the string is plainly none. */
static jinja_value read_jinja_string_number(jinja_run *run, jinja_value string) {
    string = tt_jinja_trim(run, string);
    char sign = (char)(string.size ? *string.text : '\0');
    size_t at = sign == '-' || sign == '+';
    jinja_value number = tt_jinja_read_number(run, string, &at);
    if (tt_jinja_is_number(number) && at == string.size)
        return tt_jinja_sign(run, sign, number);
    if (tt_jinja_search(run, string, 0, tt_jinja_string(".")) != SIZE_MAX)
        return tt_jinja_refuse(run, "reading this string as a number");
    return (jinja_value){0};
}

/* The variant is the kind to convert to. */
static jinja_value convert_jinja_number(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_value number = call->self;
    if (number.kind == JINJA_UNDEFINED)
        return tt_jinja_mismatch(run, "expected a number", number);
    if (number.kind == JINJA_STRING)
        number = read_jinja_string_number(run, number);
    if (!tt_jinja_is_number(number) && call->given[0].kind != JINJA_ABSENT)
        return call->given[0];
    if (!tt_jinja_is_number(number))
        number = tt_jinja_integer(0);
    if (call->variant == JINJA_FLOAT)
        return tt_jinja_float(run, tt_jinja_real(number));
    if (number.kind == JINJA_FLOAT && fabs(number.real) >= 0x1p63)
        return tt_jinja_refuse(run, "an integer of more than 64 bits");
    return tt_jinja_integer(number.kind == JINJA_FLOAT ? (int64_t)number.real : number.integer);
}

static jinja_value round_jinja_number(const jinja_call *call) {
    jinja_value method = call->given[1];
    bool goes_up = tt_jinja_spells(method, "ceil"), goes_down = tt_jinja_spells(method, "floor");
    if (!tt_jinja_is_number(call->self))
        return tt_jinja_mismatch(call->run, "expected a number", call->self);
    if (tt_jinja_is_true(call->given[0]))
        return tt_jinja_refuse(call->run, "\"round\" with a precision");
    double real = tt_jinja_real(call->self);
    if (goes_up || goes_down)
        return tt_jinja_float(call->run, (goes_up ? ceil(real) : floor(real)) + 0.0);
    if (method.kind != JINJA_ABSENT && !tt_jinja_spells(method, "common"))
        return tt_jinja_fail(call->run, "the method of \"round\" is common, ceil or floor");
    return call->self.kind == JINJA_FLOAT ? tt_jinja_float(call->run, nearbyint(real))
                                          : tt_jinja_integer(call->self.integer);
}

static jinja_value measure_jinja_number(const jinja_call *call) {
    bool is_negative = tt_jinja_is_number(call->self) && signbit(tt_jinja_real(call->self));
    return tt_jinja_sign(call->run, is_negative ? '-' : '+', call->self);
}

/* ---- Lists and dicts ---- */

static jinja_value default_jinja_value(const jinja_call *call) {
    bool is_missing = call->self.kind == JINJA_UNDEFINED ||
                      (tt_jinja_is_true(call->given[1]) && !tt_jinja_is_true(call->self));
    if (!is_missing)
        return call->self;
    return call->given[0].kind == JINJA_ABSENT ? tt_jinja_string("") : call->given[0];
}

static jinja_value count_jinja_items(const jinja_call *call) {
    jinja_value self = call->self;
    if (self.kind == JINJA_STRING)
        return tt_jinja_integer((int64_t)tt_jinja_count_characters(call->run, self));
    if (self.kind != JINJA_VIEW && !(1 << self.kind & JINJA_SEQUENCES))
        return tt_jinja_mismatch(call->run, "expected something with a length", self);
    return tt_jinja_integer(self.kind == JINJA_UNDEFINED ? 0 : (int64_t)self.size);
}

static jinja_value list_jinja_items(const jinja_call *call) {
    return tt_jinja_iterate(call->run, call->self);
}

/* The variant is the index. */
static jinja_value pick_jinja_item(const jinja_call *call) {
    return tt_jinja_item(call->run, list_jinja_items(call), tt_jinja_integer(call->variant));
}

static jinja_value reverse_jinja_items(const jinja_call *call) {
    const jinja_value backwards[3] = {[2] = tt_jinja_integer(-1)};
    if (call->self.kind == JINJA_STRING)
        return tt_jinja_slice(call->run, call->self, backwards);
    jinja_value reversed = tt_jinja_slice(call->run, list_jinja_items(call), backwards);
    reversed.kind = call->self.kind == JINJA_GENERATOR ? JINJA_LIST : JINJA_GENERATOR;
    return reversed;
}

/* Follows a path such as "function.name". An absent one leads to the value itself. */
static jinja_value follow_jinja_path(jinja_run *run, jinja_value value, jinja_value path) {
    if (path.kind != JINJA_STRING)
        return tt_jinja_is_given(path) ? tt_jinja_item(run, value, path) : value;
    for (size_t start = 0; start <= path.size && !run->failed;) {
        size_t dot = tt_jinja_search(run, path, start, tt_jinja_string(".")), digits = 0;
        jinja_value key = tt_jinja_substring(path, start, TT_MIN(dot, path.size));
        jinja_value index = tt_jinja_read_number(run, key, &digits);
        value = tt_jinja_item(run, value, index.kind && digits == key.size ? index : key);
        start += key.size + 1;
    }
    return value;
}

static jinja_value join_jinja_items(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_value list = list_jinja_items(call);
    jinja_value separator =
        call->given[0].kind ? tt_jinja_str(run, call->given[0]) : tt_jinja_string("");
    jinja_writer writer = {.run = run};
    for (size_t i = 0; i < list.size && !run->failed; i++) {
        if (i > 0)
            tt_jinja_write(&writer, separator);
        tt_jinja_write(&writer,
                       tt_jinja_str(run, follow_jinja_path(run, list.items[i], call->given[1])));
    }
    return tt_jinja_written(&writer);
}

static jinja_value sum_jinja_items(const jinja_call *call) {
    jinja_value list = list_jinja_items(call), sum = tt_jinja_integer(0);
    for (size_t i = 0; i < list.size && tt_jinja_spend(call->run, 1); i++)
        sum = tt_jinja_combine(call->run, "+", sum, list.items[i]);
    return sum;
}

/* Jinja orders strings whatever their case. */
static jinja_value fold_jinja_value(jinja_run *run, jinja_value value) {
    return value.kind == JINJA_STRING ? tt_jinja_lower(run, value) : value;
}

/* The variant is '<' for the least and '>' for the greatest. */
static jinja_value find_jinja_extreme(const jinja_call *call) {
    jinja_run *run = call->run;
    const char relation[] = {(char)call->variant, '\0'};
    jinja_value list = list_jinja_items(call), best = tt_jinja_item(run, list, tt_jinja_integer(0));
    for (size_t i = 1; i < list.size && tt_jinja_spend(run, 1); i++)
        if (tt_jinja_relate(run, relation, fold_jinja_value(run, list.items[i]),
                            fold_jinja_value(run, best)))
            best = list.items[i];
    return best;
}

/* Takes the first listed argument off `arguments`. It is absent if there is none. */
static jinja_value shift_jinja_argument(jinja_arguments *arguments) {
    if (arguments->listed.size == 0)
        return (jinja_value){0};
    arguments->listed.size--;
    return *arguments->listed.items++;
}

/* These filters take none as an empty list. */
static jinja_value list_true_jinja_value(const jinja_call *call) {
    return tt_jinja_is_true(call->self) ? list_jinja_items(call)
                                        : (jinja_value){.kind = JINJA_LIST};
}

enum { JINJA_REJECTS = 1, JINJA_BY_ATTRIBUTE = 2 };

static jinja_value select_jinja_items(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_arguments rest = call->arguments;
    jinja_value path =
        call->variant & JINJA_BY_ATTRIBUTE ? shift_jinja_argument(&rest) : (jinja_value){0};
    jinja_value test = shift_jinja_argument(&rest);
    jinja_value list = list_true_jinja_value(call), kept = {.kind = JINJA_GENERATOR};
    for (size_t i = 0; i < list.size && tt_jinja_spend(run, 1); i++) {
        jinja_value verdict = follow_jinja_path(run, list.items[i], path);
        if (test.kind != JINJA_ABSENT)
            verdict = tt_jinja_test(run, test, verdict, rest);
        if (tt_jinja_is_true(verdict) != (call->variant & JINJA_REJECTS))
            tt_jinja_push(run, &kept, list.items[i]);
    }
    return kept;
}

static jinja_value map_jinja_items(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_arguments rest = call->arguments;
    jinja_value filter = shift_jinja_argument(&rest);
    const jinja_value *path = tt_jinja_find(run, rest.named, tt_jinja_string("attribute"));
    const jinja_value *fallback = tt_jinja_find(run, rest.named, tt_jinja_string("default"));
    jinja_value list = list_true_jinja_value(call), mapped = {.kind = JINJA_GENERATOR};
    bool by_path = path && filter.kind == JINJA_ABSENT;
    for (size_t i = 0; i < list.size && tt_jinja_descend(run); i++) { /* it may map "map" */
        jinja_value item = by_path ? follow_jinja_path(run, list.items[i], *path)
                                   : tt_jinja_filter(run, filter, list.items[i], rest);
        run->depth--;
        bool falls_back =
            by_path && item.kind == JINJA_UNDEFINED && fallback && tt_jinja_is_given(*fallback);
        tt_jinja_push(run, &mapped, falls_back ? *fallback : item);
    }
    return mapped;
}

enum { JINJA_KEYS, JINJA_VALUES, JINJA_PAIRS };

static jinja_value view_jinja_dict(const jinja_call *call) {
    jinja_value view = tt_jinja_sequence(call->run, JINJA_VIEW, call->self.size);
    for (size_t i = 0; i < view.size; i++) {
        jinja_value *pair = &call->self.items[2 * i];
        view.items[i] = call->variant == JINJA_PAIRS
                            ? (jinja_value){.kind = JINJA_TUPLE, .size = 2, .items = pair}
                            : pair[call->variant];
    }
    return view;
}

static jinja_value generate_jinja_pairs(const jinja_call *call) {
    if (call->self.kind != JINJA_DICT && call->self.kind != JINJA_UNDEFINED)
        return tt_jinja_mismatch(call->run, "expected a dict", call->self);
    jinja_value pairs = call->self.kind == JINJA_DICT ? view_jinja_dict(call) : (jinja_value){0};
    pairs.kind = JINJA_GENERATOR;
    return pairs;
}

static jinja_value get_jinja_member(const jinja_call *call) {
    const jinja_value *found = tt_jinja_find(call->run, call->self, call->given[0]);
    if (found)
        return *found;
    return call->given[1].kind ? call->given[1] : (jinja_value){.kind = JINJA_NONE};
}

/* transformers' filter, which is json.dumps(). */
static jinja_value dump_jinja_value(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_value indent = call->given[1], separators = call->given[2];
    jinja_json_style style = {.ensure_ascii = tt_jinja_is_true(call->given[0]),
                              .comma = tt_jinja_string(tt_jinja_is_given(indent) ? "," : ", "),
                              .colon = tt_jinja_string(": ")};
    if (tt_jinja_is_true(call->given[3]))
        return tt_jinja_refuse(run, "\"tojson\" with sort_keys");
    if (tt_jinja_is_given(indent))
        style.indent = indent.kind == JINJA_STRING
                           ? indent
                           : tt_jinja_combine(run, "*", tt_jinja_string(" "), indent);
    if (tt_jinja_is_given(separators)) {
        separators = tt_jinja_iterate(run, separators);
        if (separators.size != 2)
            return tt_jinja_fail(run, "\"tojson\" takes two separators");
        style.comma = tt_jinja_str(run, separators.items[0]);
        style.colon = tt_jinja_str(run, separators.items[1]);
    }
    return tt_jinja_dump(run, call->self, &style);
}

static const jinja_builtin jinja_filters[] = {
    {"length", count_jinja_items, 0, {0}, 0},
    {"count", count_jinja_items, 0, {0}, 0},
    {"default", default_jinja_value, 0, {"default_value", "boolean"}, 0},
    {"d", default_jinja_value, 0, {"default_value", "boolean"}, 0},
    {"tojson", dump_jinja_value, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}, 0},
    {"int", convert_jinja_number, JINJA_INTEGER, {"default"}, 0},
    {"float", convert_jinja_number, JINJA_FLOAT, {"default"}, 0},
    {"round", round_jinja_number, 0, {"precision", "method"}, 0},
    {"abs", measure_jinja_number, 0, {0}, 0},
    {"list", list_jinja_items, 0, {0}, 0},
    {"first", pick_jinja_item, 0, {0}, 0},
    {"last", pick_jinja_item, -1, {0}, 0},
    {"reverse", reverse_jinja_items, 0, {0}, 0},
    {"join", join_jinja_items, 0, {"d", "attribute"}, 0},
    {"sum", sum_jinja_items, 0, {0}, 0},
    {"min", find_jinja_extreme, '<', {0}, 0},
    {"max", find_jinja_extreme, '>', {0}, 0},
    {"select", select_jinja_items, 0, {"*"}, 0},
    {"reject", select_jinja_items, JINJA_REJECTS, {"*"}, 0},
    {"selectattr", select_jinja_items, JINJA_BY_ATTRIBUTE, {"*"}, 0},
    {"rejectattr", select_jinja_items, JINJA_BY_ATTRIBUTE | JINJA_REJECTS, {"*"}, 0},
    {"map", map_jinja_items, 0, {"*"}, 0},
    {"items", generate_jinja_pairs, JINJA_PAIRS, {0}, 0},
    {0}};

jinja_value tt_jinja_filter(jinja_run *run, jinja_value name, jinja_value self,
                            jinja_arguments arguments) {
    const jinja_builtin *filter = tt_jinja_find_builtin(tt_jinja_string_filters, name);
    if (filter)
        self = tt_jinja_str(run, self);
    else
        filter = tt_jinja_find_builtin(jinja_filters, name);
    return tt_jinja_call(run, filter, "filter", name, self, arguments);
}

jinja_value tt_jinja_method(jinja_run *run, jinja_value name, jinja_value self,
                            jinja_arguments arguments) {
    static const jinja_builtin of_dicts[] = {{"get", get_jinja_member, 0, {"key", "default"}, 1},
                                             {"items", view_jinja_dict, JINJA_PAIRS, {0}, 0},
                                             {"keys", view_jinja_dict, JINJA_KEYS, {0}, 0},
                                             {"values", view_jinja_dict, JINJA_VALUES, {0}, 0},
                                             {0}};
    const jinja_builtin *of_string = tt_jinja_find_builtin(tt_jinja_string_methods, name);
    const jinja_builtin *of_dict = tt_jinja_find_builtin(of_dicts, name);
    if (self.kind == JINJA_UNDEFINED || (of_string && self.kind != JINJA_STRING))
        return tt_jinja_mismatch(run, "expected a string before the method", self);
    if (of_dict && self.kind != JINJA_DICT)
        return tt_jinja_mismatch(run, "expected a dict before the method", self);
    return tt_jinja_call(run, of_dict ? of_dict : of_string, "method", name, self, arguments);
}

/* ---- Functions ---- */

static jinja_value make_jinja_range(const jinja_call *call) {
    enum { LONGEST = 100000 }; /* as in Jinja's sandbox */
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < 3 && call->given[i].kind != JINJA_ABSENT; i++) {
        if (!tt_jinja_is_whole(call->given[i]))
            return tt_jinja_mismatch(call->run, "expected an integer for \"range\"",
                                     call->given[i]);
        bounds[call->given[1].kind == JINJA_ABSENT ? 1 : i] = call->given[i].integer;
    }
    jinja_value range = {.kind = JINJA_VIEW};
    for (int64_t n = bounds[0]; bounds[2] > 0 ? n < bounds[1] : n > bounds[1];) {
        if (range.size == LONGEST || !tt_jinja_spend(call->run, 1))
            return tt_jinja_fail(call->run, "a range may hold at most %d numbers", LONGEST);
        tt_jinja_push(call->run, &range, tt_jinja_integer(n));
        if (__builtin_add_overflow(n, bounds[2], &n))
            break;
    }
    return bounds[2] ? range : tt_jinja_fail(call->run, "a range's step is zero");
}

/* The variant is JINJA_DICT or JINJA_NAMESPACE. */
static jinja_value make_jinja_mapping(const jinja_call *call) {
    if (call->arguments.listed.size > 0)
        return tt_jinja_refuse(call->run, "a dict or a namespace from unnamed arguments");
    jinja_value *dict = tt_jinja_allocate(call->run, 1, sizeof *dict);
    if (!dict || call->variant == JINJA_DICT)
        return call->arguments.named;
    *dict = call->arguments.named;
    return (jinja_value){.kind = JINJA_NAMESPACE, .inner = dict};
}

static jinja_value raise_jinja_exception(const jinja_call *call) {
    jinja_run *run = call->run;
    jinja_value message = tt_jinja_str(run, call->given[0]);
    if (run->failed)
        return message;
    jinja_value nothing =
        tt_jinja_fail(run, "%.*s", (int)TT_MIN(message.size, sizeof *run->error), message.text);
    run->error->status = TTRAIN_ERROR_DATA;
    return nothing;
}

const jinja_builtin tt_jinja_functions[] = {
    {"range", make_jinja_range, 0, {"start", "stop", "step"}, 1},
    {"dict", make_jinja_mapping, JINJA_DICT, {"*"}, 0},
    {"namespace", make_jinja_mapping, JINJA_NAMESPACE, {"*"}, 0},
    {"raise_exception", raise_jinja_exception, 0, {"message"}, 1},
    {0}};
