/* Models and data from memory, and ttrain_save. */
#include "ttrain.h"

#include "support/calls.h"
#include "support/toy.h"

#include <math.h>
#include <stdlib.h>

static ttrain_model *model;
static ttrain_data *data;
static ttrain_error error;
static float x[TOY_ROWS][TOY_PIXELS];
static int64_t y[TOY_ROWS];
static ttrain_tensor tensors[2];

static void make_buffers(void) {
    toy_enter();
    make_toy_rows(1, x, y);
    tensors[0] = (ttrain_tensor){"x", x, TTRAIN_FLOAT32, 2, {TOY_ROWS, TOY_PIXELS}};
    tensors[1] = (ttrain_tensor){"y", y, TTRAIN_INT64, 1, {TOY_ROWS}};
}

static void free_handles(void) {
    ttrain_model_free(model);
    ttrain_data_free(data);
    model = NULL;
    data = NULL;
}

static void drop_buffers(void) {
    free_handles();
    scratch_leave();
}

TestSuite(buffers, .init = make_buffers, .fini = drop_buffers);

/* From bytes that are not aligned, and are gone once the call has returned. */
static void open_from_memory(const char *path, const ttrain_model_options *options) {
    size_t size;
    char *bytes = read_file(path, &size);
    memmove(bytes + 1, bytes, size);
    ttrain_model_free(model);
    assert_ok(ttrain_model_open_memory(&model, bytes + 1, size, options, &error));
    spoil_and_free(bytes, size + 1);
}

static void open_from_file(const char *path, const ttrain_model_options *options) {
    ttrain_model_free(model);
    assert_ok(ttrain_model_open(&model, path, options, &error));
}

static void train_into(const char *out) {
    assert_ok(ttrain_train(model, data,
                           &(ttrain_train_options){sizeof(ttrain_train_options), .out = out}, NULL,
                           &error));
}

static void predict_into(const char *out) {
    ttrain_predict_options options = {sizeof options, .out = out, .replace = true};
    assert_ok(ttrain_predict(model, data, &options, &error));
}

static void expect_saved_model_to_predict_the_same(void) {
    assert_ok(ttrain_save(model, "saved.ttrain", true, &error));
    predict_into("before.npy");
    open_from_file("saved.ttrain", NULL);
    predict_into("after.npy");
    cr_assert(files_equal("before.npy", "after.npy"));
}

Test(buffers, a_run_from_memory_is_the_run_from_files) {
    open_from_file("toy.json", NULL);
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    train_into("files.ttrain");
    free_handles();

    char name[] = "x";
    tensors[0].name = name;
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    name[0] = '?';
    memset(x, 0xff, sizeof x);
    memset(y, 0xff, sizeof y);
    memset(tensors, 0xff, sizeof tensors);
    open_from_memory("toy.json", NULL);
    train_into("memory.ttrain");
    cr_assert(files_equal("files.ttrain", "memory.ttrain"));
}

Test(buffers, tensors_are_scaled_and_settle_the_spec) {
    static const char spec[] =
        "{\"format\": 1, \"inputs\": {\"pixels\": {\"shape\": [\"$features\"]}},"
        " \"layers\": [{\"type\": \"linear\", \"out_features\": \"$classes\"}],"
        " \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"},"
        " \"data\": {\"divide_by\": 255}}";
    static const uint8_t pixels[] = {0, 50, 100, 150, 200, 250};
    static const int32_t labels[] = {4, 0};
    write_npz("d.npz",
              (fixture_array[]){{"pixels", TT_UINT8, TT_SHAPE(2, 3), pixels},
                                {"y", TT_INT32, TT_SHAPE(2), labels}},
              2, false);
    assert_ok(ttrain_model_open_memory(&model, spec, strlen(spec), NULL, &error));
    assert_status(ttrain_save(model, "early.ttrain", false, &error), TTRAIN_ERROR_SPEC,
                  "comes from the data");
    assert_ok(ttrain_data_open(&data, "d.npz", NULL, &error));
    train_into("files.ttrain");
    free_handles();

    ttrain_tensor given[] = {{"y", labels, TTRAIN_INT32, 1, {2}},
                             {"pixels", pixels, TTRAIN_UINT8, 2, {2, 3}}};
    assert_ok(ttrain_data_from_tensors(&data, given, 2, &error));
    assert_ok(ttrain_model_open_memory(&model, spec, sizeof spec, NULL, &error));
    train_into("memory.ttrain");
    cr_assert(files_equal("files.ttrain", "memory.ttrain"));
}

Test(buffers, wrong_descriptions_are_refused) {
    const struct {
        ttrain_tensor tensor;
        ttrain_status status;
        const char *message;
    } cases[] = {
        {{NULL, y, TTRAIN_INT64, 1, {1}}, TTRAIN_ERROR_USAGE, "tensors[1] has no name"},
        {{"x", y, TTRAIN_INT64, 1, {1}}, TTRAIN_ERROR_USAGE, "\"x\": it is given twice"},
        {{"y", NULL, TTRAIN_INT64, 1, {1}}, TTRAIN_ERROR_USAGE, "\"y\": its data is NULL"},
        {{"y", y, TTRAIN_UINT8 + 1, 1, {1}}, TTRAIN_ERROR_USAGE, "unknown dtype 4"},
        {{"y", y, TTRAIN_INT64, 0, {1}}, TTRAIN_ERROR_USAGE, "expected a rank from 1 to 8"},
        {{"y", y, TTRAIN_INT64, 9, {1}}, TTRAIN_ERROR_USAGE, "found 9"},
        {{"y", y, TTRAIN_INT64, 1, {-1}}, TTRAIN_ERROR_USAGE, "negative length"},
        {{"y", y, TTRAIN_INT64, 2, {INT64_MAX, 2}}, TTRAIN_ERROR_USAGE, "too large"},
        {{"y", y, TTRAIN_INT64, 2, {3}}, TTRAIN_ERROR_DATA, "its shape is [3, 0]"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        tensors[1] = cases[i].tensor;
        assert_status(ttrain_data_from_tensors(&data, tensors, 2, &error), cases[i].status,
                      cases[i].message);
        cr_assert(!data);
    }
    assert_status(ttrain_data_from_tensors(&data, tensors, 0, &error), TTRAIN_ERROR_USAGE,
                  "at least one");
}

static void expect_unfit(size_t count, const char *message) {
    ttrain_data *unfit;
    assert_ok(ttrain_data_from_tensors(&unfit, tensors, count, &error));
    assert_status(ttrain_train(model, unfit, NULL, NULL, &error), TTRAIN_ERROR_DATA, message);
    ttrain_data_free(unfit);
}

Test(buffers, values_are_checked_and_a_refusal_leaves_the_model_as_it_was) {
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    open_from_file("toy.json", NULL);
    expect_unfit(1, "it has no tensor \"y\", but has \"x\"");
    y[7] = 77;
    expect_unfit(2, "77");
    tensors[1].shape[0] = 5;
    expect_unfit(2, "the tensor \"y\" has 5 rows, but the tensor \"x\" has 100");
    x[3][2] = NAN;
    expect_unfit(2, "the tensor \"x\"");
    tensors[0].shape[1] = 63;
    expect_unfit(2, "63");
    train_into("tried.ttrain");
    open_from_file("toy.json", NULL);
    train_into("fresh.ttrain");
    cr_assert(files_equal("tried.ttrain", "fresh.ttrain"));
}

Test(buffers, a_checkpoint_opens_from_memory_as_from_its_file) {
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    open_from_file("toy.json", NULL);
    train_into("run.ttrain");
    for (size_t new_heads = 0; new_heads <= 1; new_heads++) {
        ttrain_model_options options = {sizeof options, .reinit = (const char *[]){"fc"},
                                        .reinit_count = new_heads};
        open_from_file("run.ttrain", &options);
        predict_into("file.npy");
        open_from_memory("run.ttrain", &options);
        predict_into("memory.npy");
        cr_assert(files_equal("file.npy", "memory.npy"));
    }
    size_t size;
    char *bytes = read_file("run.ttrain", &size);
    ttrain_model *other;
    assert_status(ttrain_model_open_memory(&other, bytes, size - 30, NULL, &error),
                  TTRAIN_ERROR_CHECKPOINT, "the model in memory: ");
    assert_status(ttrain_model_open_memory(&other, "", 0, NULL, &error), TTRAIN_ERROR_SPEC,
                  "found nothing");
    free(bytes);
}

Test(buffers, a_model_is_saved_as_it_stands) {
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    open_from_file("toy.json", NULL);
    expect_saved_model_to_predict_the_same();
    train_into("run.ttrain");
    expect_saved_model_to_predict_the_same();
    train_into("from_saved.ttrain");
    open_from_file("run.ttrain", NULL);
    train_into("from_run.ttrain");
    cr_assert(files_equal("from_saved.ttrain", "from_run.ttrain"));

    open_from_file("toy.json",
                   &(ttrain_model_options){sizeof(ttrain_model_options), .init = "run.ttrain"});
    expect_saved_model_to_predict_the_same();
    open_from_file("run.ttrain", NULL);
    predict_into("run.npy");
    cr_assert(files_equal("run.npy", "after.npy"));

    ttrain_train_options resuming = {sizeof resuming, .out = "saved.ttrain", .resume = true};
    assert_status(ttrain_train(model, data, &resuming, NULL, &error), TTRAIN_ERROR_MISMATCH,
                  "holds weights but no run");
}

/* Such a file has a run's record and an optimizer's states, and is still no run. */
Test(buffers, what_the_caller_changed_after_a_run_is_saved) {
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    open_from_file("toy.json", NULL);
    train_into(NULL);
    ttrain_set_training(model, true);
    assert_ok(ttrain_forward(model, tensors, 2, NULL, NULL, &error));
    assert_ok(ttrain_backward(model, NULL, 0, &error));
    assert_ok(ttrain_step(model, &error));
    float bias[TOY_CLASSES] = {1, 2, 3};
    assert_ok(ttrain_set_parameter(model, "fc.bias", bias, TOY_CLASSES, &error));
    expect_saved_model_to_predict_the_same();
    memset(bias, 0, sizeof bias);
    assert_ok(ttrain_get_parameter(model, "fc.bias", bias, TOY_CLASSES, &error));
    cr_assert(bias[0] == 1 && bias[1] == 2 && bias[2] == 3);

    ttrain_train_options resuming = {sizeof resuming, .out = "saved.ttrain", .resume = true};
    assert_status(ttrain_train(model, data, &resuming, NULL, &error), TTRAIN_ERROR_MISMATCH,
                  "holds weights but no run");
    train_into("next.ttrain");
}

Test(buffers, what_a_table_taught_is_saved) {
    write_text("t.csv", "size,kind,y\n1.5,a,no\n20,b,yes\n3,a,no\n40,c,yes\n");
    write_text("t.json",
               "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [\"$features\"]}},"
               " \"layers\": [{\"type\": \"linear\", \"out_features\": \"$classes\"}],"
               " \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"},"
               " \"data\": {\"target\": \"y\"}}");
    open_from_file("t.json", NULL);
    assert_ok(ttrain_data_open(&data, "t.csv", NULL, &error));
    train_into(NULL);
    ttrain_data_free(data);
    write_text("new.csv", "size,kind\n7,c\n");
    ttrain_data_options options = {sizeof options, .purpose = TTRAIN_FOR_PREDICTION};
    assert_ok(ttrain_data_open(&data, "new.csv", &options, &error));
    expect_saved_model_to_predict_the_same();
}

Test(buffers, a_save_keeps_a_good_file) {
    assert_ok(ttrain_data_from_tensors(&data, tensors, 2, &error));
    const char *ruin[] = {"optimizer={\"type\": \"sgd\", \"lr\": 1e300}"};
    open_from_file("toy.json", &(ttrain_model_options){sizeof(ttrain_model_options),
                                                       .overrides = ruin, .override_count = 1});
    assert_ok(ttrain_save(model, "a.ttrain", false, &error));
    assert_ok(ttrain_save(model, "b.ttrain", false, &error));
    assert_status(ttrain_train(model, data, NULL, NULL, &error), TTRAIN_ERROR_DIVERGED, "step");
    assert_status(ttrain_save(model, "a.ttrain", false, &error), TTRAIN_ERROR_EXISTS, "a.ttrain");
    assert_status(ttrain_save(model, "a.ttrain", true, &error), TTRAIN_ERROR_DIVERGED,
                  "not finite");
    assert_status(ttrain_save(model, "toy.json", true, &error), TTRAIN_ERROR_USAGE, ".ttrain");
    cr_assert(files_equal("a.ttrain", "b.ttrain"));
}
