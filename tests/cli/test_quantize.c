/* --quantize: its results, the cached file, runs that record it, and a base that has only that
 * file. */
#include "cli/driver.h"
#include "compute/quantized.h"
#include "session/model.h"
#include "support/calls.h"
#include "support/files.h"
#include "support/hub_folder.h"
#include "ttrain_tools.h"

#include <glob.h>
#include <math.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATA " --data chats.jsonl --batch-size 2"
#define TRAIN "train tiny" DATA " --threads 1"
#define QUERY "model.layers.0.self_attn.q_proj.weight"

static ttrain_error error;

static void set_up(void) {
    scratch_enter();
    setenv("TTRAIN_CACHE", "deep/cache", true);
    write_hub_folder("tiny", (hub_model){.is_bfloat16 = true});
    FILE *file = fopen("chats.jsonl", "w");
    cr_assert(file != NULL);
    for (int i = 0; i < 8; i++)
        fprintf(file, "{\"prompt\": \"%d?\", \"completion\": \"it is %d\"}\n", i, i * i);
    fclose(file);
}

TestSuite(quantize, .init = set_up, .fini = scratch_leave);

static double loss_of(const char *model) {
    return event_number(succeed("eval %s --data chats.jsonl --threads 1 --json", model)->out,
                        "eval", "loss");
}

/* The cache must hold just one. */
static const char *cached_file(void) {
    static char path[256];
    glob_t found;
    cr_assert(glob("deep/cache/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void copy_file(const char *from, const char *to) {
    assert_ok(ttrain_copy_file(from, to, &error));
}

Test(quantize, each_type_stays_near_the_floats) {
    write_hub_folder("gpt2", (hub_model){.family = "gpt2"});
    write_hub_folder("untied", (hub_model){.is_untied = true, .is_sharded = true});
    static const char *const models[] = {"tiny", "gpt2", "untied"};
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        char call[64];
        double exact = loss_of(models[i]);
        snprintf(call, sizeof call, "%s --quantize int8", models[i]);
        double int8 = loss_of(call);
        snprintf(call, sizeof call, "%s --quantize int4", models[i]);
        double int4 = loss_of(call);
        cr_expect(int8 != exact && fabs(int8 / exact - 1) < 0.01, "%s: %g, %g", models[i], int8,
                  exact);
        cr_expect(int4 != int8 && fabs(int4 / exact - 1) < 0.05, "%s: %g, %g", models[i], int4,
                  exact);
    }
    cr_expect(count_entries("deep/cache") == 2 * TT_COUNT(models));
}

Test(quantize, a_damaged_or_impossible_cache_changes_no_result) {
    double loss = loss_of("tiny --quantize int8");
    const char *path = cached_file();
    copy_file(path, "good");
    size_t size;
    char *bytes = read_file(path, &size);
    bytes[size - 200] ^= 1;
    const size_t lengths[] = {size, size / 2, 0};
    for (size_t i = 0; i < TT_COUNT(lengths); i++) {
        write_file(path, bytes, lengths[i]);
        const outcome *done = succeed("eval tiny --data chats.jsonl --quantize int8 --json");
        cr_expect(strstr(done->err, "it is damaged") &&
                  event_number(done->out, "eval", "loss") == loss);
        cr_expect(files_equal(path, "good"));
    }
    free(bytes);
    setenv("TTRAIN_CACHE", "good/folder", true);
    cr_expect(loss_of("tiny --quantize int8") == loss);
    unsetenv("TTRAIN_CACHE");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    cr_expect(loss_of("tiny --quantize int8") == loss);
}

Test(quantize, other_weights_in_the_same_place_get_another_file) {
    double loss = loss_of("tiny --quantize int8");
    write_hub_folder("other", (hub_model){.is_bfloat16 = true, .seed = 1});
    copy_file("other/model.safetensors", "tiny/model.safetensors");
    cr_expect(loss_of("tiny --quantize int8") != loss && count_entries("deep/cache") == 2);
}

Test(quantize, other_norms_before_the_same_weights_get_another_file) {
    const char *changed = "tiny --quantize int8 --set blocks.decoder.layers[0].weight_offset=1";
    loss_of("tiny --quantize int8");
    double loss = loss_of(changed);
    cr_expect(count_entries("deep/cache") == 2);
    setenv("TTRAIN_CACHE", "empty", true);
    cr_expect(loss_of(changed) == loss);
}

Test(quantize, a_run_keeps_its_setting_and_resumes_to_the_same_bytes) {
#define LONG_RUN " --steps 30 --val 0.25 --set train.keep_best=true --save-every 1"
    succeed("train tiny" DATA LONG_RUN " --threads 2 --quantize int4 --out whole.ttrain");
    pid_t child;
    FILE *out = start_until_step(&child, 5,
                                 TRAIN LONG_RUN " --quantize int4 --log-every 1 --out run.ttrain");
    kill(child, SIGKILL);
    wait_for_ttrain(child);
    fclose(out);
    const outcome *other = ttrain(TRAIN LONG_RUN " --quantize int8 --out run.ttrain --resume");
    cr_expect(other->status == 1 &&
              strstr(other->err, "quantize was \"int4\" and is now \"int8\""));
    succeed(TRAIN LONG_RUN " --out run.ttrain --resume");
    cr_expect(files_equal("run.ttrain", "whole.ttrain"));
    double loss = loss_of("run.ttrain");
    cr_expect(loss < loss_of("tiny --quantize int4") && count_entries("deep/cache") == 1);
    cr_expect(loss == loss_of("run.ttrain --quantize int4") &&
              loss != loss_of("run.ttrain --quantize none"));
}

/* A run is resumed only in the arithmetic that it names. */
Test(quantize, a_run_names_the_version_of_the_scheme) {
    succeed(TRAIN " --steps 1 --isa portable --out run.ttrain");
    char expected[64];
    snprintf(expected, sizeof expected, "was portable+q%d and is now portable,",
             TT_QUANTIZED_VERSION);
    const outcome *done =
        ttrain(TRAIN " --steps 2 --isa portable --quantize none --out run.ttrain --resume");
    cr_expect(done->status == 1 && strstr(done->err, expected), "%s", done->err);
}

Test(quantize, adapters_train_on_int8_by_default_and_an_earlier_run_keeps_its_floats) {
    succeed(TRAIN " --steps 2 --out default.ttrain");
    succeed(TRAIN " --steps 2 --quantize int8 --out int8.ttrain");
    cr_expect(weights_equal("default.ttrain", "int8.ttrain"));
    succeed(TRAIN " --steps 2 --quantize none --out floats.ttrain");
    cr_expect(!weights_equal("default.ttrain", "floats.ttrain"));
    succeed(TRAIN " --steps 3 --out floats.ttrain --resume");
    cr_expect(loss_of("floats.ttrain") == loss_of("floats.ttrain --quantize none"));
    succeed(TRAIN " --steps 1 --train-only *.norm --out norm.ttrain");
    cr_expect(loss_of("norm.ttrain") == loss_of("norm.ttrain --quantize none"));
}

Test(quantize, exports_and_unfrozen_weights_start_from_the_originals) {
    write_hub_folder("gpt2", (hub_model){.family = "gpt2"});
    static const char *const models[] = {"tiny", "gpt2"};
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        succeed("train %s" DATA " --steps 2 --quantize int4 --out run.ttrain --force", models[i]);
        succeed("train run.ttrain" DATA " --steps 0 --quantize none --out floats.ttrain --force");
        succeed("export run.ttrain --out run.safetensors --force");
        succeed("export floats.ttrain --out floats.safetensors --force");
        cr_expect(files_equal("run.safetensors", "floats.safetensors"));
        succeed("export run.ttrain --out run.gguf --force");
        succeed("export floats.ttrain --out floats.gguf --force");
        cr_expect(files_equal("run.gguf", "floats.gguf"));
        succeed("export run.ttrain --out alone.ttrain --force");
        cr_expect(loss_of("alone.ttrain") == loss_of("run.ttrain"));
        const char *table = i ? "wte" : "embed_tokens";
        succeed("train run.ttrain" DATA " --steps 0 --train-only *.%s --out run.ttrain --force",
                table);
        succeed("train floats.ttrain" DATA
                " --steps 0 --train-only *.%s --out floats.ttrain --force",
                table);
        succeed("export run.ttrain --out run.safetensors --force");
        succeed("export floats.ttrain --out floats.safetensors --force");
        cr_expect(files_equal("run.safetensors", "floats.safetensors"));
    }
}

Test(quantize, a_run_whose_norms_train_stands_alone_with_the_same_results) {
    succeed(TRAIN " --lora *_proj --train-only *input_layernorm --steps 3 --out run.ttrain");
    succeed("train run.ttrain" DATA " --set train.train_only=null --steps 0 --out frozen.ttrain");
    succeed("export run.ttrain --out run-alone.ttrain");
    succeed("export frozen.ttrain --out frozen-alone.ttrain");
    cr_expect(loss_of("run-alone.ttrain") == loss_of("run.ttrain"));
    cr_expect(loss_of("frozen-alone.ttrain") == loss_of("frozen.ttrain"));
}

Test(quantize, cached_generation_gives_the_tokens_of_whole_passes) {
    enum { PROMPT = 7, LENGTH = 12 };
    ttrain_model *model;
    ttrain_model_options options = {sizeof options, .overrides = (const char *[]){"quantize=int4"},
                                    .override_count = 1};
    write_hub_folder("untied", (hub_model){.is_untied = true});
    assert_ok(ttrain_model_open(&model, "untied", &options, &error));
    int32_t ids[PROMPT + LENGTH] = {5, 80, 33, 101, 7, 64, 200};
    const ttrain_generation *result;
    ttrain_generate_options asked = {.size = sizeof asked,
                                     .length = LENGTH,
                                     .tokens = ids,
                                     .token_count = PROMPT,
                                     .result = &result};
    assert_ok(ttrain_generate(model, &asked, &error));
    size_t count = PROMPT + result->token_count;
    cr_assert(count > PROMPT + 3);
    memcpy(ids + PROMPT, result->tokens, result->token_count * sizeof *ids);
    ttrain_tensor output;
    assert_ok(ttrain_forward(
        model, &(ttrain_tensor){"input_ids", ids, TTRAIN_INT32, 2, {1, (int64_t)count}}, 1, &output,
        NULL, &error));
    for (size_t at = PROMPT; at < count; at++) {
        const float *scores = (const float *)output.data + (at - 1) * HUB_VOCAB;
        for (int id = 0; id < HUB_VOCAB; id++)
            cr_assert(scores[id] <= scores[ids[at]]);
    }
    ttrain_model_free(model);
}

static ttrain_model *open_in_int8(const char *folder) {
    ttrain_model *model;
    ttrain_model_options options = {sizeof options, .overrides = (const char *[]){"quantize=int8"},
                                    .override_count = 1};
    assert_ok(ttrain_model_open(&model, folder, &options, &error));
    return model;
}

static float first_score(ttrain_model *model) {
    ttrain_tensor output;
    assert_ok(ttrain_forward(
        model, &(ttrain_tensor){"input_ids", (int32_t[]){1, 2, 3}, TTRAIN_INT32, 2, {1, 3}}, 1,
        &output, NULL, &error));
    return ((const float *)output.data)[(size_t)2 * HUB_VOCAB];
}

Test(quantize, a_weight_that_is_set_is_quantised_again) {
    ttrain_model *model = open_in_int8("tiny");
    float before = first_score(model), original[HUB_WIDTH * HUB_WIDTH],
          zeros[TT_COUNT(original)] = {0};
    assert_ok(ttrain_get_parameter(model, QUERY, original, TT_COUNT(original), &error));
    assert_ok(ttrain_set_parameter(model, QUERY, zeros, TT_COUNT(zeros), &error));
    cr_expect(first_score(model) != before);
    assert_ok(ttrain_set_parameter(model, QUERY, original, TT_COUNT(original), &error));
    cr_expect(first_score(model) == before);
    ttrain_model_free(model);
}

Test(quantize, a_norm_that_is_set_has_the_same_effect_after_a_pass_as_before_any) {
    ttrain_model *used = open_in_int8("tiny"), *fresh = open_in_int8("tiny");
    const char *norm = "model.layers.0.input_layernorm.weight";
    float before = first_score(used), gains[HUB_WIDTH];
    for (size_t i = 0; i < HUB_WIDTH; i++)
        gains[i] = i % 4 ? 0.25F : 4;
    assert_ok(ttrain_set_parameter(used, norm, gains, HUB_WIDTH, &error));
    assert_ok(ttrain_set_parameter(fresh, norm, gains, HUB_WIDTH, &error));
    cr_expect(first_score(used) == first_score(fresh) && first_score(used) != before);
    ttrain_model_free(used);
    ttrain_model_free(fresh);
}

Test(quantize, the_cached_file_may_change_its_mode_or_go_while_it_is_in_use) {
    ttrain_model *model = open_in_int8("tiny");
    float score = first_score(model);
    struct stat before, now;
    cr_assert(stat(cached_file(), &before) == 0);
    do /* until the file system's clock has moved */
        cr_assert(chmod(cached_file(), 0600) == 0 && stat(cached_file(), &now) == 0);
    while (now.st_ctim.tv_sec == before.st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
    cr_expect(first_score(model) == score);
    cr_assert(unlink(cached_file()) == 0);
    cr_expect(first_score(model) == score);
    ttrain_model_free(model);
}

/* As GPT-2's published file has them: transposed, and at odd addresses. */
Test(quantize, floats_that_kernels_could_not_read_stay_in_their_file) {
    write_hub_folder("gpt2", (hub_model){.family = "gpt2"});
    double loss = loss_of("gpt2 --quantize int8");
    size_t size;
    char *bytes = read_file("gpt2/model.safetensors", &size);
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    char *tensors = bytes + sizeof length + length++;
    memmove(tensors + 1, tensors, (size_t)(bytes + size - tensors));
    *tensors = ' ';
    write_file("gpt2/model.safetensors", memcpy(bytes, &length, sizeof length), size + 1);
    free(bytes);
    cr_expect(loss_of("gpt2 --quantize int8") == loss);

    ttrain_model *model = open_in_int8("gpt2");
    cr_expect(isfinite(first_score(model)));
    const tt_store *store = &model->instance->network->store;
    size_t mapped = 0;
    for (size_t i = 0; i < store->count; i++)
        mapped += store->states[i]->mapping && store->states[i]->quantized.data;
    cr_expect(mapped == 1 + 2 * 4, "%zu", mapped);
    ttrain_model_free(model);
}

Test(quantize, the_cached_file_stands_for_the_weights) {
    succeed(TRAIN " --steps 3 --quantize int8 --out whole.ttrain");
    double loss = loss_of("whole.ttrain");
    cr_assert(rename("tiny/model.safetensors", "floats") == 0);
    copy_file(cached_file(), "tiny/" TTRAIN_QUANTIZED_FILE);
    succeed(TRAIN " --steps 3 --quantize int8 --out run.ttrain");
    cr_expect(files_equal("run.ttrain", "whole.ttrain") && loss_of("run.ttrain") == loss);
    succeed("export run.ttrain --adapter --out adapter");
    static const char *const refused[] = {
        "export run.ttrain --out run.gguf", "export run.ttrain --out alone.ttrain",
        "eval run.ttrain --data chats.jsonl --quantize none",
        "eval run.ttrain --data chats.jsonl --quantize int4",
        "train run.ttrain --data chats.jsonl --train-only *.embed_tokens --out all.ttrain"};
    for (size_t i = 0; i < TT_COUNT(refused); i++) {
        const outcome *done = ttrain("%s", refused[i]);
        cr_expect(done->status == 1 && strstr(done->err, "has it only quantised"), "%s", done->err);
    }
    cr_assert(truncate("tiny/" TTRAIN_QUANTIZED_FILE, 4104) == 0);
    expect_refusal(1, TTRAIN_QUANTIZED_FILE ": it is damaged",
                   "eval tiny --data chats.jsonl --quantize int8");
}

Test(quantize, a_spec_quantises_its_frozen_layers_or_says_that_it_has_none) {
    write_text("mlp.json", "{\"inputs\": {\"x\": {\"shape\": [3]}}, \"layers\": [{\"type\": "
                           "\"linear\", \"name\": \"front\", \"out_features\": 70}, "
                           "{\"type\": \"relu\"}, {\"type\": \"linear\", \"name\": \"middle\", "
                           "\"out_features\": 9}, {\"type\": \"relu\"}, "
                           "{\"type\": \"linear\", \"out_features\": 1}], \"loss\": {\"type\": "
                           "\"mse\"}, \"optimizer\": {\"type\": \"sgd\", \"lr\": 0.05}}");
    static const float x[] = {1, 0, 0.5F, -1, 0.3F, 0, 0, 1, -0.7F, 0.2F, 0.9F, 1},
                       y[] = {1, -1, 0, 0.5F};
    write_npz("xy.npz",
              (fixture_array[]){{"x", TT_FLOAT32, TT_SHAPE(4, 3), x},
                                {"y", TT_FLOAT32, TT_SHAPE(4, 1), y}},
              2, false);
    succeed("train mlp.json --data xy.npz --steps 1 --out start.ttrain");
#define TUNE "train mlp.json --data xy.npz --init start.ttrain --steps 20 --json --force"
    expect_refusal(2, "frozen weights of linear layers, and it has none",
                   "eval start.ttrain --data xy.npz --quantize int8");
    double exact = event_number(succeed(TUNE " --freeze middle")->out, "step", "loss");
    double int8 =
        event_number(succeed(TUNE " --freeze middle --quantize int8")->out, "step", "loss");
    cr_expect(int8 != exact && fabs(int8 / exact - 1) < 0.02, "%g, %g", int8, exact);
}
