/* Keeping what a frozen front gives. Each run is compared with one that keeps nothing. */
#include "cli/driver.h"

#include "base/random.h"
#include "support/allocations.h"
#include "support/hub_folder.h"
#include "ttrain.h"

#include <signal.h>
#include <stdlib.h>

TestSuite(cli_front_cache, .init = toy_enter, .fini = scratch_leave);

#define KEEPS_TRAINING "of the training rows"
#define KEEPS_VALIDATION "of the validation rows"
#define TRAIN_HEAD "train m.json --data train.npz --val test.npz --train-only head"

/* In a batch of 16 these take Winograd's method and tiles, and in one of 4 neither. */
#define CONVOLUTIONS                                                                      \
    "{\"type\": \"conv2d\", \"out_channels\": 16, \"kernel_size\": 3, \"padding\": 1},"   \
    "{\"type\": \"batch_norm2d\"}, {\"type\": \"relu\", \"name\": \"stem\"},"             \
    "{\"type\": \"conv2d\", \"out_channels\": 16, \"kernel_size\": 3, \"padding\": 1},"   \
    "{\"type\": \"gelu\", \"name\": \"body\"}, {\"type\": \"add\", \"inputs\": [\"stem\"" \
    ", \"body\"]}, {\"type\": \"max_pool2d\", \"kernel_size\": 2}, {\"type\": \"flatten\"}"
#define PRODUCTS                                                                               \
    "{\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": 256}, {\"type\": \"tan" \
    "h\"}, {\"type\": \"linear\", \"out_features\": 40}"

static void write_front_spec(const char *layers) {
    char text[2048];
    snprintf(text, sizeof text,
             "{\"inputs\": {\"x\": {\"shape\": [1, 8, 8]}}, \"layers\": [%s,"
             "{\"type\": \"linear\", \"name\": \"head\", \"out_features\": 3}],"
             "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"},"
             "\"train\": {\"batch_size\": 16, \"epochs\": 9}}",
             layers);
    write_text("m.json", text);
}

/* Returns what the run that keeps has said. */
static const char *expect_same_result(const char *line, const char *keeping) {
    const outcome *run =
        succeed("%s --json --force --out plain.ttrain --set train.front_cache=0", line);
    cr_assert(!strstr(run->err, "keeping"), "%s", run->err);
    double loss = event_number(run->out, "done", "val_loss");
    run = succeed("%s --json --force --out kept.ttrain %s", line, keeping);
    static char said[sizeof run->err];
    memcpy(said, run->err, sizeof said);
    cr_assert(event_number(run->out, "done", "val_loss") == loss, "%s %s", line, keeping);
    cr_assert(weights_equal("plain.ttrain", "kept.ttrain"), "%s %s", line, keeping);
    return said;
}

static void expect_all_kept(const char *line) {
    const char *said = expect_same_result(line, "");
    cr_assert(strstr(said, "100% " KEEPS_TRAINING) && strstr(said, "100% " KEEPS_VALIDATION),
              "%s: %s", line, said);
}

static void expect_some_kept(const char *line, const char *keeping) {
    const char *said = expect_same_result(line, keeping);
    cr_assert(strstr(said, KEEPS_TRAINING) && !strstr(said, "100% " KEEPS_TRAINING), "%s", said);
}

Test(cli_front_cache, a_last_batch_that_rounds_differently_changes_no_bit) {
    const char *const fronts[] = {CONVOLUTIONS, PRODUCTS};
    for (size_t i = 0; i < TT_COUNT(fronts); i++) {
        write_front_spec(fronts[i]);
        expect_all_kept(TRAIN_HEAD);
        expect_all_kept(TRAIN_HEAD " --batch-size 33 --epochs 3 --set train.shuffle=false");
        expect_all_kept(TRAIN_HEAD " --batch-size 30 --epochs 3 --set train.accumulate=2");
    }
}

Test(cli_front_cache, each_kind_of_layer_gives_a_row_the_same_bits_anywhere_in_a_batch) {
    write_front_spec(
        "{\"type\": \"conv_transpose2d\", \"out_channels\": 6, \"kernel_size\": 2},"
        "{\"type\": \"group_norm\", \"num_groups\": 2}, {\"type\": \"pad\", \"pad\": [1, 0]},"
        "{\"type\": \"avg_pool2d\", \"kernel_size\": 2, \"stride\": 1},"
        "{\"type\": \"flatten\", \"start_dim\": 2}, {\"type\": \"linear\", \"out_features\": 18},"
        "{\"type\": \"multihead_attention\", \"num_heads\": 2}, {\"type\": \"layer_norm\"},"
        "{\"type\": \"gru\", \"hidden_size\": 21}, {\"type\": \"softmax\", \"dim\": 2},"
        "{\"type\": \"mean\", \"dim\": 1}");
    expect_all_kept(TRAIN_HEAD " --batch-size 13 --epochs 3 --threads 2");
}

Test(cli_front_cache, it_keeps_the_rows_that_fit) {
    write_front_spec(CONVOLUTIONS);
    expect_some_kept(TRAIN_HEAD, "--set train.front_cache=0.09");
    write_front_spec(PRODUCTS);
    expect_some_kept(TRAIN_HEAD " --batch-size 7", "--set train.front_cache=0.012");
}

Test(cli_front_cache, dropout_ends_the_front_in_training_only) {
    write_front_spec("{\"type\": \"dropout\"}," PRODUCTS);
    const char *said = expect_same_result(TRAIN_HEAD, "");
    cr_assert(!strstr(said, KEEPS_TRAINING) && strstr(said, KEEPS_VALIDATION), "%s", said);
    cr_assert(strstr(said, "have dropout"), "%s", said);
    write_front_spec(PRODUCTS ", {\"type\": \"dropout\"}, {\"type\": \"linear\", "
                              "\"out_features\": 8}");
    expect_all_kept(TRAIN_HEAD);
}

Test(cli_front_cache, statistics_that_follow_the_batches_end_the_front_in_validation_too) {
    write_front_spec(PRODUCTS ", {\"type\": \"batch_norm1d\", \"name\": \"norm\", \"affine\": "
                              "false}, {\"type\": \"linear\", \"out_features\": 64}");
    expect_all_kept(TRAIN_HEAD " --train-only norm");
}

Test(cli_front_cache, nothing_is_kept_where_it_would_save_no_work) {
    write_front_spec(CONVOLUTIONS);
    cr_assert(!strstr(succeed(TRAIN_HEAD " --epochs 1")->err, KEEPS_VALIDATION));
    cr_assert(!strstr(succeed("train m.json --data train.npz --epochs 2 --force")->err, "frozen"));
}

Test(cli_front_cache, a_killed_run_resumes_to_the_same_bytes) {
    write_front_spec(CONVOLUTIONS);
    succeed(TRAIN_HEAD " --epochs 40 --out whole.ttrain");
    pid_t child;
    FILE *output = start_until_step(&child, 10, TRAIN_HEAD " --epochs 40 --save-every 3");
    cr_assert(kill(child, SIGKILL) == 0);
    wait_for_ttrain(child);
    fclose(output);
    cr_assert(checkpoint_step("model.ttrain") < 38 * TOY_STEPS_PER_EPOCH);
    cr_assert(strstr(succeed(TRAIN_HEAD " --epochs 40 --resume")->err, KEEPS_TRAINING));
    cr_assert(files_equal("model.ttrain", "whole.ttrain"));
}

/* Some are so short that a part of one or two takes dot products. */
static void write_texts(const char *path, int count) {
    FILE *file = fopen(path, "w");
    for (int row = 0; row < count; row++) {
        uint64_t key = tt_random_bits(tt_random_name_key(path), (uint64_t)row);
        fputs("{\"text\": \"", file);
        for (uint64_t i = 0, length = row % 3 ? 1 + key % 2 : 3 + key % 40; i < length; i++)
            fputc('a' + (int)(tt_random_bits(key, i) % 26), file);
        fprintf(file, "\", \"label\": \"%s\"}\n", row % 2 ? "odd" : "even");
    }
    fclose(file);
}

Test(cli_front_cache, packed_rows_of_an_encoder_are_kept) {
    write_hub_folder("bert", (hub_model){.family = "bert"});
    write_texts("rows.jsonl", 41);
    write_texts("val.jsonl", 9);
#define TRAIN_BERT                                                                        \
    "train bert --data rows.jsonl --val val.jsonl --text text --target label --epochs 3 " \
    "--train-only classifier --set vars.dropout=0 --set vars.attention_dropout=0"
    expect_all_kept(TRAIN_BERT " --batch-size 6");
    expect_all_kept(TRAIN_BERT " --batch-size 1");
}

Test(cli_front_cache, a_decoder_keeps_each_position_of_its_frozen_half) {
    write_hub_folder("llama", (hub_model){0});
    write_texts("rows.jsonl", 41);
    write_texts("val.jsonl", 9);
#define TRAIN_LLAMA \
    "train llama --data rows.jsonl --val val.jsonl --epochs 3 --lora *.1.mlp.down_proj"
    setenv("TTRAIN_CACHE", "cache", true);
    expect_all_kept(TRAIN_LLAMA " --batch-size 2 --quantize none");
    expect_all_kept(TRAIN_LLAMA " --batch-size 2 --quantize int8");
    expect_some_kept(TRAIN_LLAMA " --batch-size 2", "--set train.front_cache=0.022");
}

static void count_allocations_in_steps(const ttrain_report *report, void *context) {
    size_t *counts = context;
    if (report->event == TTRAIN_EVENT_START)
        counts[0] = allocation_count();
    else if (report->event == TTRAIN_EVENT_EPOCH)
        counts[1] = allocation_count();
}

Test(cli_front_cache, steps_allocate_nothing) {
    write_front_spec(CONVOLUTIONS);
    const char *overrides[] = {"train.train_only=head", "train.front_cache=0.09"};
    ttrain_model_options opening = {sizeof opening, .overrides = overrides,
                                    .override_count = TT_COUNT(overrides)};
    size_t counts[2] = {0};
    ttrain_train_options options = {sizeof options, .progress = count_allocations_in_steps,
                                    .context = counts};
    ttrain_model *model;
    ttrain_data *data;
    cr_assert(ttrain_model_open(&model, "m.json", &opening, NULL) == TTRAIN_OK);
    cr_assert(ttrain_data_open(&data, "train.npz", NULL, NULL) == TTRAIN_OK);
    cr_assert(ttrain_train(model, data, &options, NULL, NULL) == TTRAIN_OK);
    cr_assert(counts[0] > 0 && counts[1] == counts[0]);
    ttrain_data_free(data);
    ttrain_model_free(model);
}
