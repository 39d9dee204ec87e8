/* Checkpoints that releases have written must go on working: see README.md. */
#include "cli/driver.h"

#include "checkpoint/archive.h"
#include "support/calls.h"

#include <glob.h>
#include <math.h>
#include <unistd.h>

static const char EXPECTED_SUFFIX[] = ".expected.json";

static ttrain_error error;
static const char *fixture; /* its expected results' path, for messages */
static bool is_portable;

/* Wide enough for other rounding. A lost moment, rate or order of rows moves a loss by far more. */
static bool is_close(double actual, double expected) {
    return fabs(actual - expected) <= 1e-4 * fmax(fabs(expected), 0.1);
}

static cJSON *parse_json(const char *text, size_t size) {
    cJSON *json = tt_json_parse(text, size, TTRAIN_ERROR_DATA, &error);
    cr_assert(json, "%s: %s", fixture, error.message);
    return json;
}

/* The same text, but for the last digits of its numbers. */
static bool line_matches(const char *actual, const char *expected) {
    while (*expected) {
        char *actual_end, *expected_end;
        double found = strtod(actual, &actual_end), wanted = strtod(expected, &expected_end);
        if (expected_end != expected && actual_end != actual && is_close(found, wanted)) {
            actual = actual_end;
            expected = expected_end;
        } else if (*actual++ != *expected++) {
            return false;
        }
    }
    return *actual == '\n' || !*actual;
}

static void expect_lines(const char *out, const cJSON *lines) {
    for (const cJSON *line = lines->child; line; line = line->next) {
        cr_assert(line_matches(out, line->valuestring), "%s: expected %s\nfound %.200s", fixture,
                  line->valuestring, out);
        out += strcspn(out, "\n");
        out += *out != '\0';
    }
    cr_assert(!*out, "%s: too many lines", fixture);
}

/* A later release may add events and keys. */
static void expect_events(const char *out, const cJSON *events) {
    const cJSON *event = events->child;
    for (const char *end; event && (end = strchr(out, '\n')); out = end + 1) {
        cJSON *found = parse_json(out, (size_t)(end - out));
        if (cJSON_Compare(tt_json_get(found, "event"), tt_json_get(event, "event"), true)) {
            for (const cJSON *key = event->child; key; key = key->next) {
                const cJSON *value = tt_json_get(found, key->string);
                cr_assert(cJSON_IsNumber(key)
                              ? is_close(cJSON_GetNumberValue(value), key->valuedouble)
                              : cJSON_Compare(value, key, true),
                          "%s: expected %s to be %s in %.*s", fixture, key->string,
                          tt_json_describe(key).text, (int)(end - out), out);
            }
            event = event->next;
        }
        cJSON_Delete(found);
    }
    cr_assert(!event, "%s: an event is missing", fixture);
}

static void expect_own_loop(const cJSON *losses) {
    ttrain_tensor batch[] = {
        {"x", (float[]){1, -2, 0.5F, 0, -1, 1, 2, 0.25F}, TTRAIN_FLOAT32, 2, {2, 4}},
        {"y", (int64_t[]){2, 0}, TTRAIN_INT64, 1, {2}}};
    ttrain_model_options options = {sizeof options, .isa = is_portable ? "portable" : NULL,
                                    .gemm = "native"};
    ttrain_model *model;
    assert_ok(ttrain_model_open(&model, "run.ttrain", &options, &error));
    ttrain_set_training(model, true);
    for (const cJSON *expected = losses->child; expected; expected = expected->next) {
        double loss;
        assert_ok(ttrain_forward(model, batch, 2, NULL, &loss, &error));
        assert_ok(ttrain_backward(model, NULL, 0, &error));
        assert_ok(ttrain_step(model, &error));
        ttrain_zero_gradients(model);
        cr_assert(is_close(loss, expected->valuedouble), "%s: a loss of %g", fixture, loss);
    }
    ttrain_model_free(model);
}

/* A run is resumed only in the arithmetic that it names, so this copy names another. */
static void copy_as_portable(const char *path) {
    static const char *const names[] = {TT_MEMBER_MODEL,     TT_MEMBER_WEIGHTS, TT_MEMBER_BEST,
                                        TT_MEMBER_OPTIMIZER, TT_MEMBER_DATA,    "history.json"};
    tt_checkpoint *checkpoint = tt_checkpoint_open(path, &error);
    cr_assert(checkpoint, "%s", error.message);
    cJSON *manifest = tt_checkpoint_json(checkpoint, TT_MEMBER_MANIFEST, &error);
    assert_succeeds(tt_json_put(manifest, "arithmetic", cJSON_CreateString("portable"), &error));
    char *text = tt_json_print(manifest, false, &error);
    fixture_member members[1 + TT_COUNT(names)] = {{TT_MEMBER_MANIFEST, text, strlen(text)}};
    size_t count = 1;
    tt_bytes bytes;
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (tt_checkpoint_bytes(checkpoint, names[i], &bytes, &error))
            members[count++] = (fixture_member){names[i], bytes.data, bytes.size};
    write_zip("run.ttrain", members, count, false);
    free(text);
    cJSON_Delete(manifest);
    tt_checkpoint_close(checkpoint);
}

static void copy_file(const char *from, const char *to) {
    size_t size;
    char *bytes = read_file(from, &size);
    write_file(to, bytes, size);
    free(bytes);
}

/* Gives the working folder the fixture's checkpoint as run.ttrain, its spec and the data. */
static void lay_out_fixture(void) {
    const char *name = strrchr(fixture, '/') + 1;
    int stem = (int)(strlen(fixture) - strlen(EXPECTED_SUFFIX));
    char path[4096];
    snprintf(path, sizeof path, "%.*s.zip", stem, fixture);
    if (is_portable)
        copy_as_portable(path);
    else
        copy_file(path, "run.ttrain");
    snprintf(path, sizeof path, "%.*s.json", stem, fixture);
    if (file_exists(path))
        copy_file(path, path + (name - fixture));
    snprintf(path, sizeof path, "%.*sdata", (int)(name - fixture), fixture);
    cr_assert(symlink(path, "data") == 0);
}

static void check_fixture(void) {
    size_t size;
    char *text = read_file(fixture, &size);
    cJSON *checks = parse_json(text, size);
    lay_out_fixture();
    for (const cJSON *check = checks->child; check; check = check->next) {
        const char *command = cJSON_GetStringValue(tt_json_get(check, "command"));
        if (!command) {
            expect_own_loop(tt_json_get(check, "loop"));
            continue;
        }
        const outcome *result =
            ttrain("%s --threads 1 --gemm native%s", command, is_portable ? " --isa portable" : "");
        cr_assert(result->status == 0, "%s: %s: %s", fixture, command, result->err);
        if (tt_json_get(check, "lines"))
            expect_lines(result->out, tt_json_get(check, "lines"));
        else
            expect_events(result->out, tt_json_get(check, "events"));
    }
    cr_assert(unlink("data") == 0);
    cJSON_Delete(checks);
    free(text);
}

static void check_format(int format, size_t count) {
    char top[2048], pattern[64], path[4096];
    glob_t found;
    snprintf(pattern, sizeof pattern, "tests/released/format-%d/*%s", format, EXPECTED_SUFFIX);
    cr_assert(getcwd(top, sizeof top) && glob(pattern, 0, NULL, &found) == 0);
    cr_assert(found.gl_pathc == count, "format %d has %zu fixtures", format, found.gl_pathc);
    scratch_enter();
    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", top, found.gl_pathv[i]);
        fixture = path;
        check_fixture();
    }
    scratch_leave();
    globfree(&found);
}

enum { FORMAT_1_FIXTURES = 23, FORMAT_2_FIXTURES = 1 };

_Static_assert(TT_CHECKPOINT_FORMAT == 2, "a new format needs fixtures of its own");

Test(released, format_1_opens_predicts_and_resumes) {
    if (strstr(succeed("info --json")->out, "\"isa\":\"portable\""))
        cr_skip_test("this CPU has only the portable kernels");
    check_format(1, FORMAT_1_FIXTURES);
}

Test(released, format_1_does_so_with_the_portable_kernels) {
    is_portable = true;
    check_format(1, FORMAT_1_FIXTURES);
}

Test(released, format_2_finds_its_base_and_resumes) {
    if (strstr(succeed("info --json")->out, "\"isa\":\"portable\""))
        cr_skip_test("this CPU has only the portable kernels");
    check_format(2, FORMAT_2_FIXTURES);
}
