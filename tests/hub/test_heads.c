/* Encoders and image models as the command's MODEL: their heads, pooling and preprocessing.
 * tools/pretrained/encoders.py and vision.py compare their numbers with the originals'. */
#include "cli/driver.h"
#include "hub/architecture.h"
#include "spec/document.h"
#include "support/calls.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#ifndef TTRAIN_NO_IMAGES
#include "data/pictures.h"
#endif

#define TINY_SIZES "\"hidden_size\": 16, \"num_hidden_layers\": 1, \"num_attention_heads\": 2"
#define MOODS "\"id2label\": {\"1\": \"Glad\", \"0\": \"Sad\"}"
#define ON_MOODS "--data rows.csv --text body --target mood"

static void enter_with_rows(void) {
    scratch_enter();
    FILE *file = fopen("rows.csv", "w");
    fputs("body,reply,mood,folder,weight\n", file);
    for (int i = 0; i < 24; i++)
        fprintf(file, "%s %c,%c %d,%s,%s,%.2f\n", i % 2 ? "z z z z" : "q q", 'a' + i, 'a' + i, i,
                i % 2 ? "glad" : "sad", i % 2 ? "home" : "work", 500 + 100 * (i % 2) + i / 7.0);
    cr_assert(fclose(file) == 0);
    write_hub_folder("bert", (hub_model){.family = "bert"});
}

TestSuite(heads, .init = enter_with_rows, .fini = scratch_leave);

static void write_inside(const char *folder, const char *name, const char *text) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    write_text(path, text);
}

static void write_weights_of_spec(const char *spec, const char *folder) {
    char path[128];
    ttrain_error error;
    ttrain_model *model;
    snprintf(path, sizeof path, "%s/model.safetensors", folder);
    assert_ok(ttrain_model_open_memory(&model, spec, strlen(spec), NULL, &error));
    assert_ok(ttrain_export(model, path, true, &error));
    ttrain_model_free(model);
}

/* Gives a folder that has its configs the initial weights of its own spec, with a head. */
static void write_initial_weights(const char *path, int classes) {
    tt_error error;
    tt_hub_folder *folder = tt_hub_folder_open(path, &error);
    cJSON *settings = cJSON_Parse("{\"vars\": {\"classes\": 1}, \"lora\": null}");
    tt_architecture_request request = {settings, true, .section = "weights"};
    tt_architecture made;
    cr_assert(folder && tt_architecture_expand(folder, &request, &made, &error), "%s",
              error.message);
    cr_assert(tt_document_set_var(made.document, "classes", classes, &error));
    char *text = cJSON_Print(made.document);
    write_weights_of_spec(text, path);
    free(text);
    cJSON_Delete(made.document);
    cJSON_Delete(made.section);
    cJSON_Delete(settings);
    tt_hub_folder_close(folder);
}

/* With BERT's tokenizer. */
static void write_classifier(const char *path, const char *config, int classes) {
    char weights[128];
    write_hub_folder(path, (hub_model){"bert", .config = config});
    snprintf(weights, sizeof weights, "%s/model.safetensors", path);
    cr_assert(remove(weights) == 0);
    write_initial_weights(path, classes);
}

/* The last `count` numbers of the raw output. */
static void predict_raw(const char *arguments, float *to, size_t count) {
    size_t size;
    succeed("predict %s --out raw.npy --force", arguments);
    char *bytes = read_file("raw.npy", &size);
    memcpy(to, bytes + size - count * sizeof *to, count * sizeof *to);
    free(bytes);
}

static double accuracy_of(const char *arguments) {
    return event_number(succeed("eval %s --json", arguments)->out, "eval", "accuracy");
}

Test(heads, an_encoder_learns_the_labels_and_resumes_to_the_same_bytes) {
    const char *line = "train bert " ON_MOODS " --steps 30 --lr 0.02 --threads 1";
    succeed("%s --out whole.ttrain", line);
    cr_assert(accuracy_of("whole.ttrain --data rows.csv") == 1);
    cr_assert(count_text(succeed("predict whole.ttrain --data rows.csv")->out, "glad") >= 12);
    cr_assert(ttrain("%s --resume --time-limit 0.000001", line)->status == 3);
    succeed("%s --resume", line);
    cr_assert(files_equal("bert.ttrain", "whole.ttrain"));
}

Test(heads, a_number_is_regressed_in_its_own_units) {
    const char *line = "train bert --data rows.csv --text body --target weight --lr 0.02 --resume";
    cr_assert(ttrain("%s --steps 40 --time-limit 0.000001", line)->status == 3);
    succeed("%s --steps 40", line);
    double error =
        event_number(succeed("eval bert.ttrain --data rows.csv --json")->out, "eval", "mae");
    cr_assert(error > 0.1 && error < 15, "%g", error);
}

Test(heads, two_texts_without_a_target_train_as_pairs) {
    const char *pairs = "--data rows.csv --text body --text reply";
    double before = event_number(succeed("eval bert %s --json", pairs)->out, "eval", "loss");
    succeed("train bert %s --steps 30 --lr 0.01", pairs);
    cr_assert(event_number(succeed("eval bert.ttrain %s --json", pairs)->out, "eval", "loss") <
              before);
}

Test(heads, a_published_head_stays_only_for_its_own_labels) {
    static const char *const configs[] = {
        MOODS, MOODS ", \"model_type\": \"roberta\", \"type_vocab_size\": 1",
        MOODS ", \"model_type\": \"distilbert\", \"dim\": 16, \"hidden_dim\": 8, \"n_layers\": 1, "
              "\"n_heads\": 2"};
    for (size_t i = 0; i < TT_COUNT(configs); i++) {
        float published[2], kept[2], replaced[2];
        write_classifier("moods", configs[i], 2);
        const char *answers = succeed("predict moods --data rows.csv --text body")->out;
        cr_assert(strstr(answers, "Glad") || strstr(answers, "Sad"), "%s", answers);
        predict_raw("moods --data rows.csv --text body", published, 2);

        /* Another seed, since a new head would otherwise start as the published one did. */
        succeed("train moods " ON_MOODS " --steps 0 --seed 1 --force");
        predict_raw("moods.ttrain --data rows.csv", kept, 2);
        cr_assert(fabsf(kept[0] - published[0]) + fabsf(kept[1] - published[1]) < 1e-5);
        cr_assert(accuracy_of("moods.ttrain --data rows.csv") == accuracy_of("moods " ON_MOODS));

        succeed(
            "train moods --data rows.csv --text body --target folder --steps 0 --seed 1 --force");
        predict_raw("moods.ttrain --data rows.csv", replaced, 2);
        cr_assert(fabsf(replaced[0] - published[0]) > 1e-3);
    }
}

Test(heads, one_output_is_a_score_and_labels_must_fit_the_head) {
    write_classifier("ranker", "\"id2label\": {\"0\": \"LABEL_0\"}", 1);
    float raw;
    predict_raw("ranker --data rows.csv --text body --text reply", &raw, 1);
    const char *out = succeed("predict ranker --data rows.csv --text body --text reply")->out;
    const char *last = out + strlen(out) - 1;
    while (last[-1] != '\n' && last[-1] != ',')
        last--;
    cr_assert(fabs(strtod(last, NULL) - raw) < 1e-3, "%s", out);

    write_classifier("three", MOODS, 3);
    expect_refusal(1, "three/config.json: id2label: expected a name for each of the head's 3",
                   "predict three --data rows.csv --text body");
    write_classifier("gap", "\"id2label\": {\"0\": \"a\", \"2\": \"b\"}", 2);
    expect_refusal(1, "expected the keys 0 to 1 once each, found \"2\"",
                   "predict gap --data rows.csv --text body");
}

static void write_tags(void) {
    FILE *file = fopen("tags.csv", "w");
    fputs("body,early,late,x,y\n", file);
    for (int i = 0; i < 24; i++)
        fprintf(file, "%s %s,%d,%d,%.2f,%.2f\n", i % 2 ? "z z" : "q q", i % 3 ? "k k" : "7 7",
                i % 2, i % 3 == 0, 500 + 100 * (i % 2) + i / 7.0, i % 3 ? 0.5 : 9.5);
    cr_assert(fclose(file) == 0);
}

#define ON_TAGS "--data tags.csv --text body --target early,late"

Test(heads, several_targets_are_tags_or_numbers) {
    write_tags();
    const char *line = "train bert " ON_TAGS " --steps 80 --lr 0.02 --threads 1 --resume";
    cr_assert(ttrain("%s --time-limit 0.000001", line)->status == 3);
    succeed("%s", line);
    cr_assert(accuracy_of("bert.ttrain --data tags.csv") == 1);
    cr_assert(accuracy_of("bert --init bert.ttrain " ON_TAGS) == 1);
    succeed("export bert.ttrain --out merged");
    succeed("export merged --out again");
    cr_assert(accuracy_of("again " ON_TAGS) == 1);

    succeed("train bert --data tags.csv --text body --target x,y --steps 80 --lr 0.02 --force");
    const char *out = succeed("eval bert.ttrain --data tags.csv --json")->out;
    cr_assert(event_number(out, "eval", "mae") < 10, "%s", out);
}

Test(heads, a_published_head_for_tags_trains_further) {
    float published[2], kept[2];
    write_tags();
    write_classifier("tagger",
                     "\"problem_type\": \"multi_label_classification\", "
                     "\"id2label\": {\"0\": \"early\", \"1\": \"late\"}",
                     2);
    predict_raw("tagger --data tags.csv --text body", published, 2);
    succeed("train tagger " ON_TAGS " --steps 0 --seed 1");
    predict_raw("tagger.ttrain --data tags.csv", kept, 2);
    cr_assert(fabsf(kept[0] - published[0]) + fabsf(kept[1] - published[1]) < 1e-5);
    cr_assert(accuracy_of("tagger.ttrain --data tags.csv") == accuracy_of("tagger " ON_TAGS));
}

Test(heads, an_adapter_or_a_run_brings_its_head) {
    write_classifier("moods", MOODS, 2);
    write_classifier("ranker", "\"id2label\": {\"0\": \"LABEL_0\"}", 1);
    static const char *const bases[] = {"bert", "moods", "ranker"};
    for (size_t i = 0; i < TT_COUNT(bases); i++) {
        char line[128];
        float own[2], brought[2];
        succeed("train %s --data rows.csv --text body --target folder --steps 3 --lr 0.02 "
                "--out run.ttrain --force",
                bases[i]);
        succeed("export run.ttrain --adapter --out adapter --force");
        predict_raw("run.ttrain --data rows.csv", own, 2);
        for (int is_run = 0; is_run < 2; is_run++) {
            snprintf(line, sizeof line, "%s --init %s --data rows.csv --text body", bases[i],
                     is_run ? "run.ttrain" : "adapter");
            predict_raw(line, brought, 2);
            cr_assert(fabsf(own[0] - brought[0]) + fabsf(own[1] - brought[1]) < 1e-5, "%s", line);
            const char *out = succeed("predict %s", line)->out;
            cr_assert(is_run ? strstr(out, "home") || strstr(out, "work") : !!strstr(out, "LABEL_"),
                      "%s", out);
        }
    }
    write_text("adapter/adapter_config.json",
               "{\"r\": 8, \"lora_alpha\": 8, \"task_type\": \"TOKEN_CLS\"}");
    expect_refusal(1, "task_type is \"TOKEN_CLS\"",
                   "predict ranker --init adapter --data rows.csv --text body");
}

Test(heads, a_run_on_pairs_starts_a_classifier) {
    float paired[HUB_WIDTH], started[HUB_WIDTH];
    succeed("train bert --data rows.csv --text body --text reply --steps 3 --lr 0.02");
    succeed("train bert --init bert.ttrain " ON_MOODS " --steps 1 --lr 1e-12 --out next.ttrain");
    predict_raw("bert.ttrain --data rows.csv --text body --layer last_hidden_state", paired,
                HUB_WIDTH);
    predict_raw("next.ttrain --data rows.csv --layer last_hidden_state", started, HUB_WIDTH);
    for (size_t i = 0; i < HUB_WIDTH; i++)
        cr_assert(fabsf(paired[i] - started[i]) < 1e-5);
}

Test(heads, a_whole_embedding_model_trains_at_the_rate_of_a_trunk) {
    const char *line = "train bert --data rows.csv --text body --text reply --steps 2";
    succeed("%s --set lora=null --out default.ttrain", line);
    succeed("%s --set lora=null --lr 0.00003 --out low.ttrain", line);
    cr_assert(files_equal("default.ttrain", "low.ttrain"));
}

Test(heads, a_classifier_exports_its_adapter_whatever_the_pooling_was) {
    write_text("bert/modules.json", "[{\"type\": \"other.Module\", \"path\": \"\"}]");
    succeed("train bert " ON_MOODS " --steps 1");
    succeed("export bert.ttrain --adapter --out adapter");
    succeed("predict bert --init adapter --data rows.csv --text body");
}

Test(heads, an_adapter_holds_all_that_differs_from_the_base_or_is_refused) {
    static const char *const starts[] = {"first.ttrain", "second.ttrain", "alone.ttrain",
                                         "bert --init first.ttrain", "bert --init all.safetensors"};
    static const char *const trained[] = {"*.LayerNorm", "*"};
    const char *rest = ON_MOODS " --steps 1 --lr 0.05 --force";
    for (size_t whole = 0; whole < TT_COUNT(trained); whole++) {
        succeed("train bert %s --train-only %s --out first.ttrain", rest, trained[whole]);
        succeed("train first.ttrain %s --train-only classifier --out second.ttrain", rest);
        succeed("export second.ttrain --out alone.ttrain --force");
        succeed("export first.ttrain --out all.safetensors --force");
        for (size_t i = 0; i < TT_COUNT(starts); i++) {
            float own[2], adapted[2];
            const char *export = "export last.ttrain --adapter --out adapter --force";
            succeed("train %s %s --lora *.query --train-only classifier --out last.ttrain",
                    starts[i], rest);
            if (whole) {
                expect_refusal(1, "is no longer the base model's", "%s", export);
                continue;
            }
            succeed("%s", export);
            predict_raw("last.ttrain --data rows.csv", own, 2);
            predict_raw("bert --init adapter --data rows.csv --text body", adapted, 2);
            cr_assert(fabsf(own[0] - adapted[0]) + fabsf(own[1] - adapted[1]) < 1e-5, "%s",
                      starts[i]);
        }
    }
}

Test(heads, flags_choose_what_trains_beside_a_new_head) {
    static const struct {
        const char *flags, *trained;
    } cases[] = {{"", "training 3634 of"},
                 {"--train-only classifier", "training 34 of"},
                 {"--lora *.query", "training 818 of"},
                 {"--train-only bert.pooler", "training 306 of"},
                 {"--freeze bert.embeddings", "training 4226 of"}};
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        const char *said =
            succeed("train bert " ON_MOODS " --steps 1 --force %s", cases[i].flags)->err;
        cr_expect(strstr(said, cases[i].trained), "%s: %s", cases[i].flags, said);
    }
}

Test(heads, little_data_gets_more_epochs_unless_a_length_is_given) {
    const char *line =
        "train bert " ON_MOODS " --json --log-every 999 --force --set train.min_steps=9";
    cr_assert(event_number(succeed("%s", line)->out, "done", "epochs") == 5);
    cr_assert(event_number(succeed("%s --epochs 1", line)->out, "done", "epochs") == 1);
}

/* ---- Pooling ---- */

static void write_modules(const char *pooling, const char *third) {
    char text[512];
    snprintf(
        text, sizeof text,
        "[{\"path\": \"\", \"type\": \"sentence_transformers.models.Transformer\"},"
        " {\"path\": \"1_Pooling\", \"type\": \"sentence_transformers.models.Pooling\"}%s%s%s]",
        third ? ", {\"type\": \"sentence_transformers.models." : "", third ? third : "",
        third ? "\"}" : "");
    mkdir("bert/1_Pooling", 0777);
    write_inside("bert", "modules.json", text);
    write_inside("bert", "1_Pooling/config.json", pooling);
}

Test(heads, pooling_follows_the_modules) {
    enum { TOKENS = 4 };
    float states[TOKENS][HUB_WIDTH], pooled[3][HUB_WIDTH];
    int64_t ids[] = {HUB_CLS, 30, 40, HUB_SEP}, types[TOKENS] = {0};
    float mask[] = {1, 1, 1, 0};
    fixture_array arrays[] = {{"input_ids", TT_INT64, TT_SHAPE(1, TOKENS), ids},
                              {"attention_mask", TT_FLOAT32, TT_SHAPE(1, TOKENS), mask},
                              {"token_type_ids", TT_INT64, TT_SHAPE(1, TOKENS), types}};
    write_npz("ids.npz", arrays, TT_COUNT(arrays), false);
    predict_raw("bert --data ids.npz --layer last_hidden_state", &states[0][0],
                (size_t)TOKENS * HUB_WIDTH);
    write_modules("{\"pooling_mode_mean_tokens\": true, \"pooling_mode_max_tokens\": true, "
                  "\"pooling_mode_cls_token\": true}",
                  NULL);
    predict_raw("bert --data ids.npz", &pooled[0][0], (size_t)3 * HUB_WIDTH);
    float squares = 0;
    for (int i = 0; i < HUB_WIDTH; i++) {
        cr_assert(pooled[0][i] == states[0][i]);
        cr_assert(pooled[1][i] == fmaxf(fmaxf(states[0][i], states[1][i]), states[2][i]));
        cr_assert(fabsf(pooled[2][i] - (states[0][i] + states[1][i] + states[2][i]) / 3) < 1e-6);
        squares += states[0][i] * states[0][i];
    }
    write_modules("{\"pooling_mode\": \"cls\"}", "Normalize");
    predict_raw("bert --data ids.npz", pooled[0], HUB_WIDTH);
    for (int i = 0; i < HUB_WIDTH; i++)
        cr_assert(fabsf(pooled[0][i] - states[0][i] / sqrtf(squares)) < 1e-6);
}

Test(heads, what_an_encoder_lacks_is_refused_by_name) {
    const char *line = "predict bert --data rows.csv --text body";
    write_modules("{\"pooling_mode_mean_tokens\": true}", "Dense");
    expect_refusal(1, "sentence_transformers.models.Dense", "%s", line);
    write_modules("{\"pooling_mode_lasttoken\": true}", NULL);
    expect_refusal(1, "pooling_mode_lasttoken is true", "%s", line);
    write_modules("{\"pooling_mode\": \"weightedmean\"}", NULL);
    expect_refusal(1, "pooling_mode is \"weightedmean\"", "%s", line);
    succeed("train bert " ON_MOODS " --steps 1"); /* a head takes the place of the pooling */

    static const char *const configs[][2] = {
        {"\"position_embedding_type\": \"relative_key\"", "position_embedding_type is"},
        {"\"hidden_act\": \"mish\"", "hidden_act is \"mish\""},
        {"\"is_decoder\": true", "is_decoder is true"},
        {"\"architectures\": [\"BertForTokenClassification\"]", "BertForTokenClassification"}};
    for (size_t i = 0; i < TT_COUNT(configs); i++) {
        write_hub_folder("other", (hub_model){"bert", .config = configs[i][0]});
        expect_refusal(1, configs[i][1], "predict other --data rows.csv --text body");
    }
}

/* ---- Images ---- */

#ifndef TTRAIN_NO_IMAGES

static void write_photos(void) {
    for (int i = 0; i < 8; i++) {
        char path[32];
        uint8_t pixels[20 * 24];
        for (size_t j = 0; j < sizeof pixels; j++)
            pixels[j] = (uint8_t)(i % 2 * 170 + i + j * 7 % 50);
        snprintf(path, sizeof path, "photos/%s/%d.png", i % 2 ? "day" : "night", i);
        write_grey(path, 20, 24, pixels);
    }
}

static void write_image_model(const char *path, const char *config, const char *processor) {
    cr_assert(mkdir(path, 0777) == 0);
    write_inside(path, "config.json", config);
    write_inside(path, "preprocessor_config.json", processor);
    write_initial_weights(path, 3);
}

static void expect_in_spec(const char *model, const char *section, const char *key,
                           const char *value) {
    succeed("export %s --out spec.json --force", model);
    size_t size;
    char *text = read_file("spec.json", &size);
    cJSON *spec = cJSON_ParseWithLength(text, size), *wanted = cJSON_Parse(value);
    cr_expect(cJSON_Compare(tt_json_get(tt_json_get(spec, section), key), wanted, true),
              "%s: %s is not %s", model, key, value);
    cJSON_Delete(wanted);
    cJSON_Delete(spec);
    free(text);
}

#define BIRDS "\"id2label\": {\"0\": \"crane\", \"1\": \"wren\", \"2\": \"crane\"}"

Test(heads, image_models_have_their_own_preprocessing_and_learn_new_labels) {
    write_photos();
    write_image_model("vit",
                      "{\"model_type\": \"vit\", \"image_size\": 16, \"patch_size\": 8, "
                      "\"intermediate_size\": 8, " TINY_SIZES ", " BIRDS "}",
                      "{\"size\": 16}");
    write_image_model("dinov2",
                      "{\"model_type\": \"dinov2\", \"image_size\": 42, " TINY_SIZES ", " BIRDS "}",
                      "{\"size\": {\"shortest_edge\": 31}, \"crop_size\": 28}");
    write_image_model("resnet",
                      "{\"model_type\": \"resnet\", \"embedding_size\": 8, \"depths\": [1], "
                      "\"hidden_sizes\": [16], " BIRDS "}",
                      "{\"size\": 28, \"crop_pct\": 0.8}");
    expect_in_spec("vit", "data", "stretch", "true");
    expect_in_spec("dinov2", "data", "resize", "31");
    expect_in_spec("dinov2", "data", "interpolation", "\"bicubic\"");
    expect_in_spec("resnet", "data", "resize", "35");
    static const char *const models[] = {"vit", "dinov2", "resnet"};
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        cr_expect(strstr(succeed("predict %s --data photos --top 3", models[i])->out, "crane (2)"));
        succeed("train %s --data photos --steps 30 --lr 0.1 --out run.ttrain --force", models[i]);
        cr_expect(accuracy_of("run.ttrain --data photos") == 1, "%s", models[i]);
    }
    write_inside("vit", "preprocessor_config.json", "{\"size\": 16, \"resample\": 1}");
    expect_refusal(1, "resample is 1", "predict vit --data photos");
    write_inside("vit", "preprocessor_config.json",
                 "{\"image_processor_type\": \"DeiTImageProcessor\"}");
    expect_refusal(1, "DeiTImageProcessor", "predict vit --data photos");
}

Test(heads, an_adapter_has_the_names_that_transformers_loads) {
    write_photos();
    write_image_model("vit",
                      "{\"model_type\": \"vit\", \"image_size\": 16, \"patch_size\": 8, "
                      "\"intermediate_size\": 8, " TINY_SIZES ", " BIRDS "}",
                      "{\"size\": 16}");
    succeed("train vit --data photos --lora-rank 2 --steps 5 --lr 0.1");
    succeed("export vit.ttrain --adapter --out adapter");
    size_t size;
    char *settings = read_file("adapter/adapter_config.json", &size);
    cr_assert(strstr(settings, "vit.layers.0.attention.o_proj") &&
              strstr(settings, "vit.layers.0.mlp.fc2"));
    free(settings);
    float trained[2], loaded[2];
    succeed("train vit --data photos --init adapter --steps 0 --out again.ttrain");
    predict_raw("vit.ttrain --data photos", trained, 2);
    predict_raw("again.ttrain --data photos", loaded, 2);
    cr_assert(trained[0] == loaded[0] && trained[1] == loaded[1]);
}

#define CONV(name, width, kernel, groups)                                      \
    "{\"type\": \"conv2d\", \"name\": \"" name "\", \"out_channels\": " #width \
    ", \"kernel_size\": " #kernel ", \"padding\": 1, \"groups\": " #groups ", \"bias\": false},"
#define NORM(name) "{\"type\": \"batch_norm2d\", \"name\": \"" name "\"},"

/* timm's models take their sizes from the weights, so `layers` need only have the right shapes. */
static void write_timm_model(const char *name, const char *layers, const char *head) {
    char text[2048];
    cr_assert(mkdir(name, 0777) == 0);
    snprintf(text, sizeof text,
             "{\"architecture\": \"%s\", \"pretrained_cfg\": {\"input_size\": [3, 32, 32], "
             "\"crop_pct\": 0.95}}",
             name);
    write_inside(name, "config.json", text);
    snprintf(text, sizeof text,
             "{\"inputs\": {\"x\": {\"shape\": [3, 8, 8]}}, \"layers\": [%s"
             "{\"type\": \"mean\", \"dim\": [2, 3]},"
             "{\"type\": \"linear\", \"name\": \"%s\", \"out_features\": 2}]}",
             layers, head);
    write_weights_of_spec(text, name);
}

Test(heads, timm_models_are_sized_by_their_weights) {
    write_photos();
    write_timm_model("resnet18",
                     CONV("conv1", 8, 7, 1) NORM("bn1") CONV("layer1.0.conv1", 8, 3, 1)
                         NORM("layer1.0.bn1") CONV("layer1.0.conv2", 8, 3, 1) NORM("layer1.0.bn2"),
                     "fc");
    write_timm_model("mobilenetv3_small_050",
                     CONV("conv_stem", 8, 3, 1) NORM("bn1") CONV("blocks.0.0.conv_dw", 8, 3, 8)
                         NORM("blocks.0.0.bn1") CONV("blocks.0.0.conv_pw", 8, 1, 1) NORM(
                             "blocks.0.0.bn2") "{\"type\": \"conv2d\", \"name\": \"conv_head\", "
                                               "\"out_channels\": 8, \"kernel_size\": 1},",
                     "classifier");
    static const char *const models[] = {"resnet18", "mobilenetv3_small_050"};
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        expect_in_spec(models[i], "data", "resize", "33");
        const char *said =
            succeed("train %s --data photos --steps 60 --lr 0.3 --out run.ttrain --force",
                    models[i])
                ->err;
        cr_expect(strstr(said, "training 18 of"), "%s", said);
        cr_expect(accuracy_of("run.ttrain --data photos") == 1, "%s", models[i]);
    }
    write_inside("resnet18", "config.json",
                 "{\"architecture\": \"resnet18\", \"model_args\": {\"output_stride\": 8}}");
    expect_refusal(1, "output_stride", "predict resnet18 --data photos");
    write_inside("resnet18", "config.json", "{\"architecture\": \"resnetv2_50\"}");
    expect_refusal(1, "architecture is \"resnetv2_50\"", "predict resnet18 --data photos");
}

#endif
