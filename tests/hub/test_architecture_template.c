#include "hub/architecture_template.h"
#include "support/expect.h"

#include <stdlib.h>

/* Single quotes in these texts stand for double ones. */
static cJSON *parse_quoted(const char *text) {
    char *plain = strdup(text);
    for (char *at = plain; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at);
    tt_error error;
    cJSON *json = tt_json_parse(plain, strlen(plain), TTRAIN_ERROR_SPEC, &error);
    assert_succeeds(json != NULL);
    free(plain);
    return json;
}

static bool expand(const char *text, cJSON **result, tt_error *error) {
    cJSON *item = parse_quoted(text), *parts = parse_quoted("{'two': ['{{ n }}', 'b']}");
    tt_template_scope scope = {parse_quoted("{'n': 2, 'nothing': null}"), parts, .error = error};
    bool expanded = tt_template_expand(&scope, item, result);
    cr_expect(cJSON_GetArraySize(scope.names) == 2, "a name outlives its object");
    cJSON_Delete(scope.names);
    cJSON_Delete(parts);
    cJSON_Delete(item);
    return expanded;
}

Test(architecture_template, expands) {
    static const char *const cases[][2] = {
        {"['{{ n * 2 }}', '{{ [n] }}', 'a{{ n }}.{{ n + 1 }}', '$n']", "[4, [2], 'a2.3', '$n']"},
        {"{'a': '{{ nothing }}', 'b': null, 'comment': '{{ ? }}'}", "{'b': null}"},
        {"{'a': {'if': 'missing'}, 'b': {'if': 'n', 'c': 1}}", "{'b': {'c': 1}}"},
        {"[{'let': {'n': 'n + 1', 'm': 'n'}, 'a': '{{ m }}'}, '{{ n }}']", "[{'a': 3}, 2]"},
        {"[{'for': 'i in range(3)', 'if': 'i != 1', 'then': [{'for': 'j in range(n)', "
         "'then': ['{{ i }}.{{ j }}']}]}]",
         "['0.0', '0.1', '2.0', '2.1']"},
        {"[{'include': 'two', 'let': {'n': '5'}}, {'include': 'two'}]", "[5, 'b', 2, 'b']"},
        {"[0, {'first': [{'if': 'false'}, {'then': [1, 2]}, 3]}, {'first': []}]", "[0, 1, 2]"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_error error;
        cJSON *result, *expected = parse_quoted(cases[i][1]);
        assert_succeeds(expand(cases[i][0], &result, &error));
        cr_expect(cJSON_Compare(result, expected, true), "%s", cases[i][0]);
        cJSON_Delete(result);
        cJSON_Delete(expected);
    }
}

Test(architecture_template, names_its_faults_and_bounds_its_work) {
    static const char *const cases[][2] = {
        {"['{{ 1 // (n - 2) }}']", "cannot work out `1 // (n - 2)`"},
        {"[{'include': 'three'}]", "no part \"three\""},
        {"[{'for': 'i in n'}]", "expected a list as `n`, found 2"},
        {"[{'for': 'i in range(9999)'}]", "makes more than 8192 layers"},
        {"[{'for': 'i in range(999)', 'then': [{'for': 'j in range(999)', 'if': 'false'}]}]",
         "more than 500000 values"},
        {"[{'let': {'all': 'range(7999)'}, 'then': [{'for': 'i in all', 'if': 'all[i]'}]}]",
         "reads more than 5000000 values"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tt_error error;
        cJSON *result;
        assert_refused(expand(cases[i][0], &result, &error), TTRAIN_ERROR_SPEC, cases[i][1]);
    }
}
