/* "ttrain average": the weighted mean of several runs. */
#include "failure.h"
#include "inputs.h"
#include "output/json.h"
#include "output/plain.h"
#include "parse/values.h"

#include <stdlib.h>
#include <string.h>

/* "3,1": a number for each of `count` runs. */
static bool parse_weights(const char *list, size_t count, double *weights, ttrain_error *error) {
    char *copy = strdup(list), *rest = copy;
    if (!copy)
        return out_of_memory(error);
    size_t found = 0;
    while (rest && found < count && parse_number(strsep(&rest, ","), &weights[found]))
        found++;
    bool complete = found == count && !rest;
    free(copy);
    return complete ||
           wrong_call(error,
                      "--weights: expected a number for each run (%zu), with commas between, "
                      "found \"%s\"",
                      count, list);
}

static void put_average_json(const ttrain_average_options *call, const double *shares) {
    json_begin("average");
    json_string("out", call->out);
    json_open("runs", '[');
    for (size_t i = 0; i < call->run_count; i++) {
        json_open(NULL, '{');
        json_string("run", call->runs[i]);
        json_number("share", shares[i]);
        json_close('}');
    }
    json_close(']');
    json_end();
}

static void print_shares(const ttrain_average_options *call, const double *shares) {
    for (size_t i = 0; i < call->run_count; i++) {
        printf("%6.2f%%  ", 100 * shares[i]);
        print_plain(stdout, call->runs[i], 0);
        putchar('\n');
    }
}

static int run_average(const arguments *given, ttrain_error *error) {
    size_t count = given->operand_count;
    const char *list = given->text[OPTION_WEIGHTS];
    double *weights = calloc(count, sizeof *weights), *shares = calloc(count, sizeof *shares);
    ttrain_average_options call = {
        .runs = given->operands,
        .run_count = count,
        .weights = list ? weights : NULL,
        .out = given->text[OPTION_OUT],
        .replace = given->text[OPTION_FORCE] != NULL,
        .last_weights = given->text[OPTION_LAST] != NULL,
        .base = given->text[OPTION_BASE],
    };
    if (!weights || !shares)
        out_of_memory(error);
    bool done = weights && shares && (!list || parse_weights(list, count, weights, error)) &&
                check_out_spares_inputs(given, error) &&
                ttrain_average(&call, shares, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON])
        put_average_json(&call, shares);
    else if (done)
        print_shares(&call, shares);
    free(weights);
    free(shares);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use average_options[] = {
    {.id = OPTION_OUT, .required = true, .help = "the checkpoint to write"},
    {.id = OPTION_WEIGHTS},
    {.id = OPTION_FORCE},
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    {.id = OPTION_JSON},
    {0},
};

const command average_command = {
    .name = "average",
    .operand = "RUN",
    .repeats_operand = true,
    .summary = "Take the weighted mean of runs of one model",
    .options = average_options,
    .examples = "  ttrain average phone.ttrain tablet.ttrain --out both.ttrain\n"
                "  ttrain average a.ttrain b.ttrain --weights 3,1 --out mean.ttrain\n",
    .run = run_average,
};
