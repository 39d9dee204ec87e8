#include "inputs.h"
#include "json.h"
#include "text.h"

#include <inttypes.h>

static void show_evaluation(const ttrain_report *report, bool json) {
    if (json) {
        json_begin("eval");
        json_integer("rows", report->rows);
        json_metrics(report);
        json_end();
        return;
    }
    printf("%-18s %" PRId64 "\n", "rows", report->rows);
    for (size_t i = 0; i < report->metric_count; i++)
        printf("%-18s %s\n", report->metrics[i].name, as_metric(report->metrics[i].value).text);
}

static int run_eval(const arguments *given, ttrain_error *error) {
    inputs opened;
    const ttrain_report *report;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_evaluate(opened.model, opened.data, &report, error) == TTRAIN_OK;
    if (done)
        show_evaluation(report, given->text[OPTION_JSON] != NULL);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use eval_options[] = {
    {.id = OPTION_DATA, .required = true},
    {.id = OPTION_LABELS},
    COLUMN_OPTIONS,
    {.id = OPTION_EXCLUDE_SEEN},
    {.id = OPTION_BATCH_SIZE},
    {.id = OPTION_SET},
    {.id = OPTION_LAST},
    ENGINE_OPTIONS,
    {.id = OPTION_JSON},
    {0},
};

const command eval_command = {
    .name = "eval",
    .operand = "RUN",
    .summary = "Measure the loss, and accuracy or error, on labelled data",
    .options = eval_options,
    .purpose = TTRAIN_FOR_EVALUATION,
    .examples = "  ttrain eval run.ttrain --data test.npz\n"
                "  ttrain eval run.ttrain --data x.npy --labels y.npy --json\n",
    .run = run_eval,
};
