/* What ttrain.h promises to a program that embeds the library. */
#include "ttrain.h"

#include "cli/driver.h"
#include "support/allocations.h"
#include "support/calls.h"

#include <dlfcn.h>
#include <glob.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static ttrain_error error;

TestSuite(promises, .init = toy_enter, .fini = scratch_leave);

static const char small_spec[] =
    "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [\"$features\"]}},"
    " \"layers\": [{\"type\": \"linear\", \"out_features\": \"$classes\"}],"
    " \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\", \"lr\": 0.25}}";
static const float small_x[] = {0, 1, 2, 3, 4, NAN};
static const int32_t small_y[] = {1, 0};
static const ttrain_tensor small_rows[] = {{"x", small_x, TTRAIN_FLOAT32, 2, {2, 2}},
                                           {"y", small_y, TTRAIN_INT32, 1, {2}}};

/* Ownership */

enum { MOST_LOANS = 16 };
static struct {
    void *bytes;
    size_t size;
} loans[MOST_LOANS];
static size_t loan_count;

/* A copy that lasts only until the next `recall`. */
static void *lend(const void *bytes, size_t size) {
    cr_assert(loan_count < MOST_LOANS);
    loans[loan_count].size = size;
    loans[loan_count].bytes = malloc(size);
    return memcpy(loans[loan_count++].bytes, bytes, size);
}

static const char *lend_text(const char *text) {
    return lend(text, strlen(text) + 1);
}

static const char *const *lend_list(const char *text) {
    return (const char *const *)lend((const void *)(const char *[]){lend_text(text)}, sizeof text);
}

static void recall(ttrain_status status) {
    cr_assert(status == TTRAIN_OK, "%s", error.message);
    for (; loan_count; loan_count--)
        spoil_and_free(loans[loan_count - 1].bytes, loans[loan_count - 1].size);
}

static void ignore_message(const char *message, void *context) {
    (void)message, (void)context;
}

static ttrain_model *open_on_loans(void) {
    ttrain_model_options options = {
        sizeof options,
        .overrides = lend_list("train.steps=2"),
        .override_count = 1,
        .gemm = lend_text("native"),
        .inform = ignore_message,
        .init = lend_text("start.ttrain"),
        .reinit = lend_list("fc"),
        .reinit_count = 1,
    };
    ttrain_model *model;
    recall(
        ttrain_model_open(&model, lend_text("toy.json"), lend(&options, sizeof options), &error));
    return model;
}

static ttrain_data *open_data_on_loans(void) {
    ttrain_data_options options = {sizeof options, .labels = lend_text("y.npy")};
    ttrain_data *data;
    recall(ttrain_data_open(&data, lend_text("x.npy"), lend(&options, sizeof options), &error));
    return data;
}

/* Two models and two data handles, of which each has been used with both of the other kind. */
static void free_in_order(const int order[4]) {
    ttrain_model *models[] = {open_on_loans(), open_on_loans()};
    ttrain_data *data[] = {open_data_on_loans(), open_data_on_loans()};
    const ttrain_report *report;
    for (int i = 0; i < 2; i++) {
        ttrain_train_options options = {sizeof options, .validation = data[!i]};
        recall(ttrain_train(models[i], data[i], lend(&options, sizeof options), &report, &error));
    }
    double loss = ttrain_report_metric(report, "val_loss");
    for (int turn = 0; turn < 4; turn++) {
        int i = order[turn] % 2;
        if (order[turn] < 2) {
            ttrain_model_free(models[i]);
            models[i] = NULL;
        } else {
            ttrain_data_free(data[i]);
            data[i] = NULL;
        }
        ttrain_model *model = models[!models[0]];
        if (model && data[!data[0]]) {
            recall(ttrain_evaluate(model, data[!data[0]], &report, &error));
            cr_assert(ttrain_report_metric(report, "loss") == loss);
        } else if (model) {
            recall(ttrain_save(model, lend_text("left.ttrain"), true, &error));
        }
    }
}

Test(promises, handles_keep_nothing_of_the_callers_and_are_freed_in_any_order) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    make_toy_rows(1, x, y);
    write_npy("x.npy", TT_FLOAT32, TT_SHAPE(4, TOY_PIXELS), x);
    write_npy("y.npy", TT_INT64, TT_SHAPE(4), y);
    succeed(TRAIN_TOY " --steps 0 --out start.ttrain");
    for (int a = 0; a < 4; a++)
        for (int b = 0; b < 4; b++)
            for (int c = 0; c < 4; c++)
                if (a != b && a != c && b != c)
                    free_in_order((int[]){a, b, c, 6 - a - b - c});
}

/* Threads */

typedef struct {
    const char *gemm;
    char out[16];
    ttrain_error error;
} lone_run;

static void *train_alone(void *argument) {
    lone_run *run = argument;
    ttrain_model_options opening = {sizeof opening, .gemm = run->gemm, .threads = 2,
                                    .overrides = (const char *[]){"train.epochs=1"},
                                    .override_count = 1};
    ttrain_train_options options = {sizeof options, .out = run->out, .validation_share = 0.2,
                                    .replace = true};
    ttrain_model *model = NULL;
    ttrain_data *data = NULL;
    bool failed = ttrain_model_open(&model, "toy.json", &opening, &run->error) ||
                  ttrain_data_open(&data, "train.npz", NULL, &run->error) ||
                  ttrain_train(model, data, &options, NULL, &run->error) ||
                  ttrain_predict(model, data, NULL, &run->error);
    ttrain_model_free(model);
    ttrain_data_free(data);
    return failed ? run : NULL;
}

static void expect_same_bits_from_threads(const char *gemm) {
    enum { THREADS = 4 };
    lone_run alone = {gemm, .out = "alone.ttrain"}, runs[THREADS];
    cr_assert(!train_alone(&alone), "%s", alone.error.message);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert(pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES) == 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        runs[i] = (lone_run){.gemm = gemm};
        snprintf(runs[i].out, sizeof runs[i].out, "%d.ttrain", i);
        cr_assert(pthread_create(&threads[i], &attributes, train_alone, &runs[i]) == 0);
    }
    pthread_attr_destroy(&attributes);
    for (int i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        cr_expect(!failed, "%s", runs[i].error.message);
        cr_expect(files_equal(runs[i].out, alone.out));
    }
}

Test(promises, separate_handles_work_at_once_on_small_stacks) {
    expect_same_bits_from_threads("native");
    expect_same_bits_from_threads("openblas");
}

/* More threads would round otherwise, and the setting is the whole process's. */
Test(promises, openblas_keeps_to_one_thread_until_its_last_model_is_freed) {
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    cr_assert(library != NULL, "%s", dlerror());
    int (*get_threads)(void) = (int (*)(void))dlsym(library, "openblas_get_num_threads");
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(2);
    int hosts = get_threads();
    ttrain_model *first, *second;
    ttrain_model_options options = {sizeof options, .gemm = "openblas", .threads = 1};
    assert_ok(ttrain_model_open(&first, "toy.json", &options, &error));
    assert_ok(ttrain_model_open(&second, "toy.json", &options, &error));
    ttrain_model_free(first);
    cr_assert(get_threads() == 1);
    ttrain_model_free(second);
    cr_assert(get_threads() == hosts);
    dlclose(library);
}

static size_t count_threads_that_take(int signal_number) {
    glob_t found;
    cr_assert(glob("/proc/self/task/*/status", 0, NULL, &found) == 0);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        cr_assert(file != NULL);
        for (char line[256]; fgets(line, sizeof line, file);)
            if (strncmp(line, "SigBlk:", 7) == 0)
                count += !(strtoull(line + 7, NULL, 16) >> (signal_number - 1) & 1);
        fclose(file);
    }
    globfree(&found);
    return count;
}

Test(promises, workers_leave_signals_to_the_host) {
    size_t threads = count_entries("/proc/self/task"), takers = count_threads_that_take(SIGINT);
    ttrain_model *model;
    ttrain_data *data;
    ttrain_model_options options = {sizeof options, .threads = 3};
    assert_ok(ttrain_model_open(&model, "toy.json", &options, &error));
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    assert_ok(ttrain_train(model, data, NULL, NULL, &error));
    cr_assert(count_entries("/proc/self/task") == threads + 2);
    cr_assert(count_threads_that_take(SIGINT) == takers);
    ttrain_model_free(model);
    ttrain_data_free(data);
}

typedef struct {
    pthread_t caller;
    char events[64];
} event_trail;

static void note_event(const ttrain_report *report, void *context) {
    event_trail *trail = context;
    bool is_callers = pthread_equal(trail->caller, pthread_self());
    trail->events[strlen(trail->events)] = (is_callers ? "<.E>vp" : "??????")[report->event];
}

Test(promises, progress_comes_in_order_on_the_callers_thread) {
    ttrain_model *model;
    ttrain_data *data;
    assert_ok(ttrain_model_open(&model, "toy.json", NULL, &error));
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    event_trail trail = {.caller = pthread_self()};
    ttrain_train_options options = {sizeof options, .validation = data, .progress = note_event,
                                    .context = &trail};
    ttrain_cancel(model); /* which is kept for the next call, and for that alone */
    assert_ok(ttrain_train(model, data, &options, NULL, &error));
    assert_ok(ttrain_train(model, data, &options, NULL, &error));
    cr_assert(strcmp(trail.events, "<.><.......E.......E.......E>") == 0, "%s", trail.events);
    ttrain_model_free(model);
    ttrain_data_free(data);
}

static void cancel_when_done(const ttrain_report *report, void *model) {
    if (report->event == TTRAIN_EVENT_DONE)
        ttrain_cancel(model);
}

Test(promises, a_late_cancellation_spares_the_next_run) {
    ttrain_model *model;
    ttrain_data *data;
    assert_ok(ttrain_model_open(&model, "toy.json", NULL, &error));
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    ttrain_train_options options = {sizeof options, .progress = cancel_when_done, .context = model};
    const ttrain_report *report;
    assert_ok(ttrain_train(model, data, &options, NULL, &error));
    assert_ok(ttrain_train(model, data, NULL, &report, &error));
    cr_assert(report->ending == TTRAIN_FINISHED_EPOCHS);
    ttrain_model_free(model);
    ttrain_data_free(data);
}

/* Locale */

/* Compiled here, since a machine need not have any such locale installed. */
static void use_decimal_comma(void) {
    write_text("letters", "<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n"
                          "<U0000>..<U007F> /x00\nEND CHARMAP\n");
    write_text("numbers", "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"<U002E>\"\n"
                          "grouping 3\nEND LC_NUMERIC\n");
    char *words[] = {"localedef", "--quiet",   "--force", "-f", "./letters",
                     "-i",        "./numbers", "./comma", NULL};
    pid_t child;
    cr_assert(posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0);
    waitpid(child, NULL, 0); /* it fails, for lack of the other categories */
    setenv("LOCPATH", ".", 1);
    cr_assert(setlocale(LC_NUMERIC, "comma") && *localeconv()->decimal_point == ',');
    unsetenv("LOCPATH");
}

static void train_on_table(const char *length, const char *out) {
    const char *overrides[] = {"data.target=y", "optimizer.weight_decay=0.125", length};
    ttrain_model_options opening = {sizeof opening, .overrides = overrides,
                                    .override_count = TT_COUNT(overrides)};
    ttrain_train_options options = {sizeof options, .out = out, .resume = true};
    ttrain_model *model;
    ttrain_data *data;
    assert_ok(ttrain_model_open_memory(&model, small_spec, sizeof small_spec, &opening, &error));
    assert_ok(ttrain_data_open(&data, "t.csv", NULL, &error));
    assert_ok(ttrain_train(model, data, &options, NULL, &error));
    ttrain_model_free(model);
    ttrain_data_free(data);
}

Test(promises, the_hosts_locale_changes_no_file) {
    write_text("t.csv", "size,y\n1.5,0.5\n2.25e1,1.50\n0.12345678901234567890123,0.5\n");
    const char *outs[] = {"point.ttrain", "comma.ttrain"};
    for (size_t i = 0; i < 2; i++) {
        if (i == 1)
            use_decimal_comma();
        train_on_table("train.steps=0.0", outs[i]);
        train_on_table("train.steps=3", outs[i]);
    }
    setlocale(LC_NUMERIC, "C");
    cr_assert(files_equal(outs[0], outs[1]));
}

/* Failures */

Test(promises, refused_data_resolves_nothing) {
    ttrain_model *model;
    ttrain_data *wide, *data;
    ttrain_tensor refused[] = {{"x", small_x, TTRAIN_FLOAT32, 2, {2, 3}}, small_rows[1]};
    assert_ok(ttrain_model_open_memory(&model, small_spec, sizeof small_spec, NULL, &error));
    assert_ok(ttrain_data_from_tensors(&wide, refused, 2, &error));
    assert_ok(ttrain_data_from_tensors(&data, small_rows, 2, &error));
    assert_status(ttrain_train(model, wide, NULL, NULL, &error), TTRAIN_ERROR_DATA, "\"x\"");
    assert_ok(ttrain_train(model, data, NULL, NULL, &error));
    ttrain_model_free(model);
    ttrain_data_free(wide);
    ttrain_data_free(data);
}

#define RETRY_FOR_MEMORY(call)                                               \
    do {                                                                     \
        if ((call) == TTRAIN_OK)                                             \
            break;                                                           \
        cr_assert(error.status == TTRAIN_ERROR_MEMORY, "%s", error.message); \
        assert_ok(call);                                                     \
    } while (0)

/* Returns the trained model's loss. */
static double train_with_retries(void) {
    ttrain_model *model;
    ttrain_data *data;
    const ttrain_report *report;
    ttrain_model_options options = {sizeof options, .threads = 1};
    RETRY_FOR_MEMORY(
        ttrain_model_open_memory(&model, small_spec, sizeof small_spec, &options, &error));
    RETRY_FOR_MEMORY(ttrain_data_from_tensors(&data, small_rows, 2, &error));
    RETRY_FOR_MEMORY(ttrain_train(model, data, NULL, NULL, &error));
    RETRY_FOR_MEMORY(ttrain_save(model, "retried.ttrain", true, &error));
    RETRY_FOR_MEMORY(ttrain_evaluate(model, data, &report, &error));
    double loss = ttrain_report_metric(report, "loss");
    ttrain_model_free(model);
    ttrain_data_free(data);
    return loss;
}

Test(promises, a_call_that_ran_out_of_memory_can_be_repeated) {
    size_t before = allocation_count();
    double loss = train_with_retries();
    for (size_t i = 0, count = allocation_count() - before; i < count; i++) {
        fail_allocation(allocation_count() + i);
        cr_assert(train_with_retries() == loss, "after allocation %zu failed", i);
    }
}

Test(promises, null_arguments_are_refused) {
    ttrain_model *model, *no_model;
    ttrain_data *data, *no_data;
    const ttrain_report *report;
    assert_ok(ttrain_model_open(&model, "toy.json", NULL, &error));
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    ttrain_model_options overrides = {sizeof overrides, .override_count = 1};
    ttrain_model_options globs = {sizeof globs, .reinit_count = 1};
    ttrain_data_options paths = {sizeof paths, .more_path_count = 1};
    const ttrain_status statuses[] = {
        ttrain_model_open(NULL, "toy.json", NULL, NULL),
        ttrain_model_open(&no_model, NULL, NULL, NULL),
        ttrain_model_open(&no_model, "toy.json", &overrides, NULL),
        ttrain_model_open(&no_model, "toy.json", &globs, NULL),
        ttrain_model_open_memory(NULL, "{}", 2, NULL, NULL),
        ttrain_model_open_memory(&no_model, NULL, 2, NULL, NULL),
        ttrain_data_open(NULL, "train.npz", NULL, NULL),
        ttrain_data_open(&no_data, NULL, NULL, NULL),
        ttrain_data_open(&no_data, "train.npz", &paths, NULL),
        ttrain_data_from_tensors(NULL, small_rows, 2, NULL),
        ttrain_data_from_tensors(&no_data, NULL, 2, NULL),
        ttrain_save(NULL, "a.ttrain", false, NULL),
        ttrain_save(model, NULL, false, NULL),
        ttrain_export(NULL, "a.json", false, NULL),
        ttrain_export(model, NULL, false, NULL),
        ttrain_train(NULL, data, NULL, NULL, NULL),
        ttrain_train(model, NULL, NULL, NULL, NULL),
        ttrain_evaluate(NULL, data, &report, NULL),
        ttrain_evaluate(model, NULL, &report, NULL),
        ttrain_evaluate(model, data, NULL, NULL),
        ttrain_predict(NULL, data, NULL, NULL),
        ttrain_predict(model, NULL, NULL, NULL),
        ttrain_generate(NULL, NULL, NULL),
    };
    for (size_t i = 0; i < TT_COUNT(statuses); i++)
        cr_expect(statuses[i] == TTRAIN_ERROR_USAGE, "call %zu gave %d", i, statuses[i]);
    cr_assert(!no_model && !no_data);
    ttrain_cancel(NULL);
    assert_ok(ttrain_evaluate(model, data, &report, &error));
    cr_assert(isnan(ttrain_report_metric(NULL, "loss")) &&
              isnan(ttrain_report_metric(report, NULL)));
    ttrain_model_free(model);
    ttrain_data_free(data);
}
