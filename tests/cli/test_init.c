/* --init with files as others publish them, and using a spec with it untrained. */
#include "cli/driver.h"
#include "format/safetensors.h"
#include "support/weights.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define PREDICT "predict m.json --data d.npz --init "
#define TRAIN "train m.json --data d.npz --steps 0 --force --init "
#define TAKE_STEP "train m.json --data d.npz --steps 1 --force --init "

/* Two layers of one weight each, which are given the input 1. */
static void enter_with_model(void) {
    scratch_enter();
    write_text(
        "m.json",
        "{\"inputs\": {\"x\": {\"shape\": [1]}}, \"loss\": {\"type\": \"mse\"}, \"optimizer\": "
        "{\"type\": \"sgd\"}, \"layers\": ["
        "{\"type\": \"linear\", \"name\": \"body.a\", \"out_features\": 1, \"bias\": false},"
        "{\"type\": \"linear\", \"name\": \"body.b\", \"out_features\": 1, \"bias\": false}]}");
    fixture_array arrays[] = {{"x", TT_FLOAT32, TT_SHAPE(1, 1), (float[]){1}},
                              {"y", TT_FLOAT32, TT_SHAPE(1, 1), (float[]){0}}};
    write_npz("d.npz", arrays, TT_COUNT(arrays), false);
}

TestSuite(init, .init = enter_with_model, .fini = scratch_leave);

static void write_tensors(const char *path, const fixture_array *arrays, size_t count) {
    tt_error error;
    tt_store store = {0};
    for (size_t i = 0; i < count; i++) {
        tt_state described = {
            .name = arrays[i].name, .dtype = arrays[i].dtype, .shape = arrays[i].shape};
        tt_state *state = tt_store_add(&store, &described, &error);
        cr_assert(state && tt_state_allocate(state, &error));
        memcpy(state->data, arrays[i].data, tt_state_bytes(state));
    }
    cr_assert(save_weights(path, &store, &error));
    tt_store_free(&store);
}

#define WRITE(path, ...) \
    write_tensors(path, (fixture_array[]){__VA_ARGS__}, TT_COUNT(((fixture_array[]){__VA_ARGS__})))
#define WEIGHT(name, value)                                     \
    {                                                           \
        name ".weight", TT_FLOAT32, TT_SHAPE(1, 1), (float[]) { \
            value                                               \
        }                                                       \
    }

/* Returns the messages. */
static const char *expect_prediction(double expected, const char *line) {
    const outcome *result = succeed("%s", line);
    double found = strtod(strchr(result->out, '\n'), NULL);
    cr_expect(fabs(found - expected) < 1e-4, "%s gives %s", line, result->out);
    return result->err;
}

static void expect_text(const char *text, const char *part) {
    cr_expect(strstr(text, part), "no \"%s\" in: %s", part, text);
}

Test(init, a_spec_predicts_evaluates_and_exports_from_16_bit_weights) {
    WRITE("w", {"body.a.weight", TT_FLOAT16, TT_SHAPE(1, 1), (uint16_t[]){0x4000}},
          {"body.b.weight", TT_BFLOAT16, TT_SHAPE(1, 1), (uint16_t[]){0x4040}});
    cr_expect_str_eq(expect_prediction(6, PREDICT "w"), "w: loaded 2 of the model's 2 tensors\n");
    cr_expect(event_number(succeed("eval m.json --data d.npz --init w --json")->out, "eval",
                           "loss") == 36);
    succeed("export m.json --init w --out out.safetensors");
    expect_prediction(6, PREDICT "out.safetensors");
    expect_refusal(2, "also read as --init",
                   "export m.json --init out.safetensors --out out.safetensors --force");
    expect_refusal(2, "or --init", "predict m.json --data d.npz");
}

Test(init, a_transposed_weight_is_in_by_out) {
    WRITE("w", {"body.a.weight", TT_FLOAT32, TT_SHAPE(1, 2), (float[]){1, 10}},
          {"wide.weight", TT_FLOAT32, TT_SHAPE(2, 2), (float[]){1, 2, 3, 4}},
          {"body.b.weight", TT_FLOAT32, TT_SHAPE(2, 1), (float[]){1, 100}});
#define TRANSPOSED(name, width)                                          \
    "{\"type\":\"linear\",\"name\":\"" name "\",\"out_features\":" width \
    ",\"bias\":false,\"transposed\":true}"
    expect_prediction(31 + 42 * 100,
                      PREDICT "w --set layers=[" TRANSPOSED("body.a", "2") "," TRANSPOSED(
                          "wide", "2") "," TRANSPOSED("body.b", "1") "]");
    expect_refusal(1, "\"transposed\"", PREDICT "w --set layers.body.a.out_features=2");
}

Test(init, a_prefix_of_either_side_is_found_and_said) {
    WRITE("w", WEIGHT("_orig_mod.module.body.a", 2), WEIGHT("_orig_mod.module.body.b", 3));
    expect_text(expect_prediction(6, PREDICT "w"), "the file's prefix \"_orig_mod.module.\"");
    WRITE("w", WEIGHT("a", 2), WEIGHT("b", 4));
    expect_text(expect_prediction(8, PREDICT "w"), "the model's prefix \"body.\"");
    expect_refusal(1, "none of the model's tensors", PREDICT "w --init-prefix =");
}

Test(init, a_prefix_in_doubt_must_be_given) {
    WRITE("w", WEIGHT("net.body.a", 2), WEIGHT("net.body.b", 3), WEIGHT("ema.body.a", 5),
          WEIGHT("ema.body.b", 7));
    expect_refusal(1, "--init-prefix ema. or --init-prefix net.", PREDICT "w");
    expect_text(expect_prediction(35, PREDICT "w --init-prefix ema"), "skipped: net.body.a.weight");
    WRITE("w", WEIGHT("bert.a", 2), WEIGHT("head", 5));
    expect_prediction(10, PREDICT "w --init-prefix bert.=body. --set layers.body.b.name=head");
}

Test(init, a_tensor_is_not_taken_twice_or_from_another_layer) {
    WRITE("w", WEIGHT("a", 2));
    expect_text(succeed(TAKE_STEP "w --set layers.body.b.name=a")->err,
                "initial values: body.a.weight");
    expect_text(succeed(TAKE_STEP "w --set layers.body.b.name=a --init-prefix =body")->err,
                "initial values: a.weight");
}

Test(init, legacy_names_load_and_bookkeeping_is_no_fault) {
    const float *one = (float[]){1}, *zero = (float[]){0};
    WRITE("w", {"LayerNorm.gamma", TT_FLOAT32, TT_SHAPE(1), (float[]){3}},
          {"LayerNorm.beta", TT_FLOAT32, TT_SHAPE(1), one},
          {"LayerNorm.running_mean", TT_FLOAT32, TT_SHAPE(1), zero},
          {"LayerNorm.running_var", TT_FLOAT32, TT_SHAPE(1), one},
          {"h.0.attn.bias", TT_FLOAT32, TT_SHAPE(1, 1, 1, 1), one},
          {"embeddings.position_ids", TT_INT64, TT_SHAPE(1, 1), (int64_t[]){0}});
    const char *err = expect_prediction(
        4, PREDICT "w --set layers=[{\"type\":\"batch_norm1d\",\"name\":\"LayerNorm\"}]");
    cr_expect(!strstr(err, "warning"), "%s", err);
    expect_text(err, "ignored 2");
}

Test(init, only_training_goes_on_without_a_weight) {
    WRITE("w", WEIGHT("body.a", 2), WEIGHT("other", 3));
    const outcome *result = succeed(TAKE_STEP "w --json");
    expect_text(result->err,
                "warning: w: not in the file, so left at their initial values: body.b");
    expect_text(result->out, "\"loaded\":[\"body.a.weight\"],\"fresh\":[],\"missing\":[\"body.b."
                             "weight\"],\"ignored\":[],\"skipped\":[\"other.weight\"]");
    expect_refusal(1, "add --reinit body.b", PREDICT "w");
    expect_refusal(1, "add --reinit body.b", "export m.json --init w --out out.safetensors");
    expect_text(succeed(PREDICT "w --reinit body.b --reinit other")->err,
                "starting afresh: body.b.weight");
}

#define CLASSIFIER " --set layers.body.b.out_features=$classes --set loss.type=cross_entropy"

Test(init, a_head_of_another_size_is_replaced_on_request) {
    WRITE("w", WEIGHT("body.a", 2),
          {"body.b.weight", TT_FLOAT32, TT_SHAPE(3, 1), (float[]){1, 5, 2}});
    expect_prediction(1, PREDICT "w" CLASSIFIER); /* the file says that there are three */
    expect_refusal(1,
                   "[3, 1] in the file, but [1, 1] in the model; to start that layer afresh, as a "
                   "new head, add --reinit body.b",
                   TRAIN "w" CLASSIFIER);
    expect_refusal(2, "did you mean \"body.b\"", TRAIN "w --reinit bodyy.b");
    expect_refusal(2, "(--reinit), give starting weights (--init)",
                   "train m.json --data d.npz --reinit body.b");
    succeed(TRAIN "w --reinit body.b" CLASSIFIER " --out new");
    expect_prediction(2, "predict new --data d.npz --layer body.a");
}

Test(init, a_checkpoint_has_its_head_replaced_too) {
    WRITE("w", WEIGHT("body.a", 2), WEIGHT("body.b", 3));
    succeed(TRAIN "w --out old");
    succeed(TRAIN "w --out expected --reinit body.b");
    succeed("train old --data d.npz --steps 0 --reinit body.b --out own");
    succeed("train old --data d.npz --steps 0 --init w --reinit body.b --out both");
    cr_expect(weights_equal("own", "expected") && weights_equal("both", "expected"));
    cr_expect(!weights_equal("own", "old"));
}

Test(init, folders_and_shards_load) {
    cr_assert(mkdir("hub", 0777) == 0);
    expect_refusal(1, "hub: this folder has neither model.safetensors nor", PREDICT "hub");
    write_text("hub/model.safetensors.index.json",
               "{\"weight_map\": {\"body.a.weight\": \"one\", \"body.b.weight\": \"two\"}}");
    WRITE("hub/one", WEIGHT("body.a", 2));
    expect_refusal(1, "index.json: cannot read hub/two", PREDICT "hub");
    write_text("hub/two", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    expect_refusal(1, "hub/two: this is a Git LFS pointer", PREDICT "hub");
    WRITE("hub/two", WEIGHT("body.a", 3));
    expect_refusal(1, "is in two shards", PREDICT "hub");
    WRITE("hub/two", WEIGHT("body.b", 3));
    expect_prediction(6, PREDICT "hub/");
    WRITE("hub/model.safetensors", WEIGHT("body.a", 2), WEIGHT("body.b", 4));
    expect_prediction(8, PREDICT "hub");
    expect_prediction(6, PREDICT "hub/model.safetensors.index.json");
    write_text("index", "{\"weight_map\": {\"body.a.weight\": \"hub/one\"}}");
    expect_refusal(1, "a file in this folder", PREDICT "index");
    expect_refusal(1, "without the \"weight_map\"", PREDICT "m.json");
}

Test(init, a_resumed_run_does_not_read_the_file_again) {
    WRITE("w", WEIGHT("body.a", 2), WEIGHT("body.b", 3));
    const char *line = "train m.json --data d.npz --init w --reinit body.b --resume";
    succeed("%s --steps 4 --out whole", line);
    succeed("%s --steps 2 --out halves", line);
    cr_assert(remove("w") == 0);
    succeed("%s --steps 4 --out halves", line);
    cr_expect(weights_equal("whole", "halves"));
}

Test(init, a_checkpoint_brings_its_labels_and_scaling) {
    write_text("t.csv", "size,kind\n10,cat\n30,dog\n12,cat\n33,dog\n");
    succeed("train m.json --data t.csv --target kind --out run" CLASSIFIER);
    char *expected = strdup(succeed("predict run --data t.csv")->out);
    cr_expect_str_eq(succeed("predict m.json --init run --data t.csv" CLASSIFIER)->out, expected);
    free(expected);
}
