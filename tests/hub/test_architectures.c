/* Published models as the command's MODEL. tools/pretrained/decoders.py compares their numbers with
 * transformers'. */
#include "cli/driver.h"
#include "support/calls.h"
#include "support/files.h"
#include "support/hub_folder.h"
#include "ttrain.h"

#include <unistd.h>

enum { ROWS = 8, LENGTH = 12 };

static const char *const decoders[] = {"llama", "qwen2", "qwen3", "gemma3_text", "gpt2"};
static int64_t ids[ROWS * LENGTH];

static void enter_with_ids(void) {
    scratch_enter();
    int64_t next[ROWS * LENGTH];
    for (int i = 0; i < ROWS * LENGTH; i++) {
        ids[i] = 'a' + i % 7;
        next[i] = 'a' + (i + 1) % 7;
    }
    fixture_array arrays[] = {{"input_ids", TT_INT64, TT_SHAPE(ROWS, LENGTH), ids},
                              {"y", TT_INT64, TT_SHAPE(ROWS, LENGTH), next}};
    write_npz("ids.npz", arrays, TT_COUNT(arrays), false);
}

TestSuite(architectures, .init = enter_with_ids, .fini = scratch_leave);

static double loss_of(const char *model) {
    const char *line = strstr(succeed("eval %s --data ids.npz", model)->out, "loss ");
    cr_assert(line != NULL);
    return strtod(line + strlen("loss"), NULL);
}

Test(architectures, each_decoder_trains_adapters_by_default) {
    for (size_t i = 0; i < TT_COUNT(decoders); i++) {
        write_hub_folder(decoders[i], (hub_model){decoders[i], .is_bfloat16 = i % 2});
        const outcome *run = succeed("train %s --data ids.npz --steps 10", decoders[i]);
        /* Rank 8 times the two sides of each linear layer, in two blocks. */
        cr_expect(strstr(run->err, i < 4 ? "training 3712 of" : "training 2816 of"), "%s",
                  run->err);
        char out[32];
        snprintf(out, sizeof out, "%s.ttrain", decoders[i]);
        cr_expect(loss_of(out) < loss_of(decoders[i]), "%s", decoders[i]);
    }
}

static const char *trained_by(const char *options) {
    return succeed("train tiny --data ids.npz --steps 1 --force %s", options)->err;
}

Test(architectures, flags_take_the_place_of_the_default_adapters) {
    write_hub_folder("tiny", (hub_model){0});
    static const char *const cases[][2] = {
        {"--lora-rank 2", "training 928 of"},
        {"--lora *.q_proj", "training 512 of"},
        {"--train-only model.norm", "training 16 of 8272"},
        {"--freeze model.embed_tokens", "training 3920 of 8272"},
        {"--lora *.q_proj --train-only model.norm", "training 528 of"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        const char *said = trained_by(cases[i][0]);
        cr_expect(strstr(said, cases[i][1]), "%s: %s", cases[i][0], said);
    }
    cr_expect(!strstr(trained_by("--train-only * --out all.ttrain"), "training "));
    cr_expect(!strstr(trained_by("--set lora=null"), "training "));
    cr_expect(loss_of("all.ttrain") == loss_of("tiny.ttrain"));
    cr_expect(loss_of("all.ttrain") < loss_of("tiny"));
}

Test(architectures, every_command_takes_a_folder) {
    write_hub_folder("tiny.v1", (hub_model){.is_sharded = true});
    write_hub_folder("whole", (hub_model){0});
    cr_expect(loss_of("tiny.v1/") == loss_of("whole"));
    cr_expect(strstr(succeed("inspect tiny.v1")->out, "3,712"));
    succeed("check tiny.v1 --data ids.npz");
    succeed("bench tiny.v1 --steps 1");
    succeed("predict tiny.v1 --data ids.npz --out logits.npy");
    succeed("export tiny.v1 --out weights.safetensors");
    succeed("train ./tiny.v1/ --data ids.npz --steps 1");
    cr_expect(file_exists("tiny.v1.ttrain"));
}

Test(architectures, an_adapter_brings_its_settings_to_the_base) {
    for (size_t i = 0; i < TT_COUNT(decoders); i += 4) {
        const char *name = decoders[i];
        write_hub_folder(name, (hub_model){.family = name});
        succeed("train %s --data ids.npz --lora *.mlp --lora-rank 3 --lora-alpha 5 --lr 0.05 "
                "--quantize none --out run.ttrain --force",
                name);
        succeed("export run.ttrain --adapter --out %s-adapter", name);
        char model[64];
        snprintf(model, sizeof model, "%s --init %s-adapter", name, name);
        cr_expect(loss_of(model) == loss_of("run.ttrain"));
        snprintf(model, sizeof model, "%s --init run.ttrain", name);
        cr_expect(loss_of(model) == loss_of("run.ttrain"));
        cr_expect(loss_of(name) != loss_of("run.ttrain"));
    }
    expect_refusal(1, "an adapter goes after --init", "inspect llama-adapter");
}

static double loss_with_config(const char *family, const char *config) {
    write_hub_folder(family, (hub_model){family, .config = config});
    return loss_of(family);
}

Test(architectures, both_spellings_of_rope_agree) {
    static const char *const cases[][3] = {
        {"llama", "\"rope_theta\": 3", "\"rope_parameters\": {\"rope_theta\": 3}"},
        {"qwen3", "\"rope_scaling\": {\"type\": \"linear\", \"factor\": 4}",
         "\"rope_parameters\": {\"rope_type\": \"linear\", \"factor\": 4}"},
        {"gemma3_text", "\"rope_theta\": 3, \"rope_local_base_freq\": 2",
         "\"rope_parameters\": {\"full_attention\": {\"rope_theta\": 3}, "
         "\"sliding_attention\": {\"rope_theta\": 2}}"},
        {"qwen2", "\"use_sliding_window\": true, \"sliding_window\": 2, \"max_window_layers\": 1",
         "\"use_sliding_window\": true, \"sliding_window\": 2, "
         "\"layer_types\": [\"full_attention\", \"sliding_attention\"]"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        double older = loss_with_config(cases[i][0], cases[i][1]);
        cr_expect(older == loss_with_config(cases[i][0], cases[i][2]), "%s", cases[i][2]);
        cr_expect(older != loss_with_config(cases[i][0], NULL), "%s", cases[i][1]);
    }
}

/* The family, what is added to its config, and the message. */
static const char *const refused_configs[][3] = {
    {"llama", "\"model_type\": \"mamba\"", "config.json: model_type is \"mamba\", which ttrain"},
    {"llama", "\"quantization_config\": {\"bits\": 4}", "quantization_config is {\"bits\":4}"},
    {"llama", "\"auto_map\": {\"AutoModel\": \"a.B\"}", "auto_map is"},
    {"llama", "\"hidden_act\": \"mish\"", "hidden_act is \"mish\""},
    {"llama", "\"is_causal\": false", "is_causal is false"},
    {"llama", "\"rope_scaling\": {\"type\": \"dynamic\"}",
     "rope_scaling is {\"type\":\"dynamic\"}"},
    {"llama", "\"rope_scaling\": \"linear\"", "rope_scaling is \"linear\""},
    {"qwen2", "\"rope_parameters\": {\"rope_type\": \"yarn\"}", "rope_parameters is"},
    {"llama", "\"rope_scaling\": {\"type\": \"linear\"}", "factor"},
    {"llama", "\"partial_rotary_factor\": 0.5", "partial_rotary_factor is 0.5"},
    {"llama", "\"rope_parameters\": {\"partial_rotary_factor\": 0.5}", "rotary_factor is 0.5"},
    {"llama", "\"num_key_value_heads\": 3", "num_key_value_heads is 3"},
    {"qwen3", "\"layer_types\": [\"full_attention\", \"linear_attention\"]", "layer_types is"},
    {"qwen3", "\"layer_types\": [\"full_attention\"]", "layer_types is"},
    {"gemma3_text", "\"attn_logit_softcapping\": 50", "attn_logit_softcapping is 50"},
    {"gemma3_text", "\"use_bidirectional_attention\": true", "use_bidirectional_attention is true"},
    {"gemma3_text", "\"rope_parameters\": {\"rope_theta\": 5}", "rope_parameters is"},
    {"gpt2", "\"add_cross_attention\": true", "add_cross_attention is true"},
    {"gpt2", "\"activation_function\": \"tanh\"", "activation_function is \"tanh\""},
    {"llama", "\"hidden_size\": \"16\"", "hidden_size: expected a number, found \"16\""},
    {"llama", "\"num_attention_heads\": 0", "num_attention_heads: expected a whole number from 1"},
    {"llama", "\"mlp_bias\": 1", "mlp_bias: expected true or false"},
    {"llama", "\"vocab_size\": 2000000000", "[272, 16] in the file, but [2000000000, 16]"},
    {"llama", "\"num_hidden_layers\": 3", "they lack 9 of the model's tensors"},
    {"llama", "\"num_hidden_layers\": 1", "no place for 9 of them"},
    {"llama", "\"tie_word_embeddings\": false", "such as lm_head.weight"},
    {"llama", "\"num_hidden_layers\": 2000000000", "more than 8192 layers"},
    {"gemma3_text", "\"num_hidden_layers\": 2000000000", "config.json"}};

Test(architectures, what_is_not_implemented_or_does_not_fit_is_refused) {
    for (size_t i = 0; i < TT_COUNT(refused_configs); i++) {
        write_hub_folder("tiny",
                         (hub_model){refused_configs[i][0], .config = refused_configs[i][1]});
        const outcome *run = ttrain("train tiny --data ids.npz --train-only *");
        cr_expect(run->status > 0 && strstr(run->err, refused_configs[i][2]) &&
                      !file_exists("tiny.ttrain"),
                  "%s: %s", refused_configs[i][1], run->err);
    }
}

static void expect_message(const char *message, const char *model) {
    const outcome *run = ttrain("train %s --data ids.npz", model);
    cr_expect(run->status > 0 && strstr(run->err, message), "%s", run->err);
}

Test(architectures, a_folder_that_is_no_model_is_explained) {
    write_hub_folder("tiny",
                     (hub_model){.is_untied = true, .config = "\"tie_word_embeddings\": true"});
    expect_message("differ, but tie_word_embeddings makes them one", "tiny");
    expect_message("name its folder", "tiny/config.json");
    cr_assert(unlink("tiny/model.safetensors") == 0);
    expect_message("model.safetensors", "tiny");
    write_text("tiny/config.json", "[]");
    expect_message("tiny/config.json: expected an object", "tiny");
    write_text("tiny/config.json", "{}");
    expect_message("it has no \"model_type\"", "tiny");
    cr_assert(unlink("tiny/config.json") == 0);
    expect_message("a published model's folder has a config.json", "tiny");
    expect_message("hf download ORG/Tiny-0.5B", "Tiny-0.5B");
}

static size_t count_factors(ttrain_model *model) {
    ttrain_error error;
    size_t count = 0;
    const ttrain_parameter *parameter;
    for (size_t i = 0;; i++) {
        assert_ok(ttrain_parameter_at(model, i, &parameter, &error));
        if (!parameter)
            return count;
        count += strstr(parameter->name, ".lora_") != NULL;
    }
}

Test(architectures, a_model_has_no_adapters_until_it_trains) {
    write_hub_folder("tiny", (hub_model){0});
    ttrain_error error;
    ttrain_model *model;
    ttrain_tensor batch[] = {{"input_ids", ids, TTRAIN_INT64, 2, {1, LENGTH}},
                             {"y", ids + 1, TTRAIN_INT64, 2, {1, LENGTH}}};
    double published, adapted, tuned;
    ttrain_model_options options = {sizeof options, .overrides = (const char *[]){"quantize=none"},
                                    .override_count = 1};
    assert_ok(ttrain_model_open(&model, "tiny", &options, &error));
    assert_ok(ttrain_forward(model, batch, 2, NULL, &published, &error));
    cr_expect(count_factors(model) == 0);

    ttrain_set_training(model, true);
    assert_ok(ttrain_forward(model, batch, 2, NULL, &adapted, &error));
    assert_ok(ttrain_backward(model, NULL, 0, &error));
    assert_ok(ttrain_set_learning_rate(model, 0.001, &error));
    assert_ok(ttrain_step(model, &error));
    ttrain_set_training(model, false);
    assert_ok(ttrain_forward(model, batch, 2, NULL, &tuned, &error));
    cr_expect(count_factors(model) == 28 && adapted == published && tuned < published);
    ttrain_model_free(model);
}

Test(architectures, a_run_may_follow_a_prediction) {
    write_hub_folder("tiny", (hub_model){0});
    succeed("train tiny --data ids.npz");
    ttrain_error error;
    ttrain_model *model;
    ttrain_data *data;
    const ttrain_report *report;
    ttrain_train_options options = {sizeof options, .out = "again.ttrain"};
    assert_ok(ttrain_model_open(&model, "tiny", NULL, &error));
    assert_ok(ttrain_data_open(&data, "ids.npz", NULL, &error));
    assert_ok(ttrain_evaluate(model, data, &report, &error));
    assert_ok(ttrain_train(model, data, &options, &report, &error));
    cr_expect(weights_equal("tiny.ttrain", "again.ttrain"));
    ttrain_data_free(data);
    ttrain_model_free(model);
}

Test(architectures, changed_weights_are_not_lost_to_a_later_change_of_form) {
    write_hub_folder("tiny", (hub_model){0});
    ttrain_error error;
    ttrain_model *model;
    float weight[HUB_WIDTH] = {1};
    assert_ok(ttrain_model_open(&model, "tiny", NULL, &error));
    assert_ok(ttrain_set_parameter(model, "model.norm.weight", weight, HUB_WIDTH, &error));
    ttrain_set_training(model, true);
    assert_status(ttrain_get_parameter(model, "model.norm.weight", weight, HUB_WIDTH, &error),
                  TTRAIN_ERROR_USAGE, "call ttrain_set_training before");
    ttrain_model_free(model);
}
