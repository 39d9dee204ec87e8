#include "cli/driver.h"
#include "io/file_limits.h"
#include "support/expect.h"
#include "text/jinja.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static tt_error error;
static cJSON *context;
static tt_jinja_output output;

static void make_context(void) {
    static const char text[] =
        "{\"n\": 7, \"s\": \" h\xc3\xa9, you \", \"l\": [3, 1, 2], \"no\": null, \"typed\": \" a<b "
        "\","
        " \"d\": {\"x\": 1.0, \"1 \\\" 2\": [1e-7, -9007199254740993, true], \"t\": \"\\\"\\n\"},"
        " \"ms\": [{\"role\": \"user\", \"c\": \"x\"}, {\"role\": \"tool\"}]}";
    context = tt_json_parse(text, strlen(text), TTRAIN_ERROR_SPEC, &error);
    assert_succeeds(context && tt_jinja_keep_spelling(context, text, strlen(text), &error));
}

static void free_context(void) {
    cJSON_Delete(context);
    tt_jinja_output_free(&output);
}

TestSuite(jinja, .init = make_context, .fini = free_context);

static tt_jinja_origin mark_typed(void *user, const cJSON *item, tt_jinja_origin parent) {
    return item == user ? 1 : parent;
}

static bool render(const char *source) {
    tt_jinja_output_free(&output);
    tt_jinja_template *template = tt_jinja_parse(source, strlen(source), &error);
    tt_jinja_context given = {context, mark_typed, tt_json_get(context, "typed")};
    bool ok = template && tt_jinja_render(template, &given, &output, &error);
    tt_jinja_free(template);
    return ok;
}

static void assert_renders(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        cr_assert(render(cases[i][0]), "%s: %s", cases[i][0], error.message);
        cr_assert(strcmp(output.text, cases[i][1]) == 0, "%s gives %s", cases[i][0], output.text);
    }
}

Test(jinja, expressions_have_pythons_values) {
    static const char *const cases[][2] = {
        {"{{ -n // 2, -n % 2, n / 2, n // 2.0, 2 ** 10, 2 ** -1, 1 + 2 * 3 }}",
         "(-4, 1, 3.5, 3.0, 1024, 0.5, 7)"},
        {"{{ 1e16, 1e15, 0.0001, 0.00001, 0.1 + 0.2, -0.0, 2.5|round, '12'|int }}",
         "(1e+16, 1000000000000000.0, 0.0001, 1e-05, 0.30000000000000004, -0.0, 2.0, 12)"},
        {"{{ 1 < n <= 7, n not in l, 'x' in d, '' or n, no and n, [1, 2] < [1, 3] }}",
         "(True, True, True, 7, None, True)"},
        {"{{ s[2] }}|{{ s[-4:] }}|{{ s[3:0:-1] }}|{{ l[::-2] }}|{{ l[9:] }}|{{ s|length }}",
         "\xc3\xa9|you |,\xc3\xa9h|[2, 3]|[]|9"},
        {"{{ s.split(), s.strip(' u').split(',', 1), s|trim|title, s.startswith(('x', ' h')) }}",
         "(['h\xc3\xa9,', 'you'], ['h\xc3\xa9', ' yo'], 'H\xc3\xa9, You', True)"},
        {"{{ 'a\\tb' \"'\\u00e9\" ~ n }}{{ [\"it's\", '\\xa0'] }}", "a\tb'\xc3\xa9"
                                                                    "7[\"it's\", '\\xa0']"},
        {"{{ u }}{{ d.u|default('-') }}{{ no|default(1) }}{{ no|d(1, true) }}{{ 1 if u }}",
         "-None1"},
        {"{{ u is defined, no is none, s is iterable, d is mapping, n is divisibleby 7, 1 is true "
         "}}",
         "(False, True, True, True, True, False)"},
        {"{{ ms|selectattr('role', 'eq', 'tool')|list }}{{ ms|map(attribute='c', default=0)|join "
         "}}",
         "[{'role': 'tool'}]x0"},
        {"{{ l|max, l|sum, l|last, l|reject('odd')|list, range(5, 0, -2)|list, d.get('u', 4) }}",
         "(3, 6, 2, [2], [5, 3, 1], 4)"},
        {"{{ d|tojson }}",
         "{\"x\": 1.0, \"1 \\\" 2\": [1e-07, -9007199254740993, true], \"t\": \"\\\"\\n\"}"},
        {"{{ {'a': [1], 'b': {}}|tojson(indent=1)|safe }}",
         "{\n \"a\": [\n  1\n ],\n \"b\": {}\n}"},
        {"{{ '\\U0001F600<'|tojson(ensure_ascii=true) }}", "\"\\ud83d\\ude00<\""}};
    assert_renders(cases, TT_COUNT(cases));
}

Test(jinja, statements_have_jinjas_scopes) {
    static const char *const cases[][2] = {
        {"{% for i in l if i > 1 %}{{ loop.index }}:{{ i }}{{ ',' if not loop.last }}{% endfor %}",
         "1:3,2:2"},
        {"{% for i in l %}{% if i == 3 %}{% continue %}{% elif i == 2 %}{% break %}{% endif %}"
         "{{ loop.previtem }}{{ loop.nextitem }}{% endfor %}{% for i in [] %}{% else %}!{% endfor "
         "%}",
         "32!"},
        {"{% set a = 0 %}{% set ns = namespace(a=0) %}{% for i in l %}{% set a = a + i %}"
         "{% set ns.a = ns.a + i %}{{ a }}{% endfor %} {{ a }} {{ ns.a }}",
         "312 0 6"},
        {"{% for k, v in ms[0].items() %}{{ k }}={{ v }};{% endfor %}", "role=user;c=x;"},
        {"{% macro f(k, end='.') %}{{ k }}{{ f(k - 1, end=end) if k else end }}{{ i }}{% endmacro "
         "%}"
         "{% for i in [2] %}{{ f(i) }}{% endfor %}",
         "210."},
        {"{% set t %} {{ n }} {% endset %}{% generation %}{{ t|trim }}{% endgeneration %}", "7"},
        {"{% if strftime_now is defined %}today{% else %}fixed{% endif %}", "fixed"}};
    assert_renders(cases, TT_COUNT(cases));
}

Test(jinja, white_space_is_trimmed_as_transformers_asks) {
    static const char *const cases[][2] = {
        {"a\n  {% if n %}\n  b\n  {% endif %}\nc\n", "a\n  b\nc"},
        {"a {% if n %} b{% endif %} \n  {{ n }}\n\n", "a  b \n  7\n"},
        {"a \n {{- n -}} \n b {#- note -#} c", "a7bc"},
        {"  {%+ if n +%}\n{% endif %}\r\n {# note #}\r\na\r\nb", "  \na\nb"},
        {"{{ {'a': {'b': '}}'}} }}{ {", "{'a': {'b': '}}'}}{ {"}};
    assert_renders(cases, TT_COUNT(cases));
}

Test(jinja, each_byte_keeps_its_origin) {
    static const char *const cases[][2] = {
        {"{{ ('[' + typed|trim ~ ']')[1:] }}", "1110"},
        {"{{ (typed + 'x').split('<')|reverse|join('-')|upper }}", "110011"},
        {"{{ typed.replace('a', '__')[::-1] }}", "111001"},
        {"{% for c in typed %}{{ c }}{% endfor %}{{ [typed]|tojson }}", "11111011111110"},
        {"{% macro f(x) %}({{ x }}){% endmacro %}{% set t %}{{ f(typed) }}{% endset %}{{ t }}",
         "0111110"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        assert_succeeds(render(cases[i][0]));
        char origins[32] = "";
        for (size_t at = 0; at < output.size; at++)
            origins[at] = (char)('0' + output.origins[at]);
        cr_assert(strcmp(origins, cases[i][1]) == 0, "%s has %s", output.text, origins);
    }
}

Test(jinja, the_rest_is_refused_by_name_and_line) {
    static const char *const cases[][2] = {
        {"\n{% include 'x' %}", "line 2: the tag \"include\" is not supported"},
        {"{#\n#}{{ '\n' }}\n{{ s|wordwrap }}", "line 4: the filter \"wordwrap\""},
        {"{{ s is lower }}", "the test \"lower\""},
        {"{{ l.append(1) }}", "the method \"append\""},
        {"{{ lipsum() }}", "the function \"lipsum\""},
        {"{{ strftime_now('%Y') }}", "depend on its date"},
        {"{{ s.startswith('h', 1) }}", "\"startswith\" with these arguments"},
        {"{{ '%d' % n }}", "formatting a string"},
        {"{{ s|safe + '<' }}", "after the filter \"safe\""},
        {"{{ 2 ** 0.3 }}", "a power whose exponent"},
        {"{{ 2 ** 64 }}", "more than 64 bits"},
        {"{{ '\\xdf'|upper }}", "U+00DF"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_refused(render(cases[i][0]), TTRAIN_ERROR_UNSUPPORTED, cases[i][1]);
}

Test(jinja, faults_are_explained) {
    static const char *const cases[][2] = {
        {"{% if n %}\n{% endfor %}", "line 2: expected \"endif\", found \"endfor\""},
        {"{{ n", "expected \"}}\", found the end"},
        {"{{ 'a }}", "a string is not closed"},
        {"{# a", "a comment is not closed"},
        {"{% break %}", "outside a loop"},
        {"\xff", "not text in UTF-8"},
        {"{{ s + d.name }}", "\"name\" is undefined"},
        {"{{ s + l }}", "expected a string after +, found a list"},
        {"{{ n // 0 }}", "division by zero"},
        {"{% set a, b = l %}", "cannot unpack 3 values into 2"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_refused(render(cases[i][0]), TTRAIN_ERROR_SPEC, cases[i][1]);
    assert_refused(render("{{ raise_exception('no ' ~ n) }}"), TTRAIN_ERROR_DATA, "line 1: no 7");
}

static void *render_on_thread(void *source) {
    return render(source) ? source : NULL;
}

Test(jinja, the_deepest_template_fits_a_small_stack) {
    static const char *const parts[][3] = {
        {"{{ ", "(", ""},
        {"{{ ", "[", ""},
        {"{{ ", "-", ""},
        {"{{ ", "f(", ""},
        {"{{ 1", "|trim", " }}"},
        {"{{ 'a'|map(", "'map',", ")|list }}"},
        {"{% macro f() %}{{ [f()]|join }}{% endmacro %}", "", "{{ f() }}"}};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES), 0);
    for (size_t i = 0; i < TT_COUNT(parts); i++) {
        char source[8192], *end = stpcpy(source, parts[i][0]);
        for (int level = 0; level < 1000; level++)
            end = stpcpy(end, parts[i][1]);
        stpcpy(end, parts[i][2]);
        pthread_t thread;
        void *rendered;
        cr_assert_eq(pthread_create(&thread, &attributes, render_on_thread, source), 0);
        pthread_join(thread, &rendered);
        assert_refused(rendered != NULL, TTRAIN_ERROR_SPEC, "nested more than");
    }
    pthread_attr_destroy(&attributes);
}

Test(jinja, steps_and_memory_are_bounded) {
    assert_refused(
        render("{% set t = 'a' * 99999 %}{% for i in range(9999) %}{{ 'b' in t }}{% endfor %}"),
        TTRAIN_ERROR_SPEC, "steps");
    assert_refused(render("{{ 'a' * 1000 * 1000 * 1000 }}"), TTRAIN_ERROR_SPEC, "MiB");
    assert_refused(render("{{ range(100001) }}"), TTRAIN_ERROR_SPEC, "at most 100000");

    char *source = calloc(TT_MAX_TEMPLATE_BYTES + 2, 1);
    cr_assert(source);
    memset(source, 'a', TT_MAX_TEMPLATE_BYTES + 1);
    assert_refused(render(source), TTRAIN_ERROR_SPEC, "the limit is");
    free(source);
}

Test(jinja, an_expression_gives_json) {
    cJSON *result = tt_jinja_evaluate("{'a': [u|default(n // 2), 64 ** -0.5, no, n > 1, 'x' ~ n]}",
                                      context, &error);
    assert_succeeds(result);
    char *text = tt_json_print(result, false, &error);
    cr_assert_str_eq(text, "{\"a\":[3,0.125,null,true,\"x7\"]}");
    free(text);
    cJSON_Delete(result);
    assert_refused(tt_jinja_evaluate("d.heads", context, &error), TTRAIN_ERROR_SPEC,
                   "\"heads\" is undefined");
    assert_refused(tt_jinja_evaluate("n n", context, &error), TTRAIN_ERROR_SPEC,
                   "expected the end");
}
