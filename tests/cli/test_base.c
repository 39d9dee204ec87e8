/* Runs on a published model: checkpoint format 2, finding the base again, and standing alone. */
#include "cli/driver.h"
#include "session/model.h"
#include "support/calls.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATA " --data chats.jsonl --batch-size 2 --threads 1"
#define TRAIN "train tiny" DATA
#define EVAL "eval %s --data chats.jsonl --threads 1"
#define NORM "model.norm.weight"
#define QUERY "model.layers.0.self_attn.q_proj.weight"

static ttrain_error error;

static void write_chats(const char *path, int count) {
    FILE *file = fopen(path, "w");
    cr_assert(file != NULL);
    for (int i = 0; i < count; i++)
        fprintf(file,
                "{\"messages\": [{\"role\": \"user\", \"content\": \"%d?\"},"
                " {\"role\": \"assistant\", \"content\": \"it is %d\"}]}\n",
                i, i * i);
    fclose(file);
}

static void set_up(void) {
    scratch_enter();
    setenv("HF_HUB_CACHE", "cache", true);
    write_hub_folder("tiny", (hub_model){.is_bfloat16 = true});
    write_chats("chats.jsonl", 8);
}

TestSuite(base, .init = set_up, .fini = scratch_leave);

static double loss_of(const char *run) {
    return event_number(succeed(EVAL " --json", run)->out, "eval", "loss");
}

/* Whether the member itself holds the tensor. */
static bool stores(const char *run, const char *member, const char *tensor) {
    tt_checkpoint *checkpoint = tt_checkpoint_open(run, &error);
    tt_bytes bytes;
    tt_safetensors file;
    assert_succeeds(checkpoint && tt_checkpoint_bytes(checkpoint, member, &bytes, &error) &&
                    tt_safetensors_parse(bytes, &file, &error));
    bool found = tt_safetensors_find(&file, tensor) != NULL;
    tt_safetensors_free(&file);
    tt_checkpoint_close(checkpoint);
    return found;
}

static bool needs_base(const char *run) {
    tt_checkpoint *checkpoint = tt_checkpoint_open(run, &error);
    assert_succeeds(checkpoint);
    bool needs = checkpoint->needs_base;
    tt_checkpoint_close(checkpoint);
    return needs;
}

/* In place, and without truncating it. */
static void flip_last_bit(const char *path) {
    int file = open(path, O_RDWR);
    off_t at = lseek(file, -2, SEEK_END);
    char byte = 0;
    cr_assert(pread(file, &byte, 1, at) == 1);
    byte ^= 1;
    cr_assert(pwrite(file, &byte, 1, at) == 1 && close(file) == 0);
}

Test(base, a_run_saves_what_trains_and_resumes_to_the_same_bytes_after_a_kill) {
#define LONG_RUN TRAIN " --steps 60 --val 0.25 --set train.keep_best=true --save-every 1"
    cr_assert(mkdir("deeper", 0777) == 0);
    succeed(LONG_RUN " --out deeper/whole.ttrain");
    pid_t child;
    FILE *out = start_until_step(&child, 5, LONG_RUN " --log-every 1 --out run.ttrain");
    kill(child, SIGKILL);
    wait_for_ttrain(child);
    fclose(out);
    succeed(LONG_RUN " --out run.ttrain --resume");
    cr_expect(files_equal("run.ttrain", "deeper/whole.ttrain") && needs_base("run.ttrain"));
    static const char *const members[] = {TT_MEMBER_WEIGHTS, TT_MEMBER_BEST};
    for (size_t i = 0; i < TT_COUNT(members); i++) {
        cr_expect(stores("run.ttrain", members[i], "model.layers.0.mlp.up_proj.lora_B.weight"));
        cr_expect(!stores("run.ttrain", members[i], QUERY));
    }
    cr_expect(loss_of("run.ttrain --last") < loss_of("tiny"));
}

Test(base, a_moved_base_is_named_and_a_new_run_records_where_it_is) {
    succeed(TRAIN " --steps 2 --out run.ttrain");
    double loss = loss_of("run.ttrain");
    cr_assert(rename("tiny", "moved") == 0);
    expect_refusal(1, "tiny, which is not there; name the folder that has it now with --base", EVAL,
                   "run.ttrain");
    cr_expect(event_number(succeed("inspect run.ttrain --json")->out, "inspect", "step") == 2);
    expect_refusal(1, "--base: nowhere: there is no such folder",
                   "inspect run.ttrain --base nowhere");
    succeed("plot run.ttrain --out curves.svg");
    cr_expect(loss_of("run.ttrain --base moved") == loss);
    setenv(TTRAIN_BASES_VARIABLE, "nowhere::moved", true);
    cr_expect(loss_of("run.ttrain") == loss);
    unsetenv(TTRAIN_BASES_VARIABLE);
    succeed("train run.ttrain --base moved" DATA " --steps 0 --out next.ttrain");
    cr_expect(loss_of("next.ttrain") == loss);
    succeed("train moved" DATA " --set name=tiny --steps 3 --out run.ttrain --resume");
    cr_expect(strstr(succeed("inspect run.ttrain")->out, "/moved\n"));
}

Test(base, a_run_that_moves_with_its_base_finds_it) {
    cr_assert(mkdir("a", 0777) + mkdir("a/models", 0777) + mkdir("a/runs", 0777) == 0);
    cr_assert(rename("tiny", "a/models/tiny") == 0);
    succeed("train a/models/tiny" DATA " --steps 1 --out a/runs/run.ttrain");
    double loss = loss_of("a/runs/run.ttrain");
    cr_assert(rename("a", "b") == 0);
    cr_expect(loss_of("b/runs/run.ttrain") == loss);
}

Test(base, a_hub_name_stays_a_name_and_outlasts_a_newer_revision) {
#define REPOSITORY "cache/models--org--tiny"
    cr_assert(mkdir("cache", 0777) + mkdir(REPOSITORY, 0777) + mkdir(REPOSITORY "/refs", 0777) +
                  mkdir(REPOSITORY "/snapshots", 0777) ==
              0);
    cr_assert(rename("tiny", REPOSITORY "/snapshots/a1") == 0);
    write_text(REPOSITORY "/refs/main", "a1");
    succeed("train org/tiny" DATA " --steps 1 --out run.ttrain");
    double loss = loss_of("run.ttrain");
    write_hub_folder(REPOSITORY "/snapshots/b2", (hub_model){.is_bfloat16 = true, .seed = 2});
    write_text(REPOSITORY "/refs/main", "b2");
    cr_expect(loss_of("TINY") == loss_of("org/tiny"));
    cr_assert(rename("cache", "elsewhere") == 0);
    expect_refusal(1, "run \"hf download org/tiny\"", EVAL, "run.ttrain");
    setenv("HF_HUB_CACHE", "elsewhere", true);
    cr_expect(loss_of("run.ttrain") == loss);
    cr_expect(strstr(succeed("inspect run.ttrain --json")->out, "\"base\":\"org/tiny\""));
}

Test(base, a_changed_base_is_refused_by_the_file) {
    succeed(TRAIN " --steps 1 --out run.ttrain");
    static const char *const files[] = {"tiny/model.safetensors", "tiny/tokenizer.json"};
    for (size_t i = 0; i < TT_COUNT(files); i++) {
        flip_last_bit(files[i]);
        expect_refusal(1, files[i], "inspect run.ttrain");
        expect_refusal(1, "is not the file that the run was made with",
                       "inspect run.ttrain --base tiny");
        expect_refusal(1, files[i], TRAIN " --steps 2 --out run.ttrain --resume");
        flip_last_bit(files[i]);
    }
    write_text("tiny/README.md", "This matters to no run.");
    succeed("inspect run.ttrain");
    write_text("tiny/added_tokens.json", "{}");
    expect_refusal(1, "added_tokens.json was not there when the run was made",
                   "inspect run.ttrain");
    cr_assert(remove("tiny/added_tokens.json") + remove("tiny/tokenizer_config.json") == 0);
    expect_refusal(1, "tokenizer_config.json is missing", "inspect run.ttrain");
}

Test(base, a_model_that_is_not_the_one_meant_gets_advice) {
    succeed(TRAIN " --steps 1 --out run.ttrain");
    write_hub_folder("other", (hub_model){.family = "gpt2"});
    expect_refusal(1, "tiny, and other is another model", EVAL, "run.ttrain --base other");
    expect_refusal(1, "give tiny in its place",
                   "train old/tiny --base tiny" DATA " --out run.ttrain --resume");
    expect_refusal(1, "run \"hf download org/m\", and give org/m as",
                   "chat https://huggingface.co/org/m/tree/main");
    expect_refusal(1, "hf download ORG/absent", "chat absent");
}

Test(base, going_on_with_a_run_says_which_run_and_how) {
    const char *err = succeed(TRAIN " --steps 1 --out me.ttrain --resume")->err;
    cr_expect(strstr(err, "there is no run in me.ttrain yet"), "%s", err);
    write_chats("chats.jsonl", 10);
    expect_refusal(1, "--continue does so on new data", TRAIN " --out me.ttrain");
    const outcome *refused = ttrain(TRAIN " --steps 1 --out me.ttrain --resume");
    cr_expect(refused->status == 1 && strstr(refused->err, "on the new data, use --continue"));
    expect_refusal(2, "add \"--out me.ttrain\"", "train me.ttrain" DATA " --continue");
    err = succeed("train me.ttrain" DATA " --continue --out me.ttrain")->err;
    cr_expect(strstr(err, "1 more step follows") && strstr(err, "to end at step 2") &&
                  !strstr(err, "no run"),
              "%s", err);
    cr_assert(rename("me.ttrain", "tiny.ttrain") == 0);
    succeed("train tiny.ttrain" DATA " --continue");
}

Test(base, an_output_is_what_its_name_says_and_chat_takes_an_adapter) {
    expect_refusal(2, "not a .gguf file", TRAIN " --out run.gguf");
    succeed(TRAIN " --steps 1 --out run.ttrain");
    expect_refusal(2, "an adapter is a folder", "export run.ttrain --adapter --out a.gguf");
    cr_expect_str_eq(succeed("export run.ttrain --adapter --out a.gguf/")->err, "wrote a.gguf/\n");
    cr_assert(freopen("/dev/null", "r", stdin));
    const char *err = succeed("chat tiny --init a.gguf --threads 1")->err;
    cr_expect(strstr(err, "loaded 28 tensors on top of the published weights"), "%s", err);
}

Test(base, a_new_label_is_named) {
    write_hub_folder("bert", (hub_model){.family = "bert"});
#define CLASSIFY \
    "train bert --data t.csv --text body --target kind --steps 1 --threads 1 --continue"
    write_text("t.csv", "body,kind\na,home\nb,work\n");
    succeed(CLASSIFY);
    write_text("t.csv", "body,kind\na,home\nb,work\nc,spam\n");
    const char *err = succeed(CLASSIFY)->err;
    cr_expect(strstr(err, "grows from 2 to 3, for \"spam\"\n"), "%s", err);
}

static void overwrite_after_step_2(const ttrain_report *report, void *context) {
    (void)context;
    if (report->event == TTRAIN_EVENT_STEP && report->step == 2)
        flip_last_bit("tiny/model.safetensors");
}

Test(base, a_base_that_is_overwritten_ends_the_run_before_it_saves) {
    cr_assert(utimensat(AT_FDCWD, "tiny/model.safetensors", (struct timespec[2]){{1, 0}, {1, 0}},
                        0) == 0);
    ttrain_model *model;
    ttrain_data *data;
    assert_ok(ttrain_model_open(&model, "tiny", NULL, &error));
    assert_ok(ttrain_data_open(&data, "chats.jsonl", NULL, &error));
    ttrain_train_options options = {sizeof options, .out = "run.ttrain", .save_every = 1,
                                    .progress = overwrite_after_step_2};
    assert_status(ttrain_train(model, data, &options, NULL, &error), TTRAIN_ERROR_DATA,
                  "tiny/model.safetensors changed while it was in use");
    flip_last_bit("tiny/model.safetensors");
    cr_expect(checkpoint_step("run.ttrain") == 2);
    assert_status(ttrain_save(model, "late.ttrain", false, &error), TTRAIN_ERROR_DATA, "changed");
    cr_expect(!file_exists("late.ttrain"));
    ttrain_data_free(data);
    ttrain_model_free(model);
}

Test(base, frozen_weights_are_mapped_and_one_that_is_set_is_saved) {
    ttrain_model *model;
    float values[HUB_WIDTH] = {0.1F}, found[HUB_WIDTH];
    assert_ok(ttrain_model_open(&model, "tiny", NULL, &error));
    ttrain_set_training(model, true);
    assert_ok(ttrain_set_parameter(model, NORM, values, HUB_WIDTH, &error));
    assert_ok(ttrain_save(model, "run.ttrain", false, &error));
    ttrain_model_free(model);
    cr_expect(stores("run.ttrain", TT_MEMBER_WEIGHTS, NORM));
    cr_assert(rename("tiny", "moved") == 0);
    size_t size;
    char *bytes = read_file("run.ttrain", &size);
    ttrain_model_options options = {sizeof options, .base = "moved", .base_place = "org/tiny"};
    assert_ok(ttrain_model_open_memory(&model, bytes, size, &options, &error));
    spoil_and_free(bytes, size);
    cr_expect(tt_store_find(&model->instance->network->store, QUERY)->mapping != NULL);
    assert_ok(ttrain_get_parameter(model, NORM, found, HUB_WIDTH, &error));
    cr_expect_arr_eq(found, values, sizeof values);
    assert_ok(ttrain_save(model, "again.ttrain", false, &error));
    ttrain_model_free(model);
    cr_expect(stores("again.ttrain", TT_MEMBER_WEIGHTS, NORM));
    cr_expect(!stores("again.ttrain", TT_MEMBER_WEIGHTS, QUERY));
    expect_refusal(1, "needs its base, org/tiny", EVAL, "again.ttrain");
}

Test(base, what_an_earlier_run_tuned_or_another_base_gave_is_kept) {
#define FLOAT_LORA " --lora *.q_proj --quantize none"
    succeed(TRAIN FLOAT_LORA " --train-only model.norm --steps 3 --out first.ttrain");
    double loss = loss_of("first.ttrain");
    succeed("train first.ttrain" DATA " --set train.train_only=null --steps 0 --out frozen.ttrain");
    succeed(TRAIN FLOAT_LORA " --init first.ttrain --steps 0 --out init.ttrain");
    succeed("export first.ttrain --out alone.ttrain");
    succeed(TRAIN FLOAT_LORA " --init alone.ttrain --steps 0 --out again.ttrain");
    cr_expect(files_equal("again.ttrain", "init.ttrain"));
    write_hub_folder("other", (hub_model){.seed = 2, .is_sharded = true});
    succeed("train other" DATA FLOAT_LORA " --init first.ttrain --steps 0 --out other.ttrain");
    cr_expect(loss_of("frozen.ttrain") == loss && loss_of("init.ttrain") == loss);
    cr_expect(!stores("init.ttrain", TT_MEMBER_WEIGHTS, QUERY));
    cr_assert(rename("tiny", "gone") == 0);
    cr_expect(loss_of("other.ttrain") == loss);
}

Test(base, a_run_goes_on_with_more_data) {
    succeed(TRAIN " --steps 2 --out run.ttrain --continue");
    write_chats("chats.jsonl", 10);
    succeed(TRAIN " --steps 2 --out run.ttrain --continue");
    cr_expect(checkpoint_step("run.ttrain") == 4 &&
              !stores("run.ttrain", TT_MEMBER_WEIGHTS, QUERY));
}

Test(base, an_exported_run_stands_alone_and_resumes_as_its_original_does) {
#define BEST " --val 0.25 --set train.keep_best=true"
    succeed(TRAIN BEST " --steps 4 --out run.ttrain");
    succeed("export run.ttrain --out alone.ttrain");
    succeed("export run.ttrain --out beside.ttrain");
    succeed(TRAIN BEST " --steps 7 --out run.ttrain --resume");
    succeed(TRAIN BEST " --steps 7 --out beside.ttrain --resume");
    succeed("export run.ttrain --out expected.ttrain");
    double loss = loss_of("run.ttrain");
    cr_assert(rename("tiny", "gone") == 0);
    succeed("train alone.ttrain" DATA BEST " --steps 7 --out alone.ttrain --resume");
    cr_expect(!needs_base("alone.ttrain") && loss_of("alone.ttrain") == loss);
    cr_expect(files_equal("alone.ttrain", "expected.ttrain"));
    cr_expect(files_equal("beside.ttrain", "expected.ttrain"));
    succeed("export run.ttrain --base gone --set train.seed=1 --out changed.ttrain");
    cr_expect(loss_of("changed.ttrain") == loss);
}

Test(base, an_average_leaves_the_shared_weights_in_the_base) {
    succeed(TRAIN " --lora *.q_proj --steps 2 --out a.ttrain");
    succeed(TRAIN " --lora *.q_proj --train-only model.norm --steps 3 --out b.ttrain");
    succeed("export a.ttrain --out a-alone.ttrain");
    succeed("export b.ttrain --out b-alone.ttrain");
    succeed("average a.ttrain b.ttrain --out mean.ttrain");
    succeed("average a-alone.ttrain b-alone.ttrain --out whole.ttrain");
    succeed("average a-alone.ttrain b.ttrain --out mixed.ttrain");
    cr_expect(stores("mean.ttrain", TT_MEMBER_WEIGHTS, NORM));
    cr_expect(!stores("mean.ttrain", TT_MEMBER_WEIGHTS, QUERY) && !needs_base("whole.ttrain"));
    cr_expect(loss_of("mean.ttrain") == loss_of("whole.ttrain"));
    cr_expect(files_equal("mixed.ttrain", "whole.ttrain"));
    write_hub_folder("other", (hub_model){.is_bfloat16 = true, .seed = 2});
    succeed("train other" DATA " --lora *.q_proj --steps 1 --out c.ttrain");
    expect_refusal(1, "its base was another: ", "average a.ttrain c.ttrain --out no.ttrain");
}

Test(base, a_damaged_record_is_refused) {
    static const char *const records[][2] = {
        {"[]", "place"},
        {"{\"place\": \"tiny\", \"files\": []}", "files"},
        {"{\"place\": \"tiny\", \"files\": {\"config.json\": {\"size\": 1}}}", "config.json"},
        {"{\"place\": \"tiny\", \"files\": {\"config.json\": {\"size\": 1, \"xxh64\": \"\"}}}",
         "tensors"}};
    for (size_t i = 0; i < TT_COUNT(records); i++) {
        fixture_member members[] = {{TT_MEMBER_MANIFEST, "{\"format\":2}", 12},
                                    {TT_MEMBER_BASE, records[i][0], strlen(records[i][0])}};
        write_zip("run.ttrain", members, TT_COUNT(members), false);
        char message[80];
        snprintf(message, sizeof message, "base.json is damaged in its \"%s\"", records[i][1]);
        expect_refusal(1, message, "inspect run.ttrain");
    }
}
