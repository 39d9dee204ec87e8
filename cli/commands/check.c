/* "ttrain check": compares gradients with finite differences. */
#include "failure.h"
#include "inputs.h"
#include "output/json.h"
#include "output/plain.h"

#include <stdlib.h>
#include <string.h>

static const char *const verdict_names[] = {
    [TTRAIN_GRADIENT_OK] = "ok",
    [TTRAIN_GRADIENT_UNCLEAR] = "unclear",
    [TTRAIN_GRADIENT_WRONG] = "wrong",
};

static size_t count_verdicts(const ttrain_gradient_check *check, ttrain_gradient_verdict verdict) {
    size_t count = 0;
    for (size_t i = 0; i < check->row_count; i++)
        count += check->rows[i].verdict == verdict;
    return count;
}

static void put_check_json(const ttrain_gradient_check *check) {
    for (size_t i = 0; i < check->row_count; i++) {
        const ttrain_gradient_row *row = &check->rows[i];
        json_begin("gradient");
        json_string("name", row->name);
        json_string("status", verdict_names[row->verdict]);
        json_number("norm", row->norm);
        json_number("error", row->error);
        json_number("uncertainty", row->uncertainty);
        json_end();
    }
    json_begin("check");
    for (ttrain_gradient_verdict v = TTRAIN_GRADIENT_OK; v <= TTRAIN_GRADIENT_WRONG; v++)
        json_integer(verdict_names[v], (int64_t)count_verdicts(check, v));
    json_integer("batch_size", check->batch_size);
    json_integer("threads", check->engine.threads);
    json_string("isa", check->engine.isa);
    json_string("gemm", check->engine.gemm);
    json_end();
}

static void print_check(const ttrain_gradient_check *check) {
    printf("%-8s %10s %9s %12s  %s\n", "status", "norm", "error", "uncertainty", "parameter");
    for (size_t i = 0; i < check->row_count; i++) {
        const ttrain_gradient_row *row = &check->rows[i];
        printf("%-8s %10.3g ", verdict_names[row->verdict], row->norm);
        if (row->uncertainty < 1)
            printf("%8.3f%% %11.3f%%  ", 100 * row->error, 100 * row->uncertainty);
        else
            printf("%9s %12s  ", "-", "-");
        print_plain(stdout, row->name, 0);
        putchar('\n');
    }
    size_t unclear = count_verdicts(check, TTRAIN_GRADIENT_UNCLEAR);
    printf("\n%zu of %zu gradients agree with finite differences (isa %s, gemm %s).\n",
           count_verdicts(check, TTRAIN_GRADIENT_OK), check->row_count, check->engine.isa,
           check->engine.gemm);
    if (unclear)
        printf("%zu show no fault, but float32 cannot measure them to 0.5%%.\n", unclear);
}

static bool report_check(const arguments *given, const ttrain_gradient_check *check,
                         ttrain_error *error) {
    (given->text[OPTION_JSON] ? put_check_json : print_check)(check);
    fflush(stdout);
    /* A fault spreads from its layer to those before it, so the last is nearest the cause. */
    for (size_t i = check->row_count; i-- > 0;) {
        if (check->rows[i].verdict != TTRAIN_GRADIENT_WRONG)
            continue;
        return fail(
            error, TTRAIN_ERROR_INTERNAL,
            "%s: %zu of %zu gradients disagree with finite differences; the last is that of %s",
            given->operand, count_verdicts(check, TTRAIN_GRADIENT_WRONG), check->row_count,
            check->rows[i].name);
    }
    return true;
}

/* Rounding to integers would drown the small differences, so the weights stay floats. */
static bool open_unquantized(const arguments *given, inputs *opened, ttrain_error *error) {
    static char floats[] = "quantize=none";
    arguments changed = *given;
    *opened = (inputs){0};
    if (!(changed.overrides = calloc(given->override_count + 1, sizeof(char *))))
        return fail(error, TTRAIN_ERROR_MEMORY, "out of memory");
    memcpy(changed.overrides, given->overrides, given->override_count * sizeof(char *));
    changed.overrides[changed.override_count++] = floats;
    bool is_open = open_inputs(&changed, opened, error);
    free(changed.overrides);
    return is_open;
}

static int run_check(const arguments *given, ttrain_error *error) {
    inputs opened;
    ttrain_gradient_check check;
    bool done = open_unquantized(given, &opened, error) &&
                ttrain_check_gradients(opened.model, (int64_t)given->number[OPTION_BATCH_SIZE],
                                       &check, error) == TTRAIN_OK &&
                report_check(given, &check, error);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use check_options[] = {
    SIZING_OPTIONS, {.id = OPTION_SEED}, ENGINE_OPTIONS, {.id = OPTION_JSON}, {0},
};

const command check_command = {
    .name = "check",
    .operand = "MODEL",
    .summary = "Check a model's gradients against finite differences, on this CPU",
    .options = check_options,
    .examples = "  ttrain check model.json\n"
                "  ttrain check run.ttrain --isa portable --json\n",
    .run = run_check,
};
