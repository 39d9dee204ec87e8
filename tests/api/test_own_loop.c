#include "ttrain_tools.h"

#include "base/random.h"
#include "support/allocations.h"
#include "support/expect.h"
#include "support/toy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static ttrain_model *model;
static ttrain_error error;
static float pixels[TOY_ROWS][TOY_PIXELS];
static int64_t labels[TOY_ROWS], ids[TOY_ROWS][4];

#define assert_ok(call) assert_succeeds((call) == TTRAIN_OK)
#define assert_fails(call, status, text) assert_refused((call) == TTRAIN_OK, status, text)
#define assert_misuse(call, text) assert_fails(call, TTRAIN_ERROR_USAGE, text)

/* Opens `model` in training mode. The arguments are a path and overrides. */
#define OPEN(...) open_for_loop((const char *[]){__VA_ARGS__, NULL})

static void open_for_loop(const char *const *words) {
    ttrain_model_options options = {sizeof options, .overrides = words + 1, .threads = 2};
    while (words[1 + options.override_count])
        options.override_count++;
    ttrain_model_free(model);
    assert_ok(ttrain_model_open(&model, words[0], &options, &error));
    ttrain_set_training(model, true);
}

static void write_spec(const char *path, const char *input, const char *layers, const char *rest) {
    char text[2048];
    snprintf(text, sizeof text, "{\"format\": 1, \"inputs\": {\"x\": %s}, \"layers\": [%s], %s}",
             input, layers, rest);
    write_text(path, text);
}

static void enter_loop_test(void) {
    toy_enter();
    make_toy_rows(1, pixels, labels);
    for (size_t i = 0; i < (size_t)TOY_ROWS * 4; i++)
        ids[i / 4][i % 4] = (int64_t)(tt_random_bits(5, i) % 200);
    static const char classifies[] =
        "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adamw\"},"
        "\"train\": {\"batch_size\": 16}";
    write_spec("norm.json", "{\"shape\": [64]}",
               "{\"type\": \"linear\", \"name\": \"a\", \"out_features\": 8},"
               "{\"type\": \"batch_norm1d\", \"name\": \"bn\"}, {\"type\": \"dropout\"},"
               "{\"type\": \"linear\", \"name\": \"b\", \"out_features\": 8},"
               "{\"type\": \"linear\", \"name\": \"tied\", \"out_features\": 8, \"share\": \"b\"}",
               classifies);
    write_spec("ids.json", "{\"shape\": [4], \"dtype\": \"int64\"}",
               "{\"type\": \"embedding\", \"name\": \"table\", \"num_embeddings\": 200,"
               " \"embedding_dim\": 2, \"sparse\": true}, {\"type\": \"flatten\"},"
               "{\"type\": \"linear\", \"out_features\": 3}",
               classifies);
    write_spec("line.json", "{\"shape\": [\"$features\"]}",
               "{\"type\": \"linear\", \"name\": \"fc\", \"out_features\": 1}",
               "\"loss\": {\"type\": \"mse\"}, \"optimizer\": {\"type\": \"sgd\", \"lr\": 0.5}");
}

static void leave_loop_test(void) {
    ttrain_model_free(model);
    scratch_leave();
}

TestSuite(own_loop, .init = enter_loop_test, .fini = leave_loop_test);

typedef struct {
    ttrain_tensor tensors[2];
} toy_batch;

static toy_batch rows_from(int first, int count, bool of_ids) {
    ttrain_tensor floats = {"x", pixels[first], TTRAIN_FLOAT32, 2, {count, TOY_PIXELS}},
                  integers = {"x", ids[first], TTRAIN_INT64, 2, {count, 4}};
    return (toy_batch){
        {of_ids ? integers : floats, {"y", labels + first, TTRAIN_INT64, 1, {count}}}};
}

static void pass_through(toy_batch batch) {
    assert_ok(ttrain_forward(model, batch.tensors, 2, NULL, NULL, &error));
    assert_ok(ttrain_backward(model, NULL, 0, &error));
}

/* On the batches that a run without shuffling takes. */
static void take_steps(int first, int end, bool of_ids) {
    for (int step = first; step < end; step++) {
        int row = step % TOY_STEPS_PER_EPOCH * 16;
        pass_through(rows_from(row, TT_MIN(16, TOY_ROWS - row), of_ids));
        assert_ok(ttrain_step(model, &error));
        ttrain_zero_gradients(model);
    }
}

static void run_training(bool of_ids) {
    ttrain_data *data;
    assert_ok(ttrain_data_from_tensors(&data, rows_from(0, TOY_ROWS, of_ids).tensors, 2, &error));
    assert_ok(ttrain_train(model, data, NULL, NULL, &error));
    ttrain_data_free(data);
}

static void keep_weights(void) {
    assert_ok(ttrain_export(model, "kept.safetensors", true, &error));
}

static bool has_kept_weights(void) {
    assert_ok(ttrain_export(model, "now.safetensors", true, &error));
    return files_equal("kept.safetensors", "now.safetensors");
}

static float scalar_of(const char *name) {
    float value;
    assert_ok(ttrain_get_parameter(model, name, &value, 1, &error));
    return value;
}

Test(own_loop, gives_the_bits_of_a_run) {
    static const char *const cases[][3] = {
        {"toy.json", "data.divide_by=3", "schedule={\"type\": \"cosine\", \"warmup_steps\": 2}"},
        {"toy.json", "train.clip_grad_norm=0.1", "train.freeze=[\"conv.*\"]"},
        {"toy.json", "lora={\"match\": [\"fc\"], \"dropout\": 0.1}", "train.clip_grad_norm=0.1"},
        {"norm.json", "optimizer.type=sgd", "schedule.type=one_cycle"},
        {"norm.json", "optimizer.groups=[{\"match\": [\"*.bias\"], \"lr\": 0.1}]"},
        {"ids.json", "train.clip_grad_norm=0.1"},
        {"ids.json", "optimizer={\"type\": \"sgd\", \"momentum\": 0.9}"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        bool of_ids = strcmp(cases[i][0], "ids.json") == 0;
        OPEN(cases[i][0], "train.shuffle=false", "train.steps=10", cases[i][1], cases[i][2]);
        run_training(of_ids);
        keep_weights();
        OPEN(cases[i][0], "train.steps=10", cases[i][1], cases[i][2]);
        take_steps(0, 10, of_ids);
        cr_assert(has_kept_weights(), "case %zu", i);
    }
}

/* Changing between the two runs the forward pass again, which must not show. */
Test(own_loop, takes_a_callers_gradient_as_the_specs) {
    enum { ROWS = 16, COUNT = ROWS * 8, WEIGHTS = 8 * TOY_PIXELS };
    float gradient[COUNT], sums[2][WEIGHTS];
    const float *target = pixels[50];
    ttrain_tensor batch[] = {rows_from(0, ROWS, false).tensors[0],
                             {"y", target, TTRAIN_FLOAT32, 2, {ROWS, 8}}},
                  output;
    for (int own = 0; own < 2; own++) {
        OPEN("norm.json", "loss.type=mse");
        for (int pass = 0; pass < 3; pass++) {
            double loss, squares = 0;
            assert_ok(ttrain_forward(model, batch, 2, &output, &loss, &error));
            for (int i = 0; i < COUNT; i++) {
                float miss = ((const float *)output.data)[i] - target[i];
                gradient[i] = 2 * miss / COUNT;
                squares += miss * miss;
            }
            cr_assert(fabs(loss - squares / COUNT) < 1e-5);
            bool brings = own && pass < 2;
            assert_ok(ttrain_backward(model, brings ? gradient : NULL, brings ? COUNT : 0, &error));
        }
        cr_assert(scalar_of("bn.num_batches_tracked") == 3);
        assert_ok(ttrain_get_gradient(model, "a.weight", sums[own], WEIGHTS, &error));
    }
    cr_assert(sums[0][0] != 0);
    for (int i = 0; i < WEIGHTS; i++)
        cr_assert(sums[0][i] == sums[1][i]);
}

/* Of y = 2x + 1 at x = 3, which the loss takes to be 6: the gradients are 6 and 2. */
static void pass_through_line(void) {
    ttrain_tensor batch[] = {{"x", (float[]){3}, TTRAIN_FLOAT32, 2, {1, 1}},
                             {"y", (float[]){6}, TTRAIN_FLOAT32, 1, {1}}};
    assert_ok(ttrain_forward(model, batch, 1, NULL, NULL, &error));
    assert_ok(ttrain_set_parameter(model, "fc.weight", (float[]){2}, 1, &error));
    assert_ok(ttrain_set_parameter(model, "fc.bias", (float[]){1}, 1, &error));
    pass_through((toy_batch){{batch[0], batch[1]}});
}

Test(own_loop, adds_gradients_up_until_they_are_zeroed) {
    OPEN("line.json");
    pass_through_line();
    pass_through_line();
    assert_ok(ttrain_step(model, &error));
    cr_assert(scalar_of("fc.weight") == -4 && scalar_of("fc.bias") == -1);
    assert_ok(ttrain_set_learning_rate(model, 0.25, &error));
    assert_ok(ttrain_step(model, &error));
    cr_assert(scalar_of("fc.weight") == -7);

    float gradient;
    ttrain_zero_gradients(model);
    assert_ok(ttrain_get_gradient(model, "fc.weight", &gradient, 1, &error));
    cr_assert(gradient == 0);
    assert_ok(ttrain_set_gradient(model, "fc.bias", (float[]){10}, 1, &error));
    pass_through_line();
    assert_ok(ttrain_step(model, &error));
    cr_assert(scalar_of("fc.weight") == 0.5F && scalar_of("fc.bias") == -2);
}

Test(own_loop, passes_over_parameters_without_a_gradient) {
    OPEN("line.json", "optimizer.weight_decay=1");
    pass_through_line();
    ttrain_zero_gradients(model);
    assert_ok(ttrain_set_gradient(model, "fc.bias", (float[]){3}, 1, &error));
    assert_ok(ttrain_step(model, &error));
    cr_assert(scalar_of("fc.weight") == 2 && scalar_of("fc.bias") == -1);
}

Test(own_loop, a_set_rate_replaces_the_schedule_and_keeps_the_groups_ratios) {
    OPEN("line.json", "schedule.type=cosine",
         "optimizer.groups=[{\"match\": [\"*.bias\"], \"lr\": 2}]");
    pass_through_line();
    assert_fails(ttrain_step(model, &error), TTRAIN_ERROR_SPEC, "train.steps=N");
    assert_misuse(ttrain_set_learning_rate(model, NAN, &error), "a finite learning rate");
    assert_ok(ttrain_set_learning_rate(model, 0.25, &error));
    assert_ok(ttrain_step(model, &error));
    cr_assert(scalar_of("fc.weight") == 0.5F && scalar_of("fc.bias") == -1);
}

Test(own_loop, keeps_a_sparse_gradient_through_a_step_and_a_copy) {
    float before[400], after[400];
    for (int copies = 0; copies < 2; copies++) {
        OPEN("ids.json");
        take_steps(0, 1, true);
        pass_through(rows_from(20, 1, true));
        assert_ok(ttrain_get_gradient(model, "table.weight", before, 400, &error));
        if (copies)
            assert_ok(ttrain_set_gradient(model, "table.weight", before, 400, &error));
        assert_ok(ttrain_step(model, &error));
        assert_ok(ttrain_get_gradient(model, "table.weight", after, 400, &error));
        int moved = 0;
        for (int i = 0; i < 400; i++) {
            cr_assert(before[i] == after[i]);
            moved += before[i] != 0;
        }
        cr_assert(moved == 8);
        if (!copies)
            keep_weights();
    }
    cr_assert(has_kept_weights());
}

static void compare_prediction(const ttrain_predictions *batch, void *context) {
    for (size_t i = 0; i < batch->rows * batch->outputs_per_row; i++)
        cr_assert(batch->outputs[i] == ((const float *)context)[i]);
}

Test(own_loop, evaluation_mode_predicts_as_predict_does) {
    OPEN("toy.json", "data.divide_by=255", "data.mean=[0.2]");
    ttrain_set_training(model, false);
    ttrain_tensor bytes = {"x", pixels, TTRAIN_UINT8, 3, {5, 8, 8}}, output;
    double loss;
    assert_ok(ttrain_forward(model, &bytes, 1, &output, &loss, &error));
    cr_assert(isnan(loss) && output.rank == 2 && output.shape[0] == 5 && output.shape[1] == 3);
    ttrain_data *data;
    assert_ok(ttrain_data_from_tensors(&data, &bytes, 1, &error));
    ttrain_predict_options options = {sizeof options, .receive = compare_prediction,
                                      .context = (void *)output.data};
    assert_ok(ttrain_predict(model, data, &options, &error));
    ttrain_data_free(data);
}

Test(own_loop, each_training_forward_draws_masks_and_updates_statistics) {
    OPEN("norm.json");
    double losses[4];
    for (int i = 0; i < 4; i++) {
        ttrain_set_training(model, i < 2);
        assert_ok(
            ttrain_forward(model, rows_from(0, 9, false).tensors, 2, NULL, &losses[i], &error));
    }
    cr_assert(losses[0] != losses[1] && losses[2] == losses[3]);
    cr_assert(scalar_of("bn.num_batches_tracked") == 2);
}

Test(own_loop, takes_any_length_and_allocates_only_for_a_new_shape) {
    write_spec("open.json", "{\"shape\": [null, 2]}", "{\"type\": \"linear\", \"out_features\": 1}",
               "\"optimizer\": {\"type\": \"adam\"}");
    OPEN("open.json");
    size_t allocations = 0;
    for (int i = 0; i < 40; i++) {
        int length = i < 20 ? 1 + i : 1 + i % 8;
        if (i == 28)
            allocations = allocation_count();
        ttrain_tensor batch = {"x", pixels, TTRAIN_FLOAT32, 3, {3, length, 2}}, output;
        assert_ok(ttrain_forward(model, &batch, 1, &output, NULL, &error));
        cr_assert(output.shape[1] == length);
        assert_ok(ttrain_backward(model, output.data, 3 * (size_t)length, &error));
        assert_ok(ttrain_step(model, &error));
        ttrain_zero_gradients(model);
    }
    cr_assert(allocation_count() == allocations);
}

Test(own_loop, does_without_an_input_that_only_the_loss_needs) {
    write_text(
        "pair.json",
        "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [1]}, \"z\": {\"shape\": [1]}},"
        " \"layers\": [{\"type\": \"linear\", \"name\": \"other\", \"inputs\": [\"z\"],"
        "  \"out_features\": 1}, {\"type\": \"linear\", \"name\": \"fc\", \"inputs\": [\"x\"],"
        "  \"out_features\": 1}], \"loss\": {\"type\": \"mse\", \"target\": \"other\"},"
        " \"optimizer\": {\"type\": \"adamw\"}}");
    OPEN("pair.json");
    ttrain_tensor batch[] = {{"x", pixels[0], TTRAIN_FLOAT32, 1, {4}},
                             {"z", pixels[1], TTRAIN_FLOAT32, 1, {4}}};
    for (size_t count = 2; count > 0; count--) {
        float before = scalar_of("other.bias");
        double loss;
        assert_ok(ttrain_forward(model, batch, count, NULL, &loss, &error));
        cr_assert(!isnan(loss) == (count == 2));
        assert_ok(
            ttrain_backward(model, count == 1 ? pixels[2] : NULL, count == 1 ? 4 : 0, &error));
        assert_ok(ttrain_step(model, &error));
        ttrain_zero_gradients(model);
        cr_assert((scalar_of("other.bias") != before) == (count == 2));
    }
    ttrain_set_training(model, false);
    assert_ok(ttrain_forward(model, batch, 1, NULL, NULL, &error));
}

Test(own_loop, names_tensors_in_pytorchs_order) {
    write_spec("conv.json", "{\"shape\": [2, 2, 3]}",
               "{\"type\": \"conv2d\", \"name\": \"conv\", \"out_channels\": 2,"
               " \"kernel_size\": [2, 3], \"bias\": false}",
               "\"name\": \"conv\"");
    OPEN("conv.json");
    const ttrain_parameter *weight, *none;
    assert_ok(ttrain_parameter_at(model, 0, &weight, &error));
    assert_ok(ttrain_parameter_at(model, 1, &none, &error));
    cr_assert(!none && weight->trains && weight->count == 24 && weight->shape[3] == 3);
    float values[24] = {[12 + 7] = 1};
    assert_ok(ttrain_set_parameter(model, weight->name, values, 24, &error));
    ttrain_tensor batch = {"x", pixels, TTRAIN_FLOAT32, 4, {1, 2, 2, 3}}, output;
    assert_ok(ttrain_forward(model, &batch, 1, &output, NULL, &error));
    cr_assert(((const float *)output.data)[1] == pixels[0][7]);
    assert_ok(ttrain_backward(model, (float[]){0, 2}, 2, &error));
    assert_ok(ttrain_get_gradient(model, "conv.weight", values, 24, &error));
    for (int i = 0; i < 24; i++)
        cr_assert(values[i] == (i < 12 ? 0 : 2 * pixels[0][i - 12]));
    assert_fails(ttrain_step(model, &error), TTRAIN_ERROR_SPEC, "optimizer: missing");
}

Test(own_loop, reads_and_replaces_a_weight_in_16_bits) {
    static const char file[] =
        "\x40\0\0\0\0\0\0\0"
        "{\"fc.weight\":{\"dtype\":\"F16\",\"shape\":[1,1],\"data_offsets\":[0,2]}}\0\x3e";
    write_file("half.safetensors", file, sizeof file - 1);
    ttrain_model_options options = {sizeof options, .init = "half.safetensors",
                                    .overrides = (const char *[]){"train.freeze=[\"fc.weight\"]"},
                                    .override_count = 1};
    assert_ok(ttrain_model_open(&model, "line.json", &options, &error));
    ttrain_set_training(model, true);
    ttrain_tensor batch = {"x", (float[]){2}, TTRAIN_FLOAT32, 1, {1}}, output;
    for (int i = 0; i < 2; i++) {
        assert_ok(ttrain_forward(model, &batch, 1, &output, NULL, &error));
        float weight = scalar_of("fc.weight");
        cr_assert(weight == (i ? 0.1F : 1.5F));
        cr_assert(*(const float *)output.data == 2 * weight + scalar_of("fc.bias"));
        assert_ok(ttrain_set_parameter(model, "fc.weight", (float[]){0.1F}, 1, &error));
    }
    assert_misuse(ttrain_get_gradient(model, "fc.weight", (float[1]){0}, 1, &error), "is frozen");
}

Test(own_loop, refuses_wrong_parameters) {
    float values[8] = {0};
    OPEN("norm.json");
    assert_ok(ttrain_set_parameter(model, "tied.bias", pixels[0], 8, &error));
    assert_ok(ttrain_get_parameter(model, "b.bias", values, 8, &error));
    cr_assert(values[7] == pixels[0][7]);
    assert_misuse(ttrain_get_parameter(model, "a.bais", values, 8, &error), "mean \"a.bias\"");
    assert_misuse(ttrain_set_parameter(model, "a.bias", values, 7, &error), "8 elements, not 7");
    assert_misuse(ttrain_get_gradient(model, "bn.running_var", values, 8, &error), "a buffer");
    assert_misuse(ttrain_set_gradient(model, "a.bias", NULL, 8, &error), "\"values\" is NULL");
    assert_misuse(ttrain_set_parameter(model, "bn.num_batches_tracked", values, 1, &error),
                  "expected a count");
    values[2] = NAN;
    assert_misuse(ttrain_set_parameter(model, "a.bias", values, 8, &error), "element 2 is");
    assert_misuse(ttrain_get_parameter(NULL, "a.bias", values, 8, &error), "\"model\" is NULL");
}

static ttrain_status forward_changed(int which, ttrain_tensor tensor) {
    toy_batch batch = rows_from(0, 1, true);
    batch.tensors[which] = tensor;
    return ttrain_forward(model, batch.tensors, 2, NULL, NULL, &error);
}

Test(own_loop, refuses_wrong_batches) {
    OPEN("ids.json");
    pass_through(rows_from(0, 1, true));
    const struct {
        int which;
        ttrain_tensor tensor;
        const char *text;
    } faults[] = {
        {0, {"x", (int64_t[]){0, 1, 200, 3}, TTRAIN_INT64, 2, {1, 4}}, "id 200 is out of range"},
        {1, {"y", (int64_t[]){3}, TTRAIN_INT64, 1, {1}}, "label 3 is out of range"},
        {1, {"y", (float[]){0.5F}, TTRAIN_FLOAT32, 1, {1}}, "not a whole number"},
        {1, {"y", labels, TTRAIN_INT64, 1, {2}}, "has 2 rows, but \"x\" has 1"},
        {0, {"x", ids, TTRAIN_INT64, 2, {1, 5}}, "takes [4]"},
        {0, {"x", ids, TTRAIN_INT64, 2, {0, 4}}, "no rows"},
        {0, {"x", NULL, TTRAIN_INT64, 2, {1, 4}}, "its data is NULL"},
        {0, {"xs", ids, TTRAIN_INT64, 2, {1, 4}}, "takes no tensor \"xs\""},
        {0, {NULL, ids, TTRAIN_INT64, 2, {1, 4}}, "has no name"},
        {1, {"x", ids, TTRAIN_INT64, 2, {1, 4}}, "given twice"},
    };
    for (size_t i = 0; i < TT_COUNT(faults); i++) {
        assert_ok(ttrain_forward(model, rows_from(0, 1, true).tensors, 2, NULL, NULL, &error));
        assert_fails(forward_changed(faults[i].which, faults[i].tensor), error.status,
                     faults[i].text);
        assert_misuse(ttrain_backward(model, NULL, 0, &error), "the last one failed");
    }
    assert_misuse(ttrain_forward(model, rows_from(0, 1, true).tensors + 1, 1, NULL, NULL, &error),
                  "lacks the input \"x\"");
    OPEN("line.json", "layers.fc.out_features=\"$classes\"");
    assert_fails(ttrain_forward(model, rows_from(0, 1, false).tensors, 1, NULL, NULL, &error),
                 TTRAIN_ERROR_SPEC, "\"vars.classes=N\"");
}

Test(own_loop, a_refused_batch_settles_no_size) {
    ttrain_tensor right = {"x", pixels, TTRAIN_FLOAT32, 2, {2, 3}},
                  transposed = {"x", pixels, TTRAIN_FLOAT32, 2, {3, 2}},
                  target = {"y", pixels, TTRAIN_FLOAT32, 1, {2}};
    OPEN("line.json");
    assert_fails(
        ttrain_forward(model, (ttrain_tensor[]){transposed, target}, 2, NULL, NULL, &error),
        TTRAIN_ERROR_DATA, "has 2 rows, but \"x\" has 3");
    pass_through((toy_batch){{right, target}});
    keep_weights();

    ttrain_model_free(model);
    ttrain_model_options options = {sizeof options, .init = "kept.safetensors"};
    assert_ok(ttrain_model_open(&model, "line.json", &options, &error));
    assert_fails(ttrain_forward(model, &transposed, 1, NULL, NULL, &error), TTRAIN_ERROR_CHECKPOINT,
                 "[1, 3] in the file");
    assert_ok(ttrain_forward(model, &right, 1, NULL, NULL, &error));
    cr_assert(has_kept_weights());
}

static void forward_four_rows(size_t tensors) {
    assert_ok(ttrain_forward(model, rows_from(0, 4, false).tensors, tensors, NULL, NULL, &error));
}

Test(own_loop, refuses_a_wrong_order_of_calls) {
    OPEN("toy.json", "train.steps=1");
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "none has run");
    assert_misuse(ttrain_step(model, &error), "no gradients");
    forward_four_rows(1);
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "gave no loss");
    assert_misuse(ttrain_backward(model, pixels[0], 11, &error), "12 elements, not 11");
    assert_ok(ttrain_backward(model, pixels[0], 12, &error));
    assert_misuse(ttrain_backward(model, pixels[0], 12, &error), "has had its backward");
    forward_four_rows(2);
    assert_ok(ttrain_step(model, &error));
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "a step has changed");
    forward_four_rows(2);
    assert_ok(ttrain_set_parameter(model, "fc.bias", pixels[0], 3, &error));
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "a parameter was set");
    forward_four_rows(2);
    run_training(false);
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "ttrain_train");
    assert_misuse(ttrain_step(model, &error), "no gradients");
    ttrain_set_training(model, false);
    forward_four_rows(2);
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "is in evaluation mode");
    ttrain_set_training(model, true);
    assert_misuse(ttrain_backward(model, NULL, 0, &error), "ran in evaluation mode");
}

Test(own_loop, a_gradient_that_is_not_finite_changes_nothing) {
    OPEN("toy.json");
    take_steps(0, 2, false);
    keep_weights();
    OPEN("toy.json");
    take_steps(0, 1, false);
    assert_ok(ttrain_set_gradient(model, "fc.bias", (float[]){1, NAN, 1}, 3, &error));
    assert_fails(ttrain_step(model, &error), TTRAIN_ERROR_DIVERGED, "of fc.bias is not finite");
    assert_ok(ttrain_set_gradient(model, "fc.bias", (float[]){1, 1e30F, 1}, 3, &error));
    assert_fails(ttrain_step(model, &error), TTRAIN_ERROR_DIVERGED, "too large");
    ttrain_zero_gradients(model);
    take_steps(1, 2, false);
    cr_assert(has_kept_weights());
}

Test(own_loop, goes_on_from_a_save_with_the_same_bits) {
    for (int sets_rate = 0; sets_rate < 2; sets_rate++) {
        OPEN("toy.json", "train.steps=6", "schedule.type=cosine");
        if (sets_rate)
            assert_ok(ttrain_set_learning_rate(model, 0.01 / 3, &error));
        take_steps(0, 3, false);
        assert_ok(ttrain_save(model, "loop.ttrain", true, &error));
        take_steps(3, 6, false);
        keep_weights();
        OPEN("loop.ttrain");
        assert_ok(ttrain_save(model, "again.ttrain", true, &error));
        cr_assert(files_equal("loop.ttrain", "again.ttrain"));
        take_steps(3, 6, false);
        cr_assert(has_kept_weights());
    }
    OPEN("loop.ttrain", "optimizer.type=sgd");
    take_steps(3, 4, false);
    assert_ok(ttrain_save(model, "again.ttrain", true, &error));
}

Test(own_loop, mixes_with_the_other_calls) {
    ttrain_data *data;
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    OPEN("norm.json");
    take_steps(0, 2, false);
    run_training(false);
    assert_ok(ttrain_save(model, "trained.ttrain", true, &error));
    assert_ok(ttrain_forward(model, rows_from(0, 16, false).tensors, 2, NULL, NULL, &error));
    const ttrain_report *report;
    assert_ok(ttrain_evaluate(model, data, &report, &error));
    assert_ok(ttrain_predict(model, data, NULL, &error));
    keep_weights();
    assert_ok(ttrain_backward(model, NULL, 0, &error));
    assert_ok(ttrain_step(model, &error));
    keep_weights();
    OPEN("trained.ttrain");
    take_steps(0, 1, false);
    cr_assert(has_kept_weights());
    ttrain_data_free(data);
}

Test(own_loop, a_failed_resume_leaves_a_new_model_new) {
    ttrain_data *data;
    assert_ok(ttrain_data_open(&data, "train.npz", NULL, &error));
    ttrain_train_options resumes = {sizeof resumes, .out = "run.ttrain", .resume = true};
    OPEN("norm.json", "train.steps=4");
    keep_weights();
    assert_ok(ttrain_train(model, data, &resumes, NULL, &error));
    OPEN("norm.json", "train.steps=2");
    assert_fails(ttrain_train(model, data, &resumes, NULL, &error), TTRAIN_ERROR_MISMATCH,
                 "it has taken 4 steps");
    cr_assert(has_kept_weights());
    ttrain_data_free(data);
}

static size_t count_saved_metrics(void) {
    ttrain_inspection inspection;
    assert_ok(ttrain_save(model, "saved.ttrain", true, &error));
    OPEN("saved.ttrain");
    assert_ok(ttrain_inspect(model, &inspection, &error));
    return inspection.progress->metric_count;
}

Test(own_loop, saves_no_metrics_of_weights_that_have_changed) {
    OPEN("norm.json");
    run_training(false);
    cr_assert(count_saved_metrics() > 0);
    take_steps(0, 1, false);
    cr_assert(count_saved_metrics() == 0);
    run_training(false);
    assert_ok(ttrain_set_parameter(model, "a.bias", pixels[0], 8, &error));
    cr_assert(count_saved_metrics() == 0);
}

Test(own_loop, survives_any_failed_allocation) {
    OPEN("ids.json");
    size_t before = allocation_count();
    take_steps(0, 1, true);
    size_t count = allocation_count() - before;
    keep_weights();
    for (size_t i = 0; i < count; i++) {
        OPEN("ids.json");
        fail_allocation(allocation_count() + i);
        cr_assert(ttrain_forward(model, rows_from(0, 16, true).tensors, 2, NULL, NULL, &error),
                  "allocation %zu", i);
        take_steps(0, 1, true);
        cr_assert(has_kept_weights());
    }
}
