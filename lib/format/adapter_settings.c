#include "format/adapter_settings.h"

#include "format/file_limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

bool tt_weights_hold_factors(const tt_weights_file *weights) {
    for (size_t i = 0; i < weights->tensors.count; i++)
        if (strstr(weights->tensors.tensors[i].name, "lora_A."))
            return true;
    return false;
}

static bool match_lora_settings(int64_t rank, double alpha, const tt_lora_settings *lora,
                                tt_error *error) {
    return (rank == lora->rank && (float)alpha == (float)lora->alpha) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "the model's adapters have rank %" PRId64 " and alpha %g, but these were "
                   "trained otherwise; give --lora-rank %" PRId64 " --lora-alpha %.9g",
                   lora->rank, lora->alpha, rank, (double)(float)alpha);
}

static bool check_checkpoint_adapters(tt_checkpoint *checkpoint, const tt_lora_settings *lora,
                                      tt_error *error) {
    const char *path = tt_checkpoint_path(checkpoint);
    cJSON *document = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    tt_spec *spec = document ? tt_spec_read(document, path, error) : NULL;
    bool matches = spec && (match_lora_settings(spec->lora.rank, spec->lora.alpha, lora, error) ||
                            tt_fail_at(error, "%s", path));
    tt_spec_free(spec);
    cJSON_Delete(document);
    return matches;
}

/* peft writes every key, with null, false or an empty collection for what is off. */
static bool is_peft_option_on(const cJSON *option) {
    return cJSON_IsTrue(option) || (option && option->child);
}

/* These starts take the first adapter out of the base weights, when peft loads one as well. */
static bool alters_base_weights(const cJSON *start) {
    static const char *const prefixes[] = {"pissa", "olora", "corda", "loftq", "lora_ga"};
    for (size_t i = 0; cJSON_IsString(start) && i < TT_COUNT(prefixes); i++)
        if (strncasecmp(start->valuestring, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* The first setting under which the adapter is not plain LoRA at one scale; else NULL. */
static const cJSON *find_peft_variant(const cJSON *settings) {
    static const char *const options[] = {
        "use_dora",      "use_qalora",        "lora_bias",         "rank_pattern",
        "alpha_pattern", "layer_replication", "target_parameters", "alora_invocation_tokens"};
    for (size_t i = 0; i < TT_COUNT(options); i++)
        if (is_peft_option_on(tt_json_get(settings, options[i])))
            return tt_json_get(settings, options[i]);
    const cJSON *type = tt_json_get(settings, "peft_type");
    if (cJSON_IsString(type) && strcmp(type->valuestring, "LORA") != 0)
        return type;
    const cJSON *start = tt_json_get(settings, "init_lora_weights");
    return alters_base_weights(start) ? start : NULL;
}

static bool match_peft_settings(const cJSON *settings, const tt_lora_settings *lora,
                                tt_error *error) {
    const cJSON *variant = find_peft_variant(settings);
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
    /* rsLoRA divides alpha by the root of the rank. */
    double factor = cJSON_IsTrue(tt_json_get(settings, "use_rslora")) ? sqrt((double)rank) : 1;
    return match_lora_settings(rank, alpha->valuedouble * factor, lora, error);
}

static bool check_peft_adapters(const char *path, const tt_lora_settings *lora, tt_error *error) {
    tt_file file;
    if (!tt_file_open_found(&file, path, error))
        return false;
    cJSON *settings = tt_json_parse_within((const char *)file.bytes.data, file.bytes.size,
                                           TT_MAX_JSON_VALUES, TTRAIN_ERROR_CHECKPOINT, error);
    bool matches = settings && match_peft_settings(settings, lora, error);
    cJSON_Delete(settings);
    tt_file_close(&file);
    return matches || tt_fail_at(error, "%s", path);
}

bool tt_adapter_settings_check(const tt_weights_file *weights, const tt_lora_settings *lora,
                               bool *is_recorded, tt_error *error) {
    *is_recorded = true;
    if (weights->checkpoint)
        return check_checkpoint_adapters(weights->checkpoint, lora, error);
    tt_arena arena = {0};
    const char *path = tt_path_beside(weights->path, TT_PEFT_SETTINGS, &arena, error);
    *is_recorded = path && access(path, F_OK) == 0;
    bool matches = path && (!*is_recorded || check_peft_adapters(path, lora, error));
    tt_arena_free(&arena);
    return matches;
}
