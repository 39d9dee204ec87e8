#include "weights/adapter_settings.h"

#include "base/dictionary.h"
#include "format/ascii.h"
#include "io/file_limits.h"
#include "model/trainable.h"
#include "spec/vars.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool tt_weights_hold_factors(const tt_weights_file *weights) {
    for (size_t i = 0; i < weights->tensors.count; i++)
        if (strstr(weights->tensors.tensors[i].name, ".lora_A."))
            return true;
    return weights->is_peft;
}

static bool match_lora_settings(int64_t rank, double alpha, const tt_lora_settings *lora,
                                tt_error *error) {
    return (rank == lora->rank && (float)alpha == (float)lora->alpha) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "the model's adapters have rank %" PRId64 " and alpha %g, but these were "
                   "trained otherwise; give %s %" PRId64 " %s %.9g",
                   lora->rank, lora->alpha, tt_setting_name("lora.rank"), rank,
                   tt_setting_name("lora.alpha"), (double)(float)alpha);
}

static tt_spec *read_checkpoint_spec(tt_checkpoint *checkpoint, tt_error *error) {
    cJSON *document = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    tt_spec *spec = document ? tt_spec_read(document, checkpoint->path, error) : NULL;
    cJSON_Delete(document);
    return spec;
}

static bool check_checkpoint_adapters(tt_checkpoint *checkpoint, const tt_lora_settings *lora,
                                      tt_error *error) {
    tt_spec *spec = read_checkpoint_spec(checkpoint, error);
    bool matches = spec && (match_lora_settings(spec->lora.rank, spec->lora.alpha, lora, error) ||
                            tt_fail_at(error, "%s", checkpoint->path));
    tt_spec_free(spec);
    return matches;
}

bool tt_adapter_mark_tuned(tt_checkpoint *checkpoint, tt_store *store, tt_error *error) {
    tt_spec *spec = read_checkpoint_spec(checkpoint, error);
    if (!spec)
        return false;
    tt_mark_tuned(store, spec, tt_checkpoint_has_base(checkpoint));
    tt_spec_free(spec);
    return true;
}

/* peft writes every key, with null, false or an empty collection for what is off. */
static bool is_peft_option_on(const cJSON *option) {
    return cJSON_IsArray(option) || cJSON_IsObject(option)
               ? option->child != NULL
               : !cJSON_IsNull(option) && !cJSON_IsFalse(option);
}

/* Whether an adapter with this setting of LoraConfig is still plain LoRA at one scale. A key that
 * is unknown here may be a later variant's, so it has to be off. */
static bool is_plain_peft_setting(const cJSON *setting) {
    /* These are read below, or say where the tensors belong, or matter only in training. */
    static const char harmless[] =
        "r|lora_alpha|use_rslora|peft_version|target_modules|exclude_modules|layers_to_transform|"
        "layers_pattern|modules_to_save|bias|fan_in_fan_out|ensure_weight_tying|lora_dropout|"
        "inference_mode|task_type|auto_mapping|base_model_name_or_path|revision|megatron_core|"
        "qalora_group_size|eva_config|runtime_config";
    /* Other starts, such as PiSSA, take the first adapter out of the base weights. */
    static const char starts[] = "gaussian|eva|orthogonal|mica|nora";
    const char *text = cJSON_GetStringValue(setting);
    if (strcmp(setting->string, "peft_type") == 0)
        return text && strcmp(text, "LORA") == 0;
    if (strcmp(setting->string, "init_lora_weights") == 0)
        return !text || tt_is_listed(text, starts);
    return !is_peft_option_on(setting) || tt_is_listed(setting->string, harmless);
}

static bool check_attention_scale(const cJSON *settings, tt_error *error) {
    const char *version = cJSON_GetStringValue(tt_json_get(settings, "peft_version"));
    bool is_old =
        !version || (strncmp(version, "0.", 2) == 0 && strtol(version + 2, NULL, 10) < 22);
    return !is_old ||
           tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "before 0.22, peft counted the adapter of attention's out_proj twice; "
                   "load this one with a later peft and save it again");
}

static bool parse_peft_settings(const cJSON *settings, tt_lora_settings *lora, tt_error *error) {
    const cJSON *variant = cJSON_IsObject(settings) ? settings->child : NULL;
    while (variant && is_plain_peft_setting(variant))
        variant = variant->next;
    if (variant)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s is %s, and only plain LoRA can be loaded; merge the adapter with "
                       "peft's merge_and_unload, and start from those weights",
                       variant->string, tt_json_describe(variant).text);
    const cJSON *r = tt_json_get(settings, "r"), *alpha = tt_json_get(settings, "lora_alpha");
    int64_t rank;
    if (!tt_json_integer(r, &rank) || rank < 1 || !cJSON_IsNumber(alpha))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "expected a rank as \"r\" and a number as \"lora_alpha\", found %s and %s",
                       tt_json_describe(r).text, tt_json_describe(alpha).text);
    const cJSON *stabilized = tt_json_get(settings, "use_rslora");
    if (stabilized && !cJSON_IsBool(stabilized) && !cJSON_IsNull(stabilized))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "use_rslora: expected true or false, found %s",
                       tt_json_describe(stabilized).text);
    /* rsLoRA divides alpha by the root of the rank. */
    double factor = cJSON_IsTrue(stabilized) ? sqrt((double)rank) : 1;
    const cJSON *dropout = tt_json_get(settings, "lora_dropout");
    *lora = (tt_lora_settings){.rank = rank,
                               .alpha = alpha->valuedouble * factor,
                               .dropout = cJSON_IsNumber(dropout) ? dropout->valuedouble : 0};
    return true;
}

/* A head for each token has the tensors of a head for the whole text, and would pass for one. */
static bool check_peft_task(const cJSON *settings, tt_error *error) {
    const char *task = cJSON_GetStringValue(tt_json_get(settings, "task_type"));
    return !task || strcmp(task, "TOKEN_CLS") != 0 ||
           tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "task_type is \"%s\", which ttrain does not implement", task);
}

/* Its settings but for the globs. They must agree with `asked`, or if that is NULL, suit a
 * published model. */
static bool read_peft_adapters(const tt_weights_file *weights, const char *path,
                               const tt_lora_settings *asked, tt_lora_settings *lora,
                               tt_error *error) {
    if (access(path, F_OK) != 0)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: there is no " TT_PEFT_SETTINGS " beside it to say how it was trained; "
                       "give the adapter's whole folder, or write that file with its \"r\" and "
                       "\"lora_alpha\"",
                       weights->path);
    tt_file file;
    if (!tt_file_open_found(&file, path, error))
        return false;
    cJSON *settings = tt_json_parse_within((const char *)file.bytes.data, file.bytes.size,
                                           TT_MAX_JSON_VALUES, TTRAIN_ERROR_CHECKPOINT, error);
    bool matches = settings && parse_peft_settings(settings, lora, error) &&
                   (asked ? match_lora_settings(lora->rank, lora->alpha, asked, error)
                          : check_peft_task(settings, error)) &&
                   (!weights->adapts_attention || check_attention_scale(settings, error));
    cJSON_Delete(settings);
    tt_file_close(&file);
    return matches || tt_fail_at(error, "%s", path);
}

bool tt_adapter_settings_check(const tt_weights_file *weights, const tt_lora_settings *lora,
                               tt_error *error) {
    if (weights->checkpoint)
        return check_checkpoint_adapters(weights->checkpoint, lora, error);
    tt_arena arena = {0};
    const char *path = tt_path_beside(weights->path, TT_PEFT_SETTINGS, &arena, error);
    bool matches = path && read_peft_adapters(weights, path, lora, &(tt_lora_settings){0}, error);
    tt_arena_free(&arena);
    return matches;
}

/* ---- A place for the factors ---- */

/* A glob for the layer that `length` bytes of a name spell, in every block and under any prefix:
 * all up to its last number is left open. */
static const char *glob_across_blocks(const char *name, int length, tt_arena *arena,
                                      tt_error *error) {
    const char *start = name;
    for (const char *dot = name; (dot = strchr(dot, '.')) && dot < name + length; dot++) {
        const char *end = dot + 1 + strspn(dot + 1, "0123456789");
        if (end > dot + 1 && *end == '.' && end < name + length)
            start = end;
    }
    return tt_arena_print(arena, error, "%s%.*s", start == name ? "" : "*[0-9]",
                          (int)(name + length - start), start);
}

static bool list_adapted_layers(const tt_safetensors *file, cJSON *lora, tt_error *error) {
    tt_arena arena = {0};
    tt_dictionary globs = {0};
    cJSON *match = cJSON_CreateArray();
    bool listed = tt_json_put(lora, "match", match, error);
    for (size_t i = 0; listed && i < file->count; i++) {
        const char *name = file->tensors[i].name, *factor = strstr(name, ".lora_A.");
        if (!factor)
            continue;
        const char *glob = glob_across_blocks(name, (int)(factor - name), &arena, error);
        int32_t known = globs.count, index = glob ? tt_dictionary_add(&globs, glob, error) : -1;
        listed =
            index >= 0 && (index < known || tt_json_push(match, cJSON_CreateString(glob), error));
    }
    tt_dictionary_free(&globs);
    tt_arena_free(&arena);
    return listed;
}

static cJSON *describe_peft_adapters(const tt_weights_file *weights, tt_error *error) {
    tt_arena arena = {0};
    tt_lora_settings found;
    const char *path = tt_path_beside(weights->path, TT_PEFT_SETTINGS, &arena, error);
    cJSON *lora = NULL;
    bool described = path && read_peft_adapters(weights, path, NULL, &found, error) &&
                     ((lora = cJSON_CreateObject()) || tt_fail_memory(error)) &&
                     list_adapted_layers(&weights->tensors, lora, error) &&
                     tt_json_put(lora, "rank", cJSON_CreateNumber((double)found.rank), error) &&
                     tt_json_put(lora, "alpha", cJSON_CreateNumber(found.alpha), error) &&
                     tt_json_put(lora, "dropout", cJSON_CreateNumber(found.dropout), error);
    tt_arena_free(&arena);
    if (described)
        return lora;
    cJSON_Delete(lora);
    return NULL;
}

cJSON *tt_adapter_settings_read(const tt_weights_file *weights, tt_error *error) {
    if (!weights->checkpoint)
        return describe_peft_adapters(weights, error);
    cJSON *document = tt_checkpoint_json(weights->checkpoint, TT_MEMBER_MODEL, error);
    const cJSON *stored = tt_json_get(document, "lora");
    tt_bindings bindings = {.vars = tt_json_get(document, "vars")};
    cJSON *lora = stored ? tt_substitute(stored, &bindings, "lora", error) : NULL;
    if (document && !stored)
        tt_error_set(error, TTRAIN_ERROR_CHECKPOINT, "it holds adapters, but its spec has none");
    if (document && !lora)
        tt_error_locate(error, "%s", weights->checkpoint->path);
    cJSON_Delete(document);
    return lora;
}
