#include "cli/driver.h"

#include "kernel/kernels.h"

#include <math.h>

TestSuite(cli_train, .init = toy_enter, .fini = scratch_leave);

Test(cli_train, learns_and_reports_events) {
    const char *out = succeed(TRAIN_TOY " --val test.npz --json --log-every 5")->out;
    cr_assert(count_text(out, "\"event\":\"step\"") == 4);
    cr_assert(count_text(out, "\"event\":\"epoch\"") == 3);
    cr_assert(event_number(out, "step", "step") == 20 && event_number(out, "step", "epoch") == 3);
    cr_assert(event_number(out, "step", "lr") == 0.001);
    cr_assert(strstr(out, "\"status\":\"finished\",\"reason\":\"epochs\""));
    cr_assert(event_number(out, "done", "steps") == 3 * TOY_STEPS_PER_EPOCH);
    cr_assert(event_number(out, "done", "best_val_accuracy") > 0.95);
    double loss = event_number(out, "epoch", "val_loss");
    cr_assert(event_number(out, "done", "best_val_loss") <= loss);

    out = succeed("eval toy.ttrain --data test.npz --json")->out;
    cr_assert(event_number(out, "eval", "rows") == TOY_ROWS);
    cr_assert(event_number(out, "eval", "loss") == loss);
    out = succeed("eval toy.ttrain --data test.npz --json --batch-size 100")->out;
    cr_assert(fabs(event_number(out, "eval", "loss") - loss) < 1e-5 * loss);
}

Test(cli_train, threads_change_no_bit) {
    for (int threads = 1; threads <= 3; threads++)
        succeed(TRAIN_TOY " --batch-size 64 --threads %d --out %d.ttrain", threads, threads);
    cr_assert(files_equal("1.ttrain", "2.ttrain") && files_equal("1.ttrain", "3.ttrain"));
    succeed(TRAIN_TOY " --batch-size 64 --seed 1");
    cr_assert(!weights_equal("1.ttrain", "toy.ttrain"));
}

Test(cli_train, vector_instruction_sets_change_no_bit) {
    if (!tt_kernels_usable(2))
        cr_skip_test("this CPU has fewer than two vector instruction sets");
    succeed(TRAIN_TOY);
    for (size_t i = 1; tt_kernels_usable(i) != &tt_kernels_portable; i++) {
        succeed(TRAIN_TOY " --isa %s --out other.ttrain --force", tt_kernels_usable(i)->isa);
        cr_assert(files_equal("toy.ttrain", "other.ttrain"));
    }
}

Test(cli_train, steps_and_epochs_override_each_other) {
    const char *out = succeed(TRAIN_TOY " --steps 9 --val 0.2 --json")->out;
    cr_assert(event_number(out, "done", "steps") == 9);
    cr_assert(event_number(out, "epoch", "step") == 5, "80 rows are left to train on");
    cr_assert(event_number(out, "done", "val_loss") != event_number(out, "epoch", "val_loss"));
    out = succeed("train toy.ttrain --data train.npz --epochs 2 --out next.ttrain --json")->out;
    cr_assert(event_number(out, "done", "steps") == 2 * TOY_STEPS_PER_EPOCH);
    out = succeed(TRAIN_TOY " --set train={} --batch-size 1000 --force --json")->out;
    cr_assert(event_number(out, "done", "steps") == 1);
}

Test(cli_train, starts_from_given_weights) {
    succeed(TRAIN_TOY);
    succeed("export toy.ttrain --out w.safetensors");
    succeed(TRAIN_TOY " --init w.safetensors --lr 0 --out still.ttrain");
    cr_assert(weights_equal("toy.ttrain", "still.ttrain"));
    succeed(TRAIN_TOY " --init toy.ttrain --out a.ttrain");
    succeed("train toy.ttrain --data train.npz --out b.ttrain");
    cr_assert(files_equal("a.ttrain", "b.ttrain"));
    const char *err =
        succeed(TRAIN_TOY " --init w.safetensors --set layers.fc.name=head --force")->err;
    cr_assert(strstr(err, "initial values: head.") && strstr(err, "skipped: fc."), "%s", err);
}

Test(cli_train, the_data_supplies_vars_and_lengths) {
    static const char *const lengths[] = {"\"$features\"", "null"};
    for (size_t i = 0; i < TT_COUNT(lengths); i++) {
        succeed(TRAIN_TOY " --force --set inputs.x.shape=[%s] "
                          "--set layers=[{\"type\":\"linear\",\"out_features\":\"$classes\"}]",
                lengths[i]);
        const char *out = succeed("inspect toy.ttrain --json")->out;
        cr_assert(event_number(out, "inspect", "parameters") == (TOY_PIXELS + 1) * TOY_CLASSES);
    }
    expect_refusal(1, "--set vars.classes=N",
                   "inspect toy.json --set layers.fc.out_features=$classes");
}

Test(cli_train, ignored_targets_update_nothing) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    make_toy_rows(1, x, y);
    for (size_t row = 16; row < 32; row++)
        y[row] = -100;
    write_toy_rows("train.npz", x, y);
    succeed(TRAIN_TOY " --no-shuffle --steps 1 --out one.ttrain");
    cr_assert(event_number(succeed(TRAIN_TOY " --no-shuffle --steps 2 --json")->out, "step",
                           "loss") == 0);
    cr_assert(weights_equal("one.ttrain", "toy.ttrain"));
}

Test(cli_train, a_pipe_gets_plain_lines) {
    const outcome *result = succeed(TRAIN_TOY " --log-every 10");
    cr_assert(!strpbrk(result->err, "\r\033"));
    cr_assert(strstr(result->err, "step 20/21") && strstr(result->err, "epoch 3/3  loss "));
    cr_assert(strstr(result->out, "toy.ttrain: finished at step 21") == result->out);
}
