/* What a caller's own loop computes. */
#include "api/loop_rig.h"

#include "support/allocations.h"

TestSuite(own_loop, .init = enter_loop_test, .fini = leave_loop_test);

Test(own_loop, gives_the_bits_of_a_run) {
    static const char *const cases[][3] = {
        {"toy.json", "data.divide_by=3", "schedule={\"type\": \"cosine\", \"warmup_steps\": 2}"},
        {"toy.json", "train.clip_grad_norm=0.1", "train.freeze=[\"conv.*\"]"},
        {"toy.json", "lora={\"match\": [\"fc\"], \"dropout\": 0.1}", "train.clip_grad_norm=0.1"},
        {"norm.json", "optimizer.type=sgd", "schedule.type=one_cycle"},
        {"norm.json", "optimizer.groups=[{\"match\": [\"*.bias\"], \"lr\": 0.1}]"},
        {"ids.json", "train.clip_grad_norm=0.1"},
        {"ids.json", "optimizer={\"type\": \"sgd\", \"momentum\": 0.9}"},
        {"ids.json", "layers.2.out_features=90", "loss.negatives=9"},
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

/* The loss reaches a few of a sampled head's rows, and the caller's gradient all of them. */
Test(own_loop, a_sampled_head_takes_a_callers_gradient_too) {
    enum { CLASSES = 90, NEGATIVES = 9 };
    float given[CLASSES], sampled[CLASSES], both[CLASSES];
    OPEN("ids.json", "layers.2.out_features=90", "loss.negatives=9");
    pass_through(rows_from(0, 1, true));
    assert_ok(ttrain_get_gradient(model, "2.bias", sampled, CLASSES, &error));
    int reached = 0;
    for (int i = 0; i < CLASSES; i++) {
        reached += sampled[i] != 0;
        given[i] = (float)i + 1;
    }
    cr_assert(reached == NEGATIVES || reached == NEGATIVES + 1);

    ttrain_tensor output;
    assert_ok(ttrain_forward(model, rows_from(0, 1, true).tensors, 2, &output, NULL, &error));
    assert_ok(ttrain_backward(model, given, CLASSES, &error));
    assert_ok(ttrain_get_gradient(model, "2.bias", both, CLASSES, &error));
    for (int i = 0; i < CLASSES; i++)
        cr_assert(both[i] == sampled[i] + given[i]);
    assert_ok(ttrain_step(model, &error));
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
