#include "support/hub_folder.h"

#include "base/json.h"
#include "base/random.h"
#include "support/files.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEPTH = 2, HEADS = 4, KV_HEADS = 2, HEAD = HUB_WIDTH / HEADS, MLP_WIDTH = 24 };

#define PRINT(...) print_into((char[256]){0}, __VA_ARGS__)

static TT_PRINTF(2, 3) const char *print_into(char *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cr_assert(vsnprintf(text, 256, format, arguments) < 256);
    va_end(arguments);
    return text;
}

static cJSON *parse(const char *text) {
    tt_error error;
    cJSON *json = tt_json_parse(text, strlen(text), TTRAIN_ERROR_SPEC, &error);
    cr_assert(json != NULL, "%s", error.message);
    return json;
}

/* Deletes the tree. */
static void write_json(const char *folder, const char *name, cJSON *json) {
    char *text = cJSON_Print(json);
    write_text(PRINT("%s/%s", folder, name), text);
    free(text);
    cJSON_Delete(json);
}

/* ---- Weights ---- */

typedef struct {
    cJSON *header;
    FILE *stream;
    char *bytes;
    size_t size;
} shard;

typedef struct {
    hub_model model;
    shard shards[2];
    cJSON *weight_map;
} weights_writer;

static const char *const shard_names[] = {"model-00001-of-00002.safetensors",
                                          "model-00002-of-00002.safetensors"};

/* A vector if `columns` is 0. The values are about `mean`. */
static void add_tensor(weights_writer *writer, const char *name, int rows, int columns,
                       double mean) {
    int index = writer->model.is_sharded ? cJSON_GetArraySize(writer->weight_map) % 2 : 0;
    shard *into = &writer->shards[index];
    long start = ftell(into->stream);
    uint64_t key = tt_random_bits(tt_random_name_key(name), writer->model.seed);
    for (int i = 0; i < rows * TT_MAX(columns, 1); i++) {
        float value = (float)(mean + 0.2 * tt_random_normal(key, (uint64_t)i));
        size_t dropped = writer->model.is_bfloat16 ? 2 : 0;
        fwrite((const char *)&value + dropped, sizeof value - dropped, 1, into->stream);
    }
    cJSON_AddItemToObject(
        into->header, name,
        parse(PRINT("{\"dtype\": \"%s\", \"shape\": [%d%s], \"data_offsets\": [%ld, %ld]}",
                    writer->model.is_bfloat16 ? "BF16" : "F32", rows,
                    columns ? PRINT(", %d", columns) : "", start, ftell(into->stream))));
    cJSON_AddStringToObject(writer->weight_map, name, shard_names[index]);
}

static void add_linear(weights_writer *writer, const char *layer, const char *name, int outputs,
                       int inputs, bool bias) {
    bool transposed = strcmp(writer->model.family, "gpt2") == 0;
    add_tensor(writer, PRINT("%s%s.weight", layer, name), transposed ? inputs : outputs,
               transposed ? outputs : inputs, 0);
    if (bias)
        add_tensor(writer, PRINT("%s%s.bias", layer, name), outputs, 0, 0);
}

static void add_norm(weights_writer *writer, const char *layer, const char *name, int width,
                     bool bias) {
    bool adds_one = strcmp(writer->model.family, "gemma3_text") == 0;
    add_tensor(writer, PRINT("%s%s.weight", layer, name), width, 0, !adds_one);
    if (bias)
        add_tensor(writer, PRINT("%s%s.bias", layer, name), width, 0, 0);
}

static void add_llama_tensors(weights_writer *writer) {
    const char *family = writer->model.family;
    bool is_gemma = strcmp(family, "gemma3_text") == 0, bias = strcmp(family, "qwen2") == 0;
    add_tensor(writer, "model.embed_tokens.weight", HUB_VOCAB, HUB_WIDTH, 0);
    add_norm(writer, "model.", "norm", HUB_WIDTH, false);
    for (int i = 0; i < DEPTH; i++) {
        const char *layer = PRINT("model.layers.%d.", i);
        add_linear(writer, layer, "self_attn.q_proj", HUB_WIDTH, HUB_WIDTH, bias);
        add_linear(writer, layer, "self_attn.k_proj", KV_HEADS * HEAD, HUB_WIDTH, bias);
        add_linear(writer, layer, "self_attn.v_proj", KV_HEADS * HEAD, HUB_WIDTH, bias);
        add_linear(writer, layer, "self_attn.o_proj", HUB_WIDTH, HUB_WIDTH, false);
        add_linear(writer, layer, "mlp.gate_proj", MLP_WIDTH, HUB_WIDTH, false);
        add_linear(writer, layer, "mlp.up_proj", MLP_WIDTH, HUB_WIDTH, false);
        add_linear(writer, layer, "mlp.down_proj", HUB_WIDTH, MLP_WIDTH, false);
        add_norm(writer, layer, "input_layernorm", HUB_WIDTH, false);
        add_norm(writer, layer, "post_attention_layernorm", HUB_WIDTH, false);
        if (is_gemma || strcmp(family, "qwen3") == 0) {
            add_norm(writer, layer, "self_attn.q_norm", HEAD, false);
            add_norm(writer, layer, "self_attn.k_norm", HEAD, false);
        }
        if (is_gemma) {
            add_norm(writer, layer, "pre_feedforward_layernorm", HUB_WIDTH, false);
            add_norm(writer, layer, "post_feedforward_layernorm", HUB_WIDTH, false);
        }
    }
}

/* Without "transformer.", as the published GPT-2 has them. */
static void add_gpt2_tensors(weights_writer *writer) {
    add_tensor(writer, "wte.weight", HUB_VOCAB, HUB_WIDTH, 0);
    add_tensor(writer, "wpe.weight", HUB_CONTEXT, HUB_WIDTH, 0);
    add_norm(writer, "", "ln_f", HUB_WIDTH, true);
    for (int i = 0; i < DEPTH; i++) {
        const char *layer = PRINT("h.%d.", i);
        add_norm(writer, layer, "ln_1", HUB_WIDTH, true);
        add_linear(writer, layer, "attn.c_attn", 3 * HUB_WIDTH, HUB_WIDTH, true);
        add_linear(writer, layer, "attn.c_proj", HUB_WIDTH, HUB_WIDTH, true);
        add_norm(writer, layer, "ln_2", HUB_WIDTH, true);
        add_linear(writer, layer, "mlp.c_fc", MLP_WIDTH, HUB_WIDTH, true);
        add_linear(writer, layer, "mlp.c_proj", HUB_WIDTH, MLP_WIDTH, true);
    }
}

static void add_bert_tensors(weights_writer *writer) {
    static const char *const squares[] = {"self.query", "self.key", "self.value", "output.dense"};
    add_tensor(writer, "embeddings.word_embeddings.weight", HUB_VOCAB, HUB_WIDTH, 0);
    add_tensor(writer, "embeddings.position_embeddings.weight", HUB_CONTEXT, HUB_WIDTH, 0);
    add_tensor(writer, "embeddings.token_type_embeddings.weight", 2, HUB_WIDTH, 0);
    add_norm(writer, "embeddings.", "LayerNorm", HUB_WIDTH, true);
    add_linear(writer, "pooler.", "dense", HUB_WIDTH, HUB_WIDTH, true);
    for (int i = 0; i < DEPTH; i++) {
        const char *layer = PRINT("encoder.layer.%d.", i);
        for (size_t j = 0; j < TT_COUNT(squares); j++)
            add_linear(writer, layer, PRINT("attention.%s", squares[j]), HUB_WIDTH, HUB_WIDTH,
                       true);
        add_norm(writer, layer, "attention.output.LayerNorm", HUB_WIDTH, true);
        add_linear(writer, layer, "intermediate.dense", MLP_WIDTH, HUB_WIDTH, true);
        add_linear(writer, layer, "output.dense", HUB_WIDTH, MLP_WIDTH, true);
        add_norm(writer, layer, "output.LayerNorm", HUB_WIDTH, true);
    }
}

static void write_shard(const char *path, shard *written) {
    char *header = cJSON_PrintUnformatted(written->header);
    uint64_t length = (strlen(header) + 7) / 8 * 8;
    FILE *file = fopen(path, "w");
    cr_assert(file && fclose(written->stream) == 0);
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%-*s", (int)length, header);
    fwrite(written->bytes, 1, written->size, file);
    cr_assert(fclose(file) == 0);
    free(header);
    free(written->bytes);
    cJSON_Delete(written->header);
}

static void write_weights(const char *path, hub_model model) {
    cJSON *index = cJSON_CreateObject();
    weights_writer writer = {model, .weight_map = cJSON_AddObjectToObject(index, "weight_map")};
    for (int i = 0; i <= model.is_sharded; i++) {
        shard *next = &writer.shards[i];
        next->header = parse("{\"__metadata__\": {\"format\": \"pt\"}}");
        next->stream = open_memstream(&next->bytes, &next->size);
    }
    if (strcmp(model.family, "bert") == 0)
        add_bert_tensors(&writer);
    else if (strcmp(model.family, "gpt2") == 0)
        add_gpt2_tensors(&writer);
    else
        add_llama_tensors(&writer);
    if (model.is_untied)
        add_tensor(&writer, "lm_head.weight", HUB_VOCAB, HUB_WIDTH, 0);
    for (int i = 0; i <= model.is_sharded; i++)
        write_shard(PRINT("%s/%s", path, model.is_sharded ? shard_names[i] : "model.safetensors"),
                    &writer.shards[i]);
    if (model.is_sharded)
        write_json(path, "model.safetensors.index.json", index);
    else
        cJSON_Delete(index);
}

/* ---- The config ---- */

static void set_members(cJSON *object, const char *members) {
    char *text;
    cr_assert(asprintf(&text, "{%s}", members) > 0);
    cJSON *added = parse(text);
    for (const cJSON *member = added->child; member; member = member->next)
        cr_assert(
            tt_json_put(object, member->string, cJSON_Duplicate(member, true), &(tt_error){0}));
    cJSON_Delete(added);
    free(text);
}

static void write_config(const char *path, hub_model model) {
    cJSON *config =
        parse(PRINT("{\"model_type\": \"%s\", \"vocab_size\": %d}", model.family, HUB_VOCAB));
    if (strcmp(model.family, "gpt2") == 0)
        set_members(config, PRINT("\"n_embd\": %d, \"n_inner\": %d, \"n_layer\": %d, "
                                  "\"n_head\": %d, \"n_positions\": %d",
                                  HUB_WIDTH, MLP_WIDTH, DEPTH, HEADS, HUB_CONTEXT));
    else
        set_members(config, PRINT("\"hidden_size\": %d, \"intermediate_size\": %d, "
                                  "\"num_hidden_layers\": %d, \"num_attention_heads\": %d, "
                                  "\"max_position_embeddings\": %d",
                                  HUB_WIDTH, MLP_WIDTH, DEPTH, HEADS, HUB_CONTEXT));
    if (strcmp(model.family, "bert") != 0)
        set_members(config, PRINT("\"tie_word_embeddings\": %s, \"bos_token_id\": %d, "
                                  "\"eos_token_id\": %d",
                                  model.is_untied ? "false" : "true", HUB_IM_START, HUB_IM_END));
    if (strcmp(model.family, "bert") != 0 && strcmp(model.family, "gpt2") != 0)
        set_members(config, PRINT("\"num_key_value_heads\": %d, \"head_dim\": %d", KV_HEADS, HEAD));
    if (strcmp(model.family, "gemma3_text") == 0)
        set_members(config, "\"query_pre_attn_scalar\": 4, \"sliding_window\": 8, "
                            "\"sliding_window_pattern\": 2");
    set_members(config, model.config ? model.config : "");
    write_json(path, "config.json", config);
}

/* ---- Tokenizers ---- */

static void add_token(cJSON *tokenizer, const char *token, bool is_special) {
    cJSON *vocab = tt_json_get(tt_json_get(tokenizer, "model"), "vocab");
    int id = cJSON_GetArraySize(vocab);
    cJSON_AddNumberToObject(vocab, token, id);
    if (is_special)
        cJSON_AddItemToArray(
            tt_json_get(tokenizer, "added_tokens"),
            parse(PRINT("{\"id\": %d, \"content\": \"%s\", \"single_word\": false, \"lstrip\": "
                        "false, \"rstrip\": false, \"normalized\": false, \"special\": true}",
                        id, token)));
}

#define BYTE_LEVEL                                                                    \
    "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"trim_offsets\": true, " \
    "\"use_regex\": true}"

static void write_byte_tokenizer(const char *path) {
    static const char *const rest[] = {
        "<|endoftext|>", "<|im_start|>", "<|im_end|>", "th", "the", "in"};
    cJSON *tokenizer = parse(
        "{\"version\": \"1.0\", \"added_tokens\": [], \"normalizer\": null, \"post_processor\": "
        "null, \"pre_tokenizer\": " BYTE_LEVEL ", \"decoder\": " BYTE_LEVEL ", \"model\": "
        "{\"type\": \"BPE\", \"vocab\": {}, \"merges\": [\"t h\", \"th e\", \"i n\"]}}");
    /* A byte that does not print stands for the next code point from 256 on. */
    for (int byte = 0, moved = 256; byte < 256; byte++) {
        bool prints = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
        int code = prints ? byte : moved++;
        add_token(tokenizer,
                  code < 128 ? PRINT("%c", code)
                             : PRINT("%c%c", 0xC0 | code >> 6, 0x80 | code % 64),
                  false);
    }
    for (size_t i = 0; i < TT_COUNT(rest); i++)
        add_token(tokenizer, rest[i], rest[i][0] == '<');
    write_json(path, "tokenizer.json", tokenizer);
    write_json(path, "tokenizer_config.json",
               parse("{\"tokenizer_class\": \"PreTrainedTokenizerFast\", \"bos_token\": "
                     "\"<|im_start|>\", \"eos_token\": \"<|im_end|>\", \"pad_token\": "
                     "\"<|endoftext|>\", \"chat_template\": \"{% for turn in messages %}"
                     "<|im_start|>{{ turn.role }}\\n{{ turn.content }}<|im_end|>\\n{% endfor %}"
                     "{% if add_generation_prompt %}<|im_start|>assistant\\n{% endif %}\"}"));
}

static void write_word_tokenizer(const char *path) {
    static const char *const specials[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    cJSON *tokenizer =
        parse("{\"version\": \"1.0\", \"added_tokens\": [], \"normalizer\": {\"type\": "
              "\"BertNormalizer\", \"clean_text\": true, \"handle_chinese_chars\": true, "
              "\"strip_accents\": null, \"lowercase\": true}, \"pre_tokenizer\": {\"type\": "
              "\"BertPreTokenizer\"}, \"post_processor\": {\"type\": \"BertProcessing\", \"cls\": "
              "[\"[CLS]\", 2], \"sep\": [\"[SEP]\", 3]}, \"decoder\": {\"type\": \"WordPiece\", "
              "\"prefix\": \"##\", \"cleanup\": true}, \"model\": {\"type\": \"WordPiece\", "
              "\"unk_token\": \"[UNK]\", \"continuing_subword_prefix\": \"##\", "
              "\"max_input_chars_per_word\": 100, \"vocab\": {}}}");
    for (size_t i = 0; i < TT_COUNT(specials); i++)
        add_token(tokenizer, specials[i], true);
    for (int letter = '!'; letter <= '~'; letter++) {
        add_token(tokenizer, PRINT("%c", letter), false);
        if (isalnum(letter))
            add_token(tokenizer, PRINT("##%c", letter), false);
    }
    write_json(path, "tokenizer.json", tokenizer);
    write_json(
        path, "tokenizer_config.json",
        parse("{\"tokenizer_class\": \"BertTokenizer\", \"cls_token\": \"[CLS]\", "
              "\"sep_token\": \"[SEP]\", \"pad_token\": \"[PAD]\", \"unk_token\": \"[UNK]\"}"));
}

void write_hub_folder(const char *path, hub_model model) {
    model.family = model.family ? model.family : "llama";
    cr_assert(mkdir(path, 0777) == 0 || file_exists(path), "cannot make %s", path);
    write_config(path, model);
    write_weights(path, model);
    (strcmp(model.family, "bert") == 0 ? write_word_tokenizer : write_byte_tokenizer)(path);
}
