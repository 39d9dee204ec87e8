/* What a run does beyond plain steps: schedules, accumulation, freezing and the best weights. */
#include "cli/driver.h"

#include <math.h>

TestSuite(cli_training, .init = toy_enter, .fini = scratch_leave);

#define ALL_FEATURES                                                                         \
    TRAIN_TOY " --val 0.2 --epochs 4 --set schedule.type=one_cycle --set train.accumulate=2" \
              " --set train.clip_grad_norm=0.5 --set train.keep_best=true --freeze conv.bias"

Test(cli_training, resuming_in_epoch_3_changes_no_byte) {
    succeed(ALL_FEATURES " --out whole.ttrain --threads 1");
    for (int step = 0; step < 8; step++) /* each call takes one of an epoch's three steps */
        cr_assert(ttrain(ALL_FEATURES " --resume --time-limit 0.000001 --threads 3")->status == 3);
    cr_assert(checkpoint_step("toy.ttrain") == 8);
    succeed(ALL_FEATURES " --resume --threads 2");
    cr_assert(files_equal("toy.ttrain", "whole.ttrain"));
}

Test(cli_training, reports_the_scheduled_rate_and_stretches_it) {
    const char *line = TRAIN_TOY " --json --resume --lr 0.1 --set schedule.type=linear --steps";
    cr_assert(fabs(event_number(succeed("%s 4", line)->out, "step", "lr") - 0.025) < 1e-9);
    cr_assert(fabs(event_number(succeed("%s 5", line)->out, "step", "lr") - 0.02) < 1e-9);
    expect_refusal(1, "schedule.warmup_steps", "%s 9 --set schedule.warmup_steps=2",
                   TRAIN_TOY " --resume --lr 0.1 --set schedule.type=linear --steps");
}

Test(cli_training, a_groups_scaled_rate_follows_the_optimizers) {
    const char *line = TRAIN_TOY " --steps 2 --lr 0.02 --set optimizer.groups=[{\"match\":\"conv\"";
    succeed("%s,\"lr\":0.08}] --out own.ttrain", line);
    succeed("%s,\"lr_scale\":4}] --out scaled.ttrain", line);
    succeed("%s}] --out plain.ttrain", line);
    cr_assert(weights_equal("own.ttrain", "scaled.ttrain"));
    cr_assert(!weights_equal("plain.ttrain", "scaled.ttrain"));
}

/* Validation on shifted labels gets worse as training gets better. */
static void write_contrary_data(void) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    make_toy_rows(3, x, y);
    for (size_t row = 0; row < TOY_ROWS; row++)
        y[row] = (y[row] + 1) % TOY_CLASSES;
    write_toy_rows("contrary.npz", x, y);
}

Test(cli_training, stops_early_and_keeps_both_the_best_and_the_last_weights) {
    write_contrary_data();
    const char *line = TRAIN_TOY " --val contrary.npz --epochs 50 --resume --json --log-every 99 "
                                 "--set train.patience=2 --set train.keep_best=true";
    const outcome *run = succeed("%s", line);
    cr_assert(strstr(run->out, "\"status\":\"finished\",\"reason\":\"early_stopping\""));
    cr_assert(event_number(run->out, "done", "epochs") == 3 &&
              event_number(run->out, "done", "best_epoch") == 1);
    double best = event_number(run->out, "done", "best_val_loss"),
           last = event_number(run->out, "done", "val_loss");
    cr_assert(best < last);
    cr_assert(event_number(succeed("eval toy.ttrain --data contrary.npz --json")->out, "eval",
                           "loss") == best);
    cr_assert(event_number(succeed("eval toy.ttrain --data contrary.npz --json --last")->out,
                           "eval", "loss") == last);
    cr_assert(event_number(succeed("%s", line)->out, "done", "epochs") == 3);
}

Test(cli_training, refuses_what_it_could_not_follow) {
    expect_refusal(1, "no metric \"val_accuracy\"; give validation data",
                   TRAIN_TOY " --set train.monitor=val_accuracy");
    expect_refusal(1, "did you mean \"val_accuracy\"?",
                   TRAIN_TOY " --val 0.1 --set train.monitor=val_acuracy");
    expect_refusal(1, "train.freeze: \"con\" matches no parameter; did you mean \"conv\"?",
                   TRAIN_TOY " --freeze con");
    expect_refusal(1, "nothing to train", TRAIN_TOY " --freeze conv --freeze 4 --freeze f\\c");
    expect_refusal(1, "optimizer.groups[0].match: \"head\" matches no",
                   TRAIN_TOY " --set optimizer.groups=[{\"match\":\"head\"}]");
}

Test(cli_training, a_frozen_part_costs_no_work_and_no_state) {
    const outcome *run = succeed("inspect toy.json --json");
    double flops = event_number(run->out, "inspect", "flops_per_step"),
           bytes = event_number(run->out, "inspect", "peak_bytes");
    run = succeed("inspect toy.json --json --freeze conv --freeze 4");
    double forward = 2.0 * 16 * (64 * 20 * 9 + 320 * 130 + 130 * 3);
    cr_assert(flops > 2 * forward &&
              event_number(run->out, "inspect", "flops_per_step") == forward + 2 * 16 * 130 * 3);
    cr_assert(event_number(run->out, "inspect", "peak_bytes") < bytes - 2 * 4 * 320 * 130);
}

/* The first batch has one target, at a loss of 4, and the second three, at a loss of 0. */
Test(cli_training, accumulation_weighs_batches_by_their_targets) {
    const int64_t y[] = {1, -100, -100, 1, 1, 1, -100, -100, -100};
    const float wrong = logf(expf(4) - 1),
                x[] = {wrong, 0, 0, 0, 0, 0, -99, 0, -99, 0, -99, 0, 0, 0, 0, 0, 0, 0};
    write_npz("tokens.npz",
              (fixture_array[]){{"x", TT_FLOAT32, TT_SHAPE(3, 3, 2), x},
                                {"y", TT_INT64, TT_SHAPE(3, 3), y}},
              2, false);
    write_text(
        "tokens.json",
        "{\"inputs\": {\"x\": {\"shape\": [3, 2]}}, \"layers\": [{\"type\": \"parameter\", "
        "\"name\": \"p\","
        "\"shape\": [1, 2], \"init\": \"zeros\"}, {\"type\": \"add\", \"inputs\": [\"x\", \"p\"]}],"
        "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adamw\"},"
        "\"train\": {\"batch_size\": 1, \"shuffle\": false}}");
    const outcome *run =
        succeed("train tokens.json --data tokens.npz --json --set train.accumulate=3");
    cr_assert(event_number(run->out, "done", "steps") == 1);
    cr_assert(fabs(event_number(run->out, "step", "loss") - 1) < 1e-6);

    /* The third batch has no target, so it must not even move Adam's momentum. */
    succeed("train tokens.json --data tokens.npz --steps 2 --out two.ttrain");
    succeed("train tokens.json --data tokens.npz --steps 3 --out three.ttrain");
    cr_assert(weights_equal("two.ttrain", "three.ttrain"));
}

Test(cli_training, a_last_batch_of_one_row_is_settled_before_training) {
    write_text("norm.json",
               "{\"inputs\": {\"x\": {\"shape\": [64]}}, \"layers\": [{\"type\": \"batch_norm1d\"},"
               "{\"type\": \"linear\", \"out_features\": 3}],"
               "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"sgd\"}}");
    const outcome *run =
        succeed("train norm.json --data train.npz --val 0.67 --batch-size 32 --epochs 2 --json");
    cr_assert(strstr(run->err, "33 rows in batches of 32 leave one row"), "%s", run->err);
    cr_assert(event_number(run->out, "done", "steps") == 2);
    expect_refusal(1, "batch_norm1d",
                   "train norm.json --data train.npz --batch-size 1 --out one.ttrain");
}

static void write_sequences(const char *path, int64_t length, bool with_extra) {
    int64_t ids[4 * 9], y[4 * 9];
    float extra[4 * 9] = {0};
    for (size_t i = 0; i < TT_COUNT(ids); i++)
        ids[i] = y[i] = (int64_t)i % 5;
    fixture_array arrays[] = {{"x", TT_INT64, TT_SHAPE(4, length), ids},
                              {"y", TT_INT64, TT_SHAPE(4, length), y},
                              {"extra", TT_FLOAT32, TT_SHAPE(4, length, 1), extra}};
    write_npz(path, arrays, 2 + with_extra, false);
}

Test(cli_training, lengths_follow_each_file_and_a_layer_needs_only_its_inputs) {
    write_sequences("short.npz", 3, true);
    write_sequences("long.npz", 9, true);
    write_sequences("bare.npz", 2, false);
    write_text("open.json", "{\"inputs\": {\"extra\": {\"shape\": [null, 1]}, \"x\": {\"shape\": "
                            "[null], \"dtype\": \"int64\"}}, \"layers\": ["
                            "{\"type\": \"linear\", \"name\": \"side\", \"out_features\": 5},"
                            "{\"type\": \"embedding\", \"name\": \"table\", \"inputs\": [\"x\"], "
                            "\"num_embeddings\": \"$vocab\", \"embedding_dim\": 5},"
                            "{\"type\": \"add\", \"inputs\": [\"table\", \"side\"]}],"
                            "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": "
                            "\"adam\", \"lr\": 0.3}}");
    const outcome *run = succeed(
        "train open.json --data short.npz --val long.npz --epochs 30 --json --log-every 99");
    cr_assert(event_number(run->out, "done", "val_accuracy") == 1);
    cr_assert(strstr(succeed("predict model.ttrain --data long.npz")->out, "probability_9\n0,"));
    cr_assert(strstr(succeed("predict model.ttrain --data long.npz --json")->out,
                     "\"prediction\":[0,1,2,3,4,0,1,2,3],"));
    cr_assert(strstr(succeed("predict model.ttrain --data bare.npz --layer table")->out,
                     "prediction_10\n"));
    succeed("inspect model.ttrain");
    expect_refusal(1, "extra", "predict model.ttrain --data bare.npz");
    expect_refusal(2, "did you mean \"table\"?",
                   "predict model.ttrain --data bare.npz --layer tabel");
}

Test(cli_training, plain_output_gives_the_figures_of_the_kept_epoch) {
    write_contrary_data();
    const char *line =
        TRAIN_TOY " --val contrary.npz --epochs 3 --resume --set train.keep_best=true";
    const char *out = succeed("%s --json", line)->out;
    double kept = event_number(out, "done", "kept_val_loss");
    cr_assert(kept < event_number(out, "done", "val_loss"));
    char figures[96];
    snprintf(figures, sizeof figures, "the weights of epoch 1  loss %.4f  val_loss %.4f",
             event_number(out, "done", "kept_loss"), kept);
    cr_assert(strstr(succeed("%s", line)->out, figures));
    cr_assert(strstr(succeed("inspect toy.ttrain")->out, figures));
    cr_assert(event_number(succeed("eval toy.ttrain --data contrary.npz --json")->out, "eval",
                           "loss") == kept);
    cr_assert(!strstr(succeed(TRAIN_TOY " --force --epochs 2")->out, "weights of"));
}
