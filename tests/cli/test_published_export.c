/* A published model's run goes out as a merged folder, as GGUF, as an adapter and standing alone.
 * `make check-pretrained FILTER='exports*'` loads them in the programs that they are for. */
#include "cli/driver.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include "base/json.h"
#include "format/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(published_export, .init = scratch_enter, .fini = scratch_leave);

static void tune(hub_model model) {
    write_hub_folder("base", model);
    write_text("rows.jsonl", "{\"text\": \"the thin hen\"}\n{\"text\": \"in the inn\"}\n");
    succeed("train base --data rows.jsonl --steps 3 --lr 0.02 --out run.ttrain");
}

static double loss_of(const char *model) {
    return event_number(succeed("eval %s --data rows.jsonl --json", model)->out, "eval", "loss");
}

static bool file_has(const char *path, const char *text) {
    char *content = read_file(path, NULL);
    bool has = strstr(content, text) != NULL;
    free(content);
    return has;
}

Test(published_export, a_merged_folder_is_the_tuned_model) {
    static const char *const families[] = {"llama", "gpt2", "gemma3_text"};
    for (size_t i = 0; i < TT_COUNT(families); i++) {
        cr_assert(mkdir(families[i], 0777) == 0 && chdir(families[i]) == 0);
        tune((hub_model){.family = families[i], .is_bfloat16 = true, .is_sharded = true});
        succeed("export run.ttrain --out tuned-2.5");
        double tuned = loss_of("run.ttrain --quantize none");
        cr_assert(tuned < loss_of("base") - 0.01);
        cr_assert(fabs(loss_of("tuned-2.5") - tuned) < 1e-4, "%s", families[i]);
        cr_assert(files_equal("base/tokenizer.json", "tuned-2.5/tokenizer.json"));
        cr_assert(file_has("tuned-2.5/config.json", "\"float32\""));
        cr_assert(chdir("..") == 0);
    }
}

Test(published_export, a_merged_config_spells_its_numbers_as_before) {
    write_hub_folder("base", (hub_model){0});
    char *config = read_file("base/config.json", NULL), text[4096];
    snprintf(text, sizeof text, "{\"a\\\"1\": [\"2\\\\\", 30.0, {\"b\": -1E+2}],%s", config + 1);
    free(config);
    write_text("base/config.json", text);
    succeed("export base --out out");
    cr_assert(file_has("out/config.json", "30.0") && file_has("out/config.json", "-1E+2"));
    succeed("inspect out");
}

Test(published_export, a_folder_is_replaced_whole_or_not_at_all) {
    tune((hub_model){0});
    cr_assert(mkdir("out", 0777) == 0);
    write_text("out/added_tokens.json", "{}");
    expect_refusal(1, "added_tokens.json", "export run.ttrain --out out");
    succeed("export run.ttrain --out out --force");
    cr_assert(!file_exists("out/added_tokens.json"));

    expect_refusal(2, "belongs to the base model", "export run.ttrain --out base/ --force");
    expect_refusal(2, "belongs to the base model",
                   "export run.ttrain --out base/model.safetensors --force");
    succeed("export run.ttrain --adapter --out adapter");
    expect_refusal(2, "holds an adapter", "export run.ttrain --out adapter --force");
    expect_refusal(2, "holds a model", "export run.ttrain --adapter --out out --force");
    cr_assert(!file_exists("out/adapter_config.json"));
    expect_refusal(2, ".gguf (for llama.cpp)", "export run.ttrain --out model.ggfu");
}

Test(published_export, an_adapter_names_its_base_and_task) {
    tune((hub_model){0});
    succeed("export run.ttrain --adapter --out adapter");
    cr_assert(file_has("adapter/adapter_config.json", "/base\""));
    cr_assert(file_has("adapter/adapter_config.json", "\"CAUSAL_LM\""));
}

Test(published_export, a_head_keeps_its_labels_and_its_units) {
    write_hub_folder("base", (hub_model){.family = "bert"});
    write_text("rows.csv", "body,kind,price\nab,red,100.5\ncd,blue,230.25\nab c,red,120.75\n"
                           "e,blue,410.5\nf g,green,95.25\n");
    succeed("train base --data rows.csv --text body --target kind --steps 2 --out kind.ttrain");
    succeed("export kind.ttrain --out kind");
    cr_assert(file_has("kind/config.json", "BertForSequenceClassification"));
    double loss =
        event_number(succeed("eval kind.ttrain --data rows.csv --json")->out, "eval", "loss");
    const char *merged = succeed("eval kind --data rows.csv --text body --target kind --json")->out;
    cr_assert(fabs(event_number(merged, "eval", "loss") - loss) < 1e-4);

    succeed("train base --data rows.csv --text body --target price --set loss.type=mse --steps 2 "
            "--out price.ttrain");
    succeed("export price.ttrain --out price");
    write_text("one.csv", "body\nab\n");
    double answer = strtod(strchr(succeed("predict price.ttrain --data one.csv")->out, '\n'), NULL);
    const char *raw = succeed("predict price --data one.csv --text body")->out;
    cr_assert(answer > 50 && fabs(strtod(strchr(raw, '\n'), NULL) - answer) < 0.01, "%s", raw);
}

/* ---- GGUF, by a reader that shares nothing with the writer ---- */

typedef struct {
    const char *at;
} cursor;

static uint64_t take_number(cursor *in, size_t size) {
    uint64_t value = 0;
    memcpy(&value, in->at, size);
    in->at += size;
    return value;
}

static cJSON *take_value(cursor *in, uint64_t type) {
    if (type == 8) {
        size_t length = (size_t)take_number(in, 8);
        char *text = strndup(in->at, length);
        cJSON *value = cJSON_CreateString(text);
        free(text);
        in->at += length;
        return value;
    }
    if (type == 9) {
        cJSON *list = cJSON_CreateArray();
        uint64_t item_type = take_number(in, 4);
        for (uint64_t count = take_number(in, 8); count--;)
            cJSON_AddItemToArray(list, take_value(in, item_type));
        return list;
    }
    cr_assert(type >= 4 && type <= 7);
    uint32_t bits = (uint32_t)take_number(in, type == 7 ? 1 : 4);
    float real;
    memcpy(&real, &bits, sizeof real);
    return cJSON_CreateNumber(type == 6 ? (double)real : (double)bits);
}

/* The metadata, and under each tensor's name its values. */
static cJSON *read_gguf(const char *path) {
    size_t size;
    char *bytes = read_file(path, &size);
    cursor in = {bytes + 8};
    cr_assert(memcmp(bytes, "GGUF\3\0\0\0", 8) == 0);
    size_t tensors = (size_t)take_number(&in, 8), keys = (size_t)take_number(&in, 8);
    cJSON *file = cJSON_CreateObject();
    while (keys--) {
        cJSON *key = take_value(&in, 8);
        cJSON_AddItemToObject(file, key->valuestring, take_value(&in, take_number(&in, 4)));
        cJSON_Delete(key);
    }
    struct {
        cJSON *values;
        size_t count, offset;
        tt_dtype dtype;
    } listed[64];
    cr_assert(tensors <= TT_COUNT(listed));
    for (size_t i = 0; i < tensors; i++) {
        cJSON *name = take_value(&in, 8);
        listed[i].values = cJSON_AddArrayToObject(file, name->valuestring);
        cJSON_Delete(name);
        listed[i].count = 1;
        for (uint64_t rank = take_number(&in, 4); rank--;)
            listed[i].count *= (size_t)take_number(&in, 8);
        listed[i].dtype = take_number(&in, 4) ? TT_FLOAT16 : TT_FLOAT32;
        listed[i].offset = (size_t)take_number(&in, 8);
    }
    size_t start = ((size_t)(in.at - bytes) + 31) / 32 * 32;
    for (size_t i = 0; i < tensors; i++) {
        const char *data = bytes + start + listed[i].offset;
        cr_assert(listed[i].offset % 32 == 0 &&
                  data + tt_dtype_bytes(listed[i].dtype, listed[i].count) <= bytes + size);
        for (size_t k = 0; k < listed[i].count; k++) {
            double value;
            tt_dtypes[listed[i].dtype].to_double(tt_dtype_at(listed[i].dtype, data, k), 1, &value);
            cJSON_AddItemToArray(listed[i].values, cJSON_CreateNumber(value));
        }
    }
    free(bytes);
    return file;
}

/* Element `index` of GGUF's tensor must be `add` more than element `source` of the merged one. */
static void expect_element(const cJSON *file, const char *name, int index, const char *merged_name,
                           size_t source, double add) {
    size_t size;
    char *bytes = read_file("merged.safetensors", &size);
    tt_safetensors merged;
    cr_assert(tt_safetensors_parse((tt_bytes){(uint8_t *)bytes, size}, &merged, &(tt_error){0}));
    const tt_array *array = &tt_safetensors_find(&merged, merged_name)->array;
    double wanted, found = cJSON_GetNumberValue(cJSON_GetArrayItem(tt_json_get(file, name), index));
    tt_dtypes[array->dtype].to_double(tt_dtype_at(array->dtype, array->data, source), 1, &wanted);
    cr_assert(fabs(found - wanted - add) <= 0x1p-11 * fabs(wanted + add) + 1e-7, "%s: %g, not %g",
              name, found, wanted + add);
    tt_safetensors_free(&merged);
    free(bytes);
}

static cJSON *export_gguf(hub_model model) {
    tune(model);
    succeed("export run.ttrain --out merged.safetensors");
    succeed("export run.ttrain --out model.gguf");
    return read_gguf("model.gguf");
}

static const char *text_at(const cJSON *file, const char *key) {
    return cJSON_GetStringValue(tt_json_get(file, key));
}

Test(published_export, gguf_has_the_tokenizer_and_llamas_rotation) {
    cJSON *file = export_gguf((hub_model){
        .config =
            "\"rope_scaling\": {\"rope_type\": \"llama3\", \"factor\": 8, \"low_freq_factor\": "
            "1, \"high_freq_factor\": 4, \"original_max_position_embeddings\": 64}"});
    cr_assert_str_eq(text_at(file, "general.architecture"), "llama");
    cr_assert_str_eq(text_at(file, "tokenizer.ggml.pre"), "gpt-2");
    cr_assert(strstr(text_at(file, "tokenizer.chat_template"), "<|im_start|>"));
    cr_assert(cJSON_GetArraySize(tt_json_get(file, "tokenizer.ggml.tokens")) == HUB_VOCAB);
    const cJSON *types = tt_json_get(file, "tokenizer.ggml.token_type");
    cr_assert(cJSON_GetArrayItem(types, 'a')->valueint == 1);
    cr_assert(cJSON_GetArrayItem(types, HUB_IM_END)->valueint == 3);
    cr_assert_str_eq(tt_json_get(file, "tokenizer.ggml.merges")->child->valuestring, "t h");

    const cJSON *divisors = tt_json_get(file, "rope_freqs.weight");
    size_t half = (size_t)cJSON_GetArraySize(divisors);
    cr_assert(divisors->child->valuedouble == 1 && divisors->child->prev->valuedouble == 8);
    const char *queries = "model.layers.1.self_attn.q_proj.weight";
    expect_element(file, "blk.1.attn_q.weight", HUB_WIDTH + 3, queries, half * HUB_WIDTH + 3, 0);
    expect_element(file, "blk.1.attn_q.weight", 2 * HUB_WIDTH, queries, HUB_WIDTH, 0);
    expect_element(file, "blk.0.ffn_down.weight", 37, "model.layers.0.mlp.down_proj.weight", 37, 0);
    cJSON_Delete(file);

    succeed("export run.ttrain --out alone.ttrain");
    cr_assert(rename("base", "gone") == 0);
    succeed("export alone.ttrain --out again.gguf");
    cr_assert(files_equal("model.gguf", "again.gguf"));
}

Test(published_export, gguf_has_gpt2s_weights_transposed) {
    cJSON *file = export_gguf((hub_model){.family = "gpt2"});
    expect_element(file, "blk.0.attn_qkv.weight", 5 * HUB_WIDTH + 2,
                   "transformer.h.0.attn.c_attn.weight", 2 * 3 * HUB_WIDTH + 5, 0);
    cJSON_Delete(file);
}

Test(published_export, gguf_has_gemmas_norms_whole) {
    cJSON *file = export_gguf((hub_model){.family = "gemma3_text"});
    expect_element(file, "blk.1.post_ffw_norm.weight", 4,
                   "model.layers.1.post_feedforward_layernorm.weight", 4, 1);
    cJSON_Delete(file);
}

Test(published_export, what_the_other_program_would_compute_otherwise_is_refused) {
    write_hub_folder("relu", (hub_model){.config = "\"hidden_act\": \"relu\""});
    expect_refusal(1, "would not follow this model's hidden_act", "export relu --out m.gguf");
    expect_refusal(1, "layers were changed", "export relu --set vars.eps=0.1 --out folder");
    write_hub_folder("bert", (hub_model){.family = "bert"});
    expect_refusal(1, "only a language model", "export bert --out m.gguf");
}
