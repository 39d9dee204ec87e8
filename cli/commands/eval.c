/* "ttrain eval": the loss and metrics of a run on some data. */
#include "inputs.h"
#include "output/figures.h"
#include "output/json.h"

#include <inttypes.h>
#include <math.h>

/* Past these, a table shows only its most telling lines. JSON always has all. */
enum { MOST_CLASS_LINES = 40, MOST_MATRIX_CLASSES = 20, TELLING_LINES = 15 };

static void json_classes(const ttrain_report *report) {
    json_open("classes", '[');
    for (size_t i = 0; i < report->class_count; i++) {
        const ttrain_class_score *class = &report->classes[i];
        json_open(NULL, '{');
        json_string("label", class->label);
        json_number("precision", class->precision);
        json_number("recall", class->recall);
        json_integer("support", class->support);
        json_close('}');
    }
    json_close(']');
}

static void json_confusion(const ttrain_report *report) {
    json_open("confusion", '[');
    for (size_t i = 0; i < report->class_count; i++) {
        json_open(NULL, '[');
        for (size_t j = 0; j < report->class_count; j++)
            json_integer(NULL, report->confusion[i * report->class_count + j]);
        json_close(']');
    }
    json_close(']');
}

static void json_targets(const ttrain_report *report) {
    json_open("targets", '[');
    for (size_t i = 0; i < report->target_count; i++) {
        const ttrain_target_score *target = &report->targets[i];
        json_open(NULL, '{');
        json_string("name", target->name);
        json_number("rmse", target->rmse);
        json_number("mae", target->mae);
        json_number("r2", target->r2);
        json_close('}');
    }
    json_close(']');
}

static void json_evaluation(const ttrain_report *report) {
    json_begin("eval");
    json_integer("rows", report->rows);
    json_metrics(report);
    if (report->classes)
        json_classes(report);
    if (report->confusion)
        json_confusion(report);
    if (report->targets)
        json_targets(report);
    json_end();
}

static figure as_share(double share) {
    return isnan(share) ? (figure){"-"} : as_metric(share);
}

typedef double urgency(const ttrain_report *report, size_t index);

/* The most urgent of `count` after `previous`, which starts as `count`. It is `count` again when
 * none above 0 is left. */
static size_t next_most_urgent(const ttrain_report *report, urgency *measure, size_t count,
                               size_t previous) {
    double limit = previous < count ? measure(report, previous) : INFINITY, most = 0;
    size_t next = count;
    for (size_t i = 0; i < count; i++) {
        double value = measure(report, i);
        if (value > most && (value < limit || (value == limit && i > previous))) {
            most = value;
            next = i;
        }
    }
    return next;
}

static double share_missed(const ttrain_report *report, size_t class) {
    return 1 - report->classes[class].recall;
}

static double times_confused(const ttrain_report *report, size_t cell) {
    size_t count = report->class_count;
    return cell / count == cell % count ? 0 : (double)report->confusion[cell];
}

static void show_class(const ttrain_class_score *class, int width) {
    print_plain(stdout, class->label, width);
    printf("  %9s  %8s  %7" PRId64 "\n", as_share(class->precision).text,
           as_share(class->recall).text, class->support);
}

static void show_classes(const ttrain_report *report, int width) {
    size_t count = report->class_count, at = next_most_urgent(report, share_missed, count, count);
    bool all = count <= MOST_CLASS_LINES;
    if (!all && at == count)
        return;
    if (!all)
        printf("\nlowest recall of the %zu classes (--json has all)", count);
    printf("\n%-*s  %9s  %8s  %7s\n", width, "class", "precision", "recall", "support");
    for (size_t i = 0; all && i < count; i++)
        show_class(&report->classes[i], width);
    for (int line = 0; !all && line < TELLING_LINES && at < count; line++) {
        show_class(&report->classes[at], width);
        at = next_most_urgent(report, share_missed, count, at);
    }
}

static int matrix_column_width(const ttrain_report *report, const char *heading) {
    int width = width_to_fit(0, heading);
    for (size_t i = 0; i < report->class_count; i++)
        width = width_to_fit(width, as_count(report->classes[i].support).text);
    return width;
}

/* Labels head the columns if they fit a line. Otherwise letters do, which the rows explain. */
static void show_matrix(const ttrain_report *report, int width) {
    enum { LINE = 100 };
    size_t count = report->class_count;
    int widths[MOST_MATRIX_CLASSES], total = width;
    for (size_t i = 0; i < count; i++) {
        widths[i] = matrix_column_width(report, report->classes[i].label);
        total += 2 + widths[i];
    }
    bool lettered = total > LINE;
    printf("\nconfusion: a row for each actual class, a column for each predicted one\n%*s",
           width + (lettered ? 3 : 0), "");
    for (size_t i = 0; i < count; i++) {
        const char letter[] = {(char)('a' + i), 0};
        const char *heading = lettered ? letter : report->classes[i].label;
        widths[i] = matrix_column_width(report, heading);
        printf("  %*s", widths[i] - width_to_fit(0, heading), "");
        print_plain(stdout, heading, 0);
    }
    for (size_t i = 0; i < count; i++) {
        putchar('\n');
        if (lettered)
            printf("%c  ", (int)('a' + i));
        print_plain(stdout, report->classes[i].label, width);
        for (size_t j = 0; j < count; j++)
            printf("  %*s", widths[j], as_count(report->confusion[i * count + j]).text);
    }
    putchar('\n');
}

static void show_commonest_mistakes(const ttrain_report *report, int width) {
    size_t count = report->class_count, cells = count * count;
    size_t at = next_most_urgent(report, times_confused, cells, cells);
    if (at < cells)
        printf("\ncommonest mistakes (--json has the confusion matrix)\n%-*s  %-*s  %7s\n", width,
               "actual", width, "predicted", "count");
    for (int line = 0; line < TELLING_LINES && at < cells; line++) {
        print_plain(stdout, report->classes[at / count].label, width);
        fputs("  ", stdout);
        print_plain(stdout, report->classes[at % count].label, width);
        printf("  %7" PRId64 "\n", report->confusion[at]);
        at = next_most_urgent(report, times_confused, cells, at);
    }
}

static void show_classification(const ttrain_report *report) {
    int width = width_to_fit(0, "predicted");
    for (size_t i = 0; i < report->class_count; i++)
        width = width_to_fit(width, report->classes[i].label);
    show_classes(report, width);
    if (report->confusion && report->class_count <= MOST_MATRIX_CLASSES)
        show_matrix(report, width);
    else if (report->confusion)
        show_commonest_mistakes(report, width);
}

static void show_targets(const ttrain_report *report) {
    int width = width_to_fit(0, "target");
    for (size_t i = 0; i < report->target_count; i++)
        width = width_to_fit(width, report->targets[i].name);
    printf("\n%-*s  %11s  %11s  %11s\n", width, "target", "rmse", "mae", "r2");
    for (size_t i = 0; i < report->target_count; i++) {
        const ttrain_target_score *target = &report->targets[i];
        print_plain(stdout, target->name, width);
        printf("  %11s  %11s  %11s\n", as_metric(target->rmse).text, as_metric(target->mae).text,
               as_metric(target->r2).text);
    }
}

static void show_evaluation(const ttrain_report *report) {
    int width = 0;
    for (size_t i = 0; i < report->metric_count; i++)
        width = width_to_fit(width, report->metrics[i].name);
    printf("%-*s  %" PRId64 "\n", width, "rows", report->rows);
    for (size_t i = 0; i < report->metric_count; i++)
        printf("%-*s  %s\n", width, report->metrics[i].name,
               as_named_metric(&report->metrics[i]).text);
    if (report->classes)
        show_classification(report);
    if (report->target_count > 1)
        show_targets(report);
}

static int run_eval(const arguments *given, ttrain_error *error) {
    inputs opened;
    const ttrain_report *report;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_evaluate(opened.model, opened.data, &report, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON])
        json_evaluation(report);
    else if (done)
        show_evaluation(report);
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
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {0},
};

const command eval_command = {
    .name = "eval",
    .operand = "RUN",
    .summary = "Measure the loss, and the metrics that suit the task",
    .options = eval_options,
    .purpose = TTRAIN_FOR_EVALUATION,
    .examples = "  ttrain eval run.ttrain --data test.npz\n"
                "  ttrain eval run.ttrain --data test.csv\n"
                "  ttrain eval run.ttrain --data x.npy --labels y.npy --json\n",
    .run = run_eval,
};
