#include "ttrain.h"

#include "support/toy.h"

#include <criterion/criterion.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

static ttrain_model *model;
static ttrain_data *data;
static ttrain_error error;

static void open_toy(void) {
    toy_enter();
    cr_assert(ttrain_model_open(&model, "toy.json", NULL, &error) == TTRAIN_OK, "%s",
              error.message);
    cr_assert(ttrain_data_open(&data, "train.npz", NULL, &error) == TTRAIN_OK, "%s", error.message);
}

static void close_toy(void) {
    ttrain_model_free(model);
    ttrain_data_free(data);
    scratch_leave();
}

TestSuite(api, .init = open_toy, .fini = close_toy);

static void count_hits(const ttrain_predictions *batch, void *context) {
    for (size_t row = 0; row < batch->rows; row++)
        *(int *)context += batch->classes[row] == (int32_t)((batch->first_row + row) % TOY_CLASSES);
}

Test(api, trains_in_memory_and_outlives_its_data) {
    size_t files = count_entries(".");
    cr_assert(ttrain_train(model, data, NULL, NULL, NULL) == TTRAIN_OK);
    cr_assert(count_entries(".") == files);
    ttrain_data_free(data);
    cr_assert(ttrain_data_open(&data, "test.npz", NULL, NULL) == TTRAIN_OK);

    const ttrain_report *report;
    cr_assert(ttrain_evaluate(model, data, &report, NULL) == TTRAIN_OK);
    double accuracy = ttrain_report_metric(report, "accuracy");
    cr_assert(accuracy > 0.95 && isnan(ttrain_report_metric(report, "rmse")));
    int hits = 0;
    ttrain_predict_options options = {sizeof options, .receive = count_hits, .context = &hits};
    cr_assert(ttrain_predict(model, data, &options, NULL) == TTRAIN_OK);
    cr_assert((double)hits / TOY_ROWS == accuracy);
}

Test(api, a_second_run_on_a_handle_is_one_from_its_checkpoint) {
    ttrain_train_options options = {sizeof options, .out = "first.ttrain"};
    cr_assert(ttrain_train(model, data, &options, NULL, NULL) == TTRAIN_OK);
    options.out = "same.ttrain";
    cr_assert(ttrain_train(model, data, &options, NULL, NULL) == TTRAIN_OK);
    ttrain_model_free(model);
    cr_assert(ttrain_model_open(&model, "first.ttrain", NULL, NULL) == TTRAIN_OK);
    options.out = "opened.ttrain";
    cr_assert(ttrain_train(model, data, &options, NULL, NULL) == TTRAIN_OK);
    cr_assert(files_equal("same.ttrain", "opened.ttrain"));
}

/* Extending builds the model anew, and the lack of an optimizer shows only once that is loaded. */
Test(api, a_run_that_fails_to_start_leaves_the_starting_weights) {
    ttrain_train_options options = {sizeof options, .out = "first.ttrain"};
    cr_assert(ttrain_train(model, data, &options, NULL, NULL) == TTRAIN_OK);
    ttrain_model_free(model);
    ttrain_model_options opening = {sizeof opening, .init = "first.ttrain",
                                    .overrides = (const char *[]){"optimizer=null"},
                                    .override_count = 1};
    cr_assert(ttrain_model_open(&model, "toy.json", &opening, NULL) == TTRAIN_OK);
    options = (ttrain_train_options){sizeof options, .out = "second.ttrain", .extend = true};
    cr_assert(ttrain_train(model, data, &options, NULL, &error) != TTRAIN_OK);
    cr_assert(strstr(error.message, "--set optimizer.type"), "%s", error.message);
    const ttrain_report *report;
    cr_assert(ttrain_evaluate(model, data, &report, &error) == TTRAIN_OK, "%s", error.message);
    cr_assert(ttrain_report_metric(report, "accuracy") > 0.95);
}

static void *cancel_model(void *unused) {
    ttrain_cancel(model);
    return unused;
}

static void cancel_after_step_4(const ttrain_report *report, void *context) {
    pthread_t thread;
    if (report->event == TTRAIN_EVENT_STEP && report->step == 4 &&
        pthread_create(&thread, NULL, cancel_model, context) == 0)
        pthread_join(thread, NULL);
}

Test(api, another_thread_cancels_one_call) {
    const ttrain_report *report;
    ttrain_train_options options = {sizeof options, .out = "run.ttrain", .resume = true,
                                    .progress = cancel_after_step_4};
    cr_assert(ttrain_train(model, data, &options, &report, NULL) == TTRAIN_OK);
    cr_assert(report->ending == TTRAIN_STOPPED_CANCELLED && report->step == 5);
    cr_assert(ttrain_train(model, data, &options, &report, NULL) == TTRAIN_OK);
    cr_assert(report->ending == TTRAIN_FINISHED_EPOCHS && report->rows == 3 * TOY_ROWS - 5 * 16);
}

Test(api, option_structs_may_be_older_or_newer) {
    ttrain_train_options older = {offsetof(ttrain_train_options, time_limit), .time_limit = -1};
    cr_assert(ttrain_train(model, data, &older, NULL, NULL) == TTRAIN_OK);
    struct {
        ttrain_train_options known;
        int64_t added;
    } newer = {.known.size = sizeof newer};
    cr_assert(ttrain_train(model, data, &newer.known, NULL, NULL) == TTRAIN_OK);
    newer.added = 1;
    cr_assert(ttrain_train(model, data, &newer.known, NULL, NULL) == TTRAIN_ERROR_UNSUPPORTED);
    older.size = 0;
    cr_assert(ttrain_train(model, data, &older, NULL, NULL) == TTRAIN_ERROR_USAGE);
}

Test(api, wrong_calls_are_statuses) {
    ttrain_model *other = model;
    cr_assert(ttrain_model_open(&other, "gone.json", NULL, &error) == TTRAIN_ERROR_IO && !other);
    cr_assert(strstr(error.message, "gone.json"));
    cr_assert(ttrain_model_open(&other, NULL, NULL, NULL) == TTRAIN_ERROR_USAGE);
    cr_assert(ttrain_train(NULL, data, NULL, NULL, NULL) == TTRAIN_ERROR_USAGE);
    cr_assert(ttrain_predict(model, NULL, NULL, NULL) == TTRAIN_ERROR_USAGE);
    cr_assert(ttrain_export(model, "toy.json", false, NULL) == TTRAIN_ERROR_EXISTS);
    ttrain_data_free(data);
    ttrain_data_options options = {sizeof options, .purpose = TTRAIN_FOR_PREDICTION};
    cr_assert(ttrain_data_open(&data, "train.npz", &options, NULL) == TTRAIN_OK);
    cr_assert(ttrain_train(model, data, NULL, NULL, NULL) == TTRAIN_ERROR_USAGE);
}
