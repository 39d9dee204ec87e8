#include "fuzz/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_FILES = 32, MOST_STEPS = 3, MOST_FLOPS = 2000000, MOST_BYTES = 16 << 20 };

ttrain_error fuzz_error;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's and the sanitizer's names */
void *__wrap_mmap64(void);
int __wrap_fsync(void);
const char *__asan_default_options(void);

void *__wrap_mmap64(void) {
    errno = ENODEV;
    return MAP_FAILED;
}

int __wrap_fsync(void) {
    return 0;
}

/* So that a large model is out of memory at once. */
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=128";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void insist(bool holds, const char *promise) {
    if (holds)
        return;
    fprintf(stderr, "expected %s: %s: %s\n", promise, ttrain_status_name(fuzz_error.status),
            fuzz_error.message);
    abort();
}

static char folder[512], paths[MOST_FILES][sizeof folder + 64];

static void remove_folder(void) {
    for (size_t i = MOST_FILES; i-- > 0;)
        remove(paths[i]);
    remove(folder);
}

const char *fuzz_path(const char *name) {
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/ttrain-fuzz-XXXXXX", parent ? parent : "/tmp");
        insist(mkdtemp(folder) && atexit(remove_folder) == 0, "a scratch folder");
    }
    size_t i = 0;
    while (paths[i][0] && strcmp(paths[i] + strlen(folder) + 1, name) != 0)
        insist(++i < MOST_FILES, "few names");
    snprintf(paths[i], sizeof paths[i], "%s/%s", folder, name);
    return paths[i];
}

const char *fuzz_file(const char *name, const void *bytes, size_t size) {
    const char *path = fuzz_path(name);
    remove(path); /* some file systems flush a file that was truncated */
    FILE *file = fopen(path, "wb");
    insist(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "a scratch file");
    return path;
}

bool fuzz_ok(ttrain_status status) {
    insist(status == TTRAIN_OK || (status == fuzz_error.status && fuzz_error.message[0] &&
                                   status != TTRAIN_ERROR_INTERNAL),
           "a refusal with its cause");
    if (status != TTRAIN_OK && getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "%s\n", fuzz_error.message);
    fuzz_error = (ttrain_error){0};
    return status == TTRAIN_OK;
}

void fuzz_require(ttrain_status status) {
    insist(status == TTRAIN_OK || status == TTRAIN_ERROR_MEMORY, "success");
}

static volatile double sink;

static void read_text(const char *text, void *context) {
    (void)context;
    sink = text ? (double)strlen(text) : 0;
}

static void read_predictions(const ttrain_predictions *given, void *context) {
    for (size_t i = 0; i < given->rows * given->outputs_per_row; i++)
        sink = given->values ? given->values[i] : given->outputs[i];
    for (size_t i = 0; given->classes && i < given->rows * given->classes_per_row; i++) {
        sink = given->probabilities[i];
        if (given->labels && given->classes[i] >= 0)
            read_text(given->labels[given->classes[i]], context);
    }
    for (size_t i = 0; given->target_names && i < given->outputs_per_row; i++)
        read_text(given->target_names[i], context);
    for (size_t i = 0; given->row_names && i < given->rows; i++)
        read_text(given->row_names[i], context);
}

static void read_report(const ttrain_report *report) {
    for (size_t i = 0; i < report->metric_count; i++)
        read_text(report->metrics[i].name, NULL);
    for (size_t i = 0; report->classes && i < report->class_count; i++)
        read_text(report->classes[i].label, NULL);
    for (size_t i = 0; report->targets && i < report->target_count; i++)
        read_text(report->targets[i].name, NULL);
}

ttrain_model_options fuzz_options(void) {
    return (ttrain_model_options){
        .size = sizeof(ttrain_model_options), .threads = 1, .warn = read_text, .inform = read_text};
}

bool fuzz_is_small(ttrain_model *model) {
    ttrain_inspection facts;
    if (!fuzz_ok(ttrain_inspect(model, &facts, &fuzz_error)))
        return false;
    if (facts.progress)
        read_report(facts.progress);
    return facts.flops_per_step <= MOST_FLOPS && facts.peak_bytes <= MOST_BYTES;
}

ttrain_data *fuzz_open_data(const char *path, const char *labels, ttrain_purpose purpose) {
    ttrain_data *data;
    ttrain_data_options options = {sizeof options, labels, purpose, NULL, 0};
    fuzz_ok(ttrain_data_open(&data, path, &options, &fuzz_error));
    return data;
}

void fuzz_apply(ttrain_model *model, const char *path, const char *labels) {
    ttrain_data *data = fuzz_open_data(path, NULL, TTRAIN_FOR_PREDICTION);
    ttrain_predict_options options = {sizeof options, .receive = read_predictions};
    if (data)
        fuzz_ok(ttrain_predict(model, data, &options, &fuzz_error));
    ttrain_data_free(data);

    const ttrain_report *report;
    data = fuzz_open_data(path, labels, TTRAIN_FOR_EVALUATION);
    if (data && fuzz_ok(ttrain_evaluate(model, data, &report, &fuzz_error)))
        read_report(report);
    ttrain_data_free(data);
}

typedef struct {
    ttrain_model *model;
    int steps;
} short_run;

static void cut_run_short(const ttrain_report *report, void *context) {
    short_run *run = context;
    read_report(report);
    if (report->event == TTRAIN_EVENT_STEP && ++run->steps == MOST_STEPS)
        ttrain_cancel(run->model);
}

bool fuzz_train(ttrain_model *model, const char *path, const char *labels,
                ttrain_train_options options) {
    options.size = sizeof options;
    options.progress = cut_run_short;
    options.context = &(short_run){model, 0};
    ttrain_data *data = fuzz_open_data(path, labels, TTRAIN_FOR_TRAINING);
    bool trained = data && fuzz_ok(ttrain_train(model, data, &options, NULL, &fuzz_error));
    ttrain_data_free(data);
    return trained;
}
