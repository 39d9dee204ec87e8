/* Starting weights and adapters load whole, or are refused. */
#include "cli/driver.h"

#include "base/random.h"
#include "format/safetensors.h"
#include "support/weights.h"

#include <stdlib.h>
#include <sys/stat.h>

#define LINEAR(name, more) "{\"type\":\"linear\",\"name\":\"" name "\",\"out_features\":4" more "}"
#define NORM(more) "{\"type\":\"batch_norm1d\",\"name\":\"bn\"" more "}"
#define FC1 LINEAR("fc1", "")
#define FC2 LINEAR("fc2", "")
#define SHARES_FC1 LINEAR("fc2", ",\"share\":\"fc1\"")

#define TRAIN "train m.json --data d.npz --force --steps 2"
#define TUNE "train base --data d.npz --force"
#define PREDICT "predict m.json --data d.npz"

static void write_layers(const char *layers) {
    char spec[1024];
    snprintf(spec, sizeof spec,
             "{\"inputs\": {\"x\": {\"shape\": [4]}}, \"layers\": [%s], \"loss\": {\"type\": "
             "\"mse\"}, \"optimizer\": {\"type\": \"adam\", \"lr\": 0.05}}",
             layers);
    write_text("m.json", spec);
}

/* Also the checkpoint "base" and its weights, "w.safetensors". */
static void make_base(const char *layers) {
    write_layers(layers);
    succeed(TRAIN " --out base");
    succeed("export base --out w.safetensors --force");
}

static void enter_with_rows(void) {
    scratch_enter();
    float x[8 * 4], y[8 * 4];
    for (size_t i = 0; i < TT_COUNT(x); i++) {
        x[i] = (float)tt_random_uniform(1, i);
        y[i] = 3 - x[i];
    }
    fixture_array arrays[] = {{"x", TT_FLOAT32, TT_SHAPE(8, 4), x},
                              {"y", TT_FLOAT32, TT_SHAPE(8, 4), y}};
    write_npz("d.npz", arrays, TT_COUNT(arrays), false);
}

TestSuite(whole_weights, .init = enter_with_rows, .fini = scratch_leave);

typedef struct {
    const char *name;
    tt_shape shape;
    float value;
} filled_tensor;

static void write_filled(const char *path, const filled_tensor *tensors, size_t count) {
    tt_error error;
    tt_store store = {0};
    for (size_t i = 0; i < count; i++) {
        tt_state described = {.name = tensors[i].name,
                              .shape = tensors[i].shape,
                              .fill = {TT_FILL_CONSTANT, tensors[i].value}};
        tt_state *state = tt_store_add(&store, &described, &error);
        cr_assert(state && tt_state_allocate(state, &error));
        tt_state_initialize(state, 0);
    }
    cr_assert(save_weights(path, &store, &error));
    tt_store_free(&store);
}

#define WRITE(path, ...) \
    write_filled(path, (filled_tensor[]){__VA_ARGS__}, TT_COUNT(((filled_tensor[]){__VA_ARGS__})))
#define MATRIX(name, rows, columns, value) ((filled_tensor){name, TT_SHAPE(rows, columns), value})
#define VECTOR(name, value) ((filled_tensor){name, TT_SHAPE(4), value})
#define LAYER(name, value) MATRIX(name ".weight", 4, 4, value), VECTOR(name ".bias", 1)
#define PEFT "base_model.model."
#define FACTORS(name, value) \
    MATRIX(PEFT name ".lora_A.weight", 8, 4, 1), MATRIX(PEFT name ".lora_B.weight", 4, 8, value)

static void expect_same_outputs(const char *first, const char *second) {
    char *expected = strdup(succeed("predict %s --data d.npz", first)->out);
    cr_expect_str_eq(succeed("predict %s --data d.npz", second)->out, expected, "%s", second);
    free(expected);
}

/* Through an exported adapter, the run must come back as "again". */
static void expect_round_trip(const char *run, const char *lora) {
    succeed("export %s --adapter --out . --force", run);
    const char *said = succeed(TUNE " --steps 0 --init . %s --out again", lora)->err;
    cr_expect(!strstr(said, "warning"), "%s", said);
    expect_same_outputs(run, "again");
}

Test(whole_weights, an_adapter_brings_all_that_trained_beside_it) {
    static const char *const cases[][3] = {
        {FC1 "," FC2, "--lora fc*", "--train-only *.bias"},
        {FC1 "," FC2, "--lora fc1", "--train-only fc2 --reinit fc2"},
        {FC1 "," SHARES_FC1, "--lora fc*", "--train-only *.bias"},
        {FC1 "," NORM("") "," FC2, "--lora fc*", "--train-only bn.weight"},
        {FC1 "," NORM(",\"affine\":false") "," FC2, "--lora fc*", "--train-only bn"},
        {"{\"type\":\"reshape\",\"shape\":[2,2]},{\"type\":\"multihead_attention\",\"name\":"
         "\"attn\",\"num_heads\":1},{\"type\":\"flatten\"}",
         "--lora attn", "--train-only *bias"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        make_base(cases[i][0]);
        succeed(TUNE " --steps 5 %s %s --out tuned", cases[i][1], cases[i][2]);
        expect_round_trip("tuned", cases[i][1]);
    }
}

Test(whole_weights, an_adapter_keeps_what_earlier_runs_trained) {
    make_base(FC1 "," FC2);
    succeed(TUNE " --steps 5 --lora fc1 --train-only fc2 --out first");
    succeed("train first --data d.npz --train-only fc1.bias --out second");
    succeed("train second --data d.npz --set train.train_only=null --continue --out third");
    expect_round_trip("third", "--lora fc1");
    succeed("train again --data d.npz --out from_adapter");
    expect_round_trip("from_adapter", "--lora fc1");
    succeed(TRAIN " --init first --lora fc1 --out from_checkpoint");
    expect_round_trip("from_checkpoint", "--lora fc1");
    succeed(TUNE " --lora fc1 --out plain");
    succeed("average plain first --out mean");
    expect_round_trip("mean", "--lora fc1");
}

Test(whole_weights, an_adapter_that_peft_would_misread_is_not_exported) {
    make_base(LINEAR("block.fc", "") "," LINEAR("fc", ""));
    succeed(TUNE " --lora block.fc --train-only fc --out tuned");
    expect_refusal(1, "would take that name for block.fc too", "export tuned --adapter --out a");
}

#define TENSORS "adapter_model.safetensors"
#define SETTINGS(more) write_text("adapter_config.json", "{\"r\": 8, \"lora_alpha\": 8" more "}")
#define LOAD TUNE " --steps 0 --out again --init . --lora fc1"

Test(whole_weights, an_adapter_needs_its_settings_and_only_known_ones) {
    make_base(FC1 "," FC2);
    WRITE(TENSORS, FACTORS("fc1", 1));
    expect_refusal(1, "there is no adapter_config.json", LOAD);
    static const char *const variants[] = {
        "\"use_later\": true",         "\"later_scale\": 0.5",
        "\"kasa_config\": {\"a\": 1}", "\"init_lora_weights\": \"astra\"",
        "\"lora_bias\": true",         "\"trainable_token_indices\": [0]",
        "\"peft_type\": \"IA3\"",      "\"rank_pattern\": {\"fc1\": 8}"};
    for (size_t i = 0; i < TT_COUNT(variants); i++) {
        char text[128];
        snprintf(text, sizeof text, "{\"r\": 8, \"lora_alpha\": 8, %s}", variants[i]);
        write_text("adapter_config.json", text);
        expect_refusal(1, "only plain LoRA", LOAD);
    }
    SETTINGS(", \"use_later\": false, \"later_config\": null, \"qalora_group_size\": 16");
    succeed(LOAD);
    write_text("model.safetensors", "");
    expect_refusal(1, "name the file that is meant", LOAD);
}

Test(whole_weights, an_adapter_with_more_or_less_than_fits_is_refused) {
    make_base(FC1 "," FC2);
    SETTINGS("");
    WRITE(TENSORS, FACTORS("fc1", 1), FACTORS("fc2", 1));
    expect_refusal(1, "name all of the adapter's layers with --lora", LOAD);
    succeed(LOAD " --lora fc2 --out both");
    WRITE(TENSORS, FACTORS("fc1", 1), VECTOR(PEFT "fc1.lora_magnitude_vector", 1));
    expect_refusal(1, "such as fc1.lora_magnitude_vector", LOAD);
    WRITE(TENSORS, FACTORS("fc1", 1), MATRIX(PEFT "table.lora_embedding_A", 8, 4, 1));
    expect_refusal(1, "such as table.lora_embedding_A", LOAD);
    WRITE(TENSORS, FACTORS("fc1", 1), LAYER(PEFT "score", 1));
    expect_refusal(1, "such as score.bias", LOAD);
    WRITE(TENSORS, MATRIX(PEFT "fc1.lora_A.weight", 8, 4, 1));
    expect_refusal(1, "lacks fc1.lora_B.weight", LOAD);

    WRITE(TENSORS, FACTORS("fc1", 1));
    expect_refusal(1, "a checkpoint of its base model", TRAIN " --init . --lora fc1");
    expect_refusal(1, "add --reinit 'fc2.lora_?'", "predict both --data d.npz --init .");
    succeed(LOAD);
    succeed(LOAD " --lora fc2 --out wider");
    expect_same_outputs("again", "wider");
}

Test(whole_weights, an_adapter_may_not_part_a_tied_pair) {
    make_base(FC1 "," SHARES_FC1);
    SETTINGS("");
    WRITE(TENSORS, FACTORS("fc1", 1));
    expect_refusal(1, "only some of the layers that share fc1.weight", LOAD);
    WRITE(TENSORS, FACTORS("fc1", 1), FACTORS("fc2", 2));
    expect_refusal(1, "fc1.lora_B.weight and fc2.lora_B.weight differ", LOAD);
}

Test(whole_weights, nothing_that_is_frozen_stays_at_its_initial_values_unasked) {
    write_layers(FC1 "," FC2);
    WRITE("w", LAYER("fc2", 1));
    static const char *const ways[] = {"--train-only fc2", "--freeze fc1", "--lora fc*",
                                       "--train-only fc2 --train-only fc1.weight", "--steps 0"};
    for (size_t i = 0; i < TT_COUNT(ways); i++)
        expect_refusal(1, "add --reinit fc1", "train m.json --data d.npz --init w %s", ways[i]);
    succeed(TRAIN " --init w --train-only fc1");
    succeed(TRAIN " --init w --train-only fc2 --reinit fc1");
    expect_refusal(1, "--reinit replaces fc2.weight, which is frozen",
                   TRAIN " --init w --train-only fc1 --reinit fc2");

    write_layers(FC1 "," NORM(""));
    WRITE("w", LAYER("fc1", 1), VECTOR("bn.weight", 1), VECTOR("bn.bias", 1));
    expect_refusal(1, "such as bn.running_mean", TRAIN " --init w --freeze bn.weight");
    succeed(TRAIN " --init w --freeze fc1");
}

Test(whole_weights, a_callers_loop_is_refused_random_frozen_weights_too) {
    write_layers(FC1 "," FC2);
    WRITE("w", LAYER("fc2", 1));
    ttrain_model_options options = {sizeof options, (const char *[]){"train.freeze=fc1"}, 1,
                                    .init = "w"};
    ttrain_model *model;
    ttrain_error error;
    cr_assert(ttrain_model_open(&model, "m.json", &options, &error) == TTRAIN_OK);
    ttrain_set_training(model, true);
    float bias[4];
    cr_expect(ttrain_get_parameter(model, "fc2.bias", bias, 4, &error) == TTRAIN_ERROR_CHECKPOINT);
    cr_expect(strstr(error.message, "add --reinit fc1"), "%s", error.message);
    ttrain_model_free(model);
}

Test(whole_weights, a_tied_pair_whose_tensors_differ_is_refused) {
    write_layers(FC1 "," SHARES_FC1);
    WRITE("w", LAYER("fc1", 1), LAYER("fc2", 2));
    expect_refusal(1, "fc1.weight and fc2.weight differ", PREDICT " --init w");
    expect_refusal(1, "fc1.weight and fc2.weight differ", TRAIN " --init w");
    WRITE("w", LAYER("net.fc1", 1), LAYER("fc2", 2));
    expect_refusal(1, "net.fc1.weight and fc2.weight differ",
                   PREDICT " --init w --init-prefix net");

    WRITE("w", LAYER("ema.fc1", 1), LAYER("ema.fc2", 1), LAYER("fc1", 2), LAYER("fc2", 2));
    WRITE("ones", LAYER("fc1", 1));
    expect_same_outputs("m.json --init ones", "m.json --init w --init-prefix ema");
}

Test(whole_weights, a_file_for_a_larger_model_is_refused) {
    make_base(LINEAR("h.0", "") "," LINEAR("h.1", "") "," FC1);
    write_layers(LINEAR("h.0", "") "," FC1);
    expect_refusal(1, "add --reinit h.1", PREDICT " --init w.safetensors");
    expect_refusal(1, "add --reinit h.1", TRAIN " --init base");
    expect_same_outputs("base --layer h.0", "m.json --init base --reinit h.1 --layer h.0");
    write_layers(LINEAR("h.0", "") "," FC2);
    expect_refusal(1, "add --reinit h.1", TRAIN " --init base");
    write_layers(LINEAR("h.0", "") "," LINEAR("h.1", "") "," LINEAR("fc1", ",\"bias\":false"));
    expect_refusal(1, "add --reinit fc1.bias", PREDICT " --init base");

    write_layers(FC1);
    WRITE("w", LAYER("fc1", 1), LAYER("pooler.dense", 1));
    WRITE("ones", LAYER("fc1", 1));
    expect_same_outputs("m.json --init ones", "m.json --init w");
}
